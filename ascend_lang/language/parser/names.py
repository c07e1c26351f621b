"""The names of one kernel or macro call, with Python's meaning across run-time control flow.

A loop's body is parsed once, and both arms of a branch are parsed. So a name that they assign
either gets a variable behind it or, where that is not possible, is refused.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tvm import ir, tirx
from tvm.script.ir_builder import IRBuilder

from ascend_lang.errors import KernelError
from ascend_lang.language import arithmetic
from ascend_lang.language.builder import Block, Gap, current, mistake
from ascend_lang.language.literals import Number
from ascend_lang.language.tile import UNNAMED, Tile, Variable
from ascend_lang.language.value import Value, operand
from ascend_lang.tir_passes.ir.buffers import VARIABLE, new_buffer
from ascend_lang.tir_passes.ir.values import as_index

_USE_A_VARIABLE = "declare it before with T.alloc_var(dtype, init)"


@dataclass(eq=False)
class _Unknowable:
    """What a name holds after a run-time loop or branch may have changed it."""

    where: str

    def refusal(self, name: str) -> KernelError:
        message = f"`{name}` is assigned in a run-time {self.where}, and used after it"
        return mistake("rebinding", message, help=_USE_A_VARIABLE)


@dataclass(eq=False)
class _Merge:
    """A name that the arms of a branch leave different. Its variable is made on first use."""

    name: str
    arms: list[tuple[Block, Any]]
    before: Gap
    after: Gap
    span: Any

    @cached_property
    def value(self) -> Value:
        values = [operand(_resolved(self.name, value, scalar=True)) for _, value in self.arms]
        values = list(arithmetic.unify(*values))
        buffer = new_buffer(self.name, [1], str(values[0].ty.dtype), VARIABLE, self.span)
        self.before.append(tirx.AllocBuffer(buffer, span=self.span))
        for (arm, _), value in zip(self.arms, values, strict=True):
            arm.gap.append(tirx.BufferStore(buffer, value, [as_index(0)], self.span))
        merged = Value(tirx.BufferLoad(buffer, [as_index(0)], self.span), gap=self.after)
        merged.name = self.name
        return merged


def _resolved(name: str, value: Any, scalar: bool = False) -> Any:
    if isinstance(value, _Unknowable):
        raise value.refusal(name)
    if scalar and (isinstance(value, Variable) or not isinstance(value, Value | Number | _Merge)):
        raise _Unknowable("branch").refusal(name)
    return value.value if isinstance(value, _Merge) else value


def _unchanged(old: Any, new: Any) -> bool:
    is_plain = type(old) is type(new) and isinstance(old, int | float | str)
    return old is new or (is_plain and repr(old) == repr(new))


@dataclass(frozen=True, eq=False)
class Binding:
    """One assignment to a name. After a branch, it stands for that of whichever arm ran."""

    value: Any
    alternatives: frozenset["Binding"] = frozenset()


Bindings = dict[str, Binding]


@dataclass(eq=False)
class _OpenLoop:
    on_entry: Bindings
    inherited: set[str] = field(default_factory=set)  # may be read before the body assigns them
    changed: set[str] = field(default_factory=set)

    def check(self, name: str) -> None:
        if name in self.inherited and name in self.changed:
            message = f"`{name}` carries a value from one iteration of a loop to the next"
            raise mistake("rebinding", message, help=_USE_A_VARIABLE)


class Names:
    def __init__(self, outer: Mapping[str, Any]) -> None:
        self._outer = outer
        self.bound: Bindings = {}
        self._loops: list[_OpenLoop] = []
        self._on_entry: list[Bindings] = []  # for each open run-time loop or branch

    def load(self, name: str) -> Any:
        if name not in self.bound:
            if name not in self._outer:
                raise mistake("unknown-name", f"`{name}` is not defined")
            return self._outer[name]
        value = _resolved(name, self._read(name))
        return value.load() if isinstance(value, Variable) else value

    def _read(self, name: str) -> Any:
        binding = self.bound[name]
        for loop in self._loops:
            if loop.on_entry.get(name) in (binding, *binding.alternatives):
                loop.inherited.add(name)
                loop.check(name)
        return binding.value

    def assign(self, name: str, value: Any) -> None:
        """`name = value`: a store if the name is a variable's, or else a new binding."""
        old = self.bound[name].value if name in self.bound else None
        if isinstance(old, Variable) and not isinstance(value, Variable | Tile):
            owner = old.place.owner
            if owner is None or owner in current().blocks:
                self._read(name).place.store(value)
                return
        self.bind(name, value)

    def bind(self, name: str, value: Any) -> None:
        for loop in self._loops:
            if name in loop.on_entry and not _unchanged(loop.on_entry[name].value, value):
                loop.changed.add(name)
                loop.check(name)
        _give_name(value, name)
        self.bound[name] = Binding(value)

    def predates_control_flow(self, name: str) -> bool:
        """Whether `name` was bound before the innermost run-time loop or branch began."""
        return bool(self._on_entry) and self._on_entry[-1].get(name) is self.bound.get(name)

    @contextmanager
    def run_time_arm(self, bound: Bindings) -> Iterator[None]:
        """Parse one arm of a branch, starting from the bindings `bound`."""
        self.bound = dict(bound)
        self._on_entry.append(bound)
        yield
        self._on_entry.pop()

    @contextmanager
    def run_time_loop(self) -> Iterator[None]:
        loop = _OpenLoop(dict(self.bound))
        self._loops.append(loop)
        with self.run_time_arm(loop.on_entry):
            yield
        self._loops.pop()
        self.bound |= loop.on_entry
        self.bound |= {name: Binding(_Unknowable("loop")) for name in loop.changed}

    def merge(self, arms: list[tuple[Block, Bindings]], before: Gap, after: Gap) -> None:
        """Continue after a run-time branch, given each arm's block and final bindings."""
        (_, first), (_, second) = arms
        self.bound = first | second
        for name in first.keys() & second.keys():
            a, b = first[name], second[name]
            if a is not b:
                values = [(block, bound[name].value) for block, bound in arms]
                merged = _Merge(name, values, before, after, current().span)
                value = a.value if _unchanged(a.value, b.value) else merged
                self.bound[name] = Binding(value, a.alternatives | b.alternatives | {a, b})


def _give_name(value: Any, name: str) -> None:
    """Let the user's name reach messages and the emitted code."""
    tile = value.place if isinstance(value, Variable) else value
    if isinstance(tile, Tile):
        if tile.name == UNNAMED:
            rename(tile.buffer, name)
    elif isinstance(value, Value):
        value.name = value.name or name
    elif isinstance(value, list | tuple):
        for item in value:
            if isinstance(item, Tile):
                _give_name(item, name)


def rename(var: ir.Var, name: str) -> None:
    IRBuilder.name(name, var)
