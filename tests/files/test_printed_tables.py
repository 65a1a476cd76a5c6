"""Tables laid out for print: merged cells, deep headers, totals and marks. All synthetic."""

import numpy as np
import openpyxl
import pytest

from silvasite import read_stands
from silvasite.core.inventory.missing import find_marks
from silvasite.core.io.reading import read_table


@pytest.fixture
def sheet(tmp_path):
    def read(text, merges="", offset=0):
        """`|` ends a row. With `merges` it is a workbook, `offset` cells from the corner."""
        if not merges:
            (tmp_path / "t.csv").write_text(text.replace("|", "\n"), "utf-8")
            return read_table(tmp_path / "t.csv")
        book = openpyxl.Workbook()
        for row, line in enumerate(text.split("|"), 1 + offset):
            for column, cell in enumerate(line.split(","), 1 + offset):
                if cell:
                    book.active.cell(row, column, float(cell) if cell.isdigit() else cell)
        for cells in merges.split():
            book.active.merge_cells(cells)
        book.save(tmp_path / "t.xlsx")
        return read_table(tmp_path / "t.xlsx")

    return read


def values(table):
    return {name: column.to_pylist() for name, column in table.columns.items()}


@pytest.mark.parametrize(("merges", "offset"), [("A2:A4 A5:A7", 0), ("C4:C6 C7:C9", 2)])
def test_a_merged_cell_holds_for_all_its_rows(sheet, merges, offset):
    table = sheet("plot,tree,dbh|1,1,20|,2,21|,小计,41|2,1,22|,,|,2,23|,3,24", merges, offset)
    assert values(table)["plot"] == [1, 1, 2, 2, None]


@pytest.mark.parametrize("merges", ["", "A1:F1", "A1:F1 A2:A3 B2:B3 C2:D2 E2:F2"])
def test_a_header_of_two_rows_is_joined(sheet, merges):
    text = "一览表,,,,,|乡,小班,平均,,立地因子,|,,胸径,树高,海拔,坡度|东山,1,20,15,300,9"
    wanted = {"乡": "东山", "小班": 1, "平均胸径": 20, "平均树高": 15, "海拔": 300, "坡度": 9}
    assert values(sheet(text, merges)) == {name: [value] for name, value in wanted.items()}


def test_a_merged_header_may_be_deeper_and_hold_years(sheet):
    text = "plot,Live,,,|,dbh,,height,|,2015,2020,2015,2020|1,20,21,15,16"
    names = [f"Live {size} {year}" for size in ("dbh", "height") for year in (2015, 2020)]
    assert list(sheet(text, "A1:A3 B1:E1 B2:C2 D2:E2").columns) == ["plot", *names]


def test_a_first_row_of_text_with_gaps_is_no_header(sheet):
    assert len(sheet("name,group,|,conifer,x|oak,broadleaf,y")) == 2


@pytest.mark.parametrize(
    "row",
    ["东山乡合计,,9", "东山小计,2,9", "东山,小计,9", "东山 汇总,,9", "East Total,,9", "平均,,9"],
)
def test_labelled_totals_are_left_out(sheet, row):
    table = sheet(f"town,id,dbh|Total Timber Ltd,1,20|设计院,2,21|{row}")
    assert values(table)["id"] == [1, 2]


def test_a_row_of_column_numbers_is_left_out(sheet):
    assert len(sheet("a,b,c,d,e,f|1,2,3,4,5,6|1,2,3,4,5,9")) == 1


@pytest.mark.parametrize("mark", ["/", "\\", "无", "未测", "×", "н/д"])
@pytest.mark.parametrize("number", ["20", "20.5", '"20,5"'])
def test_a_mark_among_measurements_is_missing(sheet, mark, number):
    found = sheet(f"id,dbh|1,{number}|2,{mark}").numbers("dbh")
    np.testing.assert_array_equal(found, [20 if number == "20" else 20.5, np.nan])


def test_a_word_does_not_hide_a_number_that_marks_no_value(sheet):
    assert find_marks(sheet("id,age|1,30|2,无|3,999|4,999")) == {"age": (999,)}


def test_a_word_among_codes_stays_a_class(sheet):
    assert sheet("id,坡向|1,3|2,无").texts("坡向").tolist() == ["3", "无"]


@pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")
@pytest.mark.parametrize(
    "header",
    [
        "id,dbh,height,stems,age,volume|,mm,m,n/ha,years,m³/ha",
        "小班号,平均胸径,平均树高,林分密度,平均年龄,蓄积量|,（毫米）,/m,株·hm-2,a,m3/hm2",
        "小班号,平均胸径/mm,平均树高/m,林分密度/(株·hm-2),林龄/a,每公顷蓄积(m³)",
    ],
)
def test_units_under_or_after_the_names(sheet, tmp_path, header):
    sheet(header + "|1,80,9,2500,12,60")
    found = read_stands(tmp_path / "t.csv").filter(regex="^stand_(?!dbh_kind|ba)")
    assert found.iloc[0].tolist() == [8, 9, 2500, 12, 60]


def test_a_class_called_average_is_no_row_of_means(sheet):
    table = sheet("site,dbh,remark|Good,20,x|Average,21,|Average,22,y|Poor,23,z")
    assert values(table)["dbh"] == [20, 21, 22, 23]


def test_codes_that_look_like_units_are_data(sheet):
    assert values(sheet("species,status|M,a|HA,d"))["status"] == ["a", "d"]
