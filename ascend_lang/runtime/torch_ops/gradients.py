"""Autograd cannot see into a kernel. These make a gradient that would be lost an error."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ascend_lang.runtime.parameters import KernelParameter
from ascend_lang.runtime.signature import KernelSignature

_libraries: list[Any] = []  # a library's registrations end with it


def check_in_place(signature: KernelSignature, given: Mapping[KernelParameter, Any]) -> None:
    """Refuse a call that writes floats into given tensors while autograd follows an argument."""
    followed = [p for p, value in given.items() if getattr(value, "requires_grad", False)]
    written = [p for p in given if p.is_written]
    if torch.is_grad_enabled() and followed and written and _gives_floats(signature, written):
        blamed = next((param for param in followed if param.is_written), followed[0])
        raise ValueError(
            f"`{blamed.name}` requires grad, but {signature.name} writes `{written[0].name}` in "
            "place, which autograd cannot follow; call it under `torch.no_grad()`, or in a "
            "`torch.autograd.Function`"
        )


def refuse_forward_mode(signature: KernelSignature) -> None:
    """Torch would take an operator's derivative to be 0."""
    is_on = torch.autograd.forward_ad._current_level >= 0 and torch._C._is_fwd_grad_enabled()
    if is_on and _gives_floats(signature, [p for p in signature.params if p.is_written]):
        raise NotImplementedError(
            f"forward-mode autograd cannot follow the kernel {signature.name}; call it in a "
            "`torch.autograd.Function` that has a `jvp`"
        )


def _gives_floats(signature: KernelSignature, written: Sequence[KernelParameter]) -> bool:
    results = [signature.params[at] for at in signature.returned]
    return any(param.element.is_float for param in (*written, *results))


def call_without_backward(
    signature: KernelSignature,
    args: Sequence[Any],
    named: Mapping[str, Any],
    run: Callable[[], Any],
) -> Any:
    """Run a bare kernel. Its results require grad, and a backward pass through them fails."""
    given = signature.arguments(args, named)
    check_in_place(signature, given)
    followed = [value for value in given.values() if getattr(value, "requires_grad", False)]
    return _NoBackward.apply(run, signature.name, *followed)


class _NoBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, run: Callable[[], Any], kernel_name: str, *_: Any) -> Any:
        ctx.kernel_name = kernel_name
        return run()

    @staticmethod
    def backward(ctx: Any, *_: Any) -> None:
        raise _no_backward(ctx.kernel_name)


def _no_backward(kernel_name: str) -> RuntimeError:
    return RuntimeError(
        f"the kernel {kernel_name} has no backward, but one of its inputs requires grad; make "
        "`op = kernel.torch_op(name)` and call `op.register_autograd(...)`, or detach that input"
    )


def refuse_before_writing(
    name: str,
    signature: KernelSignature,
    bind: Callable[[Sequence[Any], Mapping[str, Any]], Mapping[KernelParameter, Any]],
) -> None:
    """For an operator that writes its arguments. Torch would leave them with no history."""
    space, short_name = name.split("::")
    op, library = (
        getattr(getattr(torch.ops, space), short_name),
        torch.library.Library(space, "IMPL"),
    )

    def checked(*args: Any, **named: Any) -> Any:
        check_in_place(signature, bind(args, named))
        with torch._C._AutoDispatchBelowAutograd():
            return op(*args, **named)

    for key in ("AutogradCPU", "AutogradPrivateUse1"):  # the second is the NPU
        library.impl(short_name, checked, key)
    _libraries.append(library)


def refuse_in_backward(op: Any, kernel_name: str) -> None:
    """Until the user registers a formula. A model that never calls `backward` runs as it is."""

    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any, **_: Any) -> None:
        ctx.layouts = [(x.shape, x.dtype) if torch.is_tensor(x) else None for x in inputs]

    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        given = [grad for grad in grads if grad is not None]
        return tuple(
            _no_gradient(given, *layout, kernel_name) if is_needed else None
            for layout, is_needed in zip(ctx.layouts, ctx.needs_input_grad, strict=False)
        )

    op.register_autograd(backward, setup_context=setup_context)


# An operator, so that `torch.compile` can trace a backward pass that fails only if it runs.
@torch.library.custom_op("ascend_lang::no_gradient", mutates_args=())
def _no_gradient(
    grads: list[torch.Tensor], shape: list[int], dtype: torch.dtype, kernel_name: str
) -> torch.Tensor:
    raise _no_backward(kernel_name)


@_no_gradient.register_fake
def _fake_gradient(grads: Any, shape: Any, dtype: Any, kernel_name: str) -> Any:
    return grads[0].new_empty(shape, dtype=dtype)
