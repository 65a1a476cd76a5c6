"""Makes the project and the PDF from what the worker left in a folder."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsFeedback, QgsProject, QgsReferencedRectangle

from ...core.errors import InputError
from ...core.i18n import tr
from ...core.reports.maps.plan import PLAN, Plan
from ...core.tools.maps import PDF, PROJECT
from .pdf_export import export_pdf
from .print_layouts import PrintLayouts
from .project_layers import ProjectLayers
from .text import lacks_font_for


def draw_maps(folder: Path, feedback: QgsFeedback) -> list[str]:
    """Write the project and the PDF into `folder`, and return any warnings.

    The user's open project is not touched.
    """
    plan, project = Plan.read(folder / PLAN), QgsProject()
    try:
        project.setTitle(plan.area_name or tr("Silvasite maps"))
        project.setFileName(str(folder / PROJECT))
        project.writeEntryBool("Paths", "/Absolute", False)
        layers = ProjectLayers(project, folder, plan)
        project.setCrs(layers.coverage.crs())
        whole = QgsReferencedRectangle(layers.coverage.extent().scaled(1.05), project.crs())
        project.viewSettings().setDefaultViewExtent(whole)
        builder = PrintLayouts(project, layers, plan)
        layouts = [builder.summary(), builder.atlas()]
        if not project.write():
            raise InputError(
                "{file} cannot be written: {cause}", file=PROJECT, cause=project.error()
            )
        stand_width_m = 0 if plan.mostly_dots else plan.stand_width_m
        export_pdf(layouts, layers, folder / PDF, stand_width_m, feedback)
    finally:
        project.clear()  # closes the files, which Windows could not move otherwise
    no_font = tr(
        "No font for Chinese is installed, so it is printed as boxes. Install one, such as "
        "fonts-noto-cjk on Linux, restart QGIS and make the maps again."
    )
    return [no_font] if lacks_font_for(repr(plan)) else []
