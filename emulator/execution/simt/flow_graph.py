"""Inlines a SIMT function's calls, and flattens its control flow into basic blocks.

Blocks are numbered in the order of the text. So a warp whose threads have diverged reconverges
if it always runs the lowest-numbered block that one of its threads is waiting at.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from ascend_lang.emulator.execution import showing
from ascend_lang.emulator.execution.processor import failed_assertion
from ascend_lang.emulator.execution.simt.block import Evaluator, LanesEvaluator, Slot, ThreadBlock
from ascend_lang.emulator.execution.simt.expressions import ThreadExpressions
from ascend_lang.emulator.execution.simt.lanes import NotEmulated, among
from ascend_lang.emulator.execution.simt.meter import Instructions
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.source import Location, unsupported

MAX_BASIC_BLOCKS = 100_000  # inlining can grow a short text exponentially


@dataclass(eq=False)
class Label:
    """The number of a basic block, filled in when the translation gets there."""

    block: int = -1


@dataclass(frozen=True)
class Goto:
    target: Label
    polls: bool = False  # it repeats a loop that may be waiting for another warp


@dataclass(eq=False)
class Branch:
    condition: LanesEvaluator
    if_true: Label
    if_false: Label
    join: Label | None  # where both sides meet again; None if it decides how often a loop runs


@dataclass(frozen=True)
class SyncThreads:
    """`asc_syncthreads`. Threads go on to the next block."""


Exit = Goto | Branch | SyncThreads


@dataclass(eq=False)
class BasicBlock:
    statements: list[tuple[Evaluator, Location]] = field(default_factory=list)
    exit: Exit | None = None  # None ends the function
    location: Location | None = None  # of the exit
    instructions: Instructions = field(default_factory=Instructions)


@dataclass(eq=False)
class FlowGraph:
    blocks: list[BasicBlock] = field(default_factory=lambda: [BasicBlock()])
    slots: list[Slot] = field(default_factory=list)  # the parameters come first


@dataclass(frozen=True)
class LoopLabels:
    next_iteration: Label
    end: Label


@dataclass(frozen=True)
class InlinedCall:
    end: Label
    result: tree.Variable | None


def translate(function: tree.Function, new_builder: "Callable[[], GraphBuilder]") -> FlowGraph:
    builder = new_builder()
    with builder.scope():
        for parameter in function.parameters:
            builder.declare(parameter).first = -1  # it is set before any thread starts
        builder.function_body(function, None)
    return builder.graph


class GraphBuilder(ThreadExpressions):
    def __init__(self) -> None:
        self.graph = FlowGraph()
        self.slots = {}
        self.scopes: list[list[Slot]] = []  # the variables of each open C++ block
        self.around: list[Branch | LoopLabels | InlinedCall] = []  # outermost first
        self._unrolled: set[tree.Node] = set()  # the counters of loops that the compiler unrolls

    def function_body(self, function: tree.Function, result: tree.Variable | None) -> None:
        call = InlinedCall(Label(), result)
        body, self.around = function.body, [*self.around, call]
        returns = [node for node in tree.walk(*body) if isinstance(node, tree.Return)]
        if returns == body[-1:] or not returns:  # it can run on into its caller's basic block
            with self.scope():
                for statement in body:
                    if isinstance(statement, tree.Return):
                        self._set_result(statement, call)
                    else:
                        self._statement(statement)
        else:
            self._body(body)
            self._place(call.end)
        self.around.pop()

    def call(self, call: tree.Call) -> Evaluator:
        arguments = [self.value(argument) for argument in call.arguments]
        result = self._temporary(call, call.function.name)
        with self.scope():
            for parameter, argument in zip(call.function.parameters, arguments, strict=True):
                self.declare(parameter)
                self._add(self.assignment(parameter, argument), call.location)
            self.function_body(call.function, result)
        return self.value(result)

    def branching(self, choice: tree.Conditional) -> Evaluator:
        result = self._temporary(choice, "a choice")
        then, otherwise = (
            tree.Assign(choice.location, result, side) for side in (choice.if_true, choice.if_false)
        )
        self._if(tree.If(choice.location, choice.condition, [then], [otherwise]))
        return self.value(result)

    def _temporary(self, value: tree.Expr, name: str) -> tree.Variable:
        variable = tree.Variable(value.type, value.location, name)
        self.declare(variable)
        return variable

    @contextmanager
    def scope(self) -> Iterator[None]:
        self.scopes.append([])
        yield
        for slot in self.scopes.pop():
            slot.last = len(self.graph.blocks) - 1

    def declare(self, variable: tree.Variable) -> Slot:
        slot = Slot(variable.name, first=len(self.graph.blocks) - 1)
        self.slots[variable] = len(self.graph.slots)
        self.graph.slots.append(slot)
        self.scopes[-1].append(slot)
        return slot

    def _body(self, statements: tree.Block) -> None:
        with self.scope():
            for statement in statements:
                self._statement(statement)

    def _statement(self, node: tree.Stmt) -> None:
        if isinstance(node, tree.Declare):
            self.declare(node.variable)
            node = tree.Assign(node.location, node.variable, node.value)
        try:
            with self.scope():  # for the temporaries of its expressions
                self._translate(node)
        except NotEmulated as error:
            raise unsupported(str(error), node.location) from None

    def _translate(self, node: tree.Stmt) -> None:
        value = self.value
        match node:
            case tree.Assign():
                self._add(self.assignment(node.place, value(node.value)), node.location)
                self._count(node.value, node.place)
            case tree.Evaluate(value=tree.Intrinsic(name="asc_syncthreads")):
                self._end_block(SyncThreads(), node.location)
            case tree.Evaluate():
                self._add(value(node.value), node.location)
                self._count(node.value)
            case tree.If():
                self._if(node)
            case tree.Loop():
                self._loop(node)
            case tree.Break() | tree.Continue() | tree.Return():
                self._escape(node)
            case tree.MarkUndefined(count=tree.Constant(value=1)):
                self._add(self.forgetting(node.pointer), node.location)
            case tree.Assert():
                self._add(_assertion(value(node.condition), node), node.location)
            case tree.Show():
                self._add(_showing(node.what, [value(v) for v in node.operands]), node.location)
            case tree.Print():
                self._add(_printing(node.format, [value(v) for v in node.values]), node.location)
            case _:
                raise NotEmulated("this kind of statement in a SIMT function")

    def _if(self, node: tree.If) -> None:
        end = Label()
        condition = self.value(node.condition)
        self._count(node.condition)
        branch = Branch(condition, Label(), Label() if node.otherwise else end, end)
        self._end_block(branch, node.location, branch.if_true)
        self.around.append(branch)
        self._body(node.then)
        if node.otherwise:
            self._end_block(Goto(end), node.location, branch.if_false)
            self._body(node.otherwise)
        self.around.pop()
        self._place(end)

    def _loop(self, node: tree.Loop) -> None:
        head, body, loop = Label(), Label(), LoopLabels(Label(), Label())
        if node.unroll == 0 and node.counter and isinstance(node.bound, tree.Constant):
            self._unrolled.add(node.counter)
        self._place(head)
        condition = self.value(node.condition)
        self._count(node.condition)
        self._end_block(Branch(condition, body, loop.end, None), node.location, body)
        self.around.append(loop)
        self._body(node.body)
        if any(isinstance(inner, tree.Continue) for inner in tree.walk(*node.body)):
            self._place(loop.next_iteration)
        self._body(node.step)
        self.around.pop()
        self._end_block(Goto(head, polls=_may_poll(node)), node.location, loop.end)

    def _escape(self, node: tree.Break | tree.Continue | tree.Return) -> None:
        """Jump out of a loop or a call. The branches in between now rejoin only at the target."""
        kind = InlinedCall if isinstance(node, tree.Return) else LoopLabels
        depth = max(n for n, around in enumerate(self.around) if isinstance(around, kind))
        target, *crossed = self.around[depth:]
        if isinstance(target, InlinedCall):
            assert isinstance(node, tree.Return)
            self._set_result(node, target)
            label = target.end
        else:
            assert isinstance(target, LoopLabels)
            label = target.next_iteration if isinstance(node, tree.Continue) else target.end
        ends_loop = isinstance(node, tree.Break) or any(isinstance(c, LoopLabels) for c in crossed)
        for branch in crossed:
            if isinstance(branch, Branch) and branch.join is not None:
                branch.join = None if ends_loop else label
        self._end_block(Goto(label), node.location)

    def _set_result(self, node: tree.Return, call: InlinedCall) -> None:
        if node.value is not None and call.result is not None:
            self._statement(tree.Assign(node.location, call.result, node.value))

    def _add(self, statement: Evaluator, location: Location) -> None:
        self.graph.blocks[-1].statements.append((statement, location))

    def _count(self, value: tree.Expr, place: tree.Expr | None = None) -> None:
        self.graph.blocks[-1].instructions.add(value, place, self._unrolled)

    def _place(self, label: Label) -> None:
        """Start the basic block that `label` stands for."""
        self._end_block(Goto(label), None, label)

    def _end_block(
        self, exit_: Exit, location: Location | None, following: Label | None = None
    ) -> None:
        blocks = self.graph.blocks
        if len(blocks) >= MAX_BASIC_BLOCKS:
            raise NotEmulated(f"a SIMT function of more than {MAX_BASIC_BLOCKS} basic blocks")
        blocks[-1].exit, blocks[-1].location = exit_, location
        if following:
            following.block = len(blocks)
        blocks.append(BasicBlock())


def _may_poll(loop: tree.Loop) -> bool:
    """Whether a loop may be waiting for another warp, and not counting."""
    if loop.counter is not None:
        return False
    for node in tree.reachable(loop):
        if isinstance(node, tree.Intrinsic) and node.name.startswith("asc_atomic"):
            return True
        if isinstance(node, tree.Deref) and tree.pointer_type(node.pointer).volatile:
            return True
        if tree.is_in_memory(node) and not loop.step:
            return True
    return False


def _assertion(condition: Evaluator, assertion: tree.Assert) -> Evaluator:
    def check(block: ThreadBlock) -> None:
        holds = condition(block)
        block.require_defined(holds.taint, "decides an assertion")
        block.require_defined(block.control_taint, "decides an assertion")
        failed = among(np.logical_not(holds.data), block.active)
        if np.count_nonzero(failed):
            first = block.first(failed)
            block.report(failed_assertion(assertion, block.last_printed.get(first)), *first)

    return check


def _showing(what: str | int, values: list[Evaluator]) -> Evaluator:
    def show(block: ThreadBlock) -> None:
        active = block.spread(among(True, block.active))
        columns = []
        for lanes in (value(block) for value in values):
            taint = None if lanes.taint is None else block.spread(lanes.taint)[active]
            columns.append(showing.column(block.spread(lanes.data)[active], taint))
        block.host.output(showing.Rows(what, columns, int(active.sum())))

    return show


def _printing(text: str, values: list[Evaluator]) -> Evaluator:
    def write(block: ThreadBlock) -> None:
        columns = [block.spread(value(block).data) for value in values]
        for core, thread in np.argwhere(block.spread(among(True, block.active))).tolist():
            line = text % tuple(column[core, thread].item() for column in columns)
            block.last_printed[core, thread] = line
            block.host.output(line)

    return write
