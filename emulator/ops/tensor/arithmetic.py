"""Arithmetic and logic, lane by lane."""

from typing import Any

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import ConstantStruct
from ascend_lang.emulator.machine import Core, VectorUnit
from ascend_lang.emulator.numerics.elements import HALF_AND_FLOAT
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.ops.tensor import accesses, casts, entries
from ascend_lang.emulator.ops.tensor.accesses import Tensor
from ascend_lang.emulator.ops.tensor.addressing import SET_MASK, Repeats, counted
from ascend_lang.emulator.ops.tensor.elementwise import (
    BINARY,
    BINARY_REPEATS,
    SCALAR_SIDE,
    UNARY,
    UNARY_REPEATS,
    Loop,
    forms,
    is_tensor,
    require_maskable,
    scalar_operand,
)
from ascend_lang.emulator.ops.tensor.entries import Given, Step, chain, lanewise, with_scalar
from ascend_lang.emulator.values import Mask, first_lanes, splat
from ascend_lang.hardware.dtypes import BF16, F16, F32, S16, S64, U8, ElementType

table = entries.tensor_table()

_MIXED = "Local<T> dst, Local<U> src, Local<U> src1"
_BITWISE = ("And", "Or", "Not")
_WIDENING = ("MulAddDst", "Axpy", "ExpSub", "FusedExpSub")  # their sources have the type `U`


def _loop(call: VendorCall, scalar: str | None = None) -> Loop:
    target = call.element()
    source = call.element(of="U") if call.name in _WIDENING else target
    require_maskable(call, target, source)
    return Loop(call, target, source, scalar)


def _operation(name: str, element: ElementType, sources: int) -> Step:
    """A register call. Logic goes byte by byte, so that it keeps what is defined in a mask."""
    operation = lanewise(name, element, sources)
    if name not in _BITWISE:
        return operation
    on_bytes, every = lanewise(name, U8, sources), first_lanes(U8.lanes, U8.lanes)
    return lambda unit, *operands: on_bytes(unit, *operands[:-1], every)


@table.define("Add Sub Mul Max Min And Or", *forms(BINARY, BINARY_REPEATS))
@table.define("Prelu AbsSub FusedAbsSub", f"<T>({BINARY}, uint32_t count)")
@table.define("Abs Relu Not", *forms(UNARY, UNARY_REPEATS))
@table.define("Neg", f"<T>({UNARY}, uint32_t count)")
def _plain(call: VendorCall) -> Instruction:
    name, sources = call.name.removeprefix("Fused"), 1 + ("src1" in call.operands)
    return _loop(call).instruction(_operation(name, call.element(), sources))


def _precise(name: str, element: ElementType, algorithm: str) -> Step:
    """`Exp`, `Ln`, `Sqrt` or `Div`, by one of its algorithms."""
    if algorithm == "DIFF_COMPENSATION":
        algorithm = "PRECISION_0ULP_FTZ_TRUE"
    type_ = vendor.STRUCTS[f"{name}SpecificMode"]
    fields = {field.name: field.default for field in type_.fields}
    fields["algo"] = vendor.enumerator(f"{name}Algo::{algorithm}")
    if algorithm in ("FAST_INVERSE", "PRECISION_0ULP_FTZ_TRUE"):
        fields["precisionMode"] = True
    mode = ConstantStruct(type_, tuple(fields.items()))
    return lanewise(name, element, 2 if name == "Div" else 1, None, mode)


def _reciprocal(element: ElementType, algorithm: str) -> Step:
    divide, one = _precise("Div", element, algorithm), splat(element.numpy.type(1), element)
    return lambda unit, value, mask: divide(unit, one, value, mask)


def _function(call: VendorCall) -> Instruction:
    config = call["config"]
    algorithm = "INTRINSIC" if config == "none" else config["algo"]
    if call.name == "Reciprocal" and call.element().is_wide:
        call.refuse("of a 64-bit integer is not emulated", unsupported=True)
    element = call.element(None if call.name == "Div" else HALF_AND_FLOAT)
    if call.name == "Reciprocal":
        compute = _reciprocal(element, algorithm)
    elif call.name == "Rsqrt":
        if algorithm not in ("INTRINSIC", "PRECISION_1ULP_FTZ_TRUE"):
            algorithm = "PRECISION_1ULP_FTZ_FALSE" if element is F16 else "PRECISION_0ULP_FTZ_FALSE"
        compute = chain(_precise("Sqrt", element, algorithm), _reciprocal(element, algorithm))
    else:
        compute = _precise(call.name, element, algorithm)
    return _loop(call).instruction(compute)


for _name in ("Exp", "Ln", "Sqrt", "Rsqrt", "Reciprocal", "Div"):
    _operands = (BINARY, BINARY_REPEATS) if _name == "Div" else (UNARY, UNARY_REPEATS)
    table.define(_name, *forms(*_operands, config=f"{_name}Config config = none"))(_function)


def _scalar_forms(operands: str, more: str = "") -> list[str]:
    """With and without the scalar's own type among the template arguments."""
    heads = f"<T, {SET_MASK}, {SCALAR_SIDE}>", f"<T, U, {SET_MASK}>"
    tails = "int32_t count", UNARY_REPEATS + more
    return [f"{head}({operands}, {tail})" for head in heads for tail in tails]


@table.define(
    "Adds Subs Muls Divs Maxs Mins Ands Ors",
    *_scalar_forms("Local<T> dst, LocalOr<T> src, LocalOr<T> src1"),
)
@table.define("LeakyRelu", *_scalar_forms(f"{UNARY}, T src1"))
def _with_scalar(call: VendorCall) -> Instruction:
    element, scalar = call.element(), scalar_operand(call)
    is_one_instruction = call.name in ("Adds", "Muls", "Maxs", "Mins", "LeakyRelu")
    if (call.name, element) == ("Muls", BF16) or scalar == "src" or is_tensor(call, scalar):
        is_one_instruction = False
    if is_one_instruction:
        return _loop(call).instruction(with_scalar(call.name, element))
    return _loop(call, scalar).instruction(_operation(call.name.removesuffix("s"), element, 2))


@table.define("ShiftLeft", *_scalar_forms(f"{UNARY}, int16_t src1"))
@table.define("ShiftRight", *_scalar_forms(f"{UNARY}, int16_t src1", ", bool rounds = 0"))
def _shift_by_scalar(call: VendorCall) -> Instruction:
    if "rounds" in call.operands and call.operands["rounds"].value not in (False, 0):
        call.refuse("with rounding is not emulated", unsupported=True)
    vector = ctype.Register(call.element())
    operands = vector, vector, ctype.Scalar(S16), ctype.MASK
    return _loop(call).instruction(entries.step(entries.register_call(f"{call.name}s", operands)))


@table.define("ShiftLeft ShiftRight", f"<T, U>({UNARY}, Local<U> src1, int32_t count)")
def _shift_by_lanes(call: VendorCall) -> Instruction:
    vector, counts = ctype.Register(call.element()), ctype.Register(call.element(of="U"))
    shift = entries.register_call(call.name, [vector, vector, counts, ctype.MASK])
    return _loop(call).instruction(entries.step(shift))


# The calls below are several instructions, or have sources that are narrower than the result.


def _into_target(name: str, element: ElementType) -> Step:
    """A register call that reads its destination, which `Loop` passes last."""
    fused = lanewise(name, element, 2)
    return lambda unit, a, b, old, mask: fused(unit, old, a, b, mask)


def _on_widened(call: VendorCall, compute: Step, sources: int) -> Step:
    """`compute`, after its first `sources` are made floats if they are halves."""
    target, source = call.element(), call.element(of="U")
    if target is source:
        return compute
    if (target, source) != (F32, F16):
        call.refuse(f"cannot give {target.c_name} from {source.c_name}")
    widen = casts.cast(F32, F16)

    def run(unit: VectorUnit, *operands: Any) -> Any:
        widened = [widen(unit, value, operands[-1]) for value in operands[:sources]]
        return compute(unit, *widened, *operands[sources:])

    return run


@table.define("MulAddDst", *forms(_MIXED, BINARY_REPEATS, "T, U"))
def _multiply_add(call: VendorCall) -> Instruction:
    compute = _on_widened(call, _into_target("MulAddDst", call.element()), 2)
    return _loop(call).instruction(compute, reads_target=True)


@table.define("FusedMulAdd MulAddRelu FusedMulAddRelu", *forms(BINARY, BINARY_REPEATS))
def _multiply_target(call: VendorCall) -> Instruction:
    compute = _into_target("MulDstAdd", call.element())
    if call.name.endswith("Relu"):
        compute = chain(compute, with_scalar("Maxs", call.element(HALF_AND_FLOAT), 0))
    return _loop(call).instruction(compute, reads_target=True)


@table.define("Axpy", *forms("Local<T> dst, Local<U> src, U src1", UNARY_REPEATS, "T, U"))
def _axpy(call: VendorCall) -> Instruction:
    element = call.element()
    if element is call.element(of="U") and element is not BF16:
        vector = ctype.Register(element)
        fused = entries.register_call("Axpy", [vector, vector, ctype.Scalar(element), ctype.MASK])
        return _loop(call).instruction(
            lambda unit, x, a, old, mask: unit.perform(fused, old, x, a, mask), reads_target=True
        )
    multiply, add = lanewise("Mul", element, 2), lanewise("Add", element, 2)

    def compute(unit: VectorUnit, x: Any, a: Any, old: Any, mask: Mask) -> Any:
        return add(unit, multiply(unit, x, a, mask), old, mask)

    return _loop(call, "src1").instruction(_on_widened(call, compute, 2), reads_target=True)


def _rectified(name: str, element: ElementType) -> Step:
    """The sum or the difference that `name` begins with, or 0 if that is more."""
    return chain(lanewise(name[:3], element, 2), with_scalar("Maxs", element, 0))


@table.define("AddRelu SubRelu", *forms(BINARY, BINARY_REPEATS))
def _add_and_rectify(call: VendorCall) -> Instruction:
    element = call.element((S16, F16, F32, S64, S64.unsigned))
    return _loop(call).instruction(_rectified(call.name, element))


@table.define("AddReluCast SubReluCast MulCast", *forms(_MIXED, BINARY_REPEATS, "T, U"))
def _compute_and_cast(call: VendorCall) -> Instruction:
    target, source = call.element(), call.element(of="U")
    require_maskable(call, source)
    if target.bytes >= source.bytes:
        call.refuse(f"cannot give {target.c_name} from {source.c_name}")
    is_product = call.name == "MulCast"
    steps = [lanewise("Mul", source, 2) if is_product else _rectified(call.name, source)]
    between = F16 if source is S16 else source  # the chip has no cast from int16 to int8
    if between is not source:
        steps.append(casts.cast(between, source))
    return Loop(call, target, source).instruction(chain(*steps, casts.cast(target, between)))


@table.define("ExpSub FusedExpSub", f"<T, U>({_MIXED}, uint32_t count)")
def _exp_sub(call: VendorCall) -> Instruction:
    target, source = ctype.Register(call.element()), ctype.Register(call.element(of="U"))
    instruction = entries.register_call("ExpSub", [target, source, source, ctype.MASK])
    return _loop(call).instruction(entries.step(instruction))


@table.define(
    "MulsCast FusedMulsCast",
    f"<T, U, {SCALAR_SIDE}>(Local<T> dst, LocalOr<U> src, LocalOr<U> src1, uint32_t count)",
)
def _multiply_and_cast(call: VendorCall) -> Instruction:
    call.element((F16,))
    call.element((F32,), "U")
    compute = chain(lanewise("Mul", F32, 2), casts.cast(F16, F32, "CAST_ROUND"))
    return Loop(call, F16, F32, scalar_operand(call)).instruction(compute)


def _long_products(
    unit: VectorUnit, multiply: Step, repeats: Repeats, low: Tensor, high: Tensor, *sources: Tensor
) -> None:
    for repeat, mask in repeats.masks():
        words = multiply(unit, *(source.load(unit, repeat, mask) for source in sources), mask)
        for target, value in zip((low, high), words, strict=True):
            target.store(unit, repeat, value, mask)


@table.define("Mull", f"<T>(Local<T> low, {BINARY}, uint32_t count)")
def _long_multiply(call: VendorCall) -> Instruction:
    element = call.element()
    multiply, access = lanewise("Mull", element, 3), accesses.contiguous(element, element.lanes)

    def run(core: Core, given: Given) -> None:
        tensors = (access.of(given[name]) for name in ("low", "dst", "src", "src1"))
        repeats = counted(int(given["count"]), element.lanes)
        entries.run_fixed(core, _long_products, multiply, repeats, *tensors)

    return entries.by_name(call, run)
