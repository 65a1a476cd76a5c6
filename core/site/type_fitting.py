"""Makes a typing: TWINSPAN within each category, cut down to types that are large enough."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from ..arrays import Ints
from ..feedback import note, tracked, warn
from ..stands.composition import Composition
from ..tools.forest_types import TypingOptions
from ..twinspan.species import classify_species
from ..twinspan.stands import Classification, Division, ancestors_among, rolecek, twinspan
from .categories import is_pure, leading_species
from .type_key import CategoryKey, Typing
from .type_names import POOLED_PURE, name_types, short_names

_USUAL_TYPES = 20  # as many as a map's legend can tell apart
_MOST_MIXED_TYPES = 15  # by default; the Lishui study made as many from 95,730 stands


@dataclass(frozen=True)
class DividedCategory:
    """TWINSPAN's result for the stands of one category."""

    name: str
    rows: Ints
    result: Classification
    least_stands: int  # of a type

    @cached_property
    def species_order(self) -> tuple[Ints, Ints]:
        """The species' columns as the two-way table orders them, and their groups."""
        return classify_species(self.result)

    @cached_property
    def _small(self) -> set[int]:
        sizes = dict(enumerate(np.bincount(self.result.groups).tolist()))
        sizes |= {division.group: division.size for division in self.result.divisions}
        return {group for group, size in sizes.items() if size < self.least_stands}

    @cached_property
    def _usable(self) -> list[Division]:
        return [
            division
            for division in self.result.divisions
            if division.indicators
            and not {2 * division.group, 2 * division.group + 1} <= self._small
        ]

    def cut(self, wanted: int) -> set[int]:
        """Return the groups that become types: `wanted` of them, or as many as are large enough."""
        return rolecek(self._usable, wanted, self._small)

    def type_groups(self, key: CategoryKey, species: tuple[str, ...]) -> Ints:
        """Return the group of each stand's type: its own, or one under its small group's sister."""
        on_path = key.path_groups()
        groups = ancestors_among(self.result.groups, on_path)
        for mother in on_path - key.types.keys():
            if len(merged := np.flatnonzero(groups == mother)):
                groups[merged] = key.type_groups(self.result.levels[merged], species, mother)
        return groups


def fit_typing(
    blank: Typing, composition: Composition, members: dict[str, Ints], options: TypingOptions
) -> tuple[Typing, list[DividedCategory]]:
    """Fill a typing that has only its settings. `members` are the rows of each category."""
    amounts, species = blank.amounts(composition), composition.species
    divided = []
    for name, rows in tracked(members.items()):
        result = twinspan(
            amounts[rows],
            species,
            blank.cut_levels,
            depth=options.levels or (6 if options.types else 4),
            min_group_size=options.min_group_size,
            max_indicators=options.max_indicators,
        )
        divided.append(DividedCategory(name, rows, result, options.min_type_stands))
        if result.false_stops:
            note(
                "Category '{category}': group {group} was divided, though Hill's program would "
                "stop there by an accident of the order of the rows.",
                category=name,
                group=result.false_stops[0],
            )
    pure_rows = [rows for name, rows in members.items() if is_pure(name)]
    typing = _with_pure_types(blank, composition, pure_rows, options.min_type_stands)
    mixed = [category for category in divided if not is_pure(category.name)]
    cuts = _cut_categories(mixed, options, len(typing.type_names()))

    keys = {c.name: CategoryKey(c.name, c.result.divisions, {}) for c in divided}
    places, mean_shares = [], []
    for category, cut in zip(mixed, cuts, strict=True):
        key = keys[category.name]
        key.types.update(dict.fromkeys(sorted(cut), ""))
        groups = category.type_groups(key, species)
        for group in key.types:
            places.append((key, group))
            mean_shares.append(composition.shares[category.rows[groups == group]].mean(axis=0))
    names = name_types(mean_shares, short_names(species), typing.type_names())
    for (key, group), name in zip(places, names, strict=True):
        key.types[group] = name
    return replace(typing, categories=tuple(keys.values())), divided


def _with_pure_types(
    typing: Typing, composition: Composition, rows: list[Ints], least_stands: int
) -> Typing:
    if not rows:
        return typing
    counts = np.bincount(leading_species(composition)[0][np.concatenate(rows)])
    own: list[str] = []
    rare: dict[str, list[str]] = {}
    for column in np.flatnonzero(counts):
        name = composition.species[column]
        if counts[column] >= least_stands:
            own.append(name)
        else:
            rare.setdefault(composition.groups[column], []).append(name)
    # A pool of one species is better known by that species' name.
    own += [names[0] for names in rare.values() if len(names) == 1]
    short = dict(zip(composition.species, short_names(composition.species), strict=True))
    pools = {group: POOLED_PURE[group] for group, names in rare.items() if len(names) > 1}
    return replace(typing, pure_types={name: short[name] for name in own}, pooled_pure_types=pools)


def _cut_categories(
    mixed: list[DividedCategory], options: TypingOptions, pure_types: int
) -> list[set[int]]:
    """Share the wanted types out: each next one goes to the category with the most stands a type.

    Heterogeneity alone would spend them all on a small category that is rich in species.
    """
    most = [len(category.cut(len(category.rows))) for category in mixed]
    counts = most
    if options.types or not options.levels:
        usual = min(max(_USUAL_TYPES - pure_types, 2 * len(mixed)), _MOST_MIXED_TYPES)
        counts = [1] * len(mixed)
        for _ in range(min(options.types or usual, sum(most)) - len(mixed)):
            open_to_more = [k for k in range(len(mixed)) if counts[k] < most[k]]
            counts[max(open_to_more, key=lambda k: len(mixed[k].rows) / counts[k])] += 1
    if options.types and sum(counts) != options.types:
        warn(
            "{wanted} mixed types were asked for, and {made} were made. Each category has one at "
            "least; more need more --levels or a smaller --min-type-stands.",
            wanted=options.types,
            made=sum(counts),
        )
    return [category.cut(count) for category, count in zip(mixed, counts, strict=True)]
