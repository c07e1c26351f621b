"""A launch's arguments, checked against the kernel's parameters."""

import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.memory.gm import NULL_GM
from ascend_lang.emulator.tiling_data import struct_behind
from ascend_lang.emulator.values import Array
from ascend_lang.hardware import dtypes
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.host.arrays import as_numpy, has_strides, is_torch, packed_strides

Defaults = Callable[[ctype.Struct], tree.Aggregate]
BuiltFor = Mapping[int, tuple[str, np.dtype[Any]]]  # an operator's tensors and types, by position


@dataclass(frozen=True, eq=False)
class TensorArgument:
    """A caller's array, as the value of a pointer parameter. A launch also takes one as it is."""

    name: str
    array: Array
    argument: Any = None  # what the caller passed, which may be a torch tensor
    strides: Sequence[int] | None = None  # in GM, in elements; None for row-major without gaps
    has_unordered_reads: bool = False  # its reads may miss writes through an aliasing pointer
    has_prompt_loads: bool = False  # each value loaded from it is used before the next store to GM
    is_output: bool = False  # it starts undefined, and must be written in full
    is_scratch: bool = False  # see `Scratch`
    is_workspace: bool = False  # an output that need not be written
    members: tuple["TensorArgument", ...] = ()  # the tensors, if this is the table of a list

    @cached_property
    def address(self) -> int:
        return self.array.ctypes.data

    @cached_property
    def steps(self) -> list[int]:
        """Its strides in GM, in bytes."""
        strides = self.strides or packed_strides(self.array.shape)
        return [stride * self.array.itemsize for stride in strides]

    @cached_property
    def span(self) -> int:
        """The bytes in GM from the start of its first element to the end of its last."""
        reach = sum((n - 1) * step for n, step in zip(self.array.shape, self.steps, strict=True))
        return reach + self.array.itemsize if self.array.size else 0

    @property
    def has_gaps(self) -> bool:
        return self.span > self.array.nbytes

    @cached_property
    def is_in_place(self) -> bool:
        """Whether the array already lies as it must in GM."""
        return self.array.dtype.isnative and has_strides(self.array, self.steps)

    def elements_in(self, raw: Array) -> Array:
        """Its elements, as a view of its bytes in GM."""
        return np.ndarray(self.array.shape, native(self.array.dtype), raw, 0, self.steps)

    def copy_as_in_gm(self) -> Array:
        """New bytes that hold its elements as they lie in GM, with zeros in the gaps."""
        raw = np.zeros(self.span, np.uint8)
        self.elements_in(raw)[...] = self.array
        return raw


class Scratch(NamedTuple):
    """An output array that was made for this launch, and is dropped if it fails.

    It is written directly, which spares a copy.
    """

    array: Array | TensorArgument


class Workspace(NamedTuple):
    """An argument that stands for `size` bytes of scratch GM, which start undefined."""

    size: int


def check_arguments(
    function: tree.Function, given: Sequence[object], outputs: Collection[int], defaults: Defaults
) -> list[Any]:
    """Each argument as the kernel takes it, but with a `TensorArgument` for each GM pointer."""
    parameters = function.parameters
    if len(given) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        raise TypeError(
            f"`{function.name}` takes {len(parameters)} arguments ({names}), but got {len(given)}"
        )
    checked = [
        _checked(parameter.name, _type_for(function, parameter, value), value, defaults)
        for parameter, value in zip(parameters, given, strict=True)
    ]
    for position in outputs:
        is_position = isinstance(position, int) and -len(given) <= position < len(given)
        if not is_position or not isinstance(checked[position], TensorArgument):
            raise ValueError(
                f"outputs must list positions of array arguments, but has {position!r}"
            )
        members = tuple(replace(member, is_output=True) for member in checked[position].members)
        checked[position] = replace(checked[position], is_output=not members, members=members)
    return checked


def check_built_for(arguments: Sequence[Any], built_for: BuiltFor) -> None:
    """An operator takes byte pointers, so only its build says what they must point at.

    Plain bytes will do for any type, and integers for the bits of a type such as bfloat16.
    """
    for position, (name, wanted) in built_for.items():
        for tensor in tensors_in(arguments[position : position + 1]):
            given = native(tensor.array.dtype)
            is_bits = (
                given.kind in "biu" and given.itemsize == wanted.itemsize and wanted.kind != "f"
            )
            if not (
                given in (wanted, np.uint8) or is_bits or tensor.members or not tensor.array.size
            ):
                raise TypeError(
                    f"parameter `{tensor.name}` got an array of {given}, but the operator was"
                    f" loaded for {wanted}; give dtypes={{{name!r}: {given.name!r}}}, or --dtype"
                )


def _type_for(function: tree.Function, parameter: tree.Variable, value: object) -> ctype.Type:
    """A byte pointer that is given a dict points at the struct which the kernel reads from it."""
    if isinstance(value, Mapping) and _is_byte_pointer(parameter.type):
        return ctype.Pointer(struct_behind(function, parameter, value), ctype.Space.GM)
    return parameter.type


def _is_byte_pointer(type_: ctype.Type) -> bool:
    return isinstance(type_, ctype.Pointer) and type_.pointee in (ctype.U8, ctype.VOID)


def _checked(name: str, type_: ctype.Type, value: object, defaults: Defaults) -> Any:
    if (element := ctype.element_of(type_)) is not None:
        return _scalar(name, element, value)
    match type_:
        case ctype.Pointer(pointee, ctype.Space.GM):
            if isinstance(pointee, ctype.Struct) and isinstance(value, Mapping):
                raw = np.zeros(pointee.size, np.uint8)
                pack(raw, pointee, _checked(name, pointee, value, defaults))
                return TensorArgument(name, raw)
            if isinstance(value, bytes) and array_element(type_) is None:
                return TensorArgument(name, np.frombuffer(value, np.uint8))
            if isinstance(value, Workspace):
                return _workspace(name, value.size)
            if type(value) in (list, tuple) and _is_byte_pointer(type_):
                return _tensor_list(name, type_, value)
            if isinstance(value, Scratch):
                return replace(_tensor(name, type_, value.array), is_scratch=True)
            return NULL_GM if value is None else _tensor(name, type_, value)
        case ctype.Struct():
            return _struct(name, type_, value, defaults(type_), defaults)
        case ctype.Array():
            return _items(name, type_, value, defaults)
    raise TypeError(f"parameter `{name}` has type {type_}, which a launch cannot supply")


def _scalar(name: str, element: ElementType, value: object) -> Any:
    if isinstance(value, np.ndarray) or is_torch(value):
        value = as_numpy(value, name)[()]
    if isinstance(value, np.generic):
        value = value.item()
    if element.is_float and isinstance(value, numbers.Real):
        try:
            return element.numpy.type(float(value))
        except OverflowError:
            reason = f"parameter `{name}` is a {element.c_name}, and its value does not fit"
            raise ValueError(reason) from None
    if not isinstance(value, numbers.Integral):
        raise _mismatch(name, f"a {element.c_name}", value)
    if not element.lowest <= int(value) <= element.highest:
        raise ValueError(
            f"parameter `{name}` expects a {element.c_name} from {element.lowest} to "
            f"{element.highest}, but got {value}"
        )
    return int(value)


def array_element(type_: ctype.Pointer) -> ElementType | None:
    """None if any array will do. A byte pointer is the vendor's GM_ADDR, which stands for all."""
    element = ctype.element_of(type_.pointee)
    return None if element is dtypes.U8 else element


def _tensor(name: str, type_: ctype.Pointer, value: object) -> TensorArgument:
    tensor = value
    if not isinstance(tensor, TensorArgument):
        tensor = TensorArgument(name, as_numpy(value, name), value)
    array, element = tensor.array, array_element(type_)
    if array.dtype.hasobject or not array.itemsize:
        raise _mismatch(name, "numbers", value)
    if element and native(array.dtype) != element.numpy:
        raise TypeError(
            f"parameter `{name}` expects an array of {element}, but got one of {array.dtype}"
        )
    return replace(tensor, name=name)


def reachable_tensor(position: int, value: object) -> TensorArgument:
    """An array that is no argument, but whose address a kernel may be given as a number."""
    name = value.name if isinstance(value, TensorArgument) else f"reachable[{position}]"
    tensor = _tensor(name, ctype.Pointer(ctype.U8, ctype.Space.GM), value)
    if not tensor.is_in_place:
        raise ValueError(f"`{name}` must be contiguous, and in the machine's byte order")
    return tensor


def _workspace(name: str, size: object) -> TensorArgument:
    if not isinstance(size, numbers.Integral) or int(size) < 0:
        raise _mismatch(name, "a workspace of 0 or more bytes", size)
    array = np.zeros(int(size), np.uint8)
    return TensorArgument(name, array, is_output=True, is_scratch=True, is_workspace=True)


def _tensor_list(name: str, type_: ctype.Pointer, values: Any) -> TensorArgument:
    """The vendor's table of 64-bit words, for an input or an output that is a list.

    The first word is the offset of the addresses, which come last and which `GmLayout` fills in.
    Between them, each tensor has a word and then its shape. That word's low half is the rank. Its
    high half is the tensor's index, but for the first tensor it is the length of the list.
    """
    if not values:
        raise ValueError(f"parameter `{name}` got an empty list; for no tensor, give None")
    members = tuple(_tensor(f"{name}[{at}]", type_, value) for at, value in enumerate(values))
    words = []
    for at, member in enumerate(members):
        shape = member.array.shape or (1,)
        words += [(at or len(members)) << 32 | len(shape), *shape]
    table = np.array([8 * (len(words) + 1), *words, *[0] * len(members)], np.uint64)
    return TensorArgument(name, table, members=members)


def _struct(
    name: str, type_: ctype.Struct, value: object, initial: tree.Expr, defaults: Defaults
) -> list[Any]:
    if not isinstance(value, Mapping):
        raise _mismatch(name, f"a dict for {type_}", value)
    known = [field.name for field in type_.fields]
    for key in value:
        if key not in known:
            raise ValueError(
                f"parameter `{name}` has no field {key!r}; {type_} has {', '.join(known)}"
            )
    assert isinstance(initial, tree.Aggregate)
    return [
        _checked(f"{name}.{field.name}", field.type, value[field.name], defaults)
        if field.name in value
        else _initial(item)
        for field, item in zip(type_.fields, initial.items, strict=True)
    ]


def _items(name: str, type_: ctype.Array, value: object, defaults: Defaults) -> list[Any]:
    if not isinstance(value, Sequence | np.ndarray) or len(value) > type_.length:
        raise _mismatch(name, f"up to {type_.length} items", value)
    blanks: dict[type, object] = {ctype.Struct: {}, ctype.Array: (), ctype.Pointer: None}
    items = [*value, *[blanks.get(type(type_.item), 0)] * (type_.length - len(value))]
    return [_checked(f"{name}[{n}]", type_.item, item, defaults) for n, item in enumerate(items)]


def _initial(node: tree.Expr) -> Any:
    if isinstance(node, tree.Aggregate):
        return [_initial(item) for item in node.items]
    element = ctype.element_of(node.type)
    value = node.value if isinstance(node, tree.Constant) else 0
    return NULL_GM if element is None else element.numpy.type(value) if element.is_float else value


def pack(raw: Array, type_: ctype.Type, value: Any) -> None:
    """Write a checked value at the start of `raw`, as C lays it out."""
    if (element := ctype.element_of(type_)) is not None:
        raw[: element.bytes] = np.array([value], element.numpy).view(np.uint8)
    elif isinstance(type_, ctype.Struct):
        for field, item in zip(type_.fields, value, strict=True):
            pack(raw[field.offset :], field.type, item)
    elif isinstance(type_, ctype.Array):
        for position, item in enumerate(value):
            pack(raw[position * ctype.size_of(type_.item) :], type_.item, item)
    else:
        raise TypeError(f"a struct in GM cannot be given a {type_}")


def _mismatch(name: str, expected: str, value: object) -> TypeError:
    got = repr(value) if isinstance(value, numbers.Number | None) else f"a {type(value).__name__}"
    if isinstance(value, np.ndarray):
        got = f"an array of {value.dtype} with shape {value.shape}"
    return TypeError(f"parameter `{name}` expects {expected}, but got {got}")


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def tensors_in(arguments: Sequence[Any]) -> list[TensorArgument]:
    found = []
    for value in arguments:
        if isinstance(value, TensorArgument):
            found += [value, *value.members]
        elif type(value) is list:
            found += tensors_in(value)
    return found
