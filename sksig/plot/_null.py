"""A test's statistic against its null distribution."""

from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.stats.distributions import rv_frozen
from sklearn.utils.validation import check_is_fitted

from .._typing import FloatArray
from ..causal import HSCICTest
from ..distributions import MMDTestResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class NullDistributionDisplay:
    """Show where a test's statistic falls in its null distribution.

    Parameters
    ----------
    null_distribution : ndarray or frozen scipy distribution
        Draws from the null, shown as a histogram, or its distribution, shown as a density.
    statistic : float
        The observed value.
    pvalue : float
        Shown in the legend.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    line_ : matplotlib Line2D
        The mark at the statistic.

    See Also
    --------
    sksig.mmd_test : A test whose null comes from permutations.
    sksig.HSCICTest : A test whose null comes from random sign flips.

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import mmd_test
    >>> from sksig.plot import NullDistributionDisplay
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 30, 8, 1))
    >>> display = NullDistributionDisplay.from_result(mmd_test(X, Y + 2, random_state=0))
    >>> display.pvalue
    0.001
    """

    def __init__(
        self, null_distribution: FloatArray | rv_frozen, statistic: float, pvalue: float
    ) -> None:
        self.null_distribution = null_distribution
        self.statistic = statistic
        self.pvalue = pvalue

    @classmethod
    def from_result(cls, result: MMDTestResult, *, ax: "Axes | None" = None) -> Self:
        """Plot a permutation test.

        Parameters
        ----------
        result : MMDTestResult
            What :func:`~sksig.mmd_test` returned.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        NullDistributionDisplay
            The display.
        """
        return cls(result.null_distribution, result.statistic, result.pvalue).plot(ax)

    @classmethod
    def from_estimator(cls, estimator: HSCICTest, *, ax: "Axes | None" = None) -> Self:
        """Plot a test of conditional independence.

        Parameters
        ----------
        estimator : HSCICTest
            A fitted test.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        NullDistributionDisplay
            The display.
        """
        check_is_fitted(estimator, "null_distribution_")
        return cls(estimator.null_distribution_, estimator.statistic_, estimator.pvalue_).plot(ax)

    def plot(self, ax: "Axes | None" = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        NullDistributionDisplay
            The display.
        """
        import matplotlib.pyplot as plt

        ax = plt.subplots()[1] if ax is None else ax
        null = self.null_distribution
        if isinstance(null, rv_frozen):
            values = np.linspace(null.ppf(1e-4), null.isf(1e-4), 300)
            ax.fill_between(values, null.pdf(values), color="tab:blue", alpha=0.6, label="null")
        else:
            ax.hist(null, bins=25, density=True, color="tab:blue", alpha=0.6, label="null")
        label = f"observed, p = {self.pvalue:.2g}"
        if np.isnan(self.pvalue):
            label = "the test could not be run"
        self.line_ = ax.axvline(self.statistic, color="tab:red", label=label)
        ax.set(xlabel="Statistic", ylabel="Density", ylim=(0, None))
        ax.ticklabel_format(axis="x", scilimits=(-2, 3))
        ax.legend(loc="upper center")
        self.ax_, self.figure_ = ax, ax.figure
        return self
