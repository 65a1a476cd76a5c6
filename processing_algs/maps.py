"""The algorithm that prints the results: the worker adds up, then QGIS draws."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingMultiStepFeedback,
)

from ..core.errors import InputError
from ..core.files.staging import Outputs
from ..core.language import tr
from ..core.maps.plan import PACKAGE, RELIEF
from ..core.tools.maps import PDF, PROJECT, VISITS, WORKBOOK, MakeMaps
from ..plugin.processes import Cancelled
from ..plugin.worker import run_in_worker
from .algorithm import ToolAlgorithm

_STEPS = 4  # the worker takes the first


class MapsAlgorithm(ToolAlgorithm):
    def flags(self) -> Any:
        # Layouts work in the main thread alone; QGIS's own exports run there too.
        return super().flags() | QgsProcessingAlgorithm.Flag.FlagNoThreading

    def work(
        self, tool: Any, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        inputs = [path for path in (tool.results, tool.dem) if path]
        try:
            with Outputs([path for path in inputs if path.exists()]) as outputs:
                self._draft(tool, outputs, feedback)
        except OSError as error:
            raise InputError(
                "The maps cannot be written to {folder}: {cause}. Close the PDF and the workbook "
                "if they are open, and check that you may write there.",
                folder=tool.output,
                cause=error,
            ) from error

    def _draft(self, tool: MakeMaps, outputs: Outputs, feedback: QgsProcessingFeedback) -> None:
        from ..plugin.maps.project import draw_maps

        outputs.reserve(tool.output, "folder_out")
        names = (PDF, PROJECT, WORKBOOK, VISITS, RELIEF)
        for name in names:
            if (tool.output / name).exists():  # Windows locks what a viewer has open
                (tool.output / name).open("r+b").close()
        # All is made in one folder, so that the project's relative paths hold when it is moved.
        folder = outputs.draft(tool.output / PACKAGE).parent
        steps = QgsProcessingMultiStepFeedback(_STEPS, feedback)
        run_in_worker(replace(tool, output=folder), steps, self.inputs.originals)

        def done(share: float) -> None:
            feedback.setProgress(100 * (1 + (_STEPS - 1) * share) / _STEPS)
            if feedback.isCanceled():
                raise Cancelled

        done(0)
        feedback.setProgressText(tr("Drawing the pages"))
        draw_maps(folder, done)
        for name in names:
            if (folder / name).exists():
                (folder / name).replace(outputs.draft(tool.output / name))
