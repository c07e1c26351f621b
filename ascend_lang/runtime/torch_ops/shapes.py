"""A kernel's results for fake tensors, whose sizes may be symbols that must stay symbols."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from ascend_lang.host.arrays import numpy_dtype, torch_dtype
from ascend_lang.runtime.formulas import MEANINGS, NUM_CORES, Formula
from ascend_lang.runtime.parameters import KernelParameter, require_device
from ascend_lang.runtime.signature import KernelSignature

_ON_SYMBOLS = {
    **{op: MEANINGS[op] for op in ("add", "sub", "mul", "neg", "floor_div", "floor_mod", "cast")},
    "max": torch.sym_max,
    "min": torch.sym_min,
}


def fake_results(signature: KernelSignature, given: Mapping[KernelParameter, Any]) -> list[Any]:
    tensors = {p: value for p, value in given.items() if p.is_tensor and value is not None}
    values = {p.name: value for p, value in given.items() if not p.is_tensor}
    values[NUM_CORES.value] = signature.target.vector_cores
    axes, device = [], next((tensor.device for tensor in tensors.values()), "cpu")
    require_device(device, tensors)
    for param, tensor in tensors.items():
        param.check_dtype(numpy_dtype(tensor, param.name))
        if max(tensor.ndim, 1) != len(param.shape):
            raise ValueError(_mismatch(param, tensor))
        axes += [(param, *axis) for axis in zip(param.shape, tensor.shape or [1], strict=True)]
    for param, extent, size in sorted(axes, key=lambda axis: axis[1].op != "symbol"):
        _solve(*param.equation(extent, size), values)
    for param, tensor in tensors.items():
        for stride, step in zip(param.strides, tensor.stride(), strict=False):
            _solve(stride, step, values)
    for size in signature.sizes:
        values.setdefault(size.value, 0)  # only tensors that are None have it
    for param, extent, size in axes:
        torch._check_value(_value(extent, values) == size, lambda p=param: _mismatch(p, tensors[p]))
    return [
        torch.empty(
            [_value(extent, values) for extent in result.shape],
            dtype=torch_dtype(result.element),
            device=device,
        )
        for result in (signature.params[at] for at in signature.returned)
    ]


def _solve(formula: Formula, size: Any, values: dict[str, Any]) -> None:
    """Find the one unknown in `formula`, taking it to be linear."""
    unknowns = [symbol.value for symbol in formula.symbols if symbol.value not in values]
    if len(unknowns) == 1:
        at_1, at_2 = (_value(formula, values | {unknowns[0]: guess}) for guess in (1, 2))
        if at_2 != at_1:
            values[unknowns[0]] = 1 + (size - at_1) // (at_2 - at_1)


def _value(formula: Formula, values: Mapping[str, Any]) -> Any:
    if formula.op == "symbol":
        return values[formula.value]
    is_integer = all(each.element.is_integer for each in (formula, *formula.operands))
    if is_integer and formula.op in _ON_SYMBOLS:
        return _ON_SYMBOLS[formula.op](*(_value(each, values) for each in formula.operands))
    # Torch cannot follow the rest, so it compiles again for each value of their symbols.
    return formula.evaluate({s.value: guard_scalar(values[s.value]) for s in formula.symbols})


def _mismatch(param: KernelParameter, tensor: Any) -> str:
    wanted = ", ".join(map(str, param.shape)) + "," * (len(param.shape) == 1)
    return f"`{param.name}` must have shape ({wanted}), got {tuple(tensor.shape)}"
