"""Reads stands, types them and writes them."""

from __future__ import annotations

from ..errors import InputError
from ..files.models import load_model, save_model
from ..files.staging import Outputs
from ..files.writing import write_table
from ..report.blocks import Findings
from ..site.forest_types import assign_types
from ..site.legends import type_legend
from ..site.type_key import Typing
from ..stands.reading import read_stands
from ..tools.forest_types import ForestTypes


def run(tool: ForestTypes, outputs: Outputs) -> Findings:
    if tool.typing and tool.two_way_table:
        raise InputError(
            "The two-way table belongs to a new typing. Leave out --two-way-table or --typing."
        )
    saved = load_model(tool.typing, Typing) if tool.typing else None
    stands = read_stands(tool, tool.encoding)
    two_way = outputs.draft(tool.two_way_table) if tool.two_way_table else None
    typing, findings = assign_types(stands, tool, saved, two_way_table=two_way)
    write_table(stands, tool.output, outputs, [type_legend(stands)])
    if tool.save_typing:
        save_model(typing, outputs.draft(tool.save_typing))
    return findings
