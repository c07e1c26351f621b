"""Arguments for `T.ptr` parameters: tensors, nested lists of them, or plain addresses."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ascend_lang.emulator.arguments import TensorArgument
from ascend_lang.host.addresses import owners_of
from ascend_lang.host.arrays import as_numpy, as_torch, has_strides, is_torch, packed_strides
from ascend_lang.host.npu_arrays import as_npu_array, is_npu
from ascend_lang.runtime.parameters import KernelParameter


def items_of(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """What nested lists hold, each with a name such as `Table[0][2]`."""
    if isinstance(value, list | tuple):
        for at, item in enumerate(value):
            yield from items_of(item, f"{name}[{at}]")
    else:
        yield name, value


def table_shape(value: Any) -> tuple[int, ...]:
    if not isinstance(value, list | tuple):
        return ()
    shapes = set(map(table_shape, value))
    return (len(value), *(shapes.pop() if len(shapes) == 1 else ()))


class Pointers:
    """The arguments of a call, with addresses in place of the tensors that `T.ptr` is given.

    `device` is the NPU of the call, or None if it is emulated.
    """

    def __init__(self, given: Mapping[KernelParameter, Any], device: Any = None) -> None:
        self._device = device
        self.tensors: dict[str, Any] = {}  # those that were replaced, by name
        self.given = {p: self._replaced(p, v) if p.holds_addresses else v for p, v in given.items()}

    def _replaced(self, param: KernelParameter, value: Any) -> Any:
        if not param.is_tensor:
            return self._address(param.name, value)
        if not isinstance(value, list | tuple):
            return value
        items, shape = list(items_of(value, param.name)), table_shape(value)
        if len(shape) != len(param.shape) and items:
            raise ValueError(
                f"`{param.name}` must be lists of equal length, {len(param.shape)} deep"
            )
        table = np.array([self._address(*each) for each in items], np.int64).reshape(shape)
        return table if self._device is None else as_torch(table).to(self._device)

    def _address(self, name: str, value: Any) -> int:
        if value is None or isinstance(value, int | np.integer):
            return int(value or 0)
        if self._device is not None and not (is_npu(value) and value.device == self._device):
            raise ValueError(
                f"`{name}` must be a tensor on {self._device}, like the other arguments"
            )
        array: Any = (as_numpy if self._device is None else as_npu_array)(value, name)
        steps = [stride * array.itemsize for stride in packed_strides(array.shape)]
        if not has_strides(array, steps) or (is_torch(value) and value.is_neg()):
            raise ValueError(
                f"`{name}` must be contiguous, since a kernel gets only its address; if the kernel "
                "expects its strides, pass that address as a number"
            )
        self.tensors[name] = value
        return int(value.data_ptr() if is_torch(value) else array.ctypes.data)

    def reachable(self, values: Mapping[KernelParameter, Any]) -> list[TensorArgument]:
        """For the emulator, all the arrays that the checked `values` point into."""
        known = [TensorArgument(name, as_numpy(t, name), t) for name, t in self.tensors.items()]
        names = {
            int(address): param.name + f"{list(at)}" * param.is_tensor
            for param, value in values.items()
            if param.holds_addresses and value is not None
            for at, address in np.ndenumerate(value)
        }
        owners = owners_of(names.keys() - {tensor.address for tensor in known})
        first = {id(owner): (names[at], owner) for at, owner in reversed(owners.items())}
        return known + [TensorArgument(name, as_numpy(t, name), t) for name, t in first.values()]
