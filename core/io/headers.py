"""Tables laid out for print: merged cells, and headers of several rows."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

Span = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first and last cell

_HEADER_WITHIN = 200  # rows
# These only gather fields. Any other heading, such as "mean" or "dead trees", changes their sense.
_MERE_HEADING = re.compile(
    r"(?i).*(因子|条件|[情概状]况|特征|位置|信息|调查)|地形(地[势貌])?|立地|林分|乔木层?|主林层|林木|活立木"
    r"|(site|stand|location|terrain|topography|(live )?trees?( layer)?|overstore?y)"
    r"( (factors|conditions|data|attributes))?"
)
_COUNTED = "years?|yrs?|a|年|株|n|stems|trees|лет|шт"  # these never change how a field is read
_MEASURE = (
    r"(?:[cdmh]?m|ft|[厘分毫]?米|[平立]方米|[смд]?м)[-^]?[123]?|in|ha|mu|ac(?:re)?|公顷|亩|га"
)
_UNIT = re.compile(rf"(?i)(?:{_COUNTED}|{_MEASURE}|[%°度]|deg(?:rees)?)(?: ?[/·] ?(?:{_MEASURE}))?")
_NUMBER = re.compile(r"[-+]?[\d.,]+")


def unmerged(rows: list[list[Any]], spans: Sequence[Span]) -> list[list[Any]]:
    """Return a sheet's rows with a header of one row, and a merged cell's value in all its rows."""
    spans = [
        ((top, left), (min(bottom, len(rows) - 1), min(right, len(rows[0]) - 1)))
        for (top, left), (bottom, right) in spans
        if 0 <= top < len(rows) and 0 <= left < len(rows[0]) and rows[top][left] != ""
    ]
    if not spans:
        return rows
    first, last = _header_rows(rows, spans)
    filled = [any(cell != "" for cell in row) for row in rows]  # a merge alone makes no record
    for (top, left), (bottom, right) in spans:
        if top > last:
            for row in filter(filled.__getitem__, range(top + 1, bottom + 1)):
                rows[row][left] = rows[top][left]
        elif first <= top < last:
            rows[top][left : right + 1] = [rows[top][left]] * (right + 1 - left)
    return [_names(rows[first : last + 1]), *rows[last + 1 :]] if first < last else rows


def _header_rows(rows: list[list[Any]], spans: Sequence[Span]) -> tuple[int, int]:
    """The header is as deep as its names that stand under no heading."""
    filled = [sum(cell != "" for cell in row) for row in rows[:_HEADER_WITHIN]]
    half = max(filled) / 2
    for row, count in enumerate(filled):
        own = [(bottom, right - left) for (top, left), (bottom, right) in spans if top == row]
        last = max((bottom for bottom, wider in own if not wider), default=row)
        if count > half or (last > row and count + sum(wider for _, wider in own) > half):
            return row, last
    return 0, 0


def two_row_header(rows: Sequence[Sequence[str]]) -> list[str] | None:
    """Return the names in the first two of three rows, if they were once a merged header."""
    if len(rows) < 3 or len(set(map(len, rows))) > 1:
        return None
    upper, lower, data = ([cell.strip() for cell in row] for row in rows)
    if not upper[0] or lower[0] or any(map(_NUMBER.fullmatch, lower)):
        return None
    measured = False
    for place in range(1, len(upper)):
        if lower[place] and lower[place - 1] and upper[place - 1] and not upper[place]:
            upper[place] = upper[place - 1]
            measured |= any(map(_NUMBER.fullmatch, data[place - 1 : place + 1]))
    return _names([upper, lower]) if measured else None


def with_units_row(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str] | None:
    """Return the names with their units, if the first of two rows under them holds only units."""
    if len(rows) < 2 or {len(row) for row in rows} != {len(names)}:
        return None
    units = [unicodedata.normalize("NFKC", cell).strip(" ()[]/-") for cell in rows[0]]
    given = [(unit, cell.strip()) for unit, cell in zip(units, rows[1], strict=True) if unit]
    if not all(_UNIT.fullmatch(unit) for unit, _ in given):
        return None
    if not any(_NUMBER.fullmatch(cell) for _, cell in given):
        return None
    units = [re.sub("^(n|stems|trees) ?/", "", unit) for unit in units]
    return [
        f"{name} ({unit})" if unit and not re.fullmatch(_COUNTED, unit) else name
        for name, unit in zip(names, units, strict=True)
    ]


def _names(rows: Sequence[Sequence[Any]]) -> list[str]:
    columns = [
        [text for cell in cells if (text := " ".join(str(cell).split()))]
        for cells in zip(*rows, strict=True)
    ]
    short = [
        _joined([part for part in parts[:-1] if not _MERE_HEADING.fullmatch(part)] + parts[-1:])
        for parts in columns
    ]
    counts = Counter(short)
    names = [n if counts[n] == 1 else _joined(p) for n, p in zip(short, columns, strict=True)]
    # A heading with no names under it belongs to its first column.
    return ["" if name == before else name for before, name in pairwise(["", *names])]


def _joined(parts: Sequence[str]) -> str:
    return re.sub("(?<=[一-鿿]) (?=[一-鿿])", "", " ".join(parts))
