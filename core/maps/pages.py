"""The figures and sentences of the printed pages."""

from __future__ import annotations

import datetime

import numpy as np

from ..arrays import Bools, Floats
from ..errors import listing
from ..glossary import version
from ..language import tr
from ..mortality.verdict import mortality_verdict
from ..site.legends import NUMERALS
from ..site.model.verdict import site_verdict
from .plan import PRIORITY, Entry, Matrix
from .priority import priority
from .results import Results, is_unreliable
from .themes import Mapped
from .units import Units
from .visits import Visits

_TABLE_ROWS = 32
_NAMED_VISITS = 5


class Figures:
    """Texts by name. Each has one for every unit, and a last one for the whole area."""

    def __init__(self, hectares: Floats, units: Units) -> None:
        self.texts: dict[str, list[str]] = {}
        self._hectares, self._units = hectares, units
        self._decimals = int(hectares.sum() / len(units.names) < 200)

    def sums(self, rows: Bools) -> Floats:
        return np.append(self._units.total(self._hectares, rows), self._hectares[rows].sum())

    def counts(self, rows: Bools) -> list[int]:
        counts = np.bincount(self._units.of_stand[rows], minlength=len(self._units.names))
        return [*counts.tolist(), int(rows.sum())]

    def hectares(self, rows: Bools) -> list[str]:
        least = 10.0**-self._decimals
        return [
            "–" if not count else f"<{least:g}" if 0 < area < least / 2 else self._rounded(area)
            for area, count in zip(self.sums(rows), self.counts(rows), strict=True)
        ]

    def amounts(self, rows: Bools) -> list[str]:
        return [
            tr("none")
            if not count
            else tr("1 stand ({area} ha)", area=self._rounded(area))
            if count == 1
            else tr("{stands:,} stands ({area} ha)", stands=count, area=self._rounded(area))
            for area, count in zip(self.sums(rows), self.counts(rows), strict=True)
        ]

    def _rounded(self, area: float) -> str:
        return f"{area:,.{self._decimals}f}"


def page_figures(results: Results, themes: dict[str, Mapped], units: Units) -> Figures:
    figures, everything = Figures(results.hectares, units), np.ones(len(results.site), dtype=bool)
    for mapped in themes.values():
        for entry, rows in mapped.members():
            figures.texts[entry.figure] = figures.hectares(rows)
        if entry_of_doubt := mapped.theme.extrapolated:
            figures.texts[entry_of_doubt.figure] = figures.hectares(mapped.extrapolated)
    figures.texts["ha_total"] = figures.hectares(everything)
    figures.texts["name"] = [*(_short(name, 80) for name in units.headings()), tr("Summary")]
    figures.texts["short_name"] = [*(_short(name, 14) for name in units.names), ""]
    whole, good = figures.amounts(everything), figures.amounts(themes["site_grade"].values == 1)
    lines = [
        tr("{all}. On good sites: {good}.", all=one, good=other)
        for one, other in zip(whole, good, strict=True)
    ]
    if PRIORITY in themes and not themes[PRIORITY].theme.warning:
        lines = [
            f"{line} {tr('To visit first: {first}.', first=first)}"
            for line, first in zip(
                lines, figures.amounts(themes[PRIORITY].values == 1), strict=True
            )
        ]
    figures.texts["headline"] = lines
    return figures


def _short(name: str, most: int) -> str:
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def priority_matrix(themes: dict[str, Mapped], figures: Figures) -> Matrix | None:
    """Return the legend of grade against risk, and add its hectares to the figures."""
    if PRIORITY not in themes:
        return None
    grades, risks = themes["site_grade"].values, themes["risk_class"].values
    count, cells = len(themes["risk_class"].theme.classes), []
    for grade in (1, 2, 3):
        ranks = priority(np.full(count, float(grade)), np.arange(1.0, count + 1), count)
        row = []
        for risk, rank in enumerate(ranks.astype(int).tolist(), 1):
            colour = themes[PRIORITY].theme.classes[rank - 1].colour
            row.append(Entry(rank, "", colour, f"ha_grade_{grade}_risk_{risk}"))
            figures.texts[row[-1].figure] = figures.hectares((grades == grade) & (risks == risk))
        cells.append(row)
    return Matrix(list(NUMERALS), [str(risk + 1) for risk in range(count)], cells)


def first_visits(visits: Visits, units: Units, figures: Figures) -> dict[int, int]:
    """List each unit's first stands among the figures; return their numbers by their ranks."""
    if visits.unreliable:
        advice = tr("None can be advised: the model is unreliable.")
        figures.texts["visits"] = [advice] * (len(units.names) + 1)
        return {}
    columns, owners = visits.columns, units.of_stand[visits.rows]
    firsts = [np.flatnonzero(owners == unit)[:_NAMED_VISITS] for unit in range(len(units.names))]
    numbers = {place: n for places in firsts for n, place in enumerate(places.tolist(), 1)}

    def line(place: int, lead: str) -> str:
        area = columns["hectares"][place]
        return lead + tr(
            "Stand {stand}: {area} ha, {why}",
            stand=_short(columns["stand"][place], 24),
            area=f"{area:,.1f}" if area >= 1 else f"{area:.2f}",
            why=visits.briefs[place],
        )

    lists = [[line(place, f"{letter(numbers[place])}   ") for place in places] for places in firsts]
    leads = [f"{name} · " if len(firsts) > 1 else "" for name in figures.texts["short_name"]]
    lists.append([line(place, leads[unit]) for place, unit in enumerate(owners[:_NAMED_VISITS])])
    nothing = tr("No stand here calls for a visit.")
    figures.texts["visits"] = ["\n".join(lines) or nothing for lines in lists]
    return numbers


def letter(number: int) -> str:
    return chr(ord("A") + number - 1)


def findings(results: Results, themes: dict[str, Mapped], figures: Figures) -> list[str]:
    def amount(rows: Bools) -> str:
        return figures.amounts(rows)[-1]

    grade = themes["site_grade"].values
    found = [
        tr(
            "Good sites for their forest type: {good}. Poor sites: {poor}. Not graded: {ungraded}.",
            good=amount(grade == 1),
            poor=amount(grade == 3),
            ungraded=amount(np.isnan(grade)),
        )
    ]
    if results.risk is None:
        return [
            *found,
            tr("Mortality risk was not assessed, since no remeasured trees were given."),
        ]
    if is_unreliable(results.risk):
        return [*found, tr("The mortality model is unreliable, so no priorities can be advised.")]
    risk, first = themes["risk_class"], themes[PRIORITY].values == 1
    found.append(
        tr(
            "In the highest risk class: {top}. Of those, on good sites, to visit first: {first}.",
            top=amount(risk.values == len(risk.theme.classes)),
            first=amount(first),
        )
    )
    if len(areas := figures.sums(first)[:-1]) > 1 and areas.max() > 0:
        found.append(
            tr(
                "{unit} has the most land to visit first: {share:.0%} of it.",
                unit=_short(figures.texts["name"][areas.argmax()], 50),
                share=areas.max() / areas.sum(),
            )
        )
    if "risk_change" in themes:
        higher = amount(themes["risk_change"].values > 0)
        found.append(
            tr("In a higher risk class under the future climate: {higher}.", higher=higher)
        )
    return found


def unit_table(themes: dict[str, Mapped], figures: Figures, pages: list[str]) -> list[list[str]]:
    """Return the units, those with the most land in the last column first, and their total."""
    grade = themes["site_grade"].values
    columns = {tr("All"): np.ones(len(grade), dtype=bool)}
    if PRIORITY in themes:
        risk = themes["risk_class"]
        columns[tr("Good sites")] = grade == 1
        columns[tr("Highest risk")] = risk.values == len(risk.theme.classes)
        columns[tr("Visit first")] = themes[PRIORITY].values == 1
    else:
        columns[tr("Poor sites")], columns[tr("Medium sites")] = grade == 3, grade == 2
        columns[tr("Good sites")] = grade == 1
    cells = [[*figures.texts["name"][:-1], tr("Total")], [*pages, ""]]
    *rows, total = map(list, zip(*cells, *map(figures.hectares, columns.values()), strict=True))
    rows = [rows[place] for place in np.lexsort([-figures.sums(c)[:-1] for c in columns.values()])]
    if len(rows) > _TABLE_ROWS:
        more = tr("{count} more: see the workbook", count=len(rows) - _TABLE_ROWS + 1)
        rows[_TABLE_ROWS - 1 :] = [[more, *[""] * (len(total) - 1)]]
    return [[tr("Hectares by unit"), tr("Page"), *columns], *rows, total]


def trust(results: Results) -> list[tuple[str, bool]]:
    """Return a sentence on each model, and whether it is reliable."""
    facts, said = results.facts, []
    models = (
        (
            results.risk,
            facts.mortality_score and mortality_verdict(facts.mortality_score),
            tr("The mortality model is unreliable. Do not act on its risk classes."),
            tr("The mortality model's score is not stored with these results; see their report."),
        ),
        (
            results.site,
            facts.site_score and site_verdict(facts.site_score),
            tr("The site model is unreliable. Do not act on predicted grades."),
            tr("The site model's score is not stored with these results; see their report."),
        ),
    )
    for layer, verdict, unreliable, unknown in models:
        if layer is not None and verdict:
            said.append((verdict.text, verdict.good))
        elif layer is not None:
            said.append((unreliable, False) if is_unreliable(layer) else (unknown, True))
    measured = tr(
        "The map of site quality comes from measured height and DBH, not from the site model. "
        "Extrapolated stands are unlike those that the curves or models were fitted to."
    )
    return [*said, (measured, True)]


def sources(results: Results, *, dots: bool) -> list[str]:
    names = {
        option: listing((_short(file, 40) for file in files), most=2)
        for option, files in results.facts.sources.items()
    }
    sentences = {
        "stands": tr("Stands: {files}.", files=names.get("stands")),
        "trees": tr("Remeasured trees: {files}.", files=names.get("trees")),
        "climate": tr("Climate: {files}.", files=names.get("climate")),
        "future_climate": tr("Future climate: {files}.", files=names.get("future_climate")),
        "dem": tr("Elevation: {files}.", files=names.get("dem")),
        "saved_models": tr("Saved models: {files}.", files=names.get("saved_models")),
    }
    inputs = " ".join(text for option, text in sentences.items() if option in names)
    crs = results.crs
    return [
        *([tr("Synthetic data: nothing here was measured.")] if results.facts.synthetic else []),
        inputs or tr("Results: {file}.", file=results.site.name),
        *([tr("Dots stand for small, scattered stands and are not to scale.")] if dots else []),
        tr("Projection: {name}.", name=crs.name if crs.name != "unknown" else tr("equal-area")),
        tr(
            "Assessed {assessed}. Mapped {today} with Silvasite {version}.",
            assessed=results.date,
            today=datetime.date.today().isoformat(),
            version=version(),
        ),
    ]
