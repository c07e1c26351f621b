"""Applies C++'s operations in every thread at once, and reports those that are undefined."""

import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ascend_lang.emulator.checks import axes
from ascend_lang.emulator.execution.simt import numbers
from ascend_lang.emulator.execution.simt.block import LanesEvaluator, ThreadBlock
from ascend_lang.emulator.execution.simt.lanes import Lanes, among
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.semantics.operators import Operation, SignedArithmetic
from ascend_lang.emulator.values import Array, join


def apply(operation: Operation, block: ThreadBlock, *operands: Lanes) -> Lanes:
    data = [operand.data for operand in operands]
    result = Lanes(operation.compute(*data), join(*[operand.taint for operand in operands]))
    if operation.can_fail and block.host.checks_behaviour:
        _check(block, operation.is_undefined(*data), operands, operation.fault)
    return result


def unary(operation: Operation, operand: LanesEvaluator) -> LanesEvaluator:
    if operation.can_fail:
        return lambda block: apply(operation, block, operand(block))

    def run(block: ThreadBlock) -> Lanes:
        value = operand(block)
        return Lanes(operation.compute(value.data), value.taint)

    return run


def binary(operation: Operation, left: LanesEvaluator, right: LanesEvaluator) -> LanesEvaluator:
    if isinstance(operation, SignedArithmetic):
        return _signed_arithmetic(operation, left, right)
    if operation.can_fail:
        return lambda block: apply(operation, block, left(block), right(block))
    # The threads' divider flushes subnormal floats.
    function = numbers.divide if operation.exact is operator.truediv else operation.exact

    def run(block: ThreadBlock) -> Lanes:
        a, b = left(block), right(block)
        is_defined = a.taint is None and b.taint is None
        return Lanes(function(a.data, b.data), None if is_defined else join(a.taint, b.taint))

    return run


def _signed_arithmetic(
    operation: SignedArithmetic, left: LanesEvaluator, right: LanesEvaluator
) -> LanesEvaluator:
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
        taint = None if is_defined else join(a.taint, b.taint)
        return Lanes(exact(a.data, b.data), taint, None, bounds)

    return run


def in_range(
    axis: tree.Axis, start: LanesEvaluator, length: LanesEvaluator, size: LanesEvaluator
) -> LanesEvaluator:
    """`start`, after the check of `tree.Checked`."""
    fault = partial(axes.fault, axis)

    def run(block: ThreadBlock) -> Lanes:
        operands = start(block), length(block), size(block)
        starts, lengths, sizes = (each.bounds or each.measure() for each in operands)
        if starts[0] < 0 or starts[1] + lengths[1] > sizes[0]:
            _check(block, axes.leaves(*[operand.data for operand in operands]), operands, fault)
        return operands[0]

    return run


def _check(
    block: ThreadBlock, bad: Array, operands: Sequence[Lanes], fault: Callable[..., Fault]
) -> None:
    """Report the first `bad` thread that really runs the operation, on data that is defined."""
    if not np.count_nonzero(bad):
        return
    bad, taint = among(bad, block.active), join(block.control_taint, *[x.taint for x in operands])
    for condition, side in block.choices:
        bad, taint = bad & (condition.data == side), join(taint, condition.taint)
    if np.count_nonzero(bad := bad if taint is None else bad & (taint == 0)):
        first = block.first(bad)
        block.report(fault(*[block.spread(x.data)[first].item() for x in operands]), *first)
