"""Parameters that say where a stand table keeps its facts."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .declaration import Options, option


@dataclass(frozen=True)
class StandsInput(Options):
    stands: Path = option(
        "table", "Stands", "A layer or table with one row for each stand.", required=True
    )
