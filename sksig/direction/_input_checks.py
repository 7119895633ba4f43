"""Validation of the series and of the model orders."""

import numpy as np

from .._input import as_pandas, is_table
from .._input.frames import is_pandas
from .._input.times import has_dates
from .._limits import MAX_LAGS, MAX_SERIES_STEPS
from .._paths import Paths
from .._paths.packed import TRANSPOSE_HINT
from .._typing import Collection
from .._validation import check_choice, check_integer
from ._arma.order_selection import Order, OrderConfig

# A table with fewer columns is more likely one series of several channels.
_MIN_TABLE_COLUMNS = 8


def _check_order(order: object, name: str, expected: str) -> Order:
    if isinstance(order, np.ndarray):
        order = order.tolist()
    if not isinstance(order, tuple | list) or len(order) != 2:
        raise ValueError(f"{name} must be {expected}; got {order!r}.")
    p, q = (check_integer(value, f"Each entry of {name}", 0, MAX_LAGS) for value in order)
    return p, q


def check_order_config(order: object, max_order: object, criterion: object) -> OrderConfig:
    """Validate the parameters that determine a model's order."""
    is_auto = isinstance(order, str) and order == "auto"
    return OrderConfig(
        None if is_auto else _check_order(order, "order", "'auto' or a pair (p, q)"),
        _check_order(max_order, "max_order", "a pair (p, q)"),
        check_choice(criterion, "criterion", ("aic", "bic")),
    )


def check_channel_count(series: Paths, max_channels: int) -> None:
    """Raise ValueError if ``series`` has more channels than the linear model supports."""
    if series.n_channels <= max_channels:
        return
    hint = " " + TRANSPOSE_HINT if series.n_channels > series.lengths.max() else ""
    if max_channels > 1:
        cause = f"above the limit of {max_channels} for a vector autoregression"
    else:
        cause = (
            "but an ARMA model takes one. TimeDirectionClassifier() takes several, if its order "
            "has q = 0"
        )
    raise ValueError(
        f"X has {series.n_channels} channels, {cause}. Select fewer, or use rule='signature', "
        f"which takes any number.{hint}"
    )


def check_max_length(series: Paths, max_length: int = MAX_SERIES_STEPS) -> None:
    """Raise ValueError if a series has more than ``max_length`` time steps."""
    if (length := int(series.lengths.max())) > max_length:
        raise ValueError(
            f"X, series {series.lengths.argmax()} has {length:,} time steps, above the limit of "
            f"{max_length:,}. Split it with sliding_windows."
        )


def has_date_index(X: Collection) -> bool:
    """Return whether ``X`` is a data frame or series that is indexed by dates."""
    table = as_pandas(X)
    return is_pandas(table) and has_dates(table.index)


def check_rows_are_series(X: Collection) -> None:
    """Raise ValueError for a table with so few columns that they may be channels."""
    table = as_pandas(X)
    n_rows, n_columns = np.shape(table) if is_table(table) else (0, 0)
    if 1 < n_columns < _MIN_TABLE_COLUMNS:
        raise ValueError(
            f"X has shape {np.shape(table)}, which is ambiguous. For one series of {n_columns} "
            f"channels, pass [X]. For a series in each column, pass X.T. For {n_rows} series of "
            f"{n_columns} time steps, pass numpy.asarray(X)[..., None]."
        )
