"""Local arrays that overflow the stack of a thread, or of the scalar unit.

An array lies on the stack if it has a run-time index, or if its address is taken. Only arrays are
counted, so the size is a lower bound: the device's compiler also spills scalars there.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ascend_lang.emulator.device_rules import DeviceRuleError, DeviceWarning, Report
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.restrictions.code import Code
from ascend_lang.emulator.restrictions.constants import changed_variables, is_made_of

_DEFAULT_THREADS = 1024  # without `__launch_bounds__`


class _Stack(NamedTuple):
    size: int = 0
    largest: tuple[int, tree.Variable] | None = None

    def plus(self, other: "_Stack") -> "_Stack":
        both = filter(None, (self.largest, other.largest))
        return _Stack(self.size + other.size, max(both, key=lambda each: each[0], default=None))


def check(code: Code) -> Iterator[Report]:
    function, target = code.function, code.target
    if not code.is_entry or function.context is CodeContext.SIMD:
        return
    is_thread = function.context is CodeContext.SIMT
    limit = target.thread_stack_bytes if is_thread else target.scalar_stack_bytes
    threads = function.max_threads or _DEFAULT_THREADS
    register_bytes = 4 * (target.thread_registers(threads) // threads) if is_thread else 0
    size, largest = _Frames(code, register_bytes).deepest(function)
    if size <= limit or largest is None:
        return
    share, variable = largest
    needs = (
        f"`{function.name}` needs {size:,} bytes of stack, {share:,} of them for `{variable.name}`"
    )
    remedy = "keep the array in the UB, or make it smaller"
    if is_thread:
        reason = f"the device cannot run this: each thread of {needs}, and has {limit:,}"
        remedy += "; if aclInit's file raises simt_stack_size, pass ignore=['thread-stack']"
        yield DeviceRuleError("thread-stack", reason, variable.location, remedy)
    else:
        reason = f"the device's compiler may refuse this: {needs}, and the default is {limit:,}"
        yield DeviceWarning("scalar-stack", reason, variable.location, remedy)


class _Frames:
    def __init__(self, code: Code, register_bytes: int) -> None:
        self._nodes_of, self._register_bytes = code.nodes_of, register_bytes
        self._done: dict[tree.Function, _Stack] = {}

    def deepest(self, function: tree.Function) -> _Stack:
        """The most that a function and its callees hold at once."""
        if function not in self._done:
            nodes = self._nodes_of[function]
            calls = [self.deepest(node.function) for node in nodes if isinstance(node, tree.Call)]
            stack = max(calls, key=_size, default=_Stack())
            if sizes := _on_stack(nodes, self._register_bytes):
                copies = _total(sizes, function.parameters)
                stack = copies.plus(self._in_block(function.body, sizes))
            self._done[function] = stack
        return self._done[function]

    def _in_block(self, block: Sequence[tree.Node], sizes: dict[tree.Variable, int]) -> _Stack:
        """Variables of C++ blocks that do not overlap can share their room."""
        deepest = _Stack()
        scopes: list[tuple[tree.Stmt | None, _Stack]] = [(None, deepest)]  # each end, and all held
        for node in block:
            if isinstance(node, tree.Declare) and node.variable in sizes:
                scopes.append((node.scope_end, scopes[-1][1].plus(_total(sizes, [node.variable]))))
            deepest = max(deepest, scopes[-1][1].plus(self._within(node, sizes)), key=_size)
            while scopes[-1][0] is node:
                scopes.pop()
        return deepest

    def _within(self, node: tree.Node, sizes: dict[tree.Variable, int]) -> _Stack:
        if isinstance(node, tree.If):
            blocks: list[Sequence[tree.Node]] = [[node.condition], node.then, node.otherwise]
        elif isinstance(node, tree.Loop):
            blocks = [[node.condition], node.body, node.step]
        else:
            calls = (each.function for each in tree.walk(node) if isinstance(each, tree.Call))
            return max(map(self.deepest, calls), key=_size, default=_Stack())
        return max((self._in_block(block, sizes) for block in blocks), key=_size)


def _size(stack: _Stack) -> int:
    return stack.size


def _total(sizes: dict[tree.Variable, int], variables: Sequence[tree.Variable]) -> _Stack:
    stack = _Stack()
    for variable in filter(sizes.__contains__, variables):
        stack = stack.plus(_Stack(sizes[variable], (sizes[variable], variable)))
    return stack


def _on_stack(nodes: Sequence[tree.Node], register_bytes: int) -> dict[tree.Variable, int]:
    """The bytes that each of a function's arrays, or structs with arrays, has on the stack."""
    items = [node for node in nodes if isinstance(node, tree.Item | tree.AddressOf)]
    if not items:
        return {}
    written = changed_variables(nodes)
    fixed = _fixed_by_unrolling(nodes, written)
    sizes: Counter[tree.Variable] = Counter()
    for node in items:
        place = node.place if isinstance(node, tree.AddressOf) else node
        variable = tree.root_of(place)
        if variable is None or not _has_array(variable.type):
            continue
        size = ctype.size_of(variable.type)
        if isinstance(node, tree.Item) and isinstance(node.index, tree.Constant):
            size = 0
        elif isinstance(node, tree.Item) and is_made_of(node.index, fixed):
            size -= register_bytes
        sizes[variable] = max(sizes[variable], size)
    for each in nodes:  # a table that never changes lies with the program
        match each:
            case tree.Declare(_, table, value) if table in sizes and table not in written:
                if is_made_of(value, ()):
                    del sizes[table]
    return +sizes


def _fixed_by_unrolling(
    nodes: Sequence[tree.Node], written: set[tree.Variable]
) -> set[tree.Variable]:
    """The variables that are constants once the loops under `#pragma unroll` are unrolled."""
    fixed: set[tree.Variable] = set()
    for node in nodes:
        match node:
            case tree.Loop(
                counter=tree.Variable() as counter, bound=tree.Expr() as bound, unroll=0
            ):
                if is_made_of(bound, fixed):
                    fixed.add(counter)
            case tree.Declare() if node.variable not in written and is_made_of(node.value, fixed):
                fixed.add(node.variable)
    return fixed


def _has_array(type_: ctype.Type) -> bool:
    if isinstance(type_, ctype.Struct):
        return any(_has_array(member.type) for member in type_.fields)
    return isinstance(type_, ctype.Array)
