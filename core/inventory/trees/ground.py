"""A plot's slope and aspect, read by the rules of a stand's."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from msgspec import structs

from ...arrays import Floats
from ...io.table import Table
from ...options.stands import SiteCodes
from ..site_fields import SECTORS, SiteSchema
from ..site_units import SiteField, are_signed, degrees_to_percent, measured, with_labels

_STEEPEST_PCT = 500


def infer_ground(table: Table, *, known: Collection[str] = ()) -> SiteSchema:
    """Judge how slope and aspect are written, unless that is `known`."""
    facts = [fact for fact in ("aspect_class", "slope") if fact not in known]
    return SiteSchema.infer(table, SiteCodes(), facts)


def named_slope(table: Table, field: str, unit: str) -> SiteField:
    """A field's name or a preset gives its `unit`, unless its domain's labels have another."""
    return with_labels(table, "slope", SiteField(field, "numbers", unit=unit))


def named_aspect(table: Table, field: str) -> SiteField:
    found = with_labels(table, "aspect_class", SiteField(field, "compass degrees"))
    numbers = found.ranges or table.is_numeric(field)
    return structs.replace(
        found, signed=numbers and are_signed(measured(table, "aspect_class", found))
    )


def slope_pct(table: Table, ground: SiteSchema) -> Floats | None:
    if (source := ground.facts.get("slope")) is None:
        return None
    if source.unit == "percent":  # as written, with no round trip through degrees
        values = measured(table, "slope", source)
    else:
        values = degrees_to_percent(ground.read(table, "slope").astype(float))
    return np.where((values < 0) | (values > _STEEPEST_PCT), np.nan, values)


def aspect_deg(table: Table, ground: SiteSchema) -> Floats | None:
    """Return degrees from north, or -1 for level ground. A class gives its middle."""
    if (source := ground.facts.get("aspect_class")) is None:
        return None
    if source.coding == "compass degrees":
        return ground.compass_degrees(table)
    classes = ground.read(table, "aspect_class")
    return np.select([classes == name for name in SECTORS[:9]], [*range(0, 360, 45), -1], np.nan)
