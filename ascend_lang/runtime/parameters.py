"""A kernel's parameters, and the checks of one argument by itself."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascend_lang.hardware.dtypes import ALL_TYPES, BOOL, E5M2, PAIRS, STORAGE_TYPES, ElementType
from ascend_lang.hardware.numbers import rounded
from ascend_lang.hardware.small_types import packed
from ascend_lang.host.arrays import as_numpy
from ascend_lang.runtime.formulas import Formula

# From a tensor argument and its name to a numpy array, or to the layout of an NPU tensor.
TensorReader = Callable[[Any, str], Any]


@dataclass(frozen=True, eq=False)
class KernelParameter:
    """A tensor, or a scalar, which has no shape. A scalar's symbol has the parameter's name."""

    name: str
    dtype: str
    shape: tuple[Formula, ...] = ()
    strides: tuple[Formula, ...] = ()  # in elements; none for row-major without gaps
    is_used: bool = True  # the kernel's code mentions it
    is_written: bool = False
    has_unordered_reads: bool = False  # its reads may miss a write through another parameter
    has_prompt_loads: bool = False  # each value loaded from it is used before the next store to GM
    is_keyword_only: bool = False
    has_default: bool = False
    default: float | None = None
    holds_addresses: bool = False  # it is declared as `T.ptr`, or as a tensor of those

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "KernelParameter":
        """The inverse of `dataclasses.asdict`."""
        layout = {key: tuple(map(Formula.from_dict, fields[key])) for key in ("shape", "strides")}
        return cls(**{**fields, **layout})

    @property
    def element(self) -> ElementType:
        return ALL_TYPES[self.dtype]

    @property
    def is_tensor(self) -> bool:
        return bool(self.shape)

    @property
    def symbols(self) -> list[Formula]:
        """Those in its shape and strides."""
        return [each for formula in (*self.shape, *self.strides) for each in formula.symbols]

    def equation(self, extent: Formula, size: Any) -> tuple[Formula, Any]:
        """What to solve for an axis of this size. `n` 4-bit values have `n // 2` bytes."""
        is_halved = self.element in PAIRS and extent is self.shape[-1] and extent.op == "floor_div"
        return (extent.operands[0], 2 * size) if is_halved else (extent, size)

    def checked(self, value: Any, read: TensorReader = as_numpy) -> Any:
        """An argument as an array or a number. A tensor that is not used may be None."""
        if not self.is_tensor:
            return checked_scalar(self.name, self.element, value)
        if value is not None:
            return self._typed(read(value, self.name))
        if self.is_used:
            raise TypeError(f"`{self.name}` cannot be None: the kernel uses it")
        return None

    def check_dtype(self, dtype: np.dtype[Any]) -> None:
        """Plain bytes can stand for a type that is only stored, such as fp4."""
        is_bytes = self.dtype in STORAGE_TYPES and dtype in (np.int8, np.uint8)
        if not is_bytes and dtype.newbyteorder("=") != self.element.numpy:
            hint = "convert it first" + ", as al.testing.encode does" * self.element.is_small
            raise TypeError(f"`{self.name}` must be {self.dtype}, got {dtype}; {hint}")

    def _typed(self, array: Any) -> Any:
        if self.element in PAIRS and array.dtype.name == self.dtype:  # a byte for each value
            if self.is_written:
                raise TypeError(f"`{self.name}` is written, so it must be uint8: two values a byte")
            array = packed(np.atleast_1d(array))
        self.check_dtype(array.dtype)
        if self.dtype in STORAGE_TYPES:
            array = array.view(self.element.numpy)
        return array if array.shape else array.reshape(1)

    def __str__(self) -> str:
        shape = f"[{', '.join(map(str, self.shape))}]" if self.is_tensor else ""
        dtype = "ptr" if self.holds_addresses else self.dtype
        return f"{self.name}: {dtype}{shape}{f' = {self.default}' * self.has_default}"


def require_device(device: Any, given: Mapping[KernelParameter, Any]) -> None:
    """Refuse a tensor that is not on `device`, which is that of another argument."""
    for param, value in given.items():
        place = getattr(value, "device", device)  # a numpy array's is "cpu"
        if param.is_tensor and place != device:
            other = next(p for p, v in given.items() if getattr(v, "device", None) == device)
            raise ValueError(
                f"`{param.name}` is on {place} and `{other.name}` is on {device}, but a kernel "
                "takes all its tensors on one device"
            )


def checked_scalar(name: str, element: ElementType, value: Any) -> float:
    """An argument as a Python number that `element` holds exactly."""
    number: Any = value.item() if getattr(value, "ndim", None) == 0 else value
    is_accepted: bool = isinstance(number, numbers.Real if element.is_float else numbers.Integral)
    if not is_accepted:
        kind = "a number" if element.is_float else "a bool" if element is BOOL else "an integer"
        given = f"{type(value).__name__} {value!r}"[:60]
        raise TypeError(f"`{name}` must be {kind} ({element}), got {given}")
    if element.is_float:
        number = int(number) if isinstance(number, numbers.Integral) else float(number)
        if element is E5M2 and abs(number) == math.inf:  # the type has it, but a cast saturates
            return number
        return rounded(number, element)
    if not element.lowest <= number <= element.highest:
        limits = f"{element.lowest} to {element.highest}"
        raise ValueError(f"`{name}` must fit {element} ({limits}), got {number}")
    return bool(number) if element is BOOL else int(number)
