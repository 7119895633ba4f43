"""A heat map of importances or attributions, over time and channels."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._typing import Collection
from ..inspection import ImportanceResult, compute_importance

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_CHANNEL_LABELS = 40


class ImportanceDisplay:
    """Show which channels and intervals of time matter to a model, or to one prediction.

    Parameters
    ----------
    importances : array-like of shape (n_intervals, n_channels)
        Mean importances, or one path's attributions.
    channel_names : sequence, default=None
        The label of each channel. None means their indices.
    interval_edges : array-like of shape (n_intervals + 1,), default=None
        The times of the intervals' edges. None means equal intervals from 0 to 1.
    time_unit : str, default="fraction of duration"
        The unit of `interval_edges`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        The figure that holds them.
    mesh_ : matplotlib QuadMesh
        The heat map, with a row for each channel. Positive values are red.

    See Also
    --------
    sksig.inspection.compute_importance : What matters to a model.
    sksig.inspection.compute_attributions : What matters to each prediction.

    Examples
    --------
    >>> import numpy as np
    >>> from sksig import SignatureRegressor
    >>> from sksig.plot import ImportanceDisplay
    >>> X = np.random.default_rng(0).normal(size=(50, 12, 2))
    >>> y = X[:, :4, 1].mean(axis=1)
    >>> model = SignatureRegressor().fit(X[:40], y[:40])
    >>> display = ImportanceDisplay.from_estimator(model, X[40:], y[40:], n_intervals=3)
    >>> display.importances.shape
    (3, 2)
    """

    def __init__(
        self,
        importances: ArrayLike,
        *,
        channel_names: Sequence[Hashable] | None = None,
        interval_edges: ArrayLike | None = None,
        time_unit: str = "fraction of duration",
    ) -> None:
        self.importances = importances
        self.channel_names = channel_names
        self.interval_edges = interval_edges
        self.time_unit = time_unit

    @classmethod
    def from_result(cls, result: ImportanceResult, *, ax: "Axes | None" = None) -> Self:
        """Plot computed importances.

        Parameters
        ----------
        result : ImportanceResult
            What :func:`~sksig.inspection.compute_importance` returned.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        ImportanceDisplay
            The display.
        """
        return cls(
            result.importances_mean,
            channel_names=result.channel_names,
            interval_edges=result.interval_edges,
            time_unit=result.time_unit,
        ).plot(ax)

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Collection,
        y: ArrayLike,
        *,
        ax: "Axes | None" = None,
        **options: Any,
    ) -> Self:
        """Compute a model's importances, and plot them.

        Parameters
        ----------
        estimator : estimator
            Any fitted estimator or pipeline that takes `X`.
        X : paths
            Paths in any :ref:`form <data>`, preferably not those of training.
        y : array-like of shape (n_paths,) or (n_paths, n_targets)
            Their targets.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **options : dict
            Passed to :func:`~sksig.inspection.compute_importance`.

        Returns
        -------
        ImportanceDisplay
            The display.
        """
        return cls.from_result(compute_importance(estimator, X, y, **options), ax=ax)

    def plot(self, ax: "Axes | None" = None, *, label: str = "Importance") -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        label : str, default="Importance"
            The label of the colour bar.

        Returns
        -------
        ImportanceDisplay
            The display.
        """
        import matplotlib.pyplot as plt

        values = np.asarray(self.importances, dtype=np.float64)
        if values.ndim != 2:
            raise ValueError(
                f"importances must have shape (n_intervals, n_channels); got {values.shape}. To "
                "plot attributions, select one path, as in attributions[0]."
            )
        n_intervals, n_channels = values.shape
        names = range(n_channels) if self.channel_names is None else self.channel_names
        default_edges = np.linspace(0, 1, n_intervals + 1)
        edges = default_edges if self.interval_edges is None else np.asarray(self.interval_edges)
        if (len(edges), len(names)) != (n_intervals + 1, n_channels):
            raise ValueError(
                f"importances of shape {values.shape} need {n_intervals + 1} interval_edges and "
                f"{n_channels} channel_names; got {len(edges)} and {len(names)}."
            )
        ax = plt.subplots(layout="constrained")[1] if ax is None else ax
        limit, row_edges = np.abs(values).max() or 1.0, np.arange(n_channels + 1) - 0.5
        self.mesh_ = ax.pcolormesh(
            edges, row_edges, values.T, cmap="RdBu_r", vmin=-limit, vmax=limit
        )
        rows = range(0, n_channels, -(-n_channels // _MAX_CHANNEL_LABELS))
        ax.set_yticks(rows, [str(name) for name in list(names)[:: rows.step]])
        ax.set(xlabel=f"Time ({self.time_unit})", ylabel="Channel", ylim=(n_channels - 0.5, -0.5))
        ax.figure.colorbar(self.mesh_, ax=ax, label=label)
        self.ax_, self.figure_ = ax, ax.figure
        return self
