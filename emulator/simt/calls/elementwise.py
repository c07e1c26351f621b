"""Calls in which each thread computes from its own operands alone."""

from collections.abc import Callable
from typing import Any

from ascend_lang.emulator.ops.registry import Instruction, Table, VendorCall
from ascend_lang.emulator.simt.block import ThreadBlock
from ascend_lang.emulator.simt.lanes import Lanes
from ascend_lang.emulator.values import join


def elementwise(function: Callable[..., Any]) -> Instruction:
    def run(block: ThreadBlock, *operands: Lanes) -> Lanes:
        data = function(*[operand.data for operand in operands])
        return Lanes(data, join(*[operand.taint for operand in operands]))

    return Instruction(run)


def define(table: Table, signature: str, functions: dict[str, Callable[..., Any]]) -> None:
    """Register calls that have one signature, with fixed types."""

    @table.define(" ".join(functions), signature)
    def build(call: VendorCall) -> Instruction:
        return elementwise(functions[call.name])
