"""Runs a tool: checks its paths, calls its job, and publishes all the outputs or none."""

from __future__ import annotations

import importlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import mapping
from .errors import InputError
from .feedback import Event, Listener, keeping_warning_filters, listening, stage, using
from .i18n import terms
from .io.formats import refuse_missing
from .io.staging import Outputs
from .options.parameters import INPUT_KINDS, OUTPUT_KINDS, Parameter
from .reports.blocks import Report, as_json
from .tools.common import Analysis
from .tools.declaration import Tool


def run(
    tool: Tool, listener: Listener | None = None, originals: Sequence[Path] = (), mark: str = ""
) -> dict[str, Any]:
    """Run `tool` and return its summary.

    `originals` are files that its inputs were exported from; they are protected as inputs are.
    `mark` is left with the drafts, so that whoever kills the run can remove them.
    """
    with tool.in_language(), using(terms, terms.get() or {}), keeping_warning_filters():
        return _run(tool, listener, originals, mark)


def _run(
    tool: Tool, listener: Listener | None, originals: Sequence[Path], mark: str
) -> dict[str, Any]:
    remarks: list[Event] = []
    done = 0.0

    def hear(event: Event) -> None:
        nonlocal done
        if event.kind in ("note", "warning"):
            if event in remarks:
                return
            remarks.append(event)
        else:  # each loop of a stage counts from the stage's start
            done = max(done, event.fraction)
            event = replace(event, fraction=done)
        if listener:
            listener(event)

    try:
        protected = [*originals, *_input_files(tool)]
        with listening(hear), Outputs(protected, mark) as outputs:
            tool = mapping.apply_mapping(tool) if isinstance(tool, Analysis) else tool
            _reserve(tool, outputs)
            job = importlib.import_module(".jobs." + tool.name.replace("-", "_"), __package__)
            with stage(0.0, 0.9):
                report: Report = job.run(tool, outputs)
            summary = as_json(
                {
                    "tool": tool.name,
                    **report.summary,
                    "notes": [event.text for event in remarks if event.kind == "note"],
                    "warnings": [event.text for event in remarks if event.kind == "warning"],
                }
            )
            with stage(0.9, 1.0):
                if isinstance(tool, Analysis):
                    _write_report(tool, report, summary, remarks, outputs)
    except OSError as error:
        raise InputError(
            "A file could not be read or written: {cause}. Check that it is not open in another "
            "program, that you may read and write there and that the disk is not full.",
            cause=error,
        ) from error
    return dict(summary)


def _write_report(
    tool: Analysis,
    report: Report,
    summary: dict[str, Any],
    remarks: list[Event],
    outputs: Outputs,
) -> None:
    if tool.save_mapping:
        matched = {name: found for event in remarks[::-1] for name, found in event.matched.items()}
        mapping.write_mapping(tool, matched, outputs.draft(tool.save_mapping))
    for path in _places(tool.summary, report.folder, "summary.json"):
        text = json.dumps(summary, indent=2, ensure_ascii=False)
        outputs.draft(path).write_text(text + "\n", encoding="utf-8")
    if paths := _places(tool.report, report.folder, "report.html"):
        from .reports.page import render

        page = render(
            tool.title,
            report.sections(),
            summary["notes"],
            summary["warnings"],
            report.heading,
            report.byline,
        )
        for path in paths:
            outputs.draft(path).write_text(page, encoding="utf-8")


def _places(named: Path | None, folder: Path | None, name: str) -> list[Path]:
    """An output folder always gets its own copy, or an earlier run's would pass for it."""
    paths = filter(None, [named, folder and folder / name])
    return list({path.resolve(): path for path in paths}.values())


def _paths(tool: Tool, kinds: tuple[str, ...]) -> Iterator[tuple[Parameter, Path]]:
    for name, parameter in tool.parameters().items():
        if parameter.kind in kinds and (value := getattr(tool, name)):
            yield from ((parameter, p) for p in (value if isinstance(value, tuple) else [value]))


def _input_files(tool: Tool) -> Iterator[Path]:
    """Yield every input, with the files that would be read from those that are folders."""
    for parameter, path in _paths(tool, INPUT_KINDS):
        refuse_missing(parameter.flag, path)
        if path.is_dir() and parameter.kind in ("raster", "sources"):
            from .inventory.environment.climateap import find_tables
            from .io.rasters import find_rasters

            yield from (Path(raster.address) for raster in find_rasters(path) if not raster.zipped)
            yield from (*find_tables(path), *path.rglob("*.zip"), *path.rglob("*.adf"))
        else:
            yield path
            yield from path.glob("*.silva" if parameter.kind == "folder" else "*")


def _reserve(tool: Tool, outputs: Outputs) -> None:
    for parameter, path in _paths(tool, OUTPUT_KINDS):
        outputs.reserve(path, parameter.kind)
        for held in parameter.holds:
            # A whole GeoPackage may hold an input too, so it is claimed by its layers.
            if held.kind == "layer" or not (held.kind == "folder" or held.path.endswith(".gpkg")):
                outputs.claim(path / held.path)
