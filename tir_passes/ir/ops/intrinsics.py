"""`T.simd` in TIR: calls that name one row of the instruction table.

A register has as many lanes as fill it, and a mask has 256. The language has checked the operands,
so there is no instruction left to select. The full mask may be written `vector.all_lanes(256)`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.tir_passes.ir.calls import Effect, Takes, attribute, call, define_op, op_name
from ascend_lang.tir_passes.ir.values import element_type

COMPUTE = define_op("simd.compute", Effect.PURE)
LOAD = define_op("simd.load", Effect.READS, Takes.BUFFER, Takes.INDEX)
STORE = define_op("simd.store", Effect.WRITES, Takes.BUFFER, Takes.INDEX)
MERGE = define_op("simd.merge", Effect.PURE)
OPS = (COMPUTE, LOAD, STORE, MERGE)

# The values of the `precision` option.
EXACT = "exact"  # the vendor's form that keeps subnormals
ROUNDED = "rounded"  # a correctly rounded division, which flushes them
ROUNDED_UNLESS_FAST = "default"


class MemoryAccess(NamedTuple):
    buffer: ir.Var
    offset: ir.Expr  # in the buffer's elements
    size: int | None  # at most this many bytes from there on; None for anywhere in the buffer
    is_write: bool


def register_type(element: ElementType) -> str:
    return f"{element.tir_name}x{element.lanes}"


def _attributes(instruction: isa.VectorInstruction, template: Sequence[str]) -> dict[str, Any]:
    row = isa.INSTRUCTIONS.index(instruction)
    return {"name": instruction.name, "row": row, "template": list(template)}


def instruction_of(node: ir.Call) -> isa.VectorInstruction:
    return isa.INSTRUCTIONS[int(attribute(node, "row"))]


def compute(
    instruction: isa.VectorInstruction,
    results: Sequence[ElementType],
    args: Sequence[ir.Expr],
    span: ir.Span | None,
    template: Sequence[str] = (),
    **options: Any,
) -> list[ir.Call]:
    """A call for each result. Together they take one instruction.

    Options: `accumulates`, if the first argument is what the destination held; `precision`;
    and a `Cast`'s `layout`, `rounding` and `saturate`.
    """
    attrs = _attributes(instruction, template) | options
    attrs["results"] = [element.name for element in results]
    return [
        call(COMPUTE, register_type(element), args, span, result=number, **attrs)
        for number, element in enumerate(results)
    ]


def load(
    instruction: isa.VectorInstruction,
    results: Sequence[ElementType],
    access: MemoryAccess,
    pointee: ElementType,
    args: Sequence[ir.Expr],
    span: ir.Span | None,
    template: Sequence[str] = (),
) -> list[ir.Call]:
    """`instruction(results, pointer, args)`, as a call for each result."""
    attrs = _attributes(instruction, template) | {"size": access.size or 0}
    attrs |= {"pointee": pointee.name, "results": [element.name for element in results]}
    operands = [access.buffer, access.offset, *args]
    return [
        call(LOAD, register_type(element), operands, span, result=number, **attrs)
        for number, element in enumerate(results)
    ]


def store(
    instruction: isa.VectorInstruction,
    access: MemoryAccess,
    pointee: ElementType,
    args: Sequence[ir.Expr],
    span: ir.Span | None,
    template: Sequence[str] = (),
    gap: int = 0,
) -> tirx.Stmt:
    """`instruction(pointer, args)`. With a `gap`, the register's blocks lie that many apart."""
    attrs = _attributes(instruction, template) | {"size": access.size or 0, "gap": gap}
    operands = [access.buffer, access.offset, *args]
    return tirx.Evaluate(call(STORE, "void", operands, span, pointee=pointee.name, **attrs), span)


def merge(value: ir.Expr, mask: ir.Expr, span: ir.Span | None) -> ir.Call:
    """`value` in the lanes of `mask`. The register that it is stored to keeps its other lanes."""
    return call(MERGE, str(value.ty.dtype), [value, mask], span)


def memory_accesses(node: ir.Call) -> list[MemoryAccess]:
    """What one call itself reads or writes in the UB."""
    if (name := op_name(node)) not in (LOAD, STORE):
        return []
    if name == STORE and (gap := attribute(node, "gap")):
        step = gap * element_type(node.args[0]).per_block
        starts = (node.args[1] + k * step for k in range(REGISTER_BYTES // BLOCK_BYTES))
        return [MemoryAccess(node.args[0], start, BLOCK_BYTES, True) for start in starts]
    size = attribute(node, "size") or None
    return [MemoryAccess(node.args[0], node.args[1], size, name == STORE)]
