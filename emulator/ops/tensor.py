"""Vector calls on whole `LocalTensor`s.

As in the vendor's library, each is one vector function: a loop of `Reg::` instructions. A call
takes either a count of elements, or a mask, a number of repeats and strides.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CallError, CallSite, CodeContext, Operand
from ascend_lang.emulator.machine import BufferPointer, Core, VectorUnit
from ascend_lang.emulator.numerics.elements import HALF_AND_FLOAT, PAIRS
from ascend_lang.emulator.ops import register, vendor
from ascend_lang.emulator.ops.overloads import CallRegistry, Instruction, Table, VendorCall
from ascend_lang.emulator.ops.register.casts import lane_ratio
from ascend_lang.emulator.values import Mask, first_lanes
from ascend_lang.hardware.dtypes import S32, U32, ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

table = Table("AscendC::", CodeContext.SCALAR, partial=True)

_REGISTER_CALLS = CallRegistry(register.TABLES)
_ONE = "Local<T> dst, Local<T> src"
_SET_MASK = "<T, bool setMask = 1>"
_REPEATS = "uint64_t mask, uint8_t repeats"


def _register_call(name: str, operands: Sequence[ctype.Type], *arguments: Any) -> Instruction:
    """`Reg::name<arguments>(operands)`. See `vendor.template_argument` for the arguments."""
    site = CallSite(
        f"AscendC::Reg::{name}",
        tuple(map(vendor.template_argument, arguments)),
        tuple(Operand(type_, True, None) for type_ in operands),
        CodeContext.SIMD,
    )
    return _REGISTER_CALLS.resolve(site).instruction


def _on_registers(call: VendorCall, operands: list[str]) -> Instruction:
    """The register call of the same name, with a register in place of each of these tensors."""
    element = call.element()
    types: list[ctype.Type] = [
        ctype.Scalar(element) if name == "scalar" else ctype.Register(element) for name in operands
    ]
    return _register_call(call.name, [*types, ctype.MASK])


def _pointer_to(element: ElementType) -> ctype.Pointer:
    return ctype.Pointer(ctype.Scalar(element), ctype.Space.UB)


def _load(element: ElementType, dist: str = "NORM") -> Instruction:
    operands = ctype.Register(element), _pointer_to(element)
    return _register_call("LoadAlign", operands, None, f"LoadDist::DIST_{dist}")


def _store(element: ElementType, dist: str = "NORM") -> Instruction:
    operands = (_pointer_to(element), ctype.Register(element), ctype.MASK)
    return _register_call("StoreAlign", operands, None, f"StoreDist::DIST_{dist}")


class _VectorLoop(NamedTuple):
    """Load from each source, compute, and store."""

    load: Instruction
    compute: Instruction
    store: Instruction
    source_bytes: int
    target_bytes: int

    @property
    def lanes(self) -> int:
        return REGISTER_BYTES // max(self.source_bytes, self.target_bytes)

    def trips(self, count: int) -> Iterator[tuple[int, Mask]]:
        """The first element and the mask of each register's worth."""
        for start in range(0, count, self.lanes):
            yield start, first_lanes(min(self.lanes, count - start), self.lanes)


def _map(
    unit: VectorUnit, loop: _VectorLoop, count: int, dst: BufferPointer, *operands: Any
) -> None:
    for start, mask in loop.trips(count):
        values = [
            unit.perform(loop.load, x.moved(start * loop.source_bytes))
            if isinstance(x, BufferPointer)
            else x
            for x in operands
        ]
        result = unit.perform(loop.compute, *values, mask)
        unit.perform(loop.store, dst.moved(start * loop.target_bytes), result, mask)


def _count(count: Any) -> int:
    return max(int(count), 0)


@table.define(
    "Add Sub Mul Div Max Min And Or MulAddDst", f"<T>({_ONE}, Local<T> src1, int32_t count)"
)
@table.define("Abs Neg Relu Not Exp Ln Sqrt", f"<T>({_ONE}, int32_t count)")
@table.define("Adds Muls Maxs Mins LeakyRelu", f"{_SET_MASK}({_ONE}, T scalar, int32_t count)")
@table.define("Axpy", f"<T, U>({_ONE}, T scalar, int32_t count)")
@table.define("Duplicate", "<T>(Local<T> dst, T scalar, int32_t count)")
def _elementwise(call: VendorCall) -> Instruction:
    element, reads_target = call.element(), call.name in ("MulAddDst", "Axpy")
    compute = _on_registers(call, list(call.operands)[:-1])
    loop = _VectorLoop(_load(element), compute, _store(element), element.bytes, element.bytes)

    def run(core: Core, target: BufferPointer, *operands: Any) -> None:
        sources = (target,) * reads_target + operands[:-1]
        core.run_vector(_map, loop, _count(operands[-1]), target, *sources)

    return Instruction(run)


def _repeat_first(
    unit: VectorUnit, loop: _VectorLoop, count: int, dst: BufferPointer, src: BufferPointer
) -> None:
    value = unit.perform(loop.load, src)
    for start, mask in loop.trips(count):
        unit.perform(loop.store, dst.moved(start * loop.target_bytes), value, mask)


@table.define("Duplicate", f"<T>({_ONE}, int32_t count)")
def _duplicate_first(call: VendorCall) -> Instruction:
    element = call.element()
    if element.is_wide:
        call.refuse("of a 64-bit tensor is not emulated", unsupported=True)
    load = _load(element, f"BRC_B{element.bits}")
    loop = _VectorLoop(load, load, _store(element), element.bytes, element.bytes)
    return Instruction(
        lambda core, dst, src, count: core.run_vector(_repeat_first, loop, _count(count), dst, src)
    )


@table.define("Cast", "<T, U>(Local<T> dst, Local<U> src, RoundMode round, uint32_t count)")
def _cast(call: VendorCall) -> Instruction:
    target, source = call.element(), call.element(of="U")
    if target in PAIRS or source in PAIRS:
        call.refuse("of a 4-bit tensor is not emulated", unsupported=True)
    rounding = call.constant("round")
    trait = vendor.cast_trait("ZERO", "SAT", rounding)
    operands = (ctype.Register(target), ctype.Register(source), ctype.MASK)
    try:
        compute = _register_call("Cast", operands, None, None, trait)
    except CallError as error:
        raise CallError(f"{error.reason}, and no other route is emulated", True) from None
    load, store = _load(source), _store(target)
    ratio = "" if lane_ratio(source, target) == 2 else "4"  # as in UNPACK_B8 and UNPACK4_B8
    if source.bytes < target.bytes:
        load = _load(source, f"UNPACK{ratio}_B{source.bits}")
    elif source.bytes > target.bytes:
        store = _store(target, f"PACK{ratio}_B{source.bits}")
    loop = _VectorLoop(load, compute, store, source.bytes, target.bytes)
    return Instruction(
        lambda core, dst, src, _, count: core.run_vector(_map, loop, _count(count), dst, src)
    )


def _fold(
    unit: VectorUnit,
    loop: _VectorLoop,
    reduce: Instruction,
    count: int,
    dst: BufferPointer,
    src: BufferPointer,
) -> None:
    """Combine the registers lane by lane, in MERGING mode, then `reduce` across the lanes."""
    total = None
    for start, mask in loop.trips(count):
        value = unit.perform(loop.load, src.moved(start * loop.source_bytes))
        total = value if total is None else unit.perform(loop.compute, total, total, value, mask)
    if total is not None:
        used = first_lanes(min(count, loop.lanes), loop.lanes)
        unit.perform(loop.store, dst, unit.perform(reduce, total, used), used)


@table.define("ReduceSum", f"{_SET_MASK}({_ONE}, Local<T> scratch, int32_t count)")
@table.define(
    "ReduceMax ReduceMin", f"<T>({_ONE}, Local<T> scratch, int32_t count, bool index = 0)"
)
def _reduce(call: VendorCall) -> Instruction:
    element, kind = call.element((*HALF_AND_FLOAT, S32, U32)), call.name.removeprefix("Reduce")
    if "index" in call.operands and call.constant("index"):
        call.refuse("with an index is not emulated", unsupported=True)
    vector = ctype.Register(element)
    operands: list[ctype.Type] = [vector, vector, ctype.MASK]
    name = "Add" if kind == "Sum" else kind
    combine = _register_call(name, [vector, *operands], None, "MaskMergeMode::MERGING")
    reduce = _register_call("Reduce", operands, f"ReduceType::{kind.upper()}")
    store = _store(element, f"FIRST_ELEMENT_B{element.bits}")
    loop = _VectorLoop(_load(element), combine, store, element.bytes, element.bytes)

    def run(core: Core, dst: BufferPointer, src: BufferPointer, *rest: Any) -> None:
        _scratch, count, *_index = rest
        core.run_vector(_fold, loop, reduce, _count(count), dst, src)

    return Instruction(run)


class _Strided(NamedTuple):
    start: BufferPointer
    block_stride: int
    repeat_stride: int

    def at(self, repeat: int) -> BufferPointer:
        return self.start.moved(repeat * self.repeat_stride * BLOCK_BYTES)


def _repeat(unit: VectorUnit, loop: _VectorLoop, active: int, repeats: int, *operands: Any) -> None:
    """In `operands`, a tensor is its pointer and then its two strides, and a scalar is itself."""
    rest = iter(operands)
    target, *sources = (
        _Strided(x, next(rest), next(rest)) if isinstance(x, BufferPointer) else x for x in rest
    )
    mask = first_lanes(active, loop.lanes)
    for repeat in range(repeats):
        values = [
            unit.perform(loop.load, x.at(repeat), x.block_stride, mask)
            if isinstance(x, _Strided)
            else x
            for x in sources
        ]
        result = unit.perform(loop.compute, *values, mask)
        unit.perform(loop.store, target.at(repeat), result, target.block_stride, mask)


@table.define(
    "Add Sub Mul Div Max Min And Or",
    f"{_SET_MASK}({_ONE}, Local<T> src1, {_REPEATS}, BinaryRepeatParams strides)",
)
@table.define(
    "Abs Relu Not Exp Ln Sqrt", f"{_SET_MASK}({_ONE}, {_REPEATS}, UnaryRepeatParams strides)"
)
@table.define(
    "Adds Muls Maxs Mins LeakyRelu",
    f"{_SET_MASK}({_ONE}, T scalar, {_REPEATS}, UnaryRepeatParams strides)",
)
def _repeated(call: VendorCall) -> Instruction:
    """Each repeat works on the first `mask` elements of eight blocks. Strides are in blocks."""
    if not call["setMask"]:
        call.refuse("with a mask from SetVectorMask is not emulated", unsupported=True)
    element = call.element()
    vector, pointer = ctype.Register(element), _pointer_to(element)
    mode = None, "DataCopyMode::DATA_BLOCK_COPY"
    load = _register_call("LoadAlign", [vector, pointer, ctype.U32, ctype.MASK], *mode)
    compute = _on_registers(call, list(call.operands)[:-3])
    store = _register_call("StoreAlign", [pointer, vector, ctype.U32, ctype.MASK], *mode)
    loop = _VectorLoop(load, compute, store, element.bytes, element.bytes)

    def run(core: Core, *given: Any) -> None:
        active, repeats = int(given[-3]), int(given[-2])
        if active > loop.lanes:
            reason = f"a mask of {active} is more than the {loop.lanes} elements of one repeat"
            raise Fault("out-of-bounds", reason)
        strides = [int(stride) for stride in given[-1]]
        count = len(strides) // 2
        operands = [y for i in range(count) for y in (given[i], strides[i], strides[count + i])]
        core.run_vector(_repeat, loop, active, repeats, *operands, *given[count:-3])

    return Instruction(run)
