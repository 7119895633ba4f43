"""Gradients: speed beside pysiglib, a loss's memory, and a calibration beside moment matching.

pysiglib gets hindsight: its fastest method whose gradient is within 1e-5 of the largest entry, and
its best batch size. sksig runs at its defaults, through torch. Each has one thread.

Usage: python -m benchmarks.solver.gradients [speed | memory | heston]
"""

import itertools
import sys
import threading
import time

import numpy as np
import psutil
import torch
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, brownian
from sksig.torch import MMDLoss, signature_kernel

ERROR = 1e-5
SHAPES = {16: (61, 67), 64: (19, 23), 250: (7, 15), 1000: (2, 8)}
CHANNELS = (1, 3, 8, 32)
PEER_METHODS = (
    [{"dyadic_order": order} for order in range(2)],
    [{"method": "polynomial", "order": order} for order in range(2, 16)],
)
TRUTH = np.array([0.2, 0.4, -0.6])


def differentiate_sksig(X, Y, weights, **options):
    x, y = (torch.tensor(Z, requires_grad=True) for Z in (X, Y))
    signature_kernel(x, y, **options).backward(torch.from_numpy(weights))
    return x.grad.numpy(), y.grad.numpy()


def differentiate_peer(X, Y, weights, **options):
    import pysiglib

    pysiglib.sig_kernel_gram(X, Y, **options)
    return pysiglib.sig_kernel_gram_backprop(weights, X, Y, right_deriv=True, **options)


def measure_error(gradients, exact):
    return max(np.abs(g - e).max() / np.abs(e).max() for g, e in zip(gradients, exact, strict=True))


def time_peer(X, Y, weights, kernel):
    """Return pysiglib's best time over the methods that are accurate enough, and the method."""
    import pysiglib

    static, best = pysiglib.RBFKernel(1.0) if kernel == "rbf" else None, (np.inf, "none")
    corner = X[:1].copy(), Y[:2].copy(), weights[:1, :2].copy()
    exact = differentiate_sksig(*corner, static_kernel=kernel, tol=1e-10)
    for methods in PEER_METHODS:
        for method in methods:
            options = {"static_kernel": static, **method}
            if measure_error(differentiate_peer(*corner, **options), exact) > ERROR:
                continue
            for batch in {max(side // X.shape[1], 1) for side in (300, 1000)}:
                seconds, _ = best_time(
                    differentiate_peer, X, Y, weights, max_batch=batch, repeats=1, **options
                )
                best = min(best, (seconds, " ".join(map(str, method.values()))))
            break
    return best


def report_speed():
    rng, ratios = np.random.default_rng(0), {}
    print("steps channels kernel  ns/cell    error  pysiglib ns         method speed-up")
    for case in itertools.product(SHAPES, CHANNELS, ("linear", "rbf")):
        n_steps, n_channels, kernel = case
        X, Y = (brownian(rng, n, n_steps, n_channels) for n in SHAPES[n_steps])
        weights = rng.standard_normal(SHAPES[n_steps])
        exact = differentiate_sksig(X, Y, weights, static_kernel=kernel, tol=1e-10)
        seconds, gradients = best_time(differentiate_sksig, X, Y, weights, static_kernel=kernel)
        peer, method = time_peer(X, Y, weights, kernel)
        cells, ratios[case] = weights.size * n_steps**2 / 1e9, peer / seconds
        print(
            f"{n_steps:5} {n_channels:8} {kernel:>6} {seconds / cells:8.2f} "
            f"{measure_error(gradients, exact):8.0e} {peer / cells:12.1f} {method:>14} "
            f"{ratios[case]:8.1f}",
            flush=True,
        )
    # The linear kernel on one channel has a shortcut that would flatter the mean.
    swept = [ratio for case, ratio in ratios.items() if case[1:] != (1, "linear")]
    print(f"geometric mean {np.exp(np.log(swept).mean()):.1f}, least {min(swept):.1f}")


def report_memory():
    rng, process, loss = np.random.default_rng(0), psutil.Process(), MMDLoss()
    X, Y = (torch.tensor(brownian(rng, 256, 200, 3), requires_grad=True) for _ in range(2))
    MMDLoss()(X[:2], Y[:2]).backward()  # compiles
    before = peak = process.memory_info().rss
    worker = threading.Thread(target=lambda: loss(X, Y).backward())
    worker.start()
    while worker.is_alive():
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.002)
    print(f"loss and gradient for 256 paths a side of 200 steps: {(peak - before) / 1e6:.0f} MB")


def simulate(parameters, noise):
    """Heston log prices over a year. The variance starts at its mean, and reverts at rate 2."""
    (volatility, vol_of_vol, correlation), dt = parameters, 1 / len(noise)
    variance, prices = volatility**2 + 0 * noise[0, 0], [0 * noise[0, 0]]
    for shared, own in noise * dt**0.5:
        shock = correlation * shared + (1 - correlation**2).sqrt() * own
        prices.append(prices[-1] - variance * dt / 2 + variance.sqrt() * shock)
        drift = 2 * (volatility**2 - variance) - vol_of_vol**2 / 4
        variance = ((variance.sqrt() + vol_of_vol * shared / 2) ** 2 + drift * dt).clamp(min=1e-5)
    return torch.stack(prices, dim=1)


def draw_noise(n_paths):
    return torch.randn(20, 2, n_paths, dtype=torch.float64)


def constrain_parameters(free):
    return torch.cat([free[:2].exp(), free[2:].tanh()])


def match_moments(observed, start):
    """Match the steps' variance, fourth moment, and covariance with the next squared step."""

    def moments(paths):
        steps = paths.diff(dim=1)
        squares = steps * steps
        terms = squares, squares * squares, steps[:, :-1] * squares[:, 1:]
        return np.array([term.mean() for term in terms])

    noise, target = draw_noise(50_000), moments(observed)

    def gaps(free):
        return moments(simulate(constrain_parameters(torch.from_numpy(free)), noise)) / target - 1

    return constrain_parameters(
        torch.from_numpy(least_squares(gaps, start.numpy(), xtol=1e-4).x)
    ).numpy()


def minimize_loss(observed, start, n_epochs=12, batch=50):
    loss, free, history = MMDLoss(), start.clone().requires_grad_(), []
    batches = torch.cat([torch.randperm(len(observed)) for _ in range(n_epochs)]).split(batch)
    optimiser = torch.optim.Adam([free], lr=0.1, betas=(0.8, 0.98))
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.1, len(batches) // 6)
    for rows in batches:
        optimiser.zero_grad()
        loss(simulate(constrain_parameters(free), draw_noise(2 * batch)), observed[rows]).backward()
        optimiser.step()
        schedule.step()
        history.append(constrain_parameters(free.detach()))
    return torch.stack(history[len(history) // 6 :]).mean(dim=0).numpy()


def report_heston():
    start = torch.tensor([-1.2, -1.4, 0.0], dtype=torch.float64)
    methods = {"moment matching": match_moments, "MMDLoss": minimize_loss}
    print("mean absolute error over five seeds: volatility, its volatility, correlation")
    for name, method in methods.items():
        errors = []
        for seed in range(5):
            torch.manual_seed(seed)
            errors.append(
                method(simulate(torch.from_numpy(TRUTH), draw_noise(2000)), start) - TRUTH
            )
        print(f"{name:>15}", *(f"{error:.4f}" for error in np.abs(errors).mean(axis=0)), flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        {"speed": report_speed, "memory": report_memory, "heston": report_heston}[
            [*sys.argv, "speed"][1]
        ]()
