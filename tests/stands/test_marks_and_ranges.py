"""Marks among shares and site values, ranges with their units, and forests that are no strays."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

import silvasite
from silvasite.core.errors import InputError
from silvasite.core.inventory.positions import PositionSchema
from silvasite.core.inventory.site_fields import SiteSchema
from silvasite.core.io.table import Table
from silvasite.core.options.stands import SiteCodes

pytestmark = pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")
NAN = np.nan


def stands(columns, **options):
    return silvasite.read_stands(pd.DataFrame(columns), **options)


def site(columns, domains=(), **options):
    table = Table(columns, "stands")
    table.domains = dict(domains)
    schema = SiteSchema.infer(table, SiteCodes(**options))
    return {name: schema.read(table, name).tolist() for name in schema.facts}


@pytest.mark.parametrize(("whole", "mark"), [(100, 9999), (100, 999), (10, 999), (10, 99)])
def test_a_mark_is_no_share(whole, mark):
    one, two = [whole / 2] * 4, [whole / 2] * 3 + [mark]
    pairs = stands({"sp1": "Pinus", "sp2": "Quercus", "pct1": one, "pct2": two})
    columns = stands({"a": one, "b": two}, species_columns=["a", "b"])
    assert pairs.status.tolist() == columns.status.tolist() == ["ok"] * 3 + ["bad_composition"]


def test_999_stems_are_a_count():
    found = stands({"a": [400, 999, 730], "b": [120, 50, 0]}, species_columns=["a", "b"])
    assert set(found.status) == {"ok"}


@pytest.mark.parametrize("mark", ["999", "-99", "Unknown"])
def test_a_mark_is_no_class(mark):
    found = stands({"species": ["Pinus", mark], "soil_type": ["podzol", mark]})
    assert len(found.filter(like="share_").columns) == 1
    assert found.stand_soil_type.isna().tolist() == [False, True]


def test_999_is_a_chinese_shrub():
    assert stands({"优势树种": [310, 220, 999]}).filter(like="share_").sum(axis=1).all()


@pytest.mark.parametrize(
    ("columns", "values"),
    [
        ({"坡度": [1, 2, 9, 3, 99]}, [2.5, 10, NAN, 20, NAN]),
        ({"slope": [5, 55, 99, 99, 99]}, [5, 55, NAN, NAN, NAN]),
        ({"slope": ["Flat (0-3°)", "Moderate (3-8°)", "Steep (8-15°)"]}, [1.5, 5.5, 11.5]),
        ({"slope": ["0-5", "6-15", "16-25", "unknown"]}, [2.5, 10.5, 20.5, NAN]),
        ({"slope": ["90-110%", "0"]}, [45, 0]),
        ({"soil_depth": ["<0.4 m", "0.4-0.8 m"]}, [20, 60]),
        ({"海拔": [0, 0, 840, 950]}, [NAN, NAN, 840, 950]),
        ({"海拔": [0, 12, 840]}, [0, 12, 840]),
    ],
)
def test_site_numbers(columns, values):
    assert [*site(columns).values()] == [pytest.approx(values, nan_ok=True)]


def test_unclear_slopes_stop_until_the_unit_is_given():
    columns = {"坡度": [1, 2, 3, 4, 22]}
    with pytest.raises(InputError, match="--slope-unit"):
        site(columns)
    assert site(columns, slope_unit="degrees")["slope"][:2] == [1, 2]
    assert site(columns, slope_unit="classes")["slope"][:2] == [2.5, 10]


def test_a_domain_gives_its_unit():
    domains = {
        "soil_depth_cm": {"1": "<0.4 m", "2": ">0.8 m"},
        "slope": {"1": "0-10%", "2": "90-110%"},
    }
    found = site({"soil_depth_cm": [1, 2], "slope": [2, 2]}, domains)
    assert found == {"slope": pytest.approx([45, 45]), "soil_depth": pytest.approx([20, 80])}


def test_aspects():
    assert site({"aspect": [0, 0, 90], "slope": [0, 9, 9]})["aspect_class"] == ["flat", "N", "E"]
    assert site({"aspect": [-90, -135, 90, -1]})["aspect_class"] == ["W", "SW", "E", "flat"]
    assert site({"aspect": ["338-22°", "158-202°"]})["aspect_class"] == ["N", "S"]
    with pytest.raises(InputError, match="impossible"):
        site({"aspect": [0.1, 1.2, 3.14, 4.7]})


def test_an_impossible_site_value_has_a_status():
    assert stands({"slope": [20] * 20 + [120]}).status.tolist() == ["ok"] * 20 + ["impossible_site"]


@pytest.mark.parametrize("axes", [[0, 1], [1, 0]])
def test_a_forest_across_the_meridian_or_equator_is_no_stray(axes):
    xy = np.column_stack([[2.1] * 20 + [-2.1] * 3, np.linspace(47.8, 48, 23)])[:, axes]
    assert set(stands({"lon": xy[:, 0], "lat": xy[:, 1]}).status) == {"ok"}
    shapes = shapely.buffer(shapely.points(xy[:21]), 0.001)
    layer = geopandas.GeoDataFrame({"id": range(21)}, geometry=shapes, crs=4326)
    assert set(silvasite.read_stands(layer).status) == {"ok"}


def test_a_mended_position_replaces_its_old_code():
    table = Table({"lon": [119.5, 119.6], "lat": [28.0, 28.1]}, "stands")
    doubts = PositionSchema.infer(table).read(table)[1]
    assert doubts.flags["bad_coordinates"].tolist() == [False, False]
