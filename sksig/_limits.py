"""The limits on input size. ``doc/limits.rst`` lists them for users."""

import os
from pathlib import Path

import psutil

#: Points in one path given to the signature kernel.
MAX_STEPS = 200_000
#: Extra steps that subdividing may add to one path, beyond doubling it.
MAX_ADDED_STEPS = 6_000
#: Channels in one path.
MAX_CHANNELS = 100_000
#: Levels of an explicit signature.
MAX_SIGNATURE_DEPTH = 100
#: Order of an MMD.
MAX_ORDER = 100
#: Permutations in one test.
MAX_PERMUTATIONS = 10_000_000
#: Exercise dates in a simulated stopping problem.
MAX_STOPPING_DATES = 1_000
#: Bodies in the spring simulator, whose box has no room for more.
MAX_BODIES = 10
#: Fewest samples in a test of independence.
MIN_TEST_SAMPLES = 10
#: Distinct labels in one variable of such a test, or in a covariate. Each takes a channel.
MAX_LABELS = 200
#: Tests at one depth of a skeleton search.
MAX_SKELETON_TESTS = 2_000_000
#: Steps in one series given to an ARMA fit or a linear rule of time's direction.
MAX_SERIES_STEPS = 1_000_000
#: Channels in one series given to the linear rule of time's direction, whose time is quadratic.
MAX_SERIES_CHANNELS = 100
#: Each of an ARMA model's two orders, and the lags of a direction rule.
MAX_LAGS = 30
#: Points in one HSIC between scalars, whose time is quadratic.
MAX_HSIC_POINTS = 200_000


def _read_cgroup_limits(root: Path = Path("/")) -> list[int]:
    """Return the memory limits of this process's control group and of those above it."""
    cgroup_file = root / "proc/self/cgroup"
    files = []
    for line in cgroup_file.read_text().splitlines() if cgroup_file.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):  # the second version of cgroups, and the first
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            directory = Path(group.lstrip("/"))
            files += [
                root / "sys/fs/cgroup" / controllers / g / name
                for g in (directory, *directory.parents)
            ]
    texts = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(text) for text in texts if text.isdigit()]


def get_memory_limit() -> int:
    """Return the bytes that one job may plan to hold."""
    limit = min([int(psutil.virtual_memory().total), *_read_cgroup_limits()])
    if hasattr(psutil, "RLIMIT_AS"):
        address_space = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            limit = min(limit, address_space)
    return int(0.8 * limit)


class TooLargeError(MemoryError, ValueError):
    """The job needs more memory than the machine has."""


def check_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Reject a job that cannot fit, before any of it is allocated."""
    if n_bytes > 1e8 and n_bytes > (limit := get_memory_limit()):
        raise TooLargeError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and {limit / 1e9:,.1f} GB "
            f"can be used. {remedy}"
        )


def check_test_count(n_tests: int, depth: int) -> None:
    """Reject a depth of a skeleton search that would run for hours."""
    if n_tests > MAX_SKELETON_TESTS:
        remedy = f"Set max_depth={depth - 1}, lower alpha," if depth else "Use fewer variables,"
        raise ValueError(
            f"Conditioning on {depth} variable(s) calls for up to {n_tests:,} tests, past the "
            f"limit of {MAX_SKELETON_TESTS:,}. {remedy} or forbid edges."
        )
