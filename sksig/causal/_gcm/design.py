"""The design matrix of a test: its features, their roles, and the folds of its observations."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import Flag, auto
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from ..._limits import MIN_TEST_SAMPLES, check_memory
from ..._paths import Paths, fill_forward, resample_paths
from ..._paths.recordings import close_time_gaps
from ..._typing import BoolArray, FloatArray, IntArray
from .channel import OUTLIER_THRESHOLD, Channel, ChannelFeature, Family, standardise
from .regression import Regression

#: The most blocks of observations. Each block takes one random sign, and lies in one fold.
N_BLOCKS = 100
N_FOLDS = 20
#: The most channels, over all variables, whose pairwise products are features.
MAX_INTERACTING_CHANNELS = 24
_MAX_SNAPSHOTS = 20
#: Estimated number of features in each channel, for the memory check.
_FEATURES_PER_CHANNEL = 60
_MIN_WEIGHT = 1e-18
#: In place of a variable's index, for a feature that depends on fewer than two variables.
_NO_VARIABLE = -1

#: For each variable, its channels.
type Channels = list[list[Channel]]


class Role(Flag):
    """What a feature is used for, beyond being a candidate regressor."""

    NONE = 0
    TARGET = auto()  # predicted from its variable's past and the conditioning set
    START = auto()  # a path's first value: a target if the conditioning set holds no path
    LEVEL = auto()  # tested, with the largest prior weight
    TESTED = auto()
    LABEL = auto()  # an indicator, which is a regressor without a penalty
    DETRENDED = auto()  # tested, but never a regressor for a target


class Feature(NamedTuple):
    """A function of the past of some variables and of the entire path of others, two at most."""

    values: FloatArray
    family: Hashable
    past_of: tuple[int, ...] = ()
    path_of: tuple[int, ...] = ()
    roles: Role = Role.NONE
    missing_mask: BoolArray | None = None  # the observations at which it reads a filled value


class FeatureGroup(NamedTuple):
    """Tested features, with prior weights that sum to 1."""

    indices: list[int]
    priors: FloatArray


class _Partition(NamedTuple):
    order: IntArray  # sorts the observations by fold
    fold_offsets: IntArray
    block_starts: IntArray


def _partition_observations(clusters: IntArray, by_sample: bool) -> _Partition:
    """Group consecutive clusters into blocks, and assign the blocks to the folds in turn."""
    n_clusters = clusters[-1] + 1
    blocks = clusters * min(N_BLOCKS, n_clusters) // n_clusters
    order = np.argsort(blocks % N_FOLDS, kind="stable")
    fold_offsets = np.searchsorted(blocks[order] % N_FOLDS, np.arange(N_FOLDS + 1))
    block_starts = np.flatnonzero(np.diff(blocks[order], prepend=-1))
    if 2 * len(block_starts) < N_BLOCKS and not by_sample:
        # Too few signs for a small p-value, so the blocks split the paths' uncorrelated increments.
        block_starts = np.unique(np.arange(N_BLOCKS) * len(order) // N_BLOCKS)
    return _Partition(order, fold_offsets, block_starts)


class Design:
    """The weighted features of all variables, with their observations sorted by fold.

    ``clusters`` numbers the observations from 0 in ascending order. Those with one number may
    depend on each other, and share a fold. Every regression removes the rows of ``seasons``.
    An observation is an entire sample if ``by_sample``, and otherwise an increment.
    """

    def __init__(
        self,
        features: Iterable[Feature],
        clusters: IntArray,
        n_variables: int,
        *,
        seasons: FloatArray | None = None,
        by_sample: bool = False,
    ) -> None:
        order, fold_offsets, self.block_starts = _partition_observations(clusters, by_sample)
        self.order = order
        self.n_variables = n_variables
        #: By feature index, for the features that ever read a filled value.
        self.missing_masks: dict[int, BoolArray] = {}
        self._indices_by_role: dict[tuple[Role, int], list[int]] = defaultdict(list)
        # A feature's source is v for the past of variable v, and n_variables + v for its path.
        sources = [(_NO_VARIABLE, _NO_VARIABLE)]
        families = [0]
        max_magnitudes = np.full((n_variables + 1, len(order)), OUTLIER_THRESHOLD, np.float32)

        def iterate_rows() -> Iterator[FloatArray]:
            """Record each feature as it is stored, so that only one is ever held in float64."""
            yield np.ones(len(order))
            family_ids: dict[Hashable, int] = {}
            for index, feature in enumerate(features, start=1):
                row, variables = feature.values[order], feature.past_of + feature.path_of
                owner = variables[0] if variables else _NO_VARIABLE
                if len(variables) < 2:
                    np.maximum(max_magnitudes[owner], np.abs(row), out=max_magnitudes[owner])
                if feature.missing_mask is not None:
                    self.missing_masks[index] = feature.missing_mask[order]
                for role in feature.roles:
                    self._indices_by_role[role, owner].append(index)
                codes = [*feature.past_of, *(n_variables + v for v in feature.path_of)]
                first, second, *_ = *codes, _NO_VARIABLE, _NO_VARIABLE
                sources.append((first, second))
                families.append(family_ids.setdefault(feature.family, index))
                yield row

        table: FloatArray = np.fromiter(iterate_rows(), np.dtype((np.float32, len(order))))
        self._first_sources, self._second_sources = np.array(sources).T.copy()
        # Mallows's weights bound the leverage of outliers, and preserve linear relations. Each
        # factor depends on one variable alone, which preserves conditional independence.
        self.weights = np.maximum((OUTLIER_THRESHOLD / max_magnitudes).prod(axis=0), _MIN_WEIGHT)
        table *= self.weights
        self.detrended_indices = self.get_indices(Role.DETRENDED, range(n_variables))
        self.regression = Regression(
            table,
            np.array(families),
            fold_offsets,
            linear_indices=self.get_indices(Role.LEVEL, range(n_variables)),
            unpenalised_indices=self.get_indices(Role.LABEL, range(n_variables)),
            fixed=None if seasons is None else seasons[:, order] * self.weights,
            searches_pairs=by_sample,
        )

    @property
    def n_observations(self) -> int:
        return len(self.weights)

    def get_variable(self, index: int) -> int:
        """Return the variable of a feature that has only one."""
        return int(self._first_sources[index] % self.n_variables)

    def get_indices(self, roles: Role, variables: Iterable[int]) -> list[int]:
        """Return the features of ``variables`` that have any of ``roles``."""
        keys = product(variables, roles)
        return [index for v, role in keys for index in self._indices_by_role.get((role, v), ())]

    def get_candidate_mask(
        self, past_of: Sequence[int] = (), path_of: Sequence[int] = ()
    ) -> BoolArray:
        """Mark the features that the past of some variables and the path of others determine."""
        available = np.zeros(2 * self.n_variables + 1, dtype=bool)
        path_sources = [self.n_variables + variable for variable in path_of]
        available[[_NO_VARIABLE, *past_of, *path_of, *path_sources]] = True
        return available[self._first_sources] & available[self._second_sources]

    def get_tested_group(self, role: Role, variable: int) -> FeatureGroup:
        """Return a variable's features of one role, with equal prior weight for each family."""
        indices = self.get_indices(role, [variable])
        _, family_codes, family_sizes = np.unique(
            self.regression.families[indices], return_inverse=True, return_counts=True
        )
        return FeatureGroup(indices, 1 / (family_sizes[family_codes] * len(family_sizes)))

    def get_interaction_levels(self, *variable_sets: Iterable[int]) -> FloatArray:
        """Return the levels of the first set of variables that has few enough, or else no rows."""
        for variables in variable_sets:
            indices = self.get_indices(Role.LEVEL, variables)
            if len(indices) <= MAX_INTERACTING_CHANNELS:
                return self.regression.features[indices]
        return self.regression.features[:0]


def is_scalar(paths: Paths) -> bool:
    """Return whether each path has one point."""
    return len(paths.points) == len(paths)


def check_design_size(variables: list[Paths], n_observations: int, n_extra_sets: int) -> None:
    """Refuse too few observations, or a design that cannot fit in memory.

    Each variable has one set of features, and the conditions have ``n_extra_sets`` more in all.
    """
    if n_observations < MIN_TEST_SAMPLES:
        raise ValueError(
            f"A test needs at least {MIN_TEST_SAMPLES} observations; got {n_observations}, from "
            f"{len(variables[0])} sample(s). Time steps are observations only if the tested "
            "variables are paths and method='features', which takes no path_kernel."
        )
    n_channels = sum(paths.n_channels for paths in variables)
    n_features = _FEATURES_PER_CHANNEL * n_channels * (1 + n_extra_sets / len(variables))
    check_memory(
        n_features * (8 * n_observations + 16 * n_features),
        f"Testing {n_observations:,} observations of about {n_features:,.0f} features",
        "Use a subset of the samples, or fewer variables or channels.",
    )


def list_channels(paths: Paths) -> list[Channel]:
    columns = zip(fill_forward(paths).points.T, paths.get_observed().T, strict=True)
    return [Channel(values, paths.get_time_indices(), observed) for values, observed in columns]


def build_channels(variables: list[Paths], verbose: int) -> Channels:
    return [list_channels(paths) for paths in tqdm(variables, "Features", disable=not verbose)]


def get_test_role(feature: ChannelFeature) -> Role:
    if feature.family is Family.LEVEL:
        return Role.LEVEL
    return Role.TESTED if feature.is_tested else Role.NONE


def select_mask_rows(mask: BoolArray | None, rows: IntArray) -> BoolArray | None:
    return None if mask is None else mask[rows]


def combine_masks(first: BoolArray | None, second: BoolArray | None) -> BoolArray | None:
    if first is None or second is None:
        return second if first is None else first
    return first | second


def iterate_interactions(
    levels: Sequence[Feature], increments: Sequence[Feature] = ()
) -> Iterator[Feature]:
    """Yield the product of each level with each other level and with each increment."""
    if len(levels) > MAX_INTERACTING_CHANNELS:
        return
    for a, b in (*combinations(levels, 2), *product(levels, increments)):
        yield Feature(
            a.values * b.values,
            (a.family, b.family),
            past_of=a.past_of + b.past_of,
            path_of=a.path_of + b.path_of,
            missing_mask=combine_masks(a.missing_mask, b.missing_mask),
        )


def iterate_snapshots(paths: Paths, variable: int, sample_indices: IntArray) -> Iterator[Feature]:
    """Yield a variable's values at evenly spaced times, for the sample of each observation."""
    n_snapshots = min(int(paths.lengths.max()), _MAX_SNAPSHOTS)
    resampled = resample_paths(close_time_gaps(paths), n_snapshots, "last")
    for index, values in enumerate(resampled.points.reshape(len(paths), -1).T):
        family = (variable, "snapshot", index)
        yield Feature(standardise(values)[sample_indices], family, path_of=(variable,))
