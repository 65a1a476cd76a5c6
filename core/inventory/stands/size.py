"""How large a stand's trees are and how many it has, in centimetres, metres and hectares."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from ...arrays import Bools, Floats
from ...feedback import note, warn
from ...io.table import Table
from ...methods.stands import StandSize, quadratic_dbh
from ...methods.trees.competition import basal_area_m2
from ...options.parameters import OFF
from ...options.stands import SizeFields
from ...results import Result
from ..fields import optional_field
from ..missing import read_dbh_or_height, read_positive
from ..mixed_units import OddParts
from ..schema import require_fields
from ..units import (
    ASSUMED,
    GIVEN,
    SIZES,
    USUAL,
    WHOLE_STAND,
    conversion_text,
    to_standard,
    unit_reason,
)
from .size_fields import STANDARD_DBH_KIND, STANDARD_SIZES, choose_pair, with_standard_columns
from .size_limits import drop_impossible, drop_odd_parts, odd_parts, odd_volumes
from .size_units import size_units, unconfirmed
from .stocking import basal_area_of
from .whole_stands import find_totals, for_a_hectare, has_hectares, is_believable, unitless_area

_DROPPING = (
    "impossible_size",
    "impossible_stocking",
    "impossible_age",
    "mixed_units",
    "mixed_stocking",
    "mixed_volume",
)
_AMOUNTS = ("stems", "basal_area", "age", "volume")


class SizeSchema(msgspec.Struct, frozen=True):
    """The field of each size that the table has. A `derived` DBH is from basal area and stems."""

    fields: dict[str, str]
    dbh_kind: str
    units: dict[str, str]
    derived: bool = False
    reasons: dict[str, str] = {}  # for each unit; see `unit_reason`
    odd_sizes: OddParts | None = None
    odd_stocking: OddParts | None = None
    odd_volumes: OddParts | None = None
    area: str | None = None  # a field that names no unit, and was found to hold hectares

    @property
    def has_pair(self) -> bool:
        return "height" in self.fields and ("dbh" in self.fields or self.derived)

    @classmethod
    def infer(cls, table: Table, options: SizeFields) -> SizeSchema:
        if STANDARD_DBH_KIND in table:
            options = with_standard_columns(table, SizeFields.of(options))
        found = {name: optional_field(table, options, name) for name in _AMOUNTS}
        derivable = bool(found["stems"] and found["basal_area"])
        found["dbh"], found["height"], kind = choose_pair(table, options, derivable=derivable)
        fields = {name: field for name, field in found.items() if field}
        if derived := derivable and not found["dbh"] and kind == "quadratic":
            note(
                "{table}: DBH is the quadratic mean, from '{basal_area}' and '{stems}'.",
                table=table.name,
                basal_area=found["basal_area"],
                stems=found["stems"],
            )
        elif options.dbh_kind != "auto":
            kind = options.dbh_kind
        values = _read_values(table, fields)
        totals = find_totals(table, fields, values, options)
        area = unitless_area(table) if totals else None
        values |= for_a_hectare(table, {name: values[name] for name in totals}, area)
        divided: dict[str, Any] = {f"{name}_unit": "ha" for name in totals}
        units = size_units(
            table, fields, values, replace(options, **divided), kind, derived=derived
        )
        values = _in_standard_units(values, units, derived=derived)
        for name in totals:
            units[name] = WHOLE_STAND
            if not has_hectares(table, name, fields[name], values, area):
                unused: dict[str, Any] = {name: OFF}
                return cls.infer(table, replace(options, **unused))
        for name in totals:
            if getattr(options, f"{name}_unit") == "auto":
                warn("{problem}", problem=conversion_text(table, fields[name], name, WHOLE_STAND))
        reasons = {
            name: unit_reason(fields[name], getattr(options, f"{name}_unit"), unit)
            for name, unit in units.items()
            if name in fields
        }
        given = {name for name in reasons if reasons[name] == GIVEN}
        if "volume" in fields.keys() - given and not is_believable(table, fields["volume"], values):
            del fields["volume"], units["volume"], reasons["volume"]
        reasons = reasons | {n: ASSUMED for n in unconfirmed(values) if reasons.get(n) == USUAL}
        sizes, stocking = odd_parts(table, fields, values, given)
        checked = "volume" in fields.keys() - given
        volumes = odd_volumes(table, fields, values, sizes, stocking) if checked else None
        return cls(fields, kind, units, derived, reasons, sizes, stocking, volumes, area)

    def read(self, table: Table) -> tuple[StandSize, Result]:
        """Return the stands' sizes, without those that cannot be true, and the status of those."""
        require_fields(table, filter(None, [self.area]))
        values = _read_values(table, self.fields)
        totals = {name: values[name] for name, unit in self.units.items() if unit == WHOLE_STAND}
        values |= for_a_hectare(table, totals, self.area)
        values = _in_standard_units(values, self.units, derived=self.derived)
        doubts = drop_odd_parts(table, values, self.odd_sizes, "mixed_units")
        doubts |= drop_odd_parts(table, values, self.odd_stocking, "mixed_stocking")
        doubts |= drop_odd_parts(table, values, self.odd_volumes, "mixed_volume")
        doubts |= drop_impossible(table, values, self.dbh_kind)
        if "zero_as_missing" in table.status_codes:  # an earlier audit's, which may be mended now
            unsized = np.isnan(values["dbh"] + values["height"])
            doubts |= Result(flags={"zero_as_missing": table.flagged("zero_as_missing") & unsized})
        if STANDARD_SIZES["height"] in self.fields.values():  # keep the first reading's reasons
            doubts |= Result(flags={code: table.flagged(code) for code in _DROPPING})
        dbh, stems, basal_area = values["dbh"], values["stems"], values["basal_area"]
        if self.dbh_kind == "quadratic":
            stems = np.where(np.isnan(stems), basal_area / basal_area_m2(dbh), stems)
            basal_area = basal_area_of(values)
        amounts = stems, basal_area, values["age"], values["volume"]
        return StandSize(dbh, values["height"], self.dbh_kind, *amounts, self.fields), doubts


def _read_values(table: Table, fields: dict[str, str]) -> dict[str, Floats]:
    sizes = {name: read_dbh_or_height(table, fields.get(name)) for name in SIZES}
    return sizes | {name: read_positive(table, fields.get(name)) for name in _AMOUNTS}


def _in_standard_units(
    values: dict[str, Floats], units: dict[str, str], *, derived: bool
) -> dict[str, Floats]:
    values = values | {name: to_standard(values[name], name, unit) for name, unit in units.items()}
    if derived:
        values["dbh"] = quadratic_dbh(values["basal_area"], values["stems"])
    return values


def coded_sizes(table: Table, schema: SizeSchema) -> Bools:
    """Mark the stands with 0 or a code such as -9999 for DBH or height."""
    coded = np.zeros(len(table), bool)
    for field in filter(None, map(schema.fields.get, SIZES)):
        coded |= np.isnan(read_dbh_or_height(table, field)) & ~np.isnan(table.numbers(field))
    return coded
