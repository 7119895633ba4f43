"""A kernel between bags of paths, as a scikit-learn transformer."""

from typing import Self

import numpy as np

from .._input import PathTransformerMixin
from .._typing import Collection, FloatArray
from .._validation import atomic_fit, check_auto_or_positive
from ._bag_estimator import BagEstimator
from ._gaussian import compute_gaussian_gram, compute_median_distance


class HigherOrderMMDKernel(PathTransformerMixin, BagEstimator):
    """Map bags of paths to ``exp(-D^2 / sigma^2)`` against the training bags.

    With the features method, ``D`` is the distance between the bags' mean features, without the
    sampling noise that would reveal a bag's size. With the kernel method, ``D^2`` is the biased
    squared MMD. Either keeps the kernel positive definite. The output suits any estimator with
    ``kernel="precomputed"``. Read more in :ref:`distributions`.

    Parameters
    ----------
    order : int, default=2
        The highest order that is used. With the kernel method, the order of the MMD.
    method : {"auto", "features", "kernel"}, default="auto"
        The :ref:`algorithm <mmd-method>`. "auto" is "kernel" if `path_kernel` is set, and otherwise
        "features".
    ridge : float, default=1e-3
        Regularises the conditional embeddings from order 2, as ``K + n_paths * ridge * I``.
    sigma : "auto" or float, default="auto"
        The bandwidth. "auto" is the median MMD between training bags.
    path_kernel : :ref:`kernel <path-kernel>`, scikit-learn kernel or "precomputed", default=None
        The kernel of the kernel method, fitted on the pooled training paths. None means
        ``SignatureKernel()``. It must be None with ``method="features"``.
        At order 1, a kernel from :mod:`sklearn.gaussian_process.kernels` compares flattened paths.
        With "precomputed", `X` is a matrix of squared MMDs to the training bags.
    lifted_kernel : SignatureKernel, default=None
        The kernel on predictive paths, from order 2. None means the settings of `path_kernel`.
    n_components : int, default=None
        The number of landmark paths at each order, which make the cost linear in the number of
        paths. None means 32 with the features method, and is exact with the kernel method.
    random_state : int, RandomState or None, default=None
        Fixes the draw of features and landmarks. With None, the features method uses seed 0.
    memory : str, path or joblib.Memory, default=None
        Where to cache the work on the bags, so that a search over the other parameters reuses them.
    backend : {"auto", "cpu", "keops", "cuda"}, default=None
        Where the work is done. None leaves it to the kernels.
    n_jobs : int, default=None
        Number of threads. None leaves it to `path_kernel`.
    verbose : int, default=0
        Show progress bars if positive.

    Attributes
    ----------
    method_ : {"features", "kernel"}
        The algorithm in use.
    sigma_ : float
        The bandwidth in use.
    n_channels_in_ : int
        Number of channels seen in `fit`.
    n_features_in_ : int
        Number of columns seen in `fit`, when `X` is a 2-D table.
    feature_names_in_ : ndarray of str
        Column names seen in `fit`, when `X` is a 2-D table that has them.

    See Also
    --------
    DistributionKernelRidge : Regression on this kernel, which tunes itself.
    squared_mmd : The MMD between two samples.

    References
    ----------
    Salvi, Lemercier, Liu, Horvath, Damoulas and Lyons (2021), "Higher Order Kernel Mean
    Embeddings to Capture Filtrations of Stochastic Processes".

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.svm import SVC
    >>> from sksig import HigherOrderMMDKernel
    >>> rng = np.random.default_rng(0)
    >>> y = np.arange(12) % 2
    >>> bags = [(1 + label) * rng.normal(size=(20, 6, 1)).cumsum(axis=1) for label in y]
    >>> model = make_pipeline(HigherOrderMMDKernel(), SVC(kernel="precomputed"))
    >>> model.fit(bags[:8], y[:8]).score(bags[8:], y[8:])
    1.0
    """

    _panel_depth = 3

    @atomic_fit
    def fit(self, X: Collection, y: object = None) -> Self:
        """Fit the kernels on the pooled paths, and embed the training bags.

        Parameters
        ----------
        X : bags
            The training bags, in any :ref:`form <data>`.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        sigma = check_auto_or_positive(self.sigma, "sigma")
        data = self._read_input(X, reset=True)
        self._bags = self._fit_bags(data, np.arange(len(data)))
        self.sigma_ = sigma or compute_median_distance(self._bags.compute_training_distances())
        self._n_features_out = len(data)
        return self

    def transform(self, X: Collection) -> FloatArray:
        """Compute the kernel between `X` and the training bags.

        Parameters
        ----------
        X : bags
            Bags whose paths have the training paths' channels.

        Returns
        -------
        ndarray of shape (n_bags, n_training_bags)
            The kernel matrix.
        """
        return compute_gaussian_gram(self.squared_mmds(X), self.sigma_)

    def squared_mmds(self, X: Collection) -> FloatArray:
        """Compute the squared distances ``D^2`` between `X` and the training bags.

        Parameters
        ----------
        X : bags
            Bags in any :ref:`form <data>`. Training bags cost nothing more.

        Returns
        -------
        ndarray of shape (n_bags, n_training_bags)
            The matrix that ``path_kernel="precomputed"`` takes.
        """
        data = self._read_input(X, reset=False)
        return self._bags.compute_distances(data, self._get_job_options())
