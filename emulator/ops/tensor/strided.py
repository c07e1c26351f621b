"""Vector calls on `LocalTensor`s, in the forms that take a mask, a repeat count and strides.

Each repeat works on the first `mask` elements of eight blocks. Strides are in blocks.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import BufferPointer, Core, VectorUnit
from ascend_lang.emulator.ops.registry import Instruction, Table, VendorCall
from ascend_lang.emulator.ops.tensor.expansion import on_registers, pointer_to, register_call
from ascend_lang.emulator.values import first_lanes
from ascend_lang.hardware.programming_model import BLOCK_BYTES

table = Table("AscendC::", CodeContext.SCALAR, partial=True)


class _RepeatLoop(NamedTuple):
    load: Instruction
    compute: Instruction
    store: Instruction
    lanes: int


class _Strided(NamedTuple):
    start: BufferPointer
    block_stride: int
    repeat_stride: int

    def at(self, repeat: int) -> BufferPointer:
        return self.start.moved(repeat * self.repeat_stride * BLOCK_BYTES)


def _repeat(unit: VectorUnit, loop: _RepeatLoop, active: int, repeats: int, *operands: Any) -> None:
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


_TEMPLATE = "<T, bool setMask = 1>"
_ONE = "Local<T> dst, Local<T> src"
_REPEATS = "uint64_t mask, uint8_t repeats"


@table.define(
    "Add Sub Mul Div Max Min And Or",
    f"{_TEMPLATE}({_ONE}, Local<T> src1, {_REPEATS}, BinaryRepeatParams strides)",
)
@table.define(
    "Abs Relu Not Exp Ln Sqrt", f"{_TEMPLATE}({_ONE}, {_REPEATS}, UnaryRepeatParams strides)"
)
@table.define(
    "Adds Muls Maxs Mins LeakyRelu",
    f"{_TEMPLATE}({_ONE}, T scalar, {_REPEATS}, UnaryRepeatParams strides)",
)
def _elementwise(call: VendorCall) -> Instruction:
    if not call["setMask"]:
        call.refuse("with a mask from SetVectorMask is not emulated", unsupported=True)
    element = call.element()
    register, pointer = ctype.Register(element), pointer_to(element)
    mode = None, "DataCopyMode::DATA_BLOCK_COPY"
    loop = _RepeatLoop(
        register_call("LoadAlign", [register, pointer, ctype.U32, ctype.MASK], *mode),
        on_registers(call, list(call.operands)[:-3]),
        register_call("StoreAlign", [pointer, register, ctype.U32, ctype.MASK], *mode),
        element.lanes,
    )

    def run(core: Core, *given: Any) -> None:
        active, repeats = int(given[-3]), int(given[-2])
        if active > loop.lanes:
            reason = f"a mask of {active} is more than the {loop.lanes} elements of one repeat"
            raise Fault("out-of-bounds", reason)
        strides: Sequence[int] = [int(stride) for stride in given[-1]]
        count = len(strides) // 2
        operands = [y for i in range(count) for y in (given[i], strides[i], strides[count + i])]
        core.run_vector(_repeat, loop, active, repeats, *operands, *given[count:-3])

    return Instruction(run)
