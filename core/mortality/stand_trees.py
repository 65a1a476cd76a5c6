"""The trees of stands with a model's predictors, from attributes or from a tree list."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import listing
from ..feedback import note, warn
from ..files.table import Table
from ..language import tr
from ..learning.inputs import (
    MOST_EMPTY,
    field_for,
    is_category,
    is_sparse,
    read_column,
    refuse_lacking,
)
from ..learning.predictors import Categories, Column, Columns, Predictor, is_complete, take
from ..partitions.decisions import decided
from ..stands.composition import Composition, find_composition
from ..stands.site_fields import read_site_fields
from ..stands.size import read_size
from ..tools.mortality import RiskOptions
from ..trees.competition import NAMES as COMPETITION
from ..trees.competition import basal_area_m2, competition
from .choice import inputs_of
from .model import MortalityModel
from .recovery import CLASS_SHARES, recover
from .species import as_trained
from .tree_table import DBH, DERIVED, HEIGHT, SPECIES, TreeTable

_LEADING_SPECIES = 4  # the rest of a stand is shared out among these
_NEED_HEIGHT = (HEIGHT, "rel_height", "plot_dom_h_m", "rel_spacing")
_NEED_NO_STOCKING = ("rd", "plot_qmd_cm", "plot_mean_dbh_cm", "plot_cv_dbh", "plot_max_dbh_cm")
_OVER_DBH = ("inv_dbh", "slenderness")


@dataclass(frozen=True)
class StandTrees:
    """Trees sorted by stand. `own` holds the predictors that differ among a stand's trees."""

    stand: Ints
    stems: Floats
    dbh: Floats
    own: Columns

    @property
    def basal_area(self) -> Floats:
        return self.stems * basal_area_m2(self.dbh)


class StandFacts:
    """What a stand table can tell a tree model."""

    def __init__(self, stands: Table, options: RiskOptions) -> None:
        self.stands, self.options = stands, options
        self.size = read_size(stands, options, required=False)
        self.composition = find_composition(stands, options)
        self.stocked = np.isfinite(self.size.stems) | np.isfinite(self.size.basal_area)
        known = np.isfinite(self.size.height), self.stocked, np.isfinite(self.size.age)
        self.has_height, self.has_stocking, self.has_age = decided(
            "stand facts", lambda: [bool(rows.any()) for rows in known]
        )

    def can_recover(self, meaning: str) -> bool:
        """Say whether the stands' trees can be given a predictor that differs from tree to tree."""
        if meaning in DERIVED and meaning not in COMPETITION:
            return all(map(self.can_recover, inputs_of(meaning)))
        if meaning in _NEED_HEIGHT and not self.has_height:
            return False
        if meaning in COMPETITION:
            return meaning in _NEED_NO_STOCKING or self.has_stocking
        return meaning in (DBH, HEIGHT) or (meaning == SPECIES and self.composition is not None)

    def column(self, meaning: str, *, categorical: bool | None = None) -> Column | None:
        """Return a predictor that all of a stand's trees share, if the stands have it."""
        if meaning == "stand_age":
            return self.size.age if self.has_age else None
        if meaning in (DBH, HEIGHT, SPECIES, *COMPETITION):
            return None
        if field := field_for(self.stands, meaning):
            coded = is_category(self.stands, field) if categorical is None else categorical
            return read_column(self.stands, field, categorical=coded)
        if meaning == "elevation":
            fact = read_site_fields(self.stands, self.options).get("elevation")
            return self.column("dem_elev") if fact is None else fact.values.astype(float)
        return None

    def supplies(self, meaning: str, trees: TreeTable) -> bool:
        """Say whether a model of `trees` with this predictor would serve nearly all the stands."""
        sized = np.isfinite(self.size.dbh)
        if not self.can_recover(meaning):
            column = self.column(meaning)
            return column is not None and not is_sparse(meaning, column[sized])
        if (~self.recoverable([meaning])[sized]).mean() > MOST_EMPTY:
            note("'{field}' is not used, since too many stands lack what it needs.", field=meaning)
            return False
        if meaning != SPECIES:
            return True
        species = trees.column(SPECIES)
        assert isinstance(species, Categories)
        return self._species_known(species.levels)

    def _species(self, trained: Sequence[str]) -> Categories:
        """Return the composition's species, in its order, as the `trained` ones are spelt."""
        names = Categories.of(self.composition.species if self.composition else ["?"])
        return as_trained(names, trained, self.options.species_table)

    def _species_known(self, trained: Sequence[str]) -> bool:
        """Say whether most of the forest is of the `trained` species, and warn if it is not."""
        assert self.composition
        species, amounts = self._species(trained), self.composition.shares.sum(axis=0)
        strange = Predictor(SPECIES, levels=tuple(trained)).unseen(species)
        if amounts @ strange <= amounts.sum() / 2:
            return True
        order = np.argsort(-amounts * strange)[: strange.sum()]
        warn(
            "{table}: most stands are of species that the trees lack ({stands}), so risk takes no "
            "account of them. If the trees spell them otherwise ({trees}), list both spellings in "
            "a --species-table.",
            table=self.stands.name,
            stands=listing((self.composition.species[j] for j in order), most=5),
            trees=listing(trained, most=5),
        )
        return False

    def shared_columns(self, model: MortalityModel, listed: TreeTable | None) -> dict[str, Column]:
        """Return the model's stand-level predictors. One that nothing supplies is an error."""
        shared, lacking = {}, []
        for predictor in model.hazard.needed:
            meaning = model.meanings[predictor.name]
            if self.can_recover(meaning):
                if meaning == SPECIES and not listed:
                    decided("species known", partial(self._species_known, predictor.known_levels))
                continue
            column = self.column(meaning, categorical=bool(predictor.width))
            if column is not None:
                shared[predictor.name] = column
            elif not (listed and listed.has(meaning)):
                lacking.append(predictor.name)
        remedy = tr(
            "Give --climate and --dem to join them, add the fields, or fit the model again with "
            "--for-stands."
        )
        refuse_lacking(self.stands.name, lacking, remedy)
        return shared

    def recoverable(self, meanings: Sequence[str]) -> Bools:
        """Mark the stands whose attributes give all of these tree-level predictors."""
        known = np.isfinite(self.size.dbh) & all(map(self.can_recover, meanings))
        measured = {part for meaning in meanings for part in (meaning, *inputs_of(meaning))}
        if measured & set(_NEED_HEIGHT):
            known &= np.isfinite(self.size.height)
        if measured & set(COMPETITION) - set(_NEED_NO_STOCKING):
            known &= self.stocked
        if SPECIES in measured and self.composition:
            known &= self.composition.known
        return known

    def recovered(self, rows: Ints, model: MortalityModel, names: Sequence[str]) -> StandTrees:
        """Return trees for the stands in `rows`, with the tree-level predictors in `names`."""
        predictors = {predictor.name: predictor for predictor in model.hazard.predictors}
        trained = [p.known_levels for n, p in predictors.items() if model.meanings[n] == SPECIES]
        spelt = self._species(trained[0] if trained else list(model.stand_shape.size_tilt))
        codes, shares = _leading(self.composition, rows)
        trees, *classes = recover(
            self.size, rows, spelt.codes[codes], shares, spelt.levels, model.stand_shape
        )
        meanings = {name: model.meanings[name] for name in names}
        values: dict[str, Column] = {DBH: trees.dbh, HEIGHT: trees.height, SPECIES: trees.species}
        wanted = set(meanings.values()) & set(COMPETITION)
        for name, by_class in _class_competition(*classes, names=sorted(wanted)).items():
            values[name] = by_class[trees.stand, trees.size_class]
        for meaning in set(meanings.values()) - set(values):
            inputs, formula = DERIVED[meaning]
            values[meaning] = formula(*(values[name] for name in inputs))
        own = {name: values[meaning] for name, meaning in meanings.items()}
        # These soar as DBH nears zero, and a regression would then kill every sapling in a year.
        for name, column in own.items():
            if meanings[name] in _OVER_DBH and not isinstance(column, Categories):
                own[name] = np.minimum(column, predictors[name].high)
        return StandTrees(rows[trees.stand], trees.stems, trees.dbh, own)


def listed_trees(
    source: TreeTable, stand: Ints, model: MortalityModel, names: Sequence[str]
) -> StandTrees:
    """Return the trees of the stands whose list is complete. `stand` is -1 for no stand."""
    source.required("weight")
    source.required("tree_dbh")
    source.keep_within(stand)
    needed = [predictor for predictor in model.hazard.needed if predictor.name in names]
    refuse_lacking(
        source.table.name,
        [p.name for p in needed if not source.has(model.meanings[p.name])],
        tr("Add those fields to the tree lists, or leave out --trees."),
    )
    own = {p.name: source.column_for(p, model.meanings[p.name]) for p in needed}
    dbh, stems = source.numbers(DBH), source.stems
    live = (stand >= 0) & np.isfinite(dbh) & np.isfinite(stems)
    broken = np.unique(stand[live & ~is_complete(own, len(stand))])
    rows = np.flatnonzero(live & ~np.isin(stand, broken))
    rows = rows[np.argsort(stand[rows], kind="stable")]
    # Several plots in one stand each give trees a hectare, so their mean is the stand's.
    visits = np.unique(np.column_stack([stand[rows], source.visit[rows]]), axis=0)
    plots = np.bincount(visits[:, 0])[stand[rows]]
    return StandTrees(stand[rows], stems[rows] / plots, dbh[rows], take(own, rows))


def _leading(composition: Composition | None, rows: Ints) -> tuple[Ints, Floats]:
    """Return the places and shares of each stand's leading species."""
    if composition is None:
        return np.zeros((len(rows), 1), dtype=np.int64), np.ones((len(rows), 1))
    shares = composition.shares[rows].toarray()
    codes = np.argsort(-shares, axis=1, kind="stable")[:, :_LEADING_SPECIES]
    shares = np.take_along_axis(shares, codes, axis=1)
    shares[shares[:, 0] == 0, 0] = 1  # no composition; only a model without species gets here
    return codes, shares / shares.sum(axis=1, keepdims=True)


def _class_competition(
    dbh: Floats, stems: Floats, height: Floats, *, names: Sequence[str]
) -> dict[str, Floats]:
    """Return competition by stand and class. Half of a class is thicker than its middle tree."""
    stands, classes = dbh.shape
    halves = np.repeat(dbh, 2, axis=1) * (1 - 1e-9 * np.arange(2 * classes))
    found = competition(
        np.repeat(np.arange(stands), 2 * classes),
        halves.ravel(),
        np.repeat(np.where(np.isnan(stems), CLASS_SHARES, stems) / 2, 2, axis=1).ravel(),
        np.repeat(height, 2, axis=1).ravel(),
        names,
    )
    return {name: values[1::2].reshape(stands, classes) for name, values in found.items()}
