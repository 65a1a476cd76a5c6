"""Reads tree tables of any inventory into one table of records with standard names and units."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, listing
from ...feedback import note
from ...io.reading import read_table
from ...io.table import Table
from ...methods.mortality.predictors import QUALITY
from ...options.field_names import plain_name
from ...options.trees import SurveyOptions
from ...units import CENTIMETRES
from ..fields import is_off
from ..keys import key_numbers
from ..units import named_unit
from . import measures
from .dated_fields import with_dated_fields
from .enclosing import enclosing_fields
from .history import warn_of_revived
from .paired_fields import with_paired_fields
from .plot_facts import matching_rows, read_facts, read_plots, require_key
from .presets import Preset, choose_preset
from .roles import Survey
from .status import ALIVE, DEAD, FELLED, LOST, NEW, absent_state, has_status, read_states
from .vigour import is_impossible, quality_classes
from .visits import number_visits, numbers_restart, one_visit
from .weights import count_field, read_counts, weights

FURTHER = "further:"  # marks a user's own field among the records' columns
_NAMES_A_TIME = re.compile("年度|年份|年月|间隔|时间|日期|year|date|interval")
_OTHER_TIME = re.compile(
    "造林|栽|种植|采伐|录入|修改|更新|创建|检查|填表|审核|上传|打印|导出"
    "|plant|harvest|origin|creat|edit|modif|update|check|upload|export"
)
_NAMES_A_VISIT = re.compile(r"\d|前期|qqxj|fate|outcome")


@dataclass(frozen=True)
class Records:
    """One row for each row of the tree tables. `wide` rows hold both visits, and so a `fate`."""

    table: Table
    wide: bool
    preset: Preset
    first: Survey
    plot_key: list[str]  # the roles that identify a plot
    perhaps_one_visit: bool
    unread_times: list[str]  # fields that may date the visits, by their names


def read_records(options: SurveyOptions) -> Records:
    if options.third and not options.second:
        raise InputError("--third needs --second: give the surveys in the order of their years.")
    surveys, plot_tables = (
        [read_table(path, options.encoding) for path in paths if path]
        for paths in (
            (options.trees, options.second, options.third),
            (options.plots, options.conditions),
        )
    )
    preset = choose_preset(options, surveys[0])
    if enclosing := enclosing_fields(Survey(surveys[0], options, preset)):
        options = SurveyOptions.of(options, block="+".join(enclosing))
    trees = [with_paired_fields(Survey(table, options, preset)) for table in surveys]
    plots = [Survey(table, options, preset) for table in plot_tables]
    if len(trees) == 1:
        trees = [with_dated_fields(trees[0])]
    for source in trees:
        source.field("plot")
    trees[0].field("tree_dbh")
    parts = [read_facts(source) for source in trees]
    spans = len(trees) > 1 and _are_intervals(trees, parts)
    wide = spans or (len(trees) == 1 and _is_wide(trees[0], parts[0], ["plot"]))
    key = ["plot"]
    if any(numbers_restart(part, options, wide=wide) for part in parts):
        key = ["block", "plot"]
        note("Plot numbers start again in each block, so a plot is named by both.")
        wide = spans or (len(trees) == 1 and _is_wide(trees[0], parts[0], key))
    unsure = wide and not _shows_second_visit(trees[0], parts[0])
    # Otherwise the dead trees of one survey would pass for the deaths of an interval.
    dated = ("survey" in parts[0] or "year" in parts[0]) and not (options.status or plots)
    present = trees[0].fields("tree_dbh") == trees[0].fields("later_dbh") and not options.tree_dbh
    if unsure and (dated or present or not has_status(trees[0])):
        raise one_visit(surveys[0])
    plot_facts = [read_plots(source, trees[0], key) for source in plots]

    for place, (source, part) in enumerate(zip(trees, parts, strict=True)):
        require_key(part, key)
        for survey in preset.surveys:
            if source.table.find([survey.field]) and "survey" not in part:
                part.columns["survey"] = pa.chunked_array([pa.repeat(survey.name, len(part))])
        joined = []
        for facts, other in zip(plot_facts, plots, strict=True):
            rows = matching_rows(part, facts, key, place, options)
            part.columns = {n: c.take(rows) for n, c in facts.columns.items()} | part.columns
            joined += [
                (name, other.table.columns[name].take(rows)) for name in other.further_fields()
            ]
        if "year" not in part and (nominal := source.numbers("nominal_year")) is not None:
            part.put("year", nominal)
            note(
                "{table}: the years of the visits are taken from '{field}'. Give --plots for the "
                "true ones.",
                table=part.name,
                field=source.field("nominal_year"),
            )
        _add_trees(part, source, wide)
        part.columns["file"] = pa.chunked_array([np.full(len(part), place, np.int8)])
        if wide or place < max(len(trees) - 1, 1):  # the last survey is no tree's first visit
            joined += [(name, source.table.columns[name]) for name in source.further_fields()]
            part.columns |= {FURTHER + name: column for name, column in joined}
    _refuse_unknown_fields(options, trees + plots)
    return Records(
        _stacked(parts), wide, preset, trees[0], key, unsure, _unread_times(trees + plots)
    )


def _unread_times(sources: Sequence[Survey]) -> list[str]:
    names = (
        field
        for source in sources
        for field, column in source.table.columns.items()
        if not any(field in fields for fields in source.found.values())
        if _NAMES_A_TIME.search(name := field.lower()) and not _OTHER_TIME.search(name)
        if column.null_count < len(column)
    )
    return list(dict.fromkeys(names))


def _has_two_diameters(source: Survey) -> bool:
    return source.fields("later_dbh") not in ([], source.fields("tree_dbh"))


def _repeats_earlier(source: Survey) -> bool:
    """Say whether a second DBH is surely a later one, and not of another stem or direction."""
    return bool(source.preset.recognised_by) or "paired" in source.found


def _are_intervals(sources: Sequence[Survey], facts: Sequence[Table]) -> bool:
    """Say whether each of several tables has both visits of an interval on a row."""
    if sources[0].options.layout == "stacked" or not all(map(_has_two_diameters, sources)):
        return False
    if all("later_year" in part or "interval" in part for part in facts):
        return True
    if _repeats_earlier(sources[0]):
        note(
            "{table} is read as one survey, so the interval before it is not used. To use that "
            "too, stack the surveys in one table.",
            table=sources[0].table.name,
        )
    return False


def stated_basal_area(records: Table) -> str | None:
    """Return the column of the plots' own basal area, as a table that was prepared before has."""
    column = FURTHER + "plot_ba_m2ha"
    return column if column in records and records.is_numeric(column) else None


def _is_wide(source: Survey, facts: Table, key: list[str]) -> bool:
    if source.options.layout != "auto":
        return source.options.layout == "wide"
    if _has_two_diameters(source) or source.fields("first_status") or "later_year" in facts:
        return True
    if source.fields("previous"):
        return False
    if "interval" in facts and source.fields("dead"):
        return True
    (plot,) = key_numbers((facts, key))
    for role in ("survey", "year"):
        if role in facts:
            times = facts.numbers(role) if role == "year" else facts.codes(role)[0].astype(float)
            known = times >= 0
            visits = number_visits(plot[known], times[known]).max(initial=-1) + 1
            if visits > np.count_nonzero(np.bincount(plot[known] + 1)):
                return False
    return True


def _shows_second_visit(source: Survey, facts: Table) -> bool:
    """Say whether anything in a table with a row for each tree speaks of a later visit."""
    names = [*source.fields("tree_dbh"), *source.fields("status"), *source.fields("year")]
    return bool(
        source.options.layout == "wide"
        or any(role in facts for role in ("later_year", "interval"))
        or _has_two_diameters(source)
        or source.fields("first_status")
        or source.search("dead")
        or any(_NAMES_A_VISIT.search(plain_name(name)) for name in names)
    )


def _add_trees(part: Table, source: Survey, wide: bool) -> None:
    if not wide and _repeats_earlier(source) and not source.options.tree_dbh:
        # A survey that repeats the earlier DBH has its own in the later field.
        source.found["tree_dbh"] = source.fields("later_dbh") or source.fields("tree_dbh")
    dbh, height = measures.sizes(source)
    found = {
        role: source.text(role)
        for role in ("tree", "stem", "record", "previous", "subplot", "tree_species")
    }
    found |= {role: source.numbers(role) for role in ("crown_width_m", "crown_ratio_pct")}
    weight = weights(source, part, dbh)
    found |= {"dbh_cm": dbh, "height_m": height, "weight": weight}
    found |= measures.positions(source, weight)
    by_area = source.options.plot_area or source.options.plot_radii or not source.fields("weight")
    if by_area and (counts := count_field(source)):
        count = read_counts(source.table, counts)
        source.found["count"] = [counts]
        found |= {"count": count, "weight": np.where(count > 0, weight * count, np.nan)}
    found[QUALITY] = quality_classes(source, wide=wide)
    if wide:
        later = source.numbers("later_dbh")
        if not has_status(source) and (later is None or absent_state(source.options) == LOST):
            source.field("status")
        measured = np.zeros(len(dbh), bool) if later is None else later > 0
        fate, coded = read_states(source, measured)
        state = np.full(len(dbh), ALIVE)
        if source.fields("first_status"):
            state, _ = read_states(source, dbh > 0, "first_status")
        now, was = dbh, source.numbers("tree_dbh")
        if later is not None and was is not None:
            to_cm = dbh / np.where(was > 0, was, np.nan)  # unless its name gives another unit
            if unit := named_unit(source.fields("later_dbh")[0], CENTIMETRES):
                to_cm = np.where(dbh > 0, CENTIMETRES[unit], np.nan)
            now = np.where(measured, (later * to_cm).round(measures.DECIMALS), np.nan)
            found["later_dbh"] = now
        lived = (fate == ALIVE) & (coded | (now > dbh)) & (dbh > 0)
        lived &= ~is_impossible(dbh, now, np.full(len(dbh), np.inf))
        warn_of_revived(lived & ((state == DEAD) | (state == FELLED)))
        state[lived] = ALIVE
        found["coded"] = coded
        # A live tree without a first DBH has grown in, whatever its code.
        fate[(fate == ALIVE) & np.isnan(dbh)] = NEW
        found |= {"state": np.where(fate == NEW, LOST, state), "fate": fate}
    else:
        source.field("tree")
        found["tree"] = _without_codes(source)
        listed = dbh > 0 if source.fields("tree_dbh") else np.ones(len(dbh), bool)
        found["state"], found["coded"] = read_states(source, listed)
        status_fields = source.found.get("codes", ())
        if found[QUALITY] is not None and source.fields(QUALITY)[0] in status_fields:
            # The class that means dead is no quality, should the tree turn out to have lived.
            found[QUALITY] = pc.if_else(pa.array(found["state"] == DEAD), None, found[QUALITY])
    part.columns |= Table({n: v for n, v in found.items() if v is not None}, part.name).columns


def _without_codes(source: Survey) -> pa.ChunkedArray:
    """Return the trees' numbers. Some inventories write a code there, which names no tree."""
    numbers, field = source.text("tree"), source.fields("tree")[0]
    rules = [rule for rule in source.preset.status if source.table.find(rule.field) == field]
    codes = [code for rule in rules for code in (*rule.dead, *rule.felled, *rule.lost)]
    return pc.if_else(pc.is_in(numbers, pa.array(codes)), None, numbers) if codes else numbers


def _stacked(parts: Sequence[Table]) -> Table:
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part.columns):
        kinds = {part.columns[name].type for part in parts if name in part}
        numeric = all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds)
        kind = kinds.pop() if len(kinds) == 1 else pa.float64() if numeric else pa.string()
        pieces = [
            pc.cast(part.columns[name], kind, safe=False).chunks
            if name in part
            else [pa.nulls(len(part), kind)]
            for part in parts
        ]
        columns[name] = pa.chunked_array([chunk for piece in pieces for chunk in piece], kind)
    return Table(columns, parts[0].name)


def _refuse_unknown_fields(options: SurveyOptions, sources: Sequence[Survey]) -> None:
    fields = dict.fromkeys(field for source in sources for field in source.table.columns)
    names = set(map(plain_name, fields))
    named = [
        (p.flag, getattr(options, n)) for n, p in options.parameters().items() if p.kind == "field"
    ]
    for flag, name in named + [("--keep", name) for name in options.keep]:
        if name and not is_off(name) and not names >= set(map(plain_name, name.split("+"))):
            raise InputError(
                "{option}: there is no field '{field}' in {tables}. The fields are: {fields}.",
                option=flag,
                field=name,
                tables=listing(source.table.name for source in sources),
                fields=listing(fields, most=40),
            )
