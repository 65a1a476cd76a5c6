"""The species table: which spellings mean one species, and whether it is a conifer."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path

from ..errors import InputError, listing
from ..feedback import note
from ..glossary import resource_rows
from ..io.reading import read_table
from ..io.table import Table
from ..methods.learning.predictors import Categories, spelling_key
from ..methods.stands import BROADLEAF, CONIFER, MIXTURES, UNKNOWN
from ..options.field_names import is_chinese
from ..options.parameters import OFF
from ..options.stands import SpeciesCodes
from . import chinese_species as chinese
from .chinese_species import Identity

CHINA = "china"

OwnSpecies = tuple[tuple[str, str, str], ...]  # the name, group and synonyms of each

_LOOK_ALIKES = str.maketrans("ABCEHKMOPTXaceopx", "АВСЕНКМОРТХасеорх")
_CYRILLIC = re.compile("[А-яЁё]")
_TWO_BYTE_LETTERS = re.compile("[\x80-\u07ff]+")  # all that a few Chinese names in GBK can pass for
_NAMES_KEPT = 20_000  # every table, step and saved model of a run asks about the same names


def _spelling(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split())


@dataclass
class SpeciesList:
    """One inventory's species. An entry with no name, or with a `*`, gives only the group."""

    exact: dict[str, tuple[str, str]] = field(default_factory=dict)
    patterns: list[tuple[str, str, str]] = field(default_factory=list)

    def add(self, name: str, group: str, synonyms: str) -> None:
        for written in filter(None, map(str.strip, [name, *synonyms.split("|")])):
            if "*" in written:
                # A match holds the longest plain part, which is much quicker to look for.
                part = max(re.split(r"[*?]|\[.*", pattern := _spelling(written)), key=len)
                self.patterns.append((part, pattern, group))
            else:
                standard = name or ("" if written.islower() else written)  # codes keep one case
                self.exact.setdefault(spelling_key(written), (standard, group))

    def find(self, name: str) -> tuple[str, str] | None:
        if (key := spelling_key(name)) in self.exact:
            standard, group = self.exact[key]
            return standard or name, group
        spelling = _spelling(name)
        for part, pattern, group in self.patterns:
            if part in spelling and fnmatchcase(spelling, pattern):
                return name, group
        return None


@cache
def _built_in() -> dict[str, SpeciesList]:
    lists: dict[str, SpeciesList] = {}
    for row in resource_rows("species.csv"):
        lists.setdefault(row["list"], SpeciesList()).add(row["name"], row["group"], row["synonyms"])
    return lists


def read_species_table(path: Path | None, encoding: str | None = None) -> OwnSpecies:
    if path is None:
        return ()
    table, species = read_table(path, encoding), []
    names = table.texts(table.find(["name", "species", "code"]) or table.named("name"))
    groups, synonyms = (
        table.texts(found) if (found := table.find([wanted])) else [None] * len(table)
        for wanted in ("group", "synonyms")
    )
    for name, written, others in zip(names, groups, synonyms, strict=True):
        group = (written or UNKNOWN).lower()
        if group not in (CONIFER, BROADLEAF, UNKNOWN):
            raise InputError(
                "{table}, field 'group': '{value}' is neither conifer nor broadleaf. Correct it, "
                "or leave the cell empty.",
                table=table.name,
                value=written,
            )
        species.append((name or "", group, others or ""))
    return tuple(species)


@lru_cache(4)
def _own(own_species: OwnSpecies) -> SpeciesList:
    own = SpeciesList()
    for entry in own_species:
        own.add(*entry)
    return own


@lru_cache(_NAMES_KEPT)
def _by_name(name: str) -> Identity | None:
    """Look a name up, as opposed to a code. Names mean the same in every inventory."""
    general = _built_in()[""]
    if not is_chinese([name]):
        return general.find(name)
    found = general.find(chinese.stem(name))
    return chinese.by_name(name) or (found and (name, found[1]))


@lru_cache(_NAMES_KEPT)
def _by_code(name: str, species_list: str) -> Identity | None:
    if species_list == CHINA:
        return chinese.by_code(name)
    return _built_in()[species_list].find(name) if species_list not in ("", OFF) else None


def choose_list(
    names: Sequence[str], own_species: OwnSpecies = (), context: Collection[str] = ()
) -> str:
    """Return the list of codes that one table's species are written in, or "" if none fits.

    Codes clash between inventories (PL is a pine in British Columbia and an aspen in Ontario), so
    only the list that knows most of the names is used, and only if it knows a fair part of them.
    The `context`, such as the table's field names, may show that numbers are Chinese codes.
    """
    own = _own(own_species)
    chinese_table = is_chinese([*names, *context])
    of_fia = not chinese_table and _is_fia(context)
    other = of_fia or any(_contradicts_national(own, name) for name in names)
    if not other and chinese.are_national_codes(names, chinese_table=chinese_table):
        return CHINA
    codes = [name for name in _without_look_alikes(names, own) if not _by_name(name)]
    known = {key: sum(bool(_by_code(n, key)) for n in codes) for key in _built_in()}
    best = max(known, key=lambda key: known[key])
    # Letters and numbers match some list by chance; Chinese and Russian names do not.
    plain = sum(name.isascii() and not own.find(name) for name in codes)
    in_chinese = sum(is_chinese([name]) for name in names)
    return best if known[best] >= max(plain / 2, in_chinese) else ""


def _is_fia(fields: Collection[str]) -> bool:
    return any(field.casefold().startswith("spcd") for field in fields)


def is_code(
    number: str,
    names: Sequence[str],
    own_species: OwnSpecies,
    options: object,
    fields: Collection[str],
) -> bool:
    """Say whether a number that elsewhere marks no value is a species beside these `names`."""
    chosen = SpeciesCodes.of(options).species_list
    if chosen == "auto":
        chosen = choose_list([name for name in names if name != number], own_species, fields)
    return chosen == CHINA or _is_fia(fields) or bool(_own(own_species).find(number))


def _contradicts_national(own: SpeciesList, code: str) -> bool:
    """Say whether the user's table gives a national code to another group, as a province may."""
    if not ((national := chinese.by_code(code)) and (mine := own.find(code))):
        return False
    group = (_by_name(mine[0]) or mine)[1] if mine[1] == UNKNOWN else mine[1]
    return {group, national[1]} == {CONIFER, BROADLEAF}


def infer_list(table: Table, names: Sequence[str], own_species: OwnSpecies, options: object) -> str:
    """Return the list of codes that the options name or the table suggests, and tell of it."""
    chosen = SpeciesCodes.of(options).species_list
    if chosen == "auto":
        chosen = choose_list(names, own_species, table.columns)
    own = _own(own_species)
    _refuse_garbled(table, [name for name in names if not own.find(name)])
    read = dict(zip(names, identify(names, own_species, chosen), strict=True))
    read = {name: found for name, found in sorted(read.items()) if not own.find(name)}
    if coded := [name for name in read if not _by_name(name) and _by_code(name, chosen)]:
        note(
            "{table}: species codes are read by the list '{list}' ({examples}). If yours differ, "
            "as a province's may, give --species-list none, or your own in a --species-table.",
            table=table.name,
            list=chosen,
            examples=listing((_meaning(name, *read[name]) for name in coded), most=5),
        )
    if initials := [name for name in read if chinese.is_initial(name) and read[name][0] != name]:
        note(
            "{table}: going by its other species, these short names are read as: {names}. Correct "
            "any in a --species-table.",
            table=table.name,
            names=listing(_meaning(name, *read[name]) for name in initials),
        )
    return chosen


def _refuse_garbled(table: Table, names: Sequence[str]) -> None:
    """The bytes of 杉木 in GBK are also UTF-8, so only what the name means shows the fault."""
    for name in filter(_TWO_BYTE_LETTERS.fullmatch, names):
        meant = name.encode().decode("gbk", "replace")
        if chinese.by_name(meant) or chinese.is_initial(meant):
            raise InputError(
                "{table}: the species '{name}' looks like {meant} read in the wrong encoding. Give "
                "--encoding gbk, or correct the name in the table.",
                table=table.name,
                name=name,
                meant=meant,
            )


def _meaning(written: str, name: str, group: str) -> str:
    return f"{written} = {group if spelling_key(name) == spelling_key(written) else name}"


def is_own(name: str, own_species: OwnSpecies) -> bool:
    return spelling_key(name) in _own(own_species).exact


def is_listed(name: str, group: str) -> bool:
    """Say whether a name is known for a species, as bamboo is though it has no group."""
    known = group != UNKNOWN or name in MIXTURES
    return known or bool(chinese.by_name(name)) or chinese.is_initial(name)


def identify(
    names: Sequence[str], own_species: OwnSpecies = (), species_list: str | None = None
) -> list[Identity]:
    """Return the standard name and the group of each of one table's species names."""
    return identify_among(names, names, own_species, species_list)


def identify_among(
    names: Sequence[str],
    usual: Sequence[str],
    own_species: OwnSpecies,
    species_list: str | None = None,
) -> list[Identity]:
    """Like `identify`, for some rows of a table whose names were found to be `usual`."""
    own = _own(own_species)
    chosen = choose_list(usual, own_species) if species_list is None else species_list
    every = _without_look_alikes([*usual, *names], own)
    usual, names = every[: len(usual)], every[len(usual) :]
    initials = chinese.by_initials([*usual, *filter(chinese.is_initial, names)])
    spellings: dict[str, str] = {}
    for name in (*sorted(usual, key=_untidiness), *sorted(names, key=_untidiness)):
        spellings.setdefault(_species_key(name), name)

    def standard(name: str) -> Identity:
        mine = own.find(name)
        name = mine[0] if mine else name
        found = initials.get(name) or _by_code(name, chosen) or _by_name(name) or (name, UNKNOWN)
        if mine and own.exact.get(spelling_key(name), ("",))[0]:  # the user's name stands
            return name, found[1] if mine[1] == UNKNOWN else mine[1]
        if found[0] == name and not (chinese.by_name(name) or _by_code(name, chosen)):
            found = spellings.get(_species_key(name), name), found[1]
        return found if not mine or mine[1] == UNKNOWN else (found[0], mine[1])

    return list(map(cache(standard), names))


@lru_cache(_NAMES_KEPT)
def _species_key(name: str) -> str:
    stem = chinese.stem(name) if is_chinese([name]) and "(" not in _spelling(name) else name
    return spelling_key(stem if len(stem) > 1 else name)


def _untidiness(name: str) -> tuple[bool, int, str]:
    """Of one species' spellings, that like `Pinus nigra` comes first."""
    return name != _spelling(name).capitalize(), len(name), name


def as_trained(
    names: Sequence[str],
    standard: Sequence[str],
    trained: Sequence[str],
    own_species: OwnSpecies,
    species_list: str = "",
) -> Categories:
    """Spell `names`, whose `standard` names are given too, as the `trained` species are spelt.

    What a code means depends on the codes beside it and on the user's table, and training may have
    had other ones. So each name is tried as it is written, among its neighbours and alone. One
    that training did not have gets its standard name.
    """

    def beside(some: Sequence[str], others: Sequence[str]) -> list[str]:
        fixed = species_list in (CHINA, OFF)
        chosen = species_list if fixed else choose_list(some, own_species, others)
        return [name for name, _ in identify(some, own_species, chosen)]

    known = dict(
        zip(map(_species_key, beside(trained, standard)[::-1]), trained[::-1], strict=True)
    )
    known |= {spelling_key(name): name for name in trained}

    def spelt(written: str, among_others: str, beside_trained: str) -> str:
        if written in trained:
            return written
        keys = spelling_key(written), spelling_key(among_others), _species_key(beside_trained)
        if found := next(filter(None, map(known.get, keys)), None):
            return found
        alone = identify([written], (), OFF if species_list == OFF else None)[0][0]
        return known.get(spelling_key(alone), among_others)

    return Categories.of(list(map(spelt, names, standard, beside(names, trained))))


def _without_look_alikes(names: Sequence[str], own: SpeciesList) -> Sequence[str]:
    if any(map(_CYRILLIC.search, names)):
        return [name if own.find(name) else _in_cyrillic(name) for name in names]
    return names


def _in_cyrillic(name: str) -> str:
    """Undo Latin letters that were typed for the Cyrillic ones they look like."""
    changed = name.translate(_LOOK_ALIKES)
    return name if re.search("[A-Za-z]", changed) else changed
