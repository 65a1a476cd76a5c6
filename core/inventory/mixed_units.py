"""Finds the townships, blocks or other parts of a table that are in other units than the rest."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Bools, Floats, Ints, known_median, sample_rows
from ..errors import InputError
from ..io.table import Table, is_text
from ..options.field_names import plain_name
from .schema import require_fields

# The fields by which the parts of an inventory come from different hands.
_PARTS = re.compile(
    "town|block|district|county|province|region|village|compartment|sheet|mapid|unit|estate|owner"
    "|survey|source|crew|team|zone$|sector|^(year|xian|xiang|cun|linban|linchang|lbh)$|municip"
    "|[县乡镇村]|林[班场]|林业局|[工片]区|квартал|лесничество|comarca"
)
BAMBOO = r"(?i)竹|bamb[ouú]|moso|phyllostachys|dendrocalamus|guadua"
# Fields by which stands differ in nature.
_KINDS = re.compile(
    r"spec|^spp?\d*$|type|cover|closure|origin|regime|stage|age$|^age|compos|use$|harvest|disturb"
    r"|树种|[林地]类|类型|林种|起源|龄|郁闭|yssz|youshisz|szzc|dilei|qiyuan|пород|especie"
)
_MIN_ROWS, _RUN, _MOST_PARTS, _NEARLY_ALL = 5, 10, 100, 0.75
_ROWS_FIRST_TRIED = 20_000


class OddParts(msgspec.Struct, frozen=True):
    """The values of a field whose rows are not in the table's units."""

    field: str
    values: tuple[str, ...]

    def rows(self, table: Table) -> Bools:
        require_fields(table, [self.field])
        places, levels = table.codes(self.field)
        return np.append(np.isin(levels, self.values), False)[places]


def sample_of_parts(table: Table, *others: str) -> tuple[Ints, Table]:
    """Return some rows, and their fields of parts and `others`, to try a costly search on first."""
    rows = sample_rows(len(table), _ROWS_FIRST_TRIED, 1)
    if len(rows) == len(table):
        return rows, table
    fields = [*_part_fields(table.columns), *filter(table.__contains__, others)]
    some = table.only(fields)
    return rows, some.take(rows) if fields else some


def without_bamboo(table: Table, dbh_cm: Floats, height_m: Floats) -> Floats:
    """Return the heights, but NaN for bamboo, whose slenderness says nothing of units."""
    slender = (height_m > 1.25 * dbh_cm) & (height_m < 30)
    if not slender.any():
        return height_m
    rows, bamboo = np.flatnonzero(slender), np.zeros(len(table), bool)
    for name, column in table.columns.items():
        if is_text(column) and not _part_fields([name]):  # many a village is named after bamboo
            found = pc.match_substring_regex(column.filter(slender), BAMBOO)
            bamboo[rows] |= found.fill_null(False).to_numpy()
    return np.where(bamboo, np.nan, height_m)


def odd_slenderness(dbh_cm: Floats, height_m: Floats, *, units_given: bool) -> Bools:
    """Mark the sizes that feet, inches, decimetres or millimetres would explain.

    A few real stands and trees are such too, so this is evidence only where many are. Against
    units that the user gave, it takes more.
    """
    slenderness = height_m / dbh_cm
    slender = np.clip(np.nan_to_num(2.1 * known_median(slenderness)), 1.25, 1.8)
    tall = (slenderness > slender) & (height_m > (22 if units_given else 6))
    tall |= (slenderness > 1.3) & (height_m > 35)
    return tall | (height_m > 80) | (slenderness < 0.15) & (dbh_cm > (80 if units_given else 40))


def mostly_odd(group: Ints, odd: Bools, known: Bools, share: float) -> Bools:
    """Mark the groups in which more than `share` of the `known` rows are odd. -1 is no group."""
    count = group.max(initial=-1) + 2
    sizes, odd_rows = (np.bincount(group + 1, rows, count)[1:] for rows in (known, odd & known))
    return (sizes >= _MIN_ROWS) & (odd_rows > share * sizes)


def find_odd_parts(
    table: Table,
    odd: Bools,
    known: Bools,
    share: float = 0.5,
    fields: Sequence[str] | None = None,
    *,
    cost: float = 1.0,
) -> OddParts | None:
    """Return the parts that hold most of the odd rows, by whichever field shows them best.

    An ordinary row that they take with them has a `cost`, against a gain of 1 for an odd one.
    """
    if not _MIN_ROWS <= (odd & known).sum() <= 0.9 * known.sum():
        return None
    found, best = None, 0.0
    for field in _part_fields(table.columns) if fields is None else fields:
        places, levels = table.codes(field)
        parts = mostly_odd(places, odd, known, share)
        inside = np.append(parts, False)[places] & known
        gain = (inside & odd).sum() - cost * (inside & ~odd).sum()
        if gain > best and inside.sum() < known.sum():
            found, best = OddParts(field, tuple(levels[parts])), gain
    # Among thousands of compartments, one will be odd by nature.
    return found if best > 0.1 * (odd & known).sum() else None


def is_rescaled(
    values: Floats, odd: Bools, factors: Iterable[float], unchanged: Iterable[Floats]
) -> bool:
    """Say whether the odd rows are the others' like, but for one of the `factors` in `values`.

    The tail of a forest's own values has no gap before it, and differs in other ways too.
    """
    odd, rest = odd & (values > 0), ~odd & (values > 0)
    if min(odd.sum(), rest.sum()) < _RUN:
        return False
    inside, outside = np.median(values[odd]), np.median(values[rest])
    between = (np.abs(np.log(values[rest] / inside)) < np.abs(np.log(values[rest] / outside))).sum()
    return bool(
        between < 0.5 * odd.sum()
        and any(0.75 < inside / outside / factor < 1.33 for factor in factors)
        and any(0.75 < known_median(v[odd]) / known_median(v[rest]) < 1.33 for v in unchanged)
    )


def find_unnamed_parts(
    table: Table, odd: Bools, known: Bools, measured: Iterable[str], advice: str
) -> OddParts | None:
    """Find `is_rescaled` rows by any field of few values, unless the kind of forest explains them.

    Stop if only their place in the file or on the map marks them: no schema could hold that.
    """
    most, odd, measured = min(_MOST_PARTS, len(table) // _RUN), odd & known, set(measured)
    fields = [
        name
        for name, column in table.columns.items()
        if (is_text(column) or pa.types.is_integer(column.type)) and name not in measured
        if 1 < pc.count_distinct(column).as_py() <= most
    ]
    kinds = [name for name in fields if _KINDS.search(plain_name(name))]
    for candidates in (kinds, fields):
        parts = find_odd_parts(table, odd, known, _NEARLY_ALL, candidates)
        if parts and odd[parts.rows(table)].sum() > odd.sum() / 2:
            return None if parts.field in kinds else parts
    for order in _orders(table, np.flatnonzero(known)):
        run = np.arange(len(order)) // _RUN
        inside = order[mostly_odd(run, odd[order], known[order], _NEARLY_ALL)[run] & odd[order]]
        # Where most rows are odd, runs of them come by chance.
        if len(inside) > odd.sum() * max(0.5, odd.sum() / known.sum() + 0.1):
            raise InputError(
                "{table} seems to mix units: stands that lie together, such as those of rows "
                "{first:,} and {last:,}, differ from the others by the factor of a unit. {advice}",
                table=table.name,
                first=int(table.index[inside].min()) + 1,
                last=int(table.index[inside].max()) + 1,
                advice=advice,
            )
    return None


def _orders(table: Table, rows: Ints) -> Iterator[Ints]:
    """Yield the rows as in the file, and then along strips of the map."""
    yield rows
    if geometry := table.geometry or table.points:
        x, y = geometry.middles[rows].T
        strip = np.argsort(np.argsort(x)) // np.sqrt(_RUN * len(rows))
        yield rows[np.lexsort((y, strip))]


def _part_fields(fields: Iterable[str]) -> list[str]:
    return [field for field in fields if _PARTS.search(plain_name(field))]
