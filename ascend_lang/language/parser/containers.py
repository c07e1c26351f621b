"""Lists, dicts and objects in a kernel: the variables that they hold, and run-time indices."""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.language.base.builder import current, known_facts, mistake
from ascend_lang.language.base.choices import ByPosition, chosen
from ascend_lang.language.base.indices import index_expr, index_value
from ascend_lang.language.base.tile import MutableValue
from ascend_lang.language.base.value import Value, is_run_time, named
from ascend_lang.tir_passes.ir.ops.checks import checked

MAX_OPTIONS = 256  # items behind a run-time index, each of which costs a comparison


def label_of(node: ast.Subscript) -> str:
    """What a message calls the container."""
    inner = node.value
    while isinstance(inner, ast.Subscript):
        inner = inner.value
    return str(getattr(inner, "id", getattr(inner, "attr", "list")))


def value_of(item: Any) -> Any:
    """A variable is read where it is named, as a number would be."""
    return item.load() if isinstance(item, MutableValue) else item


def get_item(container: Any, key: Any, label: str) -> Any:
    return value_of(_item(container, key, label))


def set_item(container: Any, key: Any, value: Any, label: str) -> None:
    """`container[key] = value`: a store if that item is a variable."""
    is_held = isinstance(container, dict) and key in container
    if is_held or isinstance(container, list | tuple):
        update_item(container, key, lambda _: value, label)
    else:
        container[key] = value


def update_item(container: Any, key: Any, update: Callable[[Any], Any], label: str) -> None:
    old = _item(container, key, label)
    if not _is_stored(old, new := update(value_of(old))):
        if _is_run_time_index(container, key):
            message = f"`{label}` is given a run-time index, so its items must be variables"
            raise mistake("not-constant", message, help="make each with T.alloc_var")
        container[key] = new


def set_attribute(owner: Any, name: str, value: Any) -> None:
    if not _is_stored(getattr(owner, "__dict__", {}).get(name), value):
        setattr(owner, name, value)


def _is_stored(old: Any, new: Any) -> bool:
    """Store `new` if `old` is a variable, unless `new` is something that replaces it."""
    if is_store := isinstance(old, MutableValue) and old.takes(new):
        old.place.store(new)
    return is_store


def _is_run_time_index(container: Any, key: Any) -> bool:
    return isinstance(container, list | tuple) and is_run_time(key)


def _item(container: Any, key: Any, label: str) -> Any:
    keys = key if isinstance(key, tuple) else (key,)
    if isinstance(container, np.ndarray) and any(map(is_run_time, keys)):
        message = f"`{label}` is a numpy array, which cannot take a run-time index"
        hint = "make it a tile with T.constant, outside any region, and index that"
        raise mistake("not-constant", message, help=hint)
    if not _is_run_time_index(container, key):
        return container[key]
    options = _frozen(container)
    if not options or _size(options) > MAX_OPTIONS:
        message = f"a run-time index chooses among 1 to {MAX_OPTIONS} items, not {_size(options)}"
        hint = "keep numbers in a T.constant, and variables in a T.alloc_local"
        raise mistake("not-constant", message, help=hint)
    return chosen(ByPosition(_position(key, len(options), label), len(options)), options, label)


def _position(key: Value, count: int, label: str) -> Any:
    builder, position = current(), index_expr(index_value(named(key, "index")))
    lowest, highest = known_facts().extremes(position)
    if lowest >= 0 and highest < count:
        return position
    position = checked(position, count, label, 0)
    # An operand that may be skipped is checked only where it is used.
    return position if builder.guards else builder.gap.bind("index", position, builder.span)


def _frozen(item: Any) -> Any:
    """Lists as tuples, at any depth: a row of `table[i]` is no one list that could be changed."""
    return tuple(map(_frozen, item)) if type(item) in (list, tuple) else item


def _size(item: Any) -> int:
    return sum(map(_size, item)) if isinstance(item, tuple) else 1
