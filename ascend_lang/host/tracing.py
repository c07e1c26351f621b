"""Tells when PyTorch follows a call, and so must be told of it. torch is never imported."""

import sys
from collections.abc import Collection
from typing import Any


def is_dynamo_tracing() -> bool:
    """Whether `torch.compile` is reading the caller's code, in place of running it."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


def is_traced(arguments: Collection[Any]) -> bool:
    """Whether a compiler or a tracer is recording what is done to these, or they have no data."""
    if (torch := sys.modules.get("torch")) is None:
        return False
    if torch.compiler.is_dynamo_compiling():
        return True
    is_recorded = torch._C._is_tracing() or torch._C._len_torch_dispatch_stack()
    plain = torch.Tensor.__torch_dispatch__
    for each in arguments:
        if isinstance(each, torch.Tensor) and (
            is_recorded or each.is_meta or type(each).__torch_dispatch__ is not plain
        ):
            return True
    return False


def needs_grad(arguments: Collection[Any]) -> bool:
    """Whether autograd is following one of these."""
    for each in arguments:
        if getattr(each, "requires_grad", False):
            return bool(sys.modules["torch"].is_grad_enabled())
    return False
