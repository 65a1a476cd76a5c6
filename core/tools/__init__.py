"""Every tool's declaration. From Python: `SiteForm(stands="in.gpkg", output="out.gpkg").run()`."""

from __future__ import annotations

from .declaration import Tool
from .demo import DemoData
from .stands import CheckStands

_IN_ORDER: tuple[type[Tool], ...] = (
    CheckStands,
    DemoData,
)
TOOLS = {tool.name: tool for tool in _IN_ORDER}

__all__ = ["TOOLS", "CheckStands", "DemoData"]
