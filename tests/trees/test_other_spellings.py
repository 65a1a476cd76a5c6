"""One synthetic inventory, written in other ways, gives the same trees and plots or a refusal."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import silvasite
from silvasite.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")

ROW, RANDOM = np.arange(360), np.random.default_rng(0)
PLOT, DBH = ROW // 30 + 1, (5 + RANDOM.gamma(3, 4, 360)).round(1)
DIED = RANDOM.random(360) < 0.3 - DBH / 100
LATER = np.where(DIED, DBH, DBH + 1.5)
TALLY = pd.DataFrame({"样地号": PLOT, "样木号": ROW % 30 + 1, "检尺类型": np.where(DIED, 13, 11)})
WIDE = TALLY.assign(前期胸径=DBH, 本期胸径=LATER)
FIRST, SECOND = TALLY.assign(胸径=DBH, 检尺类型=11), TALLY.assign(胸径=LATER)
PLAIN = pd.DataFrame({"plot": PLOT, "tree": ROW % 30, "status": np.where(DIED, "dead", "alive")})
BASAL_AREA = np.bincount(PLOT, np.pi * (DBH / 200) ** 2 * 12.5)[PLOT]


def assert_right(found):
    """The plots are 800 m², and the visits seven years apart."""
    assert found.dead.tolist() == DIED.tolist()
    assert found.dbh_cm.tolist() == DBH.tolist()
    np.testing.assert_allclose(found.interval_years, 7, atol=0.01)
    np.testing.assert_allclose(found.plot_ba_m2ha, BASAL_AREA, rtol=1e-4)


@pytest.mark.parametrize(
    "fields",
    [
        {"样地面积": 0.08, "前期调查年度": 2009, "本期调查年度": 2016},
        {"样地面积(亩)": 1.2, "上期调查年度": 2009, "调查年度": 2016},
        {"样地面积(hm²)": 0.08, "初测日期": "2009-06-01", "复测日期": "2016-06-01"},
        {"plot_area": 800, "间隔期": 7},
        {"plot_size_acres": 0.08 * 2.4710538, "start_year": 2009, "end_year": 2016},
    ],
)
def test_a_tables_own_design_goes_before_the_presets(prepare, fields):
    assert_right(prepare(WIDE.assign(**fields))[0])


@pytest.mark.parametrize("field", ["调查年份", "年度", "调查时间"])
def test_the_years_of_two_tables(prepare, field):
    first, second = FIRST.assign(**{field: 2009}), SECOND.assign(**{field: 2016})
    assert_right(prepare(first, second=second, plot_area=800)[0])


def test_the_usual_interval_is_not_taken_against_the_years_of_the_rows(prepare):
    again = WIDE[~DIED].assign(前期胸径=LATER[~DIED], 本期胸径=LATER[~DIED] + 1)
    for year, years in ((2014, {}), (2016, {"years": 7})):
        table = pd.concat([WIDE.assign(调查年度=2009), again.assign(调查年度=year)])
        assert set(prepare(table, **years)[0].interval_years) == {year - 2009}
    with pytest.raises(InputError, match="usual 5 years"):
        prepare(table)


@pytest.mark.parametrize(
    ("table", "earlier", "later"),
    [
        (TALLY, "上期胸径", "胸径"),
        (TALLY, "初测胸径(cm)", "复测胸径(cm)"),
        (PLAIN, "prev_dbh", "dbh"),
        (PLAIN, "DBH_initial", "DBH_final"),
    ],
)
def test_the_earlier_dbh_is_known_by_a_word(prepare, table, earlier, later):
    table = table.assign(**{later: LATER, earlier: DBH})
    assert_right(prepare(table, years=7, plot_area=800)[0])
    stands = silvasite.summarise_plots(table, plot_area=800)
    np.testing.assert_allclose(
        stands.mean_dbh_cm, pd.Series(LATER)[~DIED].groupby(PLOT[~DIED]).mean(), atol=0.01
    )


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ({}, {"prev_dbh": DBH}),
        ({"prev_dbh": DBH - 1}, {"prev_dbh": DBH}),
        ({"initial_dbh": DBH, "start_year": 2009},) * 2,
        [{"start_date": f"{y}-06-01", "end_date": f"{y}-06-03"} for y in (2009, 2016)],
        ({"count": 30}, {"count": 26}),
        ({"site": ROW % 3, "stand": PLOT + (ROW % 30 > 20), "Hb": 6},) * 2,
    ],
)
def test_fields_that_only_look_like_pairs_counts_or_blocks(prepare, early, late):
    first = PLAIN.assign(year=2009, dbh=DBH, status="alive", **early)
    both = pd.concat([first, PLAIN.assign(year=2016, dbh=LATER, **late)])
    found = prepare(both, plot_area=800)[0]
    assert_right(found)
    assert "elevation" not in found
    stems = silvasite.summarise_plots(both, plot_area=800).stems_ha
    assert stems.tolist() == (12.5 * np.bincount(PLOT, ~DIED)[1:]).tolist()


def test_plain_heights_go_with_the_plain_dbh():
    trees = PLAIN.assign(prev_dbh=DBH, dbh=LATER, height=12.0)
    assert set(silvasite.summarise_plots(trees, plot_area=800).mean_h_m) == {12}


def test_dates_of_editing_say_nothing_of_the_interval(prepare):
    found = prepare(WIDE.assign(CreationDate="2020-01-01", 检查日期="2020-02-01"))[0]
    assert set(found.interval_years) == {5}


def test_zeros_among_high_and_old_plots_are_no_values(prepare):
    plots = pd.DataFrame({"样地号": range(1, 13), "海拔": 900, "平均年龄": 30})
    plots.iloc[0, 1:] = 0
    found = prepare(WIDE, plots=plots)[0]
    for field in ("elevation", "stand_age"):
        assert found[field].isna().tolist() == (PLOT == 1).tolist()


def test_a_table_for_each_interval(prepare):
    first = PLAIN.assign(dbh1=DBH, dbh2=LATER, year1=2009, year2=2016)
    second = first[~DIED].assign(dbh1=LATER[~DIED], dbh2=LATER[~DIED] + 1, year1=2016, year2=2020)
    apart = prepare(first, second=second, plot_area=800)[0]
    pd.testing.assert_frame_equal(apart, prepare(pd.concat([first, second]), plot_area=800)[0])
    assert_right(apart[:360])


def test_tally_sheets_give_their_first_interval_once_they_are_stacked(prepare):
    first = WIDE.assign(调查年度=2009)
    second = first[~DIED].assign(前期胸径=LATER[~DIED], 本期胸径=LATER[~DIED] + 1, 调查年度=2014)
    second.iloc[:5, second.columns.get_loc("检尺类型")] = 13
    found, summary = prepare(first, second=second)
    assert found.dead.sum() == 5 and "stack the surveys" in " ".join(summary["notes"])
    assert prepare(pd.concat([first, second]))[0].dead.sum() == 5 + DIED.sum()


def test_a_tally_sheet_of_one_visit_is_no_interval(prepare):
    with pytest.raises(InputError, match="only one visit"):
        prepare(SECOND)
    assert_right(prepare(TALLY.assign(胸径=DBH), layout="wide", years=7, plot_area=800)[0])


def test_a_preset_reads_the_ground_as_any_table_does(prepare):
    plots = pd.DataFrame({"样地号": range(1, 13), "hb": 500, "坡度": 25, "px": 5, "pjnl": 30})
    site = prepare(WIDE, plots=plots)[0][["elevation", "slope_pct", "aspect_deg", "stand_age"]]
    assert site.iloc[0].tolist() == pytest.approx([500, 46.63, 180, 30], abs=0.01)


@pytest.mark.parametrize("field", ["株数", "株数(株)", "数量", "n_trees", "stems"])
def test_a_tally_by_class_is_its_trees(prepare, field):
    trees = PLAIN.drop(columns="tree").assign(dbh=(DBH / 4).round() * 4)
    tally = trees.groupby([*trees]).size().rename(field).reset_index()
    one, other = (silvasite.summarise_plots(table, plot_area=800) for table in (trees, tally))
    pd.testing.assert_frame_equal(one[["stems_ha", "ba_m2ha"]], other[["stems_ha", "ba_m2ha"]])
    one, other = (prepare(table, plot_area=800, years=7)[0] for table in (trees, tally))
    for found in (one, other):
        assert (found.dead * found.trees_per_ha).sum() == DIED.sum() * 12.5
    np.testing.assert_allclose(*(t.groupby("plot").plot_ba_m2ha.first() for t in (one, other)))


def test_counts_of_the_plot_or_of_a_trees_stems_are_no_tally(prepare):
    for fields in ({"株数": 30}, {"stems": 1 + ROW % 3}, {"n_trees": 1 + PLOT % 4}):
        assert_right(prepare(WIDE.assign(**fields), years=7, plot_area=800)[0])


@pytest.mark.parametrize(
    ("field", "alive", "dead", "stems"),
    [
        ("存活状态", "活立木", "枯立木", ~DIED),
        ("kind", "Live", "Snag", ~DIED),
        ("备注", np.where(ROW % 7, None, "断梢"), "枯死", ~DIED),
        ("树种", "杉木", "枯立木", ~DIED),
        ("health", np.where(ROW % 2, "good", "poor"), "dead", ~DIED),
        ("top", "live", "dead", ROW >= 0),
        ("cause", "wind", "dead", ROW >= 0),
    ],
)
def test_the_dead_are_known_by_their_words_in_any_field(field, alive, dead, stems):
    trees = pd.DataFrame({"plot": PLOT, "dbh": DBH, field: np.where(DIED, dead, alive)})
    found = silvasite.summarise_plots(trees, plot_area=800).stems_ha
    assert found.tolist() == (12.5 * np.bincount(PLOT, stems)[1:]).tolist()


@pytest.mark.parametrize("field", ["林场", "county", "stand_id"])
def test_plot_numbers_start_again_in_a_district_or_stand(prepare, field):
    table = WIDE.assign(**{field: (PLOT - 1) // 4}, 样地号=(PLOT - 1) % 4, 样木号=ROW)
    plots = table[[field, "样地号"]].drop_duplicates().assign(海拔=np.arange(12) * 10 + 500)
    found = prepare(table, plots=plots, years=7, plot_area=800)[0]
    assert_right(found)
    assert found.elevation.tolist() == (490 + 10 * PLOT).tolist()
    assert len(silvasite.summarise_plots(table.drop(columns="样木号"), plots=plots)) == 12
    assert silvasite.infer_tree_schema(table).fields["block"] == field


def test_a_county_that_was_renamed_keeps_its_plots(prepare):
    first = PLAIN.assign(dbh=DBH, status="alive", year=2009, county="Old")
    both = pd.concat([first, PLAIN.assign(dbh=LATER, year=2016, county="New")])
    assert_right(prepare(both, plot_area=800)[0])


@settings(max_examples=8)
@given(st.lists(st.sampled_from(["P{}", "p{}", "Ｐ{}", "P {}", "P0{}"]), min_size=12, max_size=12))
def test_any_spelling_of_a_key_names_the_same_plot_and_tree(spellings):
    first = FIRST.assign(样地号=[f"P{plot}" for plot in PLOT], 样木号=[f"P{row}" for row in ROW])
    second = SECOND.assign(
        样地号=[spellings[plot - 1].format(plot) for plot in PLOT],
        样木号=[spellings[row % 12].format(row) for row in ROW],
    )
    assert_right(silvasite.prepare_trees(first, second=second, years=7, plot_area=800))


def test_keys_that_differ_only_in_case_may_be_two_plots(prepare):
    names = [f"{'aA'[plot % 2]}{plot // 2}" for plot in PLOT]
    first, second = (table.assign(样地号=names) for table in (FIRST, SECOND))
    assert_right(prepare(first, second=second, years=7, plot_area=800)[0])
