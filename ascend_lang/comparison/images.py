"""Copies of a launch's GM, which go to the device and come back to be compared."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascend_lang.comparison.device_side import Place
from ascend_lang.comparison.entries import NotComparable
from ascend_lang.device.tolerance import Tolerance, distances
from ascend_lang.emulator.arguments import TensorArgument, native
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.layout import GmLayout
from ascend_lang.emulator.values import POISON
from ascend_lang.hardware.dtypes import ALL_TYPES, E2M1X2, E8M0, U8, ElementType
from ascend_lang.host.arrays import Array, bytes_from
from ascend_lang.testing import difference_report

_MOST_GAP_BYTES = 1 << 30  # gaps are copied too, and a small view may reach across a huge array


class Images:
    def __init__(self, function: tree.Function, arguments: Sequence[Any]) -> None:
        """Make this before the emulator runs, since it copies the inputs."""
        numbers: dict[int, int] = {}
        self.places: dict[TensorArgument, Place] = {}
        placed = GmLayout(arguments, (), may_hold_flags=False).placed
        for tensor, buffer in placed:
            if tensor.span - tensor.array.nbytes > _MOST_GAP_BYTES:
                raise NotComparable("a tensor has over 1 GiB of gaps between its elements")
            image = numbers.setdefault(id(buffer.allocation), len(numbers))
            self.places[tensor] = Place(image, buffer.start, buffer.end)
        self._elements = {
            value: _element(parameter.type, value)
            for parameter, value in zip(function.parameters, arguments, strict=True)
            if isinstance(value, TensorArgument)
        }
        self._sizes = [0] * len(numbers)
        for image, _, end in self.places.values():
            self._sizes[image] = max(self._sizes[image], end)
        # An output starts as poison, so that an element which the device leaves out differs.
        self.before = self._copy([tensor for tensor in self.places if not tensor.is_output])

    def _copy(self, tensors: Sequence[TensorArgument]) -> list[Array]:
        images = [np.full(size, POISON, np.uint8) for size in self._sizes]
        for tensor in tensors:
            image, start, end = self.places[tensor]
            if tensor.is_in_place and tensor.span:
                images[image][start:end] = bytes_from(tensor.array, tensor.span)
            else:
                images[image][start:end] = tensor.copy_as_in_gm()
        return images

    def differences(self, from_device: Sequence[Array], tolerance: Tolerance) -> list[str]:
        """A report on each tensor that differs from what the emulator has left in it."""
        emulated, reports = self._copy(list(self.places)), []
        # Each tensor's elements are made equal once they are judged. So bytes that tensors share
        # count once, as the widest floats that they hold, and what still differs lies in gaps.
        for tensor in sorted(self.places, key=self._order):
            image, start, end = self.places[tensor]
            got, wanted = from_device[image][start:end], emulated[image][start:end]
            if np.array_equal(got, wanted):
                continue
            element = self._elements[tensor]
            if element.bytes == tensor.array.itemsize:
                got, wanted = (tensor.elements_in(raw).view(element.numpy) for raw in (got, wanted))
            if report := _report(tensor.name, got, wanted, element, tolerance):
                reports.append(report)
            got[...] = wanted
        for tensor, (image, start, end) in self.places.items():
            got, old, new = (
                each[image][start:end] for each in (from_device, self.before, emulated)
            )
            if tensor.has_gaps and len(stray := np.flatnonzero((got != old) & (got != new))):
                reports.append(
                    f"`{tensor.name}`: the device wrote {len(stray)} bytes between its elements, "
                    f"the first at byte {stray[0]}"
                )
        return reports

    def _order(self, tensor: TensorArgument) -> tuple[bool, bool, int]:
        element = self._elements[tensor]
        return not tensor.is_output, not element.is_float, -element.bytes


def _element(pointer: ctype.Type, tensor: TensorArgument) -> ElementType:
    """A byte pointer takes any array. One of a type that the chip lacks is compared as bytes."""
    assert isinstance(pointer, ctype.Pointer)
    if ctype.element_of(pointer.pointee) is E2M1X2:
        return E2M1X2
    by_dtype: Mapping[Any, ElementType] = {
        e.numpy: e for e in ALL_TYPES.values() if e is E8M0 or not e.is_small
    }
    return by_dtype.get(native(tensor.array.dtype), U8)


def _report(
    name: str, got: Array, wanted: Array, element: ElementType, tolerance: Tolerance
) -> str | None:
    got, wanted = np.atleast_1d(got, wanted)
    apart, most = distances(got, wanted, element), tolerance.of(name, element)
    if not (is_bad := apart > most).any():
        return None
    if element is E8M0:
        got, wanted = got.view(np.uint8), wanted.view(np.uint8)
    allowed = f"{most:g} {'ulp' if got.dtype.kind not in 'biu' else 'steps'} allowed"
    return f"`{name}`: {difference_report(got, wanted, is_bad, apart, allowed)}"
