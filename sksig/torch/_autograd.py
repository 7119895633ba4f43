"""Derivatives of the operators, as functions that ``torch.func`` can transform."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..kernels._gradients import NO_SECOND_DERIVATIVE
from . import _operators  # noqa: F401 (it defines torch.ops.sksig)


class Encoding(NamedTuple):
    """How a flat list of tensors makes up two collections."""

    x_count: int
    x_encoding: int
    y_encoding: int

    def list_arguments(self, tensors: Sequence[Tensor]) -> tuple[Any, ...]:
        """Return the arguments with which every operator begins."""
        x, y = tensors[: self.x_count], tensors[self.x_count :]
        return list(x), list(y), self.x_encoding, self.y_encoding

    def combine_flags(self, flags: Sequence[bool]) -> list[bool]:
        """Tell for each collection whether any of its tensors has its flag set."""
        return [any(flags[: self.x_count]), any(flags[self.x_count :])]

    def distribute_gradients(
        self, gradients: Sequence[Tensor], requires_grad: Sequence[bool], tensors: Sequence[Tensor]
    ) -> list[Tensor | None]:
        """Return an entry for each tensor, from the gradients of the flagged collections."""
        if torch.is_grad_enabled():
            gradients = _FirstDerivative.apply(len(gradients), *gradients, *tensors)
        results: list[Tensor | None] = [] if requires_grad[0] else [None] * self.x_count
        results += gradients
        return results + [None] * (len(tensors) - len(results))


class _FirstDerivative(torch.autograd.Function):
    """Ties gradients to the paths, so that a second derivative fails instead of being zero."""

    generate_vmap_rule = True

    @staticmethod
    def forward(n_gradients: int, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(gradient.clone() for gradient in tensors[:n_gradients])

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *adjoints: Tensor) -> None:
        raise NotImplementedError(NO_SECOND_DERIVATIVE)


class GramFunction(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(
        encoding: Encoding, shape: tuple[int, int], options: tuple[Any, ...], *tensors: Tensor
    ) -> Tensor:
        return torch.ops.sksig.gram(*encoding.list_arguments(tensors), *shape, *options)[0]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.encoding, _, ctx.options, *tensors = inputs
        ctx.save_for_backward(*tensors)

    @staticmethod
    def backward(ctx: Any, *adjoints: Tensor) -> tuple[Tensor | None, ...]:
        encoding, tensors = ctx.encoding, ctx.saved_tensors
        requires_grad = encoding.combine_flags(ctx.needs_input_grad[3:])
        arguments = encoding.list_arguments([tensor.detach() for tensor in tensors])
        gradients = torch.ops.sksig.gram_gradients(
            *arguments, requires_grad, adjoints[0].detach(), *ctx.options
        )
        return None, None, None, *encoding.distribute_gradients(gradients, requires_grad, tensors)


class LossFunction(torch.autograd.Function):
    """Returns the loss, and then the gradients that ``backward`` will scale."""

    generate_vmap_rule = True

    @staticmethod
    def forward(
        encoding: Encoding, requires_grad: tuple[bool, ...], key: int, *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        return tuple(torch.ops.sksig.loss(*encoding.list_arguments(tensors), requires_grad, key))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.encoding, ctx.has_gradients, ctx.key, *tensors = inputs
        ctx.n_tensors = len(tensors)
        ctx.mark_non_differentiable(*output[1:])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors, *output[1:])

    @staticmethod
    def backward(ctx: Any, *adjoints: Tensor) -> tuple[Tensor | None, ...]:
        encoding, saved = ctx.encoding, ctx.saved_tensors
        tensors, gradients = saved[: ctx.n_tensors], saved[ctx.n_tensors :]
        if adjoints[0] is None:
            return (None,) * (3 + len(tensors))
        requires_grad = encoding.combine_flags(ctx.needs_input_grad[3:])
        if requires_grad != list(
            ctx.has_gradients
        ):  # vmap hides requires_grad from the forward pass
            arguments = encoding.list_arguments([tensor.detach() for tensor in tensors])
            gradients = torch.ops.sksig.loss(*arguments, requires_grad, ctx.key)[1:]
        gradients = [gradient * adjoints[0].to(gradient.device) for gradient in gradients]
        return None, None, None, *encoding.distribute_gradients(gradients, requires_grad, tensors)
