"""The names of one kernel or macro call, with Python's meaning across run-time control flow.

A loop's body is parsed once, and both arms of a branch are parsed. So a name that they assign
either gets a variable behind it or, where that is not possible, is refused.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
from tvm import ir
from tvm.script.ir_builder import IRBuilder

from ascend_lang.errors import KernelError
from ascend_lang.hardware.numbers import Number
from ascend_lang.language.base.builder import Block, Builder, Gap, mistake
from ascend_lang.language.base.choices import ByArm, chosen
from ascend_lang.language.base.object_state import identifiers_of, is_same
from ascend_lang.language.base.object_watch import NameUse
from ascend_lang.language.base.tile import UNNAMED, MutableValue, Tile, variable_remedy
from ascend_lang.language.base.value import Value, named
from ascend_lang.language.parser.operators import builtin
from ascend_lang.language.parser.source import outer_value
from ascend_lang.tir_passes.ir.calls import reads_state
from ascend_lang.tir_passes.ir.traverse import same
from ascend_lang.tir_passes.ir.values import conjuncts

_IN_EACH_ARM = "use it inside each arm, or give it a number, a buffer or a tuple of those"


def _how_to_carry(name: str, value: Any) -> str:
    """How to get a value of this kind from one iteration to the next, or out of its loop."""
    if isinstance(value, Tile):
        return "choose the buffer in each iteration, as in `a if i % 2 else b`, or copy into it"
    if isinstance(value, list | tuple | dict):
        return f"fill it with T.alloc_var before the loop, and assign to its items: `{name}[k] = x`"
    if isinstance(value, Value | Number | np.generic):
        return variable_remedy()
    return "unroll the loop with T.unroll(n, explicit=True)"


@dataclass(eq=False)
class _Unusable:
    """What a name holds after a run-time loop or branch may have changed it."""

    where: str
    remedy: str

    def refusal(self, name: str) -> KernelError:
        message = f"`{name}` is assigned in a run-time {self.where}, and used after it"
        return mistake("rebinding", message, help=self.remedy)


@dataclass(eq=False)
class _Merge:
    """A name that the arms of a branch leave with different values: a phi node.

    On its first use, it becomes a variable that each arm stores to, or a tile chosen by one.
    """

    name: str
    decision: ByArm
    options: list[Any]  # one for each arm
    made: Any = None

    def value(self) -> Any:
        pending = [self]  # a stack, since many `if` statements in a row make a long chain
        while self.made is None:
            merge = pending[-1]
            older = [v for v in merge.options if isinstance(v, _Merge) and v.made is None]
            pending += older
            if not older:
                pending.pop()
                merge.made = merge._make() if merge.made is None else merge.made
        return self.made

    def _make(self) -> Any:
        options = [_resolved(self.name, option) for option in self.options]
        for option in options:
            is_variable = isinstance(option, MutableValue)
            if is_variable or not isinstance(option, Value | Number | Tile | tuple):
                remedy = variable_remedy() if is_variable else _IN_EACH_ARM
                raise _Unusable("branch", remedy).refusal(self.name)
        _give_name(result := chosen(self.decision, options, self.name), self.name)
        return result


def _resolved(name: str, value: Any) -> Any:
    """What a binding's value stands for."""
    if isinstance(value, _Unusable):
        raise value.refusal(name)
    return value.value() if isinstance(value, _Merge) else value


@dataclass(frozen=True, eq=False)
class Binding:
    """One assignment to a name. After a branch, it stands for that of whichever arm ran.

    Times are read from the clock of the builder's `ObjectWatch`, which counts run-time bodies.
    """

    value: Any
    assigned: int  # when the earliest of those assignments was parsed; -1 if there may be none
    since: int  # when the value may have been made; 0 is before the kernel
    # For a name that may be unbound: a condition under which it is bound, and its binding then.
    when_bound: tuple[ir.Expr, "Binding"] | None = None

    @property
    def may_be_unbound(self) -> bool:
        return self.assigned < 0

    def given(self, condition: ir.Expr | None) -> "Binding":
        """The binding where `condition` holds: after `if c: a = 1`, a second `if c:` sees 1."""
        if self.when_bound is None or condition is None:
            return self
        test, binding = self.when_bound
        is_implied = any(same(test, each) for each in [condition, *conjuncts(condition)])
        return binding if is_implied else self


_UNBOUND = Binding(None, assigned=-1, since=0)


@dataclass(eq=False)
class NameScope:
    """The names that a function, a run-time loop or an arm of a branch assigns."""

    condition: ir.Expr | None = None  # what holds in an arm
    bindings: dict[str, Binding] = field(default_factory=dict)
    has_returned: bool = False  # nothing runs after this arm


@dataclass(eq=False)
class _CarriedNames:
    """Finds the names that would carry a value from one iteration of a loop to the next."""

    depth: int  # how many scopes are around it
    opened: int  # when its body began
    inherited: set[str] = field(default_factory=set)  # may be read before the body assigns them
    changed: set[str] = field(default_factory=set)  # have held two different values
    varying: set[str] = field(default_factory=set)  # may get another value in each iteration
    first_values: dict[str, Any] = field(default_factory=dict)
    remedies: dict[str, str] = field(default_factory=dict)  # for each name that the body assigns

    def assigned(self, name: str, value: Any, on_entry: Binding) -> None:
        first, self.remedies[name] = on_entry.value, _how_to_carry(name, value)
        if on_entry is _UNBOUND:
            first = self.first_values.setdefault(name, value)
            if not isinstance(value, Number | str | None):
                self.varying.add(name)
        if not is_same(first, value):
            self.changed.add(name)
        self.check(name)

    def check(self, name: str) -> None:
        if name in self.inherited and (name in self.changed or name in self.varying):
            message = f"`{name}` carries a value from one iteration of a loop to the next"
            raise mistake("rebinding", message, help=self.remedies[name])


class Names:
    """The symbol table. A body costs time only for the names that it uses, however many exist."""

    def __init__(self, function: Callable[..., Any], builder: Builder) -> None:
        self.function, self._builder, code = function, builder, function.__code__
        self._locals = {*code.co_varnames, *code.co_cellvars}
        self._identifiers = identifiers_of(code)
        self._scopes = [NameScope()]
        self._loops: list[_CarriedNames] = []
        builder.objects.user_packages.add(str(function.__module__).partition(".")[0])

    def _find(self, name: str, depth: int | None = None) -> Binding:
        """The binding here, or in the outermost `depth` scopes."""
        binding = _UNBOUND
        for scope in self._scopes[:depth]:
            binding = _found_in(scope, name, binding)
        return binding

    def load(self, name: str) -> Any:
        use, objects = NameUse(name, self._builder.span), self._builder.objects
        if (binding := self._find(name)) is _UNBOUND:
            objects.note(value := self._outer(name), 0, use, self._identifiers)
            return value
        self._note_read(name, binding)
        objects.note(value := _resolved(name, binding.value), binding.since, use, self._identifiers)
        return value.load() if isinstance(value, MutableValue) else value

    def _outer(self, name: str) -> Any:
        if name in self._locals:
            message = f"`{name}` is assigned in this function, but has no value here yet"
            raise mistake("unknown-name", message, help="assign it first, or use another name")
        try:
            return outer_value(self.function, name)
        except KeyError:
            return builtin(name)

    def _note_read(self, name: str, binding: Binding) -> None:
        for loop in self._loops:
            if binding.assigned < loop.opened:
                loop.inherited.add(name)
                loop.check(name)

    def assign(self, name: str, value: Any) -> None:
        """`name = value`: a store if the name is a variable's, or else a new binding."""
        old = self._find(name)
        if isinstance(old.value, MutableValue) and old.value.takes(value):
            self._note_read(name, old)
            old.value.place.store(value)
        else:
            self.bind(name, value)

    def bind(self, name: str, value: Any, is_imported: bool = False) -> None:
        """An imported value is older than the kernel, wherever the `import` stands."""
        for loop in self._loops:
            loop.assigned(name, value, self._find(name, loop.depth))
        _give_name(value, name)
        now = self._builder.objects.clock
        self._scopes[-1].bindings[name] = Binding(value, now, 0 if is_imported else now)

    def bind_argument(self, name: str, value: Any) -> None:
        """Bind a macro's parameter. Unlike `bind`, this does not name the value after it."""
        now = self._builder.objects.clock
        self._scopes[-1].bindings[name] = Binding(value, now, now)

    @contextmanager
    def run_time_body(self, condition: ir.Expr | None = None) -> Iterator[NameScope]:
        """Parse a loop's body, or an arm where `condition` holds. Gives what it assigns."""
        self._scopes.append(NameScope(condition))
        with self._builder.run_time_body():
            yield self._scopes[-1]
        self._scopes.pop()

    @contextmanager
    def run_time_loop(self, is_sure_to_run: bool) -> Iterator[None]:
        depth, clock = len(self._scopes), self._builder.objects.clock
        with self.run_time_body() as body:
            self._loops.append(loop := _CarriedNames(depth, opened=clock + 1))
            yield
            self._loops.pop()
        after = self._scopes[-1].bindings
        for name, binding in body.bindings.items():
            if self._find(name) is _UNBOUND:
                maybe = _either([binding, _UNBOUND], binding.value)
                after[name] = binding if is_sure_to_run else maybe
        for name in loop.changed:
            after[name] = Binding(_Unusable("loop", loop.remedies[name]), loop.opened, since=0)

    def merge(self, arms: list[tuple[Block, NameScope]], before: Gap) -> None:
        """Continue after a branch, given each arm with what it assigns, and the gap before it."""
        has_returns = any(scope.has_returned for _, scope in arms)
        arms = [(block, scope) for block, scope in arms if not scope.has_returned]
        decision_of = cache(partial(ByArm, before=before))
        for name in dict.fromkeys(name for _, scope in arms for name in scope.bindings):
            outer, test = self._find(name), arms[0][1].condition
            bindings = [_found_in(scope, name, outer) for _, scope in arms]
            pairs = zip(arms, bindings, strict=True)
            bound = {block: each.value for (block, _), each in pairs if each is not _UNBOUND}
            *others, last = values = list(bound.values())
            # Even if only one arm goes on, what it computed is out of scope after the branch.
            needs_variable = has_returns and type(last) is Value
            is_agreed = not needs_variable and all(is_same(value, last) for value in others)
            merged = last if is_agreed else _Merge(name, decision_of(tuple(bound)), values)
            either = _either(bindings, merged)
            is_in_first = not (has_returns or bindings[0].may_be_unbound)
            if either.may_be_unbound and is_in_first and not reads_state(test):
                either = replace(either, when_bound=(test, bindings[0]))
            self._scopes[-1].bindings[name] = either


def _found_in(scope: NameScope, name: str, outer: Binding) -> Binding:
    """The binding of `name` in `scope`, if it is `outer` just outside."""
    return scope.bindings.get(name) or outer.given(scope.condition)


def _either(bindings: list[Binding], value: Any) -> Binding:
    since = min(binding.since for binding in bindings if binding is not _UNBOUND)
    return Binding(value, min(binding.assigned for binding in bindings), since)


def _give_name(value: Any, name: str) -> None:
    """Let the user's name reach messages and the emitted code."""
    tile = value.place if isinstance(value, MutableValue) else value
    if isinstance(tile, Tile):
        if tile.name == UNNAMED:
            rename(tile.buffer, name)
    elif isinstance(value, Value):
        named(value, name)
    elif isinstance(value, list | tuple):
        for item in value:
            if isinstance(item, Tile | MutableValue):
                _give_name(item, name)


def rename(var: ir.Var, name: str) -> None:
    IRBuilder.name(name, var)
