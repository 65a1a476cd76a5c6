"""When a layer streams, what is fitted to its sample, which formats go through, and refusals."""

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pyogrio
import pytest
import shapely

from silvasite.core.errors import InputError
from silvasite.core.jobs import opening, streaming
from silvasite.core.jobs.working_copy import copy_layer
from silvasite.core.tools import TOOLS
from streams import assert_same_layer, both_ways, read
from support import assess_arguments


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(opening, "MAX_IN_MEMORY", 1000)
    monkeypatch.setattr(streaming, "PARTITION_STANDS", 500)


@pytest.mark.slow
def test_a_large_layer_streams_unasked_and_says_what_was_sampled(county, tmp_path, little_memory):
    inputs = assess_arguments(county)
    quick = {"site_model": "svm", "mortality_model": "glm"}
    summary = TOOLS["assess"](**inputs, **quick, output=tmp_path / "fit").run()
    assert summary["streaming"]["fitted_to_sample"] and summary["streaming"]["partitions"] == 3
    assert summary["site_quality"]["stands"] <= summary["streaming"]["sample"] < 800
    assert "auc" in summary["mortality"]["validation"]
    assert "curves" in summary["site_form"]["types"][0]
    (said,) = [text for text in summary["notes"] if "stratified" in text]
    assert said in (tmp_path / "fit/report.html").read_text(encoding="utf-8")
    assert not [text for text in summary["notes"] if "saved" in text]
    # A map of the sample alone would pass for the layer's.
    assert not (tmp_path / "fit/map.html").exists() and "Run web-map" in str(summary["notes"])
    TOOLS["web-map"](results=tmp_path / "fit/results.gpkg", output=tmp_path / "map.html").run()
    assert "1,500 stands" in (tmp_path / "map.html").read_text(encoding="utf-8")

    layer = read(tmp_path / "fit/results.gpkg", "site_quality")
    assert list(layer.stand_id) == list(read(inputs["stands"]).stand_id)
    for grade, total in enumerate(summary["grades"][:3], 1):
        own = layer[layer.site_grade == grade]
        assert (total["stands"], total["hectares"]) == (
            len(own),
            pytest.approx(own.area.sum() / 1e4),
        )
    types = {entry["name"]: entry["stands"] for entry in summary["forest_types"]["types"]}
    assert types == layer.forest_type.value_counts().to_dict()

    # The layers are what the run's own models give in memory.
    del inputs["trees"]
    again = {"saved_models": tmp_path / "fit", "output": tmp_path / "again", "partition_size": 2000}
    assert "streaming" not in TOOLS["assess"](**inputs, **again).run()
    for name in ("site_quality", "mortality_risk"):
        assert_same_layer(
            *(read(tmp_path / run / "results.gpkg", name) for run in ("fit", "again"))
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["forest-types", "site-form"])
def test_a_fit_does_not_depend_on_the_partitions(county, tmp_path, name):
    for size in (200, 900):
        options = {"output": tmp_path / f"{size}.parquet", "report": tmp_path / f"{size}.html"}
        summary = TOOLS[name](stands=county / "stands.gpkg", partition_size=size, **options).run()
        assert summary["stands"] == 1500 and summary["streaming"]["fitted_to_sample"]
    assert_same_layer(read(tmp_path / "200.parquet"), read(tmp_path / "900.parquet"))


def test_the_site_model_is_fitted_to_the_sample(models, tmp_path, little_memory):
    stands = models / "results.gpkg|layername=site_quality"
    summary = TOOLS["fit-site-quality"](
        stands=stands, model="svm", output=tmp_path / "s.silva"
    ).run()
    assert 600 < summary["stands"] < 1000 and summary["validation"]["reliable"]
    assert any("of the 1,500 stands, stratified" in text for text in summary["notes"])


def test_partitions_are_compact_and_the_sample_has_every_region_and_class(tmp_path):
    x, y = np.random.default_rng(1).uniform(0, 50_000, (2, 4000))
    species = ["pine"] * 3999 + ["yew"]
    stands = geopandas.GeoDataFrame({"species": species}, geometry=shapely.points(x, y), crs=32650)
    stands.to_parquet(path := tmp_path / "s.parquet")
    copy, sample = copy_layer(path, TOOLS["site-form"](stands=path, output="-"), 4000, tmp_path)
    cuts = copy.stands.cuts(125)
    parts = [copy.table(copy.stands.between(*cuts[k : k + 2])).index for k in range(32)]
    assert sorted(np.concatenate(parts)) == list(range(4000)) and max(map(len, parts)) == 125
    assert np.median([np.ptp(x[rows]) * np.ptp(y[rows]) for rows in parts]) < 0.1 * 50_000**2
    assert 3999 in sample and 700 <= len(sample) < 710
    # At random, the 22 of each part would vary by 4.
    assert np.std([np.isin(rows, sample).sum() for rows in parts]) < 2.5


def test_a_table_without_shapes_keeps_odd_fields(county, models, tmp_path):
    data = pa.Table.from_pandas(pyogrio.read_dataframe(county / "stands.gpkg", read_geometry=False))
    data = data.append_column("visits", [[[row, 2] for row in range(1500)]])
    data = data.append_column("owner", data["township"].dictionary_encode())
    data = data.append_column("area_ha", [np.arange(1500) / 100])
    pyarrow.parquet.write_table(data, tmp_path / "t.parquet", row_group_size=333)
    options = {"stands": tmp_path / "t.parquet", "typing": models / "typing.silva"}
    summary = TOOLS["forest-types"](
        **options, output=tmp_path / "a.parquet", partition_size=500
    ).run()
    wanted = TOOLS["forest-types"](**options, output=tmp_path / "b.parquet").run()
    one, other = (pyarrow.parquet.read_table(tmp_path / f"{name}.parquet") for name in "ab")
    assert one.to_pydict() == other.to_pydict() and one.schema == other.schema
    assert summary["types"][0]["hectares"] == pytest.approx(wanted["types"][0]["hectares"])


@pytest.mark.parametrize("name", ["s.shp", "s.gdb", "s.geojson", "s.csv"])
def test_any_format_streams_with_its_text_and_earlier_status(county, tmp_path, name):
    stands, path = read(county / "stands.gpkg").reset_index(drop=True)[:900], tmp_path / name
    stands["乡镇"] = np.where(stands.index < 850, "A", "浙江省景宁畲族自治县大漈乡")
    stands["status"] = np.where(stands.index == 777, "no_attributes", "ok")
    stands = stands[["stand_id", "乡镇", "status", "geometry"]]
    if name == "s.csv":
        middles = stands.centroid.to_crs(4326)
        stands.drop(columns="geometry").assign(lon=middles.x, lat=middles.y).to_csv(path)
    else:
        stands.to_file(path, encoding="gbk" if name == "s.shp" else None)
        path.with_suffix(".cpg").unlink(missing_ok=True)
    given = {"stands": path, "climate": county / "climate"}
    for output, size in (("whole.gpkg", None), ("parts.gpkg", 400)):
        tool = TOOLS["join-environment"](**given, output=tmp_path / output, partition_size=size)
        assert ("streaming" in tool.run()) == bool(size)
    whole, parts = (pyogrio.read_arrow(tmp_path / f"{n}.gpkg")[1] for n in ("whole", "parts"))
    assert parts.to_pydict() == whole.to_pydict()
    assert parts["乡镇"].to_pylist() == list(stands.乡镇) and not parts["bio1"].null_count
    assert parts["status"][777].as_py() == "no_attributes"


def test_rare_field_types_reach_a_geopackage(county, tmp_path):
    read(county / "stands.gpkg").reset_index(drop=True).to_parquet(path := tmp_path / "s.parquet")
    data = pyarrow.parquet.read_table(path).append_column("nothing", pa.nulls(1500))
    for name, kind in (("remark", pa.string_view()), ("details", pa.json_())):
        data = data.append_column(name, pa.array(["{}"] * 1500, kind))
    pyarrow.parquet.write_table(data, path)
    given = {"stands": path, "climate": county / "climate"}
    layer, _ = both_ways("join-environment", tmp_path, ".gpkg", 800, **given)
    assert set(layer.remark) == {"{}"} and layer.nothing.isna().all()


def test_one_stand_with_arcs_is_written_as_it_came(county, tmp_path):
    meta, data = pyogrio.read_arrow(county / "stands.gpkg")
    shapes = data.column(data.num_columns - 1).to_pylist()
    x, y = shapely.from_wkb(shapes[-1]).centroid.coords[0]
    ring = np.array([x - 50, y, x + 50, y, x - 50, y]).tobytes()
    shapes[-1] = bytes.fromhex("01 0a000000 01000000 01 08000000 03000000") + ring
    data = data.remove_column(data.num_columns - 1).append_column("geom", [shapes])
    path = tmp_path / "arcs.gpkg"
    pyogrio.write_arrow(data, path, geometry_name="geom", geometry_type="Unknown", crs=meta["crs"])
    layer, _ = both_ways(
        "join-environment", tmp_path, ".gpkg", 500, stands=path, dem=county / "dem.tif"
    )
    assert layer.dem_elev.notna().all()
    assert pyogrio.read_arrow(tmp_path / "parts.gpkg")[1]["geom"].to_pylist() == shapes


def test_a_fault_in_one_partition_leaves_the_old_output(county, tmp_path):
    stands = read(county / "stands.gpkg").reset_index(drop=True)
    stands["mean_h_m"] = stands.mean_h_m.astype("string")
    output = tmp_path / "out.parquet"
    output.write_text("old")
    for row in (1497, 1498, 1499):  # not all of them are in the sample
        stands.assign(mean_h_m=stands.mean_h_m.mask(stands.index == row, "tall")).to_parquet(
            tmp_path / "s.parquet"
        )
        with pytest.raises(InputError, match="'mean_h_m': 'tall' is not a plain number"):
            TOOLS["site-form"](
                stands=tmp_path / "s.parquet", output=output, partition_size=500
            ).run()
    assert output.read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_what_cannot_stream_is_refused_or_held_in_memory(county, tmp_path, little_memory):
    stands, output = county / "stands.gpkg", tmp_path / "out.gpkg"
    two_way = {"two_way_table": tmp_path / "table.txt"}
    for options, named in [
        ({"stands": stands, "output": tmp_path / "out.csv"}, "out.csv"),
        ({"stands": stands, "output": output, **two_way}, "--two-way-table"),
    ]:
        with pytest.raises(InputError, match=f"^{named} cannot be used with --partition-size"):
            TOOLS["forest-types"](**options, partition_size=500).run()
    summary = TOOLS["forest-types"](stands=stands, output=output, **two_way).run()
    assert "held in memory, since --two-way-table" in summary["warnings"][0]
    assert len(read(output, "out")) == 1500
