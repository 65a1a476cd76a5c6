"""Chinese species: their many spellings, their regional initials, and the national codes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache

from ..glossary import resource_rows
from ..methods.stands import BROADLEAF, CONIFER, UNKNOWN

Identity = tuple[str, str]  # a standard name and its group

_VARIANTS = str.maketrans(
    "他馬闊櫟樺楊葉針雲楓類樹紅華濕軟黃", "它马阔栎桦杨叶针云枫类树红华湿软黄"
)
# What may stand around a name: its code, "other", a synonym in brackets, "kind", "tree" or "wood".
_NAME = re.compile(r"(?:\d{3,6}\W?|\d+\W)?(?:其它)?(.+?)(?:纯?林|类|树种?|木){0,3}(?:\(.*\))?")
_CODE = re.compile(r"0*([1-9][0-9]{2})([0-9]{3})?(?:\.0)?")
_MIXTURE = re.compile("(.*?)混[交合生]?")
_HABITS = re.compile("常绿|落叶(?!松)|马(?=[褂占])")  # no larch, and no Masson pine
# Provinces add their own codes within these: then come bamboos, economic trees and shrubs.
_RANGES = (
    *((110, 399, CONIFER), (410, 599, BROADLEAF)),
    *((660, 699, UNKNOWN), (700, 859, UNKNOWN), (900, 999, UNKNOWN)),
)


def _plain(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).split()).translate(_VARIANTS)


def stem(name: str) -> str:
    """Return what 榆, 榆树 and 其他榆类 have in common."""
    match = _NAME.fullmatch(_plain(name))
    return match[1] if match else name


def _rows() -> tuple[dict[str, str], ...]:
    return resource_rows("species_china.csv")


@cache
def _lookups() -> tuple[dict[str, Identity], dict[str, Identity], dict[str, Identity]]:
    """Return the species by their spellings, their stems and their codes."""
    spellings, stems, codes = (dict[str, Identity]() for _ in range(3))
    for row in _rows():
        identity = row["name"], row["group"]
        codes[row["code"]] = identity
        for written in filter(None, [row["name"], *row["synonyms"].split("|")]):
            spellings[written] = identity
            if len(written) > 1 or written == row["name"]:  # 红 is 红松, but 红木 is not
                stems.setdefault(stem(written), identity)
    return spellings, stems, codes


def by_name(name: str) -> Identity | None:
    (spellings, stems, _), plain = _lookups(), _plain(name)
    if plain.startswith("其它"):  # the other firs are not 杉木
        plain = f"其它{stem(name)}类"
    return spellings.get(plain) or stems.get(stem(name)) or _mixture(stem(name))


def _mixture(name: str) -> Identity | None:
    """Return the national mixture that a name such as 杉阔混交 or 松杉混 stands for."""
    if not (match := _MIXTURE.fullmatch(name)):
        return None
    spellings, stems, _ = _lookups()
    known = spellings | stems
    words = re.findall("|".join(sorted(known, key=len, reverse=True)), _HABITS.sub("", match[1]))
    if match[1] and not words:
        return None
    groups = {known[word][1] for word in words if word != "毛竹"}
    return spellings[
        "针叶混" if groups == {CONIFER} else "阔叶混" if groups == {BROADLEAF} else "针阔混"
    ]


@cache
def _initials() -> set[str]:
    return {row["initial"] for row in _rows()}


def is_initial(name: str) -> bool:
    return name in _initials()


def by_initials(names: Collection[str]) -> dict[str, Identity]:
    """Settle the single characters among a table's names whose meaning differs between regions.

    樟 is a pine in the north-east and camphor in the south. It is the one species that the table
    spells out or whose region its other species show. Otherwise it stays as it is.
    """
    if not (initials := set(filter(is_initial, names))):
        return {}
    others = {found[0] for name in names if name not in initials and (found := by_name(name))}
    regions = {row["region"] for row in _rows() if row["name"] in others} - {""}
    settled = {}
    for initial in sorted(initials):
        meanings = [row for row in _rows() if row["initial"] == initial]
        likely = [row for row in meanings if row["name"] in others or row["region"] in regions]
        if not (likely or regions):
            likely = [row for row in meanings if initial in row["synonyms"].split("|")]
        groups = {row["group"] for row in likely or meanings}
        sure = likely or len(meanings) > 1
        group = groups.pop() if len(groups) == 1 and sure else UNKNOWN
        settled[initial] = likely[0]["name"] if len(likely) == 1 else initial, group
    return settled


def _code(name: str) -> str | None:
    """Write 310000 as 310."""
    match = _CODE.fullmatch(_plain(name))
    return match and match[1] + (match[2] or "").replace("000", "")


def by_code(name: str) -> Identity | None:
    """A province's own code keeps its number, and has the group of its range."""
    if (code := _code(name)) is None:
        return None
    added = ((code, group) for low, high, group in _RANGES if low <= int(code[:3]) <= high)
    return _lookups()[2].get(code) or next(added, None)


def are_national_codes(names: Iterable[str], *, chinese_table: bool) -> bool:
    """Say whether a table's numeric species codes are those of the national list.

    Other inventories use some of the same numbers, so a table that shows no other sign of being
    Chinese needs several national codes, of conifers and of broadleaves, and no foreign one.
    """
    codes = {_code(name) or name for name in names if name[:1].isdigit() and not by_name(name)}
    national = [_lookups()[2][code] for code in codes if code in _lookups()[2]]
    in_range = sum(bool(by_code(code)) for code in codes)
    # Some provinces number all conifers 1xxxxx and all broadleaves 2xxxxx.
    if not national or (any(len(code) == 6 for code in codes) and max(codes) < "3"):
        return False
    if chinese_table:
        return in_range >= 0.8 * len(codes) and len(national) >= len(codes) / 4
    both = {CONIFER, BROADLEAF} <= {group for _, group in national}
    return both and in_range == len(codes) and len(national) >= max(3, len(codes) / 2)
