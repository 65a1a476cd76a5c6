import pytest
from hypothesis import settings

pytest.register_assert_rewrite("advice", "tree_advice")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def county(tmp_path_factory):
    """A small synthetic county: stands.gpkg, trees.csv, climate/ and dem.tif. Do not write here.

    It has no fire or outbreak, so every model can find its laws.
    """
    from silvasite.core.tools import TOOLS

    folder = tmp_path_factory.mktemp("county")
    TOOLS["demo-data"](stands=1500, trees=20_000, events=False, seed=1, output=folder).run()
    return folder


@pytest.fixture
def qgis(tmp_path_factory):
    """A real QGIS with a clean profile that holds this checkout as its plugin."""
    from real_qgis import Qgis

    return Qgis(tmp_path_factory.mktemp("qgis"))
