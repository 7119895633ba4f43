"""A second twenty nulls and ten alternatives, of which no result has led to any change.

The rules of ``causal_held_out.py`` apply. ``causal_level.py --groups second`` runs them.
"""

import numpy as np
from scipy.signal import lfilter

from support.causal.held_out import (
    SHAPE,
    add_dates,
    filter_ar1,
    lag_series,
    simulate_ar1,
    simulate_driven,
    simulate_fork,
    simulate_garch,
)


def filter_oscillator(innovations):
    return lfilter([1], [1, -1.4, 0.7], innovations, axis=1)


def rectified_drive(rng):
    Z = simulate_ar1(rng)
    return simulate_fork(0.6 * np.maximum(Z, 0), Z, rng)


def a_bump_is_the_drive(rng):
    Z = simulate_ar1(rng)
    return simulate_fork(2 * np.exp(-((Z - 1) ** 2) / 2), Z, rng)


def moving_average_is_the_drive(rng):
    Z = simulate_ar1(rng)
    return simulate_fork(lfilter(np.full(6, 0.1), [1], Z, axis=1), Z, rng)


def oscillators_with_one_forcing(rng):
    Z = simulate_ar1(rng)
    X, y = (filter_oscillator(0.4 * lag_series(Z) + rng.normal(size=SHAPE)) for _ in range(2))
    return X, y, Z


def skewed_shocks(rng):
    Z, U, V = rng.exponential(size=(3, *SHAPE)) - 1
    return (
        filter_ar1(0.5 * lag_series(filter_ar1(Z)) + U),
        filter_ar1(0.5 * lag_series(filter_ar1(Z)) + V),
        filter_ar1(Z),
    )


def a_regime_sets_both_drifts(rng):
    Z = (rng.random(SHAPE) < 0.1).cumsum(axis=1) % 2.0
    return simulate_fork(1.5 * Z, Z, rng)


def prices_rounded_to_a_tick(rng):
    Z, U, V = rng.normal(size=(3, *SHAPE)).cumsum(axis=2)
    return np.round(0.7 * Z + U), np.round(0.5 * Z + V), Z


def binary_events_with_one_cause(rng):
    Z = simulate_ar1(rng)
    X, y = 1.0 * (rng.logistic(size=(2, *SHAPE)) < 0.5 * lag_series(Z))
    return X, y, Z


def spread_of_two_conditions_is_the_drive(rng):
    A = simulate_ar1(rng)
    B = A + 0.5 * simulate_ar1(rng)
    return simulate_driven(A - B, rng), simulate_driven(B - A, rng), [A, B]


def chain_with_feedback_upstream(rng):
    X, Z = rng.normal(size=(2, *SHAPE))
    for t in range(1, SHAPE[1]):
        X[:, t] += 0.7 * X[:, t - 1] - 0.4 * Z[:, t - 1]
        Z[:, t] += 0.7 * Z[:, t - 1] + 0.4 * X[:, t - 1]
    return X, simulate_driven(0.4 * Z, rng), Z


def independent_paths_with_random_trends(rng):
    slopes = rng.normal(size=(2, SHAPE[0], 1))
    return tuple(slope * np.arange(SHAPE[1]) + simulate_ar1(rng) for slope in slopes)


def units_a_billion_apart(rng):
    Z = simulate_ar1(rng)
    X, y, _ = simulate_fork(0.4 * Z, Z, rng)
    return 1e-5 * X, 1e4 * y + 1e7, Z - 300


def four_hundred_short_paths(rng):
    Z = simulate_ar1(rng, (400, 8))
    return simulate_fork(0.4 * Z + 0.1 * Z**2, Z, rng)


def a_number_sets_both_memories(rng):
    z = rng.uniform(0.3, 0.95, SHAPE[0])
    X, y = rng.normal(size=(2, *SHAPE))
    for t in range(1, SHAPE[1]):
        X[:, t] += z * X[:, t - 1]
        y[:, t] += z * y[:, t - 1]
    return X, y, z


def a_path_and_a_label(rng):
    Z = simulate_ar1(rng)
    label = np.where(Z[:, -1] + rng.logistic(size=len(Z)) > 0, "up", "down")
    return simulate_driven(0.4 * Z, rng), label, Z


def scalars_with_a_kink(rng):
    z = rng.normal(size=250)
    x, y = 2 * np.abs(z - 0.5) + rng.laplace(size=(2, 250))
    return x[:, None], y, z


def scalars_with_six_causes(rng):
    causes = rng.normal(size=(6, 300))
    x, y = rng.normal(0, 0.6, (2, 6)) @ causes + rng.normal(size=(2, 300))
    return x[:, None], y, list(causes)


def one_recording_of_a_saturating_chain(rng):
    X = simulate_ar1(rng, (1, 1200))
    Z = simulate_driven(0.3 * X, rng)
    return add_dates(X, simulate_driven(np.tanh(Z / 3), rng), Z)


def one_recording_with_a_weekly_season(rng):
    season = 2 * np.sin(2 * np.pi * np.arange(1400) / 7)[None]
    return add_dates(
        season + simulate_ar1(rng, (1, 1400)), season + simulate_ar1(rng, (1, 1400)), season
    )


def one_recording_of_returns_on_one_market(rng):
    market, first, second = simulate_garch(rng, (3, 1200))
    return add_dates(market + first, 0.6 * market + second, market)


def rectified_edge(rng):
    X, _, Z = rectified_drive(rng)
    return X, simulate_driven(0.6 * np.maximum(Z, 0) + 0.08 * np.maximum(X, 0), rng), Z


def edge_between_oscillators(rng):
    X, _, Z = oscillators_with_one_forcing(rng)
    return X, filter_oscillator(lag_series(0.4 * Z + 0.05 * X) + rng.normal(size=SHAPE)), Z


def a_level_sets_a_volatility(rng):
    X, Z = simulate_ar1(rng), simulate_ar1(rng)
    return (
        X,
        filter_ar1(0.3 * lag_series(Z) + np.exp(0.06 * lag_series(X)) * rng.normal(size=SHAPE)),
        Z,
    )


def edge_into_binary_events(rng):
    X, Z = simulate_ar1(rng), simulate_ar1(rng)
    return X, 1.0 * (rng.logistic(size=SHAPE) < lag_series(0.5 * Z + 0.15 * X)), Z


def edge_in_the_second_half_only(rng):
    X, Z = simulate_ar1(rng), simulate_ar1(rng)
    return X, simulate_driven(0.3 * Z + 0.12 * X * (np.arange(SHAPE[1]) > 12), rng), Z


def error_correction(rng):
    X, y = rng.normal(size=SHAPE).cumsum(axis=1), rng.normal(size=SHAPE)
    for t in range(1, SHAPE[1]):
        y[:, t] += y[:, t - 1] + 0.05 * (X[:, t - 1] - y[:, t - 1])
    return X, y, simulate_ar1(rng)


def a_common_effect_is_given(rng):
    X, y = simulate_ar1(rng), simulate_ar1(rng)
    return X, y, simulate_driven(0.3 * (X - y), rng)


def a_label_follows_the_mean_of_a_path(rng):
    X, Z = simulate_ar1(rng), simulate_ar1(rng)
    return X, np.where(Z[:, -1] / 2 + X.mean(axis=1) > rng.logistic(size=len(Z)), "a", "b"), Z


def scalars_that_share_a_spread(rng):
    z, u, v = rng.normal(size=(3, 300))
    return (z + u)[:, None], z + (0.3 + np.abs(u)) * v, z


def one_recording_with_a_volatility_edge(rng):
    market, first, second = simulate_garch(rng, (3, 1500))
    return add_dates(
        market + first, market + np.sqrt(0.7 + 0.3 * lag_series(first[None]) ** 2) * second, market
    )


NULLS = [
    rectified_drive,
    a_bump_is_the_drive,
    moving_average_is_the_drive,
    oscillators_with_one_forcing,
    skewed_shocks,
    a_regime_sets_both_drifts,
    prices_rounded_to_a_tick,
    binary_events_with_one_cause,
    spread_of_two_conditions_is_the_drive,
    chain_with_feedback_upstream,
    independent_paths_with_random_trends,
    units_a_billion_apart,
    four_hundred_short_paths,
    a_number_sets_both_memories,
    a_path_and_a_label,
    scalars_with_a_kink,
    scalars_with_six_causes,
    one_recording_of_a_saturating_chain,
    one_recording_with_a_weekly_season,
    one_recording_of_returns_on_one_market,
]
ALTERNATIVES = [
    rectified_edge,
    edge_between_oscillators,
    a_level_sets_a_volatility,
    edge_into_binary_events,
    edge_in_the_second_half_only,
    error_correction,
    a_common_effect_is_given,
    a_label_follows_the_mean_of_a_path,
    scalars_that_share_a_spread,
    one_recording_with_a_volatility_edge,
]
