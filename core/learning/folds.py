"""Folds that keep plots and spatial blocks whole, and running one job for each fold."""

from __future__ import annotations

import contextvars
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from ..arrays import Floats, Ints
from ..feedback import tracked, using

T = TypeVar("T")
R = TypeVar("R")

OUTER_FOLDS = 5
INNER_FOLDS = 3
_BLOCK_SIZES_M = (10_000, 5000, 3000, 2000, 1000, 500, 200, 100)
_LEAST_USUAL_SIZE_M = 500  # smaller blocks hold a stand or two, which is a random split
_ENOUGH_BLOCKS = 25  # five for each fold, and enough to resample for an interval
_in_job = contextvars.ContextVar("in_job", default=False)


def spatial_blocks(xy: Floats, size_m: float | None = None) -> tuple[Ints, float]:
    """Return the square block of each point, and the block size: by default 10 km, or less where
    that would leave too few blocks.
    """
    for size in [size_m] if size_m else _BLOCK_SIZES_M:
        column, row = np.floor((xy - xy.min(axis=0)) / size).astype(np.int64).T
        blocks = renumber(column * (row.max() + 1) + row)
        if blocks.max() + 1 >= (_ENOUGH_BLOCKS if size > _LEAST_USUAL_SIZE_M else OUTER_FOLDS):
            break
    return blocks, float(size)


def renumber(groups: Ints) -> Ints:
    return np.unique(groups, return_inverse=True)[1]


def group_folds(groups: Ints, classes: Ints, count: int, seed: int) -> Ints:
    """Deal whole groups into `count` folds (from 0) that hold about equal shares of each class."""
    groups, kinds = renumber(groups), int(classes.max()) + 1
    tally = np.bincount(groups * kinds + classes, minlength=(groups.max() + 1) * kinds)
    shares = tally.reshape(-1, kinds) / np.maximum(np.bincount(classes), 1)
    order = np.random.default_rng(seed).permutation(len(shares))
    order = order[np.argsort(-shares[order].max(axis=1), kind="stable")]
    # The heaviest groups are placed with care; the many light ones even out by themselves.
    fold = np.empty(len(shares), dtype=np.int64)
    fold[order] = np.arange(len(order)) % count
    held = np.zeros((count, kinds))
    for group in order[:2000]:
        fold[group] = np.argmin(held @ shares[group] + 1e-12 * held.sum(axis=1))
        held[fold[group]] += shares[group]
    return fold[groups]


def sample_rows(count: int, most: int, seed: int) -> Ints:
    """Return all row numbers, or `most` of them at random, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(job: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Run `job` on each item, one core to a job, so that results do not depend on the machine."""
    if _in_job.get():
        return [job(item) for item in items]
    with threadpool_limits(1, "blas"), using(_in_job, True):
        pool = ThreadPoolExecutor(min(cores(), 6), initializer=threadpool_limits, initargs=(1,))
        try:
            runs = [pool.submit(contextvars.copy_context().run, job, item) for item in items]
            return [_result(run) for run in tracked(runs)]
        finally:  # Ctrl-C does not wait for the jobs that have begun
            cancelled = isinstance(sys.exception(), KeyboardInterrupt)
            pool.shutdown(wait=not cancelled, cancel_futures=True)


def _result(run: Future[R]) -> R:
    while not wait([run], timeout=0.1).done:  # on Windows, Ctrl-C cannot break an endless wait
        pass
    return run.result()


def in_chunks(job: Callable[[slice], np.ndarray], count: int, size: int = 8192) -> np.ndarray:
    """Join the results of `job` on runs of rows. It bounds memory and uses every core."""
    chunks = [slice(start, start + size) for start in range(0, max(count, 1), size)]
    return job(chunks[0]) if len(chunks) == 1 else np.concatenate(in_parallel(job, chunks))
