"""Reads a typed mortality equation, and refuses one that no forest could follow."""

from __future__ import annotations

import keyword
import unicodedata

import numpy as np

from ...errors import InputError, listing
from ...feedback import warn
from ...i18n import tr
from ...methods.learning.predictors import Predictor, spelling_key
from ...methods.mortality.equation import OTHER, PAPER_LINKS, PublishedEquation, StatedRange, Symbol
from ...methods.mortality.expressions import FUNCTIONS, INTERCEPT, parse
from ...methods.mortality.model import FittedMortalityModel
from ...methods.mortality.predictors import SPECIES
from ...methods.mortality.published import untested_model
from .typed_file import Typed
from .variables import read_variable

_KEYS = ("citation", "predicts", "link", "period_years", "species", "variances", "extreme")
_MAX_PERIOD_YEARS, _MAX_VARIANCE = 100, 100
# A typical tree's chances of death in a year that only a slip, or a fire, gives.
_LEAST, _DOUBTFUL, _MOST = 1e-7, 1e-4, 0.1

Coefficients = dict[str, float]


def read_equation(typed: Typed) -> FittedMortalityModel:
    typed.allow(*_KEYS, "variables", "terms", "by")
    heading = (
        typed.citation(),
        typed.choice("link", PAPER_LINKS),
        typed.choice("predicts", ("survival", "death")) == "survival",
        _period(typed),
    )
    symbols, predictors = _variables(typed.table("variables"))
    terms, by_class = _coefficients(typed.table("terms"), symbols), {}
    classes, species = typed.table("by").tables(), _species(typed)
    for field, tables in classes.items():
        own = {name: _coefficients(table, symbols) for name, table in tables.tables().items()}
        listed = species if field.lower() == SPECIES else []
        by_class[len(predictors)] = own = _with_stand_in(tables, own, listed, terms)
        predictors.append(Predictor(SPECIES if field.lower() == SPECIES else field, levels=(*own,)))
    if species and SPECIES not in map(str.lower, classes):  # only to flag the other species
        predictors.append(Predictor(SPECIES, levels=tuple(species), optional=True))
    for tables_of_field in by_class.values():
        terms |= {t: 0.0 for own in tables_of_field.values() for t in own if t not in terms}
    _refuse_gaps(typed, terms, symbols, predictors)
    equation = PublishedEquation(*heading, symbols, terms, by_class, _variances(typed))
    model = untested_model(equation, predictors, typed.file)
    _refuse_undefined(typed, equation, predictors)
    if not ("extreme" in typed.entries and typed.entries["extreme"] is True):
        _refuse_implausible(typed, equation, model)
    return model


def _period(typed: Typed) -> float | None:
    hint = tr(
        "Give the years that the probability is for: 1 if the paper raises it to the power of the "
        'interval, or "none" if its plots were visited once.'
    )
    if str(typed.get("period_years", hint)).lower() == "none":
        return None
    if (years := typed.positive("period_years")) > _MAX_PERIOD_YEARS:
        problem = tr("It cannot be '{value}'. {hint}", value=f"{years:g}", hint=hint)
        raise typed.error("period_years", problem)
    return years


def _variances(typed: Typed) -> dict[str, float]:
    table = typed.table("variances")
    for level in table.entries:
        if not 0 <= table.number(level) <= _MAX_VARIANCE:
            raise table.error(level, tr("A variance must be from 0 to {most}.", most=_MAX_VARIANCE))
    return {level: table.number(level) for level in table.entries}


def _species(typed: Typed) -> list[str]:
    """Return the equation's species; none if it is for any, or has a table for each."""
    if "species" not in typed.entries and SPECIES in map(str.lower, typed.table("by").entries):
        return []
    hint = tr('List the species that the equation is for, as in ["Pinus nigra"], or write "all".')
    given = typed.get("species", hint)
    names = given if isinstance(given, list) else [given]
    if not all(type(name) in (str, int) and str(name).strip() for name in names):
        raise typed.error("species", tr("It cannot be '{value}'. {hint}", value=given, hint=hint))
    spelt = {spelling_key(str(name)): str(name).strip() for name in names}
    return [] if "all" in spelt else list(spelt.values())


def _variables(typed: Typed) -> tuple[dict[str, Symbol], list[Predictor]]:
    symbols, predictors = dict[str, Symbol](), []
    for name, table in typed.tables().items():
        if keyword.iskeyword(name) or name.lower() == INTERCEPT:
            raise typed.error(name, tr("This word is reserved. Give the variable another name."))
        if not name.isidentifier():
            problem = tr("Name a variable by a letter, then letters or digits, such as D or BA2.")
            raise typed.error(name, problem)
        # Terms are parsed in this normal form.
        symbols[unicodedata.normalize("NFKC", name)], predictor = read_variable(table, len(symbols))
        predictors.append(predictor)
    return symbols, predictors


def _coefficients(typed: Typed, symbols: dict[str, Symbol]) -> Coefficients:
    found: Coefficients = {}
    for key in typed.entries:
        if key in _KEYS and key not in symbols:
            raise typed.error(key, tr("It goes above the first [table]."))
        term = (
            INTERCEPT if key.lower() in (INTERCEPT, "(intercept)", "1") else " ".join(key.split())
        )
        try:
            unknown = sorted(parse(term)[1] - symbols.keys())
        except ValueError:
            problem = tr(
                "A term may hold only variables, numbers with a decimal point, brackets, "
                "+ - * / ^ < > and the functions {functions}.",
                functions=listing(FUNCTIONS),
            )
            raise typed.error(key, problem) from None
        if unknown:
            problem = tr(
                "'{name}' is not under [variables], which has: {names}.",
                name=unknown[0],
                names=listing(symbols, most=40),
            )
            raise typed.error(key, problem)
        if term in found:
            raise typed.error(key, tr("It is given twice. Keep one."))
        found[term] = typed.number(key)
    return found


def _with_stand_in(
    typed: Typed, own: dict[str, Coefficients], listed: list[str], shared: Coefficients
) -> dict[str, Coefficients]:
    """Return the table of every class. The first is also that of the classes that have none."""
    names: dict[str, str] = {}
    for name in own:
        if names.setdefault(key := spelling_key(name), name) != name:
            raise typed.error(name, tr("It is given twice. Keep one."))
        if listed and key not in map(spelling_key, [*listed, OTHER]):
            raise typed.error(name, tr("It is not in the list of species. Check the spelling."))
    rest = [name for name in listed if spelling_key(name) not in names]
    if not own:
        raise typed.error("", tr("It is missing."))
    if INTERCEPT not in shared:  # each class has an equation of its own
        bare = [name for name in own if INTERCEPT not in own[name]] + rest * (OTHER not in names)
        if bare:
            raise typed.error(bare[0], tr("It has no intercept, and [terms] has none either."))
        if OTHER not in names:
            return own
    other = own.pop(names[OTHER]) if OTHER in names else {}
    return {OTHER: other, **own, **dict.fromkeys(rest, other)}


def _refuse_gaps(
    typed: Typed, terms: Coefficients, symbols: dict[str, Symbol], predictors: list[Predictor]
) -> None:
    """A line that was left out would change every prediction without a sign."""
    if INTERCEPT not in terms:
        problem = tr("It is missing. Write intercept = 0 if the paper has none.")
        raise typed.table("terms").error(INTERCEPT, problem)
    used, variables = set().union(*(parse(term)[1] for term in terms)), typed.table("variables")
    for name in (name for name in symbols if name not in used):
        raise variables.error(name, tr("No term uses it. Add its term, or take it out."))
    if all(predictor.optional for predictor in predictors):
        raise variables.error("", tr("It is missing."))
    names = [predictor.name for predictor in predictors]
    for name in (name for name, symbol in symbols.items() if names.count(names[symbol.column]) > 1):
        raise variables.error(name, tr("Another variable is the same measure. Use one for both."))


def _refuse_undefined(
    typed: Typed, equation: PublishedEquation, predictors: list[Predictor]
) -> None:
    """Try each term on the edges of the ranges, at zero and in between."""
    box, rng = StatedRange.of(predictors), np.random.default_rng(0)
    x = rng.uniform(box.low, box.high, (2000, len(predictors)))
    zero = [-p.mean / p.spread for p in predictors]
    x = np.choose(rng.integers(0, 4, x.shape), [x, box.low, box.high, zero])
    for term, values in equation.term_values(predictors, x).items():
        if len(rows := np.flatnonzero(~np.isfinite(values))):
            symbols = {name: equation.symbols[name] for name in sorted(parse(term)[1])}
            at = {n: s.measured(predictors, x)[rows[0]].clip(*s.limits) for n, s in symbols.items()}
            problem = tr(
                "It has no value at {values}. Check the term, or narrow the range.",
                values=listing(f"{name} = {value:.4g}" for name, value in at.items()),
            )
            raise typed.table("terms").error(term, problem)


def _refuse_implausible(
    typed: Typed, equation: PublishedEquation, model: FittedMortalityModel
) -> None:
    """Judge the typical tree of the middle class, so that one frail species is no fault."""
    hazard, trees = model.hazard, [model.typical_tree]
    for column in equation.by_class:
        for code in range(hazard.predictors[column].width):
            trees.append(np.where(np.arange(len(trees[0])) == column, code, trees[0]))
    yearly, in_period = (
        float(np.median(hazard.predict(np.array(trees), years)))
        for years in (1.0, equation.period_years or 1.0)
    )
    figures = {"file": typed.file, "chance": 100 * in_period}
    if yearly < _LEAST or (in_period > 0.5 and yearly > _MOST):
        raise InputError(
            "{file}: a typical tree would have a {chance:.3g} % chance of death. Check whether the "
            "sum of the terms raises survival or death (predicts), and each sign, unit and mean; "
            "the paper may have a misprint. If it is right, as after a fire, add extreme = true.",
            **figures,
        )
    if yearly < _DOUBTFUL or in_period > 0.5:
        warn(
            "{file}: a typical tree has a {chance:.3g} % chance of death, which is unusual. "
            "Compare the report's curves with the paper.",
            **figures,
        )
