"""The round trip through ClimateAP, with synthetic answers, and the join to plots."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from geodata import box, join, layer, raster
from scipy.special import expit

from silvasite import read_stands
from silvasite.core.errors import InputError
from silvasite.core.feedback import listening
from silvasite.core.inventory.environment.join import join_trees
from silvasite.core.inventory.trees.reading import Trees
from silvasite.core.inventory.trees.schema import TreeSchema
from silvasite.core.io.reading import read_table
from silvasite.core.options.environment import EnvironmentSources, PlotLocation
from silvasite.core.options.trees import TreeFields
from silvasite.core.tools import ClimateapRequest, FitMortality, SummarisePlots
from support import shared

SHAPES = [box(100, 300), box(1100, 1300), box(2100, 2300)]
TREES = """plot,lon,lat,year1,year2
a,119.5,28.01,2001,2003
b,119.51,28.01,2002,2005
a,119.5,28.01,2003,2005
b,,,2004,2007
c,,,2001,2003
"""


@pytest.fixture
def dem(tmp_path):
    return raster(tmp_path / "dem.tif", [[100, 500, 900]] * 2)


def request(folder, **options):
    ClimateapRequest(output=folder / "request.csv", **options).run()
    return pd.read_csv(folder / "request.csv")


def answer(asked, years=None):
    """Stand in for ClimateAP: it is 1 degree colder for each 100 m, and 1 warmer each year."""
    table = asked.set_axis(["ID1", "ID2", "Latitude", "Longitude", "Elevation"], axis=1)
    table = table.assign(MAT=20.5 - table.Elevation / 100, MAP=1500, **{"DD<18": 900, "DD>18": 700})
    if years:
        table = pd.concat([table.assign(Year=year, MAT=table.MAT + year - 2000) for year in years])
    return table


def saved(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


def test_the_request_is_in_the_program_s_format(tmp_path, dem):
    crescent = box(0, 900, 100, 900).difference(box(100, 900, 200, 800))
    stands = layer(tmp_path / "s.gpkg", [crescent, None, SHAPES[1], box(5000, 5100)])
    asked = request(tmp_path, stands=stands, dem=dem)
    data = (tmp_path / "request.csv").read_bytes()
    assert data.startswith(b"ID1,ID2,lat,long,el\r\n1,")
    assert data.count(b"\r\n") == data.count(b"\n") == 4
    assert asked.el.tolist() == ["100", "500", "."]
    points = geopandas.GeoSeries(shapely.points(asked.long, asked.lat), crs=4326).to_crs(4549)
    assert crescent.contains(points[0])
    assert points[1].distance(SHAPES[1].centroid) < 1


def test_answers_find_their_stands_after_sorting_and_filtering(tmp_path, dem):
    table = answer(request(tmp_path, stands=layer(tmp_path / "s.gpkg", SHAPES), dem=dem))
    table.Longitude *= -1
    climate = saved(table[::-1], tmp_path / "out.csv")
    joined = join(tmp_path, [SHAPES[2], box(500, 600), SHAPES[0]], climate=climate)
    np.testing.assert_allclose(joined.MAT, [11.5, np.nan, 19.5])
    assert (joined.DD_18[0], joined.DD18[0]) == (900, 700)
    assert joined.status.tolist() == ["ok", "no_climate", "ok"]


def test_stands_at_one_position_keep_their_own_elevations(tmp_path):
    stands = layer(tmp_path / "s.gpkg", [SHAPES[0]] * 2, elev=[100, 900])
    climate = saved(answer(request(tmp_path, stands=stands)), tmp_path / "out.csv")
    assert join(tmp_path, stands=stands, climate=climate).MAT.tolist() == [19.5, 11.5]


def test_tables_saved_in_other_ways_give_the_same_result(tmp_path, dem):
    stands = layer(tmp_path / "s.gpkg", SHAPES)
    table = answer(request(tmp_path, stands=stands, dem=dem))
    text = table.to_csv(index=False)
    table.to_excel(tmp_path / "book.xlsx", index=False, startrow=2)
    (tmp_path / "title.csv").write_text("气候数据 1961-1990\n\n" + text, encoding="utf-8")
    (tmp_path / "padded.csv").write_text(text.replace(",", " , ") + text.replace(",", " , "))
    (tmp_path / "folder").mkdir()
    saved(table[:1], tmp_path / "folder/part1.csv")
    saved(table[1:], tmp_path / "folder/part2.csv")
    (tmp_path / "request.csv").rename(tmp_path / "folder/request.csv")
    for climate in [
        saved(table, tmp_path / "semicolons.csv", sep=";", decimal=","),
        saved(table, tmp_path / "tabs.txt", sep="\t", encoding="utf-16"),
        saved(table.rename(columns=str.lower), tmp_path / "lower.csv", encoding="utf-8-sig"),
        *(tmp_path / name for name in ("book.xlsx", "title.csv", "padded.csv", "folder")),
    ]:
        assert join(tmp_path, stands=stands, climate=climate).MAT.tolist() == [19.5, 15.5, 11.5]


def test_the_user_s_own_identifiers(tmp_path, dem):
    stands = layer(tmp_path / "s.gpkg", SHAPES, age=[1, 2, 3], number=["003", "001", "002"])
    table = answer(request(tmp_path, stands=stands, dem=dem)).assign(ID1=[3, 1, 2], ID2="Lishui")
    climate = saved(table, tmp_path / "out.csv")
    assert join(tmp_path, stands=stands, climate=climate).MAT.tolist() == [19.5, 15.5, 11.5]

    (tmp_path / "s.csv").write_text("number,age\n2,1\n3,2\n")
    with pytest.raises(InputError, match="--climate-key"):
        join(tmp_path, stands=tmp_path / "s.csv", climate=climate)
    keyed = join(tmp_path, stands=tmp_path / "s.csv", climate=climate, climate_key="number")
    assert keyed.MAT.tolist() == [11.5, 19.5]


def test_wrong_tables_are_refused(tmp_path, dem):
    stands = layer(tmp_path / "s.gpkg", SHAPES)
    asked = request(tmp_path, stands=stands, dem=dem)
    table = answer(asked)
    warmer = table.assign(MAT=table.MAT + 2)
    cases = {
        "not its input": [asked],
        "No row": [table.assign(ID2=5, Latitude=40)],
        "several rows": [pd.concat([table, warmer])],
        "one period": [table, warmer],
        "MAT would be 195": [table.assign(MAT=table.MAT * 10)],
        "no field ID1": [table.drop(columns=["ID1", "ID2"])],
        "outside the area": [asked.assign(MAT=-9999)],
    }
    for message, tables in cases.items():
        climate = [saved(part, tmp_path / f"{at}.csv") for at, part in enumerate(tables)]
        with pytest.raises(InputError, match=message):
            join(tmp_path, stands=stands, climate=climate)


def test_missing_and_impossible_rows_are_flagged(tmp_path, dem):
    table = answer(request(tmp_path, stands=layer(tmp_path / "s.gpkg", SHAPES), dem=dem))
    table = table.assign(MCMT=[-16.4, -9999, 2], EMT=[-8.4, -9999, -9], MAR=-9999)
    joined = join(tmp_path, SHAPES, climate=saved(table, tmp_path / "out.csv"))
    assert joined.status.tolist() == ["doubtful_climate", "no_climate", "ok"]
    assert np.isnan(joined.EMT[1])


def test_a_real_climatena_table(tmp_path):
    climate = shared("data/climatena_output/xyz_Normal_1961_1990MSY.csv")
    places = shapely.points([-120.326, -127.153], [50.681, 54.785])
    stands = layer(tmp_path / "s.gpkg", places, 4326, town=["Kamloops", "Smithers"])
    joined = join(tmp_path, stands=stands, climate=climate)
    assert joined[["MAT", "DD_18", "DD18", "Tmax_sm", "PPT01"]].iloc[1].tolist() == [
        3.6,
        5260,
        22,
        20.4,
        54,
    ]
    assert joined.PPT_May_Oct.tolist() == [141, 267]
    assert (joined.status.tolist(), joined.attrs["warnings"]) == (["ok", "ok"], [])


def join_to_plots(path, location, **sources):
    table = read_table(path)
    trees = Trees(table, TreeSchema.infer(table, TreeFields()), location)
    return join_trees(trees, EnvironmentSources(**sources)).table


def test_a_time_series_is_averaged_over_each_row_s_own_years(tmp_path, dem):
    (tmp_path / "trees.csv").write_text(TREES)
    stands = layer(tmp_path / "s.gpkg", SHAPES)
    asked = request(tmp_path, stands=stands, trees=tmp_path / "trees.csv", dem=dem)
    assert asked.el.tolist() == [100, 500, 900, 100, 500]
    climate = saved(answer(asked, range(2001, 2006)), tmp_path / "series.csv")
    trees = join_to_plots(tmp_path / "trees.csv", PlotLocation(), climate=climate)
    np.testing.assert_allclose(trees.numbers("MAT"), [21.5, 19, 23.5, 20, np.nan])
    assert trees.numbers("climate_cover").tolist() == [1, 1, 1, 0.5, 0]
    assert trees.flagged("part_climate").tolist() == [False, False, False, True, False]
    assert join(tmp_path, stands=stands, climate=climate).MAT.tolist() == [22.5, 18.5, 14.5]
    earlier = pd.read_csv(tmp_path / "trees.csv").assign(year1=1990, year2=1995)
    earlier.to_csv(tmp_path / "earlier.csv", index=False)
    with pytest.raises(InputError, match="none of the years"):
        join_to_plots(tmp_path / "earlier.csv", PlotLocation(), climate=climate)
    saved(answer(asked, range(1990, 1996)), climate)
    trees = join_to_plots(tmp_path / "earlier.csv", PlotLocation(), climate=climate)
    assert trees.numbers("MAT")[0] == 12


def test_a_fit_averages_a_time_series_between_the_named_years(tmp_path, dem):
    """Mean MAT is 21.5 in 2001-2003 and 25.5 in 2004-2008, when a tenth and a half die."""
    late = np.repeat([False, True], 200)
    trees = pd.DataFrame({"plot": np.arange(400) // 20, "lon": 119.5, "lat": 28.01})
    trees["desde"], trees["hasta"] = np.where(late, 2004, 2001), np.where(late, 2008, 2003)
    trees["dead"] = 1 * (np.arange(400) % 10 < np.where(late, 5, 1))
    file = saved(trees, tmp_path / "trees.csv")
    series = answer(request(tmp_path, trees=file, dem=dem), range(2001, 2011))
    with listening((events := []).append):
        join_to_plots(file, PlotLocation(), climate=saved(series, tmp_path / "series.csv"))
    assert "Name them with --first-year and --last-year" in str(events)
    found = FitMortality(
        trees=file,
        climate=saved(series, tmp_path / "series.csv"),
        first_year="desde",
        last_year="hasta",
        model="glm",
        predictors="MAT",
        output=tmp_path / "m.silva",
    ).run()
    intercept, slope = (term["estimate"] for term in found["coefficients"].values())
    assert expit(intercept + slope * np.array([21.5, 25.5])) == pytest.approx([0.1, 0.5], abs=1e-4)


def test_plots_are_placed_by_coordinates_or_by_a_layer(tmp_path, dem):
    (tmp_path / "trees.csv").write_text(TREES)
    (tmp_path / "plots.csv").write_text("plot,e,n\nb,451500,3099500\na,450500,3099500\n")
    plots = layer(tmp_path / "plots.gpkg", [*SHAPES, SHAPES[2]], plot_id=["a", "b", "x", "a"])
    for location in [
        PlotLocation(),
        PlotLocation(plots=plots),
        PlotLocation(
            plots=tmp_path / "plots.csv", longitude="e", latitude="n", coordinate_crs="EPSG:4549"
        ),
    ]:
        trees = join_to_plots(tmp_path / "trees.csv", location, dem=dem)
        np.testing.assert_allclose(trees.numbers("dem_elev"), [100, 500, 100, 500, np.nan])
        assert trees.flagged("no_geometry").tolist() == [False] * 4 + [True]


def test_plots_without_a_usable_position_are_refused(tmp_path, dem):
    for text, message in {
        "plot,dbh\na,12\n": "--longitude",
        "plot,lon,lat\na,450819,3098542\n": "swapped",
    }.items():
        (tmp_path / "trees.csv").write_text(text)
        with pytest.raises(InputError, match=message):
            join_to_plots(tmp_path / "trees.csv", PlotLocation(), dem=dem)


@pytest.mark.parametrize(
    ("option", "file", "places"),
    [
        ("stands", "bc_vri_k3z/stands.gpkg", 317),
        ("stands", "ifn_barcelona/plot_stands_ifn3.gpkg", 2960),
        ("trees", "fia_rhode_island/trees_tidy.csv", 115),
    ],
)
def test_requests_for_real_inventories(tmp_path, option, file, places):
    asked = request(tmp_path, **{option: shared(f"data/{file}")})
    assert asked.ID1.tolist() == list(range(1, places + 1))
    assert asked.lat.between(40, 52).all()


@pytest.mark.parametrize("key", [None, "number"])
def test_a_streamed_layer_finds_the_few_stands_that_its_sample_lacks(tmp_path, monkeypatch, key):
    monkeypatch.setattr("silvasite.core.jobs.working_copy.SAMPLE_STANDS", 5)
    shapes = [box(20 * n, 20 * n + 20) for n in range(120)]
    stands = layer(tmp_path / "s.gpkg", shapes, number=np.arange(120) + 1)
    table = answer(request(tmp_path, stands=stands).assign(el=100))[31:32]
    climate = saved(table.assign(ID2="x") if key else table, tmp_path / "out.csv")
    joined = join(tmp_path, stands=stands, climate=climate, climate_key=key, partition_size=100)
    assert joined.MAT.dropna().to_dict() == {31: 19.5}


def test_like_named_stands_elsewhere_get_no_climate_unasked(tmp_path, dem):
    stands = layer(tmp_path / "s.gpkg", SHAPES, name=["A1", "A2", "A3"])
    table = answer(request(tmp_path, stands=stands, dem=dem))
    climate = saved(table.assign(ID1=["A1", "A2", "A3"], ID2="x", Latitude=40), tmp_path / "o.csv")
    with pytest.raises(InputError, match=r"coordinates in o\.csv.*--climate-key"):
        join(tmp_path, stands=stands, climate=climate)
    keyed = join(tmp_path, stands=stands, climate=climate, climate_key="name")
    assert keyed.MAT.tolist() == [19.5, 15.5, 11.5]
    saved(answer(request(tmp_path, stands=stands, dem=dem, report=tmp_path / "r.html")), climate)
    assert "give the table that comes back" in (tmp_path / "r.html").read_text("utf-8")
    assert join(tmp_path, stands=stands, climate=climate).MAT.equals(keyed.MAT)


@pytest.mark.parametrize("options", [{}, {"elevation": "elevation_ft"}])
def test_elevations_are_read_as_those_of_stands_are(tmp_path, options):
    stands = layer(tmp_path / "s.gpkg", SHAPES, elevation_ft=[1000, 1100, -9999])
    assert request(tmp_path, stands=stands, **options).el.tolist() == ["305", "335", "."]


def test_fia_elevations_are_converted_from_feet_once(tmp_path):
    folder, stands = shared("data/fia_rhode_island"), tmp_path / "s.gpkg"
    plots = folder / "RI_PLOT.csv"
    SummarisePlots(trees=folder / "RI_TREE.csv", plots=plots, output=stands).run()
    highest = round(0.3048 * pd.read_csv(plots).ELEV.max())
    for source in ({"plots": plots}, {"stands": plots}, {"stands": stands}):
        assert pd.to_numeric(request(tmp_path, **source).el, "coerce").max() == highest
    assert round(read_stands(plots).stand_elevation_m.max()) == highest
