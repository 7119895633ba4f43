import doctest
import inspect
import pickle
import tracemalloc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator

import sksig
from sksig import MultiscaleSignatureKernel, SignatureKernel, SignatureNystroem, squared_mmd
from sksig._solver import PROFILE_NAMES
from support.families import brownian

torch = pytest.importorskip("torch")
module = pytest.importorskip("sksig.torch")
KernelScore, MMDLoss, signature_kernel = module.KernelScore, module.MMDLoss, module.signature_kernel


def draw_walks(rng, n_paths, n_points, n_channels=2):
    return np.stack([brownian(rng, n_points, n_channels) for _ in range(n_paths)])


def make_leaf(array, dtype=torch.float64):
    return torch.tensor(array, dtype=dtype, requires_grad=True)


def test_examples_and_keywords():
    assert doctest.testmod(module._gram) == (0, 5)
    assert doctest.testmod(module._losses) == (0, 11)
    ours, plain = (
        inspect.signature(f).parameters for f in (signature_kernel, sksig.signature_kernel)
    )
    assert [(p.name, p.default) for p in ours.values()] == [
        (p.name, p.default) for p in plain.values()
    ]


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("kernel", PROFILE_NAMES)
def test_gradcheck(kernel, normalize, rng):
    X = [brownian(rng, n, 2) / 2 for n in (1, 4)]
    X[1][2] = X[1][1]
    X[1][3] += 0.3 if kernel == "polynomial" else 2.5
    options = {"static_kernel": kernel, "normalize": normalize, "add_time": normalize, "tol": 1e-11}

    def compute_grams(a, b, Y):
        return signature_kernel([a, b], Y, **options), signature_kernel([a, b], **options)

    assert torch.autograd.gradcheck(
        compute_grams, (*map(make_leaf, X), make_leaf(draw_walks(rng, 1, 3) / 2))
    )


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_gradients_agree_with_pysiglib(kernel, rng):
    pysiglib = pytest.importorskip("pysiglib")
    X, Y, weights = (
        draw_walks(rng, 3, 30, 3),
        draw_walks(rng, 4, 20, 3),
        rng.standard_normal((3, 4)),
    )
    static = pysiglib.RBFKernel(1.0) if kernel == "rbf" else None
    options = {"method": "polynomial", "order": 12, "static_kernel": static, "right_deriv": True}
    x, y = make_leaf(X), make_leaf(Y)
    signature_kernel(x, y, static_kernel=kernel).backward(torch.tensor(weights))
    expected = pysiglib.sig_kernel_gram_backprop(weights, X, Y, **options)
    for ours, theirs in zip((x.grad, y.grad), expected, strict=True):
        assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max())


TIGHT = {"tol": 1e-10}
KERNELS = [
    SignatureKernel(**TIGHT),
    SignatureKernel("linear", scale=[0.5, 1.0], basepoint=True, normalize=False, **TIGHT),
    SignatureKernel("matern52", lead_lag=True, basepoint=True, window=2, **TIGHT),
    SignatureKernel(window=3, dilation=2, accumulate=True, add_time=False, **TIGHT),
    MultiscaleSignatureKernel(**TIGHT),
    SignatureNystroem(SignatureKernel(**TIGHT), n_components=4, random_state=0),
    SignatureNystroem(MultiscaleSignatureKernel(**TIGHT), n_components=4, random_state=0),
]


@pytest.mark.parametrize("unbiased", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_loss_is_the_mmd_of_a_frozen_kernel(kernel, unbiased, rng):
    X, Y = [brownian(rng, n, 2) for n in (9, 1, 14, 2)], draw_walks(rng, 5, 12)
    frozen = FrozenEstimator(kernel.fit(Y))
    x, y = [make_leaf(path) for path in X], make_leaf(Y)
    loss = MMDLoss(kernel if unbiased else frozen, unbiased=unbiased)
    (3 * (value := loss(x, y))).backward()
    x_directions, y_direction = (
        [rng.standard_normal(path.shape) for path in X],
        rng.standard_normal(Y.shape),
    )

    def compute_mmd(h):
        moved = [path + h * step for path, step in zip(X, x_directions, strict=True)]
        return squared_mmd(moved, Y + h * y_direction, path_kernel=frozen, unbiased=unbiased)

    derivative = sum(
        (t.grad.numpy() * m).sum()
        for t, m in zip([*x, y], [*x_directions, y_direction], strict=True)
    )
    assert_allclose([value.item(), loss(X, Y).item()], compute_mmd(0), atol=1e-9)
    assert_allclose(derivative / 3, (compute_mmd(1e-6) - compute_mmd(-1e-6)) / 2e-6, rtol=1e-4)


def test_the_score_of_one_observed_path(rng):
    X, Y = make_leaf(draw_walks(rng, 3, 4)), make_leaf(draw_walks(rng, 1, 3))
    kernel = SignatureKernel(**TIGHT).fit(draw_walks(rng, 10, 4))
    frozen = sksig.SignatureKernel(scale=kernel.scale_, **TIGHT)
    gram = frozen.fit_transform([*X.detach().numpy(), *Y.detach().numpy()])
    expected = (gram[:3, :3].sum() - 3) / 6 - 2 * gram[:3, 3].mean()
    assert_allclose(KernelScore(kernel)(X, Y).item(), expected, atol=1e-9)
    assert torch.autograd.gradcheck(KernelScore(kernel), (X, Y))
    assert KernelScore()(X, Y).isfinite()


def test_the_default_loss(rng):
    X, Y = draw_walks(rng, 40, 12), draw_walks(rng, 40, 12)
    loss = MMDLoss(tol=1e-6)
    assert abs(loss(X, Y)) < loss(X * 1.5, Y) / 5
    assert_allclose(MMDLoss()(X, Y), loss(X, Y), atol=1e-3)
    assert_allclose(
        MMDLoss(tol=1e-6)(X * [1e3, 1e-3] + 7, Y * [1e3, 1e-3] + 7), loss(X, Y), atol=1e-6
    )
    assert torch.autograd.gradcheck(loss, (make_leaf(X[:2]), make_leaf(Y[:2])), atol=1e-5)


def test_a_channel_that_is_constant_in_the_data_still_counts(rng):
    X = make_leaf(draw_walks(rng, 8, 6))
    MMDLoss()(X, draw_walks(rng, 8, 6) * [1, 0]).backward()
    assert (X.grad * X)[..., 1].sum() > 0.01


def test_the_scale_is_learned_once_and_survives_pickling(rng):
    X, Y = draw_walks(rng, 6, 8), draw_walks(rng, 7, 8)
    loss, kernel = MMDLoss(SignatureKernel()), SignatureKernel().fit(Y)
    fixed = MMDLoss(kernel)
    loss(X, Y)
    kernel.fit(9 * X)
    assert pickle.loads(pickle.dumps(loss))(5 * X, 3 * Y) == fixed(5 * X, 3 * Y)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_callers_dtype_comes_back(dtype, rng):
    X, Y = make_leaf(draw_walks(rng, 3, 6, 1)[..., 0], dtype), draw_walks(rng, 4, 5, 1)
    for value in signature_kernel(X, Y, static_kernel="rbf").sum(), MMDLoss()(X, Y):
        (gradient,) = torch.autograd.grad(value, X)
        assert (value.dtype, gradient.dtype, gradient.shape) == (dtype, dtype, X.shape)
        assert gradient.abs().max() > 0


def test_padding_has_no_gradient(rng):
    padded = draw_walks(rng, 2, 6)
    listed = [make_leaf(padded[0, :4]), make_leaf(padded[1])]
    padded[0, 4:] = np.nan
    signature_kernel(listed).sum().backward()
    (gradient,) = torch.autograd.grad(signature_kernel(X := make_leaf(padded)).sum(), X)
    assert_allclose(gradient[0], np.vstack([listed[0].grad, np.zeros((2, 2))]))


def test_clear_errors(rng):
    X = make_leaf(draw_walks(rng, 3, 4))
    for value in signature_kernel(X).sum(), MMDLoss()(X, draw_walks(rng, 3, 4)):
        (gradient,) = torch.autograd.grad(value, X, create_graph=True)
        with pytest.raises(NotImplementedError, match="first derivatives only"):
            (gradient.square().sum() + X.sum()).backward()
    for call, message in [
        (lambda: MMDLoss("rbf"), "path_kernel must be"),
        (lambda: MMDLoss()(X[:1], X), "X has one"),
        (lambda: MMDLoss()(X, X[..., :1]), "Y has 1 channels"),
        (lambda: MMDLoss()(X / 0, X), "X, path 0, step 0"),
        (lambda: MMDLoss(sksig.SignatureFeatures())(X, X), "has no gradient"),
        (lambda: signature_kernel(X, static_kernel=np.inner), "not a callable"),
        (lambda: signature_kernel(X, gamma=make_leaf(1.0)), "gamma must"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(OverflowError, match="float32"):
        signature_kernel(torch.tensor([[0.0, 60.0]]))


def test_memory_does_not_grow_with_the_pairs(rng):
    loss, peaks = MMDLoss(), []
    for n_paths in 4, 32, 64:
        X, Y = (make_leaf(draw_walks(rng, n_paths, 100)) for _ in range(2))
        loss(X, Y).backward()  # compiles the sweeps that this batch selects
        tracemalloc.start()
        loss(X, Y).backward()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1] < 2e7


@pytest.mark.parametrize("kernel", [SignatureKernel(**TIGHT), KERNELS[5]])
def test_a_batched_score_is_the_mean_of_the_scores(kernel, rng):
    X, Y = make_leaf(draw_walks(rng, 12, 6).reshape(3, 4, 6, 2)), make_leaf(draw_walks(rng, 3, 5))
    score = KernelScore(kernel.fit(draw_walks(rng, 8, 6)))
    expected = (
        sum(score(ensemble, observed[None]) for ensemble, observed in zip(X, Y, strict=True)) / 3
    )
    value = score(X, Y)
    assert_allclose(
        [value.item(), score(X.detach(), Y.detach()).item()], expected.item(), atol=1e-9
    )
    gradients = (torch.autograd.grad(result, (X, Y)) for result in (value, expected))
    for actual, desired in zip(*gradients, strict=True):
        assert_allclose(actual, desired, atol=1e-8)


def test_ambiguous_ensembles_are_refused(rng):
    X = torch.tensor(rng.standard_normal((4, 6, 9)))
    with pytest.raises(ValueError, match="batch of ensembles"):
        KernelScore()(X, X[:, :1])
    with pytest.raises(ValueError, match=r"Y must be an array of shape \(4, steps"):
        KernelScore()(X[..., None], X[:3, 0, :, None])


@pytest.mark.parametrize("function", [MMDLoss(), lambda X, Y: signature_kernel(X, Y).sum()])
def test_a_compiled_step_is_one_graph(function, rng):
    X, Y = make_leaf(draw_walks(rng, 5, 6)), torch.tensor(draw_walks(rng, 4, 6))
    compiled = torch.compile(lambda X: 3 * function(X / 2, Y), backend="aot_eager", fullgraph=True)
    value, expected = compiled(X), 3 * function(X / 2, Y)
    assert value.item() == expected.item()
    assert_allclose(torch.autograd.grad(value, X)[0], torch.autograd.grad(expected, X)[0])


def test_function_transforms_give_the_looped_result(rng):
    X, Y = torch.tensor(draw_walks(rng, 6, 4).reshape(2, 3, 4, 2)), draw_walks(rng, 3, 4)
    loss = MMDLoss(SignatureKernel().fit(Y))
    for function in lambda X: signature_kernel(X, Y), lambda X: loss(X, Y):
        jacobians = torch.stack([torch.autograd.functional.jacobian(function, x) for x in X])
        assert_allclose(torch.vmap(function)(X), torch.stack([function(x) for x in X]))
        assert_allclose(torch.func.jacrev(function)(X[0]), jacobians[0], atol=1e-12)
        assert_allclose(torch.vmap(torch.func.jacrev(function))(X), jacobians, atol=1e-12)
        leaf = X.clone().requires_grad_()
        torch.vmap(function)(leaf).sum().backward()
        assert_allclose(leaf.grad, jacobians.reshape(2, -1, 3, 4, 2).sum(1), atol=1e-9)


@pytest.mark.parametrize("function", [MMDLoss(), lambda X, Y: signature_kernel(X, Y).sum()])
def test_backward_frees_the_inputs(function, rng):
    X = 2 * make_leaf(draw_walks(rng, 4, 5))
    value, reference = function(X, draw_walks(rng, 4, 5)), weakref.ref(X)
    del X
    value.backward()
    assert reference() is None
