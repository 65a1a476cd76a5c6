"""--warming and --rain-change against variables that are worked out again from shifted months."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtri

from silvasite.core.cli import build_parser
from silvasite.core.demo.climate import MEAN_C, RAIN_MM, RANGE_C
from silvasite.core.errors import InputError
from silvasite.core.feedback import listening
from silvasite.core.glossary import resource_rows
from silvasite.core.inventory.environment.shifts import ClimateShifts, refuse_own_climate
from silvasite.core.io.table import Table
from silvasite.core.methods.environment.annual_cycle import AnnualCycle
from silvasite.core.methods.environment.monthly import DAYS, derive, months_of
from silvasite.core.methods.environment.variables import Variable, describe, known
from silvasite.core.options.environment import Shift
from silvasite.core.tools.modelling import FutureClimate
from support import shared

ANNUAL = ["MAT", "MWMT", "MCMT", "TD", "MAP", "MSP", "Eref"]
BIO = [f"bio{number}" for number in range(1, 20)]
DAILY = ["DD_0", "DD5", "DD_18", "DD18", "DD1040", "NFFD"]
WEATHER = 4 * ndtri((np.arange(200) + 0.5) / 200)  # days about the month's mean, in °C


def climate(mean, spread, rain, latitude):
    """Return every variable of one place. Its days follow another law than the product's."""
    months = {"Tmin": mean - spread / 2, "Tmax": mean + spread / 2, "PPT": rain}
    found = {
        name: np.array([value])
        for element, year in months.items()
        for name, value in zip(months_of(element), year, strict=True)
    }
    found |= derive(found, np.array([latitude]), [(5, 10)])
    days = mean[:, None] + WEATHER
    each = [-days, days - 5, 18 - days, days - 18, days - 10, days - spread[:, None] / 2 > 0]
    return found | {
        n: DAYS.T @ v.clip(min=0).mean(axis=1) for n, v in zip(DAILY, each, strict=True)
    }


def shifted(today, warming, rain, wanted=None, latitude=50.0):
    table = Table(today, "stands")
    latitudes = np.broadcast_to(latitude, len(table))
    return ClimateShifts.infer(table, [Shift(warming, rain)], wanted or list(today), latitudes)[1][
        0
    ]


@pytest.fixture(scope="module")
def climatena():
    table = pd.read_csv(shared("data/climatena_output/xyz_Normal_1961_1990MSY.csv"))
    return {field: table[field].to_numpy(float) for field in table if describe(field)}


@settings(max_examples=25)
@given(
    cooler=st.floats(0, 16),
    drier=st.floats(0.3, 1),
    warming=st.floats(-2, 5),
    rain=st.floats(-40, 40),
    south=st.booleans(),
)
def test_a_shift_is_what_shifted_months_give(cooler, drier, warming, rain, south):
    mean, spread, wet = np.roll([MEAN_C - cooler, RANGE_C, RAIN_MM * drier], 6 * south, axis=1)
    latitude = -28.0 if south else 28.0
    today = climate(mean, spread, wet, latitude)
    later = climate(mean + warming, spread, wet * (1 + rain / 100), latitude)
    found = shifted(today, warming, rain, latitude=latitude)
    for name in today.keys() - {*DAILY, "bio15", "bio8", "bio9", "bio18", "bio19"}:
        assert found[name] == pytest.approx(later[name], rel=1e-4, abs=0.02), name
    for name in ("bio15", "bio8", "bio9", "bio18", "bio19"):  # bio15 adds 1 mm to each month
        assert found[name] == pytest.approx(later[name], rel=0.02), name
    for fields in (today, ANNUAL, BIO):
        wanted = [*DAILY, "AHM", "SHM", "Eref", "CMD"]
        found = shifted({n: today[n] for n in [*fields, *wanted]}, warming, rain, wanted, latitude)
        for name in wanted:
            # A month's evaporation starts with a jump at 0 °C.
            slack = {"NFFD": 3, "AHM": 1e-3, "SHM": 0.5, "Eref": 50, "CMD": 70}.get(name, 10)
            change = later[name] - today[name]
            assert abs(found[name] - later[name]) < slack + 0.15 * abs(change), name


def test_one_real_site_shifted_to_the_other_s_mat_and_map_gets_its_climate(climatena):
    """Smithers is 4.7 °C colder than Kamloops, and their years run alike. It gets less sun."""
    annual = {n: v for n, v in climatena.items() if not known(n).whole}
    warming, rain = np.diff(annual["MAT"])[0], 100 * (annual["MAP"][1] / annual["MAP"][0] - 1)
    for today in (climatena, annual):
        found = shifted(today, warming, rain, latitude=54.8)
        for name in (*DAILY[:3], "DD1040", "NFFD", "FFP", "bFFP", "eFFP", "PAS"):
            (start, end), got = annual[name], found[name][0]
            assert got - start == pytest.approx(end - start, rel=0.35), name


@pytest.mark.parametrize(("warming", "rain"), [(0, 0), (2, -10), (-3, 30), (15, -90)])
def test_all_of_climatena_s_variables_stay_possible_and_add_up(climatena, warming, rain):
    found = shifted(climatena, warming, rain)
    for name, values in found.items():
        assert ((values >= known(name).low) & (values <= known(name).high)).all(), name
        assert warming or (values == climatena[name]).all()
    for name in ("DD_0", "DD5", "DD_18", "DD18", "NFFD", "PAS", "Eref", "CMD", "FFP"):
        assert ((found[name] != climatena[name]) == bool(warming)).any(), name
    for name in ("DD5", "DD_0", "NFFD", "Eref", "CMD"):
        for parts in (months_of(name), [f"{name}_{s}" for s in ("wt", "sp", "sm", "at")]):
            assert sum(found[n] for n in parts) == pytest.approx(found[name], rel=0.05, abs=12)
    assert found["eFFP"] - found["bFFP"] == pytest.approx(
        found["FFP"], abs=20 if warming > 9 else 3
    )


def test_only_aridity_has_no_rule():
    rows = [row for row in resource_rows("environment.csv") if row["group"] == "climate"]
    assert [row["name"] for row in rows if not known(row["name"]).shift] == ["aridity"]


def test_a_year_without_frost_stays_so_and_vapour_and_pet_rise():
    today = {"bio1": [26.0], "bio2": [8.0], "bio4": [150.0], "FFP": [365.0], "NFFD": [365.0]}
    today |= {"DD_0": [0.0], "vapr": [2.5], "pet": [1500.0]}
    for warming in (-2, 2):
        found = shifted(today, warming, 0, latitude=15.0)
        assert [found[n][0] for n in ("FFP", "NFFD", "DD_0")] == pytest.approx([365, 365, 0], abs=1)
    assert found["vapr"] == pytest.approx(2.5 * 3.78 / 3.36, rel=0.002)  # at 28 and 26 °C
    assert found["pet"] == pytest.approx(1500 * 45.8 / 43.8, rel=0.003)


def test_each_row_goes_by_the_variables_that_it_has():
    values = {"MAT": [5, 5, np.nan], "TD": [20, np.nan, 20], "bio4": [np.nan, 738.5, np.nan]}
    cycle = AnnualCycle.of({n: np.array(v) for n, v in values.items()}, np.array([50, -50, 50]))
    np.testing.assert_allclose(cycle.mean[[0, 6]], [[-5, 15, np.nan], [15, -5, np.nan]], atol=0.01)
    assert np.isnan(cycle.rain).all() and np.isnan(cycle.daily_range).all()


@pytest.mark.parametrize(
    ("today", "latitude", "cause"),
    [
        ({"DD5": [1200.0], "MAT": [4.0]}, 50, "too little .* 'DD5'"),
        ({"CMD": [90.0], "MAT": [4.0], "TD": [20.0], "MAP": [700.0]}, 50, "too little .* 'CMD'"),
        ({"Eref": [600.0], "MAT": [4.0], "TD": [20.0]}, np.nan, "'Eref'.* positions"),
        ({"aridity": [1.2]}, 50, "'aridity' has several definitions"),
        ({"bio1": [153.0]}, 50, "'bio1' has values such as 153"),
        ({"temperature": [288.0]}, 50, "not in °C"),
    ],
)
def test_what_cannot_be_shifted_stops_the_run(today, latitude, cause):
    with pytest.raises(InputError, match=cause):
        shifted(today, 2, -10, latitude=latitude)


@pytest.mark.parametrize(
    "advised", [("MAT", "TD", "MAP", "Eref"), ("bio1", "bio2", "bio4", "bio12")]
)
def test_the_advised_variables_say_enough_of_the_year_to_shift_any_other(advised):
    today = climate(MEAN_C - 8, RANGE_C, RAIN_MM / 2, 28.0)
    later = climate(MEAN_C - 6, RANGE_C, RAIN_MM / 2 * 0.9, 28.0)
    for name in today:
        found = shifted({n: today[n] for n in (*advised, name)}, 2, -10, [name], 28.0)
        assert found[name] == pytest.approx(later[name], rel=0.25), name


def test_climate_under_a_name_of_the_user_s_is_not_left_at_today_s_value():
    refuse_own_climate(["drainage", "terrain", "temperature", "x"], [Variable("x", "other")])
    for name, joined in (("mean_temp", []), ("年均温", []), ("x", [Variable("x", "climate")])):
        with pytest.raises(InputError, match=f"'{name}' seems to be a climate variable"):
            refuse_own_climate([name], joined)


def test_a_shift_that_the_model_cannot_feel_is_warned_of():
    events = []
    with listening(events.append):
        found = shifted({"DD5": [900.0], "MAP": [800.0], "bio4": [700.0]}, 0, -10)
        shifted({"MAP": [800.0]}, 2, -10)
    assert [values[0] for values in found.values()] == pytest.approx([900, 720, 700])
    (warning,) = (event.text for event in events if event.kind == "warning")
    assert warning.startswith("--warming changes none")


def test_lists_and_negative_numbers_pair_up():
    given = ["stand-risk", "--stands", "s", "--model", "m", "--output", "o"]
    options = build_parser().parse_args([*given, "--rain-change", "-10,-20", "--warming", "-.5"])
    assert FutureClimate.of(options).shifts == ((-0.5, -10), (-0.5, -20))
    assert FutureClimate(warming="1,2", rain_change=[0, -5]).shifts == ((1, 0), (2, -5))
    assert FutureClimate(warming=0).has_future and not FutureClimate().has_future
    with pytest.raises(InputError, match="3 values and --rain-change has 2"):
        FutureClimate(warming="1,2,3", rain_change="1,2")
    with pytest.raises(InputError, match="has its own warming"):
        FutureClimate(warming=1, future_climate="folder")
