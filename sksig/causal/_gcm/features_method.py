"""``method="features"``: test paths increment by increment, on fixed features of their pasts."""

from collections.abc import Iterator
from typing import override

import numpy as np

from ..._limits import MIN_TEST_SAMPLES
from ..._paths import Paths, mask_paths, resample_paths
from ..._typing import FloatArray
from .._tasks import ConditioningSet, Pair
from .._variable_kernel import compute_kernel_components
from .base import GCMTest
from .channel import Channel
from .design import Design, Role, build_channels, check_design_size, is_scalar
from .increment_design import IncrementDesignBuilder
from .residuals import Residualizer
from .sample_design import (
    SampleFeature,
    build_sample_design,
    iterate_initial_features,
    iterate_summary_features,
    iterate_variation_features,
)
from .statistics import compute_dependence_ratio, compute_long_lag_ratio, compute_mixture_ratio

#: A path of fewer points is tested as a vector of scalars.
_MIN_PATH_LENGTH = 5
#: The prior weight of the paths' initial values, relative to that of their increments.
_INITIAL_PRIOR = 0.25


def _flatten_short_paths(paths: Paths) -> Paths:
    """Turn paths that are constant or very short into single points."""
    first_points = np.repeat(paths.points[paths.offsets[:-1]], paths.lengths, axis=0)
    if (paths.points == first_points).all():
        points = paths.points[paths.offsets[:-1]]
        observed = np.logical_or.reduceat(paths.get_observed(), paths.offsets[:-1])
    elif paths.lengths.mean() < _MIN_PATH_LENGTH:
        short = resample_paths(paths, min(int(paths.lengths.max()), _MIN_PATH_LENGTH), "linear")
        points, observed = short.points, short.get_observed()
    else:
        return paths
    scalars = Paths.from_array(points.reshape(len(paths), 1, -1))
    return mask_paths(scalars, observed.reshape(len(paths), -1))


class FeaturesTest(GCMTest):
    """Tests two paths by their increments and initial values, and other pairs by their samples."""

    @override
    def _build_designs(self, variables: list[Paths]) -> None:
        if len(variables[0]) > 1:
            variables = [_flatten_short_paths(paths) for paths in variables]
        self._path_variables = {v for v, paths in enumerate(variables) if not is_scalar(paths)}
        n_tested_paths = sum(variable < self._n_tested for variable in self._path_variables)
        self._increment_design: Design | None = None
        self._initial_design: Design | None = None
        self._summary_design: Design | None = None
        if n_tested_paths > 1:
            builder = IncrementDesignBuilder(
                variables, self._n_tested, self._conditions, self._max_lag, self._verbose
            )
            self._increment_design, self._long_lags = builder.build_design()
            self._initial_design = self._build_initial_design(variables, builder)
        if n_tested_paths < self._n_tested:
            self._summary_design = self._build_summary_design(variables)

    def _build_initial_design(
        self, variables: list[Paths], builder: IncrementDesignBuilder
    ) -> Design | None:
        """Return the design of the starts and the burn-in, if any test can use it."""
        if not builder.preserves_samples or len(variables[0]) < MIN_TEST_SAMPLES:
            return None
        # A search over more than two variables also tests the empty conditioning set.
        tests_starts = self._n_tested > 2 or self._path_variables.isdisjoint(self._conditions)
        if not (tests_starts or builder.n_burn_in):
            return None

        def featurize_path(variable: int, channel: Channel) -> Iterator[SampleFeature]:
            yield from iterate_initial_features(variables[variable], channel, builder.n_burn_in)
            if variable in self._conditions:
                yield from iterate_summary_features(variables[variable], channel)

        return build_sample_design(
            variables, builder.channels, self._conditions, featurize_path, components={}
        )

    def _build_summary_design(self, variables: list[Paths]) -> Design:
        """Return the design for pairs with a scalar, in which a path is a few summaries."""
        check_design_size(variables, len(variables[0]), len(self._conditions))
        channels = build_channels(variables, self._verbose)
        components = {
            variable: compute_kernel_components(self._kernel, variables[variable])
            for variable in sorted(self._path_variables)
        }

        def featurize_path(variable: int, channel: Channel) -> Iterator[SampleFeature]:
            yield from iterate_summary_features(variables[variable], channel, test_means=True)
            yield from iterate_variation_features(variables[variable], channel)

        return build_sample_design(
            variables, channels, self._conditions, featurize_path, components
        )

    @override
    def iterate_draws(
        self, conditioning_set: ConditioningSet, pairs: list[Pair]
    ) -> Iterator[FloatArray]:
        target_roles = Role.TARGET
        # The unobserved past of a path would be a hidden cause of both variables' starts.
        if self._path_variables.isdisjoint(conditioning_set):
            target_roles |= Role.START
        increments, initial_values, summaries = (
            None if design is None else Residualizer(design, conditioning_set, target_roles)
            for design in (self._increment_design, self._initial_design, self._summary_design)
        )
        for pair in pairs:
            if self._path_variables.issuperset(pair):
                assert increments is not None
                draws = self._compare_increments(increments, pair)
                if initial_values is not None:
                    draws += _INITIAL_PRIOR * self._compare_samples(initial_values, pair)
            else:
                assert summaries is not None
                draws = self._compare_samples(summaries, pair)
            yield draws

    def _compare_samples(self, residualizer: Residualizer, pair: Pair) -> FloatArray:
        x, y = residualizer.compute_residuals(pair)
        return compute_dependence_ratio(
            residualizer.design, self._signs, residualizer.conditioning_set, x, y
        )

    def _compare_increments(self, residualizer: Residualizer, pair: Pair) -> FloatArray:
        design, signs = residualizer.design, self._signs
        x, y = residualizer.compute_residuals(pair)
        draws = compute_dependence_ratio(design, signs, residualizer.conditioning_set, x, y)
        for effect, cause in (x.targets, y.targets), (y.targets, x.targets):
            draws += compute_long_lag_ratio(design, signs, self._long_lags, effect.signed, cause)
        # Feedback splits a dependence between the two directions, whose scores are independent.
        y_to_x, x_to_y = (
            compute_mixture_ratio(design, signs, [(effect.signed, cause.levels)])
            for effect, cause in ((x.targets, y.features), (y.targets, x.features))
        )
        return draws + y_to_x * x_to_y
