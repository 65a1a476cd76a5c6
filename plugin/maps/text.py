"""Lettering: a font for English and Chinese, text that fits its box, and text that stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from qgis.core import QgsExpression, QgsTextFormat
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor, QFont, QFontInfo, QFontMetricsF, QTextLayout, qGray

INK, FAINT, ALARM = "#1d1d1d", "#555555", "#a50f15"
# Those of Windows, macOS and Linux. The digits of some Chinese fonts cannot be searched for in a
# PDF, so a Latin font goes first.
_LATIN = ("Arial", "Liberation Sans", "DejaVu Sans")
_CHINESE = (
    *("Microsoft YaHei", "PingFang SC", "Hiragino Sans GB"),
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "WenQuanYi Micro Hei"),
)
_OWN = {"Microsoft YaHei": "微软雅黑", "PingFang SC": "苹方-简"}
_MM_PER_POINT = 25.4 / 72
_EM = 100  # pixels: text is measured this large, where hinting does not matter
_SPARE = 1.03  # QGIS measures a little differently, and would wrap a full line again
SMALLEST_POINTS = 5.0


@cache
def _installed(families: tuple[str, ...]) -> str:
    # A Chinese Windows or macOS reports a family under its Chinese name.
    found = (f for f in families if QFontInfo(QFont(f)).family() in (f, _OWN.get(f)))
    return next(found, families[0])


def chinese_font() -> QFont:
    return QFont(_installed(_CHINESE))


def font(points: float, bold: bool = False) -> QFont:
    made = QFont(_installed(_LATIN))
    made.setFamilies([made.family(), _installed(_CHINESE)])
    # A search misses a joined "fi". Any spacing parts it, and a project keeps that setting.
    made.setLetterSpacing(QFont.SpacingType.AbsoluteSpacing, 1 / 64)
    made.setPointSizeF(points)
    made.setBold(bold)
    return made


def text_format(
    points: float, bold: bool = False, colour: str = INK, halo_mm: float = 0
) -> QgsTextFormat:
    style = QgsTextFormat()
    style.setFont(font(points, bold))
    style.setSize(points)
    style.setColor(QColor(colour))
    halo = style.buffer()
    halo.setEnabled(halo_mm > 0)
    halo.setSize(halo_mm)
    style.setBuffer(halo)
    return style


def is_dark(colour: str) -> bool:
    """Say whether white lettering reads better on a colour than black."""
    return qGray(QColor(colour).rgb()) < 130


def _ruler(bold: bool) -> QFont:
    made = font(10, bold)
    made.setPixelSize(_EM)
    return made


def _mm_per_pixel(points: float) -> float:
    return points * _MM_PER_POINT / _EM


def line_mm(points: float) -> float:
    return QFontMetricsF(_ruler(False)).lineSpacing() * _mm_per_pixel(points)


def needed_mm(texts: Iterable[str], points: float, bold: bool = False) -> float:
    """Return the room that the widest line of the texts needs."""
    metrics = QFontMetricsF(_ruler(bold))
    lines = [line for text in texts for line in text.split("\n")]
    return max(map(metrics.horizontalAdvance, lines), default=0) * _mm_per_pixel(points) * _SPARE


def fitting_size(texts: Iterable[str], width_mm: float, points: float, bold: bool = False) -> float:
    """Return the size, at most `points`, at which no line of the texts is wider than the box."""
    return points * min(1, width_mm / max(needed_mm(texts, points, bold), 1e-6))


def elided(text: str, width_mm: float, points: float, bold: bool = False) -> str:
    """Cut from the middle: names that are alike often differ at their ends."""
    width = width_mm / _SPARE / _mm_per_pixel(points)
    return QFontMetricsF(_ruler(bold)).elidedText(text, Qt.TextElideMode.ElideMiddle, width)


def wrapped(
    text: str, width_mm: float, points: float, bold: bool = False, most: int = 99
) -> list[str]:
    """Break text into at most so many lines. QGIS breaks at spaces alone, and Chinese has none."""
    rest = " ".join(text.split())
    lines: list[str] = []
    while rest and len(lines) < most - 1:
        layout = QTextLayout(rest, _ruler(bold))
        layout.beginLayout()
        line = layout.createLine()
        line.setLineWidth(width_mm / _SPARE / _mm_per_pixel(points))
        layout.endLayout()
        head = rest.encode("utf-16-le")[: 2 * line.textLength()].decode("utf-16-le")  # Qt's count
        lines.append(head.rstrip())
        rest = rest[len(head) :]
    return [*lines, elided(rest, width_mm, points, bold)] if rest else lines


def literal(text: str) -> str:
    """Return a label that shows `text`. QGIS would work out `[% … %]` and `$CURRENT_DATE` in it."""
    if not re.search(r"\[%|\$CURRENT_DATE", text):
        return text
    parts = [
        f"char({ord(part)})" if part in ("%", "$") else QgsExpression.quotedString(part)
        for part in re.split(r"([%$])", text)
    ]
    return f"[% {' || '.join(parts)} %]"
