"""Twenty nulls and ten alternatives on which nothing was tuned.

Each function draws the arguments of ``HSCICTest.fit``. Under every null, X and y are strictly
independent given Z. ``causal_level.py --groups held-out`` runs them. To keep them worth running,
never change the test because of what they show: add cases to ``causal_level.py`` instead.
A case's name seeds its data, so renaming it changes its figures.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

SHAPE = (100, 25)


def filter_ar1(innovations, memory=0.9):
    """Return x with x[t] = memory * x[t - 1] + innovations[t], along the second axis."""
    return lfilter([1], [1, -memory], innovations, axis=1)


def lag_series(x, lag=1):
    return np.concatenate([np.zeros_like(x[:, :lag]), x[:, :-lag]], axis=1)


def simulate_ar1(rng, shape=SHAPE):
    return filter_ar1(rng.normal(size=shape))


def simulate_driven(drive, rng):
    return filter_ar1(lag_series(drive) + rng.normal(size=drive.shape))


def simulate_fork(drive, Z, rng):
    return simulate_driven(drive, rng), simulate_driven(drive, rng), Z


def simulate_garch(rng, shape):
    innovations, variance = rng.normal(size=shape), np.ones(shape[0])
    for t in range(shape[1]):
        innovations[:, t] *= np.sqrt(variance)
        variance = 0.05 + 0.15 * innovations[:, t] ** 2 + 0.8 * variance
    return innovations


def add_dates(*series):
    dates = pd.date_range("2001-01-01", periods=series[0].size)
    return tuple(pd.Series(each.ravel(), dates) for each in series)


def saturating_drive(rng):
    Z = simulate_ar1(rng)
    return simulate_fork(np.tanh(2 * Z), Z, rng)


def drive_above_a_threshold(rng):
    Z = simulate_ar1(rng)
    return simulate_fork(1.0 * (Z > 1), Z, rng)


def delays_of_three_and_five_steps(rng):
    Z = simulate_ar1(rng)
    return (
        simulate_driven(0.5 * lag_series(Z, 2), rng),
        simulate_driven(0.5 * lag_series(Z, 4), rng),
        Z,
    )


def heavy_tailed_fork(rng):
    Z, U, V = rng.standard_t(3, (3, *SHAPE))
    Z = filter_ar1(Z)
    return filter_ar1(0.4 * lag_series(Z) + U), filter_ar1(V - 0.4 * lag_series(Z)), Z


def jumps_of_the_condition_pass_to_both(rng):
    jumps = 5 * rng.normal(size=SHAPE) * (rng.random(SHAPE) < 0.05)
    steps = jumps + rng.normal(size=SHAPE)
    X, y = (0.8 * steps + rng.normal(size=(2, *SHAPE))).cumsum(axis=2)
    return X, y, steps.cumsum(axis=1)


def garch_assets_on_one_market(rng):
    market, first, second = (simulate_garch(rng, SHAPE).cumsum(axis=1) for _ in range(3))
    return 1.2 * market + first, 0.7 * market + second, market


def distance_from_the_origin_is_the_drive(rng):
    Z = simulate_ar1(rng, (*SHAPE, 2))
    return simulate_fork(0.5 * np.linalg.norm(Z, axis=2), Z, rng)


def counts_with_one_intensity(rng):
    Z = simulate_ar1(rng)
    return rng.poisson(np.exp(0.4 * Z)), rng.poisson(2 * np.exp(0.3 * Z)), Z


def shared_daily_pattern(rng):
    t = np.linspace(0, 1, SHAPE[1])
    pattern, volatility = 4 * np.sin(4 * np.pi * t), 1 + 6 * (t - 0.5) ** 2
    X, y = (pattern + filter_ar1(volatility * rng.normal(size=SHAPE)) for _ in range(2))
    return X, y


def a_label_sets_both_drifts(rng):
    group = rng.integers(5, size=SHAPE[0])
    drive = np.array([-1, 0.5, 0, 1, -0.3])[group, None] * np.ones(SHAPE)
    return simulate_fork(drive, np.array(list("abcde"))[group], rng)


def a_number_sets_both_volatilities(rng):
    z = rng.normal(size=SHAPE[0])
    return simulate_ar1(rng) * np.exp(z / 2)[:, None], simulate_ar1(rng) * np.exp(z / 2)[:, None], z


def several_channels_each(rng):
    Z = simulate_ar1(rng, (*SHAPE, 3))
    X, y = (simulate_driven(Z @ rng.normal(0, 0.3, (3, width)), rng) for width in (3, 2))
    return X, y, Z


def chain_through_an_absolute_value(rng):
    X = simulate_ar1(rng)
    Z = simulate_driven(0.4 * X, rng)
    return X, simulate_driven(0.3 * np.abs(Z), rng), Z


def thirty_long_paths(rng):
    Z = simulate_ar1(rng, (30, 150))
    return simulate_fork(0.3 * Z + np.cos(Z), Z, rng)


def a_path_and_a_number(rng):
    Z = simulate_ar1(rng)
    return simulate_driven(0.4 * Z, rng), Z.mean(axis=1) + 0.5 * rng.normal(size=len(Z)), Z


def scalars_with_three_additive_causes(rng):
    a, b, c = rng.normal(size=(3, 200))
    x, y = np.tanh(a) + b**2 / 2 + np.abs(c) + 0.7 * rng.normal(size=(2, 200))
    return x[:, None], y, [a, b, c]


def scalars_with_one_spread(rng):
    z = rng.uniform(0, 3, 200)
    x, y = z + (0.3 + z) * rng.normal(size=(2, 200))
    return x[:, None], y, z


def paths_of_three_points(rng):
    Z = simulate_ar1(rng, (150, 3))
    return Z + simulate_ar1(rng, Z.shape), simulate_ar1(rng, Z.shape) - Z, Z[..., None]


def one_recording_of_a_nonlinear_fork(rng):
    Z = simulate_ar1(rng, (1, 1500))
    return add_dates(*simulate_fork(np.sin(Z), Z, rng))


def one_recording_of_unrelated_garch_prices(rng):
    return add_dates(*(100 * np.exp(0.01 * simulate_garch(rng, (3, 1500)).cumsum(axis=1))))


def saturating_edge(rng):
    X, _, Z = saturating_drive(rng)
    return X, simulate_driven(np.tanh(2 * Z) + 0.2 * np.tanh(X), rng), Z


def edge_with_a_delay_of_four_steps(rng):
    Z = simulate_ar1(rng)
    X = simulate_driven(0.3 * Z, rng)
    return X, simulate_driven(0.3 * Z + 0.08 * lag_series(X, 3), rng), Z


def volatility_spills_over(rng):
    Z, innovations = simulate_ar1(rng), rng.normal(size=SHAPE)
    spilled = np.sqrt(0.7 + 0.3 * lag_series(innovations) ** 2) * rng.normal(size=SHAPE)
    return (
        filter_ar1(0.3 * lag_series(Z) + innovations),
        filter_ar1(0.3 * lag_series(Z) + spilled),
        Z,
    )


def hidden_common_cause(rng):
    Z = simulate_ar1(rng)
    return simulate_fork(0.3 * Z + 0.2 * simulate_ar1(rng), Z, rng)


def shared_jump_times(rng):
    Z, when = simulate_ar1(rng), rng.random(SHAPE) < 0.04
    innovations = rng.normal(size=(2, *SHAPE)) * (1 + 3 * when)
    return (
        filter_ar1(0.3 * lag_series(Z) + innovations[0]),
        filter_ar1(0.3 * lag_series(Z) + innovations[1]),
        Z,
    )


def edge_from_one_of_four_channels(rng):
    Z, X = simulate_ar1(rng), simulate_ar1(rng, (*SHAPE, 4))
    return X, simulate_driven(0.3 * Z + 0.08 * X[..., 2], rng), Z


def edge_whose_sign_follows_the_condition(rng):
    Z, X = simulate_ar1(rng), simulate_ar1(rng)
    return X, simulate_driven(0.12 * np.sign(Z) * X, rng), Z


def a_number_follows_the_end_of_a_path(rng):
    Z, X = simulate_ar1(rng), simulate_ar1(rng)
    return X, Z.mean(axis=1) + 0.4 * X[:, -1] + rng.normal(size=len(Z)), Z


def scalars_joined_by_a_square(rng):
    z, u, v = rng.normal(size=(3, 200))
    return (z + u)[:, None], z + 0.5 * u**2 + v, z


def one_recording_with_an_edge(rng):
    Z = simulate_ar1(rng, (1, 1500))
    X = simulate_driven(0.3 * Z, rng)
    return add_dates(X, simulate_driven(0.3 * Z + 0.08 * X, rng), Z)


NULLS = [
    saturating_drive,
    drive_above_a_threshold,
    delays_of_three_and_five_steps,
    heavy_tailed_fork,
    jumps_of_the_condition_pass_to_both,
    garch_assets_on_one_market,
    distance_from_the_origin_is_the_drive,
    counts_with_one_intensity,
    shared_daily_pattern,
    a_label_sets_both_drifts,
    a_number_sets_both_volatilities,
    several_channels_each,
    chain_through_an_absolute_value,
    thirty_long_paths,
    a_path_and_a_number,
    scalars_with_three_additive_causes,
    scalars_with_one_spread,
    paths_of_three_points,
    one_recording_of_a_nonlinear_fork,
    one_recording_of_unrelated_garch_prices,
]
ALTERNATIVES = [
    saturating_edge,
    edge_with_a_delay_of_four_steps,
    volatility_spills_over,
    hidden_common_cause,
    shared_jump_times,
    edge_from_one_of_four_channels,
    edge_whose_sign_follows_the_condition,
    a_number_follows_the_end_of_a_path,
    scalars_joined_by_a_square,
    one_recording_with_an_edge,
]
