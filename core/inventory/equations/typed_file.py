"""The tables of a typed TOML file, whose every slip is named by its key."""

from __future__ import annotations

import codecs
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import InputError, listing
from ...i18n import tr
from ...io.sheets import detect_encoding

_MAX_BYTES = 1_000_000
_LARGEST = 1e30
_PRINTED_MINUS = re.compile(r"−|(?<=[=\[, ])–(?=\d)")  # as pasted from a paper


@dataclass(frozen=True)
class Typed:
    """One table of the file. `path` is its dotted name, with the last dot."""

    file: str
    entries: dict[str, Any]
    path: str = ""

    def error(self, key: str, problem: str) -> InputError:
        where = (self.path + key).rstrip(".")
        return InputError(
            "{file}, key '{key}': {problem}", file=self.file, key=where, problem=problem
        )

    def allow(self, *keys: str) -> None:
        for key in self.entries:
            if key not in keys:
                problem = tr("This key is unknown here. Choose from: {keys}.", keys=listing(keys))
                raise self.error(key, problem)

    def get(self, key: str, hint: str = "") -> Any:
        if self.entries.get(key, "") in ("", []):
            place = "" if self.path else tr("It goes above the first [table].")
            raise self.error(key, " ".join(filter(None, [tr("It is missing."), hint, place])))
        return self.entries[key]

    def text(self, key: str, hint: str = "") -> str:
        if not isinstance(value := self.get(key, hint), str) or not value.strip():
            raise self.error(key, tr("It needs text in quotes, not '{value}'.", value=value))
        return value.strip()

    def choice(self, key: str, choices: Collection[str]) -> str:
        hint = tr("Choose from: {choices}.", choices=listing(choices))
        if (value := self.text(key, hint).lower()) not in choices:
            raise self.error(key, tr("'{value}' is unknown. {hint}", value=value, hint=hint))
        return value

    def number(self, key: str, default: float | None = None) -> float:
        if key not in self.entries and default is not None:
            return default
        if not _is_number(value := self.get(key)):
            problem = tr(
                "It needs a number such as -0.25, without quotes, not '{value}'.", value=value
            )
            raise self.error(key, problem)
        return float(value)

    def positive(self, key: str, default: float | None = None) -> float:
        if (value := self.number(key, default)) <= 0:
            raise self.error(key, tr("It must be above 0, not {value:g}.", value=value))
        return value

    def pair(self, key: str) -> tuple[float, float]:
        hint = tr("Give the lower and the higher number, such as [5, 67.5].")
        match value := self.get(key, hint):
            case [low, high] if _is_number(low) and _is_number(high) and low < high:
                return float(low), float(high)
        raise self.error(key, tr("It cannot be '{value}'. {hint}", value=value, hint=hint))

    def table(self, key: str) -> Typed:
        """Return a table within this one; an empty one if it is left out."""
        if not isinstance(value := self.entries.get(key, {}), dict):
            raise self.error(key, tr("It needs a table of keys, not '{value}'.", value=value))
        return Typed(self.file, value, f"{self.path}{key}.")

    def tables(self) -> dict[str, Typed]:
        return {key: self.table(key) for key in self.entries}

    def citation(self) -> str:
        return self.text("citation", tr("Name the authors, year and table of the equation."))


def _is_number(value: object) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST  # type: ignore[arg-type]


def read_typed(path: Path, encoding: str | None = None) -> Typed:
    try:
        if path.stat().st_size > _MAX_BYTES or _is_binary(data := path.read_bytes()):
            raise InputError("{file} is not a small text file in TOML.", file=path.name)
        text = data.decode(_encoding(data, path, encoding)).removeprefix("\ufeff")
        text = _PRINTED_MINUS.sub("-", text).replace("\xa0", " ")
        return Typed(path.name, tomllib.loads(text))
    except (UnicodeError, LookupError, RecursionError) as error:
        raise InputError(
            "{file} cannot be read as text: {cause}. Check the file and --encoding.",
            file=path.name,
            cause=error,
        ) from error
    except ValueError as error:
        number = re.search(r"line (\d+)", str(error))
        line = text.rstrip().split("\n")[: int(number[1]) if number else None][-1].strip()
        hint = tr('Put text, and terms such as "ln(D)", in straight quotes. Write .5 as 0.5.')
        if re.match("Cannot overwrite|Cannot declare|Duplicate", str(error)):
            hint = tr("It is given twice. Keep one.")
        elif re.search(r"\d,\d", line):
            hint = tr("Write decimals with a point, as in 0.25, and no commas within a number.")
        raise InputError(
            "{file} is not valid TOML: {cause}. The line is '{line}'. {hint}",
            file=path.name,
            cause=error,
            line=line[:100],
            hint=hint,
        ) from error


def _is_binary(data: bytes) -> bool:
    return b"\0" in data and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _encoding(data: bytes, path: Path, given: str | None) -> str:
    """TOML is UTF-8, and --encoding may be meant for the trees. Notepad also writes others."""
    is_utf8 = data.decode(errors="replace").encode() == data
    return "utf-8" if is_utf8 else given or detect_encoding(data, path)
