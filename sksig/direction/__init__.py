"""The direction of time in a series."""

from ._classifier import TimeDirectionClassifier
from ._fit_arma import ARMAFit, fit_arma
from ._measures import gaussianity_kurtosis, gaussianity_mmd, scalar_hsic_test
from ._reversibility import ReversibilityTestResult, reversibility_test

__all__ = [
    "ARMAFit",
    "ReversibilityTestResult",
    "TimeDirectionClassifier",
    "fit_arma",
    "gaussianity_kurtosis",
    "gaussianity_mmd",
    "reversibility_test",
    "scalar_hsic_test",
]
