"""`LocalTensor`, `GlobalTensor` and `RegTensor`: templates whose instances are plain C types."""

from ascend_lang.emulator.frontend.types.symbols import Argument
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
        case (Qualified(ctype.Struct() as other),):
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
    if element is ctype.F64.element or (count == 2 and not element.is_wide):
        raise invalid(f"there is no `{Register(element, count)}`", at)
    return Register(element, count)


def arguments_of(type_: Type, template: str) -> tuple[Argument, ...] | None:
    """The template arguments that make this type, if it comes from that vendor template."""
    if isinstance(type_, Register) and template == "RegTensor":
        return Qualified(Scalar(type_.element)), reg_trait(type_.count)
    if isinstance(type_, TensorHandle) and str(type_).startswith(f"{template}<"):
        return (Qualified(type_.pointee),)
    if isinstance(type_, ctype.Struct) and type_.name == template:
        return tuple(Qualified(each) for each in type_.arguments if isinstance(each, Scalar))
    return None
