"""Joins climate, terrain and other rasters to stands."""

from __future__ import annotations

from ..environment.join import join_environment
from ..feedback import stage
from ..files.staging import Outputs
from ..files.writing import write_table
from ..language import tr
from ..report.blocks import Findings, Section
from ..report.layers import status_grid
from ..stands.reading import read_stands
from ..tools.environment import JoinEnvironment


def run(tool: JoinEnvironment, outputs: Outputs) -> Findings:
    with stage(0, 0.1, "Reading the stands"):
        stands = read_stands(tool, tool.encoding)
    with stage(0.1, 0.8):
        found = join_environment(stands, tool).findings
    with stage(0.8, 1, "Writing the stands"):
        write_table(stands, tool.output, outputs)
    return Findings(
        {**found.summary, "status": stands.status_counts()},
        lambda: [*found.sections(), Section(tr("Status"), [status_grid(stands)])],
    )
