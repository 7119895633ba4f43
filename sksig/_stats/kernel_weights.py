"""Weigh the kernels of a sum by how well they explain some targets.

The weights maximise a Gaussian process's marginal likelihood, by MacKay's fixed-point update. That
evaluates the kernels jointly, so one that only repeats the others gains nothing. A hundred weights
can also fit noise, so the iteration starts from equal ones, and held-out errors stop it early.

Near copies of a row would make any kernel that identifies them look good. So where rows are
dependent, the likelihood also has correlated noise, whose weights are fitted and then dropped.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg

from .._parallel import limit_blas_threads
from .._typing import BoolArray, FloatArray, FloatingArray, IntArray
from .folds import Fold, Folds, make_stratified_splits
from .ridge import find_first_minimum, predict_held_out

#: Rows that suffice to weigh kernels. Time grows with their cube.
MAX_WEIGHTING_ROWS = 512
_CHECKPOINTS = (0, 2, 6, 16)  # the numbers of rounds among which to choose
_N_FOLDS, _N_VOTES = 3, 200
_INITIAL_NOISE, _MIN_NOISE = 0.05, 1e-4
_MIN_RELATIVE_FRACTION = 0.2  # of the initial fraction


class KernelWeights(NamedTuple):
    """The weights of some kernels, and how well a ridge on their sum predicts."""

    fractions: FloatArray  # of the sum's variance; zero where negligible
    multipliers: FloatArray  # that give the kernels those fractions
    #: Each row's prediction, unseen by the weights and the ridge. The mean if no fold tests it.
    held_out: FloatArray
    alpha: float | None  # the penalty under which they were made


def _get_upper_indices(n_rows: int) -> IntArray:
    """Return the flat indices of a square matrix's upper triangle."""
    return np.flatnonzero(np.arange(n_rows)[:, None] <= np.arange(n_rows))


def _sum_packed_grams(
    stack: FloatingArray, fractions: FloatArray, upper: IntArray, n_rows: int
) -> FloatArray:
    """Return the upper triangle of a weighted sum of packed Grams."""
    gram = np.zeros(n_rows * n_rows)
    gram[upper] = fractions.astype(np.float32) @ stack
    return gram.reshape(n_rows, n_rows)


def _maximise_likelihood(
    stack: FloatingArray, fractions: FloatArray, targets: FloatArray, weights: FloatArray
) -> Iterator[FloatArray]:
    """Yield the fractions at each of ``_CHECKPOINTS``."""
    n_rows, upper = len(targets), _get_upper_indices(len(targets))
    copies = np.where(upper % (n_rows + 1), 2.0, 1.0)  # of each entry, in a symmetric matrix
    centred, noises = targets - targets.mean(axis=0), weights.mean() / weights
    noise = _INITIAL_NOISE
    for iteration in range(_CHECKPOINTS[-1] + 1):
        if iteration in _CHECKPOINTS:
            yield fractions
        if iteration == _CHECKPOINTS[-1] or np.abs(centred).max() < 1e-12:
            continue
        # The constant frees the intercept.
        covariance = _sum_packed_grams(stack, fractions, upper, n_rows) + 10.0
        covariance.flat[:: n_rows + 1] += noise * noises + _MIN_NOISE
        factor, indefinite = scipy.linalg.lapack.dpotrf(covariance.T, lower=True)
        if indefinite:  # the noise has fallen below the Grams' own error
            noise = 10 * (noise + _MIN_NOISE)
            continue
        inverse = scipy.linalg.lapack.dpotri(factor, lower=True)[0].T
        solved = scipy.linalg.lapack.dpotrs(factor, centred, lower=True)[0]
        fit = solved @ solved.T / np.vdot(solved, centred)
        explained, used = (stack @ (m.take(upper) * copies).astype("f4") for m in (fit, inverse))
        fractions = fractions * np.maximum(explained, 1e-12) / np.maximum(used, 1e-6)
        noise *= noises @ fit.diagonal() / (noises @ inverse.diagonal()) / fractions.sum()
        fractions /= fractions.sum()


def _optimize_fractions(
    stack: FloatingArray, initial: FloatArray, targets: FloatArray, weights: FloatArray
) -> FloatArray:
    """Return ``[checkpoint, kernel]``. ``stack`` ends with any Grams of correlated noise."""
    n_noise_grams = len(stack) - len(initial)
    with_noise = np.append(initial, np.ones(n_noise_grams) / max(n_noise_grams, 1))
    fractions = np.array(list(_maximise_likelihood(stack, with_noise, targets, weights)))
    fractions = fractions[:, : len(initial)]
    return fractions / fractions.sum(axis=1, keepdims=True)


def _list_outer_folds(
    targets: FloatArray, folds: Folds | None
) -> Iterator[tuple[Fold, Sequence[Fold] | None]]:
    """Yield the folds that are hidden from the weights, each with the ridge's folds inside it."""
    if folds is not None:
        for outer in folds.merge_adjacent(_N_FOLDS):
            tested = set(outer.test.tolist())
            yield outer, [fold for fold in folds.splits if fold.test[0] in tested]
    else:
        yield from ((outer, None) for outer in make_stratified_splits(targets, _N_FOLDS))


def _predict_held_out(
    stack: FloatingArray,
    initial: FloatArray,
    targets: FloatArray,
    weights: FloatArray,
    folds: Folds | None,
) -> tuple[FloatArray, FloatArray]:
    """Return ``[checkpoint, penalty, row, target]``, cross-validated, and the penalties."""
    n_rows, upper = len(targets), _get_upper_indices(len(targets))

    def predict_with_fractions(
        fractions: FloatArray, splits: Sequence[Fold] | None
    ) -> tuple[FloatArray, FloatArray]:
        half = _sum_packed_grams(stack[: len(initial)], fractions, upper, n_rows)
        return predict_held_out(half + np.triu(half, 1).T, targets, weights, splits)

    first, alphas = predict_with_fractions(initial, folds.splits if folds else None)
    predictions = np.empty((len(_CHECKPOINTS), len(alphas), *targets.shape))
    predictions[:] = np.average(targets, axis=0, weights=weights)
    predictions[:, :, folds.get_tested_rows() if folds else slice(None)] = first
    for outer, splits in _list_outer_folds(targets, folds):
        train = np.isin(np.arange(n_rows), outer.excluded, invert=True)
        if n_rows < _N_FOLDS or train.sum() < 2:
            continue
        train_stack = stack.compress(np.outer(train, train).take(upper), axis=1)
        fractions = _optimize_fractions(train_stack, initial, targets[train], weights[train])
        for checkpoint in range(1, len(_CHECKPOINTS)):
            held_out, _ = predict_with_fractions(fractions[checkpoint], splits)
            predictions[checkpoint][:, outer.test] = held_out if splits else held_out[:, outer.test]
    return predictions, alphas


def _pack_grams(grams: Iterable[FloatingArray], n_rows: int) -> tuple[FloatingArray, FloatArray]:
    """Return the centred upper triangles at unit variance, and the variances, infinite for none."""
    upper, packed, variances = _get_upper_indices(n_rows), [], []
    for gram in grams:
        means = gram.mean(axis=0)
        variance = float(gram.diagonal().mean() - means.mean())
        variances.append(variance if variance > 1e-5 * gram.diagonal().mean() else np.inf)
        centred = gram - means
        centred -= (means - means.mean())[:, None]
        packed.append((centred.take(upper) / variances[-1]).astype(np.float32))
    return np.array(packed), np.array(variances)


def _vote_on_losses(losses: FloatArray, folds: Folds | None) -> FloatArray:
    """Return how often each ``[checkpoint, penalty]`` is best in Bayesian bootstraps of the rows.

    The minimum loss is noisy, and the average over the votes is less so.
    """
    if folds is not None:  # dependent rows are resampled together
        losses = np.stack([losses[..., fold.test].sum(axis=2) for fold in folds.splits], axis=2)
    resamples = np.random.default_rng(0).exponential(size=(_N_VOTES, losses.shape[2]))
    totals = resamples @ losses.reshape(-1, losses.shape[2]).T
    counts = np.bincount([find_first_minimum(total) for total in totals], minlength=totals.shape[1])
    return counts.reshape(losses.shape[:2]) / _N_VOTES


@limit_blas_threads()
def fit_kernel_weights(
    grams: Iterable[FloatingArray],
    targets: FloatArray,
    weights: FloatArray,
    scored_mask: BoolArray | bool = True,
    folds: Folds | None = None,
    priors: FloatArray | float = 1.0,
) -> KernelWeights:
    """Weigh Grams by the columns of ``targets``, which should have similar scales.

    Only the rows in ``scored_mask`` count in the held-out errors. The weights start in proportion
    to ``priors``.
    """
    if targets.shape[1] > len(targets):
        # Losses and likelihoods depend only on the targets' inner products, which this preserves.
        basis, coordinates = np.linalg.qr(targets.T)
        result = fit_kernel_weights(grams, coordinates.T, weights, scored_mask, folds, priors)
        return result._replace(held_out=result.held_out @ basis.T)

    noise_grams = list(folds.iterate_noise_grams()) if folds else []
    stack, variances = _pack_grams(itertools.chain(grams, noise_grams), len(targets))
    variances = variances[: len(stack) - len(noise_grams)]
    varied = np.isfinite(variances)
    initial = varied * priors / max(np.sum(varied * priors), 1)
    if not varied.any():
        mean = np.average(targets, axis=0, weights=weights)
        return KernelWeights(initial, initial, np.broadcast_to(mean, targets.shape), None)

    predictions, alphas = _predict_held_out(stack, initial, targets, weights, folds)
    losses = np.array([np.square(each - targets).sum(axis=2) for each in predictions])
    votes = _vote_on_losses(losses * weights * scored_mask, folds)
    # The penalty kept is the one that predicts most like the average over the votes.
    by_penalty = np.tensordot(votes.sum(axis=1), predictions, 1)
    penalty = find_first_minimum(
        np.square(by_penalty - np.tensordot(votes, predictions, 2)).sum(axis=(1, 2))
    )
    fractions = votes.sum(axis=1) @ _optimize_fractions(stack, initial, targets, weights)
    fractions[fractions < _MIN_RELATIVE_FRACTION * initial] = 0.0
    fractions /= fractions.sum()
    return KernelWeights(
        fractions, fractions / variances, by_penalty[penalty].copy(), float(alphas[penalty])
    )
