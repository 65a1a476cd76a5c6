"""The figures of a site-form run: each type's fits, grades and analyses of variance."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import fdtrc

from ...arrays import Floats, Ints, ranks
from ...files.table import Table
from ...report.blocks import Findings, Section
from ...report.layers import class_totals
from ...stands.size import StandSize
from ..legends import grade_legend
from .curve_fitting import CurveFit
from .grading import TypeFit
from .growth_curves import EQUATIONS
from .site_curves import SiteCurves


@dataclass(frozen=True)
class Graded:
    """Stands that have their site form, and how they came by it."""

    stands: Table
    size: StandSize
    members: dict[str | None, Ints]
    curves: SiteCurves
    fits: dict[str | None, TypeFit]  # empty when saved curves were applied
    site_index: Floats | None


def form_findings(graded: Graded) -> Findings:
    stands = graded.stands
    form, grade = stands.numbers("site_form"), stands.numbers("site_grade")
    summary: dict[str, Any] = {
        "stands": stands.layer_size,
        "status": stands.status_counts(),
        "fields": graded.size.fields,
        "common_dbh_cm": graded.curves.common_dbh_cm,
        "grades": class_totals(stands, grade_legend()),
        "types": [_describe_type(graded, name, form, grade) for name in graded.members if name],
    }
    if graded.site_index is not None:
        summary["site_index"] = _against_site_index(graded, graded.site_index, form)

    def sections() -> list[Section]:
        from .report import form_sections

        return form_sections(graded, summary)

    return Findings(summary, sections)


def anova(values: Floats, grade: Floats) -> dict[str, Any] | None:
    """Return the one-way analysis of variance across grades; None with under two of them."""
    known = ~np.isnan(values + grade)
    values, place = values[known], grade[known].astype(np.int64) - 1
    counts = np.bincount(place, minlength=3)
    df_between, df_within = np.count_nonzero(counts) - 1, len(values) - np.count_nonzero(counts)
    if df_between < 1 or df_within < 1:
        return None
    with np.errstate(all="ignore"):
        means = np.bincount(place, values, 3) / counts
        between = np.nansum(counts * (means - values.mean()) ** 2) / df_between
        f = between / (((values - means[place]) ** 2).sum() / df_within)
    p = fdtrc(df_between, df_within, f)
    return {"means": means, "f": f, "df": [df_between, df_within], "p": p}


def _describe_type(graded: Graded, name: str, form: Floats, grade: Floats) -> dict[str, Any]:
    rows, size, grading = graded.members[name], graded.size, graded.curves.of(name)
    entry: dict[str, Any] = {
        "name": name,
        "stands": graded.stands.total(("type", name), rows),
        "pooled": graded.curves.is_pooled(name),
        "curve": grading and grading.curve.name,
    }
    if grading:
        forms = form[rows][~np.isnan(form[rows])]
        measures = {"height": size.height, "dbh": size.dbh, "volume": size.volume}
        entry |= {
            "difference_form": grading.form,
            "reference_dbh_cm": grading.reference_dbh_cm,
            "dbh_range_cm": grading.dbh_range_cm,
            "least_dbh_cm": grading.least_dbh_cm,
            "grade_limits_m": grading.grade_limits_m,
            "site_form_range_m": [forms.min(), forms.max()] if len(forms) else None,
            "stands_by_grade": [
                graded.stands.total((name, value), rows[grade[rows] == value])
                for value in (1, 2, 3)
            ],
            "anova": {key: anova(values[rows], grade[rows]) for key, values in measures.items()},
        }
    if graded.fits:
        own = graded.fits.get(name)
        if own and graded.stands.part:
            entry["stands_fitted"] = len(own.outliers)
        entry["outliers"] = own.outliers.sum() if own else 0
        fits = (own or graded.fits[None]).fits
        entry["curves"] = {curve: _describe_fit(fit) for curve, fit in fits.items()}
    return entry


def _describe_fit(fit: CurveFit) -> dict[str, Any]:
    names = "abc"[: EQUATIONS[fit.curve.name].parameters]
    return {
        "coefficients": {name: getattr(fit.curve, name) for name in names},
        "rss": fit.rss,
        **asdict(fit.fitted),
        "aic": fit.aic,
        "bic": fit.bic,
        "held_out": asdict(fit.held_out),
        "asymptote_se": fit.asymptote_se,
        "asymptote_determined": fit.asymptote_determined,
    }


def rank_correlation(x: Floats, y: Floats) -> float:
    """Return Spearman's coefficient. Importing scipy.stats for it would double a short run."""

    x, y = (ranks(values) - (len(values) + 1) / 2 for values in (x, y))
    spread = np.sqrt((x * x).sum() * (y * y).sum())
    return float((x * y).sum() / spread) if spread else np.nan


def _against_site_index(graded: Graded, site_index: Floats, form: Floats) -> dict[str, Any]:
    both = (site_index > 0) & ~np.isnan(form)
    common = graded.stands.numbers("site_form_common")
    parts = [rows[both[rows]] for rows in graded.members.values()]
    by_type = np.array([rank_correlation(form[rows], site_index[rows]) for rows in parts])
    weights = np.array(list(map(len, parts))) * ~np.isnan(by_type)
    return {
        "stands": both.sum(),
        "site_form": rank_correlation(form[both], site_index[both]),
        "site_form_common": rank_correlation(common[both], site_index[both]),
        "within_types": np.nansum(by_type * weights) / weights.sum() if weights.any() else None,
    }
