"""The paths that show most clearly how two samples differ."""

from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from .._input import as_paths
from .._paths import Paths, unify_channels
from .._typing import Collection
from .._validation import check_integer
from ..distributions import MMDTestResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D


class WitnessDisplay:
    """Show the paths of each sample that are least like the other sample.

    Parameters
    ----------
    X, Y : paths
        The two samples, in any :ref:`form <data>`.
    witness : array-like of shape (len(X) + len(Y),)
        A score for each path of `X` and then of `Y`, high where it is typical of `X`.
    view : str, default=None
        The name of the feature group with the largest z-score, shown as the title.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    indices_ : tuple of two ndarrays
        The paths of `X` and of `Y` that are drawn, the most extreme score first.
    lines_ : tuple of two lists of matplotlib Line2D
        Their lines.

    See Also
    --------
    sksig.mmd_test : The test that gives the scores.
    NullDistributionDisplay : Whether the difference is more than chance.

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import mmd_test
    >>> from sksig.plot import WitnessDisplay
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 40, 20, 1)).cumsum(axis=2)
    >>> result = mmd_test(X, 2 * Y, random_state=0)
    >>> display = WitnessDisplay.from_result(result, X, 2 * Y, n_paths=3)
    >>> [len(indices) for indices in display.indices_]
    [3, 3]
    """

    def __init__(
        self, X: Collection, Y: Collection, witness: ArrayLike, view: str | None = None
    ) -> None:
        self.X = X
        self.Y = Y
        self.witness = witness
        self.view = view

    @classmethod
    def from_result(
        cls,
        result: MMDTestResult,
        X: Collection,
        Y: Collection,
        *,
        n_paths: int = 5,
        channel: int = 0,
        labels: tuple[str, str] = ("X", "Y"),
        ax: "Axes | None" = None,
    ) -> Self:
        """Plot the paths with the most extreme witness scores.

        Parameters
        ----------
        result : MMDTestResult
            What :func:`~sksig.mmd_test` returned.
        X, Y : paths
            The samples that it was given.
        n_paths : int, default=5
            How many paths of each sample to draw.
        channel : int, default=0
            The index of the channel to draw.
        labels : tuple of two str, default=("X", "Y")
            The samples' names in the legend.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        WitnessDisplay
            The display.
        """
        display = cls(X, Y, result.witness, next(iter(result.views), None))
        return display.plot(ax, n_paths=n_paths, channel=channel, labels=labels)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        n_paths: int = 5,
        channel: int = 0,
        labels: tuple[str, str] = ("X", "Y"),
    ) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        n_paths : int, default=5
            How many paths of each sample to draw.
        channel : int, default=0
            The index of the channel to draw.
        labels : tuple of two str, default=("X", "Y")
            The samples' names in the legend.

        Returns
        -------
        WitnessDisplay
            The display.
        """
        import matplotlib.pyplot as plt

        samples = [as_paths(self.X, allow_nan=True), as_paths(self.Y, "Y", allow_nan=True)]
        (x, y), scores = unify_channels(samples, ["X", "Y"]), np.asarray(self.witness)
        n_paths = check_integer(n_paths, "n_paths")
        channel = check_integer(channel, "channel", 0, x.n_channels - 1)
        if scores.shape != (len(x) + len(y),):
            raise ValueError(
                f"The witness scores {scores.size} paths, but X and Y have {len(x)} and {len(y)}. "
                "Pass the samples that were tested."
            )
        ax = plt.subplots()[1] if ax is None else ax
        self.indices_ = (
            np.argsort(-scores[: len(x)])[:n_paths],
            np.argsort(scores[len(x) :])[:n_paths],
        )
        self.lines_ = (
            _draw_paths(ax, x.take(self.indices_[0]), channel, "tab:blue", labels[0]),
            _draw_paths(ax, y.take(self.indices_[1]), channel, "tab:red", labels[1]),
        )
        ax.set(
            xlabel="Fraction of the path's time",
            ylabel="Value" if x.channels is None else str(x.channels[channel]),
            title=self.view and f"Strongest feature group: {self.view}",
        )
        ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _draw_paths(ax: "Axes", paths: Paths, channel: int, color: str, label: str) -> list["Line2D"]:
    lines = [
        ax.plot(times, path[:, channel], color=color, alpha=0.7, linewidth=1.2)[0]
        for times, path in zip(np.split(paths.get_times(), paths.offsets[1:-1]), paths, strict=True)
    ]
    lines[0].set_label(label)
    return lines
