"""The nested design (trees in plots in blocks) of the mixed and the Bayesian models."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ...arrays import Floats, Ints, renumber
from ...errors import InputError
from .design import Design, require_both_outcomes, run_starts
from .likelihood import Likelihood
from .model import Levels
from .newton import regularised_logit
from .sample import Sample

_INNER_FIRST: dict[Levels, tuple[str, ...]] = {
    "none": (),
    "block": ("block",),
    "plot": ("plot",),
    "block_plot": ("plot", "block"),
}


class NestedDesign:
    """A design with two levels of groups, its weights and its fit without random intercepts.

    "Plot" stands for the inner level and "block" for the outer. `names` lists the levels that the
    model has, inner first; an absent one is kept with a variance of 0.
    """

    def __init__(self, sample: Sample, levels: Levels) -> None:
        require_both_outcomes(sample)
        self.names = _INNER_FIRST[levels]
        codes = [getattr(sample, name) for name in self.names]
        if any(code is None for code in codes):
            raise ValueError(f"random intercepts need fields for {self.names}")
        self.design = design = Design(sample, *reversed(codes))
        by_cell = [code[design.first_tree] for code in codes]
        self.plot_starts = run_starts(*by_cell) if codes else np.zeros(1, dtype=np.int64)
        self.plot_sizes = np.diff(self.plot_starts, append=len(design.years))
        self.block_starts = (
            run_starts(by_cell[1][self.plot_starts]) if len(codes) == 2 else np.zeros(1, np.int64)
        )
        self.block_sizes = np.diff(self.block_starts, append=len(self.plot_starts))
        self._require_replicates()

        self.columns = design.independent_columns(range(len(design.z)))
        self.z = design.rows(self.columns)
        self.glm, self.precision = regularised_logit(design, self.columns)
        self.weight = None
        if sample.weight is not None:
            self.weight = effective_weights(sample, (self.glm.coefficients @ self.z)[design.cell])
        self.likelihood = design.likelihood("logit", self.weight)

    def _require_replicates(self) -> None:
        counts = [len(self.design.sample), len(self.plot_starts), len(self.block_starts)]
        for members, groups in pairwise(counts[: len(self.names) + 1]):
            if not 1 < groups < members:
                raise InputError(
                    "A random intercept needs at least two groups (plots or blocks), and some "
                    "group with more than one member; here {members} members fall in {groups}. "
                    "Check the plot and block fields, or choose a model with fewer levels.",
                    members=members,
                    groups=groups,
                )

    def plot_sums(self, by_cell: Floats) -> Floats:
        return np.add.reduceat(by_cell, self.plot_starts, axis=-1)

    def block_sums(self, by_plot: Floats) -> Floats:
        return np.add.reduceat(by_plot, self.block_starts, axis=-1)

    def to_cells(self, by_plot: Floats) -> Floats:
        return by_plot.repeat(self.plot_sizes, axis=-1)

    def to_plots(self, by_block: Floats) -> Floats:
        return by_block.repeat(self.block_sizes, axis=-1)


def tree_likelihood(sample: Sample, weight: Floats) -> Likelihood:
    """Return the annual logit's likelihood with one cell for each tree."""
    return Likelihood(weight * sample.dead, weight * ~sample.dead, sample.years, "logit")


def plot_index(*codes: Ints | None, trees: int) -> Ints:
    """Number the distinct combinations of the given codes from 0."""
    index = np.zeros(trees, dtype=np.int64)
    for code in codes:
        if code is not None:
            index = index * trees + renumber(code)
    return renumber(index)


def effective_weights(sample: Sample, eta: Floats) -> Floats:
    """Rescale sampling weights to each plot's effective sample size.

    One dead tree of weight 5 would pass for five deaths on the same plot, and inflate the plot
    variance. So each plot's weights are scaled until the variance of its score equals its
    information, at the trees' `eta`. With equally likely deaths this is the first scaling of
    Pfeffermann et al. (1998), by Σw / Σw².
    """
    weight, unweighted = sample.scaled_weight, tree_likelihood(sample, np.ones(len(sample)))
    plot = plot_index(sample.block, sample.plot, trees=len(sample))
    fisher = weight * (unweighted.information(eta) + 1e-100)
    weight = weight * (np.bincount(plot, fisher) / np.bincount(plot, weight * fisher))[plot]
    # The same condition on the observed scores. It is near 1 unless the weights depend on the
    # outcome, as when only some of the survivors were kept.
    observed = weight * unweighted.by_cell(eta, 1)[1] ** 2
    return weight * observed.sum() / (weight @ observed)
