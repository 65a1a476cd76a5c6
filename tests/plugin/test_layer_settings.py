"""No-data values, CRSs, encodings and value maps that are set in QGIS reach the core."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from silvasite.core.io.reading import read_table

pytestmark = pytest.mark.slow


def hand_over(folder):
    from osgeo import gdal, ogr

    from silvasite.core.errors import InputError
    from silvasite.processing_algs.inputs import Inputs

    (Path(folder) / "exports").mkdir()
    context, paths = QgsProcessingContext(), {}
    inputs = Inputs(context, Path(folder) / "exports")

    dem = QgsRasterLayer(folder + "/dem.tif", "dem")
    dem.setCrs(QgsCoordinateReferenceSystem("EPSG:32649"))
    dem.dataProvider().setUserNoDataValue(1, [QgsRasterRange(n, n) for n in (0, 1e9, 7)])
    paths["added"] = inputs._source(dem)
    dem = QgsRasterLayer(folder + "/dem.tif", "dem")
    dem.dataProvider().setUseSourceNoDataValue(1, False)
    paths["off"] = inputs._source(dem)

    def refused_then_saved(name, layer, no_data=()):
        """Do what Export > Save As does, which applies only the no-data values entered there."""
        try:
            inputs._source(layer)
        except InputError as error:
            paths[name + " said"] = str(error)
        pipe, nuller, provider = QgsRasterPipe(), QgsRasterNuller(), layer.dataProvider()
        nuller.setNoData(1, no_data)
        pipe.set(provider.clone())
        pipe.insert(1, nuller)
        grid = (4, 1, provider.extent(), layer.crs(), context.transformContext())
        QgsRasterFileWriter(file := f"{folder}/{name}.tif").writeRaster(pipe, *grid)
        paths[name] = inputs._source(QgsRasterLayer(file, name))

    dem = QgsRasterLayer(folder + "/dem.tif", "dem")
    formula = QgsRasterDataProvider.VirtualRasterParameters()
    formula.crs, formula.extent, formula.width, formula.height = dem.crs(), dem.extent(), 4, 1
    source = QgsRasterDataProvider.VirtualRasterInputLayers()
    source.name, source.uri, source.provider = "dem", dem.source(), "gdal"
    formula.formula, formula.rInputLayers = '"dem@1" * 2', [source]
    address = QgsRasterDataProvider.encodeVirtualRasterProviderUri(formula)
    refused_then_saved("virtual", QgsRasterLayer(address, "twice", "virtualraster"))
    dem.dataProvider().setUserNoDataValue(1, low := [QgsRasterRange(0, 10)])
    refused_then_saved("range", dem, low)

    address = f"file://{folder}/t.csv?type=csv&geomType=none&encoding=windows-1250"
    layers = {"delimited": QgsVectorLayer(address, "t", "delimitedtext")}
    for kind in ("csv", "shp"):
        layers[kind] = QgsVectorLayer(f"{folder}/t.{kind}", "t")
        layers[kind].setProviderEncoding("windows-1250")
    layers["mapped"] = QgsVectorLayer(folder + "/t.gpkg", "t")
    widget = QgsEditorWidgetSetup("ValueMap", {"map": [{"north": "2"}, {"east": "4"}]})
    layers["mapped"].setEditorWidgetSetup(layers["mapped"].fields().indexOf("aspect"), widget)

    base = gdal.GetDriverByName("OpenFileGDB").Create(folder + "/t.gdb", 0, 0, 0, gdal.GDT_Unknown)
    codes = {"2": "north", "4": "east"}
    base.AddFieldDomain(ogr.CreateCodedFieldDomain("d", "", ogr.OFTInteger, ogr.OFSTNone, codes))
    table, field = (
        base.CreateLayer("t", geom_type=ogr.wkbNone),
        ogr.FieldDefn("aspect", ogr.OFTInteger),
    )
    field.SetDomainName("d")
    table.CreateField(field)
    for code in (2, 4):
        row = ogr.Feature(table.GetLayerDefn())
        row["aspect"] = code
        table.CreateFeature(row)
    del table, base
    layers["domain"] = QgsVectorLayer(folder + "/t.gdb", "t")

    paths.update({name: inputs._source(layer) for name, layer in layers.items()})
    inputs.export(QgsProcessingFeedback())
    return paths | {"geodatabase": folder + "/t.gdb"}


def test_a_layers_settings_reach_the_core(qgis, tmp_path):
    grid = {"width": 4, "height": 1, "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 31e5)}
    grid |= {"count": 1, "dtype": "int16", "crs": 32650, "nodata": 255}
    with rasterio.open(tmp_path / "dem.tif", "w", **grid) as file:
        file.write(np.array([[0, 7, 255, 800]]), 1)
    table = pd.DataFrame({"place": ["Żółć", "Łąka"], "aspect": [2, 4]})
    table.to_csv(tmp_path / "t.csv", index=False, encoding="cp1250")
    layer = geopandas.GeoDataFrame(table, geometry=[shapely.Point(20, 52)] * 2, crs=4326)
    layer.to_file(tmp_path / "t.gpkg")
    layer.to_file(tmp_path / "t.shp", encoding="cp1250")
    (tmp_path / "t.cpg").unlink()

    paths = qgis.call(hand_over, tmp_path)
    with rasterio.open(paths["added"]) as added, rasterio.open(paths["off"]) as off:
        assert added.read(1, masked=True).tolist() == [[None, None, None, 800]]
        assert added.crs.to_epsg() == 32649
        assert off.read(1, masked=True).tolist() == [[0, 7, 255, 800]]
    assert "is not a raster file" in paths["virtual said"]
    assert "under 'No data values'" in paths["range said"]
    with rasterio.open(paths["virtual"]) as virtual, rasterio.open(paths["range"]) as ranged:
        assert np.ma.masked_invalid(virtual.read(1)).tolist() == [[0, 14, None, 1600]]
        assert ranged.read(1, masked=True).tolist() == [[None, None, None, 800]]
    for name in ("delimited", "csv", "shp"):
        assert read_table(Path(paths[name])).texts("place").tolist() == ["Żółć", "Łąka"], name
    for name in ("mapped", "domain", "geodatabase"):
        assert read_table(Path(paths[name])).texts("aspect").tolist() == ["north", "east"], name
