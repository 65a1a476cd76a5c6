"""A user's table or layer in memory: finding its fields, reading them, and adding ours."""

from __future__ import annotations

import copy
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Bools, Floats, Ints, Texts
from ..errors import InputError, listing
from ..feedback import note
from ..glossary import status_meanings
from ..options.field_names import best_fits
from ..options.parameters import InMemory
from ..results import Result
from .domains import Domain, meanings
from .geometry import Geometry
from .sheets import distinct_cells, grouped_digits, null_if_empty, to_numbers


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return any field as text. Lists read as JSON, and binary data as hexadecimal digits."""
    if pa.types.is_nested(column.type):
        cells = [c if c is None else json.dumps(c, default=str) for c in column.to_pylist()]
    elif column.type in (pa.binary(), pa.large_binary()):
        cells = [c if c is None else c.hex() for c in column.to_pylist()]
    elif pa.types.is_floating(column.type):  # a long key with a gap is stored as floats
        long = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), 2.0**53))
        whole = pc.if_else(long, column, None).cast(pa.int64())
        return pc.coalesce(whole.cast(pa.string()), column.cast(pa.string()))
    else:
        return column.cast(pa.string())
    return pa.chunked_array([cells], pa.string())


def as_trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return any field as trimmed text, null where empty."""
    if pa.types.is_integer(column.type):
        return as_text(column)
    cells = pc.utf8_trim_whitespace(as_text(column))
    if pc.all(pc.string_is_ascii(cells)).as_py() is False:
        cells = pc.replace_substring(cells, "\xa0", " ")
    return null_if_empty(cells)


class Table(InMemory):
    """Rows in their input order. The user's fields keep their types; tools only add to them.

    `name` is what messages call the table, and `id_field` holds a layer's feature ids. `index` is
    each row's place in its file.
    """

    def __init__(
        self,
        columns: Mapping[str, Any],
        name: str,
        geometry: Geometry | None = None,
        id_field: str | None = None,
    ) -> None:
        self.name = name
        self.geometry = geometry and replace(geometry, name=name)
        self.id_field = id_field
        self.columns = {field: _column(values) for field, values in columns.items()}
        self.details: dict[str, dict[bytes, bytes] | None] = {}  # GDAL's widths, aliases and such
        self.domains: Mapping[str, Domain] = {}  # of the coded fields
        self.points: Geometry | None = None  # from longitude and latitude; they are not written
        self.positions_judged = False  # by `positions.py`
        self.renamed: dict[str, str] = {}  # the user's fields that gave way to ours
        # A schema's marks for no value, by field. Without one, these rows decide (`missing.py`).
        self.marks: Mapping[str, tuple[float, ...]] | None = None
        self._ours: set[str] = set()
        self._flags: dict[str, Bools] = {}
        self._flagged_now: set[str] = set()
        self.index = np.arange(len(self))

    def __len__(self) -> int:
        return len(self.geometry.wkb if self.geometry else next(iter(self.columns.values()), ()))

    def __contains__(self, field: object) -> bool:
        return field in self.columns

    @property
    def located(self) -> Geometry:
        """The shapes or points, for work that cannot do without positions."""
        if (geometry := self.geometry or self.points) is None:
            raise InputError(
                "{table} has no geometry. Give a layer, such as a GeoPackage, or a table with the "
                "fields longitude and latitude in degrees.",
                table=self.name,
            )
        return geometry

    def take(self, rows: Ints) -> Table:
        """Return a new table of the given rows, with their status."""
        other = self.copy()
        other.index = self.index[rows]
        other.columns = {field: column.take(rows) for field, column in self.columns.items()}
        if old := self.geometry:
            other.geometry = old.take(rows)
        other.points = self.points and self.points.take(rows)
        other._flags = {code: mask[rows] for code, mask in self._flags.items()}
        return other

    def only(self, fields: Iterable[str], *, shapes: bool = False) -> Table:
        """Return a table of some fields, from which rows are quicker to take."""
        other = self.without_status()
        other.columns = {field: self.columns[field] for field in fields}
        other.geometry, other.points = self.geometry if shapes else None, None
        return other

    def copy(self) -> Table:
        """Return a table whose fields and status can change without touching this one's."""
        other = copy.copy(self)
        other.columns, other._flags = dict(self.columns), dict(self._flags)
        other._ours, other._flagged_now = set(self._ours), set(self._flagged_now)
        return other

    def with_marks(self, marks: Mapping[str, tuple[float, ...]]) -> Table:
        other = self.copy()
        other.marks = marks
        return other

    # Finding fields

    def named(self, name: str) -> str:
        """Return the field that the user named, in whatever letter case."""
        if name in self.columns:
            return name
        if field := self.find([name]):
            return field
        raise InputError(
            "{table} has no field '{field}'. Its fields are: {fields}.",
            table=self.name,
            field=name,
            fields=listing(self.columns, most=40),
        )

    def find(self, ranks: Sequence[str], flag: str = "") -> str | None:
        """Return the field with the best-ranked known name, or None. `|` joins names of a rank."""
        found = best_fits(self.columns, ranks)
        if len(found) > 1 and not flag:
            raise InputError(
                "{table}: the fields {fields} fit equally well. Rename all but one.",
                table=self.name,
                fields=listing(found),
            )
        if len(found) > 1:
            raise InputError(
                "{table}: the fields {fields} fit equally well. Choose one ({option}), or "
                "rename the others.",
                table=self.name,
                fields=listing(found),
                option=flag,
            )
        return found[0] if found else None

    # Reading fields

    def is_numeric(self, field: str) -> bool:
        """Say whether a field is stored as numbers, or as text that is all numbers."""
        return self._as_numbers(field)[1] is None

    def numbers(self, field: str) -> Floats:
        """Return a field as floats, NaN where empty. Other text is an error that names it."""
        numbers, stray = self._as_numbers(field)
        if stray is not None and field in self.domains:
            raise InputError(
                "{table}, field '{field}' holds codes for classes such as '{value}', and not "
                "measurements. Name another field, or remove this one's domain or value map.",
                table=self.name,
                field=field,
                value=stray,
            )
        if stray is not None:
            raise InputError(
                "{table}, field '{field}': '{value}' is not a plain number. Correct it, without "
                "units or thousands separators, or leave the cell empty.",
                table=self.name,
                field=field,
                value=stray,
            )
        values = np.array(numbers.to_numpy(), dtype=float)
        values[np.isinf(values)] = np.nan
        return values

    def numbers_or_nan(self, field: str | None) -> Floats:
        """Like `numbers`, for a field that the table may lack."""
        return self.numbers(field) if field and field in self else np.full(len(self), np.nan)

    def _as_numbers(self, field: str) -> tuple[pa.ChunkedArray, str | None]:
        column, kind = self.columns[field], self.columns[field].type
        plain = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
        if plain and field not in self.domains:
            return column.cast(pa.float64(), safe=False), None
        cells, places = self._distinct(field)
        distinct = pa.chunked_array([pc.unique(cells)])
        numbers, stray = to_numbers(pc.utf8_normalize(distinct, "NFKC"))  # full-width digits
        if is_text(column):
            stray = stray or grouped_digits(distinct)
        elif pc.count(numbers).as_py() > len(self.domains.get(field, distinct)):
            stray = None  # a measure, whose domain has only a few codes for its gaps
        return numbers.take(pc.index_in(cells, distinct)).take(places), stray

    def _distinct(self, field: str) -> tuple[pa.ChunkedArray, pa.Array]:
        """Return `trimmed` for each distinct value alone, and each row's place among those."""
        column = self.columns[field]
        plain = pa.types.is_integer(column.type) or column.type == pa.float64()
        values, places = distinct_cells(column if plain else as_text(column))
        return self._meant(field, as_trimmed(values)), places

    def trimmed(self, field: str) -> pa.ChunkedArray:
        """Return a field as an Arrow column of trimmed text, null where empty.

        A code reads as what the field's domain says it means.
        """
        return self._meant(field, self.stored(field))

    def _meant(self, field: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        if not (meant := meanings(self.domains.get(field, {}))):
            return cells
        places = pc.index_in(cells, pa.array(list(meant)))
        return pc.if_else(
            pc.is_valid(places), pc.take(pa.array(list(meant.values()), pa.string()), places), cells
        )

    def stored(self, field: str) -> pa.ChunkedArray:
        """Like `trimmed`, but codes stay codes, as they must in a key."""
        return as_trimmed(self.columns[field])

    def codes(self, field: str) -> tuple[Ints, Texts]:
        """Return each row's place in the field's sorted distinct texts (-1 if empty), and those."""
        cells, rows = self._distinct(field)
        levels = pa.array(sorted(filter(None, pc.unique(cells).to_pylist())), pa.string())
        places = pc.index_in(cells, levels).take(rows).fill_null(-1)
        return places.to_numpy().astype(np.int64), levels.to_numpy(zero_copy_only=False)

    def texts(self, field: str) -> Texts:
        """Return a field as trimmed text, None where empty. The number 12.0 reads `12`."""
        places, levels = self.codes(field)
        return np.append(levels, np.array([None]))[places]

    def holds(self, field: str, values: Any) -> bool:
        """Say whether the table has this field, with just these values."""
        return field in self and as_text(self.columns[field]).equals(as_text(_column(values)))

    # Adding fields and status

    def with_result(self, result: Result) -> Table:
        other = self.copy()
        for field in result.outdated_fields:
            other._step_aside(field)
        for code in set(result.outdated_codes) - self._flagged_now:
            other._flags.pop(code, None)
        for field, values in result.columns.items():
            other.put(field, values)
        for code, rows in result.flags.items():
            other.flag(code, rows)
        return other

    def put(self, field: str, values: Any) -> None:
        """Add an output field; NaN and None become NULL."""
        if field not in self._ours:
            self._step_aside(field)
        self.columns[field] = _column(values)
        self._ours.add(field)

    def attach(self, field: str, column: pa.ChunkedArray, domain: Domain | None = None) -> None:
        """Add a field of the user's from another table. Like their own, it is never overwritten."""
        self._step_aside(field)
        self.columns[field] = column
        if domain:
            self.domains = {**self.domains, field: domain}

    def flag(self, code: str, rows: Bools) -> None:
        """Give a status code to the marked rows. It replaces that code of an earlier run."""
        if code not in status_meanings():
            raise KeyError(f"status code {code!r} is not in resources/status.csv")
        self._flags[code] = rows | self._flags[code] if code in self._flagged_now else rows.copy()
        self._flagged_now.add(code)

    @property
    def output_fields(self) -> list[str]:
        return [field for field in self.columns if field in self._ours]

    @property
    def status_codes(self) -> list[str]:
        return list(self._flags)

    def flagged(self, code: str) -> Bools:
        return self._flags.get(code, np.zeros(len(self), dtype=bool))

    def with_status(self) -> dict[str, pa.ChunkedArray]:
        """Return the columns to write: every field, then `status`."""
        self._step_aside("status")
        return {**self.columns, "status": self.status(self._flags)}

    def status(self, codes: Iterable[str]) -> pa.ChunkedArray:
        """Return each row's status by these codes alone."""
        texts, places = [""], np.zeros(len(self), np.int64)
        for code in codes:
            rows = np.flatnonzero(self.flagged(code))
            before, among = np.unique(places[rows], return_inverse=True)
            places[rows] = len(texts) + among
            texts += [f"{texts[place]};{code}" for place in before]
        return _column([text[1:] or "ok" for text in texts]).take(places)

    def without_status(self, codes: Collection[str] | None = None) -> Table:
        """Return the table without these codes, or without any."""
        other = self.copy()
        other._flags = {c: rows for c, rows in self._flags.items() if codes and c not in codes}
        other._flagged_now &= other._flags.keys()
        return other

    def earlier_codes(self) -> list[str] | None:
        """Return the codes of a `status` that one of our tools wrote. Any other is the user's."""
        if "status" not in self.columns:
            return None
        places, levels = self.codes("status")
        codes = dict.fromkeys(code for level in levels for code in level.split(";"))
        ours = len(places) and places.min() >= 0 and codes.keys() <= status_meanings().keys()
        return list(codes) if ours else None

    def adopt_status(self, codes: Sequence[str] | None) -> Table:
        """Return the table with its `status` taken over, if it has those `earlier_codes`."""
        if codes is None:
            return self
        other, (places, levels) = self.copy(), self.codes("status")
        lists: list[list[str]] = [*(level.split(";") for level in levels), []]
        del other.columns["status"]
        for code in dict.fromkeys([*codes, *(code for found in lists for code in found)]):
            if code != "ok":
                other._flags[code] = np.array([code in found for found in lists])[places]
        return other

    def _step_aside(self, field: str) -> None:
        taken = {name.lower(): name for name in self.columns}
        if (old := taken.get(field.lower())) is None:
            return
        new = f"{old}_in"
        while new.lower() in taken:
            new += "_in"
        self.columns = {new if name == old else name: c for name, c in self.columns.items()}
        self.domains = {new if name == old else name: d for name, d in self.domains.items()}
        self.renamed = self.renamed | {old: new}
        self.details = {new if name == old else name: d for name, d in self.details.items()}
        note(
            "{table} already has a field '{field}'; it is kept as '{kept}'.",
            table=self.name,
            field=old,
            kept=new,
        )


def _column(values: Any) -> pa.ChunkedArray:
    # With from_pandas, NaN becomes NULL.
    array = values if isinstance(values, pa.ChunkedArray) else pa.array(values, from_pandas=True)
    if pa.types.is_null(array.type):
        array = array.cast(pa.string())
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
