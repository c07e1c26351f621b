"""Applies C++'s operations in every thread at once, and reports those that are undefined."""

from __future__ import annotations

from typing import Any

import numpy as np

from ascend_lang.emulator.checks import axes
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.semantics.operation import Operation
from ascend_lang.emulator.semantics.operators import SignedArithmetic
from ascend_lang.emulator.simt.block import ThreadBlock
from ascend_lang.emulator.simt.lanes import Lanes, among
from ascend_lang.emulator.simt.program import Evaluator
from ascend_lang.emulator.values import join


def apply(operation: Operation, block: ThreadBlock, *operands: Lanes) -> Lanes:
    data = [operand.data for operand in operands]
    result = Lanes(operation.compute(*data), join(*[operand.taint for operand in operands]))
    if operation.can_fail and block.task.checks_behaviour:
        undefined = operation.is_undefined(*data)
        if np.count_nonzero(undefined):
            _report(operation, block, data, _where_certain(undefined, block, result))
    return result


def signed_arithmetic(operation: SignedArithmetic, left: Evaluator, right: Evaluator) -> Evaluator:
    """`+`, `-` or `*`. Bounds on the operands nearly always show that no thread overflows."""
    exact, low, high = operation.exact, operation.low, operation.high

    def run(block: ThreadBlock) -> Lanes:
        a, b = left(block), right(block)
        (p, q), (r, s) = a.bounds or a.measure(), b.bounds or b.measure()
        corners = exact(p, r), exact(p, s), exact(q, r), exact(q, s)
        bounds = min(corners), max(corners)
        if bounds[0] < low or bounds[1] > high:
            return apply(operation, block, a, b)
        is_defined = a.taint is None and b.taint is None
        result = Lanes(exact(a.data, b.data), None if is_defined else join(a.taint, b.taint))
        result.bounds = bounds
        return result

    return run


def in_range(axis: tree.Axis, start: Evaluator, length: Evaluator, size: Evaluator) -> Evaluator:
    """`start`, after the check of `tree.Checked`."""

    def run(block: ThreadBlock) -> Lanes:
        first, *others = operands = start(block), length(block), size(block)
        data = [operand.data for operand in operands]
        if np.count_nonzero(outside := axes.leaves(*data)):
            taint = join(first.taint, *[other.taint for other in others])
            if np.count_nonzero(flags := _where_certain(outside, block, Lanes(first.data, taint))):
                where = block.first(flags)
                block.report(axes.fault(axis, *[int(block.spread(x)[where]) for x in data]), *where)
        return first

    return run


def _where_certain(flags: Any, block: ThreadBlock, result: Lanes) -> Any:
    """The flags of the threads that really run the operation, on data that is defined."""
    flags, unsure = among(flags, block.active), join(result.taint, block.doubt)
    for condition, side in block.choices:
        flags, unsure = flags & (condition.data == side), join(unsure, condition.taint)
    return flags if unsure is None else flags & (unsure == 0)


def _report(operation: Operation, block: ThreadBlock, data: list[Any], flags: Any) -> None:
    if np.count_nonzero(flags):
        first = block.first(flags)
        block.report(operation.fault(*[block.spread(x)[first].item() for x in data]), *first)
