"""The names of one kernel or macro call, with Python's meaning across run-time control flow.

A loop's body is parsed once, and both arms of a branch are parsed. So a name that they assign
either gets a variable behind it or, where that is not possible, is refused.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from tvm import ir, tirx
from tvm.script.ir_builder import IRBuilder

from ascend_lang.errors import KernelError
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import Block, Builder, Gap, current, mistake
from ascend_lang.language.base.literals import Number
from ascend_lang.language.base.object_state import is_same, words_of
from ascend_lang.language.base.object_watch import Use
from ascend_lang.language.base.tile import UNNAMED, MutableValue, Tile
from ascend_lang.language.base.value import Value, operand
from ascend_lang.language.parser.operators import builtin
from ascend_lang.language.parser.source import outer_value
from ascend_lang.tir_passes.ir.buffers import VARIABLE, new_buffer
from ascend_lang.tir_passes.ir.calls import reads_state
from ascend_lang.tir_passes.ir.traverse import same
from ascend_lang.tir_passes.ir.values import as_index, conjuncts, element_type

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
    made: Value | None = None

    def value(self) -> Value:
        pending = [self]  # a stack, since many `if` statements in a row make a long chain
        while self.made is None:
            merge = pending[-1]
            older = [v for _, v in merge.arms if isinstance(v, _Merge) and v.made is None]
            pending += older
            if not older:
                pending.pop()
                merge.made = merge._make() if merge.made is None else merge.made
        return self.made

    def _make(self) -> Value:
        values = [operand(_resolved(self.name, value, scalar=True)) for _, value in self.arms]
        common = reduce(lambda b, a: arithmetic.unify(a, b)[0], reversed(values))
        element, lanes = element_type(common), arithmetic.lanes_of(common)
        values = [arithmetic.coerce(value, element, lanes) for value in values]
        buffer = new_buffer(self.name, [1], str(common.ty.dtype), VARIABLE, self.span)
        self.before.append(tirx.AllocBuffer(buffer, span=self.span))
        for (arm, _), value in zip(self.arms, values, strict=True):
            arm.gap.append(tirx.BufferStore(buffer, value, [as_index(0)], self.span))
        merged = Value(tirx.BufferLoad(buffer, [as_index(0)], self.span), gap=self.after)
        merged.name = self.name
        return merged


def _resolved(name: str, value: Any, scalar: bool = False) -> Any:
    if isinstance(value, _Unknowable):
        raise value.refusal(name)
    if scalar and (
        isinstance(value, MutableValue) or not isinstance(value, Value | Number | _Merge)
    ):
        raise _Unknowable("branch").refusal(name)
    return value.value() if isinstance(value, _Merge) else value


@dataclass(frozen=True, eq=False)
class Binding:
    """One assignment to a name. After a branch, it stands for that of whichever arm ran."""

    value: Any
    since: int = 0  # by the clock of the builder's `ObjectWatch`; 0 is before the kernel
    alternatives: frozenset["Binding"] = frozenset()
    # If the name may be unbound, a condition under which it is not, and its binding there.
    sure: tuple[ir.Expr, "Binding"] | None = None

    @property
    def may_be_unbound(self) -> bool:
        return self is _UNBOUND or _UNBOUND in self.alternatives

    def given(self, condition: ir.Expr) -> "Binding":
        if self.sure and any(
            same(self.sure[0], each) for each in [condition, *conjuncts(condition)]
        ):
            return self.sure[1]
        return self


Bindings = dict[str, Binding]
_UNBOUND = Binding(None)  # the alternative where no assignment has run


@dataclass(eq=False)
class _OpenLoop:
    on_entry: Bindings
    inherited: set[str] = field(default_factory=set)  # may be read before the body assigns them
    changed: set[str] = field(default_factory=set)  # have held two different values
    varying: set[str] = field(default_factory=set)  # may get another value in each iteration
    first_values: dict[str, Any] = field(default_factory=dict)

    def assigned(self, name: str, value: Any) -> None:
        if name in self.on_entry:
            first = self.on_entry[name].value
        else:
            first = self.first_values.setdefault(name, value)
            if not isinstance(value, Number | str | None):
                self.varying.add(name)
        if not is_same(first, value):
            self.changed.add(name)
        self.check(name)

    def check(self, name: str) -> None:
        if name in self.inherited and (name in self.changed or name in self.varying):
            message = f"`{name}` carries a value from one iteration of a loop to the next"
            raise mistake("rebinding", message, help=_USE_A_VARIABLE)


class Names:
    def __init__(self, function: Callable[..., Any], builder: Builder) -> None:
        self.function, self._builder, code = function, builder, function.__code__
        self._locals, self._words = {*code.co_varnames, *code.co_cellvars}, words_of(code)
        self.bound: Bindings = {}
        self._loops: list[_OpenLoop] = []
        builder.objects.user_packages.add(str(function.__module__).partition(".")[0])

    def load(self, name: str) -> Any:
        binding = self._read(name) if name in self.bound else Binding(self._outer(name))
        value = _resolved(name, binding.value)
        self._builder.objects.note(value, binding.since, Use(name, self._builder.span), self._words)
        return value.load() if isinstance(value, MutableValue) and name in self.bound else value

    def _outer(self, name: str) -> Any:
        if name in self._locals:
            message = f"`{name}` is assigned in this function, but has no value here yet"
            raise mistake("unknown-name", message, help="assign it first, or use another name")
        try:
            return outer_value(self.function, name)
        except KeyError:
            return builtin(name)

    def _read(self, name: str) -> Binding:
        binding = self.bound[name]
        for loop in self._loops:
            entry = loop.on_entry.get(name, _UNBOUND)
            if entry is binding or entry in binding.alternatives:
                loop.inherited.add(name)
                loop.check(name)
        return binding

    def assign(self, name: str, value: Any) -> None:
        """`name = value`: a store if the name is a variable's, or else a new binding."""
        old = self.bound[name].value if name in self.bound else None
        if isinstance(old, MutableValue) and not isinstance(value, MutableValue | Tile):
            owner = old.place.owner
            if owner is None or owner in current().blocks:
                self._read(name).value.place.store(value)
                return
        self.bind(name, value)

    def bind(self, name: str, value: Any, is_old: bool = False) -> None:
        """`is_old` says that the value comes from outside the kernel, though through no name."""
        for loop in self._loops:
            loop.assigned(name, value)
        _give_name(value, name)
        self.bound[name] = Binding(value, 0 if is_old else self._builder.objects.clock)

    @contextmanager
    def run_time_arm(self, bound: Bindings, holds: ir.Expr | None = None) -> Iterator[None]:
        """Parse one arm of a branch, from the bindings `bound` and knowing what `holds`."""
        self.bound = {name: b if holds is None else b.given(holds) for name, b in bound.items()}
        with self._builder.run_time_body():
            yield

    @contextmanager
    def run_time_loop(self, is_sure_to_run: bool) -> Iterator[None]:
        loop = _OpenLoop(dict(self.bound))
        self._loops.append(loop)
        with self.run_time_arm(loop.on_entry):
            yield
        self._loops.pop()
        if not is_sure_to_run:
            self.bound = {name: _either([b, _UNBOUND], b.value) for name, b in self.bound.items()}
        self.bound |= loop.on_entry
        self.bound |= {name: Binding(_Unknowable("loop")) for name in loop.changed}

    def merge(
        self, test: ir.Expr, arms: list[tuple[Block, Bindings]], before: Gap, after: Gap
    ) -> None:
        """Continue after a branch, given its first test and each arm's block and final bindings."""
        self.bound = {name: binding for _, bound in arms for name, binding in bound.items()}
        for name, last in self.bound.items():
            bindings = [bound.get(name, _UNBOUND) for _, bound in arms]
            if any(binding is not last for binding in bindings):
                values = [(block, bound[name].value) for block, bound in arms if name in bound]
                is_agreed = all(is_same(value, last.value) for _, value in values)
                merged = _Merge(name, values, before, after, current().span)
                either = _either(bindings, last.value if is_agreed else merged)
                if either.may_be_unbound and not (bindings[0].may_be_unbound or reads_state(test)):
                    either = replace(either, sure=(test, bindings[0]))
                self.bound[name] = either


def _either(bindings: list[Binding], value: Any) -> Binding:
    since = min(binding.since for binding in bindings if binding is not _UNBOUND)
    return Binding(value, since, frozenset(bindings).union(*(b.alternatives for b in bindings)))


def _give_name(value: Any, name: str) -> None:
    """Let the user's name reach messages and the emitted code."""
    tile = value.place if isinstance(value, MutableValue) else value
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
