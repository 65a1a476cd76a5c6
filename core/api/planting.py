"""The estimator of what to plant."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..errors import TooLittleDataError, listing
from ..feedback import stage, warn
from ..inventory.environment.future import FutureJoin
from ..inventory.environment.terrain_scale import check_terrain_scale, with_terrain_scale
from ..inventory.missing import read_numbers
from ..inventory.species import as_trained
from ..inventory.stands.land import NOT_FOREST
from ..inventory.stands.planting import (
    is_bare,
    site_columns,
    site_fields,
    species_stands,
    survival_fields,
)
from ..inventory.stands.predictor_fields import PredictorField, read_fields
from ..inventory.stands.reading import Stands
from ..inventory.stands.site_predictors import read_blocks
from ..io.silva_files import load_record
from ..methods.learning.predictors import (
    Columns,
    Predictor,
    Provenance,
    check_scale,
    describe,
    is_climate,
    is_complete,
    take,
)
from ..methods.mortality.model import FittedMortalityModel
from ..methods.mortality.stand_risk import check_risk_settings
from ..methods.planting.advice import Advice, Adviser
from ..methods.planting.fitting import fit_heights, fit_planting
from ..methods.planting.niches import ELEVATION, LIMITED, Numbers, standard_name
from ..methods.planting.ranking import SpeciesStands
from ..methods.planting.survival import Survival
from ..methods.site_quality.fitting import MIN_BLOCKS, SiteSettings
from ..options.environment import FutureSources
from ..options.stands import SiteCodes
from ..reports.blocks import as_json
from ..reports.learning import warn_if_unreliable
from ..reports.mortality.reliability import tree_verdict
from ..reports.planting.fields import advice_fields
from ..reports.planting.report import planting_verdict, species_limits, validation_figures
from ..results import Result
from ..tools.modelling import FutureClimate, future_sources
from ..tools.planting import PlanPlanting, SpeciesAndSizes
from .calls import Paths, Source, as_argument, as_options, python_call
from .estimator import Estimator, Model, keep_status, new_columns, stands_of


@dataclass(eq=False, kw_only=True)
class PlantingModel(Estimator):
    """Rank up to three species for bare land, today and in a future climate.

    A species is offered only within the climate of the stands that it leads. This is the tool
    plan-planting.

    Parameters
    ----------
    model : MortalityModel or path, optional
        With a fitted mortality model, species are also ranked by their survival.
    predictors : sequence of str, optional
        Numeric site columns to use beside temperature, precipitation and elevation. By default all
        mapped climate, terrain and soil.
    block_size : float, optional
        The side of the held-out blocks in metres. By default 10 km, or less in a small region.
    stand_block : str, optional
        A column whose values are held out in place of square blocks.
    seed : int
        It deals the blocks into folds. The advice does not depend on it.

    Attributes
    ----------
    validation_ : dict
        The held-out scores, beside those of always naming the commonest species.
    species_ : DataFrame
        The species that can be offered, with their limits of climate.

    Examples
    --------
    >>> sources = {"climate": "demo/climate", "dem": "demo/dem.tif"}
    >>> stands = silvasite.join_environment("demo/stands.gpkg", **sources)
    >>> model = silvasite.PlantingModel().fit(stands)
    >>> advice = model.predict(stands[stands.sp1.isna()], warming=1)
    >>> advice.species_1.mode()[0]
    'Cunninghamia lanceolata'
    """

    model: Any = None
    predictors: Sequence[str] = ()
    block_size: float | None = None
    stand_block: str | None = None
    seed: int = 1

    tool = PlanPlanting

    @python_call
    def fit(self, stands: Source, y: None = None) -> Self:
        """Fit to stands with a composition, DBH, height and climate, and score the first choice."""
        self.learn(stands_of(stands, SpeciesAndSizes()))
        return self

    @python_call
    def predict(
        self,
        parcels: Source,
        *,
        future_climate: Paths = (),
        warming: float | Sequence[float] = (),
        rain_change: float | Sequence[float] = (),
    ) -> pd.DataFrame:
        """Rank the species for every row, with or without trees.

        Parameters
        ----------
        parcels : GeoDataFrame or DataFrame
            With climate and terrain, as `join_environment` gives them.
        future_climate : path or list of paths, optional
            Projections with the same variables.
        warming, rain_change : float or sequence of float, optional
            In place of projections: today's climate, shifted by so many °C and per cent.

        Returns
        -------
        DataFrame
            `species_1` to `species_3` with their reasons and limits, the same for any future, and
            `planting_status`.
        """
        self._require_fit()
        shifts = {"warming": warming, "rain_change": rain_change}
        future = future_sources(as_options(FutureClimate, future_climate=future_climate, **shifts))
        advised = self.apply(stands_of(parcels, SiteCodes()), future)
        return new_columns(parcels, advised, "planting_status")

    @property
    def adviser(self) -> Adviser:
        return self._require_fit()

    @property
    def validation_(self) -> dict[str, Any]:
        return as_json(validation_figures(self.adviser.score))

    @property
    def species_(self) -> pd.DataFrame:
        return pd.DataFrame.from_dict(species_limits(self.adviser), "index")

    def mortality(self) -> FittedMortalityModel | None:
        if isinstance(self.model, Model):
            return self.model.model_
        path = as_argument(self.tool.parameters()["model"], self.model)
        return load_record(path, FittedMortalityModel) if path else None

    def learn(self, stands: Stands) -> None:
        settings, table = replace(self, model=None)._checked(), stands.table
        columns = site_columns(stands, settings.predictors)
        if ELEVATION not in columns:
            warn(
                "Without --dem, a warm valley cannot be told from the mountain in the same cell of "
                "the climate."
            )
        rows, leading, shares = species_stands(stands, columns)
        held = SiteSettings(block_size=settings.block_size, stand_block=settings.stand_block)
        try:
            blocks, _ = read_blocks(table, held, rows)
        except TooLittleDataError as error:  # which offers --validation, an option of site models
            raise TooLittleDataError(
                "{table} has no geometry, so spatial blocks cannot be held out. Name a field such "
                "as map sheet with --stand-block.",
                table=table.name,
            ) from error
        if (count := len(np.unique(blocks[blocks >= 0]))) < MIN_BLOCKS:
            raise TooLittleDataError(
                "{table}: the graded stands lie in {count} blocks, too few to hold any out. Give a "
                "smaller --block-size, or name a field of more blocks with --stand-block.",
                table=table.name,
                count=count,
            )
        with stage(0.0, 0.5, "Fitting guide curves"):
            heights = fit_heights(stands.size, leading, table.name)
        survival, alive = _survival(self.mortality(), stands, leading.levels), None
        if survival:
            site = read_fields(stands, survival_fields(table, survival.model))
            alive = survival.of(take(site, rows), np.ones(shares.shape, dtype=bool))
        known = SpeciesStands(
            leading.levels,
            {name: values[rows] for name, values in columns.items()},
            leading.codes[rows],
            shares,
            heights.standing[rows],
        )
        with stage(0.5, 1.0, "Ranking the species"):
            ranking, score = fit_planting(
                known, blocks, alive, screened=not settings.predictors, seed=settings.seed
            )
        used = {*LIMITED, ELEVATION, *(p.name for p in ranking.niches.predictors)}
        inputs = describe({name: values for name, values in columns.items() if name in used})
        provenance = Provenance.of(table.name, len(rows), settings.seed, inputs)
        adviser = Adviser(ranking, inputs, heights, survival, score, provenance)
        self._fitted = with_terrain_scale(adviser, inputs, table)
        warn_if_unreliable(planting_verdict(score))

    def apply(self, land: Stands, future: FutureSources, *, only_bare: bool = False) -> Stands:
        reading = LandReading.infer(self.adviser, land)
        join, climates = FutureJoin.infer(land, future, changing(self.adviser))
        step = _PlantingStep(reading, join, only_bare)
        return land.then(step, step.predict(land, climates))


def _survival(
    model: FittedMortalityModel | None, stands: Stands, names: Sequence[str]
) -> Survival | None:
    if model is None:
        return None
    check_risk_settings(model, limits=(1.0,))
    if not (verdict := tree_verdict(model.auc)).good:
        warn("{verdict} So species are ranked without survival.", verdict=verdict.text)
        return None
    schema = stands.schema
    codes = schema.composition.species_list if schema.composition else ""
    survival = Survival(
        model, as_trained(names, names, model.trained_species, schema.own_species, codes)
    )
    if survival.unknown.any():
        warn(
            "The mortality model cannot tell these species from others, so they get the mean "
            "survival: {species}.",
            species=listing(np.array(names)[survival.unknown].tolist()),
        )
    return survival


def changing(adviser: Adviser) -> list[Predictor]:
    """Return the variables that a future climate replaces."""
    deaths = adviser.survival.model.hazard.needed if adviser.survival else []
    limited = [predictor for predictor in adviser.inputs if predictor.name in LIMITED]
    return limited + [predictor for predictor in deaths if is_climate(predictor.name)]


@dataclass(frozen=True)
class LandReading:
    """Where parcels or cells keep what the adviser needs."""

    adviser: Adviser
    fields: Mapping[str, str]
    for_survival: Mapping[str, PredictorField]

    @classmethod
    def infer(cls, adviser: Adviser, land: Stands) -> LandReading:
        table, model = land.table, adviser.survival and adviser.survival.model
        fields = site_fields(table, [predictor.name for predictor in adviser.inputs])
        reading = cls(adviser, fields, survival_fields(table, model) if model else {})
        check_terrain_scale(adviser, table)
        check_scale(adviser.inputs, reading.columns(land), table.name)
        if model:
            check_terrain_scale(model, table)
            check_scale(model.hazard.needed, read_fields(land, reading.for_survival), table.name)
        return reading

    def columns(self, land: Stands) -> dict[str, Floats]:
        return {name: read_numbers(land.table, field) for name, field in self.fields.items()}

    def advise(self, land: Stands, climates: Sequence[Numbers], wanted: Bools) -> Advice:
        futures = [{standard_name(name): v for name, v in one.items()} for one in climates]
        site: Columns = read_fields(land, self.for_survival)
        return self.adviser.advise(self.columns(land), site, futures, wanted)


@dataclass(frozen=True)
class _PlantingStep:
    reading: LandReading
    future: FutureJoin
    only_bare: bool

    def __call__(self, land: Stands) -> Result:
        return self.predict(land, self.future.read(land))

    def predict(self, land: Stands, climates: Sequence[Numbers]) -> Result:
        adviser, forest = self.reading.adviser, ~land.table.flagged(NOT_FOREST)
        wanted = forest & is_bare(land) if self.only_bare else forest
        advice = self.reading.advise(land, climates, wanted)
        flags = {
            "stocked": forest & ~wanted,
            "filled_predictor": advice.judged & ~is_complete(self.reading.columns(land), len(land)),
            "unreliable_model": advice.judged & (not planting_verdict(adviser.score).good),
        }
        result = advice_fields(adviser, advice, wanted, len(climates)) | Result(flags=flags)
        result |= self.future.cover(climates, len(land))
        for other in ("pred_grade", "annual_mortality"):
            result = keep_status(result, land.table, other)
        return result
