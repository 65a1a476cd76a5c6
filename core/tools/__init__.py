"""Every tool's declaration. From Python: `SiteForm(stands="in.gpkg", output="out.gpkg").run()`."""

from __future__ import annotations

from .declaration import Tool

_IN_ORDER: tuple[type[Tool], ...] = ()
TOOLS = {tool.name: tool for tool in _IN_ORDER}
