"""Prints layouts into one PDF: text and legends as vectors, each map frame as one picture.

QGIS's own export draws the frames one after another. Here they are drawn on every core, a page
ahead of the one that is being written.
"""

from __future__ import annotations

import mmap
import os
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsLayoutExporter,
    QgsLayoutItemMap,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsPrintLayout,
)
from qgis.PyQt.QtCore import QMarginsF, QRectF, QSizeF
from qgis.PyQt.QtGui import QFontDatabase, QImage, QPageSize, QPainter, QPdfWriter, QRawFont

from ...core.errors import InputError
from ...core.glossary import version
from . import symbols
from .layouts import DPI
from .text import chinese_font

_PER_MM = DPI / 25.4
_AHEAD = min(max(os.cpu_count() or 1, 4), 8)  # frames


def print_pdf(
    layouts: Sequence[QgsPrintLayout],
    path: Path,
    title: str,
    stand_width_m: float,
    done: Callable[[float], None],
) -> None:
    """Print the layouts, which are spoilt by it. `done` hears the share that is printed."""
    writer = QPdfWriter(str(path))
    size = layouts[0].pageCollection().page(0).pageSize()
    writer.setPageSize(QPageSize(QSizeF(size.width(), size.height()), QPageSize.Unit.Millimeter))
    writer.setPageMargins(QMarginsF(0, 0, 0, 0))
    writer.setResolution(DPI)
    writer.setTitle(title)
    writer.setCreator(f"Silvasite {version()}")
    settings = [
        _settings(frame, stand_width_m) for _, _, frames in _pages(layouts) for frame in frames
    ]
    for layout in layouts:
        layout.renderContext().setTextRenderFormat(Qgis.TextRenderFormat.AlwaysText)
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
    _mend_search(path)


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


def _settings(frame: QgsLayoutItemMap, stand_width_m: float) -> QgsMapSettings:
    settings = frame.mapSettings(frame.extent(), frame.rect().size() * _PER_MM, DPI, True)
    settings.setBackgroundColor(frame.backgroundColor())
    settings.setFlag(Qgis.MapSettingsFlag.ForceVectorOutput, False)
    settings.setFlag(Qgis.MapSettingsFlag.UseAdvancedEffects, True)
    # Paper shows through smoothed edges, which bleaches a map of stands a few pixels wide.
    pixels = stand_width_m / settings.mapUnitsPerPixel()
    settings.setFlag(Qgis.MapSettingsFlag.Antialiasing, pixels > 2.5 or not stand_width_m)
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


def _mend_search(path: Path) -> None:
    """Let a search find 山 and 田. Qt records each as the radical that is drawn alike."""
    radicals = re.compile(rb"<(2E[89A-F][0-9A-F]|2F[0-9A-D][0-9A-F])>")
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as pdf:
        tables = [found.span() for found in re.finditer(rb"beginbfrange.*?endbfrange", pdf, re.S)]
        for start, end in tables:
            pdf[start:end] = radicals.sub(lambda m: _ideographs().get(m[1], m[0]), pdf[start:end])


@cache
def _ideographs() -> dict[bytes, bytes]:
    font = QRawFont.fromFont(chinese_font(), QFontDatabase.WritingSystem.SimplifiedChinese)

    def glyphs(codes: range) -> Iterator[tuple[int, int]]:
        return zip(font.glyphIndexesForString("".join(map(chr, codes))), codes)

    usual = {glyph: code for glyph, code in glyphs(range(0x4E00, 0xA000)) if glyph}
    return {
        b"%04X" % code: b"<%04X>" % usual[glyph]
        for glyph, code in glyphs(range(0x2E80, 0x2FE0))
        if glyph in usual
    }
