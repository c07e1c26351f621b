"""Finds a launch's dynamic sizes from the shapes and strides of its arguments."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from tvm import ir, sym, tirx

from ascend_lang.arrays import Array
from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.ir.traverse import substitute, variables
from ascend_lang.tir_passes.ir.values import constant, element_type, known_int


class Sizes:
    """The values of a kernel's integer parameters and dynamic sizes, for one call.

    A tensor may be None. The sizes that no other tensor settles are then 0.
    """

    def __init__(self, arguments: Mapping[ir.Var, Any]) -> None:
        self._values: dict[ir.Var, ir.Expr] = {}
        self._origins: dict[ir.Var, str] = {}
        self._analyzer = sym.Analyzer()
        tensors, absent = {}, []
        for param, value in arguments.items():
            if value is None:
                absent += [*param.shape, *param.strides]
            elif tirx.is_buffer_var(param):
                tensors[param] = value
            else:
                self._values[param] = constant(value, element_type(param))
        self._take_shapes(tensors)
        for tensor, array in tensors.items():
            self._take_strides(tensor, array)
        for size in variables(absent):
            self._values.setdefault(size, constant(0, element_type(size)))

    def __getitem__(self, expr: ir.Expr) -> int:
        value = known_int(self._reduced(expr))
        if value is None:
            size = variables(self._reduced(expr))[0].name
            raise ValueError(f"no argument determines the size `{size}`; give {size}=...")
        return value

    def strides(self, tensor: ir.Var) -> list[int]:
        return [self[stride] for stride in tensor.strides]

    def shape(self, tensor: ir.Var) -> tuple[int, ...]:
        shape = tuple(self[extent] for extent in tensor.shape)
        if min(shape) < 0:
            raise ValueError(f"these arguments give `{tensor.name}` the shape {shape}")
        return shape

    def allocate(self, tensor: ir.Var) -> Array:
        array = np.zeros(self.shape(tensor), element_type(tensor).numpy)
        self._take_strides(tensor, array)
        return array

    def _reduced(self, expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, tirx.IntImm):
            return expr
        return self._analyzer.simplify(substitute(expr, self._values))

    def _take_shapes(self, tensors: Mapping[ir.Var, Array]) -> None:
        axes = []
        for tensor, array in tensors.items():
            if array.ndim != len(tensor.shape):
                raise self._mismatch(tensor, array)
            if max(array.shape) > S32.highest:
                raise ValueError(f"`{tensor.name}` has shape {array.shape}; an axis must fit int32")
            axes += [(tensor, *axis) for axis in zip(tensor.shape, array.shape, strict=True)]
        # Plain names first: they may be all that settles `2 * n + m`.
        for tensor, extent, given in sorted(axes, key=lambda a: not isinstance(a[1], ir.Var)):
            self._solve(extent, given, tensor)
        for tensor, extent, given in axes:
            if known_int(self._reduced(extent)) != given:
                raise self._mismatch(tensor, tensors[tensor])

    def _take_strides(self, tensor: ir.Var, array: Array) -> None:
        """Dynamic strides are the array's own where they fit, or else those of a packed copy."""
        if not tensor.strides:
            return
        own = [stride // array.itemsize for stride in array.strides]
        packed = [math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim)]
        declared = [known_int(self._reduced(stride)) for stride in tensor.strides]
        fits = all(
            0 < a <= S32.highest and b in (None, a) for a, b in zip(own, declared, strict=True)
        )
        for stride, given in zip(tensor.strides, own if fits else packed, strict=True):
            self._solve(stride, given, tensor)
        if not fits and _overlaps(array.shape, self.strides(tensor)):
            wanted = f"({', '.join(map(str, tensor.strides))})"
            raise ValueError(f"`{tensor.name}` must have strides {wanted}, got {tuple(own)}")

    def _solve(self, expr: ir.Expr, value: int, tensor: ir.Var) -> None:
        """Learn the one unknown in `expr`, if it is linear in it."""
        expr = self._reduced(expr)
        unknowns = variables(expr)
        terms = sym.detect_linear_equation(expr, unknowns) if len(unknowns) == 1 else []
        if len(terms) == 2 and (factor := known_int(terms[0])):
            size, rest = divmod(value - int(terms[1]), factor)
            if rest == 0 and size >= 0:
                self._values[unknowns[0]] = constant(size, element_type(unknowns[0]))
                self._origins[unknowns[0]] = f" from `{tensor.name}`"

    def _mismatch(self, tensor: ir.Var, array: Array) -> ValueError:
        wanted = ", ".join(map(str, tensor.shape)) + "," * (len(tensor.shape) == 1)
        known = [
            f"{size.name} = {self._values[size].value}{self._origins.get(size, '')}"
            for size in variables(list(tensor.shape))
            if size in self._values
        ]
        context = f" with {' and '.join(known)}" if known else ""
        return ValueError(f"`{tensor.name}` must have shape ({wanted}){context}, got {array.shape}")


def _overlaps(shape: tuple[int, ...], strides: list[int]) -> bool:
    """Whether two elements of this layout may share an address."""
    reach = 0
    for stride, extent in sorted(zip(strides, shape, strict=True)):
        if extent > 1 and stride <= reach:
            return 0 not in shape
        reach += max(extent - 1, 0) * stride
    return False
