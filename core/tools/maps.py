"""The tool that prints the results."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..feedback import Listener
from ..options.environment import DemSource
from ..options.field_names import UNIT_NAMES
from ..options.parameters import Encoding, FolderOutput, option
from .common import LanguageOption
from .declaration import Tool

PDF = "maps.pdf"
PROJECT = "maps.qgz"
WORKBOOK = "hectares.xlsx"
VISITS = "stands_to_visit.csv"
GPX, KML = "stands_to_visit.gpx", "stands_to_visit.kml"
USUAL_VISITS = 50


@dataclass(frozen=True)
class MakeMaps(Encoding, DemSource, LanguageOption, Tool):
    """Print the results of an assessment: a summary page, then a page for each township or other
    unit, with site quality, mortality risk, forest types and the stands to visit first.

    It writes a PDF, a QGIS project with the editable layouts, a workbook of hectares and a ranked
    list of stands to visit. A DEM is needed only to add relief to results that were made without
    one. This tool runs in QGIS and qgis_process alone.

    Given the output of Plan planting, it maps the species for today and for the future climate.
    """

    name = "make-maps"
    title = "Make maps"
    group = "Maps"
    tags = ("atlas", "layout", "pdf", "print", "priority", "workbook", "township")
    up_front = (
        *("results", "boundaries", "roads", "villages", "village_name"),
        *("unit", "area_name", "visits", "language", "output"),
    )

    results: Path = option(
        "file",
        "Results",
        "The results.gpkg of an assessment, or the output of Plan planting.",
        required=True,
        extension="gpkg",
    )
    unit: str | None = option(
        "text",
        "Field of units",
        "The stands' field that names their township or other unit; each gets a page. Left out, "
        "that of the assessment or one such as township. With none, the whole area is one unit.",
        known=UNIT_NAMES,
    )
    area_name: str | None = option(
        "text",
        "Name of the area",
        "Printed at the head of every page. Left out, that of the assessment.",
    )
    boundaries: Path | None = option(
        "table", "Boundaries", "Your own polygons or lines to draw on the maps, in any CRS."
    )
    roads: Path | None = option("table", "Roads", "Lines to draw on the maps, in any CRS.")
    villages: Path | None = option(
        "table", "Villages", "Points or polygons to mark and name on the maps, in any CRS."
    )
    village_name: str | None = option(
        "field",
        "Name of a village",
        "The villages' field to label them with. Left out, one such as name.",
        parent="villages",
        known=(
            *("village_name", "村名", "name", "名称", "地名", "village", "村", "zldwmc", "xzqmc"),
            *("nom", "nombre", "название"),
        ),
    )
    visits: int | None = option(
        "integer",
        "Number of stands to visit",
        "How many stands the crews can visit. Left out, 50, or a twentieth of the stands if that "
        "is fewer.",
        minimum=1,
        maximum=100_000,
    )
    output: Path = option(
        "folder_out",
        "Output folder",
        "It gets maps.pdf, maps.qgz with its data, hectares.xlsx and stands_to_visit.csv, "
        "which also comes as GPX and KML.",
        required=True,
        holds=(
            FolderOutput("pdf", "file", "Printed maps", PDF),
            FolderOutput("project", "file", "QGIS project", PROJECT),
            FolderOutput("workbook", "file", "Workbook of hectares", WORKBOOK),
            FolderOutput("visits", "file", "Stands to visit", VISITS),
            FolderOutput("gpx", "file", "Stands to visit (GPX)", GPX),
            FolderOutput("kml", "file", "Stands to visit (KML)", KML),
        ),
    )

    def run(self, listener: Listener | None = None) -> dict[str, Any]:
        raise needs_qgis()


def needs_qgis() -> InputError:
    return InputError(
        "make-maps needs QGIS, which draws the pages. Choose 'Make maps' in its Processing "
        "toolbox, or run: {command}",
        command="qgis_process run silvasite:makemaps -- RESULTS=out/results.gpkg OUTPUT=maps",
    )
