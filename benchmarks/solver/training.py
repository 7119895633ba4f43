"""Time float32 tensors at ``tol=1e-3`` beside pysiglib, on one thread each.

pysiglib takes its fastest method, dtype and batch size whose values are within 1e-3.

Usage: python -m benchmarks.solver.training [grams [DIRECTORY] | losses]
A directory of recordings (see recordings.py) replaces the Brownian paths.
"""

import functools
import importlib.metadata
import itertools
import sys

import numpy as np
import torch
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import sksig
from benchmarks.common import best_time, brownian
from benchmarks.solver.recordings import load_recordings
from sksig.torch import KernelScore, MMDLoss, signature_kernel

TOL = 1e-3
PATH_COUNTS = {16: 128, 64: 64, 250: 32, 1000: 8}  # in each sample, by the number of steps
CHANNEL_COUNTS = (1, 3, 8, 32)
KERNELS = ("linear", "rbf")
PEER_METHODS = (
    [{"dyadic_order": order} for order in range(3)],
    [{"method": "polynomial", "order": order} for order in range(2, 10)],
)


def time_gram(function, x, y):
    """Return the times of a Gram, and of a Gram with its gradients in both samples."""
    leaves = [z.clone().requires_grad_() for z in (x, y)]

    def differentiate():
        return torch.autograd.grad(function(*leaves).sum(), leaves)

    return best_time(function, x, y)[0], best_time(differentiate, repeats=2)[0]


def time_peer(x, y, kernel, measure_error):
    import pysiglib
    from pysiglib.torch_api import sig_kernel_gram

    static_kernel, times = pysiglib.RBFKernel(1.0) if kernel == "rbf" else None, [(np.inf,) * 2]
    batch_sizes = {max(side // x.shape[1], 1) for side in (400, 1500)}
    for methods in PEER_METHODS:
        for options, dtype in itertools.product(methods, (torch.float32, torch.float64)):
            function = functools.partial(sig_kernel_gram, static_kernel=static_kernel, **options)
            a, b = x.to(dtype), y.to(dtype)
            if measure_error(function(a[:8].clone(), b[:8].clone(), max_batch=2)) <= TOL:
                for size in batch_sizes:
                    times.append(time_gram(functools.partial(function, max_batch=size), a, b))
                break
    return np.min(times, axis=0)


def list_cases(directory):
    if directory:
        for kernel in KERNELS:
            for name, X in load_recordings(directory, kernel, 64, 250):
                yield name, kernel, X[::2], X[1::2]
        return
    rng = np.random.default_rng(0)
    for (n_steps, n_paths), n_channels, kernel in itertools.product(
        PATH_COUNTS.items(), CHANNEL_COUNTS, KERNELS
    ):
        X, Y = (brownian(rng, n_paths, n_steps, n_channels) for _ in range(2))
        yield f"{n_steps} steps, {n_channels} channels", kernel, X, Y


def compare_case(kernel, X, Y):
    """Return sksig's error, and both libraries' nanoseconds for a cell."""
    x, y = (torch.tensor(Z, dtype=torch.float32) for Z in (X, Y))
    exact = sksig.signature_kernel(torch.cat([x[:8], y[:8]]).numpy(), static_kernel=kernel)
    norms = np.sqrt(exact.diagonal())

    def measure_error(gram):
        return np.abs((gram[:8, :8].numpy() - exact[:8, 8:]) / np.outer(norms[:8], norms[8:])).max()

    function = functools.partial(signature_kernel, static_kernel=kernel, tol=TOL)
    times = np.array([time_gram(function, x, y), time_peer(x, y, kernel, measure_error)])
    return measure_error(function(x, y)), 1e9 * times / (len(x) * len(y) * (x.shape[1] - 1) ** 2)


def compare_grams(directory=None):
    version, speedups = importlib.metadata.version("pysiglib"), []
    print(f"error; ns for a cell, without and with gradients: sksig, then pysiglib {version}")
    for name, kernel, X, Y in list_cases(directory):
        error, times = compare_case(kernel, X, Y)
        print(
            f"{name:>26} {kernel:>6} {error:6.0e}", *(f"{t:7.2f}" for t in times.flat), flush=True
        )
        if X.shape[2] > 1 or kernel != "linear":  # that case has a shortcut, which would dominate
            speedups.append(times[1] / times[0])
    means, minima = gmean(speedups).round(1), np.min(speedups, axis=0).round(1)
    print(f"speedups: geometric means {means}, minima {minima}")


def time_losses():
    rng = np.random.default_rng(0)

    def time_step(loss, X, Y):
        x, y = (torch.tensor(Z, dtype=torch.float32) for Z in (X, Y))
        return best_time(lambda: loss(x.requires_grad_(), y).backward(), repeats=5)[0]

    seconds = time_step(MMDLoss(), brownian(rng, 128, 32, 3), brownian(rng, 128, 32, 3))
    print(f"default MMDLoss step, 128 paths a sample of 32 steps: {1e3 * seconds:.0f} ms")
    # 64 ensembles of 16 members have 9,728 pairs, and one of 138 members has 9,729.
    ensembles, score = brownian(rng, 64 * 16, 32, 3).reshape(64, 16, 33, 3), KernelScore()
    batched = time_step(score, ensembles, brownian(rng, 64, 32, 3))
    single = time_step(score, brownian(rng, 138, 32, 3), brownian(rng, 1, 32, 3))
    print(f"KernelScore: batched {1e3 * batched:.0f} ms, one ensemble {1e3 * single:.0f} ms")


if __name__ == "__main__":
    torch.set_num_threads(1)
    command, *arguments = sys.argv[1:] or ["grams"]
    with threadpool_limits(1):
        {"grams": compare_grams, "losses": time_losses}[command](*arguments)
