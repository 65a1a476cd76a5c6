"""Text for people, in the language of the run."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache

from .glossary import RESOURCES

TRANSLATIONS = RESOURCES / "translations"

language: ContextVar[str] = ContextVar("language", default="en")
# What the interface of the run calls things: in QGIS, a label for `--dbh` and a layer for a file.
terms: ContextVar[Mapping[str, str] | None] = ContextVar("terms", default=None)


def languages() -> tuple[str, ...]:
    """Return the codes of English and of each language that has a catalogue."""
    return ("en", *sorted({path.parent.name for path in TRANSLATIONS.glob("*/*.json")}))


@cache
def catalogue(code: str) -> dict[str, str]:
    """Return the translation of each English phrase."""
    phrases: dict[str, str] = {}
    for path in sorted((TRANSLATIONS / code).glob("*.json")):
        phrases.update(json.loads(path.read_text(encoding="utf-8")))
    return phrases


def tr(message: str, /, **values: object) -> str:
    """Translate an English `message` and fill its `{placeholders}` from `values`.

    Users' text goes in `values`, never in `message`, so that its braces stay text.
    """
    text = catalogue(language.get()).get(message, message)
    text = text.format(**values) if values else text
    if names := terms.get():
        whole_words = rf"(?<![\w/\\-])({'|'.join(map(re.escape, names))})(?![\w|-])"
        text = re.sub(whole_words, lambda match: names[match[0]], text, flags=re.ASCII)
    return text
