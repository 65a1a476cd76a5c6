"""Which plot and visit each record is of, and in what order a plot's visits came."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...arrays import Bools, Floats, Ints, group_extremes, renumber
from ...errors import InputError, listing
from ...feedback import note, warn
from ...io.table import Table
from ...options.field_names import plain_name
from ...options.trees import SurveyOptions
from ..keys import has_spellings, key_numbers, rows_with_keys
from .times import FIRST_YEAR, order_of_names

BARE_YEAR_NAMES = ("year", "年份")  # which may be of the planting as well as of the visit


def combined(one: Ints, other: Ints) -> Ints:
    """Number the distinct pairs from 0; -1 where either part is."""
    keys, numbers = np.where((one < 0) | (other < 0), -1, one * 2**31 + other), np.empty_like(one)
    order = np.argsort(keys, kind="stable")  # fast, since tables come nearly in order
    numbers[order] = np.cumsum(np.diff(keys[order], prepend=-1) > 0) - 1
    return numbers


def number_visits(plot: Ints, times: Floats, gap: float = 0.5) -> Ints:
    """Number visits from 0, by plot and time. A plot's times within `gap` are of one visit."""
    times = np.nan_to_num(times, nan=1e9, posinf=1e8)
    order = np.lexsort((times, plot))
    starts = (np.diff(plot[order]) != 0) | (np.diff(times[order]) > gap)
    visit = np.zeros(len(plot), np.int64)
    visit[order[1:]] = np.cumsum(starts)
    return visit


def typical(group: Ints, values: Floats) -> Floats:
    """Return each group's mean of its known values. The group -1 comes last."""
    known, size = ~np.isnan(values) & (group >= 0), group.max(initial=0) + 2
    counts = np.bincount(group[known], minlength=size)
    return np.bincount(group[known], values[known], size) / np.where(counts, counts, np.nan)


def are_cohorts(plot: Ints, years: Floats, tag: Ints, dbh: Floats) -> bool:
    """Say whether a plot's years part its trees, as planting years do. Visits repeat them."""
    years = np.where(years > 0, years, np.nan)
    spread = (np.subtract(*group_extremes(plot, years)) < -1)[plot]
    if not (known := spread & (plot >= 0) & (years > 0)).any():
        return False
    plot, years, tag, dbh = plot[known], years[known], tag[known], dbh[known]
    visit, tree = number_visits(plot, years), combined(plot, tag)
    if (tree >= 0).mean() > 0.5:
        first, last = (end[:-1] for end in group_extremes(tree, years))
        if (last > first).mean() > 0.1:
            return False
        # Numbers that start again in each plot are tags, and not those of the table's rows.
        if np.count_nonzero(np.bincount(tag + 1)) < 0.7 * len(first):
            return True
    steps = np.diff(typical(visit, plot.astype(float))) == 0
    thickest = group_extremes(visit, dbh)[1]
    thinner = (thickest[1:] < 0.95 * thickest[:-1])[steps]
    scattered = np.median(np.bincount(visit)) <= 5 and len(thinner) >= 3 * (~steps).sum()
    return bool(len(thinner) >= 3 and thinner.mean() > (0.3 if scattered else 0.8))


def tell_of_cohorts(table: Table, field: str) -> None:
    note(
        "{table}, field '{field}' seems to say when trees were planted, so it does not tell "
        "visits apart. If it does, call it year1.",
        table=table.name,
        field=field,
    )


def coexist(name: Ints, variant: Ints, start: Floats, end: Floats) -> Bools:
    """Mark the rows of each name that has two variants at one time, and so names two things."""
    rows = (name >= 0) & (variant >= 0)
    name_of = np.full(variant.max(initial=0) + 2, -1)
    name_of[variant[rows]] = name[rows]
    if np.bincount(name_of + 1)[1:].max(initial=0) <= 1:
        return np.zeros(len(name), bool)
    first, last = group_extremes(variant, start)[0], group_extremes(variant, end)[1]
    order = np.lexsort((first, name_of))
    overlap = (np.diff(name_of[order]) == 0) & ~(first[order][1:] > last[order][:-1])
    return np.isin(name, name_of[order][1:][overlap]) & rows


def _periods(table: Table, options: SurveyOptions, *, wide: bool) -> tuple[Floats, Floats]:
    """Return from when to when each row speaks of its plot, on any scale of time."""
    if options.second:
        start = table.numbers_or_nan("file")
    elif "year" in table or "survey" not in table or wide:
        start = np.floor(table.numbers_or_nan("year"))
    else:
        start = survey_ranks(table, options)
    if not wide:
        return start, start
    years = np.fmax(np.floor(table.numbers_or_nan("later_year")) - start, options.years or np.nan)
    return start, start + np.nan_to_num(np.fmax(years, table.numbers_or_nan("interval")), nan=5) - 1


def numbers_restart(facts: Table, options: SurveyOptions, *, wide: bool) -> bool:
    """Say whether blocks share plot numbers. A plot that only changed its block does not count."""
    if "block" not in facts:
        return False
    (plot,), (block,) = (key_numbers((facts, [r]), loose=True) for r in ("plot", "block"))
    nested = combined(plot, block)
    nested[np.bincount(nested + 1)[nested + 1] == 1] = -1  # one row may be a slip
    return bool(coexist(plot, nested, *_periods(facts, options, wide=wide)).any())


def number_plots(table: Table, key: Sequence[str], options: SurveyOptions, *, wide: bool) -> Ints:
    """Number the plots. 07 is the plot 7 and p7 is P7, unless both were there at one time."""
    (plot,) = key_numbers((table, key))
    if has_spellings(table, key):
        (loose,) = key_numbers((table, key), loose=True)
        apart = coexist(loose, plot, *_periods(table, options, wide=wide))
        plot = combined(loose, np.where(apart, plot, 0))
    for role in key:
        plot[table.columns[role].is_null().to_numpy()] = -1
    if (plot < 0).all():
        raise InputError("{table}: no row names a plot. Check --plot.", table=table.name)
    if (plot < 0).any():
        warn("{count:,} rows name no plot and are left out.", count=int((plot < 0).sum()))
    return plot


def warn_of_undated(rows: Bools) -> None:
    if rows.any():
        warn("{count:,} rows have no year or survey, and are left out.", count=int(rows.sum()))


def _surveys(table: Table) -> tuple[Ints, list[str]]:
    """Number the surveys, whatever the case and spaces of their names."""
    codes, levels = table.codes("survey")
    plain = [name.casefold().replace(" ", "") for name in levels]
    _, first, place = np.unique(plain, return_index=True, return_inverse=True)
    return np.append(place, -1)[codes], list(levels[first])


def known_ranks(table: Table, options: SurveyOptions) -> Floats | None:
    """Return numbers that put the rows' surveys in order: the user's, by years, or by names."""
    survey, names = _surveys(table)
    if options.survey_order:
        given = list(map(plain_name, options.survey_order))
        if not set(map(plain_name, names)) <= set(given):
            raise InputError(
                "--survey-order must list every survey of {table}: {names}.",
                table=table.name,
                names=listing(names, most=40),
            )
        ranks = np.array([given.index(plain_name(name)) for name in names], float)
    else:
        years = typical(survey, table.numbers_or_nan("year"))[: len(names)]
        by_names = order_of_names(names)
        if len(set(years[~np.isnan(years)])) == len(names) and by_names is None:
            ranks = years
        elif by_names is None:
            return None
        else:
            ranks = by_names
    return np.append(renumber(ranks), np.nan)[survey]


def survey_ranks(table: Table, options: SurveyOptions) -> Floats:
    """Like `known_ranks`, and ask if nothing gives the order."""
    if (ranks := known_ranks(table, options)) is None:
        raise InputError(
            "{table}: nothing says in what order the surveys were made: {names}. List them, "
            "earliest first, with --survey-order, or name a field of years or dates with --year.",
            table=table.name,
            names=listing(_surveys(table)[1], most=40),
        )
    return ranks


def only_counts(table: Table, options: SurveyOptions) -> bool:
    """Say whether the years, such as 1 and 2, only order visits that are --years apart."""
    years = table.numbers_or_nan("year")
    return bool(options.years and (years < FIRST_YEAR).any() and not (years >= FIRST_YEAR).any())


def order_visits(
    table: Table, plot: Ints, options: SurveyOptions, usual_years: float | None, *, wide: bool
) -> tuple[Ints, Ints, Bools]:
    """Number the plot visits by plot and time.

    Return each record's visit and the one after, and mark the records that are of no known visit.
    """
    file, years = table.columns["file"].to_numpy(), table.numbers_or_nan("year")
    ordered = True
    if file.any():
        times = file.astype(float)
        visit = number_visits(plot, times)
        _refuse_reversed(table, plot, visit, options)
    elif "survey" in table and len(_surveys(table)[1]) > 1:
        times, ordered = _survey_times(table, plot, options)
        visit = number_visits(plot, times)
    else:
        # A large plot takes months to measure, but not half the time to its next visit.
        later = table.numbers_or_nan("later_year")
        spans = (later - years)[later > years]
        gap = float(np.median(spans)) / 2 if len(spans) else 0.5
        times = years
        if np.isnan(years).any() and not np.isnan(years).all():
            times = (_wide_times if wide else _stacked_times)(table, plot, years, gap)
        visit = number_visits(plot, times, gap)
    if not (ordered or wide):
        survey_ranks(table, options)
    if "visit" in table and not file.any():
        dated, visit = visit, number_visits(visit, table.codes("visit")[0].astype(float))
        if not wide and np.isnan(times).all() and visit.max() > dated.max():
            raise InputError(
                "{table}: nothing says in what order a plot's visits were made. Name a field of "
                "years or dates with --year, or of the surveys' numbers with --survey.",
                table=table.name,
            )

    one_row = np.zeros(visit.max() + 1, np.int64)
    one_row[visit] = np.arange(len(visit))
    follows = (np.diff(plot[one_row]) == 0) & ~np.isnan(times[one_row][1:])
    if wide:  # the next interval must start where this one ends
        starts, ends, length = (
            typical(visit, table.numbers_or_nan(role))[:-1]
            for role in ("year", "later_year", "interval")
        )
        if "later_year" in table:
            follows &= np.floor(ends[:-1]) == np.floor(starts[1:])
        elif "year" in table and only_counts(table, options):
            follows &= np.diff(starts) == np.diff(np.unique(starts)).min(initial=np.inf)
        elif "year" in table:
            length = np.where(np.isnan(length), usual_years or np.nan, length)
            follows &= np.abs(np.diff(starts) - length[:-1]) < 1
        else:
            follows &= ordered & (np.diff(times[one_row]) == 1)
    elif file.any():
        follows &= np.diff(file[one_row]) == 1
    following = np.append(np.where(follows, np.arange(1, len(one_row)), -1), -1)
    return visit, following[visit], np.isnan(times) & (not wide and not np.isnan(times).all())


def _survey_times(table: Table, plot: Ints, options: SurveyOptions) -> tuple[Floats, bool]:
    """Return the turn of each row's survey, and say whether the turns are known."""
    survey = _surveys(table)[0]
    ranks = known_ranks(table, options)
    times = np.where(survey < 0, np.nan, survey) if ranks is None else ranks
    if options.survey_order or "year" not in table:
        return times, ranks is not None
    # Years beat names, in each plot whose visits all have one.
    visit = combined(plot, survey)
    years = typical(visit, table.numbers("year"))[visit]
    undated = np.bincount(plot + 1, np.isnan(years) & (survey >= 0))[plot + 1] > 0
    turn = number_visits(plot, years + np.nan_to_num(times) * 1e-6, 0).astype(float)
    times = np.where(undated | (survey < 0), times, turn)
    return times, ranks is not None or not undated[plot >= 0].any()


def _wide_times(table: Table, plot: Ints, years: Floats, gap: float) -> Floats:
    """Give undated rows the date of their plot's rows, if those are of one interval."""
    ends = number_visits(plot, table.numbers_or_nan("later_year"), gap)
    for group in (plot, ends):
        first, last = (end[group] for end in group_extremes(group, years))
        years = np.where(np.isnan(years) & (last - first <= gap), first, years)
    return years


def _stacked_times(table: Table, plot: Ints, years: Floats, gap: float) -> Floats:
    """Give a tree's one undated row to the one visit of its plot at which it has no other."""
    tree = combined(plot, key_numbers((table, ["tree"]))[0]) + 1
    dated, visit = ~np.isnan(years), number_visits(plot, years, gap)
    first, last = (end[plot] for end in group_extremes(plot, np.where(dated, visit, np.nan)))
    rows, with_date = np.bincount(tree)[tree], np.bincount(tree, dated)[tree]
    # A tree with more rows than there are visits shows that a whole visit is undated.
    spare = np.bincount(plot + 1, (tree > 0) & (rows > last - first + 1))[plot + 1] > 0
    lacking = (first + last) * (last - first + 1) / 2 - np.bincount(tree, visit * dated)[tree]
    sure = ~dated & ~spare & (tree > 0) & (with_date == last - first) & (rows == with_date + 1)
    sure &= (lacking >= first) & (lacking <= last)
    return np.where(
        sure, group_extremes(visit, years)[0][np.where(sure, lacking, 0).astype(int)], years
    )


def _refuse_reversed(table: Table, plot: Ints, visit: Ints, options: SurveyOptions) -> None:
    """Stop if years, or else the surveys' names, fall from one table to the next."""
    times = table.numbers_or_nan("year")
    if np.isnan(times).all() and "survey" in table:
        ranks = known_ranks(table, options)
        times = times if ranks is None else ranks
    one_row = rows_with_keys(np.arange(visit.max() + 1), visit)
    file, same_plot = table.columns["file"].to_numpy()[one_row], np.diff(plot[one_row]) == 0
    steps = np.diff(typical(visit, times)[:-1])
    for later in (1, 2):
        step = steps[same_plot & (file[1:] == later)]
        if (step < 0).sum() > (step >= 0).sum():
            raise reversed_surveys(table, options, wide=False)


def reversed_surveys(table: Table, options: SurveyOptions, *, wide: bool) -> InputError:
    if options.second:
        return InputError(
            "The surveys seem to be in reverse order: years or diameters fall from one table to "
            "the next. Give the earliest as --trees, the next as --second, and then --third. If "
            "they are in order, give each DBH field its unit in its name, as in dbh_mm."
        )
    if wide:
        return InputError(
            "{table}: the visits seem to be in reverse order, since years or diameters fall from "
            "the first to the second. Name the earlier visit's fields with --tree-dbh, --year and "
            "--first-status, and the later one's with --status and --later-year.",
            table=table.name,
        )
    return InputError(
        "{table}: the surveys seem to be in reverse order, since most trees get thinner. Check "
        "--year, or list the surveys, earliest first, with --survey-order.",
        table=table.name,
    )


def one_visit(table: Table) -> InputError:
    return InputError(
        "{table} holds only one visit of each plot, and mortality needs two. Give the later survey "
        "with --second. If the table has several, name the field that tells them apart with "
        "--survey or --year; if its status is that of a later visit, give --layout wide. "
        "Visits less than six months apart need a field that names the survey.",
        table=table.name,
    )
