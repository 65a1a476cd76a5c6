"""Finds what is wrong with a stand layer before anything is modelled from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow.compute as pc
import shapely

from ...arrays import Bools
from ...crs import WGS84, outside_area
from ...errors import listing
from ...io.geometry import Geometry
from ...io.sheets import GARBLED
from ...io.table import Table, is_text
from ...options.parameters import FIELD_KINDS
from ...options.stands import StandChecks
from ...results import Counts, RowCount, count_rows_where
from ..fields import is_off
from ..keys import key_fields, key_text, repeated_keys
from ..schema import keeping_refusal, require_fields
from ..units import GIVEN, conversion_text, is_converted
from .size import SizeSchema, coded_sizes

TO_LOOK_AT = "to look at"
# In the order of the report. A repair is to the values that tools work with, never to the input.
PROBLEMS = (
    *("garbled_text", "invalid_geometry", "no_geometry", "bad_crs", "no_attributes"),
    *("bad_coordinates", "duplicate_key", "no_key", "bad_composition", "composition_sum"),
    *("bad_size", "dbh_unit", "height_unit", "stems_unit", "basal_area_unit", "volume_unit"),
    *("mixed_units", "mixed_stocking", "mixed_volume"),
    *("impossible_size", "doubtful_size", "impossible_stocking", "impossible_age"),
    *("zero_as_missing", "bad_site_field", "mixed_site", "impossible_site"),
)
REPAIRED = ("invalid_geometry", "zero_as_missing", *(c for c in PROBLEMS if c.endswith("_unit")))
_FLAGGED_BY_READERS = (
    *("impossible_site", "mixed_site", "mixed_volume"),
    "bad_coordinates",
    *("no_attributes", "bad_composition", "composition_sum", "impossible_size", "doubtful_size"),
    *("mixed_units", "mixed_stocking", "impossible_stocking", "impossible_age"),
)
_ROWS_TO_JUDGE_CRS = 10_000


@dataclass(frozen=True)
class Problem:
    rows: Bools
    count: RowCount
    of_layer: bool = False  # it says nothing about one stand rather than another


class AuditSchema(msgspec.Struct, frozen=True):
    key: tuple[str, ...]
    crs: str  # its name, if the layer has a usable one
    mostly_outside_crs: bool

    @classmethod
    def infer(cls, table: Table, options: StandChecks, refusals: dict[str, str]) -> AuditSchema:
        _refuse_unknown_fields(table, options)
        key, crs, outside = [], "", False
        with keeping_refusal(refusals, "bad_crs"):
            if table.geometry:
                crs = table.geometry.horizontal_crs.name
                some = table.geometry.sample(_ROWS_TO_JUDGE_CRS)
                outside = bool(_outside_crs(some).mean() > 0.5)
        with keeping_refusal(refusals, "duplicate_key"):
            key = key_fields(table, options)
        return cls(tuple(key), crs, outside)


def audit(
    table: Table,
    schema: AuditSchema,
    size: SizeSchema | None,
    refusals: Mapping[str, str],
    repeated: Bools | None,
) -> tuple[Table, dict[str, Problem]]:
    """Return the stands with valid shapes and their problems flagged, and all the problems."""
    table, refusals = table.copy(), dict(refusals)
    problems = {"garbled_text": _garbled(table)}
    if table.geometry:
        table.geometry, of_shapes = _mend(table.geometry)
        problems |= of_shapes
        with keeping_refusal(refusals, "bad_crs"):
            problems["bad_crs"] = _crs(table.located, of_layer=schema.mostly_outside_crs)
    if schema.key:
        problems |= _keys(table, schema.key, repeated)
    if size:
        problems |= _sizes(table, size)
    for code, problem in problems.items():
        if not problem.of_layer:
            table.flag(code, problem.rows)
    problems |= {code: _in_rows(table.flagged(code)) for code in _FLAGGED_BY_READERS}
    return table, problems | {code: _of_layer(table, text) for code, text in refusals.items()}


def count_problems(problems: Mapping[str, Problem], of_readers: Counts) -> Counts:
    """Count each problem that the readers have not, and the stands that need correcting."""
    left = np.any([p.rows for code, p in problems.items() if code not in REPAIRED], axis=0)
    counts: Counts = {code: p.count for code, p in problems.items() if code not in of_readers}
    return counts | {TO_LOOK_AT: count_rows_where(left)}


def _in_rows(rows: Bools) -> Problem:
    return Problem(rows, count_rows_where(rows))


def _of_layer(table: Table, text: str) -> Problem:
    rows = np.ones(len(table), bool)
    return Problem(rows, count_rows_where(rows, "{problem}", problem=text), of_layer=True)


def _refuse_unknown_fields(stands: Table, options: StandChecks) -> None:
    """A mistyped option is the user's error, not a problem of the layer."""
    for name, parameter in StandChecks.parameters().items():
        if parameter.parent == "stands" and parameter.kind in FIELD_KINDS:
            chosen = getattr(options, name) or ()
            for wanted in [chosen] if isinstance(chosen, str) else chosen:
                if not is_off(wanted):
                    stands.named(wanted)


def _garbled(stands: Table) -> Problem:
    rows, examples = np.zeros(len(stands), bool), {}
    for name, column in stands.columns.items():
        if is_text(column) and pc.all(pc.string_is_ascii(column)).as_py() is False:
            found = pc.match_substring_regex(column, GARBLED.pattern).fill_null(False).to_numpy()
            if found.any():
                examples[name] = column[int(found.argmax())].as_py()
                rows |= found
    names = list(filter(GARBLED.search, stands.columns))
    examples = examples | {name: name for name in names if name not in examples}
    rows |= bool(names)
    count = count_rows_where(
        rows,
        "{table}: text such as '{value}' in {fields} was saved in the wrong encoding. Open the "
        "original file instead, with --encoding (gbk, say) if need be.",
        table=stands.name,
        value=next(iter(examples.values()), "")[:40],
        fields=listing(examples),
    )
    return Problem(rows, count, of_layer=bool(names))


def _mend(geometry: Geometry) -> tuple[Geometry, dict[str, Problem]]:
    mended, invalid, _ = geometry.mended()
    count = count_rows_where(
        invalid,
        "{table}: invalid shapes: {count:,}, first in row {row:,} ({reason}). They are mended "
        "for the calculations and written out as they came.",
        table=geometry.name,
        reason=shapely.is_valid_reason(geometry.shapes[invalid.argmax()]),
    )
    absent = mended.absent
    return mended, {"invalid_geometry": Problem(invalid, count), "no_geometry": _in_rows(absent)}


def _outside_crs(geometry: Geometry) -> Bools:
    return outside_area(geometry.centres(WGS84), geometry.horizontal_crs)


def _crs(geometry: Geometry, *, of_layer: bool) -> Problem:
    outside, crs = _outside_crs(geometry), geometry.horizontal_crs
    x, y = shapely.bounds(geometry.shapes[outside.argmax()]).reshape(2, 2).mean(axis=0)
    count = count_rows_where(
        outside,
        "{table}: stands far outside the area of its CRS, {crs}: {count:,}, first at "
        "({x:.8g}, {y:.8g}). Check the CRS, and that x and y are not swapped.",
        table=geometry.name,
        crs=crs.name,
        x=x,
        y=y,
    )
    return Problem(outside, count, of_layer)


def _keys(stands: Table, fields: Sequence[str], repeated: Bools | None) -> dict[str, Problem]:
    require_fields(stands, fields)
    repeated = repeated_keys(stands, fields) if repeated is None else repeated
    count = count_rows_where(
        repeated,
        "{table}: {count:,} stands share their key ({fields}) with another, such as '{key}'.",
        table=stands.name,
        fields=listing(fields),
        key=key_text(stands, fields, int(repeated.argmax())),
    )
    empty = np.all([stands.trimmed(field).is_null().to_numpy() for field in fields], axis=0)
    return {"duplicate_key": Problem(repeated, count), "no_key": _in_rows(empty)}


def _sizes(stands: Table, size: SizeSchema) -> dict[str, Problem]:
    problems = {
        f"{name}_unit": _of_layer(stands, conversion_text(stands, size.fields[name], name, unit))
        for name, unit in size.units.items()
        if name in size.fields and is_converted(name, unit) and size.reasons[name] != GIVEN
    }
    coded = coded_sizes(stands, size) & ~stands.flagged("not_forest")
    count = count_rows_where(
        coded,
        "{table}: stands with 0 or a code such as -9999 for DBH or height: {count:,}. Those "
        "values are read as missing.",
        table=stands.name,
    )
    return problems | {"zero_as_missing": Problem(coded, count)}
