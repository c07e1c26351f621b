"""Translations of scalar code and of threads that show each float operation to the watch."""

from typing import Any

import numpy as np

from ascend_lang.emulator.execution.processor import Processor
from ascend_lang.emulator.execution.simt.block import Cooperative, Evaluator, ThreadBlock
from ascend_lang.emulator.execution.simt.flow_graph import GraphBuilder
from ascend_lang.emulator.execution.simt.lanes import Lanes, dtype_of
from ascend_lang.emulator.execution.translate.expressions import ExpressionWriter
from ascend_lang.emulator.execution.translate.functions import FunctionWriter, PythonTranslator
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.scalars import UndefinedScalar, raw_value
from ascend_lang.emulator.values import Taint, join

_Operands = list[tree.Expr] | None


def _operands(node: tree.Expr) -> _Operands:
    """What a float operation computes from: nothing, if it only passes a value on.

    A call on a line that came from Python is one of our maths functions, and is one operation.
    Any other expression gives None.
    """
    if not ((element := ctype.element_of(node.type)) and element.is_float):
        return None
    match node:
        case tree.Binary():
            return [node.left, node.right]
        case tree.Convert():
            return [node.operand]
        case tree.Conditional():
            return []
        case tree.Intrinsic(name=name) if "_as_" in name:  # the same bits
            return None
        case tree.Intrinsic() | tree.Call() if node.location.origin or type(node) is not tree.Call:
            are_numbers = all(ctype.element_of(each.type) for each in node.arguments)
            return node.arguments if are_numbers else None
    return None


def _marked(unit: Processor, node: Any, operands: list[tree.Expr], data: Any, taint: Any) -> Taint:
    assert unit.watch is not None
    given = [unit.watch.latest[each].data for each in operands] or [data]
    result, *given = np.broadcast_arrays(data, *given, *[taint] * (taint is not None))
    if taint is not None:
        taint = given.pop()
    match node:
        case tree.Binary(operator=name) | tree.Call(function=tree.Function(name=name)):
            name = f"`{name}`"
        case tree.Intrinsic():
            name = f"`{node.name}`"
            if isinstance(node.instruction, Cooperative):  # it reads other threads' operands
                given = [each.reshape(*[1] * result.ndim, -1) for each in given]
        case _:
            name = f"the cast to {node.type}"
    return unit.watch.marked(unit, name, result, taint, given, node.location)


class _Expressions(ExpressionWriter):
    _wanted: _Operands = None  # the operands of the node that is being written
    _is_in_call = False

    def value(self, node: tree.Expr) -> str:
        outer, operands = self._wanted, _operands(node)
        was_in_call = self._is_in_call
        self._wanted, self._is_in_call = operands, isinstance(node, tree.Call)
        text, self._wanted, self._is_in_call = super().value(node), outer, was_in_call
        if operands is None and node not in (outer or ()):
            return text
        text = self.apply(_scalar, "m", *map(self._names.name, (node, operands)), text)
        # A function's own branches are no use of a mark, so the mark goes round them.
        return self.apply(raw_value, text) if outer and self._is_in_call else text


def _scalar(unit: Processor, node: tree.Expr, operands: _Operands, value: Any) -> Any:
    if unit.watch is None:
        return value
    raw = raw_value(value)
    taint: Any = np.uint8(value.origin) if isinstance(value, UndefinedScalar) else None
    if operands is not None:
        taint = join(taint, *(unit.watch.latest[each].taint for each in operands))
        taint = _marked(unit, node, operands, raw, taint)
    unit.watch.latest[node] = Lanes(dtype_of(node.type).type(raw), taint)
    return raw if taint is None else UndefinedScalar(raw, int(taint))


class _Functions(FunctionWriter):
    expression_writer = _Expressions


class WatchingTranslator(PythonTranslator):
    def text(self, function: tree.Function) -> str:
        return _Functions(self, function).text()


class WatchingBuilder(GraphBuilder):
    def value(self, node: tree.Expr) -> Evaluator:
        evaluate, operands = super().value(node), _operands(node)

        def watch(block: ThreadBlock) -> Lanes:
            lanes: Lanes = evaluate(block)
            assert block.host.watch is not None
            block.host.watch.latest[node] = lanes
            if operands is None:
                return lanes
            return Lanes(lanes.data, _marked(block.host, node, operands, lanes.data, lanes.taint))

        return watch if ctype.element_of(node.type) else evaluate
