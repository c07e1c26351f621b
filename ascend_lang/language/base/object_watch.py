"""Notices changes to Python objects inside run-time loops and branches.

Such a body is parsed once, however often it runs. So it must not change an object that is older
than itself. When it first reads a name from outside, the state of all that the name can reach is
recorded, and later compared.
"""

import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ascend_lang.language.base.object_state import (
    State,
    is_library,
    is_ours,
    is_stateless,
    size_of,
    state_of,
    words_of,
)

# How much state a body compares after each statement, in items of a list. What is past that is
# compared once, when the kernel ends.
_BUDGET = 8192
_OBJECT_COST = 16
_MISSING = object()


class Use(NamedTuple):
    """The name through which a body reached an object, and the span of the statement."""

    name: str
    span: Any


class _Record(NamedTuple):
    use: Use
    read: Callable[[], State]
    state: State


@dataclass(eq=False)
class _Snapshot:
    opened: int = 0  # by the watch's clock
    budget: float = _BUDGET
    records: list[_Record] = field(default_factory=list)
    seen: dict[int, Any] = field(default_factory=dict)  # holds each object, so its id stays its own
    # Of a module or a class, only the members that some reachable code names are recorded.
    namespaces: list[Any] = field(default_factory=list)
    words: set[str] = field(default_factory=set)

    def record(self, use: Use, read: Callable[[], State]) -> list[Any]:
        state = read()
        if state.data is not None or state.parts or not state.related:
            self.records.append(_Record(use, read, state))
        return [*state.parts, *state.related]

    def changed(self) -> Use | None:
        return next((r.use for r in self.records if not r.state.matches(r.read())), None)


class ObjectWatch:
    """The snapshots of one kernel: one for each open run-time body, and one of large objects."""

    def __init__(self) -> None:
        self.clock = 0  # how many bodies have been opened
        self.user_packages: set[str] = set()  # those with kernels or macros, even if installed
        self._bodies: list[_Snapshot] = []
        self._large = _Snapshot(budget=float("inf"))
        self._is_touched = False

    @contextmanager
    def body(self) -> Iterator[None]:
        self.clock += 1
        self._bodies.append(_Snapshot(self.clock))
        try:
            yield
        finally:
            self._bodies.pop()

    def note(self, value: Any, since: int, use: Use, words: frozenset[str]) -> None:
        """Code that names `words` reads `value`, which its name has held `since` that time."""
        if not self._bodies or is_stateless(value):
            return
        if isinstance(value, ModuleType) and is_ours(value.__name__):
            return
        self._is_touched = True
        for body in self._bodies:
            if body.opened > since:
                self._walk(body, [value, *self._learn(body, words, use)], use)

    def changed(self, surely: bool = False) -> Use | None:
        """An object that an open body has changed. Unless `surely`, look only after a read."""
        if not (surely or self._is_touched):
            return None
        self._is_touched = False
        return next(filter(None, (body.changed() for body in self._bodies)), None)

    def changed_large(self) -> Use | None:
        return self._large.changed()

    def _walk(self, snapshot: _Snapshot, roots: Iterable[Any], use: Use) -> None:
        queue = deque(roots)
        while queue:
            obj = queue.popleft()
            if is_stateless(obj) or id(obj) in snapshot.seen or id(obj) in self._large.seen:
                continue
            is_code = isinstance(obj, ModuleType | type | FunctionType) or _is_globals(obj)
            cost = 0 if is_code else _OBJECT_COST + size_of(obj)
            if cost > snapshot.budget:
                self._walk(self._large, [obj, *self._learn(self._large, snapshot.words, use)], use)
                continue
            snapshot.budget -= cost
            snapshot.seen[id(obj)] = obj
            queue += self._enter(snapshot, obj, use)

    def _enter(self, snapshot: _Snapshot, obj: Any, use: Use) -> list[Any]:
        """Record `obj`, and give what can be reached through it."""
        if isinstance(obj, FunctionType):
            if not self._is_users(obj.__globals__.get("__name__")):
                return [getattr(obj, "__wrapped__", None)]
            words = words_of(obj.__code__)
            imported = map(sys.modules.get, words)
            inside = snapshot.record(use, partial(state_of, obj))
            return [*inside, obj.__globals__, *imported, *self._learn(snapshot, words, use)]
        if isinstance(obj, type):
            if not self._is_users(obj.__module__):
                return []
            snapshot.namespaces.append(obj)
            special = {n for n, v in vars(obj).items() if n.startswith("__") and callable(v)}
            return [*obj.__bases__, *self._members(snapshot, obj, snapshot.words | special, use)]
        if isinstance(obj, ModuleType) or _is_globals(obj):
            snapshot.namespaces.append(obj)
            return self._members(snapshot, obj, snapshot.words, use)
        return snapshot.record(use, partial(state_of, obj))

    def _learn(self, snapshot: _Snapshot, words: Iterable[str], use: Use) -> list[Any]:
        """Record the members that `words` name in the modules and classes reached so far."""
        new = set(words) - snapshot.words
        snapshot.words |= new
        members = (self._members(snapshot, each, new, use) for each in snapshot.namespaces if new)
        return list(itertools.chain.from_iterable(members))

    def _members(self, snapshot: _Snapshot, owner: Any, words: set[str], use: Use) -> list[Any]:
        members = owner if isinstance(owner, dict) else vars(owner)
        if isinstance(owner, type) or self._is_users(members.get("__name__")):
            return snapshot.record(use, partial(_named_state, members, list(words)))
        if is_ours(members.get("__name__")):
            return []
        lazy = words.intersection(members.get("__all__", ())) - members.keys()  # as `np.random`
        found = [members[word] for word in words & members.keys()]
        # torch's random functions are the only ones that do not refer to their generator.
        return [*found, *(getattr(owner, w, None) for w in lazy), members.get("default_generator")]

    def _is_users(self, module: str | None) -> bool:
        has_kernels = str(module).partition(".")[0] in self.user_packages
        return not is_ours(module) and (has_kernels or not is_library(module))


def _is_globals(obj: Any) -> bool:
    return isinstance(obj, dict) and "__builtins__" in obj


def _named_state(members: Mapping[str, Any], words: list[str]) -> State:
    return State(parts=list(map(members.get, words, itertools.repeat(_MISSING))))
