"""What is decided once about a table of trees: its fields, units and species."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

import msgspec
import numpy as np

from ...errors import InputError
from ...io.table import Table
from ...methods.mortality.predictors import DBH, HEIGHT, SPECIES
from ...options.field_names import best_fits
from ...options.stands import SpeciesTable
from ...options.trees import TreeFields
from ..fields import is_off
from ..missing import find_marks
from ..schema import Schema, keeping_refusal
from ..site_fields import SiteSchema
from ..species import OwnSpecies, infer_list, read_species_table
from ..units import UNITS, named_unit, unit_reason
from .enclosing import enclosing_fields
from .intervals import interval_unit, year_span
from .measures import SIZE_ROLES, size_units, weight_unit
from .presets import general_preset
from .roles import Roles
from .weights import count_field

STANDARD_TREE_FIELDS = {
    **{"block": "block", "plot": "plot", "visit": "plot_visit", "tree_species": SPECIES},
    **{"tree_dbh": DBH, "tree_height": HEIGHT, "weight": "trees_per_ha"},
    **{"interval": "interval_years", "dead": "dead"},
}


class TreeSchema(Schema, frozen=True):
    """How a table of trees is read: its fields, units and species.

    Get one from `infer_tree_schema`. Print it to see what was decided, keep it with `save`, and
    give it to `read_trees` to read any other rows in the same way.

    Examples
    --------
    >>> table = pandas.DataFrame({"plot_id": [1, 1], "dbh_in": [8.2, 11.0]})
    >>> schema = silvasite.infer_tree_schema(table, tree_dbh_unit="in")
    >>> print(schema)
    plot: plot_id
    tree_dbh: dbh_in
    dbh_unit: in
    """

    fields: dict[str, str]  # by option
    units: dict[str, str]
    interval_from_years: bool = False
    written_species: tuple[str, ...] = ()
    own_species: OwnSpecies = ()
    species_list: str = ""
    reasons: dict[str, str] = msgspec.field(default_factory=dict)  # for each unit
    ground: SiteSchema = msgspec.field(default_factory=SiteSchema)
    count: str = ""  # the field of trees on each row, where there are no weights

    def describe(self) -> dict[str, str]:
        interval = {"interval": "year2 - year1"} if self.interval_from_years else {}
        codes = {"species_list": self.species_list, "count": self.count}
        return (
            self.fields
            | interval
            | {name: value for name, value in codes.items() if value}
            | {f"{name}_unit": unit for name, unit in self.units.items()}
        )

    @classmethod
    def infer(
        cls,
        table: Table,
        options: TreeFields,
        usual_fields: Mapping[str, str] | None = None,
        own_species: OwnSpecies = (),
    ) -> TreeSchema:
        """`usual_fields`, those of a model's training table, go before the well-known names."""
        table = table.with_marks(find_marks(table))
        usual = {
            role: field
            for role, field in (usual_fields or {}).items()
            if field in table and not getattr(options, role)
        }
        roles = Roles(table, TreeFields.of(options, **usual), general_preset())
        fields, units, refusals = dict[str, str](), dict[str, str](), dict[str, str]()
        for role in STANDARD_TREE_FIELDS:
            if (chosen := getattr(options, role)) and not is_off(chosen):
                table.named(chosen)  # a mistyped name is an error even if the field is not needed
            with keeping_refusal(refusals, role):
                if field := _find(roles, role):
                    fields[role] = field
            roles.found[role] = [fields[role]] if role in fields else []
        with suppress(InputError):  # as the refusals of plot and block say
            if enclosing := enclosing_fields(roles):
                fields["block"] = enclosing[0]
        with keeping_refusal(refusals, "units"):
            units = {n: u for n, u in size_units(roles).items() if SIZE_ROLES[n] in fields}
        if "units" in refusals and _dbh_stands_alone(roles):
            roles.found["tree_height"] = []
            with suppress(InputError):
                units = {"dbh": size_units(roles)["dbh"]}
        if "weight" in fields:
            units["weight"] = weight_unit(roles)
        from_years = "interval" not in fields and not options.interval
        from_years = from_years and all(best_fits(table.columns, [y]) for y in ("year1", "year2"))
        species = table.codes(fields["tree_species"])[1] if "tree_species" in fields else ()
        own_species = own_species or read_species_table(
            SpeciesTable.of(options).species_table, getattr(options, "encoding", None)
        )
        chosen = infer_list(table, tuple(species), own_species, options)
        if "interval" in fields:
            with keeping_refusal(refusals, "interval"):
                if (unit := interval_unit(table, fields["interval"], year_span(table))) != "years":
                    units["interval"] = unit
        reasons = {
            name: unit_reason(fields[role], getattr(options, f"{role}_unit"), units[name])
            for name, role in (SIZE_ROLES | {"weight": "weight"}).items()
            if name in units
        }
        ground = SiteSchema()
        with keeping_refusal(refusals, "ground"):
            ground = roles.ground()
        decided = fields, units, from_years, tuple(species), own_species, chosen, reasons, ground
        count = "" if "weight" in fields or "dead" in fields else count_field(roles) or ""
        return cls(*decided, count, refusals=refusals, marks=dict(table.marks or {}))


def _dbh_stands_alone(roles: Roles) -> bool:
    """Say whether the DBH can be read though the heights cannot, as a model may not need them."""
    dbh, height = (roles.fields(role) for role in SIZE_ROLES.values())
    if not (dbh and height):
        return False
    stated = roles.options.tree_dbh_unit != "auto" or named_unit(dbh[0], UNITS["dbh"])
    return bool(stated) or not roles.table.is_numeric(height[0])


def _find(roles: Roles, role: str) -> str | None:
    table, chosen = roles.table, getattr(roles.options, role)
    found = [table.named(chosen)] if chosen and not is_off(chosen) else roles.search(role)
    if not found:
        return None
    if role in SIZE_ROLES.values() and found[0] != STANDARD_TREE_FIELDS[role]:
        # A centred diameter, or a field that is called d or h by chance, is no size.
        values = table.numbers(found[0]) if table.is_numeric(found[0]) else np.ones(1)
        centred = len(np.unique(values[values < 0])) > 3  # fewer are codes for a missing value
        if centred or (len(found[0]) == 1 and (values == 0).mean() > 0.25):
            return None
    return roles.fields(role)[0]
