"""The operations that the SIMD unit has. `numerics` builds the others from these."""

import operator
from collections.abc import Callable
from functools import cache, partial

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, F16, F32, S32, U8, U32, ElementType
from ascend_lang.tir_passes import numerics
from ascend_lang.tir_passes.ir.ops import maths
from ascend_lang.tir_passes.ir.values import element_type
from ascend_lang.tir_passes.options import Precision
from ascend_lang.tir_passes.simd.select import quantising, small_types
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder
from ascend_lang.tir_passes.simd.select.values import Value, convert, has_cast, reinterpret, uniform
from ascend_lang.tir_passes.simd.select.vectors import Vector
from ascend_lang.tir_passes.simd.select.wide import WORD, WideVector, full_product, wide_quotient

_Natives = dict[tuple[str, ElementType], Callable[..., Value]]  # by name and first operand's type

_ROUNDINGS = {"floor": "FLOOR", "ceil": "CEIL", "round": "RINT", "trunc": "TRUNC"}
_WITH_EXACT_FORM = {"div": isa.DIV, "exp": isa.EXP, "log": isa.LN, "sqrt": isa.SQRT}


def compute(name: str, *operands: Value, result: ElementType | None = None) -> Value:
    """Any operation of `ir.maths`. By default it has its first operand's type."""
    first = operands[0]
    result = result or (BOOL if name in maths.COMPARISONS else first.element)
    if name == "cast" and has_cast(first.element, result):
        return convert(first, result)
    if name == "reinterpret":
        return reinterpret(first, result)
    if name in maths.FLOAT_DIVISIONS and first.element is F32 and len(first.parts) > 1:
        return _part_by_part(name, *operands)
    unit, table = _unit(first.code.options.precision)
    if native := table.get((name, first.element)):
        return native(*operands)
    described = tuple(numerics.OperandInfo(x.element, x.number) for x in operands)
    definition = numerics.definition(name, described, result, unit)
    arguments = dict(zip(definition.parameters, operands, strict=True))
    return _evaluate(definition.body, arguments, first)


def _part_by_part(name: str, a: Vector, b: Vector) -> Vector:
    """For sequences so long that running all parts side by side would overflow the registers."""
    single = partial(Vector, a.code, a.lanes // len(a.parts))
    pairs = zip(a.parts, b.parts, strict=True)
    return a.with_parts([compute(name, single((x,)), single((y,))).parts[0] for x, y in pairs])


def _evaluate(node: ir.Expr, named: dict[ir.Var, Value], like: Value) -> Value:
    """Part of a definition, in each lane of `like`."""
    while isinstance(node, tirx.Let):
        named[node.var], node = _evaluate(node.value, named, like), node.body
    if name := maths.operation_name(node):
        operands = [_evaluate(operand, named, like) for operand in maths.operands_of(node)]
        return compute(name, *operands, result=element_type(node))
    if isinstance(node, ir.Var):
        return named[node]
    return uniform(like.code, element_type(node), like.lanes, node.value)


@cache
def _unit(precision: Precision) -> tuple[numerics.ComputeUnit, _Natives]:
    """The unit as `numerics` sees it, and how to emit each operation that it has."""
    rows: list[tuple[str, isa.Types, Callable[..., Value]]] = [
        ("add", isa.ADD.types, operator.add),
        ("sub", isa.SUB.types, operator.sub),
        ("mul", isa.MUL.types, operator.mul),
        ("unfused_mul", isa.IEEE, _unfused_product),
        ("to_fp4", frozenset([F32]), small_types.to_fp4),
        ("from_fp4", frozenset([U8]), small_types.from_fp4),
        ("to_hifloat8", frozenset([F32]), small_types.to_hifloat8),
        ("from_hifloat8", frozenset([U8]), small_types.from_hifloat8),
        ("div", isa.INT32 | isa.INT64, _integer_quotient),
        ("max", isa.MAX.types, lambda a, b: a.maximum(b)),
        ("min", isa.MIN.types, lambda a, b: a.minimum(b)),
        ("max", frozenset([S32]), partial(quantising.clamped, isa.MAX)),
        ("min", frozenset([S32]), partial(quantising.clamped, isa.MIN)),
        ("neg", isa.NEG.types - isa.INT64, partial(_plain, isa.NEG)),
        ("abs", isa.ABS.types - isa.INT64, partial(_plain, isa.ABS)),
        ("bit_and", isa.AND.types, operator.and_),
        ("bit_or", isa.OR.types, operator.or_),
        ("bit_xor", isa.XOR.types, operator.xor),
        ("bit_not", isa.NOT.types, operator.invert),
        ("shift_left", isa.SHIFT_LEFT.types, operator.lshift),
        ("shift_right", isa.SHIFT_RIGHT.types, operator.rshift),
        ("select", isa.ANY | isa.MASKS, lambda a, b, condition: a.where(condition, b)),
        ("not", isa.MASKS, operator.invert),
        # Arithmetic on bools acts as numpy's does.
        *((name, isa.MASKS, operator.or_) for name in ("or", "add", "max", "fmax")),
        *((name, isa.MASKS, operator.and_) for name in ("and", "mul", "min", "fmin")),
        ("sub", isa.MASKS, operator.xor),
        *((name, isa.COMPARE.types, partial(_compare, name)) for name in maths.COMPARISONS),
        *((name, isa.TRUNCATE.types, partial(_to_integral, name)) for name in _ROUNDINGS),
    ]
    table = {(name, element): native for name, types, native in rows for element in types}
    for name, instruction in _WITH_EXACT_FORM.items():
        table[f"exact_{name}", F32] = partial(_exact, instruction)
        table[f"flushing_{name}", F32] = partial(_plain, instruction)
    if precision != "exact":
        table["flushing_exp", F32] = _exp
    if precision == "fast":
        table["flushing_div", F32] = _hoisting_reciprocal
        table["div", F16] = partial(_plain, isa.DIV)  # every quotient below 6e-5 becomes zero
    on_float32 = frozenset(name for name, element in table if element is F32)
    return numerics.ComputeUnit(precision, on_float32), table


def _unfused_product(a: Vector, b: Vector) -> Vector:
    product = a * b
    for part in product.parts:
        if part.register.source:
            part.register.source.fusible = None
    return product


def _compare(name: str, a: Value, b: Value) -> Value:
    return a.compare(name.upper(), b)


def _to_integral(name: str, x: Vector) -> Vector:
    return x.apply(isa.TRUNCATE, template=[x.element.c_name, f"RoundMode::CAST_{_ROUNDINGS[name]}"])


def exact_template(code: MachineBuilder, instruction: isa.VectorInstruction) -> list[str]:
    """The template arguments of an instruction's exact form, which is for float32."""
    name, mode = instruction.name, instruction.exact
    assert mode is not None
    algorithm = f"{name}Algo::PRECISION_{mode.ulps}ULP_FTZ_FALSE"
    fields = ["Reg::MaskMergeMode::ZEROING", *mode.leading_fields, algorithm]
    constant = code.function.constant(f"Exact{name}", f"Reg::{name}SpecificMode", fields)
    return [F32.c_name, f"&{constant}"]


def _exact(instruction: isa.VectorInstruction, x: Vector, *others: Vector) -> Vector:
    return x.apply(instruction, *others, template=exact_template(x.code, instruction))


def _plain(instruction: isa.VectorInstruction, x: Vector, *others: Vector) -> Vector:
    return x.apply(instruction, *others)


def _exp(x: Vector) -> Vector:
    """`exp(-a)` is written as `exp(0 - a)`, which fuses into one instruction."""
    sources = [quantising.source_of(x.code, part) for part in x.parts]
    negated = [op.args[0] for op in sources if op is not None and op.instruction is isa.NEG]
    if len(negated) == len(x.parts):
        x = x.like(0.0) - x.with_parts(negated)
    return x.apply(isa.EXP)


def _hoisting_reciprocal(a: Vector, b: Vector) -> Vector:
    """`a / b`, as a product with `1 / b` if that can be computed outside the loop."""
    if b.number is None and b.depth < a.depth:
        return a * b.like(1).apply(isa.DIV, b)
    return a.apply(isa.DIV, b)


def _integer_quotient(a: Value, b: Value) -> Value:
    """For operands that are not negative. A lane that divides by 0 holds anything."""
    top, bottom = a.unsigned(), b.unsigned()
    if isinstance(a, WideVector):
        quotient: Value = wide_quotient(top, bottom)
    elif b.number:
        quotient = _by_constant(top, b.number, WORD - a.element.is_signed)
    else:
        quotient = top.apply(isa.DIV, bottom)
    return quotient.viewed_as(a.element)


def _by_constant(a: Vector, divisor: int, bits: int) -> Vector:
    """Multiply by a rounded-up reciprocal, and keep the high bits (Granlund and Montgomery).

    `a` has at most `bits` significant bits.
    """
    length = (divisor - 1).bit_length()
    reciprocal = -(-(1 << (bits + length)) // divisor)
    _, high = full_product(a, a.like(reciprocal))
    if reciprocal <= U32.highest:
        return high >> (bits + length - WORD)
    return (((a - high) >> 1) + high) >> (length - 1)  # adds back the reciprocal's 33rd bit
