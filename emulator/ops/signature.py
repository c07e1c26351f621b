"""Signatures of overloads, written much as the vendor's headers do, and how a call fits one.

    <T, LoadDist dist = DIST_NORM>(out Reg<T> dst, Ub<T> src, uint32_t n = 0) -> void

A lone capital is a type parameter: it may be given, left as `DefaultType`, or deduced. A value
parameter has an enum's or a struct's name, `int`, `bool` or `auto`. An operand is `Reg<T>`,
`Ub<T>`, `Gm<T>`, `Ptr<T>` (either memory), `Local<T>`, `Global<T>`, `Pad<T>`, `Nd<T>`,
`Mask`, a scalar, an enum or a struct. `out` and `inout` operands are written; one with `&` is only
read, but must be a variable all the same. A scalar of type `T` is converted, unless nothing else
gives `T`. `Array<T>` and `Tensors<T>` are arrays of the program, of numbers and of `LocalTensor`s.
`LocalOr<T>` and `ArrayOr<T>` also take a scalar. `L1<T>`, `L0a<T>` and so on point into the cube's
memories.
"""

import re
from functools import cache
from typing import Any, NamedTuple

from ascend_lang.emulator.ir import calls, ctype
from ascend_lang.emulator.ir.calls import CallSite, ConstantStruct, Enumerator, OperandUse
from ascend_lang.emulator.ir.ctype import Space, Type
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.semantics.promotion import scalar_of
from ascend_lang.hardware.dtypes import ELEMENT_TYPES

_NAMED_TYPES: dict[str, Type] = {
    **{element.c_name: ctype.Scalar(element) for element in ELEMENT_TYPES.values()},
    **vendor.ENUMS,
    **vendor.STRUCTS,
    "void": ctype.VOID,
    "Mask": ctype.MASK,
    "AddrReg": ctype.ADDRESS_REGISTER,
    "UnalignLoad": ctype.UNALIGNED,
    "UnalignStore": ctype.UNALIGNED,
}
_CUBE_SPACES = {space.name.capitalize(): space for space in Space if space.is_cube}
_SPELLINGS = {
    **{name: f"{space.qualifier} {{}}*" for name, space in _CUBE_SPACES.items()},
    "Reg": "RegTensor<{}>",
    "Ub": "__ubuf__ {}*",
    "Gm": "__gm__ {}*",
    "Ptr": "__gm__ or __ubuf__ {}*",
    "Local": "LocalTensor<{}>",
    "Global": "GlobalTensor<{}>",
    "Pad": "DataCopyPadExtParams<{}>",
    "Array": "an array of {}",
    "Tensors": "an array of LocalTensor<{}>",
    "Nd": "NdDmaParams<{}, dim>",
}
_SPACES = {
    **{name: (space,) for name, space in _CUBE_SPACES.items()},
    "Ub": (Space.UB,),
    "Gm": (Space.GM,),
    "Ptr": (Space.UB, Space.GM),
    "Local": (Space.UB,),
    "Global": (Space.GM,),
    "Array": (Space.LOCAL,),
    "Tensors": (Space.LOCAL,),
}
_ACCESS = {None: OperandUse.READ, "out": OperandUse.WRITE, "inout": OperandUse.UPDATE}
_SIGNATURE = re.compile(r"(?:<([^(]*)>)?\((.*)\)(?: -> (\w+))?")
_TEMPLATE_SLOT = re.compile(r"(?:(\w+) )?(\w+)(?: = (\S+))?")
_OPERAND_SLOT = re.compile(r"(?:(out|inout) )?(?:(\w+)<(\w+)>|(\w+))(&?) (\w+)(?: = (-?\d+))?")


class Mismatch(Exception):
    """A call does not fit an overload. The one with the most `progress` explains the refusal."""

    def __init__(self, reason: str, progress: int) -> None:
        super().__init__(reason)
        self.progress = progress
        # The call has other kinds of argument, and not just the wrong element types.
        self.is_other_overload = progress < _TYPES_FIT - 1


class TemplateSlot(NamedTuple):
    kind: str | None  # None for a type
    name: str
    default: str | None


class OperandSlot(NamedTuple):
    access: OperandUse
    holder: str | None  # "Reg" in `Reg<T>`
    type: str
    needs_variable: bool
    name: str
    default: int | None


class Fit(NamedTuple):
    """The template arguments and types that a call gives an overload."""

    arguments: dict[str, Any]  # element types and `plain` constants
    types: tuple[Type, ...]  # that the operands are converted to
    result: Type


class Prototype(NamedTuple):
    templates: tuple[TemplateSlot, ...]
    operands: tuple[OperandSlot, ...]
    result: str

    def takes(self, count: int) -> bool:
        return sum(slot.default is None for slot in self.operands) <= count <= len(self.operands)

    def fit(self, site: CallSite) -> Fit:
        """Match a call. Its number of operands must be one that this overload `takes`."""
        given = zip(self.operands, site.operands, strict=False)
        pairs = [(_chosen(slot, operand.type), operand) for slot, operand in given]
        for index, (slot, operand) in enumerate(pairs):
            if not _is_kind(slot, operand.type):
                wanted = _spelling(slot, {})
                raise Mismatch(f"`{slot.name}` must be {wanted}, not {operand.type}", index)
        arguments = self._template_arguments(site)
        for slot, operand in pairs:
            if slot.holder and slot.type != "void" and operand.type != ctype.BRACES:
                self._deduce(slot, operand.type, arguments)
        for slot, operand in pairs:
            if not slot.holder and slot.type not in _NAMED_TYPES:
                arguments.setdefault(slot.type, operand.type)
        types = tuple(_parameter_type(slot, operand.type, arguments) for slot, operand in pairs)
        for (slot, operand), type_ in zip(pairs, types, strict=True):
            if slot.needs_variable and not (operand.assignable and operand.type == type_):
                raise Mismatch(
                    f"`{slot.name}` is a reference, so it needs a variable of type {type_} "
                    "that is not const, and cannot take a temporary",
                    _TYPES_FIT,
                )
        return Fit(arguments, types, _named(self.result, arguments))

    def _template_arguments(self, site: CallSite) -> dict[str, Any]:
        given = list(site.template_arguments)
        # The vendor's templates end with the registers' own types, which our signatures omit.
        while len(given) > len(self.templates):
            if not any(given[-1] == operand.type for operand in site.operands):
                raise Mismatch(f"`{given[-1]}` is one template argument too many", _KINDS_FIT)
            given.pop()
        arguments = {}
        for index, slot in enumerate(self.templates):
            if index < len(given):
                if not _fills(slot, given[index]):
                    wanted = f"a {slot.kind}" if slot.kind else "an element type"
                    reason = f"template argument {index + 1} must be {wanted}, not {given[index]}"
                    raise Mismatch(reason, _KINDS_FIT + index)
                if given[index] is not vendor.DEFAULT_TYPE:
                    arguments[slot.name] = plain(given[index])
            elif slot.default is not None:
                arguments[slot.name] = int(slot.default) if slot.default.isdigit() else slot.default
            elif slot.kind:
                reason = f"template argument {index + 1}, a {slot.kind}, is missing"
                raise Mismatch(reason, _KINDS_FIT + index)
        return arguments

    @staticmethod
    def _deduce(slot: OperandSlot, type_: Type, arguments: dict[str, Any]) -> None:
        """Take `T` from an operand such as `Reg<T>`, or check it if it is known already."""
        held = _held(type_)
        wanted = _NAMED_TYPES.get(slot.type) or arguments.setdefault(slot.type, held)
        if held != wanted or not isinstance(held, ctype.Scalar):
            reason = f"`{slot.name}` must be {_spelling(slot, arguments)}, not {type_}"
            if held == wanted:
                reason = f"`{slot.name}` must point to numbers, not to {held}"
            raise Mismatch(reason, _TYPES_FIT - 1)


# Levels of `Mismatch.progress`. Below them, it is the position of the operand of the wrong kind.
_KINDS_FIT = 100  # each operand is a register, pointer or number, as it should be
_TYPES_FIT = 200  # and has the right element type


@cache
def parse(text: str) -> Prototype:
    templates, operands, result = _groups(_SIGNATURE, text)
    slots = []
    for operand in filter(None, operands.split(", ")):
        access, holder, held, type_, reference, name, default = _groups(_OPERAND_SLOT, operand)
        is_reference = bool(access or reference)
        value = None if default is None else int(default)
        slots.append(OperandSlot(_ACCESS[access], holder, held or type_, is_reference, name, value))
    parameters = templates.split(", ") if templates else []
    return Prototype(
        tuple(TemplateSlot(*_groups(_TEMPLATE_SLOT, parameter)) for parameter in parameters),
        tuple(slots),
        result or "void",
    )


class Fields(dict[str, Any]):
    """A constant struct's fields."""

    def __init__(self, record: ConstantStruct) -> None:
        super().__init__((name, plain(field)) for name, field in record.fields)
        self.type = record.type


def plain(value: object) -> Any:
    """A constant as instructions read it: an enumerator is its name, and a struct its `Fields`."""
    if isinstance(value, ConstantStruct):
        return Fields(value)
    return value.name if isinstance(value, Enumerator) else value


def _groups(pattern: re.Pattern[str], text: str) -> tuple[Any, ...]:
    match = pattern.fullmatch(text)
    assert match, f"malformed signature: {text!r}"
    return match.groups()


def _fills(slot: TemplateSlot, argument: calls.TemplateArgument) -> bool:
    match slot.kind:
        case None:
            return isinstance(argument, ctype.Scalar) or argument is vendor.DEFAULT_TYPE
        case "int" | "bool":
            return isinstance(argument, int)
        case "auto":
            return isinstance(argument, Enumerator | ConstantStruct)
    return isinstance(argument, Enumerator | ConstantStruct) and str(argument.type) == slot.kind


def _chosen(slot: OperandSlot, type_: Type) -> OperandSlot:
    """Of the two kinds of operand that `LocalOr` or `ArrayOr` takes, the one that is meant."""
    if not (slot.holder and slot.holder.endswith("Or")):
        return slot
    return slot._replace(holder=None if scalar_of(type_) else slot.holder.removesuffix("Or"))


def _is_kind(slot: OperandSlot, type_: Type) -> bool:
    match slot.holder:
        case None:
            named = _NAMED_TYPES.get(slot.type)
            if named is None or isinstance(named, ctype.Scalar):
                return scalar_of(type_) is not None
            return type_ == named or (type_ == ctype.BRACES and isinstance(named, ctype.Struct))
        case "Reg":
            return isinstance(type_, ctype.Register)
        case "Nd":
            is_nd = isinstance(type_, ctype.Struct) and type_.name == "MultiCopyParams"
            return is_nd or type_ == ctype.BRACES
        case "Pad":
            is_pad = isinstance(type_, ctype.Struct) and type_.name == "DataCopyPadExtParams"
            return is_pad or type_ == ctype.BRACES
    return (
        isinstance(type_, ctype.Pointer)
        and type_.space in _SPACES[slot.holder]
        and isinstance(type_, ctype.TensorHandle) == (slot.holder in ("Local", "Global"))
        and isinstance(type_.pointee, ctype.TensorHandle) == (slot.holder == "Tensors")
    )


def _held(type_: Type) -> object:
    match type_:
        case ctype.Register(element):
            return ctype.Scalar(element)
        case ctype.Struct(name="MultiCopyParams", fields=(_, value)):
            return value.type
        case ctype.Pointer(ctype.TensorHandle(held)) | ctype.Struct(arguments=(held,)):
            return held
    assert isinstance(type_, ctype.Pointer)
    return type_.pointee


def _named(name: str, arguments: dict[str, Any]) -> Type:
    if name in _NAMED_TYPES:
        return _NAMED_TYPES[name]
    if name not in arguments:
        raise Mismatch(f"the template argument `{name}` must be given", _TYPES_FIT)
    return arguments[name]


def _parameter_type(slot: OperandSlot, given: Type, arguments: dict[str, Any]) -> Type:
    if slot.holder == "Pad":
        return vendor.pad_ext_params(_named(slot.type, arguments))
    return given if slot.holder else _named(slot.type, arguments)


def _spelling(slot: OperandSlot, arguments: dict[str, Any]) -> str:
    type_ = arguments.get(slot.type) or _NAMED_TYPES.get(slot.type)
    if slot.holder:
        return _SPELLINGS[slot.holder].format(type_ or slot.type)
    return "a number" if type_ is None or scalar_of(type_) else str(type_)
