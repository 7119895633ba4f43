import contextlib
import os
import shutil
import sys

# Must precede the import of scipy, or scikit-learn skips its array API check.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ["MPLBACKEND"] = "Agg"
# The CUDA kernels run on the CPU, in tests/emulator.py, unless this asks for a real device.
ON_GPU = os.environ.get("SKSIG_TEST_GPU") == "1"

import numpy as np
import pytest

from sksig._solver import BackendError, StaticKernelSpec, check_backend
from tests.emulator import COMPILER, Emulator

with contextlib.suppress(ImportError):  # .ci/gpu runs where only pytest may be installed
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=25,
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def require(backend):
    try:
        check_backend(backend, StaticKernelSpec("rbf"))
    except BackendError as error:
        if ON_GPU and backend == "cuda":
            raise
        pytest.skip(str(error))
    return backend


# KeOps' build folder does not bear two processes at once, so its tests share one worker.
@pytest.fixture(
    params=["cpu", pytest.param("keops", marks=pytest.mark.xdist_group("keops")), "cuda"]
)
def backend(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else require(request.param)


@pytest.fixture(params=[pytest.param("keops", marks=pytest.mark.xdist_group("keops"))])
def keops(request):
    return require(request.param)


@pytest.fixture
def emulator(monkeypatch):
    if shutil.which(COMPILER) is None:
        pytest.skip("Running CUDA C on the CPU needs a C++ compiler.")
    monkeypatch.setitem(sys.modules, "cupy", stand_in := Emulator())
    return stand_in


@pytest.fixture
def cuda(request):
    if not ON_GPU:
        request.getfixturevalue("emulator")
    return require("cuda")
