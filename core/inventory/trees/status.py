"""What an inventory's status codes say of each tree."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from ...arrays import Bools, Floats, Ints
from ...errors import InputError, listing
from ...feedback import warn
from ...io.sheets import MISSING
from ...io.table import Table, is_text
from ...options.trees import SurveyOptions
from .presets import StatusRule, general_preset
from .roles import Survey

STATES = ("alive", "dead", "felled", "lost", "new")
ALIVE, DEAD, FELLED, LOST, NEW = range(len(STATES))
_UNSET = -1
_STRAY_SHARE = 0.001  # of rows with unknown codes, up to which they pass for typing errors
_REMARKS = re.compile(
    "(?i)remark|note|comment|condition|health|vital|vigou?r|备注|说明|状[况态]|健康|长势"
)
_NO_STATUS = re.compile(r"(?i)top|crown|branch|leader|neighbo|host|[梢冠枝]")  # of other things
DIED = StatusRule(dead=("1", "true", "t", "yes", "y"), alive=("0", "false", "f", "no", "n"))


def read_states(source: Survey, measured: Bools, role: str = "status") -> tuple[Ints, Bools]:
    """Return each row's state, and mark those that a code gave.

    Without a code, a `measured` tree is alive and any other is lost.
    """
    states = np.full(len(source.table), _UNSET)
    rules = _rules(source, role)
    for field, rule in rules:
        places, codes = source.table.codes(field)
        meanings = {
            _plain(code): n for n, state in enumerate(STATES) for code in getattr(rule, state)
        }
        words = [_plain(code) for code in [*codes, "empty"]]
        words = ["empty" if word in MISSING and word not in meanings else word for word in words]
        said = [meanings.get(word, meanings.get("*", _UNSET)) for word in words]
        states = np.where(states == _UNSET, np.array(said)[places], states)
    if rules:
        stray = _unknown_codes(source, rules[0][0], states == _UNSET)
        states[stray] = LOST
    coded = states != _UNSET
    return np.where(coded, states, np.where(measured, ALIVE, LOST)), coded


def read_deaths(table: Table, field: str) -> Floats:
    """Return 1 for a tree that died, 0 for a survivor, and NaN for any other fate or none."""
    rules = DIED, *general_preset().status
    outcomes = dict.fromkeys(MISSING, np.nan)
    outcomes |= {word: np.nan for rule in rules for word in (*rule.felled, *rule.lost, *rule.new)}
    outcomes |= {word: 0.0 for rule in rules for word in rule.alive}
    outcomes |= {word: 1.0 for rule in rules for word in rule.dead}
    codes, levels = table.codes(field)
    words = list(map(_plain, levels))
    if strange := [word for word in words if word not in outcomes]:
        raise InputError(
            "{table}, field '{field}' holds '{value}', but must be 1 for a tree that died and "
            "0 for a survivor. prepare-trees turns status codes into that.",
            table=table.name,
            field=field,
            value=strange[0],
        )
    return np.array([*map(outcomes.get, words), np.nan])[codes]


def has_status(source: Survey) -> bool:
    return bool(_rules(source, "status"))


def _plain(code: str) -> str:
    code = unicodedata.normalize("NFKC", code).casefold()
    if code not in MISSING:
        code = re.sub(r"(?<=\w)[.,;。、 ]+$", "", code)
    return re.sub(r"(?<=\w)[-_ ]+", " ", code).removesuffix(".0").lstrip("0") or "0"


def _rules(source: Survey, role: str) -> Sequence[tuple[str, StatusRule]]:
    """Return the rules that apply to this table, each with its field. The first to match wins."""
    options = source.options
    own = StatusRule(
        alive=options.alive_codes,
        dead=options.dead_codes,
        felled=options.felled_codes,
        lost=options.lost_codes,
        new=options.ingrowth_codes,
    )
    words, coded = general_preset().status, source.preset.status
    rules: list[tuple[str, StatusRule]] = []
    if role == "status" and not (options.status or options.dead):
        rules = [(field, rule) for rule in coded if (field := source.table.find(rule.field))]
        source.found["codes"] = [field for field, _ in rules]
    if not rules and not (role == "status" and options.dead):
        # A status field of another name still has the codes of the preset's main one.
        main = [rule for rule in coded if rule.field == coded[0].field]
        rules = [(field, rule) for field in source.fields(role) for rule in (*main, *words)]
        if role == "first_status" and source.fields("dead") and not source.fields("status"):
            rules += [(field, DIED) for field in source.fields(role)]
    elif rules:
        rules += [(rules[0][0], rule) for rule in words]
    if not rules and role == "status":
        rules = [(field, rule) for field in source.fields("dead") for rule in (DIED, *words)]
    if not (rules or options.status or options.dead) and role == "status":
        rules = [(rule.field[0], rule) for rule in worded_status(source)]
        source.found["codes"] = [field for field, _ in rules]
    return [(rules[0][0], own), *rules] if rules else []


def worded_status(source: Survey) -> tuple[StatusRule, ...]:
    """Return the rule for a field of any name whose words say which trees are dead.

    It holds nothing else, or it is one of health, remarks or species, where crews note the dead.
    """
    (words,), table = general_preset().status, source.table
    known = {word for state in STATES for word in getattr(words, state)} | set(MISSING)
    dead = {word for word in words.dead if word != "d"}
    taken = {*source.search("first_status"), *source.found.get("first_status", ())}
    for field, column in table.columns.items():
        if field in taken or _NO_STATUS.search(field) or not is_text(column):
            continue
        free = _REMARKS.search(field) or field in source.search("tree_species")
        if not (free or known.issuperset(_words(column[:100]))):
            continue
        found = set(_words(column))
        if found & dead and (free or found <= known):
            return (structs.replace(words, field=(field,), alive=("*",) if free else words.alive),)
    return ()


def _words(column: pa.ChunkedArray) -> Iterator[str]:
    return (_plain(text.strip()) for text in pc.unique(column).to_pylist() if text)


def _unknown_codes(source: Survey, field: str, unset: Bools) -> Bools:
    places, codes = source.table.codes(field)
    stray = unset & np.array([*(_plain(code) not in MISSING for code in codes), False])[places]
    if not stray.any():
        return stray
    values = {
        "table": source.table.name,
        "field": field,
        "codes": listing(codes[np.unique(places[stray])]),
    }
    if stray.sum() > max(1, _STRAY_SHARE * len(stray)):
        raise InputError(
            "{table}, field '{field}': the meaning of these codes is not known: {codes}. List each "
            "under --alive-codes, --dead-codes, --felled-codes, --lost-codes or --ingrowth-codes.",
            **values,
        )
    warn(
        "{table}, field '{field}': {count:,} rows with an unknown code are left out: {codes}.",
        count=int(stray.sum()),
        **values,
    )
    return stray


def absent_state(options: SurveyOptions) -> int:
    """Return what became of a tree that the later visit of its plot does not list."""
    return LOST if options.absent_trees == "auto" else STATES.index(options.absent_trees)
