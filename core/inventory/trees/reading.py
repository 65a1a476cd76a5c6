"""The one reader of tables with a row for each tree, for fitting and predicting alike."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from ...arrays import Bools, Floats, Ints, as_integers, renumber
from ...feedback import note
from ...io.table import Table
from ...methods.environment.aspect import aspect_components
from ...methods.environment.variables import Variable
from ...methods.learning.predictors import Categories, Column, Predictor
from ...methods.mortality.predictors import (
    DBH,
    DERIVED,
    GROWTH,
    HEIGHT,
    IN_UNIT,
    PLOT_RATIOS,
    QUALITY,
    SPECIES,
    SPECIES_SHARE,
)
from ...methods.mortality.records import TreeRecords
from ...methods.trees.competition import (
    COMPETITION_NAMES,
    basal_area_m2,
    competition,
    species_share,
)
from ...options.environment import PlotLocation
from ...options.field_names import best_fits, plain_name
from ...options.trees import SurveyOptions, TreeFields
from ..fields import no_field
from ..missing import read_numbers
from ..plot_positions import locate_plots
from ..predictors import field_for, read_categories
from ..species import as_trained, identify_among
from ..units import GIVEN
from .ground import aspect_deg, slope_pct
from .intervals import MAX_INTERVAL_YEARS, read_interval, year_span
from .measures import SIZE_ROLES, STATED_UNITS, read_tree_size, read_weight, within_limits
from .possible import Plots
from .presets import general_preset
from .schema import STANDARD_TREE_FIELDS, TreeSchema
from .status import read_deaths
from .visits import BARE_YEAR_NAMES, are_cohorts, tell_of_cohorts
from .weights import read_counts

_ROLES = {DBH: "tree_dbh", HEIGHT: "tree_height", SPECIES: "tree_species"}
_SIZES = {DBH: "dbh", HEIGHT: "height"}
_GROUND = {"slope_pct": ("slope", slope_pct), "aspect_deg": ("aspect_class", aspect_deg)}
_ASPECT = ("aspect_cos", "aspect_sin")
# Names that serve for a predictor, beside those of the general preset.
_OTHER_NAMES = {
    "bal_m2ha": ["bal"],
    "plot_ba_m2ha": ["ba_m2ha", "ba"],
    "stand_age": ["age"],
    "crown_ratio_pct": ["crown_ratio"],
    "crown_width_m": [],
    QUALITY: ["quality_wood", "quality"],
    GROWTH: ["dbh_growth"],
    "elevation": [],
}
# A year alone, perhaps with a thousands separator, or in a date however spelt.
_YEAR = re.compile(r"(?<!\d)(1(?=\W?9)|2(?=\W?0))\W?(\d{3})(?=\d{4}$|\D|$)")


@dataclass(frozen=True)
class Trees:
    """A table of trees, read by its schema. A *meaning* is a predictor's standard name.

    With `all_live_trees`, the rows of a plot are known to be complete, so competition can be
    computed. Trees compete only within their `stand`, if that is given.
    """

    table: Table
    schema: TreeSchema
    location: PlotLocation = dataclasses.field(default_factory=PlotLocation)
    all_live_trees: bool = False
    # Whether level plots have no aspect. Models of format 1 give them one, and also take a bare
    # `slope` and `aspect` as they are written.
    level_plots: bool = True
    stand: Ints | None = None
    emptied: Mapping[str, Bools] = dataclasses.field(default_factory=dict)  # values that would leak
    joined: tuple[Variable, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "table", self.table.with_marks(self.schema.marks))

    def __len__(self) -> int:
        return len(self.table)

    def field(self, role: str) -> str | None:
        self.schema.require(role)
        return self.schema.fields.get(role)

    def required(self, role: str) -> str:
        if found := self.field(role):
            return found
        raise no_field(self.table, TreeFields.parameters()[role])

    def field_of(self, meaning: str) -> str | None:
        if meaning in _ROLES:
            return self.field(_ROLES[meaning])
        if meaning in _GROUND:
            found = self.schema.ground.facts.get(_GROUND[meaning][0])
            return found.field if found else self.table.find([meaning, meaning.split("_")[0]])
        known = general_preset().fields.get(meaning, ()) if meaning in _OTHER_NAMES else ()
        others = (*known, *_OTHER_NAMES.get(meaning, ()))
        return field_for(self.table, meaning) or self.table.find(others)

    def meaning_of(self, field: str) -> str:
        """Return the standard name of a field, or its own name if it has none.

        A size that is a predictor stays in its own unit, so that its coefficient does.
        """
        known = (
            *_ROLES,
            *_OTHER_NAMES,
            *_GROUND,
            *DERIVED,
            *_ASPECT,
            *COMPETITION_NAMES,
            SPECIES_SHARE,
        )
        meaning = next((meaning for meaning in known if self.field_of(meaning) == field), field)
        if meaning == "slope_pct" and not plain_name(field).endswith(("pct", "percent")):
            return field
        return IN_UNIT[meaning][self._unit(meaning)] if meaning in IN_UNIT else meaning

    def has(self, meaning: str) -> bool:
        if self.field_of(meaning) or (meaning == "elevation" and "dem_elev" in self.table):
            return True
        if meaning in _ASPECT:
            return self.has("aspect_deg")
        if meaning in DERIVED and all(map(self.has, DERIVED[meaning][0])):
            return True
        if meaning in PLOT_RATIOS:
            return self.has(DBH) and (meaning != SPECIES_SHARE or self.has(SPECIES))
        needs = ("tree_dbh", "weight")
        return self.all_live_trees and meaning in COMPETITION_NAMES and all(map(self.field, needs))

    def column(self, meaning: str, *, categorical: bool = False) -> Column:
        if meaning == SPECIES:
            return self.species()
        if (field := self.field_of(meaning)) and (categorical or meaning == QUALITY):
            return read_categories(self.table, field)
        return self.numbers(meaning)

    def column_for(self, predictor: Predictor, meaning: str) -> Column:
        """Return a saved model's predictor."""
        if meaning == SPECIES:
            return self.species(predictor.known_levels)
        return self.column(meaning, categorical=bool(predictor.width))

    def species(self, trained: Sequence[str] | None = None) -> Categories:
        """Return the species, spelt as a model's `trained` ones or else as stands' are."""
        written, identities = self.identified()
        standard = [name for name, _ in identities]
        if trained is None:
            return written.recoded(Categories.of(standard))
        own, chosen = self.schema.own_species, self.schema.species_list
        return written.recoded(as_trained(written.levels, standard, trained, own, chosen))

    def identified(self) -> tuple[Categories, list[tuple[str, str]]]:
        """Return the species as they are written, and the standard name and group of each."""
        written, schema = read_categories(self.table, self.required("tree_species")), self.schema
        usual, own = schema.written_species, schema.own_species
        return written, identify_among(written.levels, usual, own, schema.species_list)

    def numbers(self, meaning: str) -> Floats:
        if field := self.field_of(meaning):
            if meaning in _SIZES:
                values = self._dbh if meaning == DBH else self._size(meaning)
            elif meaning in _GROUND:
                values = self._ground(meaning, field)
            else:
                values = read_numbers(self.table, field)
            values = within_limits(meaning, values)
            values = np.where(self.emptied.get(meaning, False), np.nan, values)
            if meaning == "elevation" and "dem_elev" in self.table:  # as stands do
                return np.where(np.isnan(values), self.table.numbers("dem_elev"), values)
            return values
        if meaning == "elevation":
            return self.table.numbers("dem_elev")
        if meaning in _ASPECT:
            sloped = self.level_plots and self.field_of("slope_pct")
            level = self.numbers("slope_pct") if sloped else np.nan
            return aspect_components(self.numbers("aspect_deg"), level)[_ASPECT.index(meaning)]
        if meaning in DERIVED:
            inputs, formula = DERIVED[meaning]
            return formula(*map(self.numbers, inputs))
        return self._ratio(meaning) if meaning in PLOT_RATIOS else self._competition[meaning]

    def _ground(self, meaning: str, field: str) -> Floats:
        self.schema.require("ground")
        as_written = not self.level_plots and plain_name(field) in ("slope", "aspect")
        values = None if as_written else _GROUND[meaning][1](self.table, self.schema.ground)
        return read_numbers(self.table, field) if values is None else values

    def _size(self, meaning: str) -> Floats:
        field = self.required(_ROLES[meaning])
        return read_tree_size(self.table, [field], _SIZES[meaning], self._unit(meaning))

    @cached_property
    def _plots(self) -> Plots | None:
        if not self.schema.fields.get("plot") and self.stand is None:
            return None
        unknown = np.full(len(self), np.nan)
        name = self.schema.fields.get("plot") or next(iter(self.table.columns))
        height = self._size(HEIGHT) if "height" in self.schema.units else unknown
        stems = self.stems if self.schema.fields.get("weight") else unknown
        given = self._is_given("dbh", "cm"), self._is_given("height", "m")
        return Plots(self.table, name, self.visit, self._size(DBH), height, stems, given)

    def _is_given(self, measure: str, standard: str) -> bool:
        """Say whether the user stated a unit, now or when `read_trees` made it `standard`."""
        given = self.schema.reasons.get(measure) == GIVEN
        if STATED_UNITS in self.table and len(self):
            return standard in str(self.table.columns[STATED_UNITS][0]).split(", ") or given
        return given

    @cached_property
    def impossible(self) -> Bools:
        """Mark the trees whose DBH is left out, as it or their plot cannot be true."""
        if not (self.field("tree_dbh") and self._plots):
            return np.zeros(len(self), bool)
        if own := self.field_of("plot_ba_m2ha") if self.field("weight") else None:
            self._plots.refuse_disagreement(self.numbers("plot_ba_m2ha"), own)
        # A stand whose list is left out still has its attributes to go by.
        # Its trees may all be slender by nature, so the stand is not judged as a block is.
        block = self._groups("block")
        if block is not None and self.stand is not None:
            block = block if _nested(self.stand, block).max() > block.max() else None
        return self._plots.impossible(block, stop=self.stand is None)

    @cached_property
    def _dbh(self) -> Floats:
        return np.where(
            self.impossible, np.nan, self._plots.dbh if self._plots else self._size(DBH)
        )

    def refuse_sparse(self) -> Bools:
        """Check the weights before structure is worked out from them, and mark a few wrong ones."""
        if self._plots and not self._is_given("weight", "ha"):
            return self._plots.refuse_sparse(whole=self.stand is None)
        return np.zeros(len(self), bool)

    def plot_basal_areas(self) -> Floats | None:
        return self._plots.basal_areas() if self.field("weight") and self._plots else None

    def _unit(self, meaning: str) -> str:
        if _SIZES[meaning] not in self.schema.units:
            self.schema.require("units")
        return self.schema.units[_SIZES[meaning]]

    def _ratio(self, meaning: str) -> Floats:
        visit, dbh = self.visit, self.numbers(DBH)
        if (visit < 0).any() and self.field("plot"):
            visit = np.where((visit < 0) & (self.plot >= 0), visit.max() + 1 + self.plot, visit)
        if meaning != SPECIES_SHARE:
            return competition(visit, dbh, self.stems, names=[meaning])[meaning]
        return species_share(visit, self.species().codes, basal_area_m2(dbh) * self.stems)

    @cached_property
    def _competition(self) -> dict[str, Floats]:
        note("{table}: competition is computed from each plot's rows.", table=self.table.name)
        height = self.numbers(HEIGHT) if self.has(HEIGHT) else None
        visit = np.where(self.refuse_sparse(), -1, self.visit)
        return competition(visit, self.numbers(DBH), self.stems, height)

    def _groups(self, role: str) -> Ints | None:
        return self.table.codes(field)[0] if (field := self.field(role)) else None

    @cached_property
    def plot(self) -> Ints:
        return self.table.codes(self.required("plot"))[0]

    @cached_property
    def nested_plot(self) -> Ints:
        """Number the plots, whose own numbers may start again in each block."""
        return self.plot if (block := self._groups("block")) is None else _nested(self.plot, block)

    @cached_property
    def visit(self) -> Ints:
        """Number the plot visits within which trees compete."""
        if (visit := self._groups("visit")) is None:
            if self.stand is not None and not self.field("plot"):
                return self.stand
            visit = self.nested_plot
            if (field := self.table.find(["year1", "year"])) and field != self.planting_year:
                visit = _nested(visit, self.table.codes(field)[0])
        return visit if self.stand is None else _nested(self.stand, visit)

    @cached_property
    def planting_year(self) -> str | None:
        """Return a field called just `year`, if it parts the trees of one visit."""
        table, fields = self.table, self.schema.fields
        field = table.find(BARE_YEAR_NAMES)
        if not (field and table.is_numeric(field) and "dbh" in self.schema.units):
            return None
        plots = [self.nested_plot] if "plot" in fields else []
        plots += [] if self.stand is None else [self.stand]
        tags = best_fits(table.columns, SurveyOptions.parameters()["tree"].known)
        tag = table.codes(tags[0])[0] if tags else np.full(len(self), -1)
        years, dbh = table.numbers(field), self._size(DBH)
        if not (plots and are_cohorts(reduce(_nested, plots), years, tag, dbh)):
            return None
        tell_of_cohorts(table, field)
        return field

    @cached_property
    def stems(self) -> Floats:
        if field := self.field("weight"):
            return read_weight(self.table, field, self.schema.units["weight"])
        if self.schema.count and self.schema.count in self.table:
            return read_counts(self.table, self.schema.count)
        return np.ones(len(self))

    @property
    def start(self) -> Floats | None:
        """The year of each first visit. One that is empty or no year is taken as the usual."""
        field = self.table.find(["year1", "year", "date1"])
        if field and field == self.table.find(BARE_YEAR_NAMES) and self.planting_year:
            field = self.table.find(["date1"])
        if field is None:
            return None
        codes, written = self.table.codes(field)
        found = (_YEAR.search(str(text)) for text in written)
        years = np.array([*(float(y[1] + y[2]) if y else np.nan for y in found), np.nan])[codes]
        return None if np.isnan(years).all() else np.nan_to_num(years, nan=np.nanmedian(years))

    @cached_property
    def interval(self) -> Floats | None:
        if field := self.field("interval"):
            unit = self.schema.units.get("interval", "years")
            years = read_interval(self.table, field, unit, year_span(self.table))
        elif self.schema.interval_from_years:
            note("{table}: the interval is year2 less year1.", table=self.table.name)
            years = year_span(self.table, required=True)
        else:
            return None
        return np.where((years > 0) & (years <= MAX_INTERVAL_YEARS), years, np.nan)

    def require_interval(self) -> None:
        if self.interval is None:
            self.required("interval")

    @cached_property
    def outcome(self) -> Floats:
        """1 for a tree that died, 0 for a survivor, NaN for neither."""
        return read_deaths(self.table, self.required("dead"))

    def positions_m(self) -> Floats | None:
        """Return each tree's plot position in metres, if the table gives any."""
        plots = locate_plots(self.table, self.field("plot"), self.location)
        places = plots and plots.table.geometry
        if not (plots and places and places.crs) or places.wkb.null_count == len(places.wkb):
            return None
        return places.centres(places.metric_crs)[plots.of_tree]

    def records(self, columns: Mapping[str, Column]) -> tuple[TreeRecords, Bools]:
        """Return every row as a record, and mark those that lack nothing but predictors."""
        plot, block = self.plot, self._groups("block")
        weight = self.stems if self.field("weight") else None
        given = [column for column in (self.outcome, self.interval, weight) if column is not None]
        known = np.isfinite(given).all(axis=0) & (plot >= 0)
        nested = self.nested_plot
        block = None if block is None else renumber(block)
        dead, visit = self.outcome == 1, _nested(nested, self.visit)
        return TreeRecords(
            columns, dead, plot, nested, block, self.interval, weight, visit, self.start
        ), known

    def standard_column(self, role: str) -> Any:
        """Return what was read for one of `STANDARD_TREE_FIELDS`, or None if the table lacks it."""
        if role == "interval":
            return self.interval
        if (field := self.field(role)) is None:
            return None
        if role == "tree_species":
            species = self.species()
            return np.array([*species.levels, None])[species.codes]
        if role in SIZE_ROLES.values():
            return self.numbers(STANDARD_TREE_FIELDS[role])
        if role == "dead":
            return as_integers(self.outcome)
        return self.stems if role == "weight" else self.table.columns[field]


def _nested(inner: Ints, outer: Ints) -> Ints:
    return np.where(inner < 0, -1, renumber(inner * (outer.max() + 2) + outer + 1))
