"""The residuals of one series, read forward and backward."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from .._input import as_paths
from .._stats.scaling import standardise_values
from .._typing import FloatArray
from .._validation import check_integer
from ..direction import TimeDirectionClassifier, fit_arma

# Histograms stop this many standard deviations out, so that one outlier does not flatten them.
_HISTOGRAM_LIMIT = 5.0


class ResidualsDisplay:
    """Show a series' ARMA residuals in both directions.

    The top row compares their histograms with the Gaussian. The bottom row plots each residual
    against the value before it. In the true direction of a linear series, the histogram is less
    Gaussian and the scatter has no pattern.

    Parameters
    ----------
    series : ndarray of shape (n_steps,)
        The series.
    forward_residuals : ndarray of shape (n_residuals,)
        Residuals of its last steps.
    backward_residuals : ndarray of shape (n_residuals,)
        Residuals of the last steps of its reversal.
    title : str, default=None
        Title of the figure.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes, of shape (2, 2)
        The histograms above the scatter plots, with forward on the left.
    figure_ : matplotlib Figure
        The figure that holds them.

    See Also
    --------
    sksig.TimeDirectionClassifier : Decide from these residuals.

    Examples
    --------
    >>> from sksig import TimeDirectionClassifier
    >>> from sksig.datasets import make_arma_series
    >>> from sksig.plot import ResidualsDisplay
    >>> X = make_arma_series(1, 1000, power=0.3, random_state=0)
    >>> classifier = TimeDirectionClassifier(order=(1, 0)).fit(X)
    >>> ResidualsDisplay.from_estimator(classifier, X[0]).title
    'ARMA(1, 0): forward'
    """

    def __init__(
        self,
        series: FloatArray,
        forward_residuals: FloatArray,
        backward_residuals: FloatArray,
        *,
        title: str | None = None,
    ) -> None:
        self.series = series
        self.forward_residuals = forward_residuals
        self.backward_residuals = backward_residuals
        self.title = title

    @classmethod
    def from_estimator(
        cls,
        estimator: TimeDirectionClassifier,
        x: ArrayLike,
        *,
        axes: ArrayLike | None = None,
        bins: int = 40,
    ) -> Self:
        """Plot the residuals of a classifier's leading model, under its verdict.

        Parameters
        ----------
        estimator : TimeDirectionClassifier
            A fitted classifier with a linear rule.
        x : array-like of shape (n_steps,)
            One series.
        axes : array of matplotlib Axes, of shape (2, 2), default=None
            Where to draw. None makes a new figure.
        bins : int, default=40
            Bins in each histogram.

        Returns
        -------
        ResidualsDisplay
            The display.
        """
        is_classifier = isinstance(estimator, TimeDirectionClassifier)
        if not is_classifier or getattr(estimator, "rule_", estimator.rule) == "signature":
            raise ValueError(
                "Residuals need a TimeDirectionClassifier with a linear rule, which is any but "
                f"'signature'; got {estimator!r}. rule='bayes' stays linear when given labels."
            )
        series = as_paths([x], "x")
        report = estimator.diagnose(series)
        order, reason = (int(report.ar_order[0]), int(report.ma_order[0])), report.reason[0]
        if order[0] < 0:
            raise ValueError(f"No model could be fitted to x: {reason}.")
        fit = fit_arma(series, order)[0]
        title = f"ARMA{order}: {report.verdict[0]}" + (f" ({reason})" if reason else "")
        display = cls(series[0].ravel(), fit.forward_residuals, fit.backward_residuals, title=title)
        return display.plot(axes=axes, bins=bins)

    def plot(self, axes: ArrayLike | None = None, *, bins: int = 40) -> Self:
        """Draw the display.

        Parameters
        ----------
        axes : array of matplotlib Axes, of shape (2, 2), default=None
            Where to draw. None makes a new figure.
        bins : int, default=40
            Bins in each histogram.

        Returns
        -------
        ResidualsDisplay
            This display.
        """
        grid = np.linspace(-_HISTOGRAM_LIMIT, _HISTOGRAM_LIMIT, 201)
        edges = np.linspace(
            -_HISTOGRAM_LIMIT, _HISTOGRAM_LIMIT, check_integer(bins, "bins", 1, 10_000) + 1
        )
        if axes is None:
            import matplotlib.pyplot as plt

            _, axes = plt.subplots(2, 2, sharey="row", figsize=(8, 6), layout="constrained")
        elif np.shape(axes) != (2, 2):
            raise ValueError(f"axes must have shape (2, 2); got {np.shape(axes)}.")
        self.axes_ = np.asarray(axes)
        x = np.asarray(self.series)
        directions = (
            ("Forward", x, self.forward_residuals),
            ("Backward", x[::-1], self.backward_residuals),
        )
        for (top, bottom), (name, values, residuals) in zip(self.axes_.T, directions, strict=True):
            z = standardise_values(np.asarray(residuals, dtype=np.float64))[0]
            weights = np.full(len(z), 1 / (len(z) * (edges[1] - edges[0])))
            top.hist(z, edges, weights=weights, alpha=0.7, label="Residuals")
            top.plot(grid, stats.norm.pdf(grid), color="black", label="Gaussian")
            top.set(title=name, xlabel="Standardised residual")
            n = min(len(z), len(values) - 1)
            bottom.plot(values[-n - 1 : -1], z[-n:], ".", markersize=3, alpha=0.5)
            bottom.set(xlabel="Previous value")
        self.axes_[0, 0].set(ylabel="Density")
        self.axes_[1, 0].set(ylabel="Standardised residual")
        self.axes_[0, 1].legend()
        self.figure_ = self.axes_[0, 0].figure
        if self.title is not None:
            self.figure_.suptitle(self.title)
        return self
