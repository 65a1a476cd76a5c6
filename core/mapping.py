"""A saved mapping: which of a user's fields holds what, for any tool to use again."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any

from .errors import InputError, listing
from .feedback import note
from .options.parameters import Parameter
from .tools.common import Analysis
from .tools.declaration import Tool

FORMAT, VERSION = "silvasite-mapping", 1
Choices = dict[str, Any]


def _mapped(tool: Tool) -> dict[str, Parameter]:
    """Return the options that describe a table. Predictors are a choice of each analysis."""
    return {n: p for n, p in tool.parameters().items() if p.parent and "predictors" not in n}


def apply_mapping(tool: Analysis) -> Analysis:
    """Fill the options that were left out from the tool's `mapping`, if it has one."""
    if not (path := tool.mapping):
        return tool
    saved = _load(path)
    taken = {
        name: saved[name]
        for name, parameter in _mapped(tool).items()
        if name in saved and getattr(tool, name) == parameter.default
    }
    if taken:
        shown = (f"{name} = {value}" for name, value in taken.items())
        note("From {file}: {options}.", file=path.name, options=listing(shown, most=40))
    return dataclasses.replace(tool, **taken)


def _load(path: Path) -> Choices:
    import msgspec

    class Saved(msgspec.Struct):
        format: str
        version: int
        options: dict[str, str | float | list[str]]

    try:
        saved = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Saved)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(
            "{file} is not a field mapping: {cause}. Leave out --mapping, and write one with "
            "--save-mapping.",
            file=path.name,
            cause=error,
        ) from error
    if saved.format != FORMAT or saved.version > VERSION:
        raise InputError(
            "{file} is not a field mapping that this version of Silvasite can read. Update "
            "Silvasite, or leave out --mapping and write a new one with --save-mapping.",
            file=path.name,
        )
    return {n: str(v) if isinstance(v, float) else v for n, v in saved.options.items()}


def write_mapping(tool: Analysis, matched: Choices, path: Path) -> None:
    """Write the options that the run was given, and those that it found for itself."""
    given = {n: getattr(tool, n) for n, p in _mapped(tool).items() if getattr(tool, n) != p.default}
    # Options of other tools pass through, so that one file can gather those of a whole job.
    earlier = _load(tool.mapping) if tool.mapping else {}
    options = dict(sorted({**matched, **earlier, **given}.items()))
    saved = {"format": FORMAT, "version": VERSION, "options": options}
    path.write_text(json.dumps(saved, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
