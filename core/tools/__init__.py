"""Every tool's declaration. From Python: `SiteForm(stands="in.gpkg", output="out.gpkg").run()`."""

from __future__ import annotations

from .declaration import Tool
from .demo import DemoData
from .environment import JoinEnvironment
from .forest_types import ForestTypes
from .site_form import SiteForm
from .stands import CheckStands

_IN_ORDER: tuple[type[Tool], ...] = (
    CheckStands,
    JoinEnvironment,
    ForestTypes,
    SiteForm,
    DemoData,
)
TOOLS = {tool.name: tool for tool in _IN_ORDER}

__all__ = ["TOOLS", "CheckStands", "DemoData", "ForestTypes", "JoinEnvironment", "SiteForm"]
