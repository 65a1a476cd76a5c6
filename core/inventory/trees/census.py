"""Which rows of a table are live trees, and of which visit, for tree lists and predictions."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from ...arrays import Bools, Floats, Ints, as_integers, group_extremes
from ...errors import InputError, listing
from ...feedback import quietly
from ...io.table import Table
from ...options.parameters import OFF
from ...options.trees import PRESETS, SurveyOptions
from ..fields import is_off
from .dated_fields import with_dated_fields
from .presets import Preset, general_preset, load_preset
from .reading import Trees
from .roles import Survey
from .status import ALIVE, DIED, NEW, read_states, worded_status
from .times import YEAR_IN_NAME, read_times
from .visits import combined, known_ranks, number_visits, typical

_ALIVE_NAMES = ("alive|is_alive", "live|is_live|living")
# These are taken for a status only if they hold its words.
_VAGUE_NAMES = (
    *("status_in", "live_dead", "tree_condition", "condition", "tree_state", "state", "vitality"),
    *("状态", "生长状态", "林木状态", "立木类型"),
)
_ORDERS = ("dmy", "mdy")
_VISIT = "\x1fvisit"


def as_survey(table: Table, **options: object) -> Survey:
    return Survey(table, SurveyOptions.of(None, trees=table, **options), general_preset())


@dataclass(frozen=True)
class Status:
    """Where a table says which trees are dead, as the reader of surveys is told it."""

    options: dict[str, object]
    preset: Preset

    def live(self, table: Table) -> Bools:
        source = Survey(table, SurveyOptions.of(None, trees=table, **self.options), self.preset)
        with quietly():
            return np.isin(read_states(source, np.ones(len(table), bool))[0], (ALIVE, NEW))


def is_remeasured(trees: Trees) -> bool:
    """Say whether the rows span intervals, so that a death is a later outcome."""
    source = as_survey(trees.table)
    if any(map(source.search, ("later_year", "later_date", "later_dbh"))):
        return True
    return bool(trees.field("dead") and (trees.field("interval") or source.search("interval")))


def find_status(trees: Trees, dead: str | None, *, remeasured: bool) -> Status | None:
    """`dead` is the user's choice. A `remeasured` row has the sizes of a tree that still lived."""
    table, general, source = trees.table, general_preset(), as_survey(trees.table)
    if dead:
        field = None if is_off(dead) else table.named(dead)
        return _checked(table, field, Status({"dead": field}, general)) if field else None
    if field := next(iter(source.search("first_status")), None):
        return _checked(table, field, Status({"status": field}, general))
    if remeasured:
        return None
    if field := trees.field("dead"):
        return _checked(table, field, Status({"dead": field, "status": OFF}, general))
    for preset in map(load_preset, sorted(PRESETS.glob("*.toml"))):
        field = table.find([n for rule in preset.status if rule.dead for n in rule.field])
        if field and not _is_ours(table, field):
            return _checked(table, field, Status({}, preset))
    for role in ("status", "dead"):
        if field := _status_field(trees, role):
            return _checked(table, field, Status({"status": OFF, role: field}, general))
    if field := table.find(_ALIVE_NAMES):
        turned_round = {"alive_codes": DIED.dead, "dead_codes": DIED.alive}
        return _checked(table, field, Status({"status": field, **turned_round}, general))
    for field in filter(None, (table.find([name]) for name in _VAGUE_NAMES)):
        with suppress(InputError):
            if (status := Status({"status": field}, general)).live(table).mean() >= 0.5:
                return status
    if rules := worded_status(source):
        return Status({}, structs.replace(general, status=rules))
    return None


def _is_ours(table: Table, field: str) -> bool:
    """An earlier run's `status` says nothing of life and death."""
    return field == "status" and bool(table.earlier_codes())


def _status_field(trees: Trees, role: str) -> str | None:
    """Of fields such as status_2020, return that of the DBH's year, or else the latest."""
    table = trees.table
    others = Table({f: c for f, c in table.columns.items() if not _is_ours(table, f)}, table.name)
    with quietly():
        source = with_dated_fields(as_survey(others, layout="wide"))
        field = next(iter(source.fields(role) or source.found.get(f"first_{role}", [])), None)
    if not (field and YEAR_IN_NAME.search(field)):
        return field if role == "status" else None
    stem = YEAR_IN_NAME.sub("", field)
    measured = YEAR_IN_NAME.search(trees.schema.fields.get("tree_dbh", ""))
    dated = {
        year[0]: name
        for name in table.columns
        if (year := YEAR_IN_NAME.search(name)) and YEAR_IN_NAME.sub("", name) == stem
    }
    return dated.get(measured[0] if measured else max(dated))


def _checked(table: Table, field: str, status: Status) -> Status:
    try:
        status.live(table)
    except InputError as error:
        raise InputError(
            "{table}, field '{field}': it is not known which of these mean a dead tree: {codes}. "
            "Name a field of 1 for dead and 0 for alive with --dead, or give --dead none if all "
            "are alive.",
            table=table.name,
            field=field,
            codes=listing(table.codes(field)[1]),
        ) from error
    return status


@dataclass(frozen=True)
class Timing:
    """The fields that tell a plot's visits apart. `orders` are those that the dates allow."""

    times: tuple[str, ...]  # dates, then years
    survey: str | None
    orders: tuple[str, ...] = _ORDERS

    @classmethod
    def infer(cls, table: Table, planting_year: str | None = None) -> Timing:
        source = as_survey(table)
        times = (*source.search("date"), *(f for f in source.search("year") if f != planting_year))
        timing = cls(times, next(iter(source.search("survey")), None))
        with suppress(InputError):
            for years in read_times(table, times[:1]):
                read = {order: _read(table, times[0], order) for order in _ORDERS}
                fits = [o for o in _ORDERS if np.array_equal(read[o], years, equal_nan=True)]
                return replace(timing, orders=tuple(fits[:1]) or _ORDERS)
        return timing

    def visits(self, table: Table, plot: Ints) -> tuple[Ints, Bools]:
        """Number the visits of plots, and mark the rows of the latest, or of all if unordered."""
        for field in self.times:
            found = [self._visits(table, plot, self._years(table, field, o)) for o in self.orders]
            read = not np.isnan(_read(table, field, self.orders[0])).all()
            if read and _alike(*found[0], *found[-1]):
                return found[0]
        visit, latest = self._visits(table, plot, np.full(len(table), np.nan))
        for field in self.times[:1]:
            # Dates that cannot be read do no harm where each visit has only one.
            first, last = group_extremes(
                visit, np.where((codes := table.codes(field)[0]) < 0, np.nan, codes)
            )
            if (mixed := (last > first)[visit]).any():
                raise InputError(
                    "{table}, field '{field}': a plot has several dates, and it is not clear what "
                    "visits they are: {dates}. Write them as in 2015-06-30, or remove the field if "
                    "each plot had one visit.",
                    table=table.name,
                    field=field,
                    dates=listing(table.codes(field)[1][np.unique(codes[mixed & (codes >= 0)])]),
                )
        return visit, latest

    def _years(self, table: Table, field: str, order: str) -> Floats:
        """Return the times in `field`, or the years if some rows have only those."""
        times = _read(table, field, order)
        if field != self.times[-1] and np.isnan(times).any():
            years = _read(table, self.times[-1], order)
            return years if (np.isnan(times) & ~np.isnan(years)).any() else times
        return times

    def _visits(self, table: Table, plot: Ints, years: Floats) -> tuple[Ints, Bools]:
        survey, ranks = np.zeros(len(table), np.int64), None
        if self.survey and len(table.codes(self.survey)[1]) > 1:
            facts = Table({"survey": table.columns[self.survey], "year": years}, table.name)
            ranks = known_ranks(facts, as_survey(table).options)
            survey = table.codes(self.survey)[0]
            if ranks is not None:
                survey = np.nan_to_num(ranks, nan=-1).astype(np.int64)
            # A survey is one visit however long it took. Years order them if all have one.
            own = combined(plot, survey)
            years = np.where(own < 0, years, typical(own, years)[own])
            years[np.isin(plot, plot[np.isnan(years) & (own >= 0)])] = np.nan
        turn = number_visits(plot, _or_latest(plot, years))
        survey = np.nan_to_num(_or_latest(turn, np.where(survey < 0, np.nan, survey)))
        visit = number_visits(turn, survey)
        order = turn if ranks is None else visit
        return visit, order == group_extremes(plot, order.astype(float))[1][plot]


def _read(table: Table, field: str, order: str) -> Floats:
    with suppress(InputError):
        return read_times(table, [field], order)[0]
    return np.full(len(table), np.nan)


def _or_latest(group: Ints, values: Floats) -> Floats:
    return np.where(np.isnan(values), group_extremes(group, values)[1][group], values)


def _alike(visit: Ints, latest: Bools, other: Ints, other_latest: Bools) -> bool:
    same = combined(visit, other).max() == visit.max() == other.max()
    return bool(same and (latest == other_latest).all())


def with_visits(trees: Trees, visit: Ints) -> Trees:
    """Return the trees so that they compete within `visit`, and not at all where it is -1."""
    table = trees.table.copy()
    numbers = as_integers(np.where(visit < 0, np.nan, visit))
    table.columns = table.columns | Table({_VISIT: numbers}, "").columns
    schema = structs.replace(trees.schema, fields=trees.schema.fields | {"visit": _VISIT})
    return replace(trees, table=table, schema=schema)


def living(trees: Trees, dead: str | None, *, annual: bool) -> tuple[Trees, Bools]:
    """Return trees among which only the live ones of one visit compete, and mark those.

    To a model that is not `annual`, being dead is the outcome.
    """
    table, fields = trees.table, trees.schema.fields
    outcome = is_remeasured(trees) or ("dead" in fields and (not annual or "visit" in fields))
    status = find_status(trees, dead if is_off(dead) or not outcome else None, remeasured=outcome)
    live = status.live(table) if status else np.ones(len(table), bool)
    if not fields.keys() & {"plot", "visit"}:
        return trees, live
    timing = Timing((), None)
    if not ("visit" in fields or table.find(["year1"])):
        timing = Timing.infer(table, trees.planting_year)
    if not (timing.times or timing.survey):
        return (trees if live.all() else with_visits(trees, np.where(live, trees.visit, -1))), live
    visit = timing.visits(table, trees.nested_plot + 1)[0]
    return with_visits(trees, np.where(live & (trees.plot >= 0), visit, -1)), live
