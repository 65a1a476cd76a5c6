"""Prints layouts into one PDF: text and legends as vectors, each map frame as one picture.

QGIS's own export draws the frames one after another. Here they are drawn on every core, a page
ahead of the one that is being written.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from qgis.core import (
    QgsLayoutExporter,
    QgsLayoutItemMap,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsPrintLayout,
    QgsRenderContext,
)
from qgis.PyQt.QtCore import QMarginsF, QRectF, QSizeF
from qgis.PyQt.QtGui import QImage, QPageSize, QPainter, QPdfWriter

from ...core.errors import InputError
from ...core.glossary import version
from . import symbols
from .layouts import DPI

_PER_MM = DPI / 25.4
_AHEAD = min(max(os.cpu_count() or 1, 4), 8)  # frames


def print_pdf(
    layouts: Sequence[QgsPrintLayout], path: Path, title: str, done: Callable[[float], None]
) -> None:
    """Print the layouts, which are spoilt by it. `done` hears the share that is printed."""
    writer = QPdfWriter(str(path))
    size = layouts[0].pageCollection().page(0).pageSize()
    writer.setPageSize(QPageSize(QSizeF(size.width(), size.height()), QPageSize.Unit.Millimeter))
    writer.setPageMargins(QMarginsF(0, 0, 0, 0))
    writer.setResolution(DPI)
    writer.setTitle(title)
    writer.setCreator(f"Silvasite {version()}")
    settings = [_settings(frame) for _, _, frames in _pages(layouts) for frame in frames]
    for layout in layouts:
        layout.renderContext().setTextRenderFormat(
            QgsRenderContext.TextRenderFormat.TextFormatAlwaysText
        )
        for page in layout.pageCollection().pages():  # white paper would hide the pictures
            page.setPageStyleSymbol(symbols.fill(None))
    painter, count = QPainter(), 0
    if not painter.begin(writer):
        raise InputError("{file} cannot be written. Check that the disk is not full.", file=path)
    try:
        with closing(_pictures(settings)) as pictures:
            for layout, page, frames in _pages(layouts):
                if count:
                    writer.newPage()
                for frame in frames:
                    _paste(painter, frame, next(pictures))
                    count += 1
                    done(count / len(settings))
                QgsLayoutExporter(layout).renderPage(painter, page)
    finally:
        painter.end()


def _pages(
    layouts: Sequence[QgsPrintLayout],
) -> Iterator[tuple[QgsPrintLayout, int, list[QgsLayoutItemMap]]]:
    """Yield each page to be printed, with its atlas turned to it."""
    for layout in layouts:
        frames = [item for item in layout.items() if isinstance(item, QgsLayoutItemMap)]
        atlas = layout.atlas()
        if atlas.enabled():
            atlas.beginRender()
        for unit in range(atlas.count() if atlas.enabled() else 1):
            if atlas.enabled():
                atlas.seekTo(unit)
            for page in range(layout.pageCollection().pageCount()):
                yield layout, page, [frame for frame in frames if frame.page() == page]


def _settings(frame: QgsLayoutItemMap) -> QgsMapSettings:
    settings = frame.mapSettings(frame.extent(), frame.rect().size() * _PER_MM, DPI, True)
    settings.setBackgroundColor(frame.backgroundColor())
    settings.setFlag(QgsMapSettings.Flag.ForceVectorOutput, False)
    settings.setFlag(QgsMapSettings.Flag.UseAdvancedEffects, True)
    return settings


def _pictures(frames: Sequence[QgsMapSettings]) -> Generator[QImage, None, None]:
    running: deque[QgsMapRendererSequentialJob] = deque()
    try:
        for settings in frames:
            running.append(QgsMapRendererSequentialJob(settings))
            running[-1].start()
            if len(running) > _AHEAD:
                yield _finished(running.popleft())
        while running:
            yield _finished(running.popleft())
    finally:
        for job in running:
            job.cancel()


def _finished(job: QgsMapRendererSequentialJob) -> QImage:
    job.waitForFinished()
    if errors := job.errors():
        raise InputError("QGIS could not draw a map: {cause}", cause=errors[0].message)
    return job.renderedImage().convertToFormat(QImage.Format.Format_RGB32)


def _paste(painter: QPainter, frame: QgsLayoutItemMap, picture: QImage) -> None:
    frame.setVisibility(False)
    place = QRectF(frame.pagePos() * _PER_MM, frame.rect().size() * _PER_MM)
    painter.drawImage(place, picture)
    pen = frame.pen()
    pen.setWidthF(pen.widthF() * _PER_MM)
    painter.setPen(pen)
    painter.drawRect(place)
