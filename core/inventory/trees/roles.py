"""Finds what each field of a tree or plot table is for."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...arrays import Floats
from ...errors import InputError
from ...io.table import Table
from ...options.field_names import plain_name, with_units
from ...options.trees import SurveyOptions, TreeFields
from ...units import CENTIMETRES, METRES
from ..fields import is_off, report_match, required_field
from ..keys import key_numbers
from ..missing import read_numbers
from ..site_fields import SiteSchema
from .ground import infer_ground, named_aspect, named_slope
from .presets import Preset, general_preset
from .times import read_times
from .visits import number_visits, typical

_UNITS = {"tree_dbh": CENTIMETRES, "later_dbh": CENTIMETRES, "tree_height": METRES}
_GROUND = {"slope_deg": "slope", "slope_pct": "slope", "aspect_deg": "aspect_class"}
_KEYS = ("plot", "block", "visit", "condition", "subplot", "tree", "stem", "record", "previous")


class Roles:
    """A table read by role. A role is a field option, or a key of a preset's `fields`.

    The user's choice comes first, then the preset's names, then well-known ones. A field that the
    user names may be in any of the tables, so that it is missing here is no error.
    """

    def __init__(self, table: Table, options: TreeFields, preset: Preset) -> None:
        self.table, self.options, self.preset = table, options, preset
        self.found: dict[str, list[str]] = {}
        self._parameters = options.parameters()

    def fields(self, role: str) -> list[str]:
        """Return the role's field, or the several that make up a key, or none."""
        if role not in self.found:
            self.found[role] = self.search(role)
            parameter = self._parameters.get(role)
            guessed = parameter and not getattr(self.options, role)
            if self.found[role] and guessed and not self.preset.recognised_by:
                report_match(self.table, role, "+".join(self.found[role]))
        return self.found[role]

    def search(self, role: str) -> list[str]:
        """Like `fields`, but without reporting them, saving them in a mapping or using them up."""
        parameter = self._parameters.get(role)
        chosen = getattr(self.options, role) if parameter else None
        if is_off(chosen):
            return []
        if chosen and chosen in self.table:
            return [chosen]
        general = general_preset()
        own = () if self.preset == general else self.preset.fields.get(role, ())
        known = (*own, *(parameter.known if parameter else ()), *general.fields.get(role, ()))
        if role in _UNITS:  # a bare name goes before the same name with a unit
            known = tuple(r for rank in known for r in (rank, with_units(rank, _UNITS[role])))
        for rank in [chosen] if chosen else known:
            flag = parameter.flag if parameter else ""
            found = [self.table.find([part], flag) for part in rank.split("+")]
            if all(found):
                return list(filter(None, found))
        return []

    def field(self, role: str) -> str:
        """Return the field of an option that this table cannot do without."""
        return "+".join(self.fields(role)) or required_field(self.table, self.options, role)

    def text(self, role: str) -> pa.ChunkedArray | None:
        read = self.table.stored if role in _KEYS else self.table.trimmed
        parts = [read(field) for field in self.fields(role)]
        return pc.binary_join_element_wise(*parts, "-") if parts[1:] else next(iter(parts), None)

    def numbers(self, role: str) -> Floats | None:
        """Return the role's values. Several fields, such as crossed diameters, give their mean."""
        parts = [read_numbers(self.table, field) for field in self.fields(role)]
        return np.mean(parts, axis=0) if parts else None

    def ground(self) -> SiteSchema:
        """Return how slope and aspect are written. A preset knows the units of its own fields."""
        own = self.preset.fields if self.preset.recognised_by else {}
        known = [fact for role, fact in _GROUND.items() if self.table.find(own.get(role, ()))]
        facts = infer_ground(self.table, known=known).facts
        for role, unit in (("slope_deg", "degrees"), ("slope_pct", "percent")):
            for field in self.search(role) if role == "slope_deg" else self.fields(role):
                facts["slope"] = named_slope(self.table, field, unit)
        for field in self.fields("aspect_deg"):
            facts["aspect_class"] = named_aspect(self.table, field)
        return SiteSchema(facts)


class Survey(Roles):
    """A raw table of trees or plots."""

    options: SurveyOptions

    named_years: Mapping[str, int] = {}  # of the two visits, where the fields' names give them

    @property
    def settings(self) -> tuple[SurveyOptions, Preset]:
        return self.options, self.preset

    def times(self) -> dict[str, Floats]:
        """Return `year` and `later_year`, where known. Dates go before years, with a fraction."""
        pairs = {"year": "date", "later_year": "later_date"}
        dates = {
            role: self.fields(date)[0]
            for role, date in pairs.items()
            if not getattr(self.options, role) and self.fields(date)
        }
        found = {role: np.full(len(self.table), float(y)) for role, y in self.named_years.items()}
        found |= self._times({role: self.fields(role)[0] for role in pairs if self.fields(role)})
        try:
            exact = self._times(dates)
        except InputError:
            if dates.keys() <= found.keys():
                return found
            raise
        for role in exact.keys() & found.keys():
            if (np.isnan(exact[role]) & ~np.isnan(found[role])).any():
                exact[role] = self._with_years(exact[role], found[role])
        return found | exact

    def _with_years(self, dates: Floats, years: Floats) -> Floats:
        """Give undated rows the date of their plot's others in that year, or else the year."""
        (plot,) = key_numbers((self.table, self.fields("plot")))
        visit = number_visits(plot, years)
        usual = typical(visit, dates)[visit]
        return np.where(np.isnan(dates), np.where(np.isnan(usual + years), years, usual), dates)

    def _times(self, fields: Mapping[str, str]) -> dict[str, Floats]:
        times = read_times(self.table, list(fields.values()), self.options.date_order)
        return dict(zip(fields, times, strict=False))

    def further_fields(self) -> list[str]:
        """Return the fields to carry over as they are. Ask once all roles have been read."""
        if self.options.keep or self.preset.recognised_by:
            return list(filter(None, (self.table.find([name]) for name in self.options.keep)))
        used = {field for fields in self.found.values() for field in fields}
        names = set(map(plain_name, self.table.columns))

        def is_second_of_pair(name: str) -> bool:
            stem = name.replace("2", "", 1)
            return "2" in name and bool({stem, name.replace("2", "1", 1)} & names)

        return [
            field
            for field in self.table.columns
            if field not in used | {self.table.id_field}
            and not is_second_of_pair(plain_name(field))
        ]
