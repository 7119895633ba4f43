"""The base class of the package's estimators."""

import warnings
from typing import Any, override

from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils import Tags

import sksig


class _OtherVersionWarning(InconsistentVersionWarning):
    @override
    def __str__(self) -> str:
        return (
            f"This {self.estimator_name} was pickled by sksig {self.original_sklearn_version}, and "
            f"this is version {self.current_sklearn_version}. It may fail or give wrong results. "
            "Fit it again."
        )


class Estimator(BaseEstimator):
    """Accepts 3-D arrays, and records the version of sksig in its pickles."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_sksig_version": sksig.__version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state.pop("_sksig_version", "(unknown)")) != sksig.__version__:
            warning = _OtherVersionWarning(
                estimator_name=type(self).__name__,
                current_sklearn_version=sksig.__version__,
                original_sklearn_version=version,
            )
            warnings.warn(warning, stacklevel=2)
        super().__setstate__(state)
