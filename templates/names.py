"""The names of variables, which clash with nothing in their file.

A variable may hide any function or type that the file does not use, so it avoids only the words of
the file itself.
"""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tvm import ir, tirx

from ascend_lang.templates.identifiers import identifier, is_reserved
from ascend_lang.templates.memories import MEMORY_SYNTAX
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.traverse import collect

# What kernel.j2 and kernel.py write themselves.
_FRAME_WORDS = (
    "GetBlockIdx GetBlockNum GetSubBlockIdx GetTaskRatio InitSocState PipeBarrier SetCtrlSpr"
)
# The attributes of each lowered operator that are printed as they are.
_PRINTED_ATTRIBUTES: dict[str | None, tuple[str, ...]] = {
    lowered.API: ("name", "template"),
    lowered.CONSTEXPR: ("c_type", "name", "fields"),
    lowered.POINTER: ("c_type",),
    lowered.REFERENCE: ("c_type",),
    lowered.STRUCT: ("c_type",),
    lowered.SYMBOL: ("text",),
}
# A number or a member, which no variable can hide; or else a word, which is the group.
_WORD = re.compile(r"(?:\d|\.|::)\w*|(\w+)")


def reserved_words(body: tirx.Stmt) -> frozenset[str]:
    """The vendor's names in the text of `body`, which a variable of the same name would hide."""
    texts = {_FRAME_WORDS, *(text for row in MEMORY_SYNTAX.values() for text in row if text)}
    for call in collect(body, ir.Call):
        for key in _PRINTED_ATTRIBUTES.get(op_name(call), ()):
            value = attribute(call, key)
            texts.update([value] if isinstance(value, str) else value)
    for allocation in collect(body, tirx.AllocBuffer):
        texts.add(str(allocation.annotations.get(lowered.C_TYPE, "")))
    return frozenset(_WORD.findall(" ".join(texts))) - {""}


class Scopes:
    """The names in one function. A name is free again when its block ends, and never shadows."""

    def __init__(self, taken: Iterable[str]) -> None:
        # Each name that is taken, with the last number that was added to it.
        self._visible = ChainMap(dict.fromkeys(taken, 1))
        self._names: dict[ir.Var, str] = {}

    def fresh(self, wanted: str) -> str:
        """`wanted` if it is free, and otherwise such as `x_2`, or `half_v` for a reserved word."""
        text = identifier(wanted)
        stem = f"{text.rstrip('_')}_{'v' * is_reserved(text)}"
        name = first = stem if is_reserved(text) else text
        number = self._visible.get(first, 1)
        while name in self._visible:
            number += 1
            name = f"{stem}{number}"
        self._visible.update({name: 1, first: number})
        return name

    def declare(self, var: ir.Var) -> str:
        name = self._names[var] = self.fresh(str(var.name))
        return name

    def __getitem__(self, var: ir.Var) -> str:
        return self._names[var]

    @contextmanager
    def block(self) -> Iterator[None]:
        self._visible = self._visible.new_child()
        yield
        self._visible = self._visible.parents
