"""A launch's dynamic sizes, from its arguments, and the shapes and block count that follow."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ascend_lang.hardware.dtypes import PAIRS
from ascend_lang.hardware.target import Target
from ascend_lang.host import arrays
from ascend_lang.host.arrays import Array, Strided, has_strides, strides_overlap
from ascend_lang.runtime.formulas import NUM_CORES, Formula
from ascend_lang.runtime.parameters import KernelParameter


class Sizes:
    """The values of a kernel's scalar parameters, dynamic sizes and cores, for one call.

    A tensor may be None. The sizes that no other tensor determines are then 0.
    """

    def __init__(
        self, arguments: Mapping[KernelParameter, Any], target: Target, known: Mapping[str, Any]
    ) -> None:
        self._values: dict[str, Any] = {NUM_CORES.value: target.vector_cores, **known}
        self._origins = {NUM_CORES.value: f" on {target.name}"}  # what gave each, for messages
        tensors, absent = {}, []
        for param, value in arguments.items():
            if value is None:
                absent += param.symbols
            elif param.is_tensor:
                tensors[param] = value
            else:
                self._values[param.name] = value
        self._take_shapes(tensors)
        for tensor, array in tensors.items():
            self.take_strides(tensor, array)
        for size in absent:
            self._values.setdefault(size.value, 0)

    def __getitem__(self, expr: Formula) -> int:
        for size in self._unknowns(expr):
            raise ValueError(f"no argument determines the size `{size}`; give {size}=...")
        return int(expr.evaluate(self._values))

    def value_of(self, symbol: Formula) -> Any:
        """That of a scalar parameter may be a float."""
        return self._values[symbol.value]

    def strides(self, tensor: KernelParameter) -> list[int]:
        return self._counts(tensor, "strides")

    def shape(self, tensor: KernelParameter) -> tuple[int, ...]:
        return tuple(self._counts(tensor, "shape"))

    def allocate(self, tensor: KernelParameter) -> Array:
        array = np.zeros(self.shape(tensor), tensor.element.numpy)
        self.take_strides(tensor, array)
        return array

    def _counts(self, tensor: KernelParameter, kind: str) -> list[int]:
        counts = [self[expr] for expr in getattr(tensor, kind)]
        if any(count < 0 for count in counts):
            raise ValueError(f"these arguments give `{tensor.name}` the {kind} {tuple(counts)}")
        return counts

    def _unknowns(self, expr: Formula) -> list[Formula]:
        return [size for size in expr.symbols if size.value not in self._values]

    def _take_shapes(self, tensors: Mapping[KernelParameter, Strided]) -> None:
        axes = []
        for tensor, array in tensors.items():
            if len(array.shape) != len(tensor.shape):
                raise self._mismatch(tensor, array)
            axes += [(tensor, *axis) for axis in zip(tensor.shape, array.shape, strict=True)]
        # Plain names first: `2 * n + m` can be solved only once `n` or `m` is known.
        for tensor, extent, given in sorted(axes, key=lambda a: a[1].op != "symbol"):
            self._solve(*tensor.equation(extent, given), tensor, "an axis")
        for tensor, extent, given in axes:
            if self._unknowns(extent) or self[extent] != given:
                raise self._mismatch(tensor, tensors[tensor])

    def take_strides(self, tensor: KernelParameter, array: Strided) -> None:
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

    def _can_be(self, expr: Formula, value: int) -> bool:
        if self._unknowns(expr):
            return value <= expr.element.highest
        return self[expr] == value

    def _solve(self, expr: Formula, value: int, tensor: KernelParameter, what: str) -> None:
        """Find the one unknown in `expr` from its value."""
        unknowns = self._unknowns(expr)
        if len(unknowns) != 1 or (found := self._solution(expr, unknowns[0], value)) is None:
            return
        size, element = unknowns[0].value, unknowns[0].element
        if found > element.highest:
            raise ValueError(
                f"`{tensor.name}` has {what} of {value}, so `{size}` would be {found}, which "
                f'does not fit {element}; declare it with `T.dynamic("{size}", "int64")`'
            )
        self._values[size], self._origins[size] = found, f" from `{tensor.name}`"

    def _solution(self, expr: Formula, size: Formula, value: int) -> int | None:
        """The only `size` that gives `expr` this value, if `expr` is linear around it."""
        if expr == size:
            return value

        def at(guess: int) -> int:
            return int(expr.evaluate({**self._values, size.value: guess}, checked=False))

        if not (slope := at(2) - at(1)) or (found := 1 + (value - at(1)) // slope) < 0:
            return None
        near = range(max(found - 1, 0), found + 2)
        return found if all(at(n) == value + (n - found) * slope for n in near) else None

    def _mismatch(self, tensor: KernelParameter, array: Strided) -> ValueError:
        wanted = ", ".join(map(str, tensor.shape)) + "," * (len(tensor.shape) == 1)
        known = [
            f"{size} = {self._values[size]}{self._origins.get(size, '')}"
            for size in dict.fromkeys(each.value for axis in tensor.shape for each in axis.symbols)
            if size in self._values
        ]
        context = f" with {' and '.join(known)}" if known else ""
        message = f"`{tensor.name}` must have shape ({wanted}){context}, got {array.shape}"
        return ValueError(message + "; a byte holds two values" * (tensor.element in PAIRS))
