"""Land that is not forest gets a status and no advice."""

import geopandas
import numpy as np
import pandas as pd
import pytest

import silvasite
from silvasite import InputError, SilvasiteWarning, read_stands
from silvasite.core.tools import TOOLS
from support import shared


def not_forest(fields, **options):
    return (read_stands(pd.DataFrame(fields), **options).status == "not_forest").tolist()


@pytest.mark.parametrize(
    ("field", "forest", "other"),
    [
        ("land_use", ["Forest", "clear-cut", "rocky pine", None], ["Lakes", "Built-up area"]),
        ("Land Cover", ["burnt"], ["open water", "bare_rock", "Agricultural land"]),
        ("DI_LEI", ["0111", "0141", "0161", "0162", "0171"], ["0210", "0230", "0240", "0251"]),
        ("地类", ["乔木林地", "采伐迹地", "其它宜林地"], ["水域", "210 耕地", "建设用地"]),
        ("DLBM", ["0301", "0307"], ["0101", "1101"]),
        (
            "DLBM",
            ["0301K", "0306"],
            ["1102", "1103", "1104A", "1006", "0601", "0702", "05H1", "09"],
        ),
        ("DLBM", ["030100"], ["110400", "010100"]),
        ("DLBM", ["0301"] * 4 + ["9901", "9902"], ["1104"]),
        ("DLMC", ["可调整乔木林地"], ["养殖坑塘", "可调整果园", "工业用地"]),
        ("категория земель", ["вырубка", "гарь"], ["Болото", "озеро", "сенокос"]),
        ("COND_STATUS_CD", [1, 5], [2, 3, 4]),
        ("BCLCS_LEVEL_5", ["DE", "BU", "ES"], ["LA", "RZ", "BR"]),
        ("land_cover", [111, 112, 211, 230, 311, 312], []),
        ("land_type", [110, 200, 210, 310, 410], []),
        ("dl", [111, 230], []),
    ],
)
@pytest.mark.filterwarnings("ignore:.*too few of its codes")
def test_classes_are_read_only_by_a_list_that_fits(field, forest, other):
    assert not_forest({field: forest + other}) == [False] * len(forest) + [True] * len(other)


def test_the_field_and_its_codes_can_be_given_or_turned_off():
    codes = pd.DataFrame(
        {"fact": "land_class", "class": ["lake", "forest"], "codes": ["7|8", "field"]}
    )
    table = {"kind": ["7", "field", "rock"], "land_use": "lake"}
    assert not_forest(table, land_class="kind", site_codes=codes) == [True, False, True]
    off = read_stands(pd.DataFrame(table), land_class="none")
    assert read_stands(off).status.tolist() == ["ok"] * 3
    with pytest.raises(InputError, match="no known land class: 7"):
        not_forest({"kind": [7]}, land_class="kind")


def test_a_stand_overrules_a_field_but_not_a_lake():
    table = pd.DataFrame(
        {"land_use": ["pasture", "pasture", "lake", "lake"], "dbh": [20, 20, 20, 0]}
        | {"height": [15, 15, 15, 0], "ba_m2ha": [25, 1, 25, 0], "composition": "6松4栎"}
    )
    with pytest.warns(SilvasiteWarning, match="water, rock or built land: 1, first in row 3"):
        stands = read_stands(table)
    assert stands.status.tolist() == ["trees_on_open_land"] + ["not_forest"] * 3
    assert stands.stand_dbh_cm.notna().tolist() == [True, False, False, False]
    assert stands.filter(like="share_").sum(axis=1).tolist() == [10, 0, 0, 0]
    assert read_stands(stands).status.equals(stands.status)


@pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")
def test_real_inventories_have_their_lakes_and_fields():
    mapped = read_stands(shared("data/bc_vri_k3z/stands.gpkg"))
    assert (mapped.status == "not_forest").equals(mapped.BCLCS_LEVEL_2 == "W")
    plots = read_stands(shared("data/china_forestat/plot_1.csv"))
    assert plots.status.str.contains("not_forest").equals(plots.land_type >= 180)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")
def test_no_model_advises_on_a_lake_in_memory_or_in_partitions(county, tmp_path):
    stands = geopandas.read_file(county / "stands.gpkg").iloc[:400]
    lake = np.arange(400) % 40 == 39
    stands.assign(use=np.where(lake, "lake", "forest")).to_file(tmp_path / "s.gpkg")
    inputs = {"stands": tmp_path / "s.gpkg", "land_class": "use", "dem": county / "dem.tif"}
    models = {"trees": county / "trees.csv", "site_model": "svm", "mortality_model": "glm"}
    TOOLS["assess"](**inputs, **models, output=tmp_path / "a").run()
    saved = {"saved_models": tmp_path / "a", "partition_size": 150}
    TOOLS["assess"](**inputs, **saved, output=tmp_path / "b").run()
    results = {"site_quality": ["forest_type", "site_grade", "pred_grade", "p_grade1"]}
    for run in "ab":
        for name, fields in (results | {"mortality_risk": ["annual_mortality"]}).items():
            layer = geopandas.read_file(tmp_path / run / "results.gpkg", layer=name)
            assert (layer.status == "not_forest").tolist() == lake.tolist()
            assert layer.loc[lake, fields].isna().all(axis=None)
    # The status alone carries it to the next tool, which is not told of the field.
    layer = geopandas.read_file(tmp_path / "a/results.gpkg", layer="site_quality")
    grades = silvasite.load_model(tmp_path / "a/site_quality.silva").predict(layer, planting=True)
    assert (grades.grade_status[lake] == "not_forest").all()
    assert grades[lake].drop(columns="grade_status").isna().all(axis=None)


def test_own_codes_and_maxima_are_read_in_the_encoding_given(tmp_path):
    files = {
        "stands": "kind,forest_type,qmd,stems_ha\nłąka,dąb,25,500\nlas,dąb,25,500\n",
        "site_codes": "fact,class,codes\nland_class,not_forest,łąka\nland_class,forest,las\n",
        "maxima": "forest_type,max_sdi,unit,source\ndąb,1000,ha,A test\n",
    }
    paths = {name: tmp_path / f"{name}.csv" for name in files}
    for name, text in files.items():
        paths[name].write_bytes(text.encode("cp1250"))
    output = tmp_path / "out.csv"
    TOOLS["crowding"](**paths, land_class="kind", encoding="cp1250", output=output).run()
    found = pd.read_csv(output)
    assert (found.status[0], found.relative_density[1]) == ("not_forest", pytest.approx(0.5))
