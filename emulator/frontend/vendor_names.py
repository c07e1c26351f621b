"""The names that the toolkit's headers would declare, supplied as they are looked up."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal

from ascend_lang.emulator.frontend import builtin_calls, constants, names, typenames, vendor_calls
from ascend_lang.emulator.frontend.lexer import Token
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import (
    Argument,
    BuiltinTemplate,
    Computed,
    Functions,
    Qualified,
    Scope,
    Symbol,
    Value,
)
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import (
    CallError,
    CodeContext,
    ConstantStruct,
    Declared,
    VendorLibrary,
)
from ascend_lang.emulator.ir.ctype import Register, Scalar, Space, TensorHandle, Type
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported
from ascend_lang.hardware import dtypes

_BUILT_IN = Location("<built-in>", 1, 1)
_REG = "AscendC::Reg::"
_NAMESPACES = ("AscendC", "AscendC::Reg", "AscendC::Simt", "AscendC::Mutex", "AscendC::Std", "std")

_REG_TRAIT = ctype.struct_of("RegTrait", [("REG_NUM", ctype.S32, 1)])
_SCALARS = {element.c_name: Scalar(element) for element in dtypes.ELEMENT_TYPES.values()}
_STANDARD = {
    **{name: type_ for name, type_ in _SCALARS.items() if type_.element.is_integer},
    **dict.fromkeys(("size_t", "uintptr_t"), ctype.U64),
    **dict.fromkeys(("ptrdiff_t", "intptr_t"), ctype.S64),
}
_SHORT_NAMES = {"half": "f16", "float": "f32", "bfloat16_t": "bf16"} | {
    name: f"{'u' if name[0] == 'u' else 's'}{type_.element.bits}"
    for name, type_ in _SCALARS.items()
    if type_.element.is_integer
}


def _element(arguments: tuple[Argument, ...], template: str, at: Location) -> Scalar:
    match arguments:
        case (Qualified(Scalar() as element),):
            return element
        case (Qualified(ctype.Struct() as other),):
            raise unsupported(f"`{template}<{other}>`", at)
    raise invalid(f"`{template}` takes an element type", at)


def _tensor(name: str, space: Space, arguments: tuple[Argument, ...], at: Location) -> Type:
    return TensorHandle(_element(arguments, name, at), space)


def _register(arguments: tuple[Argument, ...], at: Location) -> Type:
    count = 1
    match arguments:
        case (_, ConstantStruct(type=type_) as trait) if type_ is _REG_TRAIT:
            arguments, count = arguments[:1], 2 if trait["REG_NUM"] == 2 else 1
    element = _element(arguments, "RegTensor", at).element
    if element is ctype.F64.element or (count == 2 and element.bytes != 8):
        raise invalid(f"there is no `{Register(element, count)}`", at)
    return Register(element, count)


def _reg_trait(count: int) -> ConstantStruct:
    return ConstantStruct(_REG_TRAIT, (("REG_NUM", count),))


def _thread_value(
    name: Literal["threadIdx", "blockDim", "blockIdx", "gridDim"], p: Parser, at: Location
) -> Value:
    if p.out.context is not CodeContext.SIMT:
        raise invalid(f"`{name}` exists only in a SIMT vector function", at)
    axes: list[tree.Expr] = [tree.ThreadValue(ctype.U32, at, name, axis) for axis in range(3)]
    return Value(tree.Aggregate(built_in_type(p, "dim3"), at, axes), at, const=True)


def _block_value(
    function: str, variable: Literal["blockIdx", "gridDim"], p: Parser, at: Location
) -> Value:
    if p.out.context is CodeContext.SIMT:
        return Value(tree.Convert(ctype.S64, at, tree.ThreadValue(ctype.U32, at, variable, 0)), at)
    return vendor_calls.call(p, Functions(function), [f"AscendC::{function}"], [], at)


def _on_cube_core(p: Parser, at: Location) -> Value:
    if not p.out.kernel.vector_only:
        raise unsupported("this kernel may also run on the cube unit; mark it `__vector__`", at)
    return Value(tree.Constant(ctype.BOOL, at, False), at)


_COMPUTED: dict[str, Callable[[Parser, Location], Value]] = {
    "threadIdx": partial(_thread_value, "threadIdx"),
    "blockDim": partial(_thread_value, "blockDim"),
    "blockIdx": partial(_thread_value, "blockIdx"),
    "gridDim": partial(_thread_value, "gridDim"),
    "block_idx": partial(_block_value, "GetBlockIdx", "blockIdx"),
    "block_num": partial(_block_value, "GetBlockNum", "gridDim"),
    "__on_cube_core": _on_cube_core,
    "__dynamic_ub_start": lambda p, at: Value(p.out.kernel.dynamic_start(at), at),
}
_TEMPLATES: dict[str, Callable[[tuple[Argument, ...], Location], Type]] = {
    "AscendC::LocalTensor": partial(_tensor, "LocalTensor", Space.UB),
    "AscendC::GlobalTensor": partial(_tensor, "GlobalTensor", Space.GM),
    f"{_REG}RegTensor": _register,
}
_DECLARED: dict[str, Declared] = {
    **_SCALARS,
    **_STANDARD,
    **{f"std::{name}": type_ for name, type_ in _STANDARD.items()},
    "float8_e4m3_t": Scalar(dtypes.E4M3),
    "float8_e5m2_t": Scalar(dtypes.E5M2),
    **{f"vector_{name}": Register(type_.element) for name, type_ in _SCALARS.items()},
    **{f"vector_{short}": Register(_SCALARS[name].element) for name, short in _SHORT_NAMES.items()},
    **dict.fromkeys((f"{_REG}MaskReg", "vector_bool"), ctype.MASK),
    **dict.fromkeys((f"{_REG}AddrReg", "addr_reg", "iter_reg"), ctype.ADDRESS_REGISTER),
    **dict.fromkeys((f"{_REG}UnalignRegForLoad", "vector_load_unalign"), ctype.UNALIGNED_LOAD),
    **dict.fromkeys((f"{_REG}UnalignRegForStore", "vector_store_unalign"), ctype.UNALIGNED_STORE),
    f"{_REG}RegTrait": _REG_TRAIT,
    f"{_REG}RegTraitNumOne": _reg_trait(1),
    f"{_REG}RegTraitNumTwo": _reg_trait(2),
}


def supply(library: VendorLibrary, scope: Scope, name: str) -> Symbol | None:
    """What a name means in one of the vendor's namespaces."""
    full = f"{scope.prefix}{name}"
    if full in _NAMESPACES:
        return Scope(scope, f"{full}::", scope.vendor)
    if full == "AscendC::MicroAPI":
        return names.own_symbol(scope, "Reg")
    if full in builtin_calls.HANDLERS or full in builtin_calls.ASSERTIONS or library.declares(full):
        return Functions(name, vendor=(full,))
    if full in _COMPUTED:
        return Computed(_COMPUTED[full])
    if full in _TEMPLATES:
        return BuiltinTemplate(name, _TEMPLATES[full])
    declared = _DECLARED.get(full, library.names.get(full))
    if declared is None and isinstance(
        element := library.names.get(full.removeprefix("vector_")), Scalar
    ):
        declared = Register(element.element)
    if declared is not None:
        return _symbol(name, declared)
    for enum_name, enum in library.names.items():
        if not isinstance(enum, ctype.Enum) or enum.scoped or name not in enum.members:
            continue
        if enum_name == f"{scope.prefix}{enum.name}":
            return Value(tree.Constant(enum, _BUILT_IN, enum.members[name]), _BUILT_IN)
    return None


def _symbol(name: str, declared: Declared) -> Symbol:
    if isinstance(declared, Type):
        return Qualified(declared)
    if callable(declared):
        return BuiltinTemplate(name, partial(_library_template, declared))
    type_, value = declared if isinstance(declared, tuple) else (None, declared)
    return Value(constants.expression(value, _BUILT_IN, type_), _BUILT_IN, const=True)


def _library_template(make: Callable[..., Type], given: tuple[Argument, ...], at: Location) -> Type:
    try:
        return make(*(vendor_calls.plain(argument, at) for argument in given))
    except CallError as error:
        raise SourceError(error.reason, at, error.unsupported) from None


def built_in_type(p: Parser, name: str) -> Type:
    """A type of the vendor's, whatever the program has declared since."""
    symbol = p.translation.built_in.get(name) or _symbol(name, p.translation.library.names[name])
    assert isinstance(symbol, Qualified)
    typenames.complete(p, symbol.type, p.location)
    return symbol.type


def by_arguments_only(p: Parser, name: str) -> Functions | None:
    """An empty set of functions, if the call's arguments may yet bring a namespace that has one."""
    declares = p.translation.library.declares
    is_own = any(function.name.text == name for function in p.translation.functions)
    later = any(name in scope.symbols for scope in p.scope.outwards())
    if declares(f"AscendC::{name}") or declares(f"{_REG}{name}") or (is_own and not later):
        return Functions(name)
    return None


def arguments_of(type_: Type, template: str) -> tuple[Argument, ...] | None:
    """The template arguments that make this type, if it comes from that vendor template."""
    if isinstance(type_, Register) and template == "RegTensor":
        return Qualified(Scalar(type_.element)), _reg_trait(type_.count)
    if isinstance(type_, TensorHandle) and str(type_).startswith(f"{template}<"):
        return (Qualified(type_.pointee),)
    if isinstance(type_, ctype.Struct) and type_.name == template:
        return tuple(
            Qualified(argument) for argument in type_.arguments if isinstance(argument, Scalar)
        )
    return None


def static_member(type_: Type, name: Token) -> Symbol | None:
    if not isinstance(type_, Register):
        return None
    members: dict[str, Declared] = {
        "ActualT": Scalar(type_.element),
        "REG_NUM": type_.count,
        "trait": _reg_trait(type_.count),
    }
    return _symbol(name.text, members[name.text]) if name.text in members else None
