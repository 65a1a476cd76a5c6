"""Writes the features that QGIS shows for a layer to a GeoPackage or CSV file."""

from __future__ import annotations

import re
from pathlib import Path

from qgis.core import (
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeedback,
    QgsValueMapFieldFormatter,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..core.errors import InputError
from ..core.glossary import free_name
from ..core.i18n import tr
from ..core.io.domains import Domain, save_domains
from ..plugin.processes import Cancelled


class LayerExport:
    """Made in the main thread, which owns the layer; `write` may be called in any."""

    def __init__(
        self,
        layer: QgsVectorLayer,
        source: QgsProcessingFeatureSource,
        context: QgsProcessingContext,
        *,
        selected: bool,
    ) -> None:
        self._name = layer.name()
        self._source = source
        self._domains = value_maps(layer)
        self._transforms = context.transformContext()
        self._id_field = _id_field(layer)
        self._keys = [k for k in layer.primaryKeyAttributes() if layer.fields().at(k).isNumeric()]
        self._fields = QgsFields()
        self._codes = _codes_read_as_numbers(layer)
        for place, field in enumerate(source.fields()):
            self._fields.append(self._codes[place][0] if place in self._codes else field)
        self._request = QgsFeatureRequest()
        if selected:  # a selection is a set, which has no order
            self._request.addOrderBy("$id")
            if not layer.selectedFeatureCount():
                raise InputError(
                    "No feature of {layer} is selected. Select some, or untick 'Selected features "
                    "only'.",
                    layer=layer.name(),
                )

    def write(self, path: Path, feedback: QgsProcessingFeedback) -> None:
        feedback.setProgressText(tr("Reading {layer}", layer=self._name))
        writer = self._writer(path)
        # The core mends or flags a bad shape; Processing's own check would stop or drop the stand.
        unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
        try:
            for feature in self._source.getFeatures(self._request, unchecked):
                if feedback.isCanceled():
                    raise Cancelled
                for place in self._keys if feature.id() < 0 else ():
                    if isinstance(feature.attribute(place), str):  # unsaved: "Autogenerate"
                        feature.setAttribute(place, None)
                for place, (_, texts) in self._codes.items():
                    feature.setAttribute(place, texts.get(feature.id()))
                if not writer.addFeature(feature):
                    raise self._failure(writer.errorMessage())
        finally:
            del writer  # closes the file
        save_domains(path, "features", self._domains)

    def _writer(self, path: Path) -> QgsVectorFileWriter:
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.fileEncoding = "UTF-8"
        kind = self._source.wkbType()
        if path.suffix == ".csv":
            options.driverName, kind = "CSV", QgsWkbTypes.Type.NoGeometry
            options.layerOptions = ["WRITE_BOM=YES"]  # or --encoding would apply to it
        else:
            options.driverName, options.layerName = "GPKG", "features"
            shape_field = free_name("geom", self._fields.names())
            options.layerOptions = [
                f"FID={self._id_field}",
                f"GEOMETRY_NAME={shape_field}",
                "SPATIAL_INDEX=NO",
            ]
        writer = QgsVectorFileWriter.create(
            str(path), self._fields, kind, self._source.sourceCrs(), self._transforms, options
        )
        if writer.hasError() != QgsVectorFileWriter.WriterError.NoError:
            raise self._failure(writer.errorMessage())
        return writer

    def _failure(self, cause: str) -> InputError:
        return InputError(
            "The layer {layer} cannot be handed over for calculation: {cause}. Correct the value "
            "or rename the field that is at fault, and check that the disk is not full.",
            layer=self._name,
            cause=cause,
        )


def value_maps(layer: QgsVectorLayer) -> dict[str, Domain]:
    """Return the fields' value maps, among which QGIS counts a file's own coded domains."""
    domains: dict[str, Domain] = {}
    for place, field in enumerate(layer.fields()):
        widget = layer.editorWidgetSetup(place)
        if widget.type() == "ValueMap" and (listed := widget.config().get("map")):
            parts = listed if isinstance(listed, list) else [listed]  # older projects have one map
            pairs = ((str(code), str(label)) for part in parts for label, code in part.items())
            null = QgsValueMapFieldFormatter.NULL_VALUE
            domains[field.name()] = {code: label for code, label in pairs if code != null}
    return domains


def _id_field(layer: QgsVectorLayer) -> str:
    """Return a GeoPackage's own id field. Any other `fid` may repeat, so it stays a plain field."""
    keys = layer.primaryKeyAttributes()
    if layer.storageType() == "GPKG" and keys and not layer.isModified():
        return layer.fields().at(keys[0]).name()
    return free_name("fid", layer.fields().names())


def _codes_read_as_numbers(layer: QgsVectorLayer) -> dict[int, tuple[QgsField, dict[int, str]]]:
    """Find the columns of a delimited text layer in which QGIS took `007` for 7.

    Return, for the place of each, a text field and the file's own text for each feature id.
    """
    if layer.providerType() != "delimitedtext":
        return {}
    address = re.sub(r"&(detectTypes|field|subset)=[^&]*", "", layer.source())
    plain = QgsVectorLayer(address + "&detectTypes=no", "", "delimitedtext")
    codes = {}
    for place, field in enumerate(plain.fields()):
        if layer.fields().at(place).isNumeric() and any(
            re.fullmatch(r"0\d+", str(text)) for text in plain.uniqueValues(place)
        ):
            codes[place] = field, {row.id(): row[place] for row in plain.getFeatures()}
    return codes
