"""Memoise questions about TIR nodes by identity, since each call into TVM takes microseconds."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

Query = TypeVar("Query", bound=Callable[..., Any])

_MOST_ENTRIES = 4096


def memoised(query: Query) -> Query:
    """Decorates `query(node, *hashables)`. Nodes are immutable; callers must not change results."""
    entries: dict[Hashable, tuple[Any, Any]] = {}

    @functools.wraps(query)
    def answer(node: Any, *args: Hashable) -> Any:
        try:
            key = node.__chandle__(), args
        except AttributeError:  # a list of nodes, or a plain value
            return query(node, *args)
        if (entry := entries.get(key)) is None:
            if len(entries) >= _MOST_ENTRIES:
                entries.clear()
            # Holding the node keeps its address from being used again.
            entry = entries[key] = node, query(node, *args)
        return entry[1]

    return cast(Query, answer)
