"""A table's own climate, made warmer, and wetter or drier."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...crs import WGS84, reproject_or_nan
from ...errors import InputError, listing
from ...feedback import note, warn
from ...i18n import tr
from ...io.table import Table
from ...methods.environment.shifting import PresentClimate, feels, is_evidence
from ...methods.environment.variables import Variable, describe, known
from ...options.environment import Shift
from ..missing import read_numbers
from ..plot_positions import places_of
from ..predictors import field_for, refuse_lacking

_SOUNDS_LIKE_CLIMATE = re.compile(
    r"(?<![a-z])(temp(erature)?|rain(fall)?|precip[a-z]*|frost|snow|evapo[a-z]*|drought|gdd|vpd)"
    r"(?![a-z])|气温|温度|均温|积温|降水|降雨|蒸发|无霜"
)


@dataclass(frozen=True)
class ClimateShifts:
    """The fields of the `wanted` variables, and of the `evidence` of the year's course."""

    shifts: Sequence[Shift]
    wanted: Mapping[str, str]
    evidence: Mapping[str, str]
    usual_latitude: float  # for rows without a position

    @classmethod
    def infer(
        cls, table: Table, shifts: Sequence[Shift], names: Sequence[str], latitude: Floats
    ) -> tuple[ClimateShifts, list[dict[str, Floats]]]:
        """Return how to shift any rows of the table, and the climates of these."""
        wanted = {name: field for name in names if (field := field_for(table, name))}
        lacking = [name for name in names if name not in wanted]
        refuse_lacking(table.name, lacking, tr("Give --climate to join them, or add the fields."))
        evidence = {
            variable.name: field
            for field in (table.columns if follows_cycle(names) else ())
            if (variable := describe(field)) and is_evidence(variable) and table.is_numeric(field)
        }
        for name, field in (evidence | wanted if any(s.warming for s in shifts) else {}).items():
            _refuse_other_scale(table, field, known(name))
        placed = latitude[np.isfinite(latitude)]
        usual = float(np.median(placed).round()) if len(placed) else np.nan
        schema = cls(shifts, wanted, evidence, usual)
        climates = schema.read(table, latitude)
        for name, field in wanted.items():
            had = np.isfinite(read_numbers(table, field)).any()
            if had and any(np.isnan(climate[name]).all() for climate in climates):
                raise _cannot_shift(table.name, field, known(name))
        _tell(shifts, names)
        return schema, climates

    def read(self, table: Table, latitude: Floats) -> list[dict[str, Floats]]:
        present = PresentClimate(
            {name: read_numbers(table, field) for name, field in self.evidence.items()},
            np.where(np.isnan(latitude), self.usual_latitude, latitude),
        )
        responses = {
            name: present.response(known(name), read_numbers(table, field))
            for name, field in self.wanted.items()
        }
        return [
            {name: moved(warming, 1 + rain / 100) for name, moved in responses.items()}
            for warming, rain in self.shifts
        ]


def follows_cycle(names: Iterable[str]) -> bool:
    return any(known(name).shift == "follows" for name in names)


def latitudes(table: Table, names: Iterable[str]) -> Floats:
    """Return each row's latitude, if it is known and these variables need it."""
    if follows_cycle(names):
        places = places_of(table)
        if (shapes := places.table.geometry or places.table.points) and shapes.crs:
            return reproject_or_nan(shapes.middles, shapes.horizontal_crs, WGS84)[places.of_tree, 1]
    return np.full(len(table), np.nan)


def refuse_own_climate(names: Iterable[str], joined: Iterable[Variable]) -> None:
    """Stop at a climate variable under a name of the user's, which would stay as it is today."""
    own = {variable.name for variable in joined if variable.group == "climate"}
    for name in names:
        by_name = _SOUNDS_LIKE_CLIMATE.search(name.lower())
        if not describe(name) and (by_name or name in own):
            remedy = tr("If it does not change with the climate, give its raster with --rasters.")
            if by_name:
                remedy = tr("If it does not change with the climate, fit it under another name.")
            raise InputError(
                "'{field}' seems to be a climate variable, but its name does not say how --warming "
                "and --rain-change move it. Fit the model without it, or with it under a standard "
                "name such as bio1 or MAP. {remedy}",
                field=name,
                remedy=remedy,
            )


def _refuse_other_scale(table: Table, field: str, variable: Variable) -> None:
    """A field that the user joined may be in tenths, to which degrees cannot be added."""
    limits = variable if variable.unit else known("MAT")
    values = read_numbers(table, field) if variable.shift == "adds" else np.zeros(0)
    odd = values[(values < limits.low) | (values > limits.high)]
    if len(odd) > 0.02 * np.isfinite(values).sum():
        raise InputError(
            "{table}, field '{field}' has values such as {value:g}, which are not in °C, so "
            "--warming cannot be added. Convert the field to °C, and fit the model again.",
            table=table.name,
            field=field,
            value=odd[0],
        )


def _cannot_shift(table: str, field: str, variable: Variable) -> InputError:
    if not variable.shift:
        return InputError(
            "{table}: '{field}' has several definitions, so it cannot be shifted. Fit the model "
            "without it, or give --future-climate instead of --warming and --rain-change.",
            table=table,
            field=field,
        )
    return InputError(
        "{table} says too little of the year's course to shift '{field}'. Join MAT, TD, MAP and "
        "Eref, or bio1, bio2, bio4 and bio12, or monthly values; evaporation also needs the "
        "stands' positions. Or fit the model without it.",
        table=table,
        field=field,
    )


def _tell(shifts: Sequence[Shift], names: Sequence[str]) -> None:
    asked, felt = np.any(shifts, axis=0), np.array([feels(known(name)) for name in names])
    moves = (felt & asked).any(axis=1)
    if moved := [name for name, on in zip(names, moves, strict=True) if on]:
        note(
            "These predictors are shifted, and all others stay: {fields}.",
            fields=listing(moved, 40),
        )
    for option, unfelt in zip(
        ("--warming", "--rain-change"), asked & ~felt.any(axis=0), strict=True
    ):
        if unfelt:
            warn(
                "{option} changes none of the model's climate predictors ({fields}), so the model "
                "cannot show its effect.",
                option=option,
                fields=listing(names),
            )
