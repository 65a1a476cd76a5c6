"""Volume and carbon at risk, their ranges, a thinning, and the reasons for a stand's risk."""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import silvasite
from silvasite.core.errors import InputError
from silvasite.core.i18n import language, reason_separator
from silvasite.core.methods.learning.predictors import Categories
from silvasite.core.methods.mortality.loss_ranges import (
    SIDES_M,
    Losses,
    LossSpread,
    learn_spread,
    loss_ranges,
    squares_of,
)
from silvasite.core.methods.mortality.records import TreeRecords
from silvasite.core.methods.mortality.recovered import StandTrees
from silvasite.core.methods.mortality.thinning import at_lower_density, left_standing
from silvasite.core.methods.mortality.visits import Visits
from silvasite.core.tools import StandRisk

pytestmark = pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")
PINE, FIR = "Pinus massoniana", "Cunninghamia lanceolata"


@pytest.fixture(scope="module")
def model(county):
    predictors = ["inv_dbh", "plot_ba_m2ha", "bal_m2ha", "species"]
    trees = silvasite.read_trees(county / "trees.csv")
    return silvasite.MortalityModel(model="glm", predictors=predictors).fit(trees)


@pytest.fixture
def run(model, tmp_path):
    def run(stands, **options):
        model.save(tmp_path / "m.silva")
        tool = StandRisk(
            stands=stands, model=tmp_path / "m.silva", output=tmp_path / "r.gpkg", **options
        )
        return tool.run(), gpd.read_file(tmp_path / "r.gpkg")

    return run


def stands(**columns):
    usual = {"species": PINE, "qmd": 16.0, "height": 12.0, "ba_m2ha": [25.0]}
    return pd.DataFrame(usual | columns)


def test_the_stands_own_volume_is_used_and_an_estimate_says_so(model):
    found = model.predict_stands(
        stands(ba_m2ha=25.0, volume_m3ha=[200, None, None], height=[12, 12, None])
    )
    assert found.volume_source.fillna("").tolist() == ["inventory", "estimated", ""]
    assert found.growing_stock_m3ha[0] == 200
    assert found.growing_stock_m3ha[1] == pytest.approx(0.45 * 25 * 12, rel=0.1)
    assert found.risk_status.str.contains("no_volume").tolist() == [False, False, True]
    share = found.volume_lost_m3ha / found.growing_stock_m3ha
    # Thin trees die sooner, and hold less of the volume than of the basal area.
    assert 0 < share[0] == pytest.approx(share[1]) and share[0] < found.ba_lost_m2ha[0] / 25
    carbon = found.carbon_lost_tha / found.volume_lost_m3ha
    assert carbon[0] == pytest.approx(0.42 * 1.3 * 1.24 * 0.47)


def test_gaps_in_the_volumes_are_filled_on_the_inventorys_own_scale(model):
    found = model.predict_stands(stands(ba_m2ha=25.0, volume_m3ha=[100.0] * 40 + [None]))
    assert found.growing_stock_m3ha.iloc[-1] == pytest.approx(100)


def test_own_carbon_factors_go_before_the_built_in_ones(model, tmp_path):
    table, two = tmp_path / "factors.csv", stands(species=[PINE, FIR], ba_m2ha=25.0)
    table.write_text("Species;Wood density\npinus MASSONIANA;0,84\n")
    own, usual = (model.predict_stands(two, carbon_factors=path) for path in (table, None))
    assert (own.carbon_lost_tha / usual.carbon_lost_tha).tolist() == pytest.approx([2, 1])
    for text, cause, mend in [
        ("species,wood_density\n*,840", "t/m³", ("840", "0.84")),
        ("species,wood_density\nOak,0.84", "none of the stands' species", ("Oak", "*")),
        ("species,weight\n*,0.84", "factors wood_density", ("weight", "wood_density")),
    ]:
        table.write_text(text)
        with pytest.raises(InputError, match=cause):
            model.predict_stands(two, carbon_factors=table)
        table.write_text(text.replace(*mend))
        found = model.predict_stands(two, carbon_factors=table)
        assert found.carbon_lost_tha[0] == pytest.approx(own.carbon_lost_tha[0])


def test_losses_are_summed_once_the_risk_is_joined(model):
    one = stands(area_ha=2.0)
    with pytest.raises(InputError, match="Join predict_stands"):
        model.sum_losses(one)
    risk = model.predict_stands(one)
    total = model.sum_losses(one.join(risk)).volume_lost_m3
    assert total.tolist() == pytest.approx([2 * risk.volume_lost_m3ha[0]])


def test_totals_add_up_and_are_the_same_in_python_and_in_partitions(county, model, run):
    summary, layer = run(county / "stands.gpkg", thin=0.3, horizon=5)
    losses, area = summary["losses"], layer.area / 1e4
    units = pd.DataFrame(losses["units"]).set_index("unit")
    wanted = (layer.volume_lost_m3ha * area).groupby(layer.township).sum()
    np.testing.assert_allclose(units.volume_lost_m3, wanted)
    assert units.hectares.sum() == pytest.approx(area.sum())
    assert units.volume_lost_m3.between(units.volume_lost_low_m3, units.volume_lost_high_m3).all()
    assert losses["total"]["volume_lost_high_m3"] < units.volume_lost_high_m3.sum()
    listed = pd.DataFrame(losses["thinning"]["stands"])
    assert (
        listed.stand.tolist() == layer.nlargest(50, "volume_saved_m3ha").stand_id.map(str).tolist()
    )
    pd.testing.assert_frame_equal(
        model.sum_losses(layer, "township", horizon=5), units, check_names=False
    )
    streamed = run(county / "stands.gpkg", thin=0.3, horizon=5, partition_size=400)[0]["losses"]
    pd.testing.assert_frame_equal(pd.DataFrame(streamed["units"]).set_index("unit"), units)
    pd.testing.assert_frame_equal(pd.DataFrame(streamed["thinning"]["stands"]), listed)


def test_stands_without_an_area_are_told_so_and_have_no_total(run, tmp_path):
    stands().to_csv(tmp_path / "s.csv", index=False)
    summary, _ = run(tmp_path / "s.csv", report=tmp_path / "r.html", thin=0.2)
    assert summary["losses"]["total"]["volume_lost_m3"] is None
    assert "area_ha" in (tmp_path / "r.html").read_text()
    stands(area_ha=2.0).to_csv(tmp_path / "s.csv", index=False)
    summary, layer = run(tmp_path / "s.csv")
    assert summary["losses"]["total"]["volume_lost_m3"] == pytest.approx(
        2 * layer.volume_lost_m3ha[0]
    )


def test_plots_recover_a_known_spread_and_its_ranges_hold_nine_in_ten():
    random, plots, each = np.random.default_rng(1), 6000, 20
    xy = random.uniform(0, 400_000, (plots, 2))
    district = np.unique(xy // SIDES_M[1], axis=0, return_inverse=True)[1]
    plot, area = np.repeat(np.arange(plots), each), np.full(plots * each, 0.03)

    def deaths():
        factor = random.gamma(5, 1 / 5, 400)[district] * random.gamma(4, 1 / 4, plots)
        return random.random(len(plot)) < 0.08 * factor[plot]

    trees = TreeRecords({}, deaths(), plot, plot, interval=np.full(len(plot), 10.0), xy=xy[plot])
    expected = np.full(plots, 0.08 * each * 0.03)
    spread = learn_spread(Visits.of(trees), np.ones(plots, bool), expected, area)
    assert sum(spread.squares) == pytest.approx(0.2, abs=0.06) and spread.tree_m2 == pytest.approx(
        0.03
    )
    losses = Losses(xy // SIDES_M[-1], expected, expected**2, expected)
    low, high = loss_ranges(spread, losses, district, 10)
    later = np.bincount(district[plot], deaths() * area) / np.bincount(district, expected)
    assert 0.82 < ((low < later) & (later < high)).mean() < 0.95


def test_a_range_is_wider_for_stands_that_lie_together_and_for_fewer_years():
    def width(apart_m, years):
        one, xy = np.ones(40), np.arange(80.0).reshape(40, 2) * apart_m
        low, high = loss_ranges(
            LossSpread(), Losses(squares_of(xy / 111_000), one, one, one), np.zeros(40, int), years
        )
        return high[0] / low[0]

    assert width(10, 1) > width(10, 10) > width(50_000, 10)


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(5, 12), st.floats(1, 500)),
        min_size=1,
    ),
    st.floats(0.01, 0.7),
)
def test_a_thinning_takes_its_share_of_each_species_from_below(rows, share):
    stand, species, dbh, stems = map(np.array, zip(*sorted(rows), strict=True))
    trees = StandTrees(stand, stems, 1.0 * dbh, {"sp": Categories(species, tuple("abc"))})
    left = left_standing(trees, {"sp": "species"}, share)
    table = pd.DataFrame({"dbh": dbh, "area": trees.basal_area, "left": left})
    for _, own in table.groupby([stand, species]):
        assert np.average(own.left, weights=own.area) == pytest.approx(1 - share, abs=1e-5)
        assert own.sort_values("dbh").left.is_monotonic_increasing
        assert own.dbh[own.left.between(0, 1, "neither")].nunique() <= 1


def test_a_heavier_thinning_cuts_more_and_leaves_less_to_die(model):
    dense = stands(ba_m2ha=[40.0])
    light, heavy = (model.predict_stands(dense, thin=share).iloc[0] for share in (0.1, 0.4))
    assert heavy.thinned_mortality < light.thinned_mortality < light.annual_mortality
    assert 0 < light.volume_saved_m3ha < heavy.volume_saved_m3ha < heavy.volume_lost_m3ha
    assert 0.3 < heavy.volume_removed_m3ha / heavy.growing_stock_m3ha < 0.4
    assert "thinned_mortality" not in model.predict_stands(dense)


def test_a_reason_gives_the_variable_and_what_it_does_to_the_risk(model, run, tmp_path):
    stands(species=FIR, ba_m2ha=[48.0]).to_csv(tmp_path / "s.csv", index=False)
    found = run(tmp_path / "s.csv")[1].iloc[0]
    name, value, usual, factor = json.loads(found.risk_factors)[0]
    assert (name, value) == ("plot_ba_m2ha", 48)
    assert found.risk_reasons.startswith(
        f"basal area 48 m²/ha against a usual {usual}: risk × {factor:g}"
    )
    at_usual = model.predict_stands(stands(species=FIR, ba_m2ha=[float(usual)])).annual_mortality[0]
    assert factor == pytest.approx(found.annual_mortality / at_usual, rel=0.25)
    chinese = run(tmp_path / "s.csv", language="zh_CN")[1].iloc[0]
    assert "断面积" in chinese.risk_reasons and "48 m²/ha" in chinese.risk_reasons
    assert chinese.risk_factors == found.risk_factors


def sized_stands(count=40):
    """Return stands of 1 to 20 ha whose volume a hectare is `own`."""
    random = np.random.default_rng(1)
    area, basal_area = random.uniform(1, 20, count), random.uniform(15, 40, count)
    own = 0.42 * 15 * basal_area * random.lognormal(0, 0.15, count)
    return stands(ba_m2ha=basal_area, area_ha=area, own=own)


def test_a_volume_of_the_whole_stand_is_divided_by_its_area(model):
    table = sized_stands()
    for volume in (table.own, table.own * table.area_ha):
        found = model.predict_stands(table.assign(volume=volume))
        np.testing.assert_allclose(found.growing_stock_m3ha, table.own)
    one = stands(volume=600.0, area_ha=4.0)
    assert model.predict_stands(one, volume_unit="stand").growing_stock_m3ha[0] == 150


def test_a_volume_that_no_such_stand_can_hold_gives_way_to_the_estimate(model):
    table = sized_stands()
    totals = table.assign(volume=table.own * table.area_ha).drop(columns="area_ha")
    with pytest.warns(silvasite.SilvasiteWarning, match="each stand's total"):
        assert set(model.predict_stands(totals).volume_source) == {"estimated"}
    slip = model.predict_stands(table.assign(volume=table.own * np.where(table.index, 1, 10)))
    assert slip.volume_source.tolist() == ["estimated"] + ["inventory"] * 39


def test_points_have_the_hectares_of_their_field(model):
    table = stands(area_ha=2.0)
    points = gpd.GeoDataFrame(table, geometry=gpd.points_from_xy([119], [28]), crs=4326)
    points = points.join(model.predict_stands(points))
    total = model.sum_losses(points).volume_lost_m3.iloc[0]
    assert total == pytest.approx(2 * points.volume_lost_m3ha[0])


def tree_lists(*stand_ids):
    trees = {"species": PINE, "dbh_cm": [10.0, 20.0], "height_m": [9.0, 14.0], "trees_per_ha": 500}
    return pd.concat([pd.DataFrame(trees | {"stand_id": name}) for name in stand_ids])


def test_a_tree_list_gives_the_height_and_species_that_its_stand_lacks(model):
    own = pd.DataFrame({"species": [PINE], "wood_density": [0.5]})
    found = model.predict_stands(
        pd.DataFrame({"stand_id": [1]}), trees=tree_lists(1), carbon_factors=own
    ).iloc[0]
    assert found.growing_stock_m3ha == pytest.approx(0.45 * 500 * np.pi * (0.0025 * 9 + 0.01 * 14))
    assert found.carbon_lost_tha / found.volume_lost_m3ha == pytest.approx(0.5 * 1.3 * 1.24 * 0.47)


def test_a_lake_gets_no_risk_from_a_tree_list(model):
    land = stands(stand_id=[1, 2], ba_m2ha=20.0, land_use=["forest", "lake"])
    found = model.predict_stands(land, trees=tree_lists(1, 2), thin=0.3)
    assert found.annual_mortality[0] > 0 and found.risk_status[1] == "not_forest"
    assert found.drop(columns="risk_status").iloc[1].isna().all()


def test_a_lake_is_not_among_the_hectares_that_lack_a_risk(model, run, tmp_path):
    uses = ["forest", "forest", "lake"]
    land = stands(ba_m2ha=[20, None, None], area_ha=[1, 2, 40], land_use=uses)
    land.to_csv(tmp_path / "s.csv", index=False)
    _, layer = run(tmp_path / "s.csv", report=tmp_path / "r.html")
    assert "leave out 2.0 ha without" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert model.sum_losses(layer).forest_hectares.sum() == 3


def test_a_model_that_advises_no_visits_lists_no_stands_to_thin(run, tmp_path):
    stands(species="Picea abies", area_ha=2.0).to_csv(tmp_path / "s.csv", index=False)
    summary, layer = run(tmp_path / "s.csv", report=tmp_path / "r.html", thin=0.3)
    assert layer.volume_saved_m3ha[0] > 0 and not summary["advises_visits"]
    assert not summary["losses"]["thinning"]["stands"]
    assert "no stands to thin are listed" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_percentage_is_told_its_share(run):
    with pytest.raises(InputError, match=r"For 30 %, give 0\.3\.$"):
        run("s.csv", thin=30)
    for no_help in (0.8, 80):
        with pytest.raises(InputError, match=r"from 0 to 0\.7\.$"):
            run("s.csv", thin=no_help)


def test_chinese_reasons_are_not_parted_like_single_words(model):
    token = language.set("zh_CN")
    try:
        reasons = model.predict_stands(stands(ba_m2ha=[55.0], qmd=8.0)).risk_reasons[0]
        assert "、" not in reasons and len(reasons.split(reason_separator())) > 1
    finally:
        language.reset(token)


def test_too_many_townships_stop_only_a_run_that_names_them(run, tmp_path):
    stands(ba_m2ha=25.0, area_ha=1.0, township=range(1001)).to_csv(tmp_path / "s.csv", index=False)
    (unit,) = run(tmp_path / "s.csv")[0]["losses"]["units"]
    assert unit["hectares"] == 1001
    with pytest.raises(InputError, match="1,001 different values"):
        run(tmp_path / "s.csv", unit="township")
    assert run(tmp_path / "s.csv", unit="none")[0]["losses"]["units"] == [unit]


def test_a_thinning_eases_hegyis_index():
    assert at_lower_density({"ci": np.array([2.0])}, {"ci": "hegyi"}, 0.25)["ci"] == [1.5]


def test_an_equation_names_its_own_baseline_and_says_that_it_lacks_density(tmp_path):
    (tmp_path / "e.toml").write_text(f"""
        citation = "Made up"
        predicts = "death"
        link = "cloglog"
        period_years = 1
        variables.D = {{ is = "dbh", unit = "cm", range = [5, 60], mean = 16 }}
        terms = {{ intercept = -4, D = -0.02 }}
        by.species."{PINE}".intercept = 0.693
        by.species.other.intercept = 0
    """)
    equation = silvasite.import_equation(tmp_path / "e.toml")
    with pytest.warns(silvasite.SilvasiteWarning, match="no measure of density"):
        found = equation.predict_stands(stands(species=FIR), thin=0.3)
    assert json.loads(found.risk_factors[0]) == [["species", FIR, PINE, 0.5]]
