"""What QGIS and the worker say to each other: one line of JSON for each message.

QGIS imports this module, so it uses the standard library of Python 3.9 alone.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Request:
    tool: str
    arguments: dict[str, Any]
    language: str
    terms: dict[str, str]  # see `language.terms`
    originals: list[str]  # this and `mark`: see `runner.run`
    mark: str


@dataclass(frozen=True)
class Reply:
    """An event of the run, or how it ended.

    The last reply is `done`, an `error` that the user can put right, a library that is `missing`,
    or a `fault` of ours. A worker that ends without one of these has crashed or been killed.
    """

    kind: Literal["progress", "stage", "note", "warning", "done", "error", "missing", "fault"]
    text: str = ""
    fraction: float = 0.0


def as_line(message: Request | Reply) -> bytes:
    return json.dumps(asdict(message), default=str).encode() + b"\n"
