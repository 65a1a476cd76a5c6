"""Reads what planting advice learns from, and the land that it is for."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...errors import InputError, TooLittleDataError
from ...i18n import tr
from ...io.table import Table
from ...methods.forest_types.categories import leading_species
from ...methods.learning.predictors import Categories, is_complete
from ...methods.mortality.model import FittedMortalityModel
from ...methods.mortality.predictors import topic
from ...methods.planting.niches import (
    ELEVATION,
    LIMITED,
    MIN_STANDS,
    RAIN,
    WARMTH,
    first_of,
    standard_name,
)
from ...methods.stands import BREAST_HEIGHT_M, MIXTURES
from ..missing import read_numbers
from ..predictors import (
    environment_fields,
    field_for,
    is_category,
    is_sparse,
    joined_predictors,
    refuse_empty,
    refuse_lacking,
)
from .predictor_fields import PredictorField, surveyed_facts
from .reading import Stands

# What inventories record as a species, though no nursery sells it.
_NO_SPECIES = re.compile(
    r"\b(others?|otr[ao]s|autres?|sonstige|прочие|mixed|mixture|mezcla|misc\w*|unknown|shrubs?)\b"
    r"|^(conifer|broad-?lea[fv]|(hard|soft) ?(wood|broad)|deciduous|frondosas|coníferas)"
    r"|^(oc|oh|299|99[89])$|其[它他]|[杂灌混]|^[硬软]?[针阔]叶?[树林类]*$",
    re.IGNORECASE,
)


def site_columns(stands: Stands, named: Sequence[str]) -> dict[str, Floats]:
    """Return the variables that bound species, and the `named` or else the mapped predictors."""
    table, joined = stands.table, joined_predictors(stands.joined)
    surveyed = {fact.field for fact in surveyed_facts(stands).values()}
    columns: dict[str, Floats] = {}
    for field in environment_fields(table, joined):
        name = standard_name(field)
        mapped = not (named or field in surveyed or is_category(table, field))
        if mapped or name in (*LIMITED, ELEVATION):
            values = read_numbers(table, field)
            columns |= {} if is_sparse(field, values, joined) else {name: values}
    for field in map(table.named, named):
        columns[standard_name(field)] = values = read_numbers(table, field)
        refuse_empty(table.name, field, values)
    if not (first_of(WARMTH, columns) and first_of(RAIN, columns)):
        raise InputError(
            "{table} lacks the mean annual temperature or precipitation (bio1 and bio12, or MAT "
            "and MAP), which say where a species can grow. Give a --climate that has both and "
            "covers the stands.",
            table=table.name,
        )
    return columns


def species_stands(stands: Stands, columns: dict[str, Floats]) -> tuple[Ints, Categories, Floats]:
    """Return the established stands with a climate, every stand's leading species, and shares.

    Only real species that lead enough stands are kept, the commonest first.
    """
    composition, size = stands.require_composition(), stands.require_dbh_and_height()
    bounding = {name: values for name, values in columns.items() if name in (*LIMITED, ELEVATION)}
    used = composition.known & is_complete(bounding, len(stands))
    used &= ~(size.height <= BREAST_HEIGHT_M)
    shares, (leading, top) = composition.shares, leading_species(composition)
    owners = np.repeat(np.arange(len(top)), np.diff(shares.indptr))
    led = used & (np.bincount(owners, shares.data == top[owners], len(top)) == 1)  # not in a tie
    counts = np.bincount(leading[led], minlength=len(composition.species))
    kept = [
        code
        for code in np.argsort(-counts, kind="stable")
        if counts[code] >= MIN_STANDS and is_species(composition.species[code])
    ]
    if not kept:
        raise TooLittleDataError(
            "{table}: no single species leads {fewest} stands that have a climate, so none can be "
            "offered. Add stands from the land around.",
            table=stands.table.name,
            fewest=MIN_STANDS,
        )
    places = np.full(len(counts), -1)
    places[kept] = np.arange(len(kept))
    names = tuple(composition.species[code] for code in kept)
    rows, species = np.flatnonzero(used), Categories(np.where(led, places[leading], -1), names)
    return rows, species, shares[rows][:, kept].toarray()


def is_species(name: str) -> bool:
    return name not in MIXTURES and not _NO_SPECIES.search(name)


def is_bare(stands: Stands) -> Bools:
    """Mark the stands with no sign of trees. An unreadable record is no such sign."""
    size, table = stands.size, stands.table
    measured = np.nansum([size.dbh, size.height, size.stems, size.basal_area, size.volume], axis=0)
    unread = [table.flagged(c) for c in ("bad_composition", "impossible_size", "no_attributes")]
    return ~(stands.require_composition().known | (measured > 0) | np.any(unread, axis=0))


def site_fields(table: Table, names: Sequence[str]) -> dict[str, str]:
    """Return the field of some land for each variable that the advice needs."""
    fields = {name: field for name in names if (field := field_for(table, name))}
    lacking = [name for name in names if name not in fields]
    if set(lacking) & {*LIMITED, ELEVATION}:  # these are used whichever predictors are named
        remedy = tr("Give --climate and --dem to join them, or add the fields.")
    else:
        remedy = tr(
            "Give --climate, --dem or --rasters to join them, add the fields, or name others with "
            "--predictors."
        )
    refuse_lacking(table.name, lacking, remedy)
    return fields


def survival_fields(table: Table, model: FittedMortalityModel) -> dict[str, PredictorField]:
    """Return the mapped predictors of a mortality model. All others are taken as typical."""
    fields, lacking = {}, []
    for predictor in model.hazard.needed:
        meaning = model.meanings[predictor.name]
        mapped = ELEVATION if meaning == "elevation" else meaning
        if topic(mapped) in ("climate", "terrain", "soil") and (field := field_for(table, mapped)):
            fields[predictor.name] = PredictorField("field", field, bool(predictor.width))
        elif topic(mapped) == "climate":
            lacking.append(predictor.name)
    refuse_lacking(table.name, lacking, tr("Give a --climate that has them, or leave out --model."))
    return fields
