"""Which rows of a stand table are not forest land, by its fields of land classes."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow.compute as pc

from ...arrays import Bools, Ints, Texts
from ...errors import InputError, listing
from ...feedback import note, quietly, warn
from ...glossary import resource_rows
from ...io.table import Table
from ...options.field_names import best_fits, is_chinese, plain_name
from ...options.parameters import Encoding, Options
from ...options.stands import LandClass, SizeFields
from ...results import Result, count_rows_where
from ..fields import is_off
from ..missing import is_missing_class
from ..site_fields import read_own_codes
from .size import SizeSchema
from .stocking import basal_area_of

NOT_FOREST, STANDARD_LAND = "not_forest", "stand_land_class"
# Trees may have grown on open land, such as a field, but not on water, rock or a road. Where
# fields disagree, the later class wins.
CLASSES = ("open", "forest", NOT_FOREST)
_OPEN, _FOREST, _NEVER = range(len(CLASSES))
# In land_classes.csv: words for any field, and codes to try on one that the user names.
_ANY_FIELD, _NAMED_FIELD = "*", "?"
_FILLERS = re.compile(r"\b(?:land|areas?|bod(?:y|ies)|surfaces?|inland|open(?= water))\b|\(.*\)")
_NUMBER = re.compile(r"\d+([ak]|h\da?)?")  # the land survey has 0301K, 1104A and 05H1
_STAND_M2HA, _STAND_STEMS_HA = 5.0, 500.0  # less is scattered trees

Codes = dict[str, int]


class LandSchema(msgspec.Struct, frozen=True):
    """`fields` has each field's codes, beside the words that hold for all."""

    fields: dict[str, Codes] = {}
    size: SizeSchema | None = None  # shows where open land has a stand
    off: bool = False

    @classmethod
    def infer(cls, table: Table, options: Options, size: SizeSchema | None = None) -> LandSchema:
        asked = LandClass.of(options)
        if is_off(asked.land_class):
            return cls(off=True)
        if STANDARD_LAND in table and asked == LandClass():
            found, own = [STANDARD_LAND], {}
        else:
            found = [table.named(asked.land_class)] if asked.land_class else _known_fields(table)
            own = _own_codes(asked, Encoding.of(options).encoding) if found else {}
        fields = {f: _fitting_codes(table, f, named=bool(asked.land_class)) | own for f in found}
        if fields and not size:  # every tool must judge a row alike, whatever else it reads
            with quietly(), suppress(InputError):
                size = SizeSchema.infer(table, SizeFields.of(options))
        schema = cls(fields, size if fields else None)
        schema._tell(table, named=bool(asked.land_class))
        return schema

    def classes(self, table: Table) -> Texts:
        """Return each row's class, or None."""
        return np.array([*CLASSES, None])[self._classes(table)]

    def _classes(self, table: Table) -> Ints:
        classes, words = np.full(len(table), _FOREST if self.off else -1), _listed(_ANY_FIELD)
        for field, codes in self.fields.items():
            places, levels = table.codes(field)
            said = [_class_of(level, words | codes) for level in levels]
            classes = np.maximum(classes, np.array([*said, -1])[places])
        return classes

    def read(self, table: Table) -> Result:
        """Flag the rows that are not forest. One of no known class keeps an earlier run's flag."""
        if not (self.fields or NOT_FOREST in table.status_codes):
            return Result()
        classes, stocked = self._classes(table), self._has_stand(table)
        never, grown = classes == _NEVER, (classes == _OPEN) & stocked
        rows = never | (classes == _OPEN) & ~grown | (classes < 0) & table.flagged(NOT_FOREST)
        contradicted = count_rows_where(
            never & stocked,
            "{table}: rows with a stand of trees on water, rock or built land: {count:,}, first in "
            "row {row:,}. They count as not forest. If the trees are there, correct {fields}.",
            table=table.name,
            fields=listing(self.fields),
        )
        flags = {NOT_FOREST: rows, "trees_on_open_land": grown}
        return Result({}, flags, {"trees on land that is not forest": contradicted})

    def _has_stand(self, table: Table) -> Bools:
        if self.size is None:
            return np.zeros(len(table), bool)
        size = self.size.read(table)[0]
        area = basal_area_of(vars(size))
        measured = np.where(
            np.isnan(area), np.isfinite(size.dbh + size.height), area >= _STAND_M2HA
        )
        return measured | (size.stems >= _STAND_STEMS_HA)

    def _tell(self, table: Table, *, named: bool) -> None:
        if not self.fields or STANDARD_LAND in self.fields:
            return
        classes, field = self._classes(table), next(iter(self.fields))
        places, levels = table.codes(field)
        unknown = levels[np.unique(places[(classes < 0) & (places >= 0)])]
        strange = [level for level in unknown if not is_missing_class(level)]
        about = {"table": table.name, "field": field, "codes": listing(strange)}
        if (classes >= 0).any():
            note(
                "{table}: land that is not forest is told by {fields}. To take all for forest "
                "land, give --land-class none.",
                table=table.name,
                fields=listing(self.fields),
            )
        elif named:
            raise InputError(
                "{table}, field '{field}' holds no known land class: {codes}. List the codes in "
                "--site-codes, with the fact land_class and the class forest, open or not_forest.",
                **about,
            )
        listed = _codes_to_try(field, named=named)
        if doubted := [level for level in strange if _class_of(level, listed) >= 0]:
            warn(
                "{table}, field '{field}': too few of its codes ({codes}) are in the built-in list "
                "to trust that for {doubted}, so all count as forest land. List those that are not "
                "in --site-codes.",
                **about,
                doubted=listing(doubted),
            )
        elif strange:
            note(
                "{table}, field '{field}': these land classes are not known, and count as forest "
                "land: {codes}. List any that are not in --site-codes.",
                **about,
            )


def without_values(table: Table, fields: dict[str, str], rows: Bools) -> Table:
    """Return the table with the fields of these facts empty in `rows`."""
    table = table.copy()
    for field in fields.values() if rows.any() else ():
        table.columns[field] = pc.if_else(rows, None, table.columns[field])
    return table


def without_doubts(result: Result, table: Table) -> Result:
    """Let `not_forest` be the one reason that a step gives for such rows."""
    if NOT_FOREST not in table.status_codes:
        return result
    rows = table.flagged(NOT_FOREST)
    flags = {code: marked & ~rows for code, marked in result.flags.items()}
    return replace(result, flags=flags | {NOT_FOREST: rows})


def _known_fields(table: Table) -> list[str]:
    names = dict.fromkeys(row["fields"] for row in resource_rows("land_classes.csv"))
    found = (f for rank in names if rank != _ANY_FIELD for f in best_fits(table.columns, [rank]))
    chinese = is_chinese(table.columns)  # elsewhere, two letters may stand for anything
    return [
        f for f in dict.fromkeys(found) if len(plain_name(f)) > 2 or (chinese and plain_name(f))
    ]


def _key(text: str) -> str:
    words = _FILLERS.sub("", text.casefold().replace("_", " ")).replace("其它", "其他")
    words = words.removeprefix("可调整")  # the land survey's "may be farmed again"
    return re.sub(r"^0+(?=\d)", "", plain_name(words.removesuffix(".0").replace("ё", "е")))


def _class_of(text: str, codes: Codes) -> int:
    """A word goes before the number in a label such as `230 水域`."""
    word, number = re.sub(r"^\d+", "", key := _key(text)), re.sub(r"\D.*", "", key)
    padded = number.removesuffix("00") if len(number) > 4 else number  # 110100 is 1101
    keys = key, word, word.removesuffix("s"), number, padded
    return next((codes[k] for k in keys if k in codes), -1)


def _listed(field: str) -> Codes:
    """Return the built-in codes of a field."""
    return {
        _key(code): CLASSES.index(row["class"])
        for row in resource_rows("land_classes.csv")
        if row["class"] and field in (plain_name(name) or name for name in row["fields"].split("|"))
        for code in (row["class"], *row["codes"].split("|"))
    }


def _codes_to_try(field: str, *, named: bool) -> Codes:
    return _listed(plain_name(field)) or (_listed(_NAMED_FIELD) if named else {})


def _fitting_codes(table: Table, field: str, *, named: bool) -> Codes:
    """Numbers mean other things in other lists, so ours must explain most of them."""
    codes = _codes_to_try(field, named=named)
    places, levels = table.codes(field)
    numbers = np.array(
        [bool(_NUMBER.fullmatch(_key(text))) and not is_missing_class(text) for text in levels],
        bool,
    )
    classes = np.array([_class_of(text, codes) for text in levels[numbers]], int)
    rows = np.bincount(places + 1, minlength=len(levels) + 1)[1:][numbers]
    if not len(rows):
        return codes
    explained = rows[classes >= 0].sum() / rows.sum()
    fits = (classes >= 0).mean() >= 0.75 or explained >= (
        0.99 if (classes < 0).sum() > 2 else 2 / 3
    )
    return codes if fits and (classes == _FOREST).any() else {}


def _own_codes(options: LandClass, encoding: str | None) -> Codes:
    found: Codes = {}
    for fact, name, written in read_own_codes(options.site_codes, encoding):
        if plain_name(fact).startswith("land") and fact != "landform":
            if (meant := _class_of(name, _listed(_ANY_FIELD))) < 0:
                raise InputError(
                    "--site-codes: the land class '{value}' must be forest, open or not_forest.",
                    value=name,
                )
            found |= {_key(code): meant for code in written.split("|") if code}
    return found
