"""The nulls and alternatives on which HSCICTest was tuned. A variable's name seeds its data."""

from functools import cache

import numpy as np

from sksig import HSCICTest
from support.causal.held_out import filter_ar1, lag_series

N_STEPS = 20

# Each case is X, Y and then the conditions. A prime marks a second draw given the same causes.
CASES = {
    "null": {
        "fork": "fork fork' Z",
        "chain": "Z chain fork",
        "strong fork": "strong strong' Z",
        "nonlinear fork": "wave wave' Z",
        "two causes, by their product": "product product' Z V",
        "no conditions": "Z V",
    },
    "devised": {
        "four causes, by their sum": "sum sum' Z V A B",
        "nonlinear fork, three idle conditions": "wave wave' Z V A B",
        "the start of Z is the cause": "start start' Z",
        "the drawdown of Z is the cause": "fallen fallen' Z",
        "Z sets both volatilities": "volatile volatile' Z",
        "scalars: the maximum of Z": "peak peak' Z",
        "scalars: Z at one time": "middle middle' Z",
        "scalars: the change in Z over a period": "change change' Z",
        "scalars: the drawdown of Z": "drawdown drawdown' Z",
        "scalars: the time that Z is positive": "positive positive' Z",
        "scalars: the mean size of Z": "size size' Z",
        "scalars: the range of Z": "range range' Z",
        "scalars: 99% explained": "tight tight' z",
        "scalars: sin(4z)": "sine sine' z",
        "scalars: a product": "times times' z v",
        "scalars: Student's t(2)": "heavy heavy' t",
        "scalars: log-normal cause": "logged logged' lognormal",
        "scalars: all discrete": "coin coin' group",
    },
    "alternative": {
        "edge": "fork edge Z",
        "collider": "Z V collider",
        "product": "V product Z",
        "VAR edge of 0.1": "var_fork var_edge var",
        "increments of correlation 0.15": "walk echo Z",
        "X sets y's volatility": "V excited Z",
        "edge, seven idle channels": "fork edge wide",
        "y = X + 0.3 V, X = 4 Z + U, seven idle channels": "mixed mixed_copy walks",
        "scalars: edge": "logged nudged z",
        "scalars: a sine": "v sine_v z",
        "scalars: a product": "v times z",
        "a path and its maximum": "Z peak V",
    },
    "stress": {
        "log prices with scattered starts": "log_price log_price' scattered",
        "prices on one market": "asset asset' market",
        "windows of one AR(0.9) fork": "recorded_fork recorded_fork' recorded",
        "windows of unrelated prices": "stock stock' stock''",
        "the same, each divided by its start": "rebased rebased' rebased''",
        "a fork integrated twice, with history": "smooth_fork smooth_fork' smooth",
        "a noisy fork, with history": "blurred blurred' aged",
        "fork with drive 20 Z": "huge huge' Z",
        "ragged lengths shared by X and Y": "ragged_Z ragged_V",
        "fork with drive 3 sin(8 Z)": "fast fast' Z",
        "the roughness of Z is the cause": "rough rough' Z",
        "scalars: the time of Z's peak": "when when' Z",
        "scalars: the mean of cos(4 Z)": "cosine cosine' Z",
        "Z given as exp(2 Z)": "strong strong' price",
        "the cause is one of eight channels": "wave wave' wide",
        "no noise: z^2 and z^3": "square cube z",
        "Z seen with noise": "strong strong' noisy",
        "samples from one AR(1) series": "series series'",
    },
}


def simulate_diffusion(drive, rng):
    """Take Euler steps of dX = (drive - X / 2) dt + dW on [0, 1]."""
    step = 1 / (N_STEPS - 1)
    X = np.sqrt(step) * rng.standard_normal(drive.shape)
    X[:, 0] = 0.3 * rng.standard_normal(len(X))
    for k in range(1, N_STEPS):
        X[:, k] += X[:, k - 1] + step * (drive[:, k - 1] - X[:, k - 1] / 2)
    return X


def simulate_autoregression(drive, rng, memory):
    """Return x[t] = memory x[t - 1] + drive[t - 1] + noise, along the second axis."""
    return filter_ar1(lag_series(drive) + rng.standard_normal(drive.shape), memory)


def simulate_stock_prices(n_days, rng):
    """Return geometric prices with heavy tails, and volatility that wanders for months."""
    volatility = 0.015 * np.exp(0.07 * simulate_autoregression(np.zeros((1, n_days)), rng, 0.99))
    return 50 * np.exp(np.cumsum(3e-4 + volatility * rng.standard_t(5, n_days)))


def make_variable_getter(n, seed):
    """Return a function that gives each named variable, drawing it on first use."""
    zeros = np.zeros((n, N_STEPS))

    @cache
    def get_variable(name):
        rng = np.random.default_rng([seed, n, *name.encode()])
        noise = rng.standard_normal(n)
        if name in ("Z", "V", "A", "B"):
            return simulate_diffusion(zeros, rng)
        if name in ("z", "v"):
            return noise
        Z, V, z = get_variable("Z"), get_variable("V"), get_variable("z")
        drives = {
            "fork": lambda: 2 * Z,
            "chain": lambda: 2 * get_variable("fork"),
            "strong": lambda: 5 * Z,
            "huge": lambda: 20 * Z,
            "wave": lambda: 3 * np.sin(3 * Z),
            "fast": lambda: 3 * np.sin(8 * Z),
            "product": lambda: 4 * V * Z,
            "sum": lambda: 3 * (Z + V + get_variable("A") + get_variable("B")),
            "start": lambda: zeros + 10 * Z[:, :1],
            "fallen": lambda: 4 * (np.maximum.accumulate(Z, axis=1) - Z),
            "edge": lambda: 2 * Z + get_variable("fork"),
            "collider": lambda: 2 * Z + 2 * V,
        }
        others = {
            "volatile": lambda: simulate_diffusion(zeros, rng) * np.exp(Z),
            "peak": lambda: Z.max(axis=1) + 0.3 * noise,
            "middle": lambda: Z[:, N_STEPS // 2] + 0.3 * noise,
            "change": lambda: Z[:, 14] - Z[:, 5] + 0.3 * noise,
            "drawdown": lambda: (np.maximum.accumulate(Z, axis=1) - Z).max(axis=1) + 0.3 * noise,
            "positive": lambda: 2 * (Z > 0).mean(axis=1) + 0.3 * noise,
            "size": lambda: 2 * np.abs(Z).mean(axis=1) + 0.3 * noise,
            "range": lambda: np.ptp(Z, axis=1) + 0.3 * noise,
            "when": lambda: Z.argmax(axis=1) / 10 + 0.3 * noise,
            "cosine": lambda: 2 * np.cos(4 * Z).mean(axis=1) + 0.3 * noise,
            "rough": lambda: np.square(np.diff(Z)).sum(axis=1) + 0.3 * noise,
            "tight": lambda: z + 0.1 * noise,
            "sine": lambda: np.sin(4 * z) + 0.3 * noise,
            "times": lambda: z * get_variable("v") + 0.3 * noise,
            "t": lambda: rng.standard_t(2, n),
            "heavy": lambda: get_variable("t") + rng.standard_t(2, n),
            "lognormal": lambda: np.exp(2 * z),
            "logged": lambda: z + 0.5 * noise,
            "group": lambda: rng.integers(4, size=n),
            "coin": lambda: rng.random(n) < 0.1 + get_variable("group") / 4,
            "price": lambda: np.exp(2 * Z),
            "square": lambda: z**2,
            "cube": lambda: z**3,
            "noisy": lambda: Z + 0.5 * simulate_diffusion(zeros, rng),
            "wide": lambda: np.dstack([Z, *(simulate_diffusion(zeros, rng) for _ in range(7))]),
            "var": lambda: simulate_autoregression(zeros, rng, 0.5),
            "var_fork": lambda: simulate_autoregression(0.5 * get_variable("var"), rng, 0.5),
            "var_edge": lambda: simulate_autoregression(
                0.5 * get_variable("var") + 0.1 * get_variable("var_fork"), rng, 0.5
            ),
            "walk": lambda: simulate_autoregression(zeros, rng, 1),
            "echo": lambda: (
                0.15 * get_variable("walk") + 0.989 * simulate_autoregression(zeros, rng, 1)
            ),
            "excited": lambda: (np.exp(V / 2) * rng.standard_normal(zeros.shape)).cumsum(axis=1),
            "walks": lambda: rng.standard_normal((*zeros.shape, 8)).cumsum(axis=1),
            "mixed": lambda: (
                4 * get_variable("walks")[..., 0] + simulate_autoregression(zeros, rng, 1)
            ),
            "mixed_copy": lambda: (
                get_variable("mixed") + 0.3 * simulate_autoregression(zeros, rng, 1)
            ),
            "nudged": lambda: z + 0.5 * get_variable("logged") + 0.5 * noise,
            "sine_v": lambda: z + np.sin(3 * get_variable("v")) + 0.5 * noise,
            "scattered": lambda: get_variable("walk") + 50 * noise[:, None],
            "log_price": lambda: (
                get_variable("scattered")
                + 20 * noise[:, None]
                + simulate_autoregression(zeros, rng, 1)
            ),
            "market": lambda: 100 * np.exp(0.05 * get_variable("walk")),
            "asset": lambda: (
                get_variable("market") * np.exp(0.03 * simulate_autoregression(zeros, rng, 1))
            ),
            "recorded": lambda: simulate_autoregression(
                np.zeros((1, zeros.size)), rng, 0.9
            ).reshape(n, -1),
            "recorded_fork": lambda: simulate_autoregression(
                0.5 * get_variable("recorded").reshape(1, -1), rng, 0.9
            ).reshape(n, -1),
            "stock": lambda: simulate_stock_prices(zeros.size, rng).reshape(n, -1),
            "rebased": lambda: (
                (prices := get_variable(name.replace("rebased", "stock"))) / prices[:, :1]
            ),
            "old": lambda: simulate_autoregression(np.zeros((n, 3 * N_STEPS)), rng, 0.9),
            "old_fork": lambda: simulate_autoregression(0.5 * get_variable("old"), rng, 0.9),
            "aged": lambda: get_variable("old")[:, -N_STEPS:],
            "blurred": lambda: (
                get_variable(name.replace("blurred", "old_fork"))[:, -N_STEPS:]
                + 2 * rng.standard_normal(zeros.shape)
            ),
            "smooth": lambda: get_variable("old").cumsum(axis=1).cumsum(axis=1)[:, -N_STEPS:],
            "smooth_fork": lambda: (
                get_variable(name.replace("smooth", "old"))
                .cumsum(axis=1)
                .cumsum(axis=1)[:, -N_STEPS:]
            ),
            "lengths": lambda: rng.integers(4, N_STEPS, size=n),
            "ragged_Z": lambda: subsample_paths(Z, get_variable("lengths")),
            "ragged_V": lambda: subsample_paths(V, get_variable("lengths")),
            "series": lambda: np.convolve(rng.normal(size=n + 49), 0.9 ** np.arange(50), "valid"),
        }
        kind = name.rstrip("'")
        return simulate_diffusion(drives[kind](), rng) if kind in drives else others[kind]()

    return get_variable


def subsample_paths(X, lengths):
    """Read each path at its own number of evenly spaced steps."""
    picks = (np.linspace(0, N_STEPS - 1, length).round().astype(int) for length in lengths)
    return [path[steps] for path, steps in zip(X, picks, strict=True)]


def compute_pvalues(cases, n, seed, path_kernel=None):
    """Return the p-value of each case, in one run. A held-out case sets its own size."""
    get_variable, test, result = (
        make_variable_getter(n, seed),
        HSCICTest(path_kernel=path_kernel),
        [],
    )
    for case in cases:
        if callable(case):
            data = case(np.random.default_rng([seed, *case.__name__.encode()]))
        else:
            X, y, *Z = map(get_variable, case.split())
            data = X[:, None] if np.isscalar(X[0]) else X, y, Z or None
        result.append(test.set_params(random_state=seed).fit(*data).pvalue_)
    return result
