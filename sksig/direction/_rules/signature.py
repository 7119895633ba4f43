"""``rule="signature"``: a ridge regression that learns the direction from examples."""

import math
from dataclasses import dataclass, replace
from typing import Self, override

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._cross_validation import Dependence, find_dependence
from ..._paths import Paths, TimeGrid, mask_paths
from ..._stats.calibration import fit_temperature
from ..._stats.folds import Fold, Folds, make_purged_folds
from ..._stats.ridge import Ridge, fit_on_gram
from ..._typing import FloatArray
from ...kernels import BaseKernel, FittedKernel, check_kernel, fit_kernel
from ...kernels._protocol import PreparedPaths
from ...supervised import MultiscaleModel
from .._observations import standardise_observed
from .decision import (
    MIN_VERDICT_LENGTH,
    Decision,
    DirectionRule,
    Reason,
    round_to_zero,
    shrink_log_odds,
)

_N_FOLDS = 4


@dataclass(frozen=True)
class KernelRidgeModel:
    """A ridge regression on the user's ``path_kernel``."""

    estimator: BaseKernel
    kernel: FittedKernel
    training_paths: PreparedPaths
    ridge: Ridge

    @classmethod
    def fit(cls, path_kernel: BaseKernel, C: float, paths: Paths, targets: FloatArray) -> Self:
        estimator = check_kernel(path_kernel, "path_kernel").fit(paths, targets[:, 0])
        kernel = fit_kernel(check_kernel(FrozenEstimator(estimator), "path_kernel"), paths)
        training_paths = kernel.prepare_paths(paths)
        gram = kernel.compute_gram(training_paths, training_paths, symmetric=True)
        penalty = (gram.diagonal().mean() or 1.0) / C
        ridge = fit_on_gram(gram, targets, np.ones(len(gram)), penalty)
        return cls(estimator, kernel, training_paths, ridge)

    def with_n_jobs(self, n_jobs: int | None, verbose: int) -> Self:
        n_jobs = check_kernel(self.estimator, "path_kernel", n_jobs).n_jobs
        return replace(self, kernel=self.kernel.with_n_jobs(n_jobs, verbose))

    def predict(self, paths: Paths) -> FloatArray:
        gram = self.kernel.compute_gram(self.kernel.prepare_paths(paths), self.training_paths)
        return self.ridge.predict(gram)


@dataclass(frozen=True)
class SignatureTrainer:
    """The validated parameters of the signature rule, and its training."""

    #: The result of ``check_kernel``, or None for the default feature groups.
    path_kernel: BaseKernel | None
    #: A frozen kernel gets the series unchanged, because its scaling and channels are fixed.
    is_frozen: bool
    C: float
    lags: int
    confidence: float
    n_jobs: int | None
    verbose: int

    def append_reversals(self, series: Paths) -> Paths:
        """Return the input of the regression: the preprocessed series, then their reversals."""
        if not self.is_frozen and self.path_kernel is not None:
            # A kernel of fixed scale learns no time grid, and a break would fill most of its time.
            series = TimeGrid.fit(series, resamples=False).close_gaps(series)
        if not self.is_frozen:
            series = _standardise_each_series(series)
        paths = Paths.concatenate([series, series.reverse_time()])
        if self.is_frozen or self.path_kernel is None:
            return paths
        return _add_lagged_channels(paths, self.lags)

    def fit_rule(self, forward_series: Paths, log_odds_scale: float = 1.0) -> "SignatureRule":
        """Train the rule on distinct series that run forward."""
        paths = self.append_reversals(forward_series)
        targets = np.repeat([[1.0], [-1.0]], len(forward_series), axis=0)
        model: MultiscaleModel | KernelRidgeModel
        if self.path_kernel is None:
            weights = np.ones(len(paths))
            model = MultiscaleModel.fit(
                paths,
                targets,
                weights,
                0,
                self.n_jobs,
                self.verbose,
                folds=_make_paired_folds(forward_series),
            )
        else:
            model = KernelRidgeModel.fit(self.path_kernel, self.C, paths, targets)
        return SignatureRule(
            trainer=self,
            model=model,
            log_odds_scale=log_odds_scale,
            min_verdict_length=min(int(forward_series.lengths.min()), MIN_VERDICT_LENGTH),
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )

    def cross_validate(self, forward_series: Paths) -> tuple[float, FloatArray]:
        """Return the factor that calibrates margins as log-odds, and the out-of-fold log-odds."""
        n_series = len(forward_series)
        margins = np.zeros(n_series)
        for fold in _make_validation_folds(forward_series):
            if len(training_indices := fold.get_training_rows(n_series)):
                rule = self.fit_rule(forward_series.take(training_indices))
                margins[fold.test] = rule.compute_margins(forward_series.take(fold.test))
        class_scores = np.outer(margins, [0.5, -0.5])
        one_hot_labels, priors = np.tile([1.0, 0.0], (n_series, 1)), np.full(2, 0.5)
        scale = fit_temperature(class_scores, one_hot_labels, np.ones(n_series), priors)[0]
        return scale, scale * margins


@dataclass(frozen=True, kw_only=True)
class SignatureRule(DirectionRule):
    """A trained regression ``f``, which scores a series by ``f(x) - f(reversed x)``."""

    name: str = "signature"
    trainer: SignatureTrainer
    model: MultiscaleModel | KernelRidgeModel
    log_odds_scale: float
    min_verdict_length: int

    def compute_margins(self, series: Paths) -> FloatArray:
        """Return the uncalibrated score of each series."""
        paths = self.trainer.append_reversals(series)
        model = self.model.with_n_jobs(self.n_jobs, self.verbose)
        if isinstance(model, MultiscaleModel):
            predictions, _ = model.predict(paths)
        else:
            predictions = model.predict(paths)
        forward, backward = predictions.reshape(2, -1)
        return (forward - backward) / 2

    @override
    def decide_directions(self, series: Paths) -> list[Decision]:
        log_odds = (self.log_odds_scale * self.compute_margins(series)).tolist()
        return [self._decide_direction(x, odds) for x, odds in zip(series, log_odds, strict=True)]

    def _decide_direction(self, x: FloatArray, log_odds: float) -> Decision:
        if len(x) < self.trainer.lags + 2:
            return Decision(reason=Reason.TOO_SHORT)
        if (x == x[0]).all():
            return Decision(reason=Reason.CONSTANT)
        if len(x) < self.min_verdict_length:
            log_odds = shrink_log_odds(log_odds)
            return Decision(log_odds, log_odds, Reason.TOO_SHORT)
        confidence = self.trainer.confidence
        is_confident = abs(log_odds) >= math.log(confidence / (1 - confidence))
        log_odds = round_to_zero(log_odds)
        return Decision(log_odds, log_odds, Reason.NONE if is_confident else Reason.LOW_CONFIDENCE)


def _find_series_dependence(series: Paths) -> Dependence | None:
    """Neighbouring series reveal each other's direction if they overlap, or share a trend."""
    net_changes = series.points[series.offsets[1:] - 1] - series.points[series.offsets[:-1]]
    return find_dependence(series, net_changes)


def _make_validation_folds(series: Paths) -> list[Fold]:
    """Return purged blocks of dependent series, or else interleaved folds.

    Contiguous folds of series that are sorted by kind would each hold out a whole kind.
    """
    dependence = _find_series_dependence(series)
    if dependence and (folds := make_purged_folds(dependence.order, dependence.intervals)):
        return folds.merge_adjacent(_N_FOLDS)
    tests = (np.arange(first, len(series), _N_FOLDS) for first in range(min(_N_FOLDS, len(series))))
    return [Fold(test, test) for test in tests]


def _make_paired_folds(series: Paths) -> Folds | None:
    """Return purged folds of dependent series and then their reversals, or else None."""
    if (dependence := _find_series_dependence(series)) is None:
        return None
    order = np.column_stack([dependence.order, dependence.order + len(series)]).ravel()
    return make_purged_folds(order, [np.tile(each, (2, 1)) for each in dependence.intervals])


def _standardise_each_series(series: Paths) -> Paths:
    arrays = np.split(series.get_masked_points(), series.offsets[1:-1])
    points = np.nan_to_num(np.concatenate([standardise_observed(x) for x in arrays]))
    return mask_paths(replace(series, points=points), series.get_observed())


def _add_lagged_channels(series: Paths, lags: int) -> Paths:
    """Add ``lags`` delayed copies of each channel, from the first time step that has them all."""
    time_indices, rows = series.get_time_indices(), np.arange(len(series.points))
    lagged_rows = rows[:, None] - np.minimum(time_indices[:, None], np.arange(lags + 1))
    points = series.points[lagged_rows].reshape(len(rows), -1)
    lagged = replace(series, points=points, channels=None, observed=None)
    starts = np.minimum(lags, series.lengths - 1)
    return lagged.slice_paths(np.arange(len(series)), starts, series.lengths)
