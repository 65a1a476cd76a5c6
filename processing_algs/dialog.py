"""Processing's own dialog, with field pickers that show which field the core will take."""

from __future__ import annotations

from functools import partial
from typing import Any

from processing.gui.ParametersPanel import ParametersPanel
from qgis.core import QgsFieldProxyModel, QgsProcessingParameters, QgsVectorLayer

from ..core.tools.declaration import OFF
from ..core.tools.field_names import PAIRED, suggest_fields

try:
    from processing.gui.AlgorithmDialog import AlgorithmDialog
except ImportError:  # renamed in QGIS 4.2
    from processing.gui.algorithm_widget import AlgorithmWidget as AlgorithmDialog


class Dialog(AlgorithmDialog):
    def getParametersPanel(self, algorithm: Any, parent: Any) -> Panel:
        return Panel(parent, algorithm)


class Panel(ParametersPanel):
    """A suggestion that is left alone is not sent, so the result is that of the command line.

    One that the user clears turns the field off.
    """

    def __init__(self, parent: Any, algorithm: Any) -> None:
        self._suggested: dict[str, str] = {}
        super().__init__(parent, algorithm)
        self._tool = algorithm.tool
        for name, parameter in self._tool.parameters().items():
            if parameter.kind == "table":
                self.wrappers[name.upper()].widgetValueHasChanged.connect(partial(self._fill, name))
                self._fill(name)
        for name, partner in (PAIRED, PAIRED[::-1]):
            if name.upper() in self.wrappers:
                picker = self.wrappers[name.upper()].wrappedWidget()
                picker.activated.connect(partial(self._withdraw, partner.upper()))

    def createProcessingParameters(self, *flags: Any) -> dict[str, Any]:
        values = super().createProcessingParameters(*flags)
        for name, field in self._suggested.items():
            chosen = self.wrappers[name].parameterValue()
            values[name] = None if chosen == field else chosen or OFF
        return values

    def setParameters(self, values: dict[str, Any]) -> None:
        super().setParameters(values)
        for name, field in self._suggested.items():
            if name in values and not values[name]:
                self.wrappers[name].setParameterValue(field, self.processing_context)

    def _fill(self, table: str, *_: object) -> None:
        layer = self._layer(table.upper())
        suggestions = suggest_fields(self._tool, table, layer.fields().names()) if layer else {}
        for name, parameter in self._tool.parameters().items():
            if parameter.parent != table or parameter.kind != "field":
                continue
            wrapper = self.wrappers[name.upper()]
            picker, field = wrapper.wrappedWidget(), suggestions.get(name)
            if layer and parameter.numeric:
                # QGIS reads every column of a CSV file as text, and a number may be kept as text.
                stored = [f.name() for f in layer.fields() if f.isNumeric()]
                numbers_only = stored and (field is None or field in stored)
                filters = QgsFieldProxyModel.Filter
                picker.setFilters(filters.Numeric if numbers_only else filters.AllTypes)
            was_suggested = self._suggested.pop(name.upper(), None)
            if wrapper.parameterValue() in (None, "", was_suggested):
                picker.setField(field or "")
            if field:
                self._suggested[name.upper()] = field

    def _withdraw(self, name: str, *_: object) -> None:
        """Take back the suggested half of a pair once the user has chosen the other half."""
        if self.wrappers[name].parameterValue() == self._suggested.pop(name, None):
            self.wrappers[name].wrappedWidget().setField("")

    def _layer(self, name: str) -> QgsVectorLayer | None:
        wrapper = self.wrappers[name]
        value = wrapper.parameterValue()
        return QgsProcessingParameters.parameterAsVectorLayer(
            wrapper.parameterDefinition(), getattr(value, "source", value), self.processing_context
        )
