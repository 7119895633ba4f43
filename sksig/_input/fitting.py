"""Read an estimator's input, and hold it to the shape seen in ``fit``."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from .._paths import Paths
from .._paths.labels import find_column_order
from .._typing import Collection
from . import frames
from .nested import Bags, Variables, as_bags, as_variables
from .pairing import align_by_id, find_id_order, get_ids
from .reading import as_paths, is_table


def _allows_nan(estimator: Any) -> bool:
    return bool(get_tags(estimator).input_tags.allow_nan)


def _check_order(X: Collection, y: Any) -> None:
    """Reject a target whose order the next step of a pipeline would get wrong."""
    ids = get_ids(y, "y")
    if ids is not None and find_id_order(ids, get_ids(X), "y", "X") is not None:
        raise ValueError(
            "y has the ids of X in another order, and the next step of a pipeline pairs them by "
            "position. Put y in the order in which the ids first appear in X, as with y.loc[ids]."
        )


def _accept_panels(method: Callable[..., Any]) -> Callable[..., Any]:
    """Read a frame indexed by instance and time before ``set_output`` can borrow its index."""

    @functools.wraps(method)
    def read_and_call(self: Any, X: Collection, *args: Any, **kwargs: Any) -> Any:
        X = frames.compute_lazy(X)
        depth, fitting = frames.count_index_levels(X), method.__name__ == "fit_transform"
        if depth == self._panel_depth:
            read = as_paths if depth == 2 else as_bags
            X = read(X, fitted=not fitting, allow_nan=_allows_nan(self))
        if fitting:
            _check_order(X, args[0] if args else kwargs.get("y"))
        return method(self, X, *args, **kwargs)

    return read_and_call


class PathTransformerMixin(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """A transformer with one row of output for each path or bag."""

    _panel_depth = 2

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("transform", "fit_transform"):
            setattr(cls, name, _accept_panels(getattr(cls, name)))


class PairedScoreMixin:
    """Pairs the target and the weights with X by id. It goes before scikit-learn's mixin."""

    def score(self, X: Collection, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of a classifier, or the R² of a regressor.

        Parameters
        ----------
        X : paths or bags
            The test samples, in any :ref:`form <data>`.
        y : array-like of shape (n_samples,)
            Their true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        float
            The score of ``predict(X)`` against ``y``.
        """
        weights = align_by_id(sample_weight, X, "sample_weight")
        return super().score(X, align_by_id(y, X), weights)  # type: ignore[misc]


def _check_features(estimator: Any, X: Collection, reset: bool) -> Collection:
    """Hold a table to the columns seen in ``fit``. scikit-learn checks only those named by text."""
    if not is_table(X):
        return X
    table = frames.as_pandas(X)
    validate_data(estimator, table, reset=reset, skip_check_array=True)
    labels = frames.get_column_labels(table)
    if reset:
        estimator._column_labels = labels
    elif labels is not None or frames.is_pandas(table):
        fitted_on = getattr(estimator, "_column_labels", None) or tuple(range(table.shape[1]))
        if set(fitted_on) == set(table.columns) and (
            order := find_column_order(labels, fitted_on, "X", "fit")
        ):
            return table.iloc[:, order]
    return X


def _check_channels(estimator: Any, paths: Paths, reset: bool) -> Paths:
    if reset:
        estimator.n_channels_in_ = paths.n_channels
        estimator._channel_labels = paths.channels
    fitted_on = f"the data that {type(estimator).__name__} was fitted on"
    return paths.match_channels(estimator.n_channels_in_, estimator._channel_labels, "X", fitted_on)


def validate_paths(
    estimator: Any, X: Collection, *, reset: bool, sort: bool = True, keep_padding: bool = False
) -> Paths:
    """Read paths. ``reset`` records ``n_channels_in_`` and, for a table, ``n_features_in_``."""
    X = _check_features(estimator, frames.compute_lazy(X), reset)
    fitted_on_paths = not reset and not hasattr(estimator, "n_features_in_")
    if fitted_on_paths and is_table(X) and np.shape(X)[1] == estimator.n_channels_in_:
        raise ValueError(
            f"X has shape {np.shape(X)}, which looks like one path and not a table with a path "
            "in each row. For a single path, pass [X]."
        )
    paths = as_paths(
        X, sort=sort, fitted=not reset, allow_nan=_allows_nan(estimator), keep_padding=keep_padding
    )
    return _check_channels(estimator, paths, reset)


def validate_bags(estimator: Any, X: Collection, *, reset: bool) -> Bags:
    """Read bags, as :func:`validate_paths` reads paths."""
    X = _check_features(estimator, X, reset)
    unchecked = as_bags(X, fitted=not reset, allow_nan=_allows_nan(estimator))
    bags = Bags(_check_channels(estimator, bag, reset and not i) for i, bag in enumerate(unchecked))
    bags.ids = unchecked.ids
    return bags


def validate_variables(estimator: Any, X: Collection, *, reset: bool) -> Variables:
    """Read variables. ``n_channels_in_`` is a tuple, with an entry for each variable."""
    X = _check_features(estimator, X, reset)
    variables = as_variables(X, allow_nan=_allows_nan(estimator))
    if reset:
        estimator._variable_labels = variables.names
    elif len(variables.paths) == len(estimator.n_channels_in_):
        names, fitted_on = estimator._variable_labels, "the data in fit"
        if order := find_column_order(variables.names, names, "X", fitted_on):
            variables = Variables([variables.paths[i] for i in order], names)
    n_channels = tuple(paths.n_channels for paths in variables.paths)
    if reset:
        estimator.n_channels_in_ = n_channels
    elif n_channels != estimator.n_channels_in_:
        raise ValueError(
            f"The variables of X have {n_channels} channels, but {type(estimator).__name__} "
            f"was fitted on {estimator.n_channels_in_}."
        )
    return variables
