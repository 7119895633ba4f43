"""Gram matrices of truncated signatures, and the gradients of their weighted sums."""

import itertools
from collections.abc import Iterator

import numpy as np

from ..._parallel import iterate_tasks, limit_blas_threads
from ..._typing import FloatArray
from ..batch import Batch
from ..blocks import PROGRESS_DESCRIPTION, DenseBlock, GramJob
from .selection import SignaturePair, Signatures
from .signatures import backpropagate_signatures

_BLOCK_PATHS = 1024


def _get_features(signatures: Signatures, normalize: bool) -> tuple[FloatArray, FloatArray | float]:
    """Return the rows whose inner products are the kernel, and what they were divided by."""
    if not normalize:
        return signatures.values, 1.0
    norms = np.linalg.norm(signatures.values, axis=1, keepdims=True)
    return signatures.values / norms, norms


def _multiply_block(
    x: FloatArray, y: FloatArray, normalize: bool, block: tuple[slice, slice]
) -> DenseBlock:
    values = x[block[0]] @ y[block[1]].T
    return DenseBlock(
        *block, (np.clip(values, -1.0, 1.0, out=values) if normalize else values)[None]
    )


def iterate_explicit_blocks(
    job: GramJob, signatures: SignaturePair, n_jobs: int | None, verbose: int
) -> Iterator[DenseBlock]:
    normalize = job.x.norms is not None
    x = _get_features(signatures.x, normalize)[0]
    y = x if job.symmetric else _get_features(signatures.y, normalize)[0]
    starts = itertools.product(range(0, len(x), _BLOCK_PATHS), range(0, len(y), _BLOCK_PATHS))
    blocks = [
        (slice(row, row + _BLOCK_PATHS), slice(column, column + _BLOCK_PATHS))
        for row, column in starts
        if column <= row or not job.symmetric
    ]
    return iterate_tasks(
        _multiply_block,
        blocks,
        shared=(x, y, normalize),
        n_jobs=n_jobs,
        verbose=verbose,
        description=PROGRESS_DESCRIPTION,
    )


def _multiply_weights(weights: FloatArray | float, features: FloatArray, n_rows: int) -> FloatArray:
    if np.ndim(weights):
        return weights @ features
    return np.tile(weights * features.sum(axis=0), (n_rows, 1))


def _pull_back_adjoints(
    job: GramJob, batch: Batch, signatures: Signatures, adjoints: FloatArray, n_jobs: int | None
) -> FloatArray:
    """Turn the adjoints of the features into a gradient in the batch's nodes."""
    if job.x.norms is not None:
        features, norms = _get_features(signatures, True)
        adjoints = (adjoints - features * np.vecdot(adjoints, features)[:, None]) / norms
    gradient = backpropagate_signatures(*signatures, adjoints, n_jobs) * batch.weights[:, None]
    return gradient if job.static.accumulate else -np.diff(gradient, axis=0, prepend=0.0)


def compute_explicit_sum(
    job: GramJob,
    signatures: SignaturePair,
    weights: FloatArray | float,
    diagonal: bool,
    requires_grad: tuple[bool, bool],
    n_jobs: int | None,
) -> tuple[float, FloatArray, FloatArray]:
    """Return ``sum(weights * gram)``, and its gradients in the nodes, which are 0 unless required.

    A symmetric Gram counts its diagonal only with ``diagonal``, and has all of its gradient in x.
    """
    x, y = (_get_features(part, job.x.norms is not None)[0] for part in signatures)
    x_gradient, y_gradient = np.zeros_like(job.x.batch.points), np.zeros_like(job.y.batch.points)
    with limit_blas_threads():
        if job.symmetric:
            x_adjoints = _multiply_weights(weights + np.transpose(weights), x, len(x))
            if not diagonal:
                x_adjoints -= (
                    2 * (np.diagonal(weights)[:, None] if np.ndim(weights) else weights) * x
                )
        else:
            x_adjoints = _multiply_weights(weights, y, len(x))
            if requires_grad[1]:
                y_adjoints = _multiply_weights(np.transpose(weights), x, len(y))
                y_gradient = _pull_back_adjoints(job, job.y.batch, signatures.y, y_adjoints, n_jobs)
        if requires_grad[0]:
            x_gradient = _pull_back_adjoints(job, job.x.batch, signatures.x, x_adjoints, n_jobs)
        return float(np.vdot(x_adjoints, x)) / (1 + job.symmetric), x_gradient, y_gradient
