"""Describes a raster layer as QGIS shows it, in a VRT that points at the layer's own file."""

from __future__ import annotations

import math
from pathlib import Path
from xml.etree import ElementTree  # nosec B405

from qgis.core import QgsRasterLayer

from ..core.errors import InputError


def is_as_stored(layer: QgsRasterLayer) -> bool:
    provider = layer.dataProvider()
    return layer.crs() == provider.crs() and not any(
        provider.userNoDataValues(band)
        or (provider.sourceHasNoDataValue(band) and not provider.useSourceNoDataValue(band))
        for band in range(1, layer.bandCount() + 1)
    )


def write_vrt(layer: QgsRasterLayer, path: Path) -> None:
    """A band has one no-data value, so each further one takes a VRT over the one before."""
    from osgeo import gdal

    provider, source = layer.dataProvider(), layer.source()
    bands = range(1, layer.bandCount() + 1)
    added = [_added_values(layer, band) for band in bands]
    steps = max(1, *map(len, added))
    for step in range(steps):
        target = path if step == steps - 1 else path.with_suffix(f".{step}.vrt")
        gdal.Translate(str(target), source, format="VRT", outputSRS=layer.crs().toWkt() or None)
        tree = ElementTree.parse(target)  # nosec B314: GDAL has just written it
        for band, element, values in zip(bands, tree.findall("VRTRasterBand"), added):
            own = element.find("NoDataValue")
            if own is not None and not step and not provider.useSourceNoDataValue(band):
                element.remove(own)
            if step < len(values):
                _add_no_data(element, values[step])
        tree.write(target, encoding="utf-8")
        source = str(target)


def _added_values(layer: QgsRasterLayer, band: int) -> list[float]:
    """Return the additional no-data values as the file stores them."""
    provider, values = layer.dataProvider(), []
    for span in provider.userNoDataValues(band):
        if span.min() != span.max():
            raise InputError(
                "The layer {layer} has a range of no-data values. Save it as a GeoTIFF (Export > "
                "Save As) with that range entered under 'No data values', and use that file.",
                layer=layer.name(),
            )
        values.append((span.min() - provider.bandOffset(band)) / (provider.bandScale(band) or 1))
    return values


def _add_no_data(band: ElementTree.Element, value: float) -> None:
    """Make `value` the no-data value, and give it to the cells that had the former one."""
    from osgeo import gdal

    kind = gdal.GetDataTypeByName(band.get("dataType"))
    if "Float" not in band.get("dataType", ""):
        size, signed = gdal.GetDataTypeSize(kind), band.get("dataType", "").startswith("Int")
        lowest = -(2 ** (size - 1)) if signed else 0
        if not (math.isclose(value, round(value)) and lowest <= round(value) < lowest + 2**size):
            return  # no cell can hold it
        value = round(value)
    own = band.find("NoDataValue")
    if own is None:
        own = ElementTree.SubElement(band, "NoDataValue")
    else:
        for source in [*band.findall("SimpleSource"), *band.findall("ComplexSource")]:
            source.tag = "ComplexSource"
            ElementTree.SubElement(source, "NODATA").text = own.text
    own.text = repr(value)
