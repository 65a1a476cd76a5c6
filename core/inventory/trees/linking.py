"""Follows each live tree from one visit of its plot to the next."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Bools, Floats, Ints, known_median, renumber
from ...errors import InputError, listing
from ...feedback import note, warn
from ...io.table import Table
from ...options.trees import SurveyOptions
from ...units import CENTIMETRES
from ..keys import has_spellings, key_numbers, key_text, plain_keys, rows_with_keys
from .history import gone_before, seen_alive_later, warn_of_revived
from .intervals import MAX_INTERVAL_YEARS, interval_unit, read_interval
from .renumbering import renumbered, unless_renumbered
from .status import ALIVE, DEAD, FELLED, LOST, NEW, STATES, absent_state
from .surveys import Records
from .visits import (
    coexist,
    combined,
    number_plots,
    one_visit,
    only_counts,
    order_visits,
    reversed_surveys,
    typical,
    warn_of_undated,
)

MANY_LOST = 0.2
# Had so many absent trees died, a third of all deaths would be missed. A few are always overlooked.
_ABSENT_FOR_EACH_DEAD, _FEW_ABSENT = 0.5, 10

# What became of a live tree. The first four are its state at the later visit.
FATES = (*STATES[:NEW], "not_remeasured", "moved_plot", "ambiguous", "bad_interval", "no_dbh")
NOT_REMEASURED, MOVED_PLOT, AMBIGUOUS, BAD_INTERVAL, NO_DBH = range(NEW, len(FATES))
_INCH, _MM = CENTIMETRES["in"], CENTIMETRES["mm"]


@dataclass(frozen=True)
class Links:
    """For each record: its plot and visit, and if it is `live`, what happened next."""

    plot: Ints
    visit: Ints
    next_visit: Ints  # -1 after the plot's last
    before: Ints  # the same tree's record at the visit before, where that is certain; else -1
    live: Bools
    fate: Ints
    year1: Floats
    year2: Floats
    interval: Floats
    ingrowth: int
    absent: int  # the lost trees of which the plot's later visit says nothing


def link(records: Records, options: SurveyOptions) -> Links:
    table = records.table
    if "year" in table:
        table.columns["year"] = pa.chunked_array([pa.array(_years(records), from_pandas=True)])
    plot = number_plots(table, records.plot_key, options, wide=records.wide)
    usual = options.years or records.preset.years
    visit, next_visit, undated = order_visits(table, plot, options, usual, wide=records.wide)
    state = np.where(plot < 0, LOST, table.columns["state"].to_numpy())
    warn_of_undated(undated & (state != LOST))
    state[undated] = LOST
    live = (state == ALIVE) | (state == NEW)
    year1, dbh = _of_visit(table, "year", visit), table.numbers("dbh_cm")
    if "tree" in table:
        _identify_trees(table, plot, visit)

    if records.wide:
        fate = _wide_fates(table, options, visit)
        ingrowth, later = int((table.numbers("fate") == NEW).sum()), np.arange(len(table))
        before, unlisted = np.full(len(table), -1), _blank_rows(table, visit)[1]
        if "tree" in table:
            (tree,) = key_numbers((table, [role for role in ("part", "key") if role in table]))
            tree = combined(visit, tree)
            coded = table.columns["coded"].to_numpy()
            # A tree is not absent if its fate stands on another row.
            elsewhere = (
                ~coded & (_occurrences(tree, tree[coded]) > 0) & (table.numbers("fate") == LOST)
            )
            fate[live & (elsewhere | (_occurrences(tree, tree[live]) > 1))] = AMBIGUOUS
            before = _rows_before(table, visit, next_visit, live)
        # Where survivors have weights, and absent trees too, one without may be ingrowth.
        absent = live & (table.numbers("fate") == LOST) & (fate <= FELLED)
        weighted = np.isfinite(table.numbers("weight"))
        if weighted[live & (fate == ALIVE)].all() and 10 * weighted[absent].sum() > absent.sum():
            fate[absent & ~weighted] = LOST
        year2 = _of_visit(table, "later_year", visit)
        change = np.where(live & (fate == ALIVE), table.numbers_or_nan("later_dbh") - dbh, np.nan)
        _refuse_two_units(table, options, (dbh + change) / dbh)
        # The second DBH may be a crossed diameter, so it overrules neither times nor the user.
        trusted = options.tree_dbh or "interval" in table or (year2 > year1).any()
        if _mostly_falls(year2 - year1) or (_mostly_falls(change) and not trusted):
            raise reversed_surveys(table, options, wide=True)
    else:
        if not options.second and (next_visit < 0).all():
            raise one_visit(table)
        fate, later, before, unlisted, ingrowth = _follow(
            table, options, plot, visit, next_visit, state, undated
        )
        live = (state == ALIVE) | (state == NEW)
        year2 = np.append(year1, np.nan)[later]
        if "later_year" in table and options.second and not options.third:
            year2 = table.numbers_or_nan("later_year")  # a plot table with both years on a row

    if only_counts(table, options):
        year1, year2 = np.full((2, len(table)), np.nan)
    interval = np.append(table.numbers_or_nan("interval"), np.nan)[later]
    if options.second and not options.third:
        interval = np.where(np.isnan(interval), table.numbers_or_nan("interval"), interval)
    if (stated := np.isfinite(interval)).any():
        field = next(iter(records.first.fields("interval")), "interval")
        span = np.where(live & (fate <= DEAD), year2 - year1, np.nan)
        given = Table({field: interval}, table.name)
        interval = read_interval(given, field, interval_unit(given, field, span), span)
    interval = np.where(stated, interval, year2 - year1)
    known = (interval > 0) & (interval <= MAX_INTERVAL_YEARS)
    followed = live & (fate <= DEAD)
    if years := options.years or (not known[followed].any() and records.preset.years):
        if not options.years:
            _refuse_usual_interval(records, plot, visit, years)
        note("Where the tables give no interval, it is {years:g} years (--years).", years=years)
        interval, known = np.where(known, interval, years), np.ones(len(table), bool)
    interval = np.where(known, interval, np.nan)
    if records.wide:
        _settle_rows(table, unless_renumbered(table, before, visit, fate, interval), fate, live)
        before = unless_renumbered(table, before, visit, fate, interval)
        before[fate[before] != ALIVE] = -1
        followed = live & (fate <= DEAD)
    if known[followed].any():
        fate[followed & ~known] = BAD_INTERVAL
    fate[(fate <= DEAD) & np.isnan(dbh)] = NO_DBH
    counts = ingrowth, int((unlisted & live & (fate == LOST)).sum())
    return Links(plot, visit, next_visit, before, live, fate, year1, year2, interval, *counts)


def _refuse_usual_interval(records: Records, plot: Ints, visit: Ints, years: float) -> None:
    """A preset's interval is only for tables that say nothing else of theirs."""
    steps = np.diff(typical(visit, records.table.numbers_or_nan("year")))
    step = known_median(steps[np.diff(typical(visit, plot.astype(float))) == 0])
    fields = records.first.fields("year") if abs(step - years) >= 1 else records.unread_times
    if fields:
        raise InputError(
            "{table}: the visits may not be the usual {years:g} years apart, to go by {fields}. "
            "Name the field of the first visit's year with --year and the second's with "
            "--later-year, or that of the interval with --interval, or give --years.",
            table=records.table.name,
            years=years,
            fields=listing(fields),
        )


def _years(records: Records) -> Floats:
    """Return each record's year; NaN where the preset says that its survey had no such year."""
    years = records.table.numbers_or_nan("year")
    for survey in records.preset.surveys if "survey" in records.table else ():
        rows = pc.equal(records.table.columns["survey"], survey.name).fill_null(False).to_numpy()
        years[rows & ((years < survey.years[0]) | (years > survey.years[1]))] = np.nan
    return years


def _of_visit(table: Table, role: str, visit: Ints) -> Floats:
    """Return each record's year, or where it has none, that of its visit."""
    years = table.numbers_or_nan(role)
    return np.where(np.isnan(years), typical(visit, years)[visit], years)


def _mostly_falls(changes: Floats) -> bool:
    return bool((changes < 0).sum() > 4 * max((changes > 0).sum(), 1))


def _refuse_two_units(table: Table, options: SurveyOptions, ratios: Floats) -> None:
    """Stop if a survey's survivors all grew by the factor between two units, and a little more.

    `ratios` are each record's later DBH over its own.
    """
    known = ratios > 0
    fewest = max(8, 0.02 * known.sum())  # one young plantation among many plots may grow so
    if ((ratios > 2) | (ratios < 0.7)).sum() < fewest:
        return
    factors = [1 / _MM, _MM, 1 / _INCH, _MM / _INCH, _INCH / _MM]
    factors += [_INCH] if options.tree_dbh_unit == "auto" else []
    time = table.codes("survey")[0] if "survey" in table else table.numbers_or_nan("year")
    survey = combined(
        table.columns["file"].to_numpy().astype(np.int64), renumber(np.fmax(time, 0) // 1)
    )
    for one in np.flatnonzero(np.bincount(survey, known) >= fewest):
        least, low, middle, high = np.quantile(
            ratios[known & (survey == one)], [0.1, 0.25, 0.5, 0.75]
        )
        if high < 1.2 * low and any(0.95 < least / factor < 1.25 for factor in factors):
            raise InputError(
                "{table}: from one survey to the next, nearly every DBH is multiplied by about "
                "{ratio:.2g}, so the surveys seem to differ in unit. Convert them to one, or if "
                "each has its own DBH field, end its name with its unit: _cm, _mm or _in. If "
                "young trees really grew so much, give --tree-dbh-unit.",
                table=table.name,
                ratio=middle,
            )


def _occurrences(keys: Ints, among: Ints) -> Ints:
    """Count how often each key occurs in `among`. The key -1 never does."""
    return np.bincount(among[among >= 0], minlength=max(keys.max(), among.max(initial=0)) + 2)[keys]


def _identify_trees(table: Table, plot: Ints, visit: Ints) -> None:
    """Add `key` and `earlier_key`: what a stem is known by at its visit, and at the one before."""
    within = ["subplot"] if "subplot" in table else []
    roles = [role for role in (*within, "tree", "stem", "previous") if role in table]
    keys = {role: table.columns[role] for role in roles}
    if has_spellings(table, roles):
        # 07 is the tree 7, except in a plot that had both at one visit.
        own = [role for role in roles if role != "previous"]
        loose, strict = (
            combined(visit, key_numbers((table, own), loose=ignore)[0]) for ignore in (True, False)
        )
        now = np.zeros(len(table))
        apart = pa.array(np.isin(plot, plot[coexist(loose, strict, now, now)]))
        keys = {role: pc.if_else(apart, text, plain_keys(text)) for role, text in keys.items()}
    tree, previous = keys["tree"], keys.get("previous", keys["tree"])
    if "stem" in table:
        trees, stems = (
            combined(visit, key_numbers((table, [*within, *own]))[0])
            for own in (["tree"], ["tree", "stem"])
        )
        if stems.max() > trees.max():  # some tree is forked
            tree, previous, table.columns["tree"] = (
                pc.coalesce(pc.binary_join_element_wise(text, keys["stem"], "-"), text)
                for text in (tree, previous, table.columns["tree"])
            )
    table.columns |= {"key": tree, "earlier_key": previous}
    if within:
        table.columns["part"] = keys["subplot"]


def _wide_fates(table: Table, options: SurveyOptions, visit: Ints) -> Ints:
    """A row with nothing of the second visit is an absent tree, if its plot had that visit."""
    fate = table.columns["fate"].to_numpy().copy()
    if absent_state(options) != LOST:
        blank, absent = _blank_rows(table, visit)
        fate[blank] = np.where(absent[blank], absent_state(options), NOT_REMEASURED)
    return fate


def _blank_rows(table: Table, visit: Ints) -> tuple[Bools, Bools]:
    """Mark the rows with nothing of the second visit, and those of them whose plot had it."""
    blank = (table.numbers("fate") == LOST) & ~table.columns["coded"].to_numpy()
    return blank, blank & (np.bincount(visit, ~blank) > 0)[visit]


def _settle_rows(table: Table, before: Ints, fate: Ints, live: Bools) -> None:
    """With both visits on a row, correct `fate` and `live` by each tree's other rows."""
    following, dbh = np.full(len(before), -1), table.numbers("dbh_cm")
    following[before[before >= 0]] = np.flatnonzero(before >= 0)
    lives = seen_alive_later(following, fate == ALIVE, table.columns["coded"].to_numpy(), dbh)
    warn_of_revived(lives & ((fate == DEAD) | (fate == FELLED)))
    fate[lives & (fate <= LOST)] = ALIVE
    live &= ~gone_before(following, (fate == DEAD) | (fate == FELLED), dbh)


def _rows_before(table: Table, visit: Ints, next_visit: Ints, live: Bools) -> Ints:
    """With both visits on a row, return each tree's one row of the interval before, or -1."""
    if (next_visit < 0).all():
        return np.full(len(table), -1)
    within = ["part"] if "part" in table else []
    own, earlier = key_numbers((table, [*within, "key"]), (table, [*within, "earlier_key"]))
    own, earlier = np.split(combined(np.append(next_visit, visit), np.append(own, earlier)), 2)
    own[~live] = -1
    once = (_occurrences(earlier, own) == 1) & (_occurrences(earlier, earlier) == 1)
    return np.where(once, rows_with_keys(earlier, own), -1)


def _follow(
    table: Table,
    options: SurveyOptions,
    plot: Ints,
    visit: Ints,
    next_visit: Ints,
    state: Ints,
    undated: Bools,
) -> tuple[Ints, Ints, Ints, Bools, int]:
    """Return each record's fate, a record of the later visit, its record before, whether the tree
    is never listed again, and the ingrowth.

    Where a tree's later records overrule its `state`, that is corrected.
    """
    within = ["part"] if "part" in table and "record" not in table else []
    roles = ("record", "previous") if "record" in table else ("key", "earlier_key")
    names = key_numbers(*((table, [*within, role if role in table else "key"]) for role in roles))
    live, dbh = (state == ALIVE) | (state == NEW), table.numbers("dbh_cm")
    visit_before = np.full(visit.max() + 2, -1)
    visit_before[next_visit] = visit
    # A record's key is unique across visits, so their order does not matter.
    scopes = (plot, plot) if "record" in table else (visit, visit_before[visit])
    own, earlier = np.split(combined(np.concatenate(scopes), np.concatenate(names)), 2)
    earlier[state == NEW] = -1

    later = rows_with_keys(own, earlier)
    if not (later[live] >= 0).any():
        if not options.second and "survey" in table and len(table.codes("survey")[1]) == 1:
            raise one_visit(table)
        raise InputError(
            "{table}: no live tree (such as '{key}') is found again at a later visit of its plot. "
            "Check --plot, --tree and --year, and give a later survey with --second.",
            table=table.name,
            key=key_text(table, ["plot", "tree"], int(live.argmax())),
        )
    twice = (_occurrences(own, own[live]) > 1) | (_occurrences(own, earlier) > 1)
    found = (later >= 0) & ~twice & (_occurrences(own, own) == 1) & (visit[later] > visit)
    ratios = np.where(found & live & (state[later] == ALIVE), dbh[later] / dbh, np.nan)
    _refuse_two_units(table, options, ratios)
    if _mostly_falls(ratios - 1):
        raise reversed_surveys(table, options, wide=False)
    if "record" not in table:
        twice |= renumbered(table, visit, dbh, dbh * ratios) & live
        found &= ~twice

    following = np.where(found, later, -1)
    lasting = "previous" not in table and "record" not in table
    tree = combined(plot, names[0]) if lasting else np.full(len(table), -1)
    # A tree that one visit overlooked is found again by its number.
    absent_once = _occurrences(tree, tree[(later < 0) & (next_visit >= 0)]) > 0
    order = np.flatnonzero(absent_once)[np.lexsort((visit[absent_once], tree[absent_once]))]
    one, other = order[:-1], order[1:]
    gap = (tree[one] == tree[other]) & (tree[one] >= 0) & (later[one] < 0) & ~undated[other]
    gap &= (visit[other] > visit[one]) & (state[other] != NEW) & ~twice[one] & ~twice[other]
    following[one[gap]] = other[gap]
    if "moved" in table:
        following[table.columns["moved"].fill_null(False).to_numpy()[following]] = -1
    lives = seen_alive_later(following, state == ALIVE, table.columns["coded"].to_numpy(), dbh)
    gone = (state == DEAD) | (state == FELLED)
    warn_of_revived(lives & gone)
    absent = np.where(next_visit < 0, NOT_REMEASURED, absent_state(options))
    absent[(following >= 0) & (next_visit >= 0)] = LOST
    absent[(_occurrences(tree, tree[undated]) > 0) & (next_visit >= 0)] = BAD_INTERVAL
    fate = np.where(later < 0, absent, state[later])
    # A row with no code and no DBH says no more than no row.
    blank = (state == LOST) & ~table.columns["coded"].to_numpy() & ~undated
    again = following[later]
    rows = (later >= 0) & blank[later] & ((again < 0) | blank[again])
    remeasured = (np.bincount(visit, ~blank) > 0)[visit[later]]
    unlisted = (later < 0) & (following < 0) | rows & remeasured
    if absent_state(options) != LOST:
        fate[rows] = np.where(remeasured[rows], absent_state(options), NOT_REMEASURED)
    fate[lives & (fate <= LOST)] = ALIVE
    fate[(twice | (own < 0)) & (fate != NOT_REMEASURED)] = AMBIGUOUS
    state[lives & (gone | (state == LOST)) & (dbh > 0)] = ALIVE
    # A snag that is measured again without a code is still dead.
    state[gone_before(following, gone & ~lives, dbh) & ~table.columns["coded"].to_numpy()] = DEAD

    before = np.full(len(table), -1)
    survived = np.flatnonzero(live & (fate == ALIVE) & (later >= 0))
    before[later[survived]] = survived
    new = live & (visit_before[visit] >= 0) & (_occurrences(earlier, own) == 0)
    new[other[gap]] &= ~lives[one[gap]]
    one_row = np.full(visit.max() + 2, -1)
    one_row[visit] = np.arange(len(visit))
    later = np.where(later < 0, one_row[next_visit], later)
    if "moved" in table:
        moved = np.append(table.columns["moved"].fill_null(False).to_numpy(), False)
        fate[moved[later]] = MOVED_PLOT
        new &= ~moved[:-1]
    return fate, later, before, unlisted, int(new.sum())


def fate_counts(links: Links) -> dict[str, int]:
    counts = np.bincount(links.fate[links.live], minlength=len(FATES))
    return dict(zip(FATES, counts.tolist(), strict=True))


def refuse_absent(name: str, absent: int, dead: int) -> None:
    """Stop if mortality hangs on what became of the trees that were not listed again."""
    if dead and absent >= max(_ABSENT_FOR_EACH_DEAD * dead, _FEW_ABSENT):
        raise InputError(
            "{table}: {absent:,} trees were not found again and have no status, while {dead:,} are "
            "listed as dead. If they died too, give --absent-trees dead. Otherwise give "
            "--absent-trees felled or --absent-trees lost, which leave them out.",
            table=name,
            absent=absent,
            dead=dead,
        )


def warn_of_losses(fates: dict[str, int], absent: int) -> None:
    if fates["ambiguous"] > fates["alive"] + fates["dead"]:
        raise InputError(
            "{ambiguous:,} trees have a number that is empty or occurs twice in one visit of a "
            "plot. Name the field that tells them apart: --survey or --year for visits, --block "
            "where plot numbers start again, or --stem for the stems of one tree.",
            **fates,
        )
    if fates["ambiguous"]:
        warn(
            "{ambiguous:,} trees are left out because their number is empty, occurs twice in one "
            "visit of a plot, or has changed.",
            **fates,
        )
    if fates["bad_interval"]:
        warn(
            "{bad_interval:,} trees are left out because their years are missing or impossible. "
            "To keep them, correct those years. If only the interval is unknown, give --years.",
            **fates,
        )
    if fates["no_dbh"]:
        warn("{no_dbh:,} trees are left out because they have no DBH at the first visit.", **fates)
    many = fates["lost"] > MANY_LOST * (fates["alive"] + fates["dead"] + fates["lost"])
    if many or absent >= max(MANY_LOST * fates["dead"], _FEW_ABSENT):
        warn(
            "{lost:,} trees were not found again and are left out. If they died, mortality is "
            "understated: see --absent-trees and --dead-codes.",
            **fates,
        )
