"""The designs with an observation for each sample."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._paths import Paths
from ..._paths.recordings import close_time_gaps
from ..._typing import BoolArray, FloatArray
from .channel import POINTWISE_FAMILIES, Channel, Family, clip_outliers, standardise
from .design import (
    Channels,
    Design,
    Feature,
    Role,
    get_test_role,
    is_scalar,
    iterate_interactions,
    iterate_snapshots,
)
from .observations import cluster_samples

#: The leading kernel principal components, which have the role of a path's level.
_N_LEVEL_COMPONENTS = 3
_MAX_TESTED_COMPONENTS = 8
_SAMPLES_PER_TESTED_COMPONENT = 10
#: The families whose means and extremes over time summarise a path.
_SUMMARISED_FAMILIES = [
    family for family in Family if family not in (Family.INNOVATIONS, Family.LAGS, Family.START)
]


class SampleFeature(NamedTuple):
    """A function of the entire path of one variable."""

    values: FloatArray
    family: Hashable
    roles: Role = Role.NONE
    missing_mask: BoolArray | None = None


#: Yields the features of one channel of a variable that is not scalar, from that variable's index.
type PathFeaturizer = Callable[[int, Channel], Iterable[SampleFeature]]


def _iterate_scalar_features(channel: Channel) -> Iterator[SampleFeature]:
    for feature in channel.iterate_features(POINTWISE_FAMILIES):
        roles = get_test_role(feature)
        if feature.family is Family.LEVEL:
            roles |= Role.TARGET
        if channel.is_binary:
            roles |= Role.LABEL
        yield SampleFeature(feature.values, feature.family, roles, feature.missing_mask)


def iterate_initial_features(
    paths: Paths, channel: Channel, n_burn_in: int
) -> Iterator[SampleFeature]:
    """Yield each path's first value, and its first differences of orders 1 to ``n_burn_in``."""
    time_indices = np.minimum(np.arange(n_burn_in + 1)[:, None], paths.lengths - 1)
    rows = paths.offsets[:-1] + time_indices
    initial_levels = channel.level[rows]
    for order in range(n_burn_in + 1):
        values = standardise(np.diff(initial_levels, order, axis=0)[0])
        missing_mask = None if channel.is_complete else ~channel.observed[rows[: order + 1]].all(0)
        role = Role.TARGET if order else Role.START
        yield SampleFeature(values, ("initial", order), role, missing_mask)


def iterate_summary_features(
    paths: Paths, channel: Channel, *, n_cosines: int = 1, test_means: bool = False
) -> Iterator[SampleFeature]:
    """Yield functions of each path's first value, and its features' means and extremes over time.

    The means are weighted by ``n_cosines`` cosines of time, of which the first is constant.
    """
    starts = paths.offsets[:-1]
    first_values = Channel.from_scalars(channel.values[starts])
    for feature in first_values.iterate_features(POINTWISE_FAMILIES):
        yield SampleFeature(feature.values, ("start", feature.family))
    cosines = np.cos(np.pi * np.outer(np.arange(n_cosines), close_time_gaps(paths).get_times()))
    for index, feature in enumerate(channel.iterate_features(_SUMMARISED_FAMILIES)):
        means = np.add.reduceat(feature.values * cosines, starts, axis=1) / paths.lengths
        for frequency, values in enumerate(means):
            is_tested = test_means and feature.is_tested and frequency == 0
            family = ("mean", feature.family, frequency)
            yield SampleFeature(values, family, Role.TESTED if is_tested else Role.NONE)
        if feature.family is not Family.FOURIER:
            yield SampleFeature(np.minimum.reduceat(feature.values, starts), ("minimum", index))
            yield SampleFeature(np.maximum.reduceat(feature.values, starts), ("maximum", index))


def iterate_variation_features(paths: Paths, channel: Channel) -> Iterator[SampleFeature]:
    """Yield means of functions of the increments, such as the quadratic variation."""
    starts = paths.offsets[:-1]
    counts = np.maximum(np.add.reduceat(channel.has_increment, starts, dtype=int), 1)
    for feature in Channel.from_scalars(channel.increment).iterate_features(POINTWISE_FAMILIES):
        if feature.is_tested or feature.family is Family.SQUARE:
            sums = np.add.reduceat(feature.values * channel.has_increment, starts)
            yield SampleFeature(sums / counts, ("variation", feature.family))


def _iterate_component_features(components: FloatArray) -> Iterator[SampleFeature]:
    n_tested = min(_MAX_TESTED_COMPONENTS, components.shape[1] // _SAMPLES_PER_TESTED_COMPONENT)
    for rank, values in enumerate(components):
        if rank < _N_LEVEL_COMPONENTS:
            roles = Role.LEVEL | Role.TARGET
        else:
            roles = Role.TESTED if rank < n_tested else Role.NONE
        yield SampleFeature(values, ("component", rank // _N_LEVEL_COMPONENTS), roles)


def build_sample_design(
    variables: list[Paths],
    channels: Channels,
    conditions: Sequence[int],
    featurize_path: PathFeaturizer,
    components: dict[int, FloatArray],
) -> Design:
    """Describe each path by ``featurize_path`` and by its variable's ``components``, if any."""
    sample_indices = np.arange(len(variables[0]))

    def iterate_variable_features(variable: int) -> Iterator[SampleFeature]:
        for index, channel in enumerate(channels[variable]):
            if is_scalar(variables[variable]):
                features: Iterable[SampleFeature] = _iterate_scalar_features(channel)
            else:
                features = featurize_path(variable, channel)
            yield from (feature._replace(family=(index, feature.family)) for feature in features)
        if variable in components:
            yield from _iterate_component_features(components[variable])

    def iterate_features() -> Iterator[Feature]:
        levels = []
        for variable, paths in enumerate(variables):
            for values, local_family, roles, missing_mask in iterate_variable_features(variable):
                family = (variable, local_family)
                feature = Feature(values, family, (), (variable,), roles, missing_mask)
                yield feature
                if Role.LEVEL in roles:
                    levels.append(feature._replace(values=clip_outliers(values)))
                if roles & (Role.TARGET | Role.START):
                    # A sample that was cut from a longer series depends on the previous one.
                    previous = np.roll(clip_outliers(values), 1)
                    yield Feature(previous, (family, "previous"), past_of=(variable,))
            if variable in conditions and not is_scalar(paths):
                yield from iterate_snapshots(paths, variable, sample_indices)
        yield from iterate_interactions(levels)

    return Design(iterate_features(), cluster_samples(variables), len(variables), by_sample=True)
