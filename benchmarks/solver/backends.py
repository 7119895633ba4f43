"""Time the GPU back ends beside pysiglib-cuda and beside all CPU cores.

Without a GPU, only the CPU and KeOps are timed.

Usage: python -m benchmarks.solver.backends [SECTION ...]
The sections are training, losses, estimators and keops. The default is all of them.
"""

import functools
import importlib.metadata
import importlib.util
import os
import sys
import time

import numpy as np
import torch
from scipy.stats import gmean
from sklearn.gaussian_process.kernels import RBF

import sksig
import sksig.torch
from benchmarks.common import brownian

HAS_GPU = torch.cuda.is_available()
#: Paths in each sample, steps and channels.
SHAPES = [(32, 32, 3), (128, 32, 3), (64, 128, 4), (128, 128, 16), (32, 512, 3), (4, 4000, 3)]
ACCURACIES = [(1e-3, torch.float32), (1e-6, torch.float64)]
#: The peer's two methods, each from its cheapest setting up.
PEER_METHODS = [
    [{"dyadic_order": order} for order in range(3)],
    [{"method": "polynomial", "order": order} for order in range(2, 10)],
]
_CHECKED_PATHS = 16
_PEER_BATCH_CELLS = 2**29


def time_call(function, min_seconds=0.1):
    """Return the shortest time after one call to warm up. A slow function is timed once."""
    function()
    times = []
    while sum(times) < min_seconds and len(times) < 30:
        if HAS_GPU:
            torch.cuda.synchronize()
        start = time.perf_counter()
        function()
        if HAS_GPU:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def list_samples(rng):
    """Yield a name and two samples: Brownian paths, then windows of US macroeconomic series."""
    for shape in SHAPES:
        yield "x".join(map(str, shape)), brownian(rng, *shape), brownian(rng, *shape)
    if importlib.util.find_spec("statsmodels"):
        from statsmodels.datasets import macrodata

        series = macrodata.load().data[["unemp", "tbilrate", "infl"]].to_numpy()
        windows = sksig.sliding_windows(series / series.std(axis=0) / 4, 40, stride=1)
        yield "macrodata", *np.split(np.asarray(windows)[:160], 2)


def list_peer_settings(X, Y, static_kernel, tol):
    """Yield, for each of the peer's methods, its cheapest dtype and options that reach ``tol``."""
    import pysiglib

    X, Y = X[:_CHECKED_PATHS], Y[:_CHECKED_PATHS]
    exact = sksig.signature_kernel([*X, *Y], static_kernel=static_kernel, tol=1e-9, n_jobs=-1)
    norms = np.sqrt(exact.diagonal())
    exact, scale = exact[: len(X), len(X) :], np.outer(norms[: len(X)], norms[len(X) :])
    kernel = pysiglib.RBFKernel(1.0) if static_kernel == "rbf" else None
    for settings in PEER_METHODS:
        for dtype in torch.float32, torch.float64:
            x, y = (torch.tensor(Z, dtype=dtype, device="cuda") for Z in (X, Y))
            for options in settings:
                gram = pysiglib.sig_kernel_gram(x, y, static_kernel=kernel, **options)
                if np.abs((gram.cpu().numpy() - exact) / scale).max() <= tol:
                    yield dtype, {"static_kernel": kernel, **options}
                    break


def time_peer(X, Y, static_kernel, tol):
    """Return the peer's shortest times for a Gram and for a training step."""
    if not importlib.util.find_spec("pysiglib"):
        return np.nan, np.nan
    from pysiglib import torch_api

    times = [(np.inf, np.inf)]
    for dtype, options in list_peer_settings(X, Y, static_kernel, tol):
        x, y = (torch.tensor(Z, dtype=dtype, device="cuda") for Z in (X, Y))
        refinement = 4 ** options.get("dyadic_order", 0)
        max_batch = max(int((_PEER_BATCH_CELLS / refinement) ** 0.5 / X.shape[1]), 1)
        options = options | {"max_batch": max_batch}
        gram = functools.partial(torch_api.sig_kernel_gram, x, y, **options)
        loss = functools.partial(torch_api.sig_mmd, **options)
        times.append((time_call(gram), time_step(loss, x, y)))
    return np.min(times, axis=0)


def time_step(loss, x, y):
    leaf = x.clone().requires_grad_()
    return time_call(lambda: torch.autograd.grad(loss(leaf, y), leaf))


def time_sksig(X, Y, static_kernel, tol, dtype, backend):
    """Return the times for a Gram and for a training step, with the kernel that the peer has."""
    x, y = (torch.tensor(Z, dtype=dtype, device=backend) for Z in (X, Y))
    options = {"static_kernel": static_kernel, "tol": tol, "backend": backend, "n_jobs": -1}
    kernel = sksig.SignatureKernel(scale=1.0, add_time=False, normalize=False, **options)
    gram = functools.partial(sksig.torch.signature_kernel, x, y, **options)
    return time_call(gram), time_step(sksig.torch.MMDLoss(kernel), x, y)


def compare_training(rng):
    print("Milliseconds for a Gram, then for an MMD and its gradient: GPU, peer, all cores")
    samples = list(list_samples(rng))
    for tol, dtype in ACCURACIES:
        ratios = []
        for name, X, Y in samples:
            for static_kernel in "linear", "rbf":
                job = (X, Y, static_kernel, tol)
                times = np.array(
                    [
                        time_sksig(*job, dtype, "cuda"),
                        time_peer(*job),
                        time_sksig(*job, dtype, "cpu"),
                    ]
                )
                ratios.append(times[1:] / times[0])
                columns = " ".join(f"{1e3 * seconds:8.2f}" for seconds in times.T.ravel())
                print(f"{tol:.0e} {name:>11} {static_kernel:>6} {columns}", flush=True)
        for name, speedups in zip(("pysiglib-cuda", "all cores"), np.stack(ratios, 1), strict=True):
            means, minima = gmean(speedups).round(1), speedups.min(axis=0).round(1)
            print(f"{tol:.0e} speedup over {name}: geometric means {means}, minima {minima}")


def compare_default_losses(rng):
    print("Milliseconds for a step of the default MMDLoss: GPU, all cores")
    for shape in SHAPES[:3]:
        X, Y = (torch.tensor(brownian(rng, *shape), dtype=torch.float32) for _ in range(2))
        times = [
            time_step(sksig.torch.MMDLoss(backend=name, n_jobs=-1), X.to(name), Y.to(name))
            for name in ("cuda", "cpu")
        ]
        print(shape, *(f"{1e3 * seconds:.2f}" for seconds in times), flush=True)


def print_times(name, function, backends):
    times = {
        backend: time_call(functools.partial(function, backend=backend)) for backend in backends
    }
    print(
        name,
        *(f"{backend} {1e3 * seconds:.1f} ms" for backend, seconds in times.items()),
        flush=True,
    )


def compare_estimators(rng):
    print("NumPy input, at the default tolerance")
    backends = ("cuda", "cpu") if HAS_GPU else ("cpu",)
    for shape in (150, 100, 3), (3000, 20, 3), (1000, 100, 3), (8, 10_000, 3), (500, 100, 64):
        gram = functools.partial(
            sksig.signature_kernel, brownian(rng, *shape), static_kernel="rbf", n_jobs=-1
        )
        print_times(f"RBF Gram {shape}:", gram, backends)
    for shape in (100, 20, 2), (200, 40, 2):
        X, Y = brownian(rng, *shape), brownian(rng, *shape)
        mmd = functools.partial(sksig.squared_mmd, X, Y, order=2, n_jobs=-1)
        print_times(f"Order-2 MMD {shape}:", mmd, backends)


def compare_keops(rng):
    if not importlib.util.find_spec("pykeops"):
        return
    from sksig._solver import keops

    print(f"Sums of static kernels, with KeOps on the {'GPU' if keops.has_gpu() else 'CPU'}")
    X, Y = rng.standard_normal((2, 10_000, 16))
    x, y = rng.laplace(size=(2, 50_000))
    functions = {
        "RBF MMD of 10,000 vectors:": functools.partial(
            sksig.squared_mmd, X, Y, path_kernel=RBF(4.0)
        ),
        "Gaussianity MMD of 50,000 values:": functools.partial(sksig.gaussianity_mmd, x),
        "HSIC of 10,000 values:": functools.partial(sksig.scalar_hsic_test, x[:10_000], y[:10_000]),
        "RBF Gram (150, 100, 3):": functools.partial(
            sksig.signature_kernel, brownian(rng, 150, 100, 3), static_kernel="rbf"
        ),
    }
    for name, function in functions.items():
        print_times(name, function, ("keops", "cpu"))


SECTIONS = {
    "training": compare_training,
    "losses": compare_default_losses,
    "estimators": compare_estimators,
    "keops": compare_keops,
}


def main(*names):
    if HAS_GPU:
        versions = {d.name: d.version for d in importlib.metadata.distributions()}
        peer_version = versions.get("pysiglib-cuda") or versions.get("pysiglib_cuda")
        print(
            f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores, pysiglib-cuda {peer_version}"
        )
    for name in names or (SECTIONS if HAS_GPU else ("estimators", "keops")):
        SECTIONS[name](np.random.default_rng(0))


if __name__ == "__main__":
    main(*sys.argv[1:])
