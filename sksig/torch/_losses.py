"""Losses between generated and observed paths."""

from typing import Any

import torch

from .._validation import check_integer
from ..distributions._config import DEFAULT_RIDGE
from ..distributions._kernel_method.loss import SecondOrderLoss
from ..kernels import SignatureKernel
from ..kernels._gradients import FirstOrderLoss, Loss
from ._arrays import encode_collection
from ._autograd import Encoding, LossFunction
from ._operators import register_loss


def _create_loss(
    path_kernel: Any,
    order: int,
    ridge: float,
    lifted_kernel: SignatureKernel | None,
    **options: Any,
) -> Loss:
    if check_integer(order, "order") > 2:
        raise ValueError(
            f"Only order=1 and order=2 have gradients; got order={order}. sksig.squared_mmd "
            "computes the value at any order."
        )
    if order == 1:
        return FirstOrderLoss(path_kernel, **options)
    return SecondOrderLoss(path_kernel, ridge, lifted_kernel, **options)


class _KernelLoss(torch.nn.Module):
    def __init__(self, loss: Loss) -> None:
        super().__init__()
        self._loss, self._key = loss, register_loss(loss)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._key = register_loss(self._loss)

    def forward(self, X: Any, Y: Any) -> torch.Tensor:
        """Compute the loss.

        Parameters
        ----------
        X, Y : tensor or list of tensors
            The generated and the observed paths, in the forms that :func:`signature_kernel` takes.
            They may differ in number and in length.

        Returns
        -------
        tensor of shape ()
            The loss, with the paths' dtype and device.
        """
        (x_encoding, x), (y_encoding, y) = encode_collection(X), encode_collection(Y)
        encoding = Encoding(len(x), x_encoding, y_encoding)
        flags = [torch.is_grad_enabled() and tensor.requires_grad for tensor in (*x, *y)]
        requires_grad = tuple(encoding.combine_flags(flags))
        return LossFunction.apply(encoding, requires_grad, self._key, *x, *y)[0]


class MMDLoss(_KernelLoss):
    """The squared maximum mean discrepancy between generated and observed paths.

    It is ``mean k(x, x') - 2 mean k(x, y) + mean k(y, y')``, which at order 1 is 0 on average when
    the two samples share a distribution. Order 2 applies it to the paths' conditional embeddings,
    and so also penalises a generator that reveals its future too early or too late. Read more in
    :ref:`gradients`.

    Parameters
    ----------
    path_kernel : kernel, default=None
        A :class:`~sksig.SignatureKernel`, :class:`~sksig.MultiscaleSignatureKernel` or
        :class:`~sksig.SignatureNystroem`. A fitted one is used as it stands. Otherwise a copy is
        fitted once, to the first `Y`. None means the mean of ``SignatureKernel()`` and an
        accumulated kernel on windows of three increments, which measures volatility and
        correlation. Order 2 needs a :class:`~sksig.SignatureKernel`, and None then means
        ``SignatureKernel()``.
    unbiased : bool, default=True
        Leave out each path's kernel with itself. The loss can then be negative. The biased loss
        rewards a generator for too little variety.
    order : {1, 2}, default=1
        The order of the MMD.
    ridge : float, default=1e-3
        Regularises the conditional embeddings at order 2, as ``K + n_paths * ridge * I``.
    lifted_kernel : SignatureKernel, default=None
        The kernel on predictive paths, at order 2. None means the settings of `path_kernel`. With
        ``scale="auto"``, its scale is fitted once, to the first `Y`.
    tol : float, default=None
        The kernels' tolerance. None means that of each kernel that is given. The default kernel
        has 1e-3 at order 1, and 1e-6 at order 2.
    backend : {"auto", "cpu", "keops", "cuda"}, default=None
        Where the loss and its gradient are computed. None leaves it to `path_kernel`. Order 2
        always runs on the CPU, and copies tensors to the host. See :ref:`backends`.
    n_jobs : int, default=None
        Number of threads. None leaves it to `path_kernel`.

    See Also
    --------
    KernelScore : The same gradient in `X`, without the work of comparing `Y` with itself.
    sksig.squared_mmd : The value alone, at any order.

    Examples
    --------
    The generated walks are not volatile enough, so the loss falls as their volatility rises.

    >>> import torch
    >>> from sksig.torch import MMDLoss
    >>> walks = torch.randn(2, 100, 10, generator=torch.Generator().manual_seed(0)).cumsum(2)
    >>> volatility = torch.tensor(0.5, requires_grad=True)
    >>> MMDLoss()(volatility * walks[0], walks[1]).backward()
    >>> bool(volatility.grad < 0)
    True
    """

    def __init__(
        self,
        path_kernel: Any = None,
        *,
        unbiased: bool = True,
        order: int = 1,
        ridge: float = DEFAULT_RIDGE,
        lifted_kernel: SignatureKernel | None = None,
        tol: float | None = None,
        backend: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            _create_loss(
                path_kernel,
                order,
                ridge,
                lifted_kernel,
                is_score=False,
                unbiased=unbiased,
                tol=tol,
                backend=backend,
                n_jobs=n_jobs,
            )
        )


class KernelScore(_KernelLoss):
    """The kernel score of an ensemble of paths, averaged over the observed paths.

    It is ``mean k(x, x') - 2 mean k(x, y)``, over distinct members ``x`` and ``x'`` of the
    ensemble. Lower is better, and the score is proper: no ensemble does better on average than one
    drawn from the distribution of ``y``. One observed path is enough.

    With `X` of shape (batch, members, steps, channels) and `Y` of shape (batch, steps, channels),
    each ensemble is scored against its own observed path, and the result is the mean over the
    batch. Read more in :ref:`gradients`.

    Parameters
    ----------
    path_kernel : kernel, default=None
        As for :class:`MMDLoss`.
    order : {1, 2}, default=1
        The order of the score. Order 2 estimates conditional embeddings from each sample, so it
        needs many observed paths of one process, and takes no batch of ensembles.
    ridge : float, default=1e-3
        As for :class:`MMDLoss`.
    lifted_kernel : SignatureKernel, default=None
        As for :class:`MMDLoss`.
    tol : float, default=None
        The kernels' tolerance. None means that of each kernel that is given. The default kernel
        has 1e-3 at order 1, and 1e-6 at order 2.
    backend : {"auto", "cpu", "keops", "cuda"}, default=None
        Where the loss and its gradient are computed. None leaves it to `path_kernel`. Order 2
        always runs on the CPU, and copies tensors to the host. See :ref:`backends`.
    n_jobs : int, default=None
        Number of threads. None leaves it to `path_kernel`.

    See Also
    --------
    MMDLoss : The score plus a term in `Y` alone, which brings its minimum to 0.

    References
    ----------
    Gneiting and Raftery (2007), "Strictly Proper Scoring Rules, Prediction, and Estimation".

    Examples
    --------
    >>> import torch
    >>> from sksig.torch import KernelScore
    >>> walks = torch.randn(2, 100, 10, generator=torch.Generator().manual_seed(0)).cumsum(2)
    >>> score = KernelScore()
    >>> bool(score(walks[0], walks[1]) < score(2 * walks[0], walks[1]))
    True
    """

    def __init__(
        self,
        path_kernel: Any = None,
        *,
        order: int = 1,
        ridge: float = DEFAULT_RIDGE,
        lifted_kernel: SignatureKernel | None = None,
        tol: float | None = None,
        backend: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            _create_loss(
                path_kernel,
                order,
                ridge,
                lifted_kernel,
                is_score=True,
                unbiased=True,
                tol=tol,
                backend=backend,
                n_jobs=n_jobs,
            )
        )
