"""How a field is coloured. Layer styles, report maps and printed maps share one legend."""

from __future__ import annotations

from dataclasses import dataclass

NO_VALUE_COLOUR = "#d4d4d4"


@dataclass(frozen=True)
class Swatch:
    value: int | str
    label: str
    colour: str


@dataclass(frozen=True)
class Legend:
    """The classes of one field. Rows with any other value, or none, are grey and say `missing`."""

    field: str
    title: str
    swatches: tuple[Swatch, ...]
    missing: str
