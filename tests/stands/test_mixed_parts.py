"""One township writes a site field or an amount otherwise than the rest. All synthetic."""

import numpy as np
import pandas as pd
import pytest
from forests import forest
from hypothesis import given, settings
from hypothesis import strategies as st

from silvasite import StandSchema, infer_stand_schema, read_stands

pytestmark = pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")

SECTORS = np.array(["N", "NE", "E", "SE", "S", "SW", "W", "NW"])


def county(seed=0):
    random, table = np.random.default_rng(seed + 1), forest(seed).drop(columns="ba")
    return table.assign(
        area_ha=random.uniform(1, 9, 200),
        坡向=random.integers(1, 9, 200),
        坡度=random.integers(8, 40, 200),
        土层厚度=random.integers(25, 100, 200),
    )


TABLE = county()
IN_A = TABLE.township == "A"
SLOPE_CLASSES = np.digitize(TABLE.坡度, [6, 16, 26, 36, 46]) + 1


def with_part(field, values, rows=IN_A, table=TABLE):
    return table.assign(**{field: np.where(rows, values, table[field])})


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.integers(0, 1000),
    st.sets(st.sampled_from("ABCDE"), min_size=1, max_size=4),
    st.sampled_from([0.01, 10]),
    st.sampled_from([1 / 15, None]),
)
def test_any_townships_in_other_units_are_read_rightly_or_not_at_all(seed, towns, depth, volume):
    table = county(seed).sample(frac=1, random_state=seed)
    rows = table.township.isin(towns)
    written = with_part("坡向", (table.坡向 - 1) * 45, rows, table)
    written = with_part("土层厚度", table.土层厚度 * depth, rows, written)
    found = read_stands(
        with_part("volume", table.volume * (volume or table.area_ha), rows, written)
    )
    assert found.stand_aspect_class.tolist() == SECTORS[table.坡向 - 1].tolist()
    np.testing.assert_allclose(found.stand_soil_depth_cm, table.土层厚度)
    known = found.stand_volume_m3ha.notna().to_numpy()
    np.testing.assert_allclose(found.stand_volume_m3ha[known], table.volume[known])
    assert (found.status.str.contains("mixed_volume") == ~known).all()


def test_slope_classes_among_degrees_become_their_middles():
    found = read_stands(with_part("坡度", SLOPE_CLASSES)).stand_slope_deg
    assert found.tolist() == np.where(IN_A, 10 * (SLOPE_CLASSES - 1), TABLE.坡度).tolist()


@pytest.mark.parametrize(
    ("field", "values", "column", "status"),
    [
        ("土层厚度", 1 + TABLE.index % 3, "stand_soil_depth_cm", "mixed_site"),
        ("坡度", 1 + TABLE.index % 3, "stand_slope_deg", "mixed_site"),
        ("volume", TABLE.volume / 15, "stand_volume_m3ha", "mixed_volume"),
        ("stems", TABLE.stems * TABLE.area_ha, "stand_stems_ha", "mixed_stocking"),
    ],
)
def test_an_unclear_township_is_missing_by_a_saved_schema_too(
    tmp_path, field, values, column, status
):
    written = with_part(field, values)
    found = read_stands(written)
    assert found[column].isna().equals(IN_A)
    assert found.status.tolist() == np.where(IN_A, status, "ok").tolist()
    infer_stand_schema(written).save(tmp_path / "s.json")
    alone = read_stands(written[:3], schema=StandSchema.load(tmp_path / "s.json"))
    pd.testing.assert_frame_equal(alone, found[:3])


def test_codes_among_degrees_are_missing_where_no_field_tells_the_parts():
    written = with_part("坡向", TABLE.坡向 * 45, ~IN_A).drop(columns="township")
    assert (read_stands(written).status == "mixed_site").equals(IN_A)


@pytest.mark.parametrize(
    ("field", "values", "column"),
    [
        ("坡度", TABLE.index % 6, "stand_slope_deg"),
        ("坡度", 1 + TABLE.index % 8, "stand_slope_deg"),
        ("土层厚度", 3 + TABLE.index % 12, "stand_soil_depth_cm"),
        ("stems", TABLE.stems * 2, "stand_stems_ha"),
        ("volume", TABLE.volume * 0.6, "stand_volume_m3ha"),
    ],
)
def test_a_flat_thin_soiled_or_dense_township_is_believed(field, values, column):
    written = with_part(field, values)
    found = read_stands(written)
    assert set(found.status) == {"ok"}
    np.testing.assert_allclose(found[column], written[field])


def test_level_aspects_show_that_small_slopes_are_degrees():
    written = with_part("坡向", 9, table=with_part("坡度", SLOPE_CLASSES))
    assert read_stands(written).stand_slope_deg.tolist() == written.坡度.tolist()


def test_a_township_is_found_in_a_table_that_is_sampled_first(monkeypatch):
    monkeypatch.setattr("silvasite.core.inventory.mixed_units._ROWS_FIRST_TRIED", 150)
    written = with_part(
        "volume", TABLE.volume / 15, table=with_part("土层厚度", TABLE.土层厚度 / 100)
    )
    found = read_stands(written)
    assert found.stand_volume_m3ha.isna().equals(IN_A)
    np.testing.assert_allclose(found.stand_soil_depth_cm, TABLE.土层厚度)


@pytest.mark.parametrize(
    ("stems", "area", "in_a_hectare"),
    [
        ("stems", "area_ha", 1),
        ("stems", "area_m2", 10_000),
        ("小班株数", "面积", 1),
        ("总株数", "小班面积(亩)", 15),
    ],
)
def test_the_stems_of_whole_stands_are_divided_by_their_areas(stems, area, in_a_hectare):
    totals = {stems: TABLE.stems * TABLE.area_ha, area: TABLE.area_ha * in_a_hectare}
    found = read_stands(TABLE[["qmd", "height"]].assign(**totals))
    np.testing.assert_allclose(found.stand_stems_ha, TABLE.stems)


def test_totals_that_agree_with_each_other_are_still_totals():
    table, amounts = forest().assign(area_ha=TABLE.area_ha), ["stems", "ba", "volume"]
    found = read_stands(table.assign(**table[amounts].mul(table.area_ha, axis=0)))
    columns = ["stand_stems_ha", "stand_ba_m2ha", "stand_volume_m3ha"]
    np.testing.assert_allclose(found[columns], table[amounts])


@pytest.mark.parametrize("area", [{}, {"面积": TABLE.area_ha * 15}, {"area": TABLE.area_ha}])
def test_totals_are_not_used_without_hectares(area):
    written = TABLE[["qmd", "height"]].assign(小班株数=TABLE.stems * TABLE.area_ha, **area)
    assert "stand_stems_ha" not in read_stands(written)


def test_a_total_over_the_species_of_a_hectare_is_not_divided():
    found = read_stands(TABLE.rename(columns={"stems": "总株数"}))
    np.testing.assert_allclose(found.stand_stems_ha, TABLE.stems)
