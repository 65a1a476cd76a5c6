"""Choices that a step makes from a table's values, made only once for a layer that is streamed.

A partition of young plantations would otherwise find other units than one of old forest.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Decisions:
    """What the first run, on the layer's sample, has found. Once `closed`, it is only read."""

    choices: dict[Hashable, Any] = field(default_factory=dict)
    saved: dict[str, bool] = field(default_factory=dict)
    fits: dict[str, Any] = field(default_factory=dict)
    closed: bool = False

    @property
    def fitted(self) -> bool:
        """Whether any model was fitted to the sample."""
        return False in self.saved.values()


current: ContextVar[Decisions | None] = ContextVar("decisions", default=None)


def decided(key: Hashable, choose: Callable[[], T]) -> T:
    """Return `choose()`, or in a partition what it gave for the layer's sample."""
    made = current.get()
    if made is None:
        return choose()
    if made.closed:
        return made.choices[key] if key in made.choices else choose()
    made.choices[key] = choice = choose()
    return choice


def is_saved(kind: str, model: object) -> bool:
    """Say whether a step's model is the user's. In a partition it may be the sample's instead."""
    made = current.get()
    return made.saved.setdefault(kind, model is not None) if made else model is not None


def as_fitted(key: str, details: T) -> T:
    """Return a fit's `details`; when a streamed layer is reported on, those of its sample's fit."""
    made = current.get()
    if made is None:
        return details
    return made.fits.get(key, details) if made.closed else made.fits.setdefault(key, details)
