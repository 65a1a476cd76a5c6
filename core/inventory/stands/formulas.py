"""Composition written as text: `6杉3马1阔`, `6С3Б1Ос+Е`, `SB 60PJ 30BW 10`, `Pinus nigra 60%`."""

from __future__ import annotations

import re
import unicodedata

from ...io.sheets import GARBLED

Parts = list[tuple[str, float]]
MAX_LENGTH = 500  # characters; ten Latin names with their shares fill about 300

_NUMBER = r"([0-9]{1,3}(?:[.,][0-9]+)?)(?![0-9])"
_WORD = r"[^\W\d_]+"
_NAME = rf"({_WORD}(?:(?:\.? |[._'×-]){_WORD})*+\.?)"
_GAP = r"[ ,;/、。·+|-]*+"
_SHARE_FIRST = re.compile(rf"{_NUMBER} ?[%成-]? ?{_NAME}{_GAP}")
_NAME_FIRST = re.compile(rf"{_NAME}[ :=(]*+{_NUMBER} ?[%成]?\)?{_GAP}")
# Species of under 5 % follow the tenths, marked +, - or "ед.", and have no share of their own.
_MINOR = re.compile(r"(?:\+|ед\.| ед |\b(?i:pjd|mjs)\b|(?<![A-Za-z0-9])-|(?<![0-9])-(?![a-z]))\D*$")
_BRACKETED_AGE = re.compile(r"\([0-9]+\)")
_DASHES = str.maketrans(dict.fromkeys("−–—―‐─ー", "-"))
_CHINESE_ASIDE = re.compile(r" ?\([+-]?[一-鿿][^()0-9]*\)")  # a synonym, an origin or minor species
_PLUS_AS_TEN = re.compile(r"(?<=[0-9一-鿿]) ?十(?=[一-鿿])")
_MINUS_AS_ONE = re.compile(r"(?<=[0-9一-鿿]) ?一(?![球叶品])(?=[一-鿿])")  # 一球悬铃木 is a plane
_MINOR_AFTER_SHARE = re.compile(r"-[一-鿿]\D*$")
_NUMERALS = {numeral: str(value) for value, numeral in enumerate("一二三四五六七八九十", 1)}


def parse_formula(text: str) -> Parts | None:
    """Return the main storey's species and amounts, or None if any of the text makes no sense."""
    if len(text) > MAX_LENGTH or GARBLED.search(text):
        return None
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_DASHES).split())
    text = _CHINESE_ASIDE.sub("", text)
    if text[:1] in _NUMERALS and not re.search("[0-9]", text):
        # 七杉三马 is a formula, but 五角枫 is a maple.
        parts = _one_storey(text.translate(str.maketrans(_NUMERALS)))
        return parts if sum(amount for _, amount in parts or []) == 10 else None
    text = _PLUS_AS_TEN.sub("+", text)
    if _MINUS_AS_ONE.search(text):  # it is a minus in 10杉一马, but a share in 9杉一马
        parts = _one_storey(_MINUS_AS_ONE.sub("1", text))
        if sum(amount for _, amount in parts or []) == 10:
            return parts
        text = _MINUS_AS_ONE.sub("-", text)
    pieces = re.split("[/;]+", text)
    if 1 < len(pieces) < 5:
        storeys = [_one_storey(piece.strip()) for piece in pieces]
        totals = {sum(amount for _, amount in storey or []) for storey in storeys}
        if totals in ({10}, {100}):
            return storeys[0]
    return _one_storey(text)


def _one_storey(text: str) -> Parts | None:
    share_first = text[:1].isdigit()
    text = _MINOR.sub("", (_BRACKETED_AGE if share_first else _MINOR_AFTER_SHARE).sub("", text))
    pattern, parts, at = _SHARE_FIRST if share_first else _NAME_FIRST, [], 0
    while match := pattern.match(text, at):
        name, amount = match.group(2, 1) if share_first else match.groups()
        parts.append((name, float(amount.replace(",", "."))))
        at = match.end()
    return parts if parts and at == len(text) else None
