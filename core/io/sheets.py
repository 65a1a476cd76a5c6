"""Reads CSV files and workbooks, with any separator, title rows and decimal commas."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import InputError, listing
from ..feedback import note
from ..parallel import side_by_side
from .headers import two_row_header, unmerged, with_units_row
from .total_rows import total_rows

MAX_TEXT_BYTES = 2_000_000_000  # some 15 million trees; an Arrow column holds no more
MAX_COLUMNS = 5000
_FEW_COLUMNS = 5
_FIRST_BYTES = 100_000_000  # a file within this size is unpacked only once
_PLAIN_BYTES = bytes(range(32, 127)) + b"\t\r\n"
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16"]
_RELIABLE_ENCODINGS = [*_UNICODE, "gb18030", "cp1251"]
_AMBIGUOUS_ENCODINGS = ["cp1252", "cp1250", "big5"]  # chardet confuses these on a table's few words
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "<null>", "none", "-", "--", "—", "–", "."]
MISSING += ["#div/0!", "#value!", "#ref!", "#num!", "#name?"]  # a workbook's errors are empty too
MISSING += ["/", "／", "\\", "－", "——", "---"]
# These mean no value among measurements, but may be classes among codes: 无 is also "no aspect".
_NO_MEASURE = ["无", "無", "空", "缺", "缺测", "未测", "未调查", "不详", "×", "?", "нет", "н/д"]
# Text in GBK, UTF-8 or Windows-1251 that was read as Latin-1, or lost its letters altogether.
GARBLED = re.compile("\ufffd|[À-ÿ][\x80-\x9f¡-ª¬-¯²-¹¼-¿]|[¡-ÿ]{4}|[0-9][?]+[0-9]")
FORMULA_START = r"[=+@\t\r-]"
_ESCAPED_FORMULA = f"^'('*{FORMULA_START})"  # the apostrophe that `write_table` adds
_NUMBER = r"^[-+]?(\d+{point}?\d*|{point}\d+)([eE][-+]?\d+)?$"
_CODE = r"^(0\d+|\d{16,})$"  # leading zeros, or more digits than a float holds


def detect_encoding(data: bytes, path: Path) -> str:
    """Return the encoding that chardet finds, or ask for it if the answer is unreliable."""
    if not data.translate(None, _PLAIN_BYTES):
        return "ascii"
    import chardet

    candidates = _RELIABLE_ENCODINGS + _AMBIGUOUS_ENCODINGS
    encoding = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=candidates, compat_names=False
    )["encoding"]
    if encoding not in _RELIABLE_ENCODINGS:
        raise InputError(
            "{file} is not UTF-8, and its text encoding is unclear. Give it with --encoding: gbk "
            "for simplified or big5 for traditional Chinese, cp1251 for Russian, cp1252 for "
            "Western or cp1250 for Central Europe. Or save the file as CSV UTF-8.",
            file=path.name,
        )
    if encoding not in _UNICODE:
        note("{file} is read in the encoding {encoding}.", file=path.name, encoding=encoding)
    return encoding


def read_text(path: Path, encoding: str | None) -> pa.Table:
    """Read a delimited text file, which may be gzipped."""
    try:
        data = _read_bytes(path)
        if data.startswith(codecs.BOM_UTF8) or (encoding and _is_utf8(data, encoding)):
            encoding = "utf-8"
        text = data.decode(encoding or detect_encoding(data.replace(b"\0", b" "), path))
    except (UnicodeError, LookupError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(
            "{file} cannot be read as text: {cause}. Check the file and --encoding.",
            file=path.name,
            cause=error,
        ) from error
    # Fixed-width exports pad text with NULs, which look binary and make a species of their own.
    return _parse(text.removeprefix("\ufeff").replace("\0", ""), path, "\t;|,")


def _is_utf8(data: bytes, given: str) -> bool:
    """--encoding may be meant for another input. Only a little Chinese is UTF-8 by chance."""
    try:
        text = data.decode()
    except UnicodeError:
        return False
    return not "杉".encode(given, "ignore") or bool(
        re.search("[一-鿿]|[A-Za-z][À-ſ]|[А-я]{3}", text)
    )


def _read_bytes(path: Path) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        room = min(
            _FIRST_BYTES, 20 * path.stat().st_size + 1
        )  # `read` reserves all it is asked for
        first = file.read(room)
        file.seek(MAX_TEXT_BYTES)  # this unpacks without keeping anything
        if file.read(1):
            raise InputError(
                "{file} holds more than {limit} GB of text. Save it as a GeoPackage or Parquet.",
                file=path.name,
                limit=MAX_TEXT_BYTES // 10**9,
            )
        if len(first) < room:
            return first
        file.seek(0)
        return file.read()


def read_workbook(path: Path, sheet: str | None) -> pa.Table:
    """Read the named sheet of a workbook, or its only table."""
    from python_calamine import CalamineError, CalamineWorkbook

    merges = path.suffix.lower() != ".ods"  # python-calamine does not read those of OpenDocument
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=merges)
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise InputError("{file} cannot be read: {cause}", file=path.name, cause=error) from error
    filled = [name for name in sheets if sheets[name].height]
    tables = [name for name in filled if sheets[name].total_width]  # notes fill a single column
    chosen = sheets[choose_layer(path, filled if sheet or not tables else tables, sheet)]
    # A workbook holds every number as a float, but a code must read 12 and not 12.0.
    rows = chosen.to_python()
    for row in rows:
        row[:] = [int(c) if isinstance(c, float) and c.is_integer() else c for c in row]
    top, left = chosen.start or (0, 0)
    spans = [
        ((first[0] - top, first[1] - left), (last[0] - top, last[1] - left))
        for first, last in (chosen.merged_cell_ranges if merges else ())
    ]
    csv.writer(text := io.StringIO()).writerows(unmerged(rows, spans))
    return _parse(text.getvalue(), path, ",")


def choose_layer(path: Path, layers: list[str], wanted: str | None) -> str:
    """Return the wanted layer or sheet; else the only one, or the one named like the file."""
    if not layers:
        raise InputError("{file} is empty: it has no rows.", file=path.name)
    if wanted is None and len(layers) == 1:
        return layers[0]
    for slash in ("\\", "/"):  # a path on Windows cannot tell the two apart
        for layer in layers:
            if layer.lower().replace("\\", slash) == (wanted or path.stem).lower():
                return layer
    raise InputError(
        '{file} holds the layers or sheets {layers}. Name one, as in "{file}|layername={first}".',
        file=path.name,
        layers=listing(layers),
        first=layers[0],
    )


def to_numbers(cells: pa.ChunkedArray, decimal: str = ".") -> tuple[pa.ChunkedArray, str | None]:
    """Return text cells as floats, and the first cell that is neither a number nor missing."""
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "−", "-")
    valid = pc.match_substring_regex(cells, _NUMBER.format(point=f"[{decimal}]"))
    others = cells.filter(pc.invert(valid))
    missing = MISSING + _NO_MEASURE if pc.any(valid).as_py() else MISSING
    others = others.filter(pc.invert(pc.is_in(pc.utf8_lower(others), pa.array(missing))))
    # Beside a real typo, a decimal comma is not the cell to blame.
    typos = others.filter(pc.invert(pc.match_substring_regex(others, _NUMBER.format(point="[.,]"))))
    others = typos if len(typos) else others
    numbers = pc.replace_substring(pc.if_else(valid, cells, None), decimal, ".")
    return numbers.cast(pa.float64()), others[0].as_py() if len(others) else None


def grouped_digits(cells: pa.ChunkedArray) -> str | None:
    """Return a cell such as 1.234 if every point in the column could separate thousands."""
    dotted = cells.filter(pc.match_substring(cells, "."))
    grouped = pc.all(pc.match_substring_regex(dotted, r"^[1-9]\d{0,2}\.\d{3}$")).as_py()
    return dotted[0].as_py() if grouped else None


def _parse(text: str, path: Path, separators: str) -> pa.Table:
    text = unicodedata.normalize("NFC", text)  # macOS may store an accent apart from its letter
    lines = list(islice(io.StringIO(text[:1_000_000], newline=""), 200))
    try:
        # csv.Sniffer can fail on a title row, or on "dbh, cm;height, m" above decimal commas.
        separator = max(separators, key=lambda s: _count_regular_rows(lines, s))
        reader = csv.reader(lines, delimiter=separator)
        rows = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        raise InputError("{file} cannot be read: {cause}", file=path.name, cause=error) from error
    filled = [sum(map(bool, map(str.strip, row))) for row, _ in rows]
    if not any(filled):
        raise InputError("{file} is empty: it has no rows.", file=path.name)
    header, end = _header(rows, filled)
    if len(header) > MAX_COLUMNS:
        raise InputError(
            "{file} has {count:,} columns; the limit is {limit:,}. Remove some.",
            file=path.name,
            count=len(header),
            limit=MAX_COLUMNS,
        )
    names = [re.sub(_ESCAPED_FORMULA, r"\1", " ".join(name.split())) for name in header]
    body = text[sum(map(len, lines[:end])) :].encode() + b"\n"
    cells = _data_rows(_split(body, separator, len(names), path), names, path)
    columns: dict[str, pa.ChunkedArray] = {}
    for place, (name, column) in enumerate(zip(names, cells.columns, strict=True), 1):
        if name.lower() in map(str.lower, columns):
            raise InputError(
                "{file} has two columns named '{field}'. Rename one.", file=path.name, field=name
            )
        if name or column.null_count < len(column):
            columns[name or f"field_{place}"] = column
    decimal = _decimal_mark(columns, separator)
    converted = side_by_side(partial(_convert_column, decimal=decimal), list(columns.values()))
    return pa.table(converted, names=list(columns))


def _header(rows: list[tuple[list[str], int]], filled: list[int]) -> tuple[list[str], int]:
    """Return the fields' names, and the line after which the data start."""
    # A title above the header fills few cells.
    last = next(row for row, count in enumerate(filled) if count > max(filled) / 2)
    names = rows[last][0]
    for top in range(max(last - 1, 0), last + 1):
        if joined := two_row_header([cells for cells, _ in rows[top : top + 3]]):
            names, last = joined, top + 1
            break
    if joined := with_units_row(names, [cells for cells, _ in rows[last + 1 : last + 3]]):
        names, last = joined, last + 1
    numbers = [str(place + 1) for place in range(len(names))]  # forms number their columns
    below = [cell.removesuffix(".0") for cells, _ in rows[last + 1 : last + 2] for cell in cells]
    if len(names) > _FEW_COLUMNS and below == numbers:
        last += 1
    return names, rows[last][1]


def _count_regular_rows(lines: list[str], separator: str) -> int:
    """Count the rows that have the most common width, among those with several cells."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
    return max(widths.values(), default=0)


def _data_rows(cells: pa.Table, names: list[str], path: Path) -> pa.Table:
    """Leave out empty rows, repeats of the header, and totals."""
    pairs = zip(cells.columns, names, strict=True)
    repeat = _in_all(pc.fill_null(pc.equal(c, name), not name) for c, name in pairs)
    dashes = pa.array([None, "-", "--", "—"])
    blank = _in_all(pc.is_in(column, dashes) for column in cells.columns)
    total = pa.array(total_rows(cells))
    if count := pc.sum(total).as_py():
        note("{file}: rows of totals are left out ({count}).", file=path.name, count=count)
    unwanted = pc.or_(pc.or_(repeat, blank), total)
    return cells.filter(pc.invert(unwanted)) if pc.any(unwanted).as_py() else cells


def _in_all(masks: Iterable[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Mark the rows that every mask does. The first nearly always leaves none."""
    rows = True
    for mask in masks:
        if not pc.any(rows := pc.and_(rows, mask)).as_py():
            break
    return rows


def _split(body: bytes, separator: str, width: int, path: Path) -> pa.Table:
    places = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=places),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in body,
                invalid_row_handler=lambda row: "error" if row.text.strip(" \t;,|") else "skip",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise InputError(
            "A row of {file} does not match its header: {cause}. Mend or remove that row.",
            file=path.name,
            cause=error,
        ) from error
    trimmed = side_by_side(lambda c: null_if_empty(pc.utf8_trim_whitespace(c)), table.columns)
    return pa.table(trimmed, names=places)


def distinct_cells(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.Array]:
    """Return a column's distinct values, and each row's place among them; null where it is null."""
    coded = cells.combine_chunks().dictionary_encode()
    return pa.chunked_array([coded.dictionary]), coded.indices


def null_if_empty(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    empty = pc.equal(cells, "")
    return pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells  # spares a copy


def _decimal_mark(columns: dict[str, pa.ChunkedArray], separator: str) -> str:
    """Return the file's decimal mark. `1,234` alone settles it only between semicolons."""
    firsts = [pc.unique(column.drop_null()[:5000]) for column in columns.values()]

    def some(pattern: str) -> bool:
        return _any_match(pa.chunked_array(firsts, pa.string()), pattern)

    def is_decimal(mark: str) -> bool:
        return some(rf"^[-+]?(0[{mark}]\d+|\d+[{mark}](\d\d?|\d{{4,}}))$")

    if is_decimal(","):
        return "," if separator == ";" or not is_decimal(".") else "."
    return "," if separator == ";" and some(r"^[-+]?\d+,\d+$") and not is_decimal(".") else "."


def _any_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _convert_column(cells: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    """Return a column as numbers where that loses nothing, else as text."""
    distinct, places = distinct_cells(cells)
    numbers, invalid = to_numbers(distinct, decimal)
    if invalid is not None and decimal == "," and not grouped_digits(distinct):
        numbers, invalid = to_numbers(distinct)  # such as coordinates, pasted in with their points
    if invalid is not None or numbers.null_count == len(numbers) or _are_codes(distinct, numbers):
        escaped = _any_match(distinct, _ESCAPED_FORMULA)
        return pc.replace_substring_regex(cells, _ESCAPED_FORMULA, r"\1") if escaped else cells
    if not _any_match(distinct.filter(pc.is_valid(numbers)), r"[.,eE]|\d{16}"):
        numbers = numbers.cast(pa.int64())
    return numbers.take(places)


def _are_codes(distinct: pa.ChunkedArray, numbers: pa.ChunkedArray) -> bool:
    """Return whether conversion would lose information, as with 007, 1.1 beside 1.10, or 无."""
    dotted = numbers.filter(pc.match_substring_regex(distinct, r"^\d+\.[1-9]0?$"))
    words = pc.utf8_lower(distinct.filter(pc.is_null(numbers)))
    worded = pc.any(pc.is_in(words, pa.array(_NO_MEASURE))).as_py()
    if worded and not _any_match(distinct, r"\d[.,]\d"):
        return True
    return _any_match(distinct, _CODE) or pc.count_distinct(dotted).as_py() < len(dotted)
