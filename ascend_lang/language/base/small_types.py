"""Values of the types that are stored but not computed in: fp4, int4, e8m0 and hifloat8.

A value of one of them is a float32, or for int4 an int8. Its *code* is the uint8 that memory holds.
The code of a 4-bit value is in the low bits. `numerics/small_types.py` defines the conversions.
"""

from tvm import ir

from ascend_lang.hardware.dtypes import F32, PAIRS, S4X2, S8, S32, U8, ElementType
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.arithmetic import Operand
from ascend_lang.language.base.builder import active_builder, current_span
from ascend_lang.tir_passes.ir.ops.maths import maths_call, maths_name
from ascend_lang.tir_passes.ir.values import constant, element_type
from ascend_lang.tir_passes.numerics.small_types import DECODERS, ENCODERS


def decoded(code: ir.Expr, element: ElementType) -> ir.Expr:
    result = S8 if element is S4X2 else F32
    return maths_call(DECODERS[element], code, dtype=result.name, span=current_span())


def type_of(value: ir.Expr) -> ElementType | None:
    """The small type that a value was read from or cast to, if any."""
    builder = active_builder()
    if builder and isinstance(value, ir.Var) and value in builder.definitions:
        value = builder.definitions[value][0]
    return next((each for each, name in DECODERS.items() if name == maths_name(value)), None)


def encoded(value: Operand, element: ElementType) -> ir.Expr:
    """The code of `value`, by the language's cast."""
    value = arithmetic.typed(value)
    if element_type(value) is element and arithmetic.lanes_of(value) == 1:  # a scalar parameter
        return viewed(value, U8)
    if maths_name(value) == DECODERS[element]:
        code = value.args[0]
        if element not in PAIRS or maths_name(code) == ENCODERS[element]:
            return code
    wide = arithmetic.coerce(value, S32 if element is S4X2 else F32)
    if element is S4X2 and element_type(value).is_float:
        wide = arithmetic.binary("min", arithmetic.binary("max", wide, -8), 7)
    second = [constant(0, element_type(wide))] * (element in PAIRS)
    return maths_call(ENCODERS[element], wide, *second, dtype=U8.name, span=current_span())


def viewed(value: ir.Expr, element: ElementType) -> ir.Expr:
    """A byte of memory as a code, or a code as a byte of memory."""
    return maths_call("reinterpret", value, dtype=element.tir_name, span=current_span())


def filler(value: Operand, element: ElementType) -> ir.Expr:
    """An element of a buffer, of any type, in which every value is `value`."""
    if not element.is_small:
        return arithmetic.coerce(value, element)
    code = encoded(value, element)
    return viewed(arithmetic.binary("*", code, 0x11) if element in PAIRS else code, element)
