"""Catches a wrong scale, band order or nodata value by what is possible on Earth."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise

import numpy as np
from rasterio.windows import Window

from ...arrays import Bools, Floats
from ...errors import InputError
from ...feedback import quietly, warn
from ...i18n import tr
from ...io.rasters import Band
from ...methods.environment.monthly import complete, months_of
from ...methods.environment.variables import Variable

_STRAYS = 0.02  # more impossible values than this share are a wrong file, not a few bad cells
_SLACK = 0.51  # for rounding: precipitation is given in whole mm
# Over this distance neither canopy nor crags count, and high mountains slope by about 35°.
_HILLSIDE_M, _STEEPEST_DEGREES = 100, 50
RISING = (
    ("bio6", "bio11", "bio1", "bio10", "bio5"),
    ("bio6", "bio8", "bio5"),
    ("bio6", "bio9", "bio5"),
    ("bio2", "bio7"),
    ("bio14", "bio13", "bio16", "bio12"),
    ("bio14", "bio17", "bio18", "bio16"),
    ("bio17", "bio19", "bio16"),
    ("EMT", "MCMT", "MAT", "MWMT", "EXT"),
    ("MSP", "MAP"),
    *zip(months_of("Tmin"), months_of("Tave"), months_of("Tmax"), strict=True),
)
_TEXT_ORDER = np.argsort([str(month) for month in range(1, 13)])  # 1, 10, 11, 12, 2 …


class RangeCheck:
    """Blanks the impossible values of one variable, and refuses it when they are many."""

    def __init__(self, variable: Variable) -> None:
        self._variable = variable
        self._seen = self._strays = 0
        self._example = np.nan

    def clean(self, values: Floats) -> Floats:
        outside = (values < self._variable.low) | (values > self._variable.high)
        self._seen += values.size - int(np.count_nonzero(np.isnan(values)))
        if outside.any():
            self._strays += int(outside.sum())
            self._example = values[outside][0]
            return np.where(outside, np.nan, values)
        return values

    def conclude(self, sample: Callable[[], Floats] | None = None) -> None:
        """Judge what was cleaned. A `sample` of the whole file can show the fault to be local."""
        if not self._strays:
            return
        v, wrong = self._variable, self._strays > _STRAYS * self._seen
        if wrong and sample and len(values := sample()):
            wrong = bool(np.mean((values < v.low) | (values > v.high)) > _STRAYS)
        facts = {"file": v.source, "field": v.name, "low": v.low, "high": v.high, "unit": v.unit}
        if wrong and v.group == "terrain":
            raise InputError(
                "{file} has heights such as {value:g} m, which no land has. Declare its nodata "
                "value, or give --dem-unit if it is in feet or another unit.",
                file=v.source,
                value=self._example,
            )
        if wrong:
            advice = tr("If it is in another unit, convert it, or declare that unit in the file.")
            if v.tenths:
                advice = tr("If it is in tenths of a degree or kelvins, give --temperature-scale.")
            raise InputError(
                "{file}: {field} would be {value:g} {unit}, but on Earth it lies between {low:g} "
                "and {high:g}. {advice} Otherwise check its nodata value and the order of its "
                "bands; if it holds something else, rename it.",
                advice=advice,
                **facts,
                value=self._example,
            )
        warn("{file}: values of {field} outside {low:g} to {high:g} {unit} are left out.", **facts)


def refuse_cliffs(dem: Band) -> None:
    """Stop if most of a DEM is steeper than any landscape, as heights in a smaller unit make it."""
    grid, (width, height) = dem.grid, dem.grid.cell_metres
    step = max(1, round(_HILLSIDE_M / width))
    side = min(grid.width, grid.height, 20 * step, 500)
    if side < 4 * step or width > 3 * _HILLSIDE_M:
        return
    corners = np.outer([0.1, 0.5, 0.9], [grid.width - side, grid.height - side]).astype(int)
    with quietly():  # fills are told of when the stands meet them
        parts = [dem.read(Window(*at, side, side))[::step, ::step] for at in corners.tolist()]
    rise = np.hypot(*np.gradient(parts, step * height, step * width, axis=(1, 2)))
    if not len(rise := rise[np.isfinite(rise)]):
        return
    if (slope := np.degrees(np.arctan(np.quantile(rise, 1 / 3)))) > _STEEPEST_DEGREES:
        raise InputError(
            "{file}: most of the ground would be steeper than {slope:.0f}°, so its heights seem "
            "not to be in metres. Say what they are in with --dem-unit.",
            file=dem.file.name,
            slope=slope,
        )


def contradictions(
    values: Mapping[str, Floats], sources: Mapping[str, str], stacks: set[str]
) -> Bools | np.bool_:
    """Return the rows whose variables contradict each other.

    In one of the multi-band files `stacks`, that means the bands are in the wrong order.
    """
    doubtful: Bools | np.bool_ = np.False_
    for less, more in _pairs(values):
        wrong = values[less] > values[more] + _SLACK
        if not wrong.any():
            continue
        in_one_stack = sources[less] == sources[more] and sources[less] in stacks
        if in_one_stack and wrong.sum() > np.isfinite(values[less] + values[more]).sum() / 2:
            raise InputError(
                "{file}: {more} ({other:g}) comes out below {less} ({one:g}), which is impossible. "
                "The bands are in the wrong order or wrongly labelled: use one file for each.",
                file=sources[less],
                less=less,
                more=more,
                one=values[less][wrong][0],
                other=values[more][wrong][0],
            )
        if not doubtful.any():
            warn(
                "{file}: in places {more} is below {less}, which is impossible. Check "
                "that the variables are rightly named, and of one period and scale.",
                file=sources[more],
                less=less,
                more=more,
            )
        doubtful = doubtful | wrong
    return doubtful


def _pairs(values: Mapping[str, Floats]) -> Iterator[tuple[str, str]]:
    for chain in RISING:
        yield from pairwise(name for name in chain if name in values)


def refuse_text_order(values: Mapping[str, Floats], sources: Mapping[str, str]) -> None:
    """Refuse monthly temperatures that run far more smoothly if read as 1, 10, 11, 12, 2 …"""

    def roughness(months: Floats) -> float:
        return float(np.nansum(np.abs(months - np.roll(months, 1, axis=0))))

    for element in complete(values):
        names = months_of(element)
        if element.startswith("T") and sources[names[0]] == sources[names[1]]:
            months = np.array([values[name][:: len(values[name]) // 500 + 1] for name in names])
            gain = roughness(months) - roughness(months[np.argsort(_TEXT_ORDER)])
            # Tropical years are too even to tell.
            if gain > max(0.2 * roughness(months), 6 * np.isfinite(months[0]).sum()):
                raise InputError(
                    "{file}: the months seem to be in the order 1, 10, 11, 12, 2 and so on. Put "
                    "the bands in calendar order, or use one file for each month.",
                    file=sources[names[0]],
                )
