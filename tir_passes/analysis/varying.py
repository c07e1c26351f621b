"""Which values vary: between threads, between lanes, or between the iterations of a loop.

`ValueFlow` is a graph from each name and variable to all that it is computed from. In
`if c: v = x + 1`, `v` depends on `x` by data and on `c` by control. The caller says where variation
starts, such as at the thread's index or at a loop's counter, and `affected_by` follows it.

Values are not followed through memory. A load depends on its indices, and on its buffer, which
varies only if the caller says so.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.buffers import is_fragment, is_memory
from ascend_lang.tir_passes.ir.ops.tile import targets_of, tile_op
from ascend_lang.tir_passes.ir.traverse import bodies, collect, header, statements, variables
from ascend_lang.tir_passes.ir.values import known_int

# A name or a variable, which stands for every value that it ever has; a `FlowStep`; or the merge
# of a variable's values after a loop or a branch.
FlowNode = Hashable
Definitions = Mapping[ir.Var, FlowNode]  # where variables were last set, as far as that is known


@dataclass(frozen=True, eq=False)
class FlowStep:
    """A statement in its place.

    As a node, an assignment stands for its value. A loop or a branch stands for whether, and how
    often, its bodies run.
    """

    stmt: tirx.Stmt
    control: "FlowStep | None"  # the loop or branch directly around it
    definitions: Definitions  # just before it

    def enclosing(self) -> Iterator[tirx.Stmt]:
        """The loops and branches around the statement, innermost first."""
        step = self
        while step.control is not None:
            step = step.control
            yield step.stmt

    def reads(self, node: Any) -> dict[ir.Var, FlowNode]:
        """The value that each variable in `node` has just before the statement."""
        return {var: self.definitions.get(var, var) for var in variables(node)}


class ValueFlow:
    """The data and control dependences between the names and variables of `body`.

    An assignment for which `follows` is false is left out. A read sees every assignment to its
    variable, in any order, unless the last one is a store that `overwrites` what came before.
    """

    def __init__(
        self,
        body: tirx.Stmt,
        follows: Callable[[FlowStep], bool] = lambda _: True,
        overwrites: Callable[[tirx.BufferStore], bool] = lambda _: False,
    ) -> None:
        self.steps: list[FlowStep] = []  # in program order
        self._follows, self._overwrites = follows, overwrites
        self._inputs: dict[FlowNode, list[FlowNode]] = defaultdict(list)
        self._users: dict[FlowNode, list[FlowNode]] = defaultdict(list)
        self._block(body, None, {})

    def affected_by(self, nodes: Iterable[FlowNode]) -> set[FlowNode]:
        """`nodes`, and all that varies if they do."""
        return reachable(nodes, self._users)

    def sources(self, nodes: Iterable[FlowNode]) -> set[ir.Var]:
        """The names, variables and buffers among `nodes` and all that they are computed from."""
        return {node for node in reachable(nodes, self._inputs) if isinstance(node, ir.Var)}

    def connect(self, node: FlowNode, *inputs: FlowNode) -> None:
        """Make `node` depend on `inputs`. None, the `control` of an outermost step, is ignored."""
        for source in inputs:
            if source is not None:
                self._inputs[node].append(source)
                self._users[source].append(node)

    def _block(
        self, body: tirx.Stmt | None, control: FlowStep | None, definitions: Definitions
    ) -> Definitions:
        """Add the statements of `body`. Returns the definitions at its end."""
        for stmt in statements(body):
            if isinstance(stmt, tirx.AttrStmt):
                definitions = self._block(stmt.body, control, definitions)
                continue
            self.steps.append(step := FlowStep(stmt, control, definitions))
            definitions = self._compound(step) if bodies(stmt) else self._simple(step)
        return definitions

    def _simple(self, step: FlowStep) -> Definitions:
        stmt, targets = step.stmt, _targets(step.stmt)
        if not targets or not self._follows(step):
            return step.definitions
        for target in targets:
            self.connect(target, step)
        if isinstance(stmt, tirx.Bind):  # a name is only seen under the conditions that it is set
            self.connect(step, *step.reads(stmt.value).values())
            return step.definitions
        is_store = isinstance(stmt, tirx.BufferStore)
        operands = [stmt.value, stmt.indices] if is_store else stmt
        self.connect(step, step.control, *step.reads(operands).values())
        if is_store and self._overwrites(stmt):
            return {**step.definitions, stmt.buffer: step}
        return _without(step.definitions, targets)

    def _compound(self, step: FlowStep) -> Definitions:
        stmt, before = step.stmt, step.definitions
        assignments = collect(stmt, (tirx.BufferStore, tirx.Evaluate))
        changed = {var for assignment in assignments for var in _targets(assignment)}
        is_branch = isinstance(stmt, tirx.IfThenElse)
        start = before if is_branch else _without(before, changed)  # by an earlier iteration
        self.connect(step, step.control, *(start.get(v, v) for v in variables(header(stmt))))
        ends = [self._block(body, step, start) for body in bodies(stmt)]
        if not is_branch and (known_int(header(stmt)) or 0) < 1:
            ends.append(before)  # the loop may run no iteration
        merges = {var: (step, var) for var in changed if all(var in end for end in ends)}
        for var, merge in merges.items():
            self.connect(merge, *(end[var] for end in ends))
        return {**_without(before, changed), **merges}


def assigned_by(stmt: tirx.Stmt) -> ir.Var | None:
    """The name, or the variable in registers, that a statement sets."""
    return next(iter(_targets(stmt)), None)


def _targets(stmt: tirx.Stmt) -> list[ir.Var]:
    """Like `assigned_by`, but a sort may set two arrays."""
    if isinstance(stmt, tirx.Bind):
        return [stmt.var]
    targets = [stmt.buffer] if isinstance(stmt, tirx.BufferStore) else []
    if (op := tile_op(stmt)) is not None:
        targets = [tile.source for tile in targets_of(op)]
    return [each for each in targets if not (is_memory(each) or is_fragment(each))]


def _without(definitions: Definitions, changed: Iterable[ir.Var]) -> Definitions:
    kept = dict(definitions)
    for var in changed:
        kept.pop(var, None)
    return kept


def reachable(
    start: Iterable[FlowNode], edges: Mapping[FlowNode, Iterable[FlowNode]]
) -> set[FlowNode]:
    found, waiting = set(), list(start)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting.extend(edges.get(node, ()))
    return found
