"""Nulls and alternatives with seasons, filled values, missing values, rare events and long lags.

Each function draws the arguments of ``HSCICTest.fit``. The held-out cases were written before the
code that handles them, and no change may follow from their results.
"""

import numpy as np
import pandas as pd

from support.causal.held_out import (
    filter_ar1,
    lag_series,
    saturating_drive,
    simulate_ar1,
    simulate_driven,
    simulate_fork,
)

WEEKDAY_RATES = np.array([20, 20, 20, 20, 30, 50, 10])


def split_columns(values, freq="D"):
    """Return a dated Series for each row of ``values``."""
    index = pd.date_range("2001-01-01", periods=values.shape[1], freq=freq)
    return tuple(pd.Series(row, index) for row in values)


def fill_to_days(variables):
    return tuple(series.asfreq("D").ffill() for series in variables)


def simulate_noise(rng, n_steps, memory=0.5, n_series=2):
    return filter_ar1(rng.normal(size=(n_series, n_steps)), memory)


def simulate_prices(rng, n_steps, n_series=2):
    return 100 * np.exp(0.01 * simulate_noise(rng, n_steps, 1, n_series))


def remove_values(variables, rng, fraction=0.3):
    return tuple(np.where(rng.random(x.shape) < fraction, np.nan, x) for x in variables)


def weekly_sales(rng, n_series=2):
    return split_columns(rng.poisson(np.resize(WEEKDAY_RATES, 1000), (n_series, 1000)))


def weekly_sales_without_dates(rng):
    return tuple(series.to_numpy()[None] for series in weekly_sales(rng))


def yearly_sine_in_months(rng, n_series=2):
    season = 2 * np.sin(2 * np.pi * np.arange(600) / 12)
    return split_columns(season + simulate_noise(rng, 600, n_series=n_series), "MS")


def prices_filled_over_weekends(rng, n_series=2):
    return fill_to_days(split_columns(simulate_prices(rng, 715, n_series), "B"))


def monthly_walks_filled_to_days(rng, n_series=2):
    return fill_to_days(split_columns(simulate_noise(rng, 60, 1, n_series), "MS"))


def rare_events(rng, n_series=2):
    return split_columns(rng.poisson(0.01, (n_series, 1000)))


def every_sample_twice(rng):
    order = rng.permutation(100) // 2
    return tuple(simulate_ar1(rng, (50, 20))[order] for _ in range(2))


def linear_fork_with_z_cubed(rng):
    Z = simulate_ar1(rng)
    return simulate_fork(0.5 * Z, Z**3, rng)


def independent_paths_with_missing_values(rng):
    return remove_values([simulate_ar1(rng), simulate_ar1(rng)], rng)


def linear_fork_with_missing_values(rng):
    Z = simulate_ar1(rng)
    return remove_values(simulate_fork(0.5 * Z, Z, rng), rng)


def edge_at_lag_12(rng):
    x = simulate_noise(rng, 600, n_series=1)
    return split_columns(np.vstack([x, 0.4 * lag_series(x, 12) + rng.normal(size=600)]), "MS")


def edge_at_lag_24(rng):
    x = rng.normal(size=(1, 1000))
    return split_columns(np.vstack([x, lag_series(x, 24) + 0.3 * rng.normal(size=1000)]))


def edge_with_missing_values(rng):
    Z = simulate_ar1(rng)
    X = simulate_driven(0.3 * Z, rng)
    return remove_values([X, simulate_driven(0.3 * Z + 0.2 * X, rng), Z], rng)


def hourly_load(rng):
    hours = np.arange(2000)
    profile = 3.0 * (hours % 24 > 7) * (hours % 24 < 19) * (hours % 168 < 120)
    return split_columns(profile + simulate_noise(rng, 2000, 0.7), "h")


def fractional_period_without_dates(rng):
    sawtooth = 4 * (np.arange(1200) / 17.3 % 1)
    return tuple((sawtooth + simulate_noise(rng, 1200))[:, None])


def spike_every_52_steps(rng):
    return tuple((5.0 * (np.arange(1040) % 52 == 50) + simulate_noise(rng, 1040, 0.3))[:, None])


def paydays(rng):
    days = pd.date_range("2001-01-01", periods=1500).day.to_numpy()
    return split_columns(rng.poisson(np.where(np.isin(days, (1, 15)), 60, 25), (2, 1500)))


def seasonal_volatility(rng):
    stds = np.exp(0.7 * np.sin(2 * np.pi * np.arange(1500) / 45))
    return tuple((stds * rng.normal(size=(2, 1500)))[:, None])


def growing_season_on_a_trend(rng):
    months = np.arange(360)
    mean = (50 + months) * (1 + 0.2 * np.sin(2 * np.pi * months / 12) + 0.3 * (months % 12 == 11))
    return split_columns(mean * np.exp(0.03 * simulate_noise(rng, 360)), "MS")


def weekly_and_monthly_values_filled_to_days(rng):
    (weekly,) = split_columns(simulate_prices(rng, 260, 1), "W")
    (monthly,) = split_columns(simulate_prices(rng, 60, 1), "MS")
    return fill_to_days([weekly, monthly])


def shared_outages_filled_forward(rng):
    outages = np.repeat(rng.random(200) < 0.25, 5) & (np.arange(1000) > 0)
    return tuple(
        series.mask(outages).ffill() for series in split_columns(simulate_noise(rng, 1000))
    )


def weekly_values_interpolated_to_days(rng):
    weekly = split_columns(simulate_noise(rng, 150, 0.9), "W")
    return tuple(series.asfreq("D").interpolate() for series in weekly)


def rare_events_of_random_size(rng):
    return split_columns((rng.random((2, 2000)) < 0.02) * rng.exponential(size=(2, 2000)))


def saturating_fork_with_missing_values(rng):
    return remove_values(saturating_drive(rng), rng)


def fork_with_delays_of_10_and_20_steps(rng):
    Z = simulate_noise(rng, 1500, n_series=1)
    X, y = (simulate_driven(0.6 * lag_series(Z, lag), rng) for lag in (9, 19))
    return split_columns(np.vstack([X, y, Z]))


def edge_between_seasonal_sales(rng):
    x, y = weekly_sales(rng)
    return x, y + rng.binomial(x.shift(3, fill_value=0), 0.2)


def edge_between_filled_prices(rng):
    returns = rng.normal(size=(2, 715))
    returns[1, 1:] += 0.2 * returns[0, :-1]
    return fill_to_days(split_columns(100 * np.exp(0.01 * returns.cumsum(axis=1)), "B"))


def edge_at_two_daily_seasons(rng):
    x, y = simulate_noise(rng, 2000) + 2 * np.sin(2 * np.pi * np.arange(2000) / 24)
    return split_columns(np.vstack([x, y - 0.3 * lag_series(x[None], 48)]), "h")


#: These also take ``n_series``.
GRAPH_NULLS = [
    weekly_sales,
    yearly_sine_in_months,
    prices_filled_over_weekends,
    monthly_walks_filled_to_days,
    rare_events,
]
NULLS = [
    *GRAPH_NULLS,
    weekly_sales_without_dates,
    every_sample_twice,
    linear_fork_with_z_cubed,
    independent_paths_with_missing_values,
    linear_fork_with_missing_values,
]
ALTERNATIVES = [edge_at_lag_12, edge_at_lag_24, edge_with_missing_values]
HELD_OUT_NULLS = [
    hourly_load,
    fractional_period_without_dates,
    spike_every_52_steps,
    paydays,
    seasonal_volatility,
    growing_season_on_a_trend,
    weekly_and_monthly_values_filled_to_days,
    shared_outages_filled_forward,
    weekly_values_interpolated_to_days,
    rare_events_of_random_size,
    saturating_fork_with_missing_values,
    fork_with_delays_of_10_and_20_steps,
]
HELD_OUT_ALTERNATIVES = [
    edge_between_seasonal_sales,
    edge_between_filled_prices,
    edge_at_two_daily_seasons,
]
