"""The numba decorators that every compiled function of the package uses."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba


@functools.cache
def compute_source_digest(directory: Path) -> str:
    """Return a short hash of the code under a directory."""
    sources = [Path(__file__), *sorted(directory.rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile with numba, releasing the GIL and caching on disk. Takes numba's options."""
    if function is None:
        return functools.partial(compiled, **options)
    # numba's cache misses changes to a callee in another file. Its files are named after the
    # function, so the name carries a digest of the whole subpackage.
    directory = Path(function.__code__.co_filename).parent
    directory = next(
        (parent for parent in directory.parents if parent.parent == Path(__file__).parent),
        directory,
    )
    function.__qualname__ += "_" + compute_source_digest(directory)
    defaults: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**(defaults | options))(function)
    with contextlib.suppress(RuntimeError):  # no writable cache directory
        dispatcher.enable_caching()
    return dispatcher


def in_place(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a function that allocates nothing. Without reference counts, it compiles sooner."""
    return compiled(function, _nrt=False, **options)
