"""The loss of order 2: the cost of its gradients in forward passes, and their error.

A forward pass is the loss without gradients, or ``squared_mmd`` with the same kernels. Times are
CPU times on one thread. The error is relative to a central difference in a random direction.

Usage: python -m benchmarks.solver.second_order
"""

import time
import timeit

import numpy as np
import torch
from sklearn.frozen import FrozenEstimator
from threadpoolctl import threadpool_limits

from benchmarks.common import brownian
from sksig import SignatureKernel, squared_mmd
from sksig.torch import MMDLoss

#: Paths in each sample, time steps and channels.
SHAPES = [(16, 8, 1), (96, 2, 1), (32, 16, 2), (64, 16, 2), (128, 16, 3), (64, 32, 8), (32, 100, 3)]
DIFFERENCE_STEP = 1e-5


def measure_cpu_time(function):
    return min(timeit.repeat(function, timer=time.process_time, repeat=3, number=1))


def measure_shape(shape, rng):
    """Return the times of both forward passes and both gradients, and the gradient's error."""
    X, Y = 1.2 * brownian(rng, *shape), brownian(rng, *shape)
    options = {
        "order": 2,
        "path_kernel": FrozenEstimator(SignatureKernel().fit(Y)),
        "lifted_kernel": SignatureKernel(scale=2.0),  # about what "auto" learns on these paths
    }
    loss = MMDLoss(**options)

    def compute_gradients(y_requires_grad):
        x, y = torch.tensor(X, requires_grad=True), torch.tensor(Y, requires_grad=y_requires_grad)
        loss(x, y).backward()
        return x.grad, y.grad

    x_gradient, y_gradient = (gradient.numpy() for gradient in compute_gradients(True))
    x_direction, y_direction = rng.standard_normal((2, *X.shape))
    up, down = (
        squared_mmd(X + step * x_direction, Y + step * y_direction, **options)
        for step in (DIFFERENCE_STEP, -DIFFERENCE_STEP)
    )
    derivative = np.vdot(x_gradient, x_direction) + np.vdot(y_gradient, y_direction)
    functions = (
        lambda: loss(torch.tensor(X), torch.tensor(Y)),
        lambda: squared_mmd(X, Y, **options),
        lambda: compute_gradients(False),
        lambda: compute_gradients(True),
    )
    error = abs(derivative * 2 * DIFFERENCE_STEP / (up - down) - 1)
    return *map(measure_cpu_time, functions), error


def print_costs():
    rng = np.random.default_rng(0)
    print("                                    in passes of the loss  in passes of squared_mmd")
    print(
        "paths steps channels  forward (ms)           X    X and Y             X    X and Y  error"
    )
    for shape in SHAPES:
        forward, reference, x_only, both, error = measure_shape(shape, rng)
        print(
            "{:5} {:5} {:8}".format(*shape),
            f"{1e3 * forward:13.0f} {x_only / forward:11.1f} {both / forward:10.1f}",
            f"{x_only / reference:13.1f} {both / reference:10.1f} {error:6.0e}",
            flush=True,
        )


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        print_costs()
