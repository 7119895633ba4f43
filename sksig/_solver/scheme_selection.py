"""Choose the cheapest scheme that meets ``tol`` for a pair, from the two paths' features."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._jit import in_place
from .._typing import BoolArray, FloatArray, IntArray
from .scheme import SCHEMES, build_error_forms

MAX_SCHEME_INDEX = len(SCHEMES) - 1
_SAFETY = 1.5  # on the estimate, which is tight only on straight lines


class _Terms(NamedTuple):
    """The nonzero entries of the error forms. Those of scheme ``k`` begin at ``starts[k]``."""

    starts: IntArray
    first: NDArray[np.uint64]  # feature index in the first path
    second: NDArray[np.uint64]  # feature index in the second path
    factors: FloatArray


@functools.cache
def _get_error_terms() -> _Terms:
    nonzero = np.argwhere(forms := build_error_forms())
    scheme_indices, first, second = nonzero.T.astype(np.uint64, order="C")
    starts = np.searchsorted(scheme_indices, np.arange(len(forms) + 1))
    return _Terms(starts, first, second, _SAFETY * forms[scheme_indices, first, second])


@in_place(fastmath={"reassoc", "contract"})
def _select_pair_schemes(
    terms: _Terms,
    features: FloatArray,
    partners: FloatArray,
    min_features: FloatArray,
    tol: float,
    scratch: FloatArray,
    scheme_indices: IntArray,
) -> None:
    """Increment each pair's scheme index until its error estimate is within ``tol``.

    ``features`` is ``[path, feature]``, and ``partners`` is ``[feature, path]``.
    """
    weights, errors = scratch[: len(min_features)], scratch[len(min_features) :]
    for i in range(len(features)):
        for scheme_index in range(MAX_SCHEME_INDEX):
            for a in range(len(weights)):
                weights[a] = 0.0
            min_error = 0.0
            for k in range(terms.starts[scheme_index], terms.starts[scheme_index + 1]):
                weight = terms.factors[k] * features[i, terms.first[k]]
                weights[terms.second[k]] += weight
                min_error += weight * min_features[terms.second[k]]
            all_fail = min_error > tol
            for j in range(len(errors)):
                errors[j] = min_error * all_fail
            for a in range(0 if all_fail else len(weights)):
                weight = weights[a]
                if weight != 0.0:
                    for j in range(len(errors)):
                        errors[j] += weight * partners[a, j]
            failure_count = 0
            for j in range(len(errors)):
                fails = (scheme_indices[i, j] == scheme_index) & (errors[j] > tol)
                scheme_indices[i, j] += fails
                failure_count += fails
            if not failure_count:
                break


def select_pair_schemes(x: FloatArray, y: FloatArray, tol: float) -> IntArray:
    """Return the scheme index for each row of ``x`` with each row of ``y``."""
    scheme_indices, partners = np.zeros((len(x), len(y)), dtype=np.int64), np.ascontiguousarray(y.T)
    _select_pair_schemes(
        _get_error_terms(),
        x,
        partners,
        partners.min(axis=1),
        tol,
        np.empty(sum(y.shape)),
        scheme_indices,
    )
    return scheme_indices


@in_place(fastmath={"reassoc", "contract"})
def _select_diagonal_schemes(
    terms: _Terms, features: FloatArray, tol: float, scheme_indices: IntArray
) -> None:
    """Increment each path's scheme index until it meets ``tol`` with itself, or is invalid."""
    for i, path_features in enumerate(features):
        for scheme_index in range(scheme_indices[i], MAX_SCHEME_INDEX + 1):
            error = 0.0
            for k in range(terms.starts[scheme_index], terms.starts[scheme_index + 1]):
                error += (
                    terms.factors[k]
                    * path_features[terms.first[k]]
                    * path_features[terms.second[k]]
                )
                if error > tol:
                    break
            if not error > tol:
                break
            scheme_indices[i] += 1


def select_diagonal_schemes(features: FloatArray, tol: float) -> IntArray:
    """Return the scheme index for each path with itself."""
    _select_diagonal_schemes(
        _get_error_terms(), features, tol, scheme_indices := np.zeros(len(features), dtype=np.int64)
    )
    return np.minimum(scheme_indices, MAX_SCHEME_INDEX)


def exceeds_tolerance(features: FloatArray, tol: float) -> BoolArray:
    """Return which paths miss ``tol`` with themselves even with the most accurate scheme."""
    _select_diagonal_schemes(
        _get_error_terms(),
        features,
        tol,
        scheme_indices := np.full(len(features), MAX_SCHEME_INDEX),
    )
    return scheme_indices > MAX_SCHEME_INDEX
