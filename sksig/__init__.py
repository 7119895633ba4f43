"""scikit-learn estimators for learning from stochastic processes with signature kernels."""

from . import inspection as inspection
from ._input import sliding_windows, split_paths
from .causal import HSCICTest, KPCSkeleton, LocalIndependenceGraph, hscic
from .direction import (
    ARMAFit,
    ReversibilityTestResult,
    TimeDirectionClassifier,
    fit_arma,
    gaussianity_kurtosis,
    gaussianity_mmd,
    reversibility_test,
    scalar_hsic_test,
)
from .distributions import (
    DistributionKernelRidge,
    HigherOrderMMDKernel,
    MMDTestResult,
    mmd_test,
    squared_mmd,
)
from .kernels import (
    MultiscaleSignatureKernel,
    SignatureFeatures,
    SignatureKernel,
    SignatureNystroem,
    compute_signature,
    signature_kernel,
)
from .outliers import SignatureOutlierDetector
from .supervised import SignatureClassifier, SignatureRegressor

__version__ = "0.2.0"

__all__ = [
    "ARMAFit",
    "DistributionKernelRidge",
    "HSCICTest",
    "HigherOrderMMDKernel",
    "KPCSkeleton",
    "LocalIndependenceGraph",
    "MMDTestResult",
    "MultiscaleSignatureKernel",
    "ReversibilityTestResult",
    "SignatureClassifier",
    "SignatureFeatures",
    "SignatureKernel",
    "SignatureNystroem",
    "SignatureOutlierDetector",
    "SignatureRegressor",
    "TimeDirectionClassifier",
    "compute_signature",
    "fit_arma",
    "gaussianity_kurtosis",
    "gaussianity_mmd",
    "hscic",
    "mmd_test",
    "reversibility_test",
    "scalar_hsic_test",
    "signature_kernel",
    "sliding_windows",
    "split_paths",
    "squared_mmd",
]
