"""Every tool's declaration. From Python: `SiteForm(stands="in.gpkg", output="out.gpkg").run()`."""

from __future__ import annotations

from .declaration import Tool
from .demo import DemoData

_IN_ORDER: tuple[type[Tool], ...] = (DemoData,)
TOOLS = {tool.name: tool for tool in _IN_ORDER}

__all__ = ["TOOLS", "DemoData"]
