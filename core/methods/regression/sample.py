"""The trees that a model is fitted to."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Sample:
    """One row for each tree and interval.

    `x` has a column for each of `names`, on the input's scale and without an intercept. Columns
    with the same entry in `terms`, such as the dummies of species (less one, the baseline), enter
    and leave a model together; left empty, each column is its own term. `interval` is in years.
    `weight` may have any scale. `plot` and `block` are integer codes.
    """

    x: Floats
    names: tuple[str, ...]
    dead: Bools
    terms: tuple[str, ...] = ()
    interval: Floats | None = None
    weight: Floats | None = None
    plot: Ints | None = None
    block: Ints | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "dead", np.asarray(self.dead, dtype=bool))
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "terms", tuple(self.terms) or self.names)
        # The reader leaves such trees out, so either of these is a fault of ours.
        if (broken := ~np.isfinite(self.x).all(axis=0)).any():
            raise ValueError(f"some trees have no value of {np.array(self.names)[broken][0]}")
        for values in (self.interval, self.weight):
            if values is not None and not (np.isfinite(values) & (values > 0)).all():
                raise ValueError("every interval and weight must be above 0")

    def __len__(self) -> int:
        return len(self.dead)

    @property
    def years(self) -> Floats:
        """Each tree's interval, or 1 where there are none."""
        return np.ones(len(self)) if self.interval is None else self.interval

    @property
    def scaled_weight(self) -> Floats:
        """The weights scaled to mean 1, so that they do not inflate the sample size."""
        return np.ones(len(self)) if self.weight is None else self.weight / self.weight.mean()

    def rows(self, chosen: Bools | Ints) -> Sample:
        """Return the chosen trees."""
        parts = ("x", "dead", "interval", "weight", "plot", "block")
        given = {part: getattr(self, part) for part in parts if getattr(self, part) is not None}
        return replace(self, **{part: values[chosen] for part, values in given.items()})

    def with_terms(self, terms: Collection[str]) -> Sample:
        """Return the same trees with only the columns of `terms`."""
        kept = [column for column, term in enumerate(self.terms) if term in terms]
        return replace(
            self,
            x=self.x[:, kept],
            names=tuple(self.names[column] for column in kept),
            terms=tuple(self.terms[column] for column in kept),
        )
