"""The Silvasite branch of the Processing toolbox."""

from __future__ import annotations

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..core.files.staging import TABLE_DRIVERS
from ..core.glossary import version
from ..core.tools import TOOLS
from ..plugin.speech import follow_qgis
from ..plugin.tools import InstallDependencies
from .algorithm import ICONS, ToolAlgorithm
from .install import InstallAlgorithm

_TABLE_FORMATS = [suffix.lstrip(".") for suffix in TABLE_DRIVERS]


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "silvasite"

    def name(self) -> str:
        return "Silvasite"

    def versionInfo(self) -> str:
        return version()

    def svgIconPath(self) -> str:
        return str(ICONS / "silvasite.svg")

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def loadAlgorithms(self) -> None:
        follow_qgis()
        for tool in TOOLS.values():
            self.addAlgorithm(ToolAlgorithm(tool))
        self.addAlgorithm(InstallAlgorithm(InstallDependencies))

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return _TABLE_FORMATS

    def supportedOutputTableExtensions(self) -> list[str]:
        return _TABLE_FORMATS

    def defaultVectorFileExtension(self, hasGeometry: bool = True) -> str:
        return "gpkg"

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif"]
