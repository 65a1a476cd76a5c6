"""A map's legend, which is also its table of hectares by class."""

from __future__ import annotations

from qgis.core import (
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLegendRenderer,
    QgsLegendStyle,
    QgsMapLayerLegendUtils,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ...core.language import tr
from ...core.maps.plan import Matrix, Theme
from . import symbols, text
from .sheet import CENTRE, RIGHT, Box, Sheet

_SWATCH_MM, _FIGURE_MM, _GAP_MM, _HEAD_MM = 6.5, 13.5, 1.3, 8.0


def add_legend(
    sheet: Sheet, theme: Theme, layer: QgsVectorLayer, frame: QgsLayoutItemMap, box: Box
) -> float:
    """Add the legend at the top of `box`, and return where it ends."""
    x, y, width = box.x, box.y + _HEAD_MM, box.width
    right = x + width - _FIGURE_MM
    sheet.write(theme.caption, Box(x, box.y - 0.5, width - 7, _HEAD_MM), 9, colour=text.FAINT)
    sheet.write(
        tr("ha"), Box(right, box.y - 0.5, _FIGURE_MM, _HEAD_MM), 9, colour=text.FAINT, align=RIGHT
    )
    sheet.rule(x, y - 0.9, width)
    entries = [*theme.classes, theme.missing]
    rows = len(entries) + 1 + bool(theme.extrapolated)
    step = min(7.2 if theme.numbered else 5.8, (box.height - _HEAD_MM) / rows)
    points = min(7.5 if theme.numbered else 9, step * 1.7)
    _swatches(sheet, layer, frame, range(len(entries)), x, y, step)
    start = x + _SWATCH_MM + 1.5
    if theme.numbered:
        for row, entry in enumerate(theme.classes):
            sheet.write(
                str(entry.value),
                Box(start - 0.7, y + row * step, 3.6, step),
                points,
                True,
                align=RIGHT,
            )
        start += 4.2

    def line(row: int, label: str, figure: str, left: float = start, bold: bool = False) -> None:
        top = y + row * step
        sheet.write(label, Box(left, top, right - left, step), points, bold)
        sheet.figure(figure, Box(right, top, _FIGURE_MM, step), 9, bold, align=RIGHT)

    for row, entry in enumerate(entries):
        line(row, entry.label, entry.figure)
    sheet.rule(x, y + len(entries) * step + 0.1, width, 0.1)
    line(len(entries), tr("Total"), "ha_total", bold=True)
    if doubt := theme.extrapolated:
        place = range(len(entries), len(entries) + 1)
        _swatches(sheet, layer, frame, place, x, y + (rows - 1) * step, step)
        line(rows - 1, doubt.label, doubt.figure)
    return y + rows * step


def _swatches(
    sheet: Sheet,
    layer: QgsVectorLayer,
    frame: QgsLayoutItemMap,
    rules: range,
    x: float,
    y: float,
    step: float,
) -> None:
    """Show some of a layer's symbols, one to a row. Fills follow any change to the layer's style.

    QGIS's legend cannot align figures or wrap Chinese, so the words are labels beside it.
    """
    height = min(step - _GAP_MM, 4.2)
    legend = QgsLayoutItemLegend(sheet.layout)
    legend.setId(tr("Legend: {map}", map=frame.id()))
    of_polygons = layer.geometryType() == QgsWkbTypes.GeometryType.PolygonGeometry
    legend.setLinkedMap(frame)
    legend.setAutoUpdateModel(False)
    root = legend.model().rootGroup()
    root.removeAllChildren()
    node = root.addLayer(layer)
    QgsLegendRenderer.setNodeLegendStyle(node, QgsLegendStyle.Style.Hidden)
    places = [rule + 1 for rule in rules]  # the first rule picks the page's stands
    QgsMapLayerLegendUtils.setLegendNodeOrder(node, places)
    items = layer.renderer().legendSymbolItems()
    for place in places:
        QgsMapLayerLegendUtils.setLegendNodeUserLabel(node, place, " ")
        if not of_polygons:
            dot = symbols.at_full_size(items[place].symbol())
            QgsMapLayerLegendUtils.setLegendNodeCustomSymbol(node, place, dot)
    legend.model().refreshLayerLegend(node)
    styles, sides = QgsLegendStyle.Style, QgsLegendStyle.Side
    for style in (styles.Title, styles.Group, styles.Subgroup, styles.Symbol, styles.SymbolLabel):
        legend.setStyleMargin(style, 0)
    legend.setStyleMargin(styles.Symbol, sides.Top, step - height)
    tiny = legend.style(styles.SymbolLabel)
    if hasattr(tiny, "setTextFormat"):  # since QGIS 3.30
        tiny.setTextFormat(text.text_format(2))
    else:
        tiny.setFont(text.font(2))
    legend.setStyle(styles.SymbolLabel, tiny)
    legend.setSymbolWidth(_SWATCH_MM)
    legend.setSymbolHeight(height)
    legend.setBoxSpace(0)
    legend.setBackgroundEnabled(False)
    legend.setResizeToContents(False)
    sheet.place(legend, Box(x, y + (step - height) / 2, _SWATCH_MM + 1, len(rules) * step + 1))
    if of_polygons:
        for row in range(len(rules)):  # pale classes need an edge against the paper
            top = y + row * step + (step - height) / 2
            sheet.rectangle(Box(x, top, _SWATCH_MM, height), None, "#777777")


def add_matrix(sheet: Sheet, matrix: Matrix, box: Box) -> None:
    """Show how grade and risk make the priority, with the hectares of each pair."""
    side, row_mm = 13.0, 6.6
    left, width = box.x + side, (box.width - side) / len(matrix.risks)
    heading = tr("Risk class, from the lowest")
    sheet.write(
        heading, Box(left, box.y, box.width - side, 4.5), 8.5, colour=text.FAINT, align=CENTRE
    )
    sheet.write(
        tr("Grade"), Box(box.x, box.y + 4.5, side, 4.5), 8.5, colour=text.FAINT, align=CENTRE
    )
    for column, risk in enumerate(matrix.risks):
        sheet.write(risk, Box(left + column * width, box.y + 4.5, width, 4.5), 9, align=CENTRE)
    for row, (grade, cells) in enumerate(zip(matrix.grades, matrix.cells)):
        top = box.y + 9.3 + row * row_mm
        sheet.write(grade, Box(box.x, top, side, row_mm), 9, align=CENTRE)
        for column, cell in enumerate(cells):
            place = Box(left + column * width, top, width, row_mm)
            sheet.rectangle(place, cell.colour, "#777777")
            ink = "white" if text.is_dark(cell.colour) else text.INK
            inner = place._replace(x=place.x + 0.4, width=width - 0.8)
            sheet.figure(cell.figure, inner, 8.5, colour=ink, align=CENTRE)
    note = Box(left, box.y + 9.6 + 3 * row_mm, box.width - side, 4.5)
    sheet.write(tr("Hectares by grade and risk"), note, 8.5, colour=text.FAINT, align=CENTRE)
