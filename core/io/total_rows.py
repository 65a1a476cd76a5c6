"""Finds the rows of a printed table that sum up other rows."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Bools

_TOTAL = r"(?i)^((sub-?|grand )?totals?|suma?|итого|всего|общий итог|razem)[:：]?$"
# As in 东山乡合计. It may follow the cells of a county, a township and a village.
_CHINESE_TOTAL = r"([合总小共] *计|[合總小] *計|汇总)[:：]?$|^[合总小]计[:：(（]"
_LABEL_COLUMNS = 5
# An owner or a place may be called so too.
_PERHAPS_TOTAL = (
    r"(?i)^((sub-?)?total|итого|всего|razem)[ :]|[ -]((sub-?)?total|итог)[:]?$"
    r"|^(mean|average|среднее|平 *均值?)[:：]?$"
)


def total_rows(cells: pa.Table) -> Bools:
    """Mark the rows that are labelled as totals or means. Empty cells are null."""
    first = pc.coalesce(*cells.columns)
    total = _matches(first, f"{_TOTAL}|{_CHINESE_TOTAL}|{_PERHAPS_TOTAL}")
    if total.any():
        filled = sum(column.is_valid().to_numpy().astype(int) for column in cells.columns)
        # A label that some whole row has too is a name or a class, as Average may be.
        names = pc.unique(first.filter(total & (filled >= np.median(filled))))
        total &= _matches(first, f"{_TOTAL}|{_CHINESE_TOTAL}") | ~np.array(pc.is_in(first, names))
    for column in cells.columns[1:_LABEL_COLUMNS]:
        if pc.any(pc.ends_with(column, "计")).as_py():  # ten times as quick as the pattern
            total |= _matches(column, _CHINESE_TOTAL)
    return total


def _matches(cells: pa.ChunkedArray, pattern: str) -> Bools:
    return np.array(pc.match_substring_regex(cells, pattern).fill_null(False))
