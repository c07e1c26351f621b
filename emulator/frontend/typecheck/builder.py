"""The function of the typed tree that is being built, and the kernel that it belongs to."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ascend_lang.emulator.frontend.types.symbols import BoundSignature
from ascend_lang.emulator.frontend.types.values import CValue, void
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import Space
from ascend_lang.emulator.source import BUILT_IN, Location
from ascend_lang.hardware.target import MemorySpec

TEMPORARY = "(temporary)"  # a value that is used once
COPY = "(copy)"  # a value that a reference may be bound to


class StaticArrays:
    """Lays a kernel's static arrays out in one memory, in the order of their first use."""

    def __init__(self) -> None:
        self._addresses: dict[object, int] = {}
        self._end = tree.Constant(ctype.U64, BUILT_IN, 0)

    def address(self, key: object, size: int, alignment: int, memory: MemorySpec) -> int:
        if key not in self._addresses:
            address = ctype.round_up(int(self._end.value), max(alignment, memory.alignment))
            self._addresses[key] = address
            self._end.value = ctype.round_up(address + size, memory.alignment)
        return self._addresses[key]

    def end(self, location: Location) -> tree.Expr:
        """Where the dynamic region starts. It is not folded, since later arrays still move it."""
        return tree.Convert(ctype.U32, location, self._end)


class KernelState:
    """The functions and static arrays that one entry point reaches."""

    def __init__(self) -> None:
        self.vector_only = True  # it is known not to run on a cube core
        self.functions: dict[tuple[BoundSignature, CodeContext], tree.Function] = {}
        self.unfinished: list[tree.Function] = []  # whose bodies are being parsed
        self.recursive: dict[tree.Function, Location] = {}  # with a call made while unfinished
        self.static_arrays: defaultdict[Space, StaticArrays] = defaultdict(StaticArrays)


@dataclass
class TreeBuilder:
    """Collects the statements of one function."""

    kernel: KernelState
    context: CodeContext
    block: tree.Block = field(default_factory=list)
    written: list[tree.Variable] = field(default_factory=list)  # a log of assignments
    counted_loops: list[tuple[tree.Loop, set[tree.Variable]]] = field(default_factory=list)
    inlining: list[BoundSignature] = field(default_factory=list)  # the calls being inlined
    counters: list[tree.Variable | None] = field(default_factory=list)  # of the open loops
    label: str = "UB buffer"  # the name for a buffer that is made now
    state: tree.Variable | None = None  # see `core_state`
    is_for_checks: bool = False  # inside `ASCEND_LANG_FOR_CHECKS`, which a device leaves out

    def core_state(self, pointer: ctype.Type, location: Location) -> tree.Variable:
        """The pointer to what the vendor's library keeps per core: a hidden last parameter."""
        self.state = self.state or tree.Variable(pointer, location, "(core state)")
        return self.state

    def emit(self, statement: tree.Stmt) -> None:
        self.block.append(statement)

    def void_call(self, statement: tree.Stmt) -> CValue:
        """Add the statement that a call stands for, and give the call's void value."""
        self.emit(statement)
        return void(statement.location)

    @contextmanager
    def collecting(self) -> Iterator[tree.Block]:
        """Divert statements into a new block, which the caller then places or drops."""
        outer, self.block = self.block, []
        try:
            yield self.block
        finally:
            self.block = outer

    def temporary(self, value: tree.Expr, name: str = TEMPORARY) -> tree.Variable:
        variable = tree.Variable(value.type, value.location, name)
        self.emit(tree.Declare(value.location, variable, value))
        return variable

    def inline_temporary(self, value: tree.Expr) -> tree.Expr:
        """Undo `temporary`, if that was the last step, for a value that is used just once."""
        match self.block[-1:]:
            case [tree.Declare(_, last, initial)] if last is value and last.name == TEMPORARY:
                self.block.pop()
                return initial
        return value
