"""Vector calls on whole `LocalTensor`s, in the forms that take a count of elements.

As in the vendor's library, each is one vector function: a loop of `Reg::` instructions.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CallError, CodeContext
from ascend_lang.emulator.machine import BufferPointer, Core, VectorUnit
from ascend_lang.emulator.numerics.elements import HALF_AND_FLOAT, PAIRS
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.ops.registry import Instruction, Table, VendorCall
from ascend_lang.emulator.ops.tensor.expansion import on_registers, pointer_to, register_call
from ascend_lang.emulator.values import Mask, first_lanes
from ascend_lang.hardware.dtypes import S32, U32, ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES

table = Table("AscendC::", CodeContext.SCALAR, partial=True)


def _load(element: ElementType, dist: str = "NORM") -> Instruction:
    operands = ctype.Register(element), pointer_to(element)
    return register_call("LoadAlign", operands, None, f"LoadDist::DIST_{dist}")


def _store(element: ElementType, dist: str = "NORM") -> Instruction:
    operands = (pointer_to(element), ctype.Register(element), ctype.MASK)
    return register_call("StoreAlign", operands, None, f"StoreDist::DIST_{dist}")


def _vectors(count: int, lanes: int) -> Iterator[tuple[int, Mask]]:
    """The first element and the mask of each register's worth."""
    for start in range(0, count, lanes):
        yield start, first_lanes(min(lanes, count - start), lanes)


class _ElementwiseLoop(NamedTuple):
    """Load from each source, compute, and store."""

    load: Instruction
    compute: Instruction
    store: Instruction
    source_bytes: int
    target_bytes: int


def _map(
    unit: VectorUnit, loop: _ElementwiseLoop, count: int, target: BufferPointer, *operands: Any
) -> None:
    for start, mask in _vectors(count, REGISTER_BYTES // max(loop.source_bytes, loop.target_bytes)):
        values = [
            unit.perform(loop.load, x.moved(start * loop.source_bytes))
            if isinstance(x, BufferPointer)
            else x
            for x in operands
        ]
        result = unit.perform(loop.compute, *values, mask)
        unit.perform(loop.store, target.moved(start * loop.target_bytes), result, mask)


def _count(count: Any) -> int:
    return max(int(count), 0)


_ONE = "Local<T> dst, Local<T> src"
_SET_MASK = "bool setMask = 1"


@table.define(
    "Add Sub Mul Div Max Min And Or MulAddDst", f"<T>({_ONE}, Local<T> src1, int32_t count)"
)
@table.define("Abs Neg Relu Not Exp Ln Sqrt", f"<T>({_ONE}, int32_t count)")
@table.define("Adds Muls Maxs Mins LeakyRelu", f"<T, {_SET_MASK}>({_ONE}, T scalar, int32_t count)")
@table.define("Axpy", f"<T, U>({_ONE}, T scalar, int32_t count)")
@table.define("Duplicate", "<T>(Local<T> dst, T scalar, int32_t count)")
def _elementwise(call: VendorCall) -> Instruction:
    element, reads_target = call.element(), call.name in ("MulAddDst", "Axpy")
    compute = on_registers(call, list(call.operands)[:-1])
    loop = _ElementwiseLoop(_load(element), compute, _store(element), element.bytes, element.bytes)

    def run(core: Core, target: BufferPointer, *operands: Any) -> None:
        sources = (target,) * reads_target + operands[:-1]
        core.run_vector(_map, loop, _count(operands[-1]), target, *sources)

    return Instruction(run)


def _repeat_first(
    unit: VectorUnit,
    loop: _ElementwiseLoop,
    count: int,
    target: BufferPointer,
    source: BufferPointer,
) -> None:
    value = unit.perform(loop.load, source)
    for start, mask in _vectors(count, REGISTER_BYTES // loop.target_bytes):
        unit.perform(loop.store, target.moved(start * loop.target_bytes), value, mask)


@table.define("Duplicate", f"<T>({_ONE}, int32_t count)")
def _duplicate_first(call: VendorCall) -> Instruction:
    element = call.element()
    if element.is_wide:
        call.refuse("of a 64-bit tensor is not emulated", unsupported=True)
    load = _load(element, f"BRC_B{element.bits}")
    loop = _ElementwiseLoop(load, load, _store(element), element.bytes, element.bytes)
    return Instruction(
        lambda core, target, source, n: core.run_vector(
            _repeat_first, loop, _count(n), target, source
        )
    )


def _spacing(narrow: ElementType, wide: ElementType) -> str:
    """What follows `PACK` or `UNPACK` in a distribution's name: "4" for a ratio of four."""
    return "" if wide.bytes == 2 * narrow.bytes else "4"


@table.define("Cast", "<T, U>(Local<T> dst, Local<U> src, RoundMode round, uint32_t count)")
def _cast(call: VendorCall) -> Instruction:
    target, source = call.element(), call.element(of="U")
    if target in PAIRS or source in PAIRS:
        call.refuse("of a 4-bit tensor is not emulated", unsupported=True)
    rounding = call.constant("round")
    trait = vendor.cast_trait("ZERO", "SAT", rounding)
    operands = (ctype.Register(target), ctype.Register(source), ctype.MASK)
    try:
        compute = register_call("Cast", operands, None, None, trait)
    except CallError as error:
        raise CallError(f"{error.reason}, and no other route is emulated", True) from None
    load, store = _load(source), _store(target)
    if source.bytes < target.bytes:
        load = _load(source, f"UNPACK{_spacing(source, target)}_B{source.bits}")
    elif source.bytes > target.bytes:
        store = _store(target, f"PACK{_spacing(target, source)}_B{source.bits}")
    loop = _ElementwiseLoop(load, compute, store, source.bytes, target.bytes)
    return Instruction(
        lambda core, dst, src, _, count: core.run_vector(_map, loop, _count(count), dst, src)
    )


class _ReductionLoop(NamedTuple):
    load: Instruction
    combine: Instruction  # in MERGING mode
    reduce: Instruction
    store: Instruction
    lanes: int


def _fold(
    unit: VectorUnit, loop: _ReductionLoop, count: int, target: BufferPointer, source: BufferPointer
) -> None:
    total = None
    for start, mask in _vectors(count, loop.lanes):
        value = unit.perform(loop.load, source.moved(start * REGISTER_BYTES // loop.lanes))
        total = value if total is None else unit.perform(loop.combine, total, total, value, mask)
    if total is not None:
        used = first_lanes(min(count, loop.lanes), loop.lanes)
        unit.perform(loop.store, target, unit.perform(loop.reduce, total, used), used)


@table.define("ReduceSum", f"<T, {_SET_MASK}>({_ONE}, Local<T> scratch, int32_t count)")
@table.define(
    "ReduceMax ReduceMin", f"<T>({_ONE}, Local<T> scratch, int32_t count, bool index = 0)"
)
def _reduce(call: VendorCall) -> Instruction:
    element, kind = call.element((*HALF_AND_FLOAT, S32, U32)), call.name.removeprefix("Reduce")
    if "index" in call.operands and call.constant("index"):
        call.refuse("with an index is not emulated", unsupported=True)
    register = ctype.Register(element)
    loop = _ReductionLoop(
        _load(element),
        register_call(
            "Add" if kind == "Sum" else kind,
            [register, register, register, ctype.MASK],
            None,
            "MaskMergeMode::MERGING",
        ),
        register_call("Reduce", [register, register, ctype.MASK], f"ReduceType::{kind.upper()}"),
        _store(element, f"FIRST_ELEMENT_B{element.bits}"),
        element.lanes,
    )

    def run(
        core: Core,
        target: BufferPointer,
        source: BufferPointer,
        _: BufferPointer,
        count: Any,
        *index: Any,
    ) -> None:
        core.run_vector(_fold, loop, _count(count), target, source)

    return Instruction(run)
