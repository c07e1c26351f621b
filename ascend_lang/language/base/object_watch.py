"""Notices changes to Python objects inside run-time loops and branches.

Such a body is parsed once, however often it runs. So it must not change an object that is older
than itself. When it first reads a name from outside, the state of all that the name can reach is
recorded, and later compared.
"""

import itertools
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ascend_lang.language.base import object_state
from ascend_lang.language.base.object_state import ObjectState, Observation, is_ours, is_stateless

# How much state a body compares after each statement, counted in list items. Objects that do not
# fit are "large", and are compared only once, when the kernel ends.
_BUDGET = 8192
_OBJECT_COST = 16
_MISSING = object()


class NameUse(NamedTuple):
    """The name through which a body reached an object, and the span of the statement."""

    name: str
    span: Any


@dataclass(eq=False)
class _Snapshot:
    """What one run-time body has reached so far."""

    opened: int = 0  # by the watch's clock
    budget: float = _BUDGET
    observations: list[tuple[NameUse, Observation]] = field(default_factory=list)
    seen: dict[int, Any] = field(default_factory=dict)  # holds each object, so its id stays its own
    # Of a module or a class, only the members that some reachable code names are observed.
    namespaces: list[Any] = field(default_factory=list)
    names: set[str] = field(default_factory=set)

    def observe(self, use: NameUse, observation: Observation) -> list[Any]:
        """Gives the objects to look at next."""
        state = observation.state
        if state.data is not None or state.parts or not state.related:
            self.observations.append((use, observation))
        return observation.reachable

    def changed(self) -> NameUse | None:
        return next((use for use, each in self.observations if not each.holds()), None)


class ObjectWatch:
    """The snapshots of one kernel: one for each open run-time body, and one of large objects."""

    def __init__(self) -> None:
        self.clock = 0  # how many run-time bodies have been opened
        self.user_packages: set[str] = set()  # those with kernels or macros, even if installed
        self.large = _Snapshot(budget=float("inf"))
        self._bodies: list[_Snapshot] = []
        self._has_new_reads = False

    @contextmanager
    def body(self) -> Iterator[None]:
        self.clock += 1
        self._bodies.append(_Snapshot(self.clock))
        try:
            yield
        finally:
            self._bodies.pop()

    def note(self, value: Any, since: int, use: NameUse, names: frozenset[str]) -> None:
        """Watch `value` in each body opened after `since`. `names` are all that its reader uses."""
        if not self._bodies or is_stateless(value):
            return
        if isinstance(value, ModuleType) and is_ours(value.__name__):
            return
        self._has_new_reads = True
        for body in self._bodies:
            if body.opened > since:
                self._walk(body, [value, *self._add_names(body, names, use)], use)

    def changed(self, force: bool = False) -> NameUse | None:
        """An object that an open body has changed. Without `force`, look only after a read."""
        if not (force or self._has_new_reads):
            return None
        self._has_new_reads = False
        return next(filter(None, (body.changed() for body in self._bodies)), None)

    def _walk(self, snapshot: _Snapshot, roots: Iterable[Any], use: NameUse) -> None:
        queue = deque(roots)
        while queue:
            obj = queue.popleft()
            if is_stateless(obj) or id(obj) in snapshot.seen or id(obj) in self.large.seen:
                continue
            is_code = isinstance(obj, ModuleType | type | FunctionType) or _is_globals(obj)
            cost = 0 if is_code else _OBJECT_COST + object_state.size_of(obj)
            if cost > snapshot.budget:
                members = self._add_names(self.large, snapshot.names, use)
                self._walk(self.large, [obj, *members], use)
                continue
            snapshot.budget -= cost
            snapshot.seen[id(obj)] = obj
            queue += self._enter(snapshot, obj, use)

    def _enter(self, snapshot: _Snapshot, obj: Any, use: NameUse) -> list[Any]:
        """Observe `obj`, and give what can be reached through it."""
        if isinstance(obj, FunctionType):
            if not self._is_users(obj.__globals__.get("__name__")):
                return [getattr(obj, "__wrapped__", None)]
            names = object_state.identifiers_of(obj.__code__)
            imported = map(sys.modules.get, names)
            inside = snapshot.observe(use, Observation(object_state.state_of, obj))
            return [*inside, obj.__globals__, *imported, *self._add_names(snapshot, names, use)]
        if isinstance(obj, type):
            if not self._is_users(obj.__module__):
                return []
            snapshot.namespaces.append(obj)
            special = {n for n, v in vars(obj).items() if n.startswith("__") and callable(v)}
            return [*obj.__bases__, *self._members(snapshot, obj, snapshot.names | special, use)]
        if isinstance(obj, ModuleType) or _is_globals(obj):
            snapshot.namespaces.append(obj)
            return self._members(snapshot, obj, snapshot.names, use)
        return snapshot.observe(use, Observation(object_state.state_of, obj))

    def _add_names(self, snapshot: _Snapshot, names: Iterable[str], use: NameUse) -> list[Any]:
        """Observe the members with these names, in the modules and classes reached so far."""
        new = set(names) - snapshot.names
        snapshot.names |= new
        members = (self._members(snapshot, each, new, use) for each in snapshot.namespaces if new)
        return list(itertools.chain.from_iterable(members))

    def _members(self, snapshot: _Snapshot, owner: Any, names: set[str], use: NameUse) -> list[Any]:
        members = owner if isinstance(owner, dict) else vars(owner)
        if isinstance(owner, type) or self._is_users(members.get("__name__")):
            return snapshot.observe(use, Observation(_named_state, members, list(names)))
        if is_ours(members.get("__name__")):
            return []
        lazy = names.intersection(members.get("__all__", ())) - members.keys()  # as `np.random`
        found = [members[name] for name in names & members.keys()]
        # torch's random functions are the only ones that do not refer to their generator.
        return [*found, *(getattr(owner, n, None) for n in lazy), members.get("default_generator")]

    def _is_users(self, module: str | None) -> bool:
        has_kernels = str(module).partition(".")[0] in self.user_packages
        return not is_ours(module) and (has_kernels or not object_state.is_library(module))


def _is_globals(obj: Any) -> bool:
    return isinstance(obj, dict) and "__builtins__" in obj


def _named_state(members: Mapping[str, Any], names: list[str]) -> ObjectState:
    return ObjectState(parts=list(map(members.get, names, itertools.repeat(_MISSING))))
