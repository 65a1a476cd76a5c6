"""A layer's sizes and species composition, as the methods take them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..arrays import Bools, Floats

CONIFER, BROADLEAF, UNKNOWN = "conifer", "broadleaf", "unknown"
# Inventories record these mixtures as if they were species. Each has its share of conifers.
MIXTURES = {"针叶混": 1.0, "阔叶混": 0.0, "针阔混": 0.5}
MIXTURES |= {"mixed conifers": 1.0, "mixed broadleaves": 0.0, "mixed forest": 0.5}
BREAST_HEIGHT_M = 1.3

WHOLES = {"tenths": 10.0, "per cent": 100.0, "fractions": 1.0}


@dataclass(frozen=True)
class StandSize:
    """Each array has a value for every stand, NaN where it is missing."""

    dbh: Floats  # cm
    height: Floats  # m
    dbh_kind: str  # arithmetic, quadratic or dominant
    stems: Floats  # a hectare
    basal_area: Floats  # m² a hectare
    age: Floats  # years
    volume: Floats  # m³ a hectare
    fields: dict[str, str]  # the field behind each of the above that the table has

    @property
    def stocked(self) -> Bools:
        return np.isfinite(self.stems) | np.isfinite(self.basal_area)


def quadratic_dbh(basal_area: Floats, stems: Floats) -> Floats:
    """Return the diameter in cm of the tree of mean basal area."""
    return 200 * np.sqrt(basal_area / stems / np.pi)


@dataclass(frozen=True)
class Composition:
    """How much of each species each stand has. A stand without a composition is an empty row."""

    species: tuple[str, ...]
    amounts: sparse.csr_array  # stands × species, as the table gives them; no stored zeros
    unit: str  # tenths, per cent, fractions or other
    groups: tuple[str, ...]  # of each species: conifer, broadleaf or unknown
    fields: tuple[str, ...] = ()  # where it was read
    written: Composition | None = None  # before the spellings of one species were added up

    @property
    def whole(self) -> float | None:
        """The amount of a pure stand: 10, 100 or 1. None for other units."""
        return WHOLES.get(self.unit)

    @cached_property
    def totals(self) -> Floats:
        return self.amounts.sum(axis=1)

    @property
    def known(self) -> Bools:
        return self.totals > 0

    @cached_property
    def shares(self) -> sparse.csr_array:
        """The amounts as fractions of each stand's total."""
        shares = self.amounts.copy()
        shares.data /= np.repeat(self.totals, np.diff(shares.indptr))
        return shares

    def group_share(self, group: str) -> Floats:
        """Return each stand's fraction of conifer, broadleaf or unknown species."""
        return self.shares @ np.array([own == group for own in self.groups], dtype=float)
