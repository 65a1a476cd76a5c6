import gzip

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from silvasite.core.errors import InputError
from silvasite.core.io.reading import read_table
from silvasite.core.io.staging import Outputs
from silvasite.core.io.table import Table
from silvasite.core.io.writing import write_table

CLEAN = "id,species,dbh,stems\n007,Pinus nigra,18.5,950\n012,Castaño,,400\n"
VALUES = {
    "id": ["007", "012"],
    "species": ["Pinus nigra", "Castaño"],
    "dbh": [18.5, None],
    "stems": [950, 400],
}
CHINESE = "小班,树种组成,平均胸径,平均树高\n1,6杉3马1阔,18.5,12\n2,7栎3枫,12.5,9\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", encoding=None):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, encoding)

    return read


def values(table):
    return {name: column.to_pylist() for name, column in table.columns.items()}


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("18.5", '"18,5"'),
    "a title": "Inventory of 2020,,,\n\n" + CLEAN,
    "padding": CLEAN.replace(",", " , "),
    "a separator at the end": CLEAN.replace("\n", ",\n"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "a formula's error": CLEAN.replace(",,", ",#DIV/0!,"),
    "empty rows and a repeated header": CLEAN + ",,,\n\n,-,-,\nid,species,dbh,stems\n",
    "totals": CLEAN + "Total,,18.5,1350\n,合计,,1350\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_other_ways_of_saving_give_the_clean_files_values(read, way):
    assert values(read(SAVED[way])) == VALUES


def test_gzipped_text_is_read(read):
    assert values(read(gzip.compress(CLEAN.encode()), "t.csv.gz")) == VALUES


@pytest.mark.parametrize("word", ["Castaño", "Bië Bäsö", "ель", "состав", "马尾松", "Świerk"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "cp1251", "cp1250", "gbk"])
def test_text_is_read_rightly_or_the_encoding_is_asked_for(read, word, encoding):
    word = word.encode(encoding, "ignore").decode(encoding) or "none"
    content = CLEAN.replace("Castaño", word).encode(encoding)
    try:
        table = read(content)
    except InputError as error:
        assert encoding != "utf-8" and "--encoding" in str(error)
        table = read(content, encoding=encoding)
    assert table.columns["species"][1].as_py() == word


def test_a_chinese_table_from_excel_needs_no_option(read):
    assert read(CHINESE.encode("gbk")).texts("树种组成").tolist() == ["6杉3马1阔", "7栎3枫"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1251"])
def test_a_russian_table_needs_no_option(read, encoding):
    content = "id,sp,place,dbh,h\r\n0,8Л2С,Северное,19.5,39.5\r\n1,7Б3Ос,Охтинское,17.7,30.1\r\n"
    assert read(content.encode(encoding)).texts("sp").tolist() == ["8Л2С", "7Б3Ос"]


@pytest.mark.parametrize(("words", "encoding"), [("台灣杉 紅檜", "big5"), ("Żółć Łąka", "cp1250")])
def test_an_encoding_that_resembles_another_is_asked_for(read, words, encoding):
    content = ("dbh,place\n" + "".join(f"18.5,{word}\n" for word in words.split() * 30)).encode(
        encoding
    )
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding).texts("place")[:2].tolist() == words.split()


def test_text_padded_with_nuls_or_first_accented_far_down_needs_no_option(read):
    assert set(read("a,b\n" + "pine\0\0\0\0,2\n" * 40).texts("a")) == {"pine"}
    assert read("a,b\n" + "pine,2\n" * 50_000 + "frêne,3\n").texts("a")[-1] == "frêne"


@pytest.mark.parametrize("top", ["Stands, 2020\nd;h\n", "d, cm;h, m\n"])
def test_commas_in_a_title_or_header_are_not_the_separator(read, top):
    assert list(values(read(top + "1,5;1,2\n2,5;9,1\n")).values()) == [[1.5, 2.5], [1.2, 9.1]]


@pytest.mark.parametrize(
    ("content", "cell"),
    [
        ('d,n\n1.5,"1,250"\n2.5,900\n', "1,250"),
        ("d;n\n1,5;1.250\n2,5;900\n", "1.250"),
        ("d;n\n1,5;1 250\n2,5;900\n", "1 250"),
        ("d;n\n1,5;12,5\n2,5;ca. 9\n", "ca. 9"),
    ],
)
def test_doubtful_numbers_are_named_and_never_guessed(read, content, cell):
    with pytest.raises(InputError, match=f"t.csv, field 'n': '{cell}' is not a plain number"):
        read(content).numbers("n")


def test_points_among_decimal_commas_and_full_width_digits_are_numbers(read):
    table = read("d;lat;h\n1,5;41.2345;１８．５\n")
    assert [table.numbers(field)[0] for field in table.columns] == [1.5, 41.2345, 18.5]


def test_codes_that_numbers_would_spoil_stay_text(read):
    table = read("a,b\n1.1,123456789012345678\n1.10,123456789012345679\n")
    assert values(table) == {
        "a": ["1.1", "1.10"],
        "b": ["123456789012345678", "123456789012345679"],
    }


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ("a,b\n", "t.csv", "is empty"),
        ("a,A\n1,2\n", "t.csv", "two columns named 'A'"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "t.csv", "5,6,7"),
        ("text", "t.csv.gz", "cannot be read"),
        ("text", "t.xlsx", "cannot be read"),
        ("text", "t.gpkg", "cannot be read"),
        ("text", "t.parquet", "cannot be read"),
    ],
)
def test_broken_files_get_a_message(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_a_workbooks_table_is_found_beside_its_notes_and_below_its_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for row in [["Stands of 2020"], [], list(VALUES), *zip(*VALUES.values(), strict=True)]:
        (book["data"] if "data" in book else book.create_sheet("data")).append(row)
    book.save(tmp_path / "t.xlsx")
    assert values(read_table(tmp_path / "t.xlsx")) == VALUES
    book.create_sheet("other").append(["a", "b"])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"data, other\. Name one"):
        read_table(tmp_path / "t.xlsx")
    assert values(read_table(tmp_path / "t.xlsx|layername=data")) == VALUES


def write(columns, path):
    with Outputs() as outputs:
        write_table(Table(columns, "t"), path, outputs, status=False)
    return path


def test_text_that_starts_like_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    columns = {"=a": ["=1+1", "@x", "-5", "-"], "n": [-1.5, 2, 3, 4]}
    path = write(columns, tmp_path / "t.csv")
    assert pd.read_csv(path).to_dict("list") == {
        "'=a": ["'=1+1", "'@x", "-5", "-"],
        "n": columns["n"],
    }
    assert values(read_table(path)) == columns


@given(st.lists(st.text("'\"=+-@,;\n杉я1a ", min_size=1).map(str.strip).filter(bool), max_size=6))
def test_any_text_survives_a_csv_file(tmp_path_factory, texts):
    columns = {"id": list(range(len(texts) + 1)), "note": ["x", *texts]}
    assert values(read_table(write(columns, tmp_path_factory.mktemp("t") / "t.csv"))) == columns


def test_an_accent_stored_apart_from_its_letter_is_the_same_text(read):
    assert read("a,b\nfrêne,1\nfre\u0302ne,2\n").codes("a")[1].tolist() == ["frêne"]


def test_a_table_in_many_parts_is_written_whole_and_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr("silvasite.core.io.writing._PART_CELLS", 5)
    columns = {"id": list(range(101)), "note": [f'a "{n}",\nb' for n in range(101)]}
    with Outputs() as outputs:
        write_table(Table(columns, "t"), tmp_path / "t.csv", outputs)
    assert values(read_table(tmp_path / "t.csv")) == columns


@pytest.mark.parametrize("first", [10, len(CLEAN.encode()), 1000])
def test_a_packed_file_is_read_to_its_end(read, monkeypatch, first):
    monkeypatch.setattr("silvasite.core.io.sheets._FIRST_BYTES", first)
    assert values(read(gzip.compress(CLEAN.encode()), "t.csv.gz")) == VALUES
