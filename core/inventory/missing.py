"""The marks that inventories and rasters hold where nothing was measured.

One rule serves every measured field. Some numbers, such as -9999, are never measurements. Others,
such as 999, may be an elevation, and are marks only where they stand apart from a field's values.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Bools, Floats
from ..io.sheets import MISSING
from ..io.table import Table, is_text

_NINES = [999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 9999999]
_TYPE_LIMITS = [32767, -32767, -32768, 65535, 2**31 - 1, -(2**31 - 1), -(2**31)]
_ALWAYS = np.array([*_NINES[2:], *(-n for n in _NINES), -999, -8888, *_TYPE_LIMITS])
_HUGE = 1e19  # as are the limits of floats, and NetCDF's fill values
# How many times the field's furthest other value a doubtful mark must be.
_APART: dict[float, float] = {
    **dict.fromkeys((998, 999, 999.9, 999.99), 1.25),
    **dict.fromkeys((888, 8888, 99), 2.0),
    **dict.fromkeys((99.9, 99.99, -99, -99.9, -99.99), 1.5),
}
_SIZE_MARKS = (999, 999.9, 999.99)
_CLASS_CODES = {*MISSING, "0", "-1", "-9", "-99", "-999", "-9999", "999", "9999", "99999"}
_CLASS_CODES |= {
    "unknown",
    "no data",
    "nodata",
    "missing",
    "未知",
    "未调查",
    "无数据",
    "未测",
    "不详",
}


def is_mark(values: np.ndarray) -> Bools:
    """Mark the numbers that no field or raster holds as a measurement."""
    if (far := np.abs(values) >= 999).any():
        far[far] = _among(values[far], _ALWAYS) | (np.abs(values[far]) > _HUGE)
    return far


def _among(values: np.ndarray, marks: Floats | tuple[float, ...]) -> Bools:
    single = np.array(marks, np.float32)  # as a file may store them
    return np.isin(values, np.append(marks, single))


def _marks_apart(values: Floats) -> tuple[float, ...]:
    """Return the doubtful marks that lie far beyond all other values, on their side of zero."""
    if not _among(values[np.abs(values) >= 99], tuple(_APART)).any():  # as in most fields
        return ()
    values = values[np.isfinite(values) & ~is_mark(values)]
    doubtful = _among(values, tuple(_APART))
    if not doubtful.any() or doubtful.all():
        return ()
    high, low = values[~doubtful].max(), values[~doubtful].min()
    found = []
    for mark, times in _APART.items():
        count = _among(values[doubtful], (mark,)).sum()
        reach = times * (1 if count > 1 else 2) * (high if mark > 0 else low)  # one may be chance
        if count and (mark > reach if mark > 0 else mark < reach):
            found.append(mark)
    return tuple(found)


def find_marks(table: Table) -> dict[str, tuple[float, ...]]:
    """Return the doubtful marks of each numeric field that has any."""
    found = {}
    for field, column in table.columns.items():
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            ends = np.array([end.as_py() for end in pc.min_max(column).values()], float)
            if (is_mark(ends) | _among(ends, tuple(_APART))).any():
                found[field] = _marks_apart(table.numbers(field))
        elif _may_hold_marks(column) and table.is_numeric(field):
            found[field] = _marks_apart(table.numbers(field))
    return {field: marks for field, marks in found.items() if marks}


def _may_hold_marks(column: pa.ChunkedArray) -> bool:
    """Numbers stay text beside a word such as 无. The first cells rule most other text out."""
    if not (is_text(column) and pc.any(pc.ascii_is_decimal(column[:1000])).as_py()):
        return False
    return bool(pc.any(pc.is_in(column, pa.array([f"{mark:g}" for mark in _APART]))).as_py())


def read_numbers(table: Table, field: str) -> Floats:
    """Return numbers that may be zero or negative, with NaN for the marks."""
    values = table.numbers(field)
    marks = _marks_apart(values) if table.marks is None else table.marks.get(field, ())
    values[is_mark(values) | _among(values, marks) if marks else is_mark(values)] = np.nan
    return values


def read_positive(table: Table, field: str | None) -> Floats:
    """Return an amount that is above zero wherever it is known, such as an age or a weight."""
    values = read_numbers(table, field) if field and field in table else np.full(len(table), np.nan)
    return np.where(values > 0, values, np.nan)


def read_dbh_or_height(table: Table, field: str | None) -> Floats:
    """Return a DBH or a height, in the field's own unit."""
    values = read_positive(table, field)
    return np.where(_among(values, _SIZE_MARKS), np.nan, values)


def stands_apart(value: float, others: Callable[[], Floats]) -> bool:
    """Say whether a value is a doubtful mark among `others`, which are read only if it may be."""
    mark = round(value, 4)  # a file may store single precision
    return mark in _APART and mark in _marks_apart(np.append(others(), value))


def is_missing_class(text: str) -> bool:
    """Say whether a species or a site class is only a code for none."""
    return text.lower() in _CLASS_CODES
