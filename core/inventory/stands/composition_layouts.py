"""The ways that tables lay composition out: text, pairs, a column for each species, child rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
from msgspec import structs
from scipy import sparse

from ...arrays import Bools, Floats, Ints
from ...errors import InputError, listing
from ...feedback import note, note_match
from ...i18n import tr
from ...io.table import Table
from ...methods.stands import WHOLES
from ...options.field_names import plain_name
from ...options.stands import CompositionFields
from ..chinese_species import by_code
from ..fields import is_off, optional_field, required_field
from ..keys import Linked
from ..missing import is_mark, is_missing_class
from ..species import OwnSpecies, identify, identify_among, is_listed
from .formulas import Parts, parse_formula
from .several_species import leading_parts, named_species

_CODE_STEMS = (
    "speciescd speccd speciescode species spcd spec spp sp 树种 shuzhong sz порода especie"
)
_SHARE_STEMS = (
    "speciespct speciesper speciespercent speciesshare sppct spper spshare specpct spppct pct "
    "percent perc per share prop tenths 组成 比例 成数 树种比例 树种组成 zc bl доля porcentaje"
)
_MAIN_STOREYS = (
    "drzew",
    "ip",
    "sup",
    "main",
    "overstorey",
    "overstory",
    "upper",
    "主林层",
    "1",
    "i",
)
SHARE_MARKS = (999.0, 999.9)
OTHER_SPECIES = "999"  # a mark for none, except in the codes of China and of FIA
_MINOR_SHARES = ("pjd", "mjs", "+", "ед", "ед.")


class Layout(msgspec.Struct, frozen=True):
    """Where a table keeps its composition. `fields` name the species or hold their amounts.

    A layout of `text` also has the unit of its formulas, and the names that stand alone there.
    """

    kind: Literal["columns", "pairs", "text", "leading", "rows"]
    fields: tuple[str, ...]
    shares: tuple[str, ...] = ()
    storey: str | None = None
    formula_unit: str | None = None
    lone_names: tuple[str, ...] = ()
    marks: tuple[float, ...] = ()  # for no amount, besides those that no field holds
    has_other_species: bool = True


@dataclass(frozen=True)
class Amounts:
    """Composition under the table's own species names, and the layout that it was read by."""

    names: list[str]
    matrix: sparse.csr_array
    unreadable: Bools
    layout: Layout

    def but(self, rows: Bools) -> Amounts:
        """Return the amounts with those of `rows` left out."""
        if not rows.any():
            return self
        matrix = self.matrix.copy()
        matrix.data[np.repeat(rows, np.diff(matrix.indptr))] = 0
        matrix.eliminate_zeros()
        return Amounts(self.names, matrix, self.unreadable & ~rows, self.layout)


def unit_of(totals: Floats) -> str:
    """Name the unit from stands' totals, which fall short where only leading species are listed."""
    totals = totals[totals > 0]
    for unit, whole in WHOLES.items() if len(totals) else ():
        near, within = np.abs(totals / whole - 1) < 0.03, totals < whole * 1.03
        if near.mean() > 0.5 or (near.mean() > 0.2 and within.mean() > 0.95):
            return unit
    return "other"


def find_layout(
    table: Table, child: Linked | None, options: CompositionFields, own_species: OwnSpecies
) -> Layout | None:
    """Return the layout that the options name, else the first that the table's fields suggest."""
    pairs = options.species_codes or options.species_shares
    text = options.composition and not is_off(options.composition)
    if sum(map(bool, (options.species_columns, pairs, child, text))) > 1:
        raise InputError(
            "Composition is named in two ways. Give only one of --composition, --species-columns, "
            "--species-codes and --composition-table."
        )
    if options.species_columns:
        return Layout("columns", tuple(map(table.named, options.species_columns)))
    if pairs:
        return _named_pairs(table, options)
    if child:
        return _child_layout(child.table, options)
    if text:
        return Layout("text", (required_field(table, options, "composition"),))
    leading = options.leading_species and not is_off(options.leading_species)
    if not leading and (found := _suggested(table, options, own_species)):
        return found
    if (field := optional_field(table, options, "leading_species")) is None:
        return None
    note(
        "{table} gives only the leading species, in '{field}', so every stand but a mixture "
        "counts as pure. Several species in one cell get equal shares.",
        table=table.name,
        field=field,
    )
    return Layout("leading", (field,))


def read_amounts(
    table: Table, child: Linked | None, layout: Layout, own_species: OwnSpecies
) -> Amounts:
    if layout.kind == "text":
        return _from_text(table, layout, own_species)
    if layout.kind == "rows":
        if child is None:
            raise InputError("The composition is in a table of its own. Give --composition-table.")
        return _from_rows(child, layout)
    if layout.kind == "leading":
        return _from_leading(table, layout, own_species)
    return (_from_columns if layout.kind == "columns" else _from_pairs)(table, layout)


def _suggested(table: Table, options: CompositionFields, own_species: OwnSpecies) -> Layout | None:
    codes, shares = _numbered_pairs(table)
    if codes:
        text = tr(
            "{table}: composition is read from {codes} and {shares}.",
            table=table.name,
            codes=listing(codes),
            shares=listing(shares),
        )
        note_match({"species_codes": codes, "species_shares": shares}, text)
        return Layout("pairs", tuple(codes), tuple(shares))
    field = optional_field(table, options, "composition")
    if field and table.trimmed(field).null_count < len(table):
        return Layout("text", (field,))
    return _known_columns(table, own_species)


def _matrix(
    rows: Ints, columns: Ints, amounts: Floats, shape: tuple[int, int]
) -> tuple[sparse.csr_array, Bools]:
    """Gather entries. One with a negative amount or no species makes its row unreadable."""
    unreadable = np.zeros(shape[0], bool)
    unreadable[rows[(amounts < 0) | ((columns < 0) & (amounts > 0))]] = True
    keep = (amounts > 0) & ~unreadable[rows]
    places = rows[keep].astype(np.int32), columns[keep].astype(np.int32)
    return sparse.csr_array((amounts[keep], places), shape), unreadable


def _amounts(table: Table, field: str, layout: Layout) -> Floats:
    """Return amounts with -1 for the marks. One field cannot show that 99 is no share."""
    values = table.numbers(field)
    given = values[rows := np.flatnonzero(values)]  # a species' own column is nearly all zeros
    values[rows[is_mark(given) | np.isin(given, layout.marks)]] = -1
    return values


def _species(table: Table, field: str, layout: Layout) -> tuple[Ints, list[str]]:
    """Like `Table.codes`, but 0 and the like are no species."""
    places, levels = table.codes(field)
    other = OTHER_SPECIES if layout.has_other_species else None
    none = [level != other and (is_missing_class(level) or level == "无") for level in levels]
    real = ~np.array([*none, True])
    return np.where(real[places], np.cumsum(real)[places] - 1, -1), list(levels[real[:-1]])


def _from_columns(table: Table, layout: Layout) -> Amounts:
    fields = list(layout.fields)
    if len(set(fields)) < len(fields):
        raise InputError("--species-columns names a field twice: {fields}.", fields=listing(fields))
    rows, amounts = [], []
    for field in fields:
        values = _amounts(table, field, layout)
        rows.append(np.flatnonzero(np.abs(values) > 0))
        amounts.append(values[rows[-1]])
    columns = np.repeat(np.arange(len(fields)), [len(present) for present in rows])
    shape = len(table), len(fields)
    gathered = _matrix(np.concatenate(rows), columns, np.concatenate(amounts), shape)
    return Amounts(fields, *gathered, layout)


def _known_columns(table: Table, own_species: OwnSpecies) -> Layout | None:
    """Return the fields that are named like species, if they add up as a composition does."""
    fields = [field for field in table.columns if table.is_numeric(field)]
    numbered = [field for field in fields if re.fullmatch(r"sp(ecies)?\d+", plain_name(field))]
    # Names are looked up one by one, as other fields would outvote them.
    named = [f for f in fields if is_listed(*identify([f], own_species)[0])]
    no_sizes = [field for field in named if field.upper() not in "HDBAS"]  # H, D, BA and such
    for candidates in (numbered, named, no_sizes, list(filter(by_code, fields))):
        if len(candidates) > 1:
            layout = Layout("columns", tuple(candidates), marks=SHARE_MARKS)
            totals = _from_columns(table, layout).matrix.sum(axis=1)
            whole = WHOLES.get(unit_of(totals))
            if whole and np.isclose(totals[totals > 0], whole, rtol=0.03).mean() > 0.9:
                note(
                    "{table}: composition is read from the columns {fields}.",
                    table=table.name,
                    fields=listing(candidates),
                )
                return layout
    return None


def _before_planting(table: Table) -> dict[str, str]:
    """Return each field's own name. Advice to plant `species_1` moved any such field aside."""
    names = {field: field for field in table.columns}
    advice, species = (
        sum(bool(re.fullmatch(f"(?i){stem}_1(_in)*", field)) for field in names)
        for stem in ("suitability", "species")
    )
    for field in names if advice else ():
        if re.fullmatch(r"(?i)species_[123](_in)?", field):
            names[field] = field[:-3] if field.endswith("_in") and species > advice else ""
    return names


def _numbered_pairs(table: Table) -> tuple[list[str], list[str]]:
    """Return fields such as sp1, sp2 and pct1, pct2. The number may stand anywhere in the name."""
    series: dict[str, dict[int, str]] = {}
    for field, name in _before_planting(table).items():
        if match := re.fullmatch(r"(\D+)([0-9]{1,2})(\D*)", plain_name(name)):
            series.setdefault(match[1] + match[3], {})[int(match[2])] = field
    for codes in filter(None, map(series.get, _CODE_STEMS.split())):
        for shares in filter(None, map(series.get, _SHARE_STEMS.split())):
            if 1 in codes and 1 in shares:
                numbers = sorted(codes.keys() & shares.keys())
                return [codes[n] for n in numbers], [shares[n] for n in numbers]
    return [], []


def _named_pairs(table: Table, options: CompositionFields) -> Layout:
    codes, shares = options.species_codes, options.species_shares
    if len(codes) != len(shares):
        raise InputError(
            "--species-codes names {codes} fields and --species-shares {shares}. Name one share "
            "for each code.",
            codes=len(codes),
            shares=len(shares),
        )
    return Layout("pairs", tuple(map(table.named, codes)), tuple(map(table.named, shares)))


def _from_pairs(table: Table, layout: Layout) -> Amounts:
    names: list[str] = []
    rows, columns, amounts = [], [], []
    for code, share in zip(layout.fields, layout.shares, strict=True):
        (places, levels), values = _species(table, code, layout), _amounts(table, share, layout)
        # A species without a share spoils its row; -1 or -9999 beside no species is just empty.
        values = np.where(places < 0, np.fmax(values, 0), np.nan_to_num(values, nan=-1))
        rows.append(present := np.flatnonzero(values))
        columns.append(np.where(places < 0, -1, places + len(names))[present])
        amounts.append(values[present])
        names += levels
    entries = np.concatenate(rows), np.concatenate(columns), np.concatenate(amounts)
    return Amounts(names, *_matrix(*entries, (len(table), len(names))), layout)


def _from_text(table: Table, layout: Layout, own_species: OwnSpecies) -> Amounts:
    """Parsing is slow, so the first reading also settles what the layout leaves open."""
    (field,), settled = layout.fields, layout.formula_unit is not None
    places, texts = _species(table, field, layout)
    formulas = [parse_formula(text) for text in texts]
    totals = np.array([sum(amount for _, amount in parts or []) for parts in formulas] + [0.0])
    # A listed species' name alone is a pure stand.
    bare = [n for n, text in enumerate(texts) if not formulas[n] and not re.search(r"\d", text)]
    lone = tuple(texts[n] for n in bare)
    if not settled:
        layout = structs.replace(layout, formula_unit=unit_of(totals[places]), lone_names=lone)
    whole = WHOLES.get(str(layout.formula_unit))
    groups = identify_among(lone, layout.lone_names, own_species)
    for number, identity in zip(bare, groups, strict=True):
        several = re.search("[,;/+、]", texts[number]) or named_species(texts[number], own_species)
        if is_listed(*identity) and not several:
            formulas[number] = [(texts[number], whole or 10.0)]

    for number, parts in enumerate(formulas):
        # Each formula shows its own unit, and a table may mix them.
        if parts and whole and totals[number] in (10, 100):
            formulas[number] = [(name, amount * (whole / totals[number])) for name, amount in parts]
    failed = np.array([not parts for parts in formulas] + [False])[places]
    if not settled and failed.sum() > (places >= 0).sum() / 2:
        raise InputError(
            "{table}, field '{field}': '{value}' is not a composition such as 6杉3马1阔 or "
            "SB 60PJ 40. Name another field with --composition, or check --encoding.",
            table=table.name,
            field=field,
            value=texts[places[failed.argmax()]][:80],
        )
    return _from_parts(formulas, places, layout)


def _from_parts(formulas: Sequence[Parts | None], places: Ints, layout: Layout) -> Amounts:
    """Give each row the formula at its place."""
    names: dict[str, int] = {}
    entries = [
        (number, names.setdefault(name, len(names)), amount)
        for number, parts in enumerate(formulas)
        for name, amount in parts or [("", -1)]
    ]
    rows, columns, amounts = np.array(entries).reshape(-1, 3).T
    shape = len(formulas) + 1, len(names)  # the last row is that of the empty cells
    matrix, unreadable = _matrix(rows.astype(np.int64), columns.astype(np.int64), amounts, shape)
    return Amounts(list(names), matrix[places], unreadable[places], layout)


def _from_leading(table: Table, layout: Layout, own_species: OwnSpecies) -> Amounts:
    places, texts = _species(table, layout.fields[0], layout)
    return _from_parts([leading_parts(text, own_species) for text in texts], places, layout)


def _child_layout(child: Table, options: CompositionFields) -> Layout:
    species, share = (required_field(child, options, name) for name in ("row_species", "row_share"))
    storey = optional_field(child, options, "row_storey")
    levels = child.codes(storey)[1] if storey else ()
    if len(levels) > 1 and not {level.lower() for level in levels} & set(_MAIN_STOREYS):
        raise InputError(
            "{table}, field '{field}': which of {storeys} is the main storey? Call it 1, keep only "
            "its rows, or give --row-storey none to add all storeys up.",
            table=child.name,
            field=storey,
            storeys=listing(levels),
        )
    return Layout("rows", (species,), (share,), storey)


def _from_rows(linked: Linked, layout: Layout) -> Amounts:
    child, ours, theirs = linked.table, linked.stand_keys, linked.keys
    (species,), (share,), used = layout.fields, layout.shares, theirs >= 0
    if not child.is_numeric(share):
        places, levels = child.codes(share)
        used &= ~np.array([level.lower() in _MINOR_SHARES for level in levels] + [False])[places]
    keys = max(ours.max(), theirs.max(initial=0)) + 2  # the last is that of empty keys
    if layout.storey:
        ranks, top = _storey_ranks(child, layout.storey), np.full(keys, np.inf)
        np.minimum.at(top, theirs, ranks)
        used &= ranks == top[theirs]
    rows = child.take(np.flatnonzero(used))
    places, names = _species(rows, species, layout)
    amounts = np.nan_to_num(_amounts(rows, share, layout))
    amounts = np.where(places < 0, np.fmax(amounts, 0), amounts)
    matrix, unreadable = _matrix(theirs[used], places, amounts, (keys, len(names)))
    return Amounts(names, matrix[ours], unreadable[ours], layout)


def _storey_ranks(child: Table, field: str) -> Floats:
    """Rank each row's storey, the top one lowest: those with a well-known name, then the others."""
    places, levels = child.codes(field)
    names = [level.lower() for level in levels]
    order = [*_MAIN_STOREYS, *names]
    return np.array([*map(order.index, names), len(order)], dtype=float)[places]
