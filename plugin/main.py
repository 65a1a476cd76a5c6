"""The plugin as QGIS sees it: a Processing provider, and a menu where there is a window."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication

from ..processing_algs.provider import Provider


class SilvasitePlugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: Provider | None = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        from .menu import Menu

        self.initProcessing()
        self._menu = Menu(self._iface)

    def unload(self) -> None:
        if hasattr(self, "_menu"):
            self._menu.remove()
        QgsApplication.processingRegistry().removeProvider("silvasite")
        self._provider = None
