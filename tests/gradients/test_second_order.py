"""The loss of order 2 against ``squared_mmd``, whose solver takes the paths in dual form."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator

from sksig import MultiscaleSignatureKernel, SignatureKernel, SignatureNystroem, squared_mmd
from sksig.datasets import make_filtration_paths
from support.families import brownian

torch = pytest.importorskip("torch")
module = pytest.importorskip("sksig.torch")
KernelScore, MMDLoss = module.KernelScore, module.MMDLoss


def draw_walks(rng, n_paths, n_points, n_channels=2):
    return np.stack([brownian(rng, n_points, n_channels) for _ in range(n_paths)])


def differentiate_loss(loss, X, Y, requires_grad=(True, True)):
    """Return the value, and each sample's gradient as one array of points."""
    samples = [
        [torch.tensor(path, requires_grad=flag) for path in sample]
        for sample, flag in zip((X, Y), requires_grad, strict=True)
    ]
    value = loss(*samples)
    value.backward()
    gradients = [
        np.concatenate([path.grad for path in sample]) if flag else None
        for sample, flag in zip(samples, requires_grad, strict=True)
    ]
    return value.item(), *gradients


def check_central_differences(function, X, Y, gradients, rng, step, rtol):
    for index, gradient in enumerate(gradients):
        directions = [rng.standard_normal(path.shape) for path in (X, Y)[index]]
        values = []
        for shift in step, -step:
            samples = [X, Y]
            samples[index] = [
                p + shift * d for p, d in zip(samples[index], directions, strict=True)
            ]
            values.append(float(function(*samples)))
        expected = (values[0] - values[1]) / (2 * step)
        assert_allclose(np.vdot(gradient, np.concatenate(directions)), expected, rtol=rtol)


def make_kernel(static_kernel="rbf", **options):
    return SignatureKernel(static_kernel, tol=1e-10, **options)


KERNELS = {
    "rbf": (make_kernel(), make_kernel(scale=1.3)),
    "unnormalised linear": (
        make_kernel("linear", scale=0.7, basepoint=True, normalize=False),
        make_kernel("linear", scale=0.5, normalize=False),
    ),
    "lead-lag": (
        make_kernel("matern52", lead_lag=True, basepoint=True),
        make_kernel("matern32", scale=0.8, lead_lag=True, basepoint=True),
    ),
    "accumulated": (
        make_kernel(window=2, accumulate=True, add_time=False),
        make_kernel(scale=1.0, window=2, accumulate=True),
    ),
}


@pytest.mark.parametrize("unbiased", [False, True])
@pytest.mark.parametrize("name", KERNELS)
def test_value_and_gradients_are_those_of_the_exact_mmd(name, unbiased, rng):
    X = [brownian(rng, n_points, 2) for n_points in (6, 1, 4, 6, 3)]
    Y = list(draw_walks(rng, 7, 5))
    path_kernel, lifted_kernel = KERNELS[name]
    options = {
        "order": 2,
        "ridge": 1e-3 if unbiased else 0.02,
        "path_kernel": FrozenEstimator(path_kernel.fit(Y)),
        "lifted_kernel": lifted_kernel,
        "unbiased": unbiased,
    }

    def compute_mmd(X, Y):
        return squared_mmd(X, Y, **options)

    value, *gradients = differentiate_loss(MMDLoss(**options), X, Y)
    assert_allclose([value, MMDLoss(**options)(X, Y)], compute_mmd(X, Y), atol=1e-8)
    check_central_differences(compute_mmd, X, Y, gradients, rng, 1e-5, 1e-5)


def test_gradients_where_the_gram_is_singular(rng):
    X, Y = make_filtration_paths(10, n=20, jump=1.0, random_state=0)  # four distinct paths
    loss = MMDLoss(order=2, tol=1e-10)
    check_central_differences(loss, X, Y, differentiate_loss(loss, X, Y)[1:], rng, 1e-5, 1e-5)


def test_default_gradients_match_central_differences(rng):
    X, Y = 1.3 * draw_walks(rng, 20, 10), draw_walks(rng, 24, 10)
    loss = MMDLoss(order=2)
    check_central_differences(loss, X, Y, differentiate_loss(loss, X, Y)[1:], rng, 1e-4, 1e-3)


def test_one_sample_threads_and_the_score_give_the_same_gradient(rng):
    X, Y = draw_walks(rng, 9, 5), draw_walks(rng, 6, 4)
    options = {"order": 2, "tol": 1e-10}
    _, x_gradient, y_gradient = differentiate_loss(MMDLoss(**options), X, Y)
    for loss in MMDLoss(n_jobs=2, **options), KernelScore(**options):
        assert_allclose(differentiate_loss(loss, X, Y, (True, False))[1], x_gradient, atol=1e-9)
    result = differentiate_loss(MMDLoss(**options), X, Y, (False, True))
    assert_allclose(result[2], y_gradient, atol=1e-9)


def test_both_kernels_are_fitted_once_to_the_first_observed_paths(rng):
    X, Y = draw_walks(rng, 6, 5), draw_walks(rng, 7, 5)
    loss, other = MMDLoss(order=2), MMDLoss(order=2)
    loss(X, Y)
    other(9 * X[:3], Y)
    expected = other(X, 2 * Y)
    assert pickle.loads(pickle.dumps(loss))(X, 2 * Y) == expected
    assert abs(MMDLoss(order=2)(X, 2 * Y) - expected) > 1e-3


def test_padded_float32_paths_in_a_compiled_step(rng):
    padded, Y = draw_walks(rng, 4, 5), torch.tensor(draw_walks(rng, 5, 4), dtype=torch.float32)
    loss = MMDLoss(order=2)
    expected = differentiate_loss(loss, [padded[0, :3], *padded[1:]], Y.numpy(), (True, False))[1]
    padded[0, 3:] = np.nan
    X = torch.tensor(padded, dtype=torch.float32, requires_grad=True)
    torch.compile(lambda X: loss(X, Y), backend="aot_eager", fullgraph=True)(X).backward()
    assert X.grad.dtype == torch.float32
    assert_allclose(X.grad.reshape(-1, 2), np.insert(expected, [3, 3], 0.0, axis=0), atol=1e-4)


def test_device_arrays_are_copied_to_the_host(emulator, rng):
    X, Y = draw_walks(rng, 4, 5), draw_walks(rng, 5, 4)
    kernel = SignatureKernel(backend="cuda").fit(Y)
    expected = MMDLoss(SignatureKernel(), order=2)._loss.evaluate(X, Y, (True, False))
    emulator.launches.clear()
    value, gradients = MMDLoss(kernel, order=2)._loss.evaluate(
        emulator.asarray(X), emulator.asarray(Y), (True, False)
    )
    assert not emulator.launches
    assert_allclose(value, expected[0], atol=1e-9)
    assert_allclose(gradients[0], expected[1][0], atol=1e-9)


def test_only_order_2_penalises_an_early_leak():
    _, generated = make_filtration_paths(40, n=200, jump=1.0, random_state=0)
    observed = generated * [[1.0], [0.0], [1.0]]
    derivatives = []
    for order in 1, 2:
        loss = MMDLoss(order=order, ridge=1e-5, unbiased=False)
        gradient = differentiate_loss(loss, generated, observed)[1]
        derivatives.append(np.vdot(gradient, generated - observed))
    assert derivatives[1] > 100 * abs(derivatives[0])


def test_unsupported_combinations_are_refused(rng):
    X = torch.tensor(draw_walks(rng, 4, 4))
    callable_kernel = SignatureKernel(np.inner)
    for call, message in [
        (lambda: MMDLoss(order=3), "Only order=1 and order=2"),
        (lambda: MMDLoss(order=2, ridge=0), "ridge must"),
        (lambda: MMDLoss(order=2, lifted_kernel="rbf"), "lifted_kernel must"),
        (lambda: MMDLoss(MultiscaleSignatureKernel(), order=2), "Pass a SignatureKernel"),
        (lambda: MMDLoss(SignatureNystroem(), order=2), "Pass a SignatureKernel"),
        (lambda: MMDLoss(callable_kernel, order=2)(X, X), "not a callable"),
        (lambda: MMDLoss(order=2, lifted_kernel=callable_kernel)(X, X), "not a callable"),
        (lambda: KernelScore(order=2)(X.reshape(2, 2, 4, 2), X[:2]), "batch of ensembles"),
        (lambda: KernelScore(order=2)(X, X[:1]), "Y has one"),
        (
            lambda: MMDLoss(SignatureKernel("linear"), order=2)(1e6 * X, X),
            "X, path 0 moves too far",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
