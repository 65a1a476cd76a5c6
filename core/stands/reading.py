"""Opens a tool's stands."""

from __future__ import annotations

from ..files.reading import read_table
from ..files.table import Table
from ..tools.stands import StandsInput


def read_stands(options: StandsInput, encoding: str | None) -> Table:
    return read_table(options.stands, encoding)
