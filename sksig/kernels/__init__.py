"""Signature kernels between paths.

The rest of the package reaches the solver only through this subpackage: ``check_kernel`` for a
parameter, ``fit_kernel`` for the data, and then the methods of ``FittedKernel``.
"""

from ._base import BaseKernel, fit_kernel
from ._dual import DualKernel
from ._flat import FlatKernel
from ._function import signature_kernel
from ._multiscale import MultiscaleSignatureKernel, SumKernel
from ._nystroem import NystroemKernel, PrefixNystroem, SignatureNystroem
from ._path_kernel import PathKernel
from ._protocol import FittedKernel
from ._shapelet import SignatureFeatures
from ._signature import SignatureKernel, check_kernel
from ._truncated import compute_signature

__all__ = [
    "BaseKernel",
    "DualKernel",
    "FittedKernel",
    "FlatKernel",
    "MultiscaleSignatureKernel",
    "NystroemKernel",
    "PathKernel",
    "PrefixNystroem",
    "SignatureFeatures",
    "SignatureKernel",
    "SignatureNystroem",
    "SumKernel",
    "check_kernel",
    "compute_signature",
    "fit_kernel",
    "signature_kernel",
]
