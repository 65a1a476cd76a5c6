"""The site facts that a survey records for each stand, under one name and coding."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import structs

from ..arrays import Bools, Floats, Texts, sample_rows
from ..errors import InputError
from ..feedback import note, warn
from ..glossary import resource_rows
from ..io.reading import read_table
from ..io.table import Table
from ..methods.environment.aspect import aspect_sector
from ..options.field_names import plain_name
from ..options.parameters import Encoding
from ..options.stands import SiteCodes
from ..results import Result
from .missing import is_missing_class, read_numbers
from .site_parts import SLOPE_CLASS_DEGREES
from .site_units import (
    CODED_SHARE,
    NAMES,
    NO_SLOPE_CLASS,
    UNITS,
    SiteField,
    are_codes,
    are_no_degrees,
    are_signed,
    as_written,
    depth_unit,
    elevation_marks,
    find_field,
    is_fia_feet,
    is_words,
    measured,
    percent_to_degrees,
    positive,
    slope_unit,
    tell_of_unit,
    with_labels,
    with_recoding,
)
from .units import CONVERTED, GIVEN, named_unit

_CLOSED = ("aspect_class", "soil_depth_class", "humus_class")  # other numbers are no classes
_AROUND_A_CLASS = re.compile(
    r"\(.*\)|[\d.]+ ?(?:cm|度|厘米)?|\b(?:facing|slopes?|aspect|position|soil|layer)\b"
    r"|坡[位向]?|[部层土级向]"
)
_RANGES = {"elevation": (-450, 6000), "slope": (0, 90), "soil_depth": (0.1, 900), "humus": (0, 200)}
SECTORS = np.array(["N", "NE", "E", "SE", "S", "SW", "W", "NW", "flat", None])
_ASPECTS_TO_JUDGE = 20_000
_MIXABLE = ("aspect_class", "slope", "soil_depth")  # a few centimetres of humus are usual


class SiteSchema(msgspec.Struct, frozen=True):
    """The table's site facts by their standard names, without the empty ones.

    `elevation` (m), `slope` (degrees), `soil_depth` and `humus` (cm) are numbers. All others are
    categories, among them `soil_depth_class` and `humus_class` where a table has only those.
    """

    facts: dict[str, SiteField] = {}
    own_codes: tuple[tuple[str, str, str], ...] = ()  # the user's: fact, class and codes

    @classmethod
    def infer(cls, table: Table, options: SiteCodes, facts: Iterable[str] = NAMES) -> SiteSchema:
        schema = cls({}, read_own_codes(options.site_codes, Encoding.of(options).encoding))
        # The slope comes last, since aspect and position are evidence of how it is written.
        for fact in sorted(facts, key=lambda fact: fact == "slope"):
            field, unit = find_field(table, fact)
            stated = options.slope_unit if fact == "slope" else "auto"
            read_before = [name for name in (fact, f"{fact}_class") if standard_name(name) in table]
            if read_before and not options.site_codes and stated == "auto":
                name, standard = read_before[0], standard_name(read_before[0])
                coding: Any = "numbers" if name in _RANGES else "classes"
                schema.facts[name] = SiteField(field or standard, coding, standard)
            elif field:
                found = SiteField(field, "numbers", unit=unit)
                listed = any(of == f"{fact}_class" for of, _, _ in schema.own_codes)
                if (fact in _RANGES or fact == "aspect_class") and not listed:
                    found = with_labels(table, fact, found)
                if stated != "auto":
                    found = structs.replace(found, unit=stated, reason=GIVEN)
                level = schema._level(table) if fact == "slope" else np.zeros(len(table), bool)
                own = any(of in (fact, f"{fact}_class") for of, _, _ in schema.own_codes)
                if fact in _MIXABLE and not own:
                    found = with_recoding(table, fact, found, level)
                name, found = schema._judge(table, fact, found, level)
                schema.facts[name] = found
                schema._check(table, name)
                if not _has_values(schema.read(table, name)):
                    del schema.facts[name]
        order = [name for fact in NAMES for name in (fact, f"{fact}_class")]
        return cls(
            {name: schema.facts[name] for name in order if name in schema.facts}, schema.own_codes
        )

    def read(self, table: Table, fact: str) -> Floats | Texts:
        """Return numbers with NaN, or classes with None."""
        source = self.facts[fact]
        field, coding, standard = source.field, source.coding, source.standard
        if standard and coding == "classes":
            return table.texts(standard)
        if coding in ("classes", "own classes"):
            return self._decode(table, fact if coding == "classes" else "", field)
        if coding == "compass degrees":
            degrees = self.compass_degrees(table)
            if "slope" in self.facts:
                degrees[(degrees == 0) & (self.read(table, "slope") == 0)] = -1
            sector = np.where(degrees >= 0, aspect_sector(degrees), 9)
            return SECTORS[np.where(degrees == -1, 8, sector).astype(int)]
        if coding == "slope classes":
            classes = self._decode(table, "slope_class", field)
            tests = [classes == name for name in SLOPE_CLASS_DEGREES]
            return np.select(tests, list(SLOPE_CLASS_DEGREES.values()), np.nan)
        values, (low, high) = self._converted(table, fact), _RANGES[fact]
        return np.where((values < low) | (values > high), np.nan, values)

    def compass_degrees(self, table: Table) -> Floats:
        """Return an aspect that is written in degrees as 0 to 360, or -1 for level ground."""
        source = self.facts["aspect_class"]
        degrees = measured(table, "aspect_class", source)
        if source.signed:
            degrees[(degrees < 0) & (degrees >= -180) & (degrees != -1)] += 360
        return np.where((degrees == -1) | (degrees >= 0) & (degrees <= 360), degrees, np.nan)

    def doubts(self, table: Table) -> Result:
        """Flag the rows with a value that is read as missing: it cannot be true, or is unclear."""
        facts = [fact for fact, source in self.facts.items() if not source.standard]
        wrong = [self._impossible(table, fact)[1] for fact in facts]
        unclear = np.zeros(len(table), bool)
        for fact, source in self.facts.items():
            if source.recoding and source.recoding.coding == "unclear":
                unclear |= source.recoding.rows(table, as_written(table, fact, source))
        flags = {"impossible_site": np.any(wrong, axis=0), "mixed_site": unclear}
        return Result(flags=flags if facts else {})

    def _converted(self, table: Table, fact: str) -> Floats:
        source = self.facts[fact]
        standard, unit = source.standard, source.unit
        values = table.numbers(standard) if standard else measured(table, fact, source)
        if unit == "percent":
            return percent_to_degrees(values)
        return values / (1 / UNITS[fact][unit]) if unit in UNITS.get(fact, ()) else values

    def _decode(self, table: Table, fact: str, field: str) -> Texts:
        """Return classes. A code that no list knows is a class of its own."""
        built_in = ((r["fact"], r["class"], r["codes"]) for r in resource_rows("site_codes.csv"))
        codes = {
            _code(code): name
            for of, name, written in (*built_in, *self.own_codes)
            for code in (name, *written.split("|"))
            if of == fact
        }

        def class_of(level: str) -> str | None:
            if found := codes.get(_code(level)) or codes.get(_word(level)):
                return found
            stray = fact in _CLOSED and level.lstrip("-").isdigit()
            return None if stray or is_missing_class(level) else level

        places, levels = table.codes(field)
        classes = np.array([*map(class_of, levels), None], dtype=object)[places]
        if fact == "slope_position" and table.is_numeric(field):
            classes[np.isnan(read_numbers(table, field))] = None
        return classes

    def _judge(
        self, table: Table, fact: str, source: SiteField, level: Bools
    ) -> tuple[str, SiteField]:
        """Return the fact that a field holds, and how. `source` has any unit that was stated."""
        field, unit, reason = source.field, source.unit, source.reason
        if fact == "aspect_class" and (source.ranges or table.is_numeric(field)):
            signed = are_signed(measured(table, fact, source))
            coding = (
                "compass degrees"
                if signed or source.recoding
                else self._aspect_coding(table, source)
            )
            return fact, structs.replace(source, coding=coding, signed=signed)
        if fact not in _RANGES:
            return fact, SiteField(field, "classes")
        if fact == "slope":
            if not source.ranges and is_words(table, field):
                unit = "classes"
            if not unit:
                unit, reason = slope_unit(table, source, level)
            if unit == "classes":
                return fact, SiteField(field, "slope classes", unit=unit, marks=(NO_SLOPE_CLASS,))
            return fact, structs.replace(source, unit=unit, reason=reason)
        marks = elevation_marks(measured(table, fact, source)) if fact == "elevation" else ()
        if fact != "elevation" and (coding := self._depth_classes(table, fact, source)):
            return f"{fact}_class", SiteField(field, coding)
        if fact == "soil_depth" and not unit:
            unit = depth_unit(positive(table, fact, source))
            reason = CONVERTED if unit else ""
        if unit and UNITS[fact][unit] != 1:
            tell_of_unit(table, field, unit)
        return fact, structs.replace(source, unit=unit, marks=marks, reason=reason)

    def _aspect_coding(self, table: Table, source: SiteField) -> Any:
        field, unit, values = source.field, source.unit, measured(table, "aspect_class", source)
        rows = np.flatnonzero(values > 0)
        rows = rows[sample_rows(len(rows), _ASPECTS_TO_JUDGE, 1)]
        classes = self._decode(table.only([field]).take(rows), "aspect_class", field)
        coded = sum((classes == name).sum() for name in SECTORS[:-1])
        if unit or coded < CODED_SHARE * len(classes):
            return "compass degrees"
        if coded and not self.own_codes:
            note(
                "{table}, field '{field}' holds aspect codes: 1 is north, 2 north-east and so on, "
                "and 9 is flat. If yours differ, write them as N, NE and so on, or for stands give "
                "them with --site-codes.",
                table=table.name,
                field=field,
            )
        return "classes"

    def _level(self, table: Table) -> Bools:
        """Mark the stands whose aspect or slope position says that the ground is level."""
        level = np.zeros(len(table), bool)
        for fact in self.facts.keys() & {"aspect_class", "slope_position"}:
            level |= self.read(table, fact) == "flat"
        return level

    def _depth_classes(self, table: Table, fact: str, source: SiteField) -> Any:
        field, unit = source.field, source.unit
        if source.ranges or source.recoding:
            return None
        if is_words(table, field):
            return "classes"
        values = positive(table, fact, source)
        # Three centimetres are a usual depth of humus, but not of soil.
        if fact == "humus" and (unit or "soil_depth_class" not in self.facts):
            return None
        if unit not in ("", "cm") or (values % 1).any():
            return None
        if not are_codes(values, 3 if fact == "humus" else 6):
            return None
        note(
            "{table}, field '{field}' holds only small whole numbers, so it is read as classes. If "
            "they are depths, end its name in their unit, such as _dm or _m.",
            table=table.name,
            field=field,
        )
        # Only a scale of three is known to run from thick to thin.
        return "own classes" if 3 < values.max() <= 6 and not self.own_codes else "classes"

    def _impossible(self, table: Table, fact: str) -> tuple[Bools, Bools]:
        """Mark the rows that have a value, and those whose value cannot be the fact."""
        source = self.facts[fact]
        if source.coding == "numbers":
            values = self._converted(table, fact)
            return np.isfinite(values), values > _RANGES[fact][1]
        if source.coding == "compass degrees":
            values = measured(table, fact, source)
            return np.isfinite(values), values > 360
        if source.coding != "slope classes" and fact not in _CLOSED:
            return np.zeros(len(table), bool), np.zeros(len(table), bool)
        given = self._decode(table, "", source.field).astype(bool)
        if table.is_numeric(source.field):
            given &= measured(table, fact, source) > 0
        read = self.read(table, fact)
        return given, given & (~read.astype(bool) if fact in _CLOSED else np.isnan(read))

    def _check(self, table: Table, fact: str) -> None:
        """Refuse a field of which much cannot be its fact, and warn of single such values."""
        source = self.facts[fact]
        field, (given, wrong) = source.field, self._impossible(table, fact)
        if source.coding == "compass degrees" and are_no_degrees(
            measured(table, fact, source), source.unit
        ):
            wrong = given
        if not (count := int(wrong.sum())):
            return
        value = table.trimmed(field)[int(wrong.argmax())].as_py()
        about = {"table": table.name, "field": field, "count": count, "value": value}
        if count > given.sum() * (0.2 if count > 2 else 0.5):
            raise InputError(
                "{table}, field '{field}': {count:,} values such as '{value}' are impossible. "
                "Convert them, or end the field's name in their unit (_ft, _mm, _pct), or give "
                "codes with --site-codes. To leave the field out, give it another name.",
                **about,
            )
        warn(
            "{table}, field '{field}': impossible values such as '{value}' are read as missing: "
            "{count:,}.",
            **about,
        )


def read_elevation(table: Table, field: str) -> Floats:
    """Return any field of elevations in metres, read as a site field is."""
    unit = "ft" if is_fia_feet(table, field) else named_unit(field, UNITS["elevation"]) or ""
    source = with_labels(table, "elevation", SiteField(field, "numbers", unit=unit))
    level = np.zeros(len(table), bool)
    schema = SiteSchema(dict([SiteSchema()._judge(table, "elevation", source, level)]))
    return np.asarray(schema.read(table, "elevation"), float)


def standard_name(fact: str) -> str:
    units = {"elevation": "_m", "slope": "_deg", "soil_depth": "_cm", "humus": "_cm"}
    return f"stand_{fact}{units.get(fact, '')}"


def read_own_codes(path: Path | None, encoding: str | None) -> tuple[tuple[str, str, str], ...]:
    """Return the fact, class and codes in each row of the user's table of codes."""
    if not path:
        return ()
    table = read_table(path, encoding)
    columns = (table.texts(table.named(name)) for name in ("fact", "class", "codes"))
    facts = {_code(name): name for fact in NAMES for name in (fact, f"{fact}_class")}
    facts["aspect"] = "aspect_class"
    return tuple(
        (facts.get(_code(fact), fact), name, written or "")
        for fact, name, written in zip(*columns, strict=True)
        if fact and name
    )


def _has_values(values: Floats | Texts) -> bool:
    return any(values) if values.dtype == object else bool(np.isfinite(values).any())


def _code(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).removesuffix(".0")
    return text if re.match(r"-|\d*\.\d", text) else plain_name(text).lstrip("0") or text


def _word(text: str) -> str:
    """Return the class in a description such as `2 - North-facing slope` or `缓坡(6-15°)`."""
    return (
        plain_name(_AROUND_A_CLASS.sub("", unicodedata.normalize("NFKC", text).casefold())) or "?"
    )
