"""Where stands keep the predictors of a saved model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...arrays import Floats
from ...errors import InputError, listing
from ...feedback import note, warn
from ...i18n import tr
from ...methods.learning.predictors import MAX_EMPTY, Categories, Column
from ...methods.mortality.model import FittedMortalityModel
from ...methods.mortality.predictors import SPECIES
from ...methods.mortality.recovered import RECOVERED
from ...methods.mortality.stand_trees import Attributes, DescribedStands
from ...methods.site_quality.model import SiteModel
from ..equations.terrain import GROUND, ground
from ..missing import read_numbers
from ..predictors import field_for, is_category, is_sparse, read_column, refuse_lacking
from ..site_units import SiteField, unit_by_other_slopes
from ..trees.reading import Trees
from ..units import ASSUMED, CONVERTED
from .composition import spelt_as
from .reading import Stands


@dataclass(frozen=True)
class PredictorField:
    """A field, a surveyed site fact, the stand's age, or its slope or aspect as plots have it."""

    kind: Literal["field", "fact", "age", "ground"]
    name: str = ""
    categorical: bool = False

    def read(self, stands: Stands) -> Column:
        if self.kind == "age":
            return stands.size.age
        if self.kind == "ground":
            values = _ground(stands, self.name)
            return np.full(len(stands), np.nan) if values is None else values
        if self.kind == "field":
            return read_column(stands.table, self.name, categorical=self.categorical)
        fact = stands.site_fact(self.name)
        return Categories.of(fact) if fact.dtype == object else fact.astype(float)


def _ground(stands: Stands, meaning: str) -> Floats | None:
    return ground(meaning, stands.source.stands, stands.schema.site, stands.table)


def read_fields(stands: Stands, fields: Mapping[str, PredictorField]) -> dict[str, Column]:
    return {name: field.read(stands) for name, field in fields.items()}


def surveyed_facts(stands: Stands) -> dict[str, SiteField]:
    """Return the stands' site facts, but for those whose field gave way to a joined raster."""
    table = stands.table
    replaced = table.renamed.keys() - stands.source.stands.renamed.keys()
    facts = {name: fact for name, fact in stands.site_fields.items() if fact.field not in replaced}
    # A DEM is joined after the reading, and a model must not get what it shows to be wrong.
    slope = facts.get("slope") if stands.joined else None
    if slope and slope.reason == ASSUMED and unit_by_other_slopes(table, slope) == "percent":
        raise InputError(
            "{table}, field '{field}' is in per cent, to judge by the DEM. Say which with "
            "--slope-unit percent or degrees.",
            table=table.name,
            field=slope.field,
        )
    return facts


def site_model_fields(stands: Stands, model: SiteModel) -> dict[str, PredictorField]:
    """Surveyed facts may go by other names than in training, or come from a raster now."""
    table, predictors, fields = stands.table, model.rules.predictors, {}
    facts = surveyed_facts(stands) if model.facts else {}
    for predictor in predictors:
        name, fact = predictor.name, model.facts.get(predictor.name)
        if fact == "slope" and fact in facts and _learnt_as_written(stands, facts[fact], model):
            fields[name] = PredictorField("field", facts[fact].field)
        elif fact in facts:
            fields[name] = PredictorField("fact", fact)
        elif field := field_for(table, name) or (fact in table.output_fields and fact):
            fields[name] = PredictorField("field", field, bool(predictor.width))
    remedy = tr(
        "Give --climate, --dem or --rasters to join them, add the fields, or fit the model again "
        "with --mapped-only."
    )
    refuse_lacking(table.name, [p.name for p in predictors if p.name not in fields], remedy)
    return fields


def _learnt_as_written(stands: Stands, slope: SiteField, model: SiteModel) -> bool:
    """Say whether the model's own reader would have left these per cents unconverted."""
    judged = slope.unit == "percent" and slope.reason == CONVERTED and not slope.ranges
    if model.provenance.judged_slopes or not judged:
        return False
    return not (read_numbers(stands.table, slope.field) > 90).any()


def risk_model_fields(
    stands: Stands, model: FittedMortalityModel, listed: Trees | None
) -> dict[str, PredictorField]:
    """Return the predictors that a stand's trees share. One that nothing supplies is an error."""
    attributes, fields, lacking = Attributes.of(stands.size, stands.composition), {}, []
    for predictor in model.hazard.needed:
        meaning = model.meanings[predictor.name]
        if attributes.can_recover(meaning):
            if meaning == SPECIES and not listed:
                _species_known(stands, predictor.known_levels)
        elif field := _shared_field(stands, meaning, categorical=bool(predictor.width)):
            fields[predictor.name] = field
        elif model.hazard.equation and meaning in GROUND and _ground(stands, meaning) is not None:
            fields[predictor.name] = PredictorField("ground", meaning)
        elif not (listed and listed.has(meaning)):
            lacking.append(predictor.name)
    remedy = tr(
        "Give --climate and --dem to join them, add the fields, or fit the model again with "
        "--for-stands."
    )
    if model.hazard.equation:
        remedy = tr(
            "Give --climate and --dem to join them, add the fields, or name them in the equation "
            "as your data do."
        )
    if any(model.meanings[name] in (*RECOVERED, "stand_age") for name in lacking):
        remedy += " " + tr("Competition needs the stands' --stems or --basal-area, and age --age.")
    if listed:
        remedy += " " + tr("A measure of single trees belongs in the tree lists.")
    refuse_lacking(stands.table.name, lacking, remedy)
    return fields


def _shared_field(
    stands: Stands, meaning: str, *, categorical: bool | None = None
) -> PredictorField | None:
    if meaning == "stand_age":
        return PredictorField("age") if np.isfinite(stands.size.age).any() else None
    if meaning in RECOVERED:
        return None
    if field := field_for(stands.table, meaning):
        coded = is_category(stands.table, field) if categorical is None else categorical
        return PredictorField("field", field, coded)
    if meaning == "elevation" and meaning in stands.site_fields:
        return PredictorField("fact", meaning)
    return _shared_field(stands, "dem_elev") if meaning == "elevation" else None


def described(
    stands: Stands, trained: Sequence[str], attributes: Attributes | None = None
) -> DescribedStands:
    """Return the stands with their species spelt as the `trained` ones are."""
    composition, schema = stands.composition, stands.schema
    if composition and schema.composition and trained:
        composition = spelt_as(trained, composition, schema.composition, schema.own_species)
    species = Categories.of(composition.species if composition else ("?",))
    attributes = attributes or Attributes.of(stands.size, composition)
    return DescribedStands(attributes, stands.size, composition, species)


def stands_supply(stands: Stands, trees: Trees, meaning: str) -> bool:
    """Say whether a model of `trees` with this predictor would serve nearly all the stands."""
    sized, own = np.isfinite(stands.size.dbh), described(stands, ())
    if not own.attributes.can_recover(meaning):
        field = _shared_field(stands, meaning)
        return field is not None and not is_sparse(meaning, field.read(stands)[sized])
    if (~own.recoverable([meaning])[sized]).mean() > MAX_EMPTY:
        note("'{field}' is not used, since too many stands lack what it needs.", field=meaning)
        return False
    return meaning != SPECIES or _species_known(stands, trees.species().levels)


def _species_known(stands: Stands, trained: Sequence[str]) -> bool:
    """Say whether most of the forest is of the `trained` species, and warn if it is not."""
    own = described(stands, trained)
    composition, strange = own.composition, own.new_species(trained)
    assert composition  # nosec B101 # narrows the type
    amounts = composition.shares.sum(axis=0)
    if amounts @ strange <= amounts.sum() / 2:
        return True
    order = np.argsort(-amounts * strange)[: strange.sum()]
    warn(
        "{table}: most stands are of species that the trees lack ({stands}), so risk takes no "
        "account of them. If the trees spell them otherwise ({trees}), list both spellings in "
        "a --species-table.",
        table=stands.table.name,
        stands=listing((composition.species[j] for j in order), most=5),
        trees=listing(trained, most=5),
    )
    return False
