"""The design with an observation for each increment of each path."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..._limits import MIN_TEST_SAMPLES
from ..._paths import Paths, TimeGrid, synchronise_variables
from ..._paths.recordings import close_time_gaps
from .channel import POINTWISE_FAMILIES, Channel, Family, clip_outliers, compute_magnitude
from .design import (
    N_FOLDS,
    Design,
    Feature,
    Role,
    build_channels,
    check_design_size,
    get_test_role,
    is_scalar,
    iterate_interactions,
    iterate_snapshots,
    list_channels,
    select_mask_rows,
)
from .lags import LongLags, choose_max_lag, iterate_relevant_lags
from .observations import hide_stale_values
from .seasons import Seasons, remove_seasons

_N_TIME_COSINES = 8
#: Durations of time steps that differ by less than this fraction of the path are equal.
_DURATION_TOL = 1e-9
#: With fewer paths, tested features are detrended. With this many, the mean path is a feature.
_MIN_PANEL_PATHS = N_FOLDS


class IncrementDesignBuilder:
    """Puts variables on common time steps, and computes the features of each increment.

    The first ``n_tested`` variables may be tested. The entire paths of those in ``conditions``
    may be conditioned on. A ``max_lag`` of None is chosen from the data.
    """

    def __init__(
        self,
        variables: list[Paths],
        n_tested: int,
        conditions: Sequence[int],
        max_lag: int | None,
        verbose: int,
    ) -> None:
        self._original_variables = variables
        self._conditions = conditions
        self._variables, sample_indices = synchronise_variables(variables, n_tested)
        n_observations = len(sample_indices) - min(map(len, self._variables)) + 1
        check_design_size(self._variables, n_observations, len(conditions))
        self._variables, sample_indices = hide_stale_values(self._variables, sample_indices)
        self.channels = build_channels(self._variables, verbose)

        # Every variable that is not scalar has the time steps of this one.
        self._grid = max(self._variables, key=lambda paths: len(paths.points))
        self._time_indices = self._grid.get_time_indices()
        self._path_channels = [
            (variable, channel)
            for variable, paths in enumerate(self._variables)
            if len(paths.points) == len(self._grid.points)
            for channel in self.channels[variable]
        ]
        self._seasons = Seasons(np.zeros((0, len(self._time_indices))), 0.0)
        if self._grid.dated or len(self._grid) < _MIN_PANEL_PATHS:  # else the mean path has them
            self._seasons = remove_seasons([each for _, each in self._path_channels], self._grid)
        self.n_burn_in = max(channel.n_burn_in for each in self.channels for channel in each)
        # An observation is the increment from its current row of points to its next row.
        self.next_rows = np.flatnonzero(self._time_indices > self.n_burn_in)
        self._current_rows = self.next_rows - 1
        # Paths and samples differ where the samples were windows of one recording.
        self._path_indices = self._grid.get_path_indices()[self.next_rows]
        self.sample_indices = sample_indices[self._current_rows]
        lagged_indices = self._time_indices[self.next_rows]
        self._auto_max_lag = choose_max_lag(lagged_indices, self._seasons.longest_period)
        self.max_lag = min(max_lag or self._auto_max_lag, int(lagged_indices.max()))

    @property
    def preserves_samples(self) -> bool:
        """Whether each path of ``channels`` is a sample on its own time steps."""
        pairs = zip(self._variables, self._original_variables, strict=True)
        return all(np.array_equal(a.offsets, b.offsets) for a, b in pairs)

    def build_design(self) -> tuple[Design, LongLags]:
        clusters = np.unique(self._path_indices, return_inverse=True)[1]
        if clusters[-1] + 1 < MIN_TEST_SAMPLES:  # too few paths for each fold to hold entire ones
            clusters = np.arange(len(self.next_rows))
        seasons = self._seasons.basis[:, self.next_rows]
        design = Design(self._iterate_features(), clusters, len(self._variables), seasons=seasons)
        rows = self.next_rows[design.order]
        return design, LongLags.from_rows(
            self._time_indices, rows, design.block_starts, self.max_lag
        )

    def _iterate_features(self) -> Iterator[Feature]:
        levels, increments = [], []  # the factors of the interactions
        yield from self._iterate_time_features()
        yield from self._iterate_long_lag_features()
        for durations in self._iterate_uneven_durations():
            increments.append(Feature(durations.clipped_level, "duration"))
            for feature in durations.iterate_features(POINTWISE_FAMILIES):
                yield Feature(feature.values, "duration")
        for variable, paths in enumerate(self._variables):
            has_increments = len(paths.points) == len(self._grid.points)
            is_path_condition = has_increments and variable in self._conditions
            rows = self._current_rows if has_increments else self.sample_indices
            if is_path_condition and len(self._grid) > 1:
                original = self._original_variables[variable]
                original = original if len(original) == len(paths) else paths
                yield from iterate_snapshots(original, variable, self._path_indices)
            for index, channel in enumerate(self.channels[variable]):
                key = (variable, index)
                missing_mask = select_mask_rows(channel.get_missing_mask(), rows)
                level = channel.clipped_level[rows]
                levels.append(Feature(level, key, past_of=(variable,), missing_mask=missing_mask))
                if not has_increments:
                    yield from self._iterate_scalar_features(variable, index)
                    continue
                target = Feature(
                    channel.increment[self.next_rows],
                    (key, "next"),
                    path_of=(variable,),
                    roles=Role.TARGET,
                )
                if not channel.is_complete:
                    target = target._replace(missing_mask=~channel.has_increment[self.next_rows])
                yield from self._iterate_past_features(variable, index)
                yield target
                if not channel.is_complete:
                    yield from self._iterate_age_features(variable, index)
                if len(self._grid) >= _MIN_PANEL_PATHS:
                    yield from self._iterate_mean_path_features(variable, index)
                if is_path_condition:
                    increments.append(target._replace(values=clip_outliers(target.values)))
                    yield from self._iterate_future_features(variable, index)
        yield from iterate_interactions(levels, increments)

    def _iterate_time_features(self) -> Iterator[Feature]:
        """Yield functions of time alone, which are candidates in every regression."""
        angles = np.pi * close_time_gaps(self._grid).get_times()[self._current_rows]
        for frequency in range(1, _N_TIME_COSINES + 1):
            yield Feature(np.cos(frequency * angles), "time")
        if self._grid.times is not None:
            breaks = TimeGrid.fit(self._grid).find_breaks(self._grid)[self.next_rows]
            if breaks.any():
                yield Feature(breaks.astype(float), "break")

    def _iterate_long_lag_features(self) -> Iterator[Feature]:
        """Yield candidate regressors, which a short ``max_lag`` does not limit."""
        channels, rows = [channel for _, channel in self._path_channels], self.next_rows
        max_lag = max(self.max_lag, self._auto_max_lag)
        for index, relevant_lag in iterate_relevant_lags(channels, max_lag):
            variable, channel = self._path_channels[index]
            neighbours = [(channel.level, relevant_lag + offset) for offset in (-1, 0, 1)]
            for values, lag in *neighbours, (channel.innovation, relevant_lag):
                yield Feature(
                    channel.lag_values(values, lag)[rows],
                    (index, "long lags"),
                    past_of=(variable,),
                    missing_mask=select_mask_rows(channel.get_missing_mask(lag), rows),
                )

    def _iterate_age_features(self, variable: int, index: int) -> Iterator[Feature]:
        """Yield functions of the age of a channel's last observation, which its increment spans."""
        channel, points = self.channels[variable][index], np.arange(len(self._time_indices))
        is_reset = channel.observed | (self._time_indices == 0)
        ages = (points - np.maximum.accumulate(points * is_reset))[self._current_rows]
        family = ((variable, index), "age")
        for values in ages > 0, np.log1p(ages):
            yield Feature(values.astype(float), family, past_of=(variable,))
            level = channel.clipped_level[self._current_rows]
            yield Feature(values * level, family, past_of=(variable,))

    def _iterate_uneven_durations(self) -> Iterator[Channel]:
        """Yield the durations of the increments, for each distinct time grid that is uneven."""
        time_grids = {p.get_times().tobytes(): p for p in self._variables if not is_scalar(p)}
        for paths in time_grids.values():
            durations = np.diff(close_time_gaps(paths).get_times())[self._current_rows]
            if np.ptp(durations) > _DURATION_TOL:
                yield Channel.from_scalars(durations)

    def _iterate_scalar_features(self, variable: int, index: int) -> Iterator[Feature]:
        channel = self.channels[variable][index]
        label_role = Role.LABEL if channel.is_binary else Role.NONE
        for feature in channel.iterate_features(POINTWISE_FAMILIES):
            yield Feature(
                feature.values[self.sample_indices],
                ((variable, index), feature.family),
                past_of=(variable,),
                roles=get_test_role(feature) | label_role,
                missing_mask=select_mask_rows(feature.missing_mask, self.sample_indices),
            )

    def _iterate_past_features(self, variable: int, index: int) -> Iterator[Feature]:
        channel, rows = self.channels[variable][index], self._current_rows
        detrend = len(self._grid) < _MIN_PANEL_PATHS
        trend_span = max(len(rows) ** 0.5 / 3, 2)
        for feature in channel.iterate_features():
            family, role = ((variable, index), feature.family), get_test_role(feature)
            missing_mask = select_mask_rows(feature.missing_mask, rows)
            regressor = Feature(
                feature.values[rows], family, (variable,), missing_mask=missing_mask
            )
            if feature.lag >= self.max_lag:
                yield regressor
                continue
            if not (detrend and feature.is_tested and feature.family is not Family.INNOVATIONS):
                yield regressor._replace(roles=role)
                continue
            # Series with unit roots correlate spuriously, so the tested feature is the deviation
            # from a slow moving average, as in Phillips and Magdalinos's IVX.
            yield regressor
            trend = channel.compute_ewma(clip_outliers(feature.values), trend_span)
            yield Feature(
                (feature.values - channel.lag_values(trend, 1))[rows],
                (family, "detrended"),
                past_of=(variable,),
                roles=role | Role.DETRENDED,
            )

    def _iterate_mean_path_features(self, variable: int, index: int) -> Iterator[Feature]:
        """Yield the drift and the volatility that the paths share at each time step."""
        channel, time_indices = self.channels[variable][index], self._time_indices
        path_counts, family = np.bincount(time_indices), ((variable, index), "mean path")
        for values in clip_outliers(channel.increment), compute_magnitude(channel.innovation):
            means = np.bincount(time_indices, values) / path_counts
            means *= path_counts >= _MIN_PANEL_PATHS
            yield Feature(means[time_indices[self.next_rows]], family, past_of=(variable,))

    def _iterate_future_features(self, variable: int, index: int) -> Iterator[Feature]:
        """Yield a condition's concurrent increment, and the features of its reversed path."""
        channel, key, rows = self.channels[variable][index], (variable, index), self.next_rows
        magnitudes = compute_magnitude(channel.innovation), np.abs(channel.increment)
        missing_mask = select_mask_rows(channel.get_missing_mask(of_increment=True), rows)
        for values in channel.innovation, *magnitudes, *channel.rescaled:
            yield Feature(
                values[rows], (key, "next"), path_of=(variable,), missing_mask=missing_mask
            )
        paths = self._variables[variable].select_channels([index])
        (reversed_channel,) = list_channels(paths.reverse_time())
        mirrored_rows = paths.offsets[1:][self._path_indices] - 1 - self._time_indices[rows]
        for feature in reversed_channel.iterate_features():
            yield Feature(
                feature.values[mirrored_rows],
                (key, feature.family, "future"),
                path_of=(variable,),
                missing_mask=select_mask_rows(feature.missing_mask, mirrored_rows),
            )
