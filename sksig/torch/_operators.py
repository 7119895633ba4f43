"""The torch operators. ``torch.compile`` treats each as opaque, and ``vmap`` loops over it."""

import functools
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..kernels import signature_kernel
from ..kernels._gradients import Loss, compute_gram_gradients, make_plain_kernel
from ._arrays import ArrayConverter, encode_gradients, find_result_options

#: The keywords of ``signature_kernel``, in the order in which the Gram operators take them.
GRAM_OPTIONS = {
    "static_kernel": "str",
    "gamma": "float",
    "add_time": "bool",
    "normalize": "bool",
    "tol": "float",
    "backend": "str",
    "n_jobs": "int?",
    "verbose": "int",
}
_GRAM_OPTIONS = ", ".join(f"{kind} {name}" for name, kind in GRAM_OPTIONS.items())
_COLLECTIONS = "Tensor[] x, Tensor[] y, int x_encoding, int y_encoding"

# An operator cannot take a Python object, so a loss is passed as a key of this table.
_losses = weakref.WeakValueDictionary[int, Loss]()
_loss_keys = itertools.count()


def register_loss(loss: Loss) -> int:
    """Return the key by which ``sksig::loss`` finds ``loss``, for as long as it is alive."""
    key = next(_loss_keys)
    _losses[key] = loss
    return key


def _compute_gram(
    x: list[Tensor],
    y: list[Tensor],
    x_encoding: int,
    y_encoding: int,
    n_rows: int,
    n_columns: int,
    *option_values: Any,
) -> list[Tensor]:
    options = dict(zip(GRAM_OPTIONS, option_values, strict=True))
    converter = ArrayConverter([*x, *y], options["backend"])
    with converter.share_stream():
        X, Y = (
            converter.decode_collection(x_encoding, x),
            converter.decode_collection(y_encoding, y),
        )
        return [converter.to_value(signature_kernel(X, Y, **options))]


def _allocate_gram(
    x: list[Tensor], y: list[Tensor], _x: int, _y: int, n_rows: int, n_columns: int, *options: Any
) -> list[Tensor]:
    dtype, device = find_result_options([*x, *y])
    return [torch.empty(n_rows, n_columns, dtype=dtype, device=device)]


def _compute_gram_gradients(
    x: list[Tensor],
    y: list[Tensor],
    x_encoding: int,
    y_encoding: int,
    requires_grad: Sequence[bool],
    weights: Tensor,
    *option_values: Any,
) -> list[Tensor]:
    kernel = make_plain_kernel(**dict(zip(GRAM_OPTIONS, option_values, strict=True)))
    converter = ArrayConverter([*x, *y], kernel.solver.backend)
    with converter.share_stream():
        X, Y = (
            converter.decode_collection(x_encoding, x),
            converter.decode_collection(y_encoding, y),
        )
        gradients = compute_gram_gradients(kernel, X, Y, converter.to_array(weights), requires_grad)
        return encode_gradients(gradients, (x, y))


def _allocate_gradients(
    x: list[Tensor], y: list[Tensor], _x: int, _y: int, requires_grad: Sequence[bool], *rest: Any
) -> list[Tensor]:
    tensors = itertools.chain.from_iterable(itertools.compress((x, y), requires_grad))
    return [tensor.new_empty(tensor.shape) for tensor in tensors]


def _compute_loss(
    x: list[Tensor],
    y: list[Tensor],
    x_encoding: int,
    y_encoding: int,
    requires_grad: Sequence[bool],
    key: int,
) -> list[Tensor]:
    """The weights of a loss are known beforehand, so one sweep gives its value and gradients."""
    loss = _losses[key]
    converter = ArrayConverter([*x, *y], loss.backend)
    with converter.share_stream():
        X, Y = (
            converter.decode_collection(x_encoding, x),
            converter.decode_collection(y_encoding, y),
        )
        value, gradients = loss.evaluate(X, Y, requires_grad, converter.range_dtype)
        return [converter.to_value(value), *encode_gradients(gradients, (x, y))]


def _allocate_loss(x: list[Tensor], y: list[Tensor], *arguments: Any) -> list[Tensor]:
    dtype, device = find_result_options([*x, *y])
    return [torch.empty((), dtype=dtype, device=device), *_allocate_gradients(x, y, *arguments)]


def _select_batch_entry(argument: Any, dimension: Any, index: int) -> Any:
    if isinstance(dimension, list | tuple):
        return [_select_batch_entry(*pair, index) for pair in zip(argument, dimension, strict=True)]
    return argument if dimension is None else argument.select(dimension, index)


def _loop_over_batch(
    name: str, info: Any, dimensions: Any, *arguments: Any
) -> tuple[list[Tensor], list[int]]:
    operator = getattr(torch.ops.sksig, name)
    results = [
        operator(*_select_batch_entry(arguments, dimensions, index))
        for index in range(info.batch_size)
    ]
    return [torch.stack(outputs) for outputs in zip(*results, strict=True)], [0] * len(results[0])


def _define_operator(
    name: str,
    parameters: str,
    compute: Callable[..., list[Tensor]],
    allocate: Callable[..., list[Tensor]],
) -> None:
    qualified_name = f"sksig::{name}"
    # Choosing a scheme synchronises with the device, which a CUDA graph cannot record.
    tags = (torch.Tag.cudagraph_unsafe,)
    torch.library.define(qualified_name, f"({_COLLECTIONS}, {parameters}) -> Tensor[]", tags=tags)
    torch.library.impl(qualified_name, "default", torch.compiler.disable(compute))
    torch.library.register_fake(qualified_name, allocate)
    torch.library.register_vmap(qualified_name, functools.partial(_loop_over_batch, name))


_define_operator(
    "gram", f"SymInt n_rows, SymInt n_columns, {_GRAM_OPTIONS}", _compute_gram, _allocate_gram
)
_define_operator(
    "gram_gradients",
    f"bool[] requires_grad, Tensor weights, {_GRAM_OPTIONS}",
    _compute_gram_gradients,
    _allocate_gradients,
)
_define_operator("loss", "bool[] requires_grad, int key", _compute_loss, _allocate_loss)
