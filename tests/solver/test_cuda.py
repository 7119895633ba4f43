import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksig import DistributionKernelRidge, SignatureKernel, signature_kernel
from sksig._solver import PROFILE_NAMES, KernelOverflowError, Solver, StaticKernelSpec
from sksig._solver.cuda import backend, source, sweep
from sksig._solver.cuda.source import PrefixOutput, SweepVariant
from sksig._solver.scheme import MOMENTS
from support import reference
from support.families import brownian


def prepare_paths(solver, X, **options):
    lengths = np.array([len(x) for x in X])
    durations = np.repeat(2 / lengths, lengths) if solver.accumulate else None
    offsets = np.cumsum([0, *lengths])
    return solver.prepare_paths(np.concatenate(X), offsets, durations=durations, **options)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_wide_ragged_paths(cuda, kernel, rng):
    X = [brownian(rng, n, 19) for n in (3, 1, 12, 21, 9)]
    values = signature_kernel(X, X[:3], static_kernel=kernel, backend=cuda)
    assert reference.relative_error(values, X, X[:3], kernel) < 1e-6


def test_long_pairs_advance_as_a_wavefront(cuda, rng):
    X, Y = [brownian(rng, 1100, 2)], [brownian(rng, n, 2) for n in (20, 300)]
    for pair in (X, Y), (Y, X):
        assert_allclose(signature_kernel(*pair, backend=cuda), signature_kernel(*pair), atol=2e-6)


@pytest.mark.parametrize("normalize", [False, True])
def test_blocks_patches_and_schemes(cuda, normalize, rng, monkeypatch):
    monkeypatch.setattr(backend, "BLOCK_ENTRIES", 40**2)
    X = [brownian(rng, n, 2) / n for n in rng.integers(1, 12, 90)]
    cpu, device = (Solver(StaticKernelSpec("rbf"), 1e-7, normalize, name) for name in ("cpu", cuda))
    prepared = prepare_paths(device, X)
    expected, subset = cpu.compute_gram(prepared, prepared), prepared.take(np.array([70, 3, 20]))
    assert_allclose(device.compute_gram(prepared, prepared, symmetric=True), expected, atol=1e-6)
    assert_allclose(device.compute_gram(subset, prepared), expected[subset.indices], atol=1e-6)
    assert_allclose(
        device.compute_row_sums(prepared, subset),
        expected[:, subset.indices].sum(axis=1),
        rtol=1e-6,
    )
    assert_allclose(
        device.compute_sum_and_trace(prepared, prepared),
        (expected.sum(), expected.trace()),
        rtol=1e-6,
    )


@pytest.mark.parametrize("accumulate", [False, True])
def test_prefixes(cuda, accumulate, rng):
    X = np.stack([brownian(rng, 45, 2) for _ in range(3)])
    X[0, 20:] += 2
    grams = []
    for name in "cpu", cuda:
        solver = Solver(StaticKernelSpec("rbf"), 1e-7, True, name, accumulate=accumulate)
        prepared = prepare_paths(solver, X, prefixes=True)
        grams.append(
            solver.compute_prefix_grams(prepared, prepared, 45 + accumulate, symmetric=True)
        )
    assert_allclose(*grams, atol=2e-7)


def test_values_past_float64(cuda):
    X = [[0.0, 400.0], [0.0, 420.0]]
    expected = signature_kernel(X, normalize=True)
    assert_allclose(signature_kernel(X, normalize=True, backend=cuda), expected, atol=2e-6)
    with pytest.raises(KernelOverflowError):
        signature_kernel(X, backend=cuda)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_loose_tolerance_is_met_in_float32(emulator, kernel, rng):
    X = [brownian(rng, n, 2) for n in (30, 9, 21)]
    values = signature_kernel(X, static_kernel=kernel, tol=1e-3, backend="cuda")
    assert reference.relative_error(values, X, X, kernel) < 1e-3
    assert "typedef float real" in emulator.launches[-1].source


def test_workspace_stays_within_the_free_memory(emulator, rng, monkeypatch):
    monkeypatch.setattr(sweep, "_UNCHECKED_BYTES", 0)
    X = [brownian(rng, 60, 2) for _ in range(8)]
    emulator.free_bytes = 2**16
    assert_allclose(signature_kernel(X, backend="cuda"), signature_kernel(X), atol=1e-5)
    assert max(emulator.allocations) <= 2**15
    emulator.free_bytes = 100
    with pytest.raises(MemoryError, match="GB of GPU memory"):
        signature_kernel(X, backend="cuda")


def test_auto_keeps_host_arrays_on_the_cpu(emulator, rng):
    signature_kernel([brownian(rng, 60, 2)] * 40)
    assert not emulator.launches


def test_worker_threads_use_the_callers_device(emulator, rng, monkeypatch):
    monkeypatch.setattr(backend, "BLOCK_ENTRIES", 4)
    bags = [[brownian(rng, 5, 2) for _ in range(4)] for _ in range(3)]
    model = DistributionKernelRidge(
        order=1, path_kernel=SignatureKernel(scale=1.0), backend="cuda", n_jobs=2
    )
    with emulator.cuda.Device(1):
        signature_kernel(bags[0], backend="cuda", n_jobs=2)
        model.fit(bags, [0.0, 1.0, 2.0])
    assert {launch.device_id for launch in emulator.launches} == {1}


def check_no_stack_frame(code, architecture):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    options = [f"-arch={architecture}".encode(), b"--std=c++17", b"--ptxas-options=-v"]
    _, program = nvrtc.nvrtcCreateProgram(code.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    nvrtc.nvrtcGetProgramLog(program, log := b" " * nvrtc.nvrtcGetProgramLogSize(program)[1])
    assert status == 0, log
    assert log.count(b" 0 bytes stack frame") == code.count("__global__"), log


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_auxiliary_kernels_compile_with_no_stack_frame(architecture):
    static = StaticKernelSpec("matern52")
    check_no_stack_frame(source.write_measure_source(static), architecture)
    check_no_stack_frame(source.write_pack_source(static.form, "float32"), architecture)
    check_no_stack_frame(source.write_affine_source("float32"), architecture)


@pytest.mark.parametrize("adjoint", [False, True])
@pytest.mark.parametrize("scheme_index", range(len(MOMENTS)))
def test_sweeps_compile_with_no_stack_frame(scheme_index, adjoint):
    """Each scheme takes other settings. ``benchmarks.solver.cuda_registers`` compiles them all."""
    kernel = PROFILE_NAMES[(scheme_index + 3 * adjoint) % len(PROFILE_NAMES)]
    is_odd, is_float32 = bool(scheme_index % 2), scheme_index in (0, 1, 3)
    variant = SweepVariant(
        StaticKernelSpec(kernel, accumulate=scheme_index == 2),
        scheme_index,
        "float32" if is_float32 else "float64",
        wide=is_odd,
        rescale=not is_float32,
        prefixes=PrefixOutput(0 if adjoint else scheme_index % 3),
        adjoint=adjoint,
    )
    check_no_stack_frame(
        source.write_sweep_source(variant), "sm_80" if is_odd == adjoint else "sm_90"
    )
