"""Evaluate a function on copies of the paths, with each segment replaced in turn."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._input import as_paths
from .._parallel import run_tasks
from .._paths import Paths
from .._paths.labels import find_column_order
from .._typing import Collection, FloatArray, IntArray, Seed
from .._validation import check_integer, check_verbose
from ._cells import Cells, LabelCodes
from ._segments import Channel, SegmentReplacer, draw_donors

_DEFAULT_INTERVAL_COUNT, _MAX_INTERVAL_COUNT = 10, 10_000

type Evaluation = Callable[[Collection], ArrayLike]


@dataclass(frozen=True)
class SegmentedPaths:
    """A collection, with each channel cut into intervals of equal duration."""

    cells: Cells
    located: Paths
    channels: list[Channel]
    n_intervals: int

    @classmethod
    def read(
        cls, X: Collection, n_intervals: int | None, label_codes: LabelCodes, name: str
    ) -> Self:
        """Read X. Collections that exchange segments must share ``label_codes``."""
        as_paths(X, name, fitted=True, allow_nan=True)  # errors must show the caller's values
        cells = Cells(X, label_codes)
        located = cells.locate_cells()
        if n_intervals is None:
            n_intervals = min(_DEFAULT_INTERVAL_COUNT, int(located.lengths.max()))
        channels = [
            Channel.from_cells(located, cells.values, column, n_intervals)
            for column in range(located.n_channels)
        ]
        return cls(cells, located, channels, n_intervals)

    @property
    def channel_names(self) -> list[Hashable]:
        return list(self.located.channels or range(self.located.n_channels))

    def match_channels(self, other: "SegmentedPaths", name: str) -> list[Channel]:
        """Return the channels in the order of those of ``other``."""
        expected = other.located
        self.located.match_channels(expected.n_channels, expected.channels, name, "X")
        order = find_column_order(self.located.channels, expected.channels, name, "X")
        return self.channels if order is None else [self.channels[column] for column in order]


@dataclass(frozen=True)
class Perturbation:
    """The paths to explain, and the paths that donate segments to them."""

    target: SegmentedPaths
    source: SegmentedPaths
    source_channels: list[Channel]
    n_repeats: int

    @classmethod
    def read(
        cls, X: Collection, background: Collection, n_intervals: int | None, n_repeats: int
    ) -> Self:
        n_repeats = check_integer(n_repeats, "n_repeats")
        if n_intervals is not None:
            n_intervals = check_integer(n_intervals, "n_intervals", 1, _MAX_INTERVAL_COUNT)
        label_codes: LabelCodes = {}
        source = target = SegmentedPaths.read(X, n_intervals, label_codes, "X")
        if target.n_intervals > (n_steps := target.located.lengths.max()):
            raise ValueError(
                f"n_intervals={n_intervals} is more than the {n_steps} steps of the longest path "
                "in X."
            )
        if background is not None:
            source = SegmentedPaths.read(background, target.n_intervals, label_codes, "background")
        elif len(target.located) < 2:
            raise ValueError(
                "X holds 1 path, so no other path can replace its segments. Pass more paths, or "
                "give compute_attributions a background."
            )
        return cls(target, source, source.match_channels(target, "background"), n_repeats)

    def compute_decreases(
        self,
        evaluate: Evaluation,
        baseline: ArrayLike,
        source_order: IntArray,
        random_state: Seed,
        n_jobs: int | None,
        verbose: int,
    ) -> FloatArray:
        """Return ``baseline - evaluate(perturbed)``, as ``[interval, channel, repeat, ...]``.

        Donors are stratified along ``source_order``. A static channel is replaced as a whole, and
        its decrease is divided equally among the intervals.
        """
        seed = check_random_state(random_state).randint(2**31 - 1)
        n_intervals, n_channels = self.target.n_intervals, len(self.source_channels)
        replacers: dict[int, SegmentReplacer] = {}
        tasks: list[tuple[int, int | None]] = []
        for column, (target, source) in enumerate(
            zip(self.target.channels, self.source_channels, strict=True)
        ):
            pool = source_order[source.lengths[source_order] > 0]
            if not (len(pool) and len(target.values)):
                continue
            # One seed gives all channels the same donors, so that they are compared fairly.
            random = np.random.RandomState(seed)
            donors = draw_donors(pool, len(target.bounds), self.n_repeats, source is target, random)
            replacers[column] = SegmentReplacer.fit(target, source, donors)
            is_static = target.is_static and source.is_static
            tasks += [(column, i) for i in ([None] if is_static else range(n_intervals))]
        results = run_tasks(
            _evaluate_segment,
            tasks,
            shared=(self.target.cells, replacers, evaluate, baseline),
            n_jobs=n_jobs,
            verbose=check_verbose(verbose),
            description="Segments",
        )
        decreases = np.zeros((n_intervals, n_channels, self.n_repeats, *np.shape(baseline)))
        for (column, interval), result in zip(tasks, results, strict=True):
            if interval is None:
                decreases[:, column] = result / n_intervals
            else:
                decreases[interval, column] = result
        return decreases


def _evaluate_segment(
    cells: Cells,
    replacers: dict[int, SegmentReplacer],
    evaluate: Evaluation,
    baseline: ArrayLike,
    task: tuple[int, int | None],
) -> FloatArray:
    replacer, interval = replacers[task[0]], task[1]
    indices, repeats = (
        replacer.replace_covariate() if interval is None else replacer.replace_interval(interval)
    )
    values, decreases = cells.values.copy(), np.zeros((len(repeats), *np.shape(baseline)))
    for repeat, replacement in enumerate(repeats):
        if not np.array_equal(replacement, cells.values[indices]):
            values[indices] = replacement
            decreases[repeat] = np.subtract(baseline, evaluate(cells.build_collection(values)))
    return decreases
