"""Checks that the trees of each plot can be a forest."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Bools, Floats, Ints, count_groups, group_extremes, group_sums, known_median
from ...errors import InputError
from ...feedback import warn
from ...i18n import tr
from ...io.table import Table
from ...methods.trees.competition import basal_area_m2
from ..keys import key_text
from ..mixed_units import mostly_odd, odd_slenderness, without_bamboo

_MAX_M2HA = 300.0  # without the plot's thickest tree, which alone can fill a small plot
_MAX_STEMS_HA = 500_000
_GIANT_CM = 200.0  # old pollards are nearly this thick, and low
_SPARSE_M2HA = 4.0
_MU_WEIGHT = 5.0  # less is a plot of over 2,000 m², or one of 133 m² or more weighted for a mu
_MIN_PLOTS, _MIN_TREES = 10, 5
_MOST_LEFT_OUT = 0.01  # of the plots; more point to a fault of the table


@dataclass(frozen=True)
class Plots:
    """Live trees in centimetres, metres and trees a hectare. `visit` is -1 for any other row."""

    table: Table
    plot_field: str
    visit: Ints
    dbh: Floats
    height: Floats
    stems: Floats
    units_given: tuple[bool, bool]  # by the user, of DBH and height

    def _about(self, rows: Bools) -> dict[str, str]:
        plot = key_text(self.table, [self.plot_field], int(rows.argmax()))
        return {"table": self.table.name, "plot": plot}

    def _sums(self, values: Floats | Bools) -> Floats:
        return group_sums(self.visit + 1, np.where(np.isnan(values), 0, values))[1:]

    def _thickest(self, dbh: Floats) -> Floats:
        """Return for each row the greatest of `dbh` on its plot."""
        return group_extremes(self.visit, np.nan_to_num(dbh))[1][self.visit]

    def impossible(self, block: Ints | None, *, stop: bool = True) -> Bools:
        """Mark the trees whose sizes cannot be used. With `stop`, refuse a table with many."""
        slips, area = self._slips(), basal_area_m2(self.dbh) * self.stems
        area[slips] = np.nan
        dense = self._sums(area) > _MAX_M2HA
        if dense.any():
            dense &= self._sums(np.where(self.dbh < self._thickest(self.dbh), area, 0)) > _MAX_M2HA
            dense |= self._sums(area) > 10 * _MAX_M2HA
        dense |= self._sums(self.stems) > _MAX_STEMS_HA
        odd = self._in_other_units(block)
        rows = np.append(dense, False)[self.visit] | odd
        if rows.any():
            self._tell(rows, odd, area, block, stop=stop)
        return rows | slips

    def _far_thicker(self) -> Bools:
        """With DBH alone to go by, mark the trees of plots as thick as millimetres make them."""
        trees = self._sums(np.isfinite(self.dbh))
        mean = self._sums(self.dbh) / np.where(trees >= _MIN_TREES, trees, np.nan)
        limit = max(150 if self.units_given[0] else 80, 6 * np.nan_to_num(known_median(mean)))
        return np.append(mean > limit, False)[self.visit]

    def _slips(self) -> Bools:
        """Mark the lone giants that a lost decimal point would explain."""
        giant = (self.dbh > _GIANT_CM) & (self.visit >= 0) & ~(self.height > self.dbh / 10)
        if not giant.any():
            return giant
        # A veteran among young trees is real, so it takes a height or a freakish DBH to tell.
        others = self._thickest(np.where(self.dbh > _GIANT_CM, 0, self.dbh))
        giant &= (
            (self.dbh > 3 * others) & (others > 0) & (np.isfinite(self.height) | (self.dbh > 300))
        )
        if giant.any():
            warn(
                "{table}: trees far too thick for their height or their plot: {count:,}, such as "
                "one of {dbh:.4g} cm on plot '{plot}'. Their DBH is read as missing.",
                count=int(giant.sum()),
                dbh=self.dbh[giant.argmax()],
                **self._about(giant),
            )
        return giant

    def _in_other_units(self, block: Ints | None) -> Bools:
        if np.isnan(self.stems).all() and np.isnan(self.height).all():
            return self._far_thicker()
        height = without_bamboo(self.table, self.dbh, self.height)
        known = np.isfinite(self.dbh + height)
        odd = odd_slenderness(self.dbh, height, units_given=self.units_given[1])
        odd &= self.dbh >= 5  # saplings are slender
        # Dense young plots are slender too, so one plot takes stronger evidence than a block.
        slenderness = height / self.dbh
        very = odd & ((slenderness < 0.12) | (height > 25) & (slenderness > 1.6))
        rows = np.zeros(len(odd), bool)
        for group, marks, share in ((self.visit, very, 0.7), (block, odd, 0.5)):
            if group is not None and marks.any():
                rows |= np.append(mostly_odd(group, marks, known, share), False)[group]
        # All alike, they are in the units that were given or judged for the table.
        return rows & (self.visit >= 0) & (known & ~rows).any()

    def _tell(
        self, rows: Bools, odd: Bools, area: Floats, block: Ints | None, *, stop: bool
    ) -> None:
        on_plot = self.visit[(odd if odd.any() else rows).argmax()]
        here, plots = self.visit == on_plot, len(np.unique(self.visit[rows]))
        total = count_groups(self.visit)
        dbh = known_median(self.dbh[here])
        values = {"count": plots, "total": total, "dbh": dbh, **self._about(here)}
        if not (stop and (plots == total or plots > max(1, _MOST_LEFT_OUT * total))):
            warn(
                "{table}: plots whose sizes or weights no forest has: {count:,} of {total:,}, such "
                "as '{plot}' with a median DBH of {dbh:.3g} cm. Their DBH is read as missing.",
                **values,
            )
        elif odd.any():
            sizes = tr("a median DBH of {dbh:.3g} cm", **values)
            option = "--tree-dbh-unit" if np.isnan(self.height).all() else "--tree-height-unit"
            if np.isfinite(height := known_median(self.height[here])):
                sizes = tr("{dbh} and height of {height:.3g} m", dbh=sizes, height=height)
            advice = tr("Bring those plots to the units of the others.")
            if not replace(self, units_given=(True, True))._in_other_units(block).any():
                advice += " " + tr("If they are right, give {option}.", option=option)
            raise InputError(
                "{table} mixes units: the sizes on {count:,} of {total:,} plots do not go with the "
                "rest. Plot '{plot}' has {sizes}. {advice}",
                sizes=sizes,
                advice=advice,
                **values,
            )
        else:
            raise InputError(
                "{table}: {count:,} of {total:,} plots hold more than any forest. Plot '{plot}' "
                "has {area:,.0f} m²/ha, from {stems:,.0f} trees a hectare with a median DBH of "
                "{dbh:.3g} cm. If DBH is in millimetres, give --tree-dbh-unit mm. Otherwise "
                "correct the weights or the plot area, or bring all plots to one unit.",
                area=self._sums(area)[on_plot],
                stems=self._sums(self.stems)[on_plot],
                **values,
            )

    def refuse_disagreement(self, own_m2ha: Floats, field: str) -> None:
        """Stop if the trees add up to their plots' own basal area only in another unit."""
        listed = np.append(self._sums(basal_area_m2(self.dbh) * self.stems), np.nan)[self.visit]
        ratios = (listed / np.where(own_m2ha > 0, own_m2ha, np.nan))[listed > 0]
        if len(ratios := ratios[np.isfinite(ratios)]) < _MIN_PLOTS * _MIN_TREES:
            return
        # A list that lacks some trees falls short too, but not by the same factor everywhere.
        ends = np.quantile(ratios, [0.4, 0.9])
        if ends[0] > 0.95 * ends[1] and not 0.45 < ends[1] < 4.5:
            raise InputError(
                "{table}: the trees of each plot add up to {ratio:.3g} times its '{field}', so "
                "some unit is wrong. Give --tree-dbh-unit and --weight-unit, or convert that field "
                "to m²/ha.",
                table=self.table.name,
                ratio=ends[1],
                field=field,
            )

    def basal_areas(self) -> Floats:
        """Return the m²/ha of each plot that has any."""
        area = self._sums(basal_area_m2(self.dbh) * self.stems)
        return area[area > 0]

    def refuse_sparse(self, *, whole: bool = True) -> Bools:
        """Stop if well-filled plots have next to no basal area, as from weights for a mu.

        If only a few have, mark their trees. Plots that are not the `whole` table must be many.
        """
        poles = self._sums((self.dbh >= 8) & np.isfinite(self.stems))
        filled, rows = poles >= _MIN_TREES, np.zeros(len(self.visit), bool)
        if filled.sum() < (1 if whole else _MIN_PLOTS):
            return rows
        area = self._sums(basal_area_m2(self.dbh) * self.stems)[filled]
        weight = self._sums(np.where(self.dbh >= 8, self.stems, 0))[filled] / poles[filled]
        full = poles[filled] >= 2 * _MIN_TREES
        thin = full & (area < min(_SPARSE_M2HA, np.quantile(area, 0.9) / 8))
        thin &= weight < np.quantile(weight, 0.9) / 10
        rows = np.isin(self.visit, np.flatnonzero(filled)[thin])
        if thin.sum() > max(1, _MOST_LEFT_OUT * len(area)):
            raise InputError(
                "{table}: {count:,} well-filled plots, such as '{plot}', have under a tenth of the "
                "others' weights and basal area, as if for a mu. Bring the weights or plot areas "
                "to one unit, or if they are right, give --weight-unit ha.",
                count=int(thin.sum()),
                **self._about(rows),
            )
        # A few plots may well all be young or open, so their weights must be small too.
        telling = len(area) >= _MIN_PLOTS or (full.any() and weight.max() < _MU_WEIGHT)
        if telling and np.quantile(area, 0.9) < _SPARSE_M2HA:
            raise InputError(
                "{table}: a typical plot has only {area:.2g} m²/ha, so the weights or the plot "
                "area seem to be in another unit. Correct them, or say with --weight-unit that "
                "the weights are for a mu, an acre or indeed a hectare.",
                table=self.table.name,
                area=float(np.median(area)),
            )
        if whole and thin.any():
            warn(
                "{table}: plots that seem to be weighted for a mu are left out: {count:,}, such as "
                "'{plot}'. Correct their weights, or if those are right, give --weight-unit ha.",
                count=int(thin.sum()),
                **self._about(rows),
            )
        return rows & whole
