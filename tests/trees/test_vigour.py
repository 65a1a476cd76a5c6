from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from silvasite.core.errors import InputError
from support import shared

QUALITY, GROWTH = "tree_quality", "dbh_growth_cm_yr"
YEARS = (2000, 2005, 2015, 2019)
LAYOUTS = ("stacked", "surveys", "wide")


def visits(seed=0, surveys=3):
    """Return a table for each survey of 200 trees. Tree n grows n / 100 cm a year until it dies."""
    rng = np.random.default_rng(seed)
    trees = pd.DataFrame({"plot": np.arange(200) // 50, "tree": np.arange(200) % 50 + 1})
    trees = trees.assign(dbh=rng.uniform(20, 40, 200).round(1), status="alive", year=YEARS[0])
    tables = [trees.assign(quality=rng.integers(1, 5, 200))]
    for year in YEARS[1:surveys]:
        trees = tables[-1].query("status == 'alive'")
        dead = rng.random(len(trees)) < 0.15
        tables.append(
            trees.assign(
                dbh=trees.dbh + trees.tree / 100 * (year - trees.year),
                status=np.where(dead, "dead", "alive"),
                quality=np.where(dead, 6, rng.integers(1, 5, len(trees))),
                year=year,
            )
        )
    return tables


def laid_out(tables, layout):
    if layout == "stacked":
        return {"trees": pd.concat(tables[::-1])}
    if layout == "surveys":
        return dict(zip(("trees", "second", "third"), tables, strict=False))
    pairs = [
        first.merge(second, on=["plot", "tree"], suffixes=("1", "2"))
        for first, second in pairwise(tables)
    ]
    return {"trees": pd.concat(pairs[::-1])}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_quality_is_of_the_first_visit_and_growth_of_the_interval_before(prepare, layout):
    tables = visits()
    table, summary = prepare(**laid_out(tables, layout))
    first = table.merge(
        pd.concat(tables).rename(columns={"year": "year1"})[["plot", "tree", "year1", "quality"]]
    )
    assert len(first) == len(table)
    assert (first[QUALITY] == first.quality).all()
    early, late = (table[table.year1 == year] for year in YEARS[:2])
    assert early[GROWTH].isna().all()
    np.testing.assert_allclose(late[GROWTH], late.tree / 100)
    assert not summary["refused_fields"]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(4))
def test_nothing_at_a_later_visit_changes_quality_or_growth(prepare, layout, seed):
    rng = np.random.default_rng(seed)
    tables = visits(seed, 3 if layout == "surveys" else 4)
    later = 2 + seed % (len(tables) - 2)
    changed = tables[:later] + [
        table.assign(
            dbh=(table.dbh + rng.uniform(0, 9, len(table))).mask(rng.random(len(table)) < 0.1),
            status=rng.choice(["alive", "dead", "cut", "lost"], len(table), p=[0.6, 0.2, 0.1, 0.1]),
            quality=rng.integers(1, 7, len(table)),
            year=table.year + rng.integers(1, 3),
        ).sample(frac=0.9, random_state=seed)
        for table in tables[later:]
    ]
    one, other = (
        prepare(**laid_out(version, layout))[0]
        .query(f"year1 < {YEARS[later]}")
        .set_index(["plot", "tree", "year1"])[[QUALITY, GROWTH]]
        for version in (tables, changed)
    )
    assert other[GROWTH].count() > 80
    pd.testing.assert_frame_equal(one.loc[other.index], other)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_neither_field_is_written_without_the_data(prepare, layout):
    tables = [table.drop(columns="quality") for table in visits(surveys=2)]
    assert not {QUALITY, GROWTH} & set(prepare(**laid_out(tables, layout))[0])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("was", "now", "growth"),
    [(10, 8.1, -0.38), (10, 7.9, None), (50, 45.5, -0.9), (50, 44.5, None),
     (10, 47, 7.4), (10, 48, None), (None, 20, None)],
)  # fmt: skip
def test_impossible_growth_is_empty(prepare, layout, was, now, growth):
    tables = visits()
    row = tables[2].index[0]
    tables[0].loc[row, "dbh"], tables[1].loc[row, "dbh"] = was, now
    late = prepare(**laid_out(tables, layout))[0].query("year1 == 2005")[GROWTH]
    assert late.iloc[0] == pytest.approx(growth or np.nan, nan_ok=True)
    assert late.iloc[1:].notna().all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_number_repeated_at_the_visit_before_gives_no_growth(prepare, layout):
    tables = visits()
    tables[0] = pd.concat([tables[0], tables[0].loc[tables[2].index[:1]]])
    late = prepare(**laid_out(tables, layout))[0].query("year1 == 2005")[GROWTH]
    assert late.isna().tolist() == [True] + [False] * (len(late) - 1)


def test_rows_with_a_gap_between_their_intervals_give_no_growth(prepare):
    trees = laid_out(visits(surveys=4), "wide")["trees"].query("year1 != 2005")
    assert GROWTH not in prepare(trees)[0]


def test_renumbered_rows_give_growth_only_with_their_previous_numbers(prepare):
    trees = laid_out(visits(), "wide")["trees"]
    late = trees.year1 == 2005
    trees = trees.assign(
        prev_tree=trees.tree.where(late), tree=trees.tree.mask(late, 51 - trees.tree)
    )
    assert GROWTH not in prepare(trees.drop(columns="prev_tree"))[0]
    table = prepare(trees)[0].query("year1 == 2005")
    np.testing.assert_allclose(table[GROWTH], (51 - table.tree) / 100)


def test_the_renumbered_trees_of_tidy_barcelona_get_no_growth(prepare):
    assert GROWTH not in prepare(shared("data/ifn_barcelona") / "trees_tidy.csv")[0]


def test_growth_is_kept_when_all_deaths_fell_in_the_first_interval(prepare):
    first, second, third = visits()
    table, _ = prepare(first, second=second, third=third.assign(status="alive"))
    assert table[GROWTH].count() == len(third)


def test_a_class_that_does_not_name_its_visit_is_used_only_if_the_user_names_it(prepare, tmp_path):
    trees = laid_out(visits(), "wide")["trees"].rename(columns={"quality1": "quality"})
    assert QUALITY in prepare(trees)[0]
    trees = trees.drop(columns="quality2")
    prepare(trees, save_mapping=tmp_path / "mapping.json")
    table, summary = prepare(trees, mapping=tmp_path / "mapping.json")
    assert not {QUALITY, "quality"} & set(table)
    assert "'quality' may be of the second visit" in " ".join(summary["warnings"])
    assert (prepare(trees, tree_quality="quality")[0][QUALITY] == trees.quality.to_numpy()).all()


def test_a_class_of_the_later_visit_is_refused_whatever_its_name(prepare):
    trees = laid_out(visits(), "wide")["trees"]
    with pytest.raises(InputError, match="'quality2' gives the outcome away"):
        prepare(trees, tree_quality="quality2")
    table, summary = prepare(trees.assign(quality1=trees.quality2))
    assert QUALITY not in table
    assert set(summary["refused_fields"]) == {"quality1"}


def test_classes_may_be_words_but_a_measurement_is_no_class(prepare):
    trees = pd.concat(visits())
    words = trees.assign(quality=np.where(trees.quality > 2, "poor", "good"))
    assert set(prepare(words)[0][QUALITY]) == {"poor", "good"}
    table, _ = prepare(trees.drop(columns="quality").assign(vigour=trees.dbh / 7))
    assert "vigour" in table
    assert QUALITY not in table
