"""The key that identifies a stand, and matching another table's rows by it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Bools, Ints, Texts, count_groups
from ..errors import InputError, listing
from ..feedback import note, note_match, warn
from ..i18n import tr
from ..io.sheets import distinct_cells
from ..io.table import Table, as_trimmed
from ..options.stands import StandKey

_IDENTIFIERS = (
    *("stand_id", "stand", "stand_no", "stand_key", "feature_id", "id_unique_code"),
    *("arodes_int_num", "geocode", "polyid", "plot_id", "小班编号", "小班代码", "id"),
)
# Numbers start again within each larger unit, so a key needs every level that the table has.
_PLACE_CODES = [
    ["sheng", "省"],
    ["shi", "市"],
    ["xian", "县"],
    ["lin_ye_ju", "林业局"],
    ["lin_chang", "林场"],
    ["xiang", "乡", "乡镇"],
    ["cun", "村"],
    ["лесничество"],
    ["участковое_лесничество"],
    ["lin_ban", "林班", "林班号", "lbh", "квартал", "compartment"],
    ["xiao_ban", "小班", "小班号", "xbh", "выдел", "subcompartment"],
]
KEY_NAMES = (*_IDENTIFIERS, *(name for level in _PLACE_CODES for name in level))


def key_fields(stands: Table, options: StandKey, other: Table | None = None) -> list[str]:
    """Return the stands' key fields, or none. With `other`, only fields that it has too."""
    if options.key:
        return [stands.named(name) for name in options.key]

    def find(names: Sequence[str]) -> str | None:
        return stands.find([n for n in names if other is None or other.find([n], "--key")], "--key")

    places = [find(level) for level in _PLACE_CODES]
    if (field := find(_IDENTIFIERS[:-1])) or not places[-1]:
        return list(filter(None, [field or find(_IDENTIFIERS)]))
    return list(filter(None, places))


def key_numbers(*sides: tuple[Table, Sequence[str]], loose: bool = False) -> list[Ints]:
    """Number the keys of one or more tables alike, from 0; -1 where a key is wholly empty.

    `loose` compares them as `plain_keys`.
    """
    sizes = [len(table) for table, _ in sides]
    numbers, empty = np.zeros(sum(sizes), np.int64), np.ones(sum(sizes), bool)
    for fields in zip(*(fields for _, fields in sides), strict=True):
        columns = [table.columns[field] for (table, _), field in zip(sides, fields, strict=True)]
        if any(column.type != pa.int64() for column in columns):
            columns = [as_trimmed(column) for column in columns]
            columns = [plain_keys(column) for column in columns] if loose else columns
        cells = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
        empty &= cells.is_null().to_numpy(zero_copy_only=False)
        places = _in_order_met(cells)
        numbers = _in_order_met(numbers * len(places) + places) if numbers.any() else places
    numbers[empty] = -1
    return np.split(numbers, np.cumsum(sizes)[:-1])


def _in_order_met(values: pa.Array | Ints) -> Ints:
    return pc.dictionary_encode(values, "encode").indices.to_numpy().astype(np.int64)


def without_zeros(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Write 007 as 7, as a spreadsheet would."""
    return pc.replace_substring_regex(texts, r"^0+(\d+)$", r"\1")


def plain_keys(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Write keys without what two typists differ in: P7 for p07, `P 7` and full-width Ｐ７."""
    distinct, places = distinct_cells(texts)
    plain = pc.replace_substring(pc.utf8_upper(pc.utf8_normalize(distinct, "NFKC")), " ", "")
    return pc.replace_substring_regex(plain, r"(^|[^\d.])0+(\d)", r"\1\2").take(places)


def has_spellings(table: Table, fields: Sequence[str]) -> bool:
    """Say whether these text fields spell some key in two ways."""
    distinct = pc.unique(pa.chunked_array([pc.unique(table.columns[field]) for field in fields]))
    return len(pc.unique(plain_keys(pa.chunked_array([distinct])))) < len(distinct)


def rows_with_keys(wanted: Ints, keys: Ints) -> Ints:
    """Return the last row of `keys` that has each wanted key, or -1. The key -1 matches none."""
    row_of_key = np.full(max(wanted.max(initial=0), keys.max(initial=0)) + 2, -1)
    row_of_key[keys[keys >= 0]] = np.flatnonzero(keys >= 0)
    return row_of_key[wanted]


def key_text(table: Table, fields: Sequence[str], row: int) -> str:
    cells = (as_trimmed(table.columns[field].slice(row, 1)) for field in fields)
    return "/".join(cell[0].as_py() or "" for cell in cells)


def repeated_keys(table: Table, fields: Sequence[str]) -> Bools:
    """Mark the rows that share their key with another."""
    (keys,) = key_numbers((table, fields))
    return (np.bincount(keys + 1)[keys + 1] > 1) & (keys >= 0)


def join_keys(
    owners: tuple[Table, Sequence[str]], rows: tuple[Table, Sequence[str]]
) -> tuple[Ints, Ints]:
    """Number the keys of stands or plots, and of the rows that belong to them, alike.

    Spreadsheets turn 007 into 7, and typists P7 into p7. That is undone where it places more rows
    and keeps the owners' keys apart.
    """
    ours, theirs = key_numbers(owners, rows)
    if not (placed := np.isin(theirs, ours[ours >= 0])).all():
        loose, others = key_numbers(owners, rows, loose=True)
        places_more = np.isin(others, loose[loose >= 0]).sum() > placed.sum()
        if places_more and count_groups(loose) == count_groups(ours):
            note(
                "{table}: keys are matched whatever their leading zeros, spaces and letter case.",
                table=rows[0].name,
            )
            return loose, others
    return ours, theirs


@dataclass(frozen=True)
class Linked:
    """A table whose rows belong to stands: those whose number in `stand_keys` is in its `keys`."""

    table: Table
    fields: list[str]  # its key
    stand_keys: Ints
    keys: Ints


def link_to_stands(stands: Table, other: Table, options: StandKey) -> Linked:
    ours, theirs = shared_key(stands, other, options)
    return Linked(other, theirs, *match_keys((stands, ours), (other, theirs)))


def shared_key(stands: Table, other: Table, options: StandKey) -> tuple[list[str], list[str]]:
    """Return the key fields of the stands, and those of `other`."""
    ours = key_fields(stands, options, None if options.table_key else other)
    if not ours and not options.table_key:
        common = [field for field in stands.columns if other.find([field], "--key")]
        ours = common if len(common) == 1 else []
    theirs = [other.named(name) for name in options.table_key or ours]
    if not ours or len(ours) != len(theirs):
        raise InputError(
            "{table} cannot be joined to {stands} without a key. Name the stands' key fields with "
            "--key, and as many with --table-key if {table} calls them otherwise.",
            table=other.name,
            stands=stands.name,
        )
    text = tr("{table} is joined by: {fields}.", table=other.name, fields=listing(theirs))
    note_match({"key": ours}, text)
    return ours, theirs


def match_keys(
    stand_key: tuple[Table, Sequence[str]], other_key: tuple[Table, Sequence[str]]
) -> tuple[Ints, Ints]:
    """Like `join_keys`, and tell of the stands and rows that find no partner."""
    (stands, _), (other, _), (left, right) = stand_key, other_key, join_keys(stand_key, other_key)
    matched = np.isin(left, right[right >= 0])
    if not matched.any():
        raise InputError(
            "No key of {table} (such as '{theirs}') matches one of {stands} (such as '{ours}'). "
            "Check --key and --table-key.",
            table=other.name,
            stands=stands.name,
            theirs=key_text(*other_key, 0),
            ours=key_text(*stand_key, 0),
        )
    if not matched.all():
        warn(
            "Stands with no row in {table}: {count:,}, such as '{key}'.",
            table=other.name,
            count=int((~matched).sum()),
            key=key_text(*stand_key, int(matched.argmin())),
        )
    if (spare := ~np.isin(right, left[left >= 0])).any():
        note(
            "Rows of {table} that belong to no stand: {count:,}, such as '{key}'.",
            table=other.name,
            count=int(spare.sum()),
            key=key_text(*other_key, int(spare.argmax())),
        )
    return left, right


def stand_names(table: Table, fields: Sequence[str]) -> Texts:
    """Return each stand's key, or else its feature id or first field."""
    fields = fields or [table.id_field or next(iter(table.columns))]
    parts = zip(*(table.trimmed(field).to_pylist() for field in fields), strict=True)
    return np.array(["/".join(part or "" for part in row) for row in parts], dtype=object)
