"""`LocalTensor`, `GlobalTensor` and `RegTensor`: templates whose instances are plain C types."""

from functools import partial
from typing import cast

from ascend_lang.emulator.frontend.types.symbols import Argument, BuiltinTemplate, NamedOnly
from ascend_lang.emulator.frontend.types.values import Qualified
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import ConstantStruct
from ascend_lang.emulator.ir.ctype import Register, Scalar, Space, TensorHandle, Type
from ascend_lang.emulator.source import Location, invalid, unsupported

REG_TRAIT = ctype.struct_of("RegTrait", [("REG_NUM", ctype.S32, 1)])


def reg_trait(count: int) -> ConstantStruct:
    return ConstantStruct(REG_TRAIT, (("REG_NUM", count),))


def _element(arguments: tuple[Argument, ...], template: str, at: Location) -> Scalar:
    match arguments:
        case (Qualified(Scalar() as element),):
            return element
        case (Qualified(NamedOnly() as named),):
            raise named.refusal(at)
        case (Qualified(ctype.Struct() | ctype.Enum() as other),):
            raise unsupported(f"`{template}<{other}>`", at)
    raise invalid(f"`{template}` takes an element type", at)


def tensor(name: str, space: Space, arguments: tuple[Argument, ...], at: Location) -> Type:
    return TensorHandle(_element(arguments, name, at), space)


def register(arguments: tuple[Argument, ...], at: Location) -> Type:
    count = 1
    match arguments:
        case (_, ConstantStruct(type=type_) as trait) if type_ is REG_TRAIT:
            arguments, count = arguments[:1], 2 if trait["REG_NUM"] == 2 else 1
    element = _element(arguments, "RegTensor", at).element
    if element is ctype.F64.element:
        raise invalid(f"there is no `{Register(element, count)}`", at)
    return Register(element, count)


def _only_named(arguments: tuple[Argument, ...], at: Location) -> Type:
    raise unsupported("a vendor's struct template as a deduced template", at)


def instance_of(type_: Type) -> tuple[BuiltinTemplate, tuple[Argument, ...]] | None:
    """The vendor's template and the arguments that make this type, if any do."""
    if isinstance(type_, Register):
        return BuiltinTemplate("RegTensor", register), (
            Qualified(Scalar(type_.element)),
            reg_trait(type_.count),
        )
    if isinstance(type_, TensorHandle):
        name = "GlobalTensor" if type_.space is Space.GM else "LocalTensor"
        template = BuiltinTemplate(name, partial(tensor, name, type_.space))
        return template, (Qualified(type_.pointee),)
    if isinstance(type_, ctype.Struct) and type_.arguments:
        given = (Qualified(each) if isinstance(each, Scalar) else each for each in type_.arguments)
        return BuiltinTemplate(type_.name, _only_named), cast(tuple[Argument, ...], tuple(given))
    return None
