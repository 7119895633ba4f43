"""What estimators that take a kernel as a parameter have in common."""

from typing import Any, Self

from sklearn.base import clone

from .._estimator import Estimator
from ._signature import SignatureKernel


class KernelEstimator(Estimator):
    """Lets a search tune ``path_kernel__gamma`` while ``path_kernel`` is still None."""

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those of a kernel can be set even while it is None.

        Parameters
        ----------
        **params : dict
            Estimator parameters.

        Returns
        -------
        self
            The estimator.
        """
        nested = {name.partition("__")[0] for name in params if "__" in name}
        current = self.get_params(deep=False) | params
        for name in nested & {"path_kernel", "lifted_kernel"} & set(current):
            if current[name] is None:
                model = current["path_kernel"]
                params[name] = (
                    clone(model) if isinstance(model, SignatureKernel) else SignatureKernel()
                )
        return super().set_params(**params)
