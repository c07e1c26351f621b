"""Mutable registers, and the results of intrinsics that have two."""

from typing import Any

from ascend_lang.language import memory
from ascend_lang.language.base.builder import mistake
from ascend_lang.language.base.tile import MutableValue, Tile
from ascend_lang.language.base.value import describe, scalar_dtype, whole_number
from ascend_lang.tir_passes.ir.ops.intrinsics import register_type


def alloc_var(dtype: Any) -> MutableValue:
    """A mutable register of an element type, or a mask for "bool"."""
    return memory.alloc_var(register_type(scalar_dtype(dtype).element))


def alloc_local(shape: Any, dtype: Any) -> Tile:
    """An array of mutable registers. A loop whose counter indexes it is unrolled."""
    return memory.alloc_local(shape, register_type(scalar_dtype(dtype).element))


def pair_get(pair: Any, index: Any) -> Any:
    """`pair[index]`."""
    position = whole_number(index, "the index of a pair")
    if not isinstance(pair, tuple) or position not in (0, 1):
        raise mistake("bad-argument", f"{describe(pair)} has no result {position}")
    return pair[position]
