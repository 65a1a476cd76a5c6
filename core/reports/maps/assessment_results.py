"""Reads the results of an assessment: both layers, row for row, and their facts."""

from __future__ import annotations

import dataclasses
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
from msgspec.structs import replace

from ...arrays import Bools, Floats, Shapes
from ...errors import InputError
from ...feedback import warn
from ...glossary import field_aliases
from ...inventory.areas import hectares
from ...inventory.fields import is_off
from ...inventory.keys import KEY_NAMES, key_fields
from ...inventory.positions import with_positions
from ...io.batches import joined, read_batches
from ...io.formats import split_layer
from ...io.packed import SHAPES_AT_ONCE, PackedGeometry
from ...io.reading import opening_layer
from ...io.table import Table
from ...methods.environment.variables import describe
from ...options.field_names import UNIT_NAMES, best_fits
from ...options.stands import StandKey
from ...results import Result
from ...tools.assess import RISK_LAYER, SITE_LAYER
from ..blocks import Verdict
from ..mortality.loss_sums import SAVED, VOLUME_LOST, LossTally
from ..mortality.losses import loss_report
from ..mortality.reliability import advises_visits
from .facts import FACTS, Facts, stored_facts

LOSS = "ba_lost_m2ha"
MAX_UNPACKED = 200_000  # stands; beyond, it pays to parse their shapes again for each use
_SITE, _RISK = (split_layer(Path(layer))[1] for layer in (SITE_LAYER, RISK_LAYER))


@dataclass(frozen=True)
class Results:
    site: Table
    risk: Table | None
    facts: Facts
    date: str
    crs: pyproj.CRS  # in true metres
    shapes: Shapes  # in that CRS; `PackedShapes` if they are many
    hectares: Floats

    @classmethod
    def of(cls, site: Table, risk: Table | None, facts: Facts, date: str) -> Results:
        ground, area = site.located, np.nan_to_num(hectares(site))
        return cls(site, risk, facts, date, ground.metric_crs, ground.metric_shapes, area)

    @property
    def key(self) -> list[str]:
        kept = tuple(field for field in self.facts.key if field in self.site)
        return key_fields(self.site, StandKey(key=kept))

    @property
    def has_own_crs(self) -> bool:
        """Whether the maps are in the stands' CRS, and not in a projection made for them."""
        return self.crs == self.site.located.horizontal_crs

    @property
    def has_losses(self) -> bool:
        return self.risk is not None and bool(np.isfinite(self.risk.numbers_or_nan(LOSS)).any())

    @property
    def advises_visits(self) -> bool:
        """Whether visits may go by the risk layer, which may rank losses well with poor rates."""
        if score := self.facts.map_score:
            return advises_visits(score, self.facts.unlike_plots)
        return self.risk is not None and not is_unreliable(self.risk)


def read_results(path: Path, unit: str | None = None, *, lean: bool = False) -> Results:
    """If `lean`, only the fields that printed maps by this `unit` can use are read."""
    file = split_layer(path)[0]
    try:
        with closing(sqlite3.connect(file)) as database:
            dates = dict(database.execute("SELECT table_name, last_change FROM gpkg_contents"))
            facts = stored_facts(database, FACTS, Facts())
    except sqlite3.Error:
        dates = {}
    if _SITE not in dates:
        raise InputError(
            "{file} is not the results of an assessment: it is no GeoPackage with a layer "
            "'{layer}'. Give the results.gpkg that assess wrote. make-maps also takes a GeoPackage "
            "that plan-planting wrote.",
            file=file.name,
            layer=_SITE,
        )
    names = _field_names(file, str(_SITE))
    used = _mapped_fields(names, facts, unit) if lean else None
    results = read_mapped(file, str(_SITE), facts, dates[_SITE], used)
    site = results.site
    site.named("site_grade")
    risk = _risk_layer(file, site, names) if _RISK in dates else None
    facts = _still_true(facts, site, risk)
    return dataclasses.replace(results, site=with_own_types(site, facts), risk=risk, facts=facts)


def with_own_types(site: Table, facts: Facts) -> Table:
    """Return the stands with the user's own types, if they gave any, as `forest_type`."""
    if facts.type_field and (field := site.find([facts.type_field])):
        site = site.copy()
        site.columns["forest_type"] = site.trimmed(field)
    return site


def _field_names(file: Path, layer: str) -> list[str]:
    import pyogrio

    with warnings.catch_warnings(action="ignore"), opening_layer(file, layer) as layer:
        return list(pyogrio.read_info(file, layer)["fields"])


def _is_result(field: str) -> bool:
    return field in field_aliases() and not describe(field)


def _mapped_fields(names: list[str], facts: Facts, unit: str | None) -> list[str] | None:
    """Return our results, and the user's fields that may name a stand, its unit or its type."""
    if unit and not is_off(unit) and not best_fits(names, [unit]):
        return None  # so that the error can list them all
    named = filter(None, (unit, facts.unit, facts.type_field, *facts.key))
    ranks = [*named, *UNIT_NAMES, *KEY_NAMES, "area_ha", "hectares"]
    return [*filter(_is_result, names), *best_fits(names, ["|".join(ranks)])]


def _batches(file: Path, layer: str, fields: list[str] | None) -> Iterator[Table]:
    return read_batches(Path(f"{file}|layername={layer}"), SHAPES_AT_ONCE, fields=fields)


def read_mapped(
    file: Path, layer: str, facts: Facts, date: str, fields: list[str] | None = None
) -> Results:
    """Return one layer, with its shapes mended and in true metres."""
    land = joined(_batches(file, layer, fields))
    if land.geometry and len(land) > MAX_UNPACKED:
        land.geometry = PackedGeometry.pack(land.geometry, land.flagged("invalid_geometry"))
        land = with_positions(land)
    else:
        land = with_positions(land)
        land.geometry = land.located.mended(land.flagged("invalid_geometry"))[0]
    return Results.of(land, None, facts, date[:10])


def _risk_layer(file: Path, site: Table, of_site: list[str]) -> Table:
    """Return the layer with the site's shapes, and without the inputs that the two share."""
    fields = [n for n in _field_names(file, str(_RISK)) if _is_result(n) or n not in of_site]
    fields = [name for name in fields if name != "risk_reasons"]  # maps word them anew
    parts, alike = [], True
    for batch in _batches(file, str(_RISK), fields):
        expected = site.located.wkb.slice(batch.index[0], len(batch))
        alike &= bool(batch.geometry and batch.geometry.wkb.equals(expected))
        batch.geometry = None
        parts.append(batch.take(np.arange(len(batch))))  # a copy lets GDAL free the shapes
    (risk := joined(parts)).geometry = site.geometry
    if not (alike and len(risk.index) == len(site)):
        raise InputError(
            "{file}: the layers '{site}' and '{risk}' no longer hold the same stands. Edit the "
            "stands themselves and run assess again.",
            file=file.name,
            site=_SITE,
            risk=_RISK,
        )
    for field in ("risk_class", "annual_mortality"):
        risk.named(field)
    return risk


def _still_true(facts: Facts, site: Table, risk: Table | None) -> Facts:
    """Drop the facts that a layer contradicts, as when another tool has written over it."""

    def agrees(verdict: Verdict | None, layer: Table) -> bool:
        return verdict is not None and verdict.good != is_unreliable(layer)

    if facts == Facts():
        warn(
            "{file} lacks the models' scores, the sources and the relief, which assess stores "
            "beside its layers. Copy the whole file to keep them.",
            file=site.name,
        )
    if not agrees(facts.site_verdict, site):
        facts = replace(facts, site_score=None)
    if risk is not None:
        annual = risk.numbers("annual_mortality")
        classes = 1 + np.searchsorted(facts.risk_limits, annual, side="right")
        if (classes != risk.numbers("risk_class"))[np.isfinite(annual)].any():
            facts = replace(facts, risk_limits=())
        if not (facts.risk_limits and agrees(facts.risk_verdict, risk)):
            facts = replace(facts, mortality_score=None, stand_score=None, horizon_years=None)
        if facts.stand_score is None:  # the first release did not store this share
            unlike = is_extrapolated(risk)[np.isfinite(annual)]
            facts = replace(
                facts, unlike_plots=max(facts.unlike_plots, unlike.sum() / max(len(unlike), 1))
            )
    return facts


def is_unreliable(layer: Table) -> bool:
    return bool(layer.flagged("unreliable_model").any())


def is_extrapolated(layer: Table, *more_codes: str) -> Bools:
    codes = ("outside_training", "new_category", "small_trees", *more_codes)
    return np.any([layer.flagged(code) for code in codes], axis=0)


def summed_losses(results: Results, unit: str) -> dict[str, Any] | None:
    """Return the summary of losses by the field `unit`; None if the results have no volumes."""
    site, risk, facts = results.site, results.risk, results.facts
    if risk is None or VOLUME_LOST not in risk or not facts.horizon_years:
        return None
    if unit and unit not in site:
        site = site.with_result(Result({unit: risk.texts(unit)}))
    tally = LossTally(unit, "forest_type", results.key)
    sums, thin = tally([site, risk], results.hectares), facts.thin if SAVED in risk else None
    return loss_report(sums, facts.stand_score, facts.horizon_years, thin).summary
