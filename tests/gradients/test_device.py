"""Values and gradients of arrays that stay on the device, against those of the CPU."""

import contextlib
import importlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksig import MultiscaleSignatureKernel, SignatureKernel, SignatureNystroem, signature_kernel
from sksig._solver import PROFILE_NAMES, KernelOverflowError
from sksig._solver.cuda import sweep
from sksig.kernels._device import to_host
from sksig.kernels._gradients import FirstOrderLoss, compute_gram_gradients, make_plain_kernel
from support.families import brownian, straight
from tests.conftest import ON_GPU
from tests.emulator import DeviceArray

TOLERANCES = {"float32": 1e-3, "float64": 1e-7}


@pytest.fixture
def cupy(cuda):
    return importlib.import_module("cupy")


def upload(cupy, X, dtype="float64"):
    return [upload(cupy, x, dtype) for x in X] if isinstance(X, list) else cupy.asarray(X, dtype)


def draw_walks(rng, n_paths, n_points, n_channels=2):
    return np.stack([brownian(rng, n_points, n_channels) for _ in range(n_paths)])


def make_loss(kernel, backend, tol=None, is_score=False, unbiased=True):
    options = {"unbiased": unbiased, "n_jobs": None}
    return FirstOrderLoss(kernel, is_score=is_score, tol=tol, backend=backend, **options)


def check_gradients(actual, expected, tol):
    for gradient, reference in zip(actual, expected, strict=True):
        gradient, reference = (np.concatenate(g, axis=None) for g in (to_host(gradient), reference))
        assert np.abs(gradient - reference).max() <= 10 * tol * np.abs(reference).max()


def check_gram(cupy, X, Y, rng, dtype="float64", **options):
    """Compare the Gram and the gradient of a random weighted sum with those of the CPU."""
    tol = TOLERANCES[dtype]
    options = {"gamma": 1.0, "add_time": False, "normalize": False, "n_jobs": None} | options
    x, y = upload(cupy, X, dtype), Y and upload(cupy, Y, dtype)
    X, Y = to_host(x), to_host(y)
    gram = signature_kernel(x, y, tol=tol, backend="cuda", **options)
    norms = [signature_kernel(Z, **options).diagonal() ** 0.5 for Z in (X, Y or X)]
    errors = (gram.get() - signature_kernel(X, Y, tol=1e-10, **options)) / np.outer(*norms)
    assert gram.dtype == dtype
    assert np.abs(errors).max() <= tol

    weights, requires_grad = rng.standard_normal(gram.shape), (True, Y is not None)
    device = make_plain_kernel(tol=tol, backend="cuda", verbose=0, **options)
    cpu = make_plain_kernel(tol=1e-10, backend="cpu", verbose=0, **options)
    actual = compute_gram_gradients(device, x, y, cupy.asarray(weights), requires_grad)
    expected = compute_gram_gradients(cpu, X, Y, weights, requires_grad)
    check_gradients(actual[: sum(requires_grad)], expected[: sum(requires_grad)], tol)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("kernel", PROFILE_NAMES)
def test_each_static_kernel_on_ragged_paths(cupy, kernel, dtype, rng):
    X, Y = ([brownian(rng, n, 2) / 2 for n in lengths] for lengths in ((9, 1, 40), (2, 13)))
    normalize = bool(PROFILE_NAMES.index(kernel) % 2) == (dtype == "float32")
    check_gram(cupy, X, Y, rng, dtype, static_kernel=kernel, gamma=0.7, normalize=normalize)


@pytest.mark.parametrize(("kernel", "n_channels"), [("linear", 1), ("linear", 7), ("rbf", 9)])
def test_symmetric_grams_of_any_width(cupy, kernel, n_channels, rng):
    X = [brownian(rng, n, n_channels) for n in (7, 12, 3, 12)]
    check_gram(cupy, X, None, rng, static_kernel=kernel, normalize=True)


@pytest.mark.parametrize("wavefront", [False, True])
def test_checkpoints_in_one_launch_or_in_a_wavefront(emulator, wavefront, rng, monkeypatch):
    monkeypatch.setattr(sweep, "MAX_BAND_HEIGHT", 60)
    monkeypatch.setattr(sweep, "_choose_plan", sweep._choose_plan.__wrapped__)
    monkeypatch.setattr(sweep, "_LAUNCH_TIME_STEPS", 0 if wavefront else 10**6)
    X, Y = ([brownian(rng, n, 2) / 2 for n in lengths] for lengths in ((230, 9), (70, 400, 4)))
    check_gram(emulator, X, Y, rng, "float32", static_kernel="rbf", gamma=0.7)
    n_adjoint_launches = sum("ADJOINT 1" in launch.source for launch in emulator.launches)
    assert (n_adjoint_launches > 1) == wavefront


def test_long_paths(cupy, rng):
    X = [brownian(rng, n, 2) / 2 for n in ((1500, 700, 20) if ON_GPU else (140, 20))]
    check_gram(cupy, X, None, rng, static_kernel="rbf", normalize=True)


def test_values_past_float64_are_subdivided_and_rescaled(cupy, rng):
    line = straight(rng, 6, 2)
    line *= 380 / np.linalg.norm(line[-1])
    X, Y = ([line + brownian(rng, 6, 2)] for _ in range(2))
    check_gram(cupy, X, Y, rng, static_kernel="linear", normalize=True)
    with pytest.raises(KernelOverflowError, match="overflows float32"):
        signature_kernel(upload(cupy, [line / 5], "float32"), backend="cuda")


def test_a_retraced_path_is_solved_or_refused(cupy, rng):
    retraced = np.vstack([line := straight(rng, 20, 2), line[::-1]]) / np.linalg.norm(line[-1])
    check_gram(cupy, [4 * retraced, brownian(rng, 9, 2)], None, rng, static_kernel="linear")
    with pytest.raises(ValueError, match="X, path 1 goes so far out and back"):
        signature_kernel(upload(cupy, [retraced, 15 * retraced]), backend="cuda")


def test_padding_is_stripped_and_has_no_gradient(cupy, rng):
    X = draw_walks(rng, 3, 8)
    X[0, 5:] = np.nan
    check_gram(cupy, X, None, rng, static_kernel="rbf", add_time=True)


def test_bad_input_gets_the_errors_of_the_host(cupy, rng):
    X = draw_walks(rng, 3, 8)
    with pytest.raises(ValueError, match="Y has 1 channels"):
        signature_kernel(upload(cupy, X), upload(cupy, X[..., :1]), backend="cuda")
    with pytest.raises(ValueError, match="Centre the data"):
        signature_kernel(upload(cupy, X + 1e4), static_kernel="polynomial", backend="cuda")
    with pytest.raises(ValueError, match="not a callable"):
        make_loss(SignatureKernel(np.inner, scale=1.0), "cuda").evaluate(X, X, (True, False))
    X[1, 2, 0] = np.inf
    with pytest.raises(ValueError, match="X, path 1, step 2"):
        signature_kernel(upload(cupy, X), backend="cuda")


KERNELS = {
    "default": None,
    "lead-lag": SignatureKernel("linear", basepoint=True, lead_lag=True, normalize=False),
    "windows": SignatureKernel(window=3, dilation=2, accumulate=True, add_time=False),
    "multiscale": MultiscaleSignatureKernel(),
    "landmarks": SignatureNystroem(n_components=4, random_state=0),
}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [*((name, "float32") for name in KERNELS), ("default", "float64"), ("windows", "float64")],
)
def test_losses(cupy, name, dtype, rng):
    X = [brownian(rng, n, 2).astype(dtype) for n in (9, 1, 14)]
    Y, tol = draw_walks(rng, 5, 12).astype(dtype), TOLERANCES[dtype]
    unbiased = dtype == "float32"
    value, gradients = make_loss(KERNELS[name], "cuda", tol, unbiased=unbiased).evaluate(
        upload(cupy, X, dtype), upload(cupy, Y, dtype), (True, True)
    )
    cpu = make_loss(KERNELS[name], "cpu", 1e-10, unbiased=unbiased)
    expected_value, expected = cpu.evaluate(X, Y, (True, True))
    assert_allclose(value.get(), expected_value, atol=tol)
    check_gradients(gradients, expected, tol)


def test_a_batched_score(cupy, rng):
    X, Y = draw_walks(rng, 12, 6).reshape(3, 4, 6, 2), draw_walks(rng, 3, 5)
    device, cpu = (make_loss(None, name, 1e-7, is_score=True) for name in ("cuda", "cpu"))
    value, gradients = device.evaluate(upload(cupy, X), upload(cupy, Y), (True, True))
    expected_value, expected = cpu.evaluate(X, Y, (True, True))
    assert_allclose(value.get(), expected_value, atol=1e-7)
    check_gradients(gradients, expected, 1e-7)


def test_the_bytes_that_reach_the_host_do_not_grow_with_the_pairs(emulator, rng):
    loss, byte_counts = make_loss(None, "cuda"), []
    loss.evaluate(
        draw_walks(rng, 2, 16), draw_walks(rng, 16, 16), (False, False)
    )  # fits the kernel
    for n_paths in 4, 16:
        X, Y = (upload(emulator, draw_walks(rng, n_paths, 16), "float32") for _ in range(2))
        DeviceArray.downloaded_bytes = 0
        value, (gradient, _) = loss.evaluate(X, Y, (True, False))
        byte_counts.append(DeviceArray.downloaded_bytes)
        assert isinstance(value, DeviceArray)
        assert gradient.shape == X.shape
    assert 0 < byte_counts[0] == byte_counts[1] < 1000


@pytest.fixture
def torch_device(cuda, monkeypatch):
    """Return the device for tensors. The emulator reads CPU tensors as if they were on its own."""
    pytest.importorskip("torch")
    if ON_GPU:
        return "cuda"
    arrays = importlib.import_module("sksig.torch._arrays")
    monkeypatch.setattr(arrays, "_uses_cupy", lambda device, backend: backend == "cuda")
    monkeypatch.setattr(arrays.ArrayConverter, "share_stream", contextlib.nullcontext)
    return "cpu"


@pytest.mark.parametrize(("dtype", "error"), [("float32", 3e-3), ("bfloat16", 3e-2)])
def test_tensors_keep_their_device_and_dtype(torch_device, dtype, error, rng):
    torch, module = map(importlib.import_module, ("torch", "sksig.torch"))
    X, Y = (torch.tensor(draw_walks(rng, 6, 9)).to(getattr(torch, dtype)) for _ in range(2))
    results = []
    for device, backend in (torch_device, "cuda"), ("cpu", "cpu"):
        x, y = X.to(device).requires_grad_(), Y.to(device)
        gram = module.signature_kernel(list(x), y.flip(0), tol=1e-3, backend=backend)
        for value in (
            gram.mean(),
            module.MMDLoss(backend=backend)(x.transpose(0, 1).contiguous().transpose(0, 1), y),
        ):
            (gradient,) = torch.autograd.grad(value, x)
            assert (
                (value.dtype, value.device)
                == (gradient.dtype, gradient.device)
                == (x.dtype, x.device)
            )
            results.append(torch.cat([value.detach()[None], gradient.ravel()]).double().cpu())
    for actual, expected in zip(results[:2], results[2:], strict=True):
        assert (actual - expected).abs().max() <= error * expected.abs().max()


@pytest.mark.skipif(not ON_GPU, reason="The emulator has no streams.")
def test_a_compiled_step_on_another_stream(rng):
    torch, module = map(importlib.import_module, ("torch", "sksig.torch"))
    X, Y = (torch.tensor(draw_walks(rng, 40, 20), device="cuda") for _ in range(2))
    loss = module.MMDLoss(backend="cuda")
    (expected,) = torch.autograd.grad(loss(X.requires_grad_() * 2, Y), X)
    step = torch.compile(lambda X: loss(X * 2, Y), fullgraph=True, backend="aot_eager")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for function in lambda X: loss(X * 2, Y), step:
            torch.cuda._sleep(10**8)  # the paths are not ready when the loss is called
            (gradient,) = torch.autograd.grad(function(X + 0), X)
            assert_allclose(gradient.cpu(), expected.cpu(), atol=1e-9)
