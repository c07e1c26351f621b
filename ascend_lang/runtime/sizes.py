"""A launch's dynamic sizes, from its arguments, and the shapes and block count that follow."""

import copy
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.hardware.target import Target
from ascend_lang.host import arrays
from ascend_lang.host.arrays import Array, has_strides, strides_overlap
from ascend_lang.language.base.literals import ON_NUMBERS
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.ops.maths import maths_name
from ascend_lang.tir_passes.ir.signature import NUM_CORES
from ascend_lang.tir_passes.ir.traverse import variables
from ascend_lang.tir_passes.ir.values import element_type, known_int

_FUNCTIONS: dict[str | None, Callable[[Any], Any]] = {
    "abs": abs,
    "neg": operator.neg,
    **{name: getattr(np, name) for name in ("floor", "ceil", "round", "trunc", "sqrt", "log2")},
}


class Sizes:
    """The values of a kernel's scalar parameters, dynamic sizes and cores, for one call.

    A tensor may be None. The sizes that no other tensor determines are then 0.
    """

    def __init__(self, arguments: Mapping[ir.Var, Any], target: Target) -> None:
        self._values: dict[ir.Var, Any] = {NUM_CORES: target.vector_cores}
        self._origins = {NUM_CORES: f" on {target.name}"}  # what gave each size, for messages
        tensors, absent = {}, []
        for param, value in arguments.items():
            if value is None:
                absent += [*param.shape, *param.strides]
            elif tirx.is_buffer_var(param):
                tensors[param] = value
            else:
                self._values[param] = value
        self._take_shapes(tensors)
        for tensor, array in tensors.items():
            self._take_strides(tensor, array)
        for size in variables(absent):
            self._values.setdefault(size, 0)

    def __getitem__(self, expr: ir.Expr) -> int:
        if (known := known_int(expr)) is not None:
            return known
        for size in self._unknowns(expr):
            raise ValueError(f"no argument determines the size `{size.name}`; give {size.name}=...")
        return int(_value_of(expr, self._values))

    def with_cores(self, cores: int) -> "Sizes":
        """The same sizes, on a device with another number of cores."""
        other = copy.copy(self)
        other._values = self._values | {NUM_CORES: cores}
        return other

    def strides(self, tensor: ir.Var) -> list[int]:
        return self._counts(tensor, "strides")

    def shape(self, tensor: ir.Var) -> tuple[int, ...]:
        return tuple(self._counts(tensor, "shape"))

    def allocate(self, tensor: ir.Var) -> Array:
        array = np.zeros(self.shape(tensor), element_type(tensor).numpy)
        self._take_strides(tensor, array)
        return array

    def _counts(self, tensor: ir.Var, kind: str) -> list[int]:
        counts = [self[expr] for expr in getattr(tensor, kind)]
        if any(count < 0 for count in counts):
            raise ValueError(f"these arguments give `{tensor.name}` the {kind} {tuple(counts)}")
        return counts

    def _unknowns(self, expr: ir.Expr) -> list[ir.Var]:
        mentioned = [] if isinstance(expr, tirx.IntImm) else variables(expr)
        return [size for size in mentioned if size not in self._values]

    def _take_shapes(self, tensors: Mapping[ir.Var, Array]) -> None:
        axes = []
        for tensor, array in tensors.items():
            if array.ndim != len(tensor.shape):
                raise self._mismatch(tensor, array)
            axes += [(tensor, *axis) for axis in zip(tensor.shape, array.shape, strict=True)]
        # Plain names first: `2 * n + m` can be solved only once `n` or `m` is known.
        for tensor, extent, given in sorted(axes, key=lambda a: not isinstance(a[1], ir.Var)):
            self._solve(extent, given, tensor, "an axis")
        for tensor, extent, given in axes:
            if self._unknowns(extent) or self[extent] != given:
                raise self._mismatch(tensor, tensors[tensor])

    def _take_strides(self, tensor: ir.Var, array: Array) -> None:
        """Dynamic strides are the array's own where they fit, or else those of a packed copy."""
        if not tensor.strides:
            return
        own = [step // array.itemsize for step in array.strides]
        fits = not arrays.overlaps_itself(array) and all(
            step > 0 and step % array.itemsize == 0 and self._can_be(stride, step // array.itemsize)
            for stride, step in zip(tensor.strides, array.strides, strict=True)
        )
        chosen = own if fits else arrays.packed_strides(array.shape)
        for stride, given in zip(tensor.strides, chosen, strict=True):
            self._solve(stride, given, tensor, "a stride")
        steps = [stride * array.itemsize for stride in self.strides(tensor)]
        if strides_overlap(array.shape, steps, array.itemsize) and not has_strides(array, steps):
            wanted = f"({', '.join(map(str, tensor.strides))})"
            raise ValueError(f"`{tensor.name}` must have strides {wanted}, got {tuple(own)}")

    def _can_be(self, expr: ir.Expr, value: int) -> bool:
        if self._unknowns(expr):
            return value <= element_type(expr).highest
        return self[expr] == value

    def _solve(self, expr: ir.Expr, value: int, tensor: ir.Var, what: str) -> None:
        """Find the one unknown in `expr` from its value."""
        unknowns = self._unknowns(expr)
        if len(unknowns) != 1 or (found := self._solution(expr, unknowns[0], value)) is None:
            return
        (size,), element = unknowns, element_type(unknowns[0])
        if found > element.highest:
            raise ValueError(
                f"`{tensor.name}` has {what} of {value}, so `{size.name}` would be {found}, which "
                f'does not fit {element}; declare it with `T.dynamic("{size.name}", "int64")`'
            )
        self._values[size], self._origins[size] = found, f" from `{tensor.name}`"

    def _solution(self, expr: ir.Expr, size: ir.Var, value: int) -> int | None:
        """The only `size` that gives `expr` this value, if `expr` is linear around it."""
        if isinstance(expr, ir.Var):
            return value

        def at(guess: int) -> int:
            return int(_value_of(expr, {**self._values, size: guess}, checked=False))

        if not (slope := at(2) - at(1)) or (found := 1 + (value - at(1)) // slope) < 0:
            return None
        near = range(max(found - 1, 0), found + 2)
        return found if all(at(n) == value + (n - found) * slope for n in near) else None

    def _mismatch(self, tensor: ir.Var, array: Array) -> ValueError:
        wanted = ", ".join(map(str, tensor.shape)) + "," * (len(tensor.shape) == 1)
        known = [
            f"{size.name} = {self._values[size]}{self._origins.get(size, '')}"
            for size in variables(list(tensor.shape))
            if size in self._values
        ]
        context = f" with {' and '.join(known)}" if known else ""
        return ValueError(f"`{tensor.name}` must have shape ({wanted}){context}, got {array.shape}")


def _value_of(expr: ir.Expr, values: Mapping[ir.Var, Any], checked: bool = True) -> Any:
    """The value that the kernel would compute. Where that wraps, or has none, a `ValueError`.

    Unless `checked`, integers have no limits.
    """
    return _evaluate(expr, tuple(values[var] for var in variables(expr)), checked)


@memoised
def _evaluate(expr: ir.Expr, numbers: tuple[Any, ...], checked: bool) -> Any:
    values = dict(zip(variables(expr), numbers, strict=True))

    def value_of(node: ir.Expr) -> Any:
        element, value = element_type(node), unrounded(node)
        if element.is_float:
            return element.numpy.type(value)
        if element is BOOL:
            return bool(value)
        if checked and not element.lowest <= int(value) <= element.highest:
            hint = '; declare its sizes with `T.dynamic(name, "int64")`' * (not element.is_wide)
            raise OverflowError(f"`{node}` is {int(value)}, which does not fit {element}{hint}")
        return int(value)

    def unrounded(node: Any) -> Any:
        match node:
            case ir.Var():
                return values[node]
            case tirx.IntImm() | tirx.FloatImm():
                return node.value
            case tirx.Cast():
                return value_of(node.value)
            case tirx.Select():
                return value_of(node.true_value if value_of(node.condition) else node.false_value)
            case tirx.And():
                return value_of(node.a) and value_of(node.b)
            case tirx.Or():
                return value_of(node.a) or value_of(node.b)
            case tirx.Not():
                return not value_of(node.a)
            case tirx.BitwiseNot():
                element = element_type(node)
                return element.lowest + element.highest - value_of(node.a)
        if type(node) in ON_NUMBERS:
            return ON_NUMBERS[type(node)](value_of(node.a), value_of(node.b))
        if (function := _FUNCTIONS.get(maths_name(node))) is None:
            raise ValueError(f"`{node}` is computed only inside a kernel; pass its value instead")
        return function(value_of(node.args[0]))

    try:
        with np.errstate(all="ignore"):
            return value_of(expr)
    except (ArithmeticError, ValueError) as error:
        raise ValueError(f"cannot work out `{expr}` for these arguments: {error}") from None
