"""A tensor with one part on each device, as the collectives take and return it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ascend_lang.hardware.dtypes import BOOL, ELEMENT_TYPES, ElementType
from ascend_lang.host.arrays import Array, as_numpy, as_torch, is_torch
from ascend_lang.runtime.mesh import Mesh, per_device, require_same


@dataclass(frozen=True, eq=False)
class Shards:
    arrays: list[Array]  # of this process's devices
    element: ElementType
    gives_torch: bool

    @classmethod
    def of(cls, mesh: Mesh, given: Any, name: str) -> "Shards":
        """Check that every device, in every process, has an array of one shape and type."""
        if not isinstance(mesh, Mesh):
            raise TypeError(f"`mesh` must be an al.Mesh, got {type(mesh).__name__}")
        values = per_device(mesh, given, name)
        arrays = [as_numpy(value, name) for value in values]
        specs = ({f"`{name}`": f"{array.dtype} {array.shape}"} for array in arrays)
        require_same(mesh, f"checking `{name}`", *specs)
        element = ELEMENT_TYPES.get(arrays[0].dtype.name)
        if element is None or element is BOOL:
            raise TypeError(f"`{name}` is {arrays[0].dtype}, which the chip cannot reduce")
        return cls(arrays, element, any(map(is_torch, values)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.arrays[0].shape

    def reshaped(self, *shape: int) -> list[Array]:
        return [read_only(array.reshape(shape)) for array in self.arrays]

    def results(self, arrays: Sequence[Array], shape: tuple[int, ...]) -> list[Any]:
        """`arrays` in `shape`, as the kind of tensor that the caller gave."""
        shaped = [array.reshape(shape) for array in arrays]
        return list(map(as_torch, shaped)) if self.gives_torch else shaped


def read_only(array: Array) -> Array:
    """A view that no kernel may write, so the emulator need not track its reads for races."""
    view = array.view()
    view.flags.writeable = False
    return view
