"""What every report says of a layer: its map, its hectares by class, and its status codes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from ..arrays import Bools, Floats, Shapes
from ..files.table import Table
from ..glossary import status_meanings
from ..language import tr
from ..legends import NO_VALUE_COLOUR, Legend
from ..places import hectares, metric_shapes
from .blocks import Grid, Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _classes(table: Table, legend: Legend) -> list[tuple[str, str, Bools]]:
    """Return the label, colour and rows of each class. Every row is in exactly one."""
    values = table.texts(legend.field)
    classes = [(s.label, s.colour, values == str(s.value)) for s in legend.swatches]
    rest = ~np.any([np.zeros(len(table), bool)] + [rows for _, _, rows in classes], axis=0)
    return [*classes, (legend.missing, NO_VALUE_COLOUR, rest)] if rest.any() else classes


def class_totals(table: Table, legend: Legend) -> list[dict[str, Any]]:
    """Return the stands and hectares of each class, for a summary."""
    area = hectares(table)
    known = not np.isnan(area).all()
    return [
        {"class": label, "stands": rows.sum(), "hectares": np.nansum(area[rows]) if known else None}
        for label, _, rows in _classes(table, legend)
    ]


def class_grid(table: Table, legend: Legend) -> Grid:
    """Return a table of stands and hectares by class, with their totals."""
    rows = [list(total.values()) for total in class_totals(table, legend)]
    area = None if rows[0][2] is None else sum(row[2] for row in rows)
    rows.append([tr("Total"), len(table), area])
    header = [tr("Class"), tr("Stands"), tr("Hectares"), tr("% of stands")]
    return Grid(legend.title, header, [[*row, 100 * row[1] / len(table)] for row in rows])


def status_grid(table: Table) -> Grid:
    return Grid(
        tr("What the status field says. A row can have several codes."),
        [tr("Code"), tr("Rows"), tr("Meaning")],
        [[code, rows, tr(status_meanings()[code])] for code, rows in table.status_counts().items()],
    )


def layer_map(table: Table, legend: Legend, caption: str) -> list[Picture]:
    """Return the layer's map, or nothing for a table that has no place on one."""
    if table.geometry is None or not table.geometry.crs:
        return []
    return [Picture(caption, _Map(table, legend), (8.0, 6.0 + 0.09 * len(legend.swatches)))]


@dataclass(frozen=True)
class _Map:
    table: Table
    legend: Legend

    def __call__(self, figure: Figure) -> None:
        _draw(figure, self.table, self.legend)


def _draw(figure: Figure, table: Table, legend: Legend) -> None:
    from matplotlib.patches import Patch

    shapes, axes = metric_shapes(table), figure.add_subplot()
    bounds = shapely.bounds(shapes)
    west, south = np.nanmin(bounds[:, :2], axis=0)
    east, north = np.nanmax(bounds[:, 2:], axis=0)
    span = max(east - west, north - south, 100.0)
    classes = _classes(table, legend)
    # Stands too small to see at this scale are drawn as dots, in their own order.
    specks = (bounds[:, 2:] - bounds[:, :2]).sum(axis=1) < span / 500
    colours = np.empty(len(table), dtype=object)
    for _, colour, rows in classes:
        colours[rows] = colour
        _fill(axes, shapes[rows & ~specks], colour)
    if specks.any():
        x, y = ((bounds[specks, :2] + bounds[specks, 2:]) / 2).T
        size = np.clip(40_000 / len(table), 0.3, 25)
        axes.scatter(x, y, size, list(colours[specks]), linewidths=0, rasterized=True)
    margin = span * 0.02
    axes.set(xlim=(west - margin, east + margin), ylim=(south - 4 * margin, north + margin))
    axes.set_aspect("equal")
    axes.set_axis_off()
    _scale_bar(axes, west, south - 3 * margin, span)
    handles = [Patch(facecolor=colour, edgecolor="#555", lw=0.4) for _, colour, _ in classes]
    labels = [label for label, _, _ in classes]
    place: dict[str, Any] = {"loc": "outside right upper"}
    if max(map(len, labels)) > 32:
        place = {"loc": "outside lower center", "ncols": 2, "fontsize": 7.5}
    figure.legend(handles, labels, title=legend.title, alignment="left", **place)


def _fill(axes: Axes, shapes: Shapes, colour: str) -> None:
    """Draw all of a class as one path, which is many times faster than a patch for each stand."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    rings = shapely.get_rings(shapely.orient_polygons(shapely.get_parts(shapes)))
    vertices: Floats
    vertices, ring = shapely.get_coordinates(rings, return_index=True)
    if len(vertices):
        steps = np.where(np.diff(ring, prepend=-1) > 0, Path.MOVETO, Path.LINETO)
        patch = PathPatch(Path(vertices, steps), color=colour, linewidth=0.15, rasterized=True)
        axes.add_artist(patch).set_in_layout(False)


def _scale_bar(axes: Axes, x: float, y: float, span: float) -> None:
    power = 10 ** np.floor(np.log10(span / 4))
    length = max(step * power for step in (1, 2, 5) if step * power <= span / 4)
    axes.plot([x, x + length], [y, y], color="black", linewidth=2.5, solid_capstyle="butt")
    label = f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m"
    axes.annotate(label, (x + length, y), (5, 0), textcoords="offset points", va="center")
