"""The names of `T` that stand for something with another name.

They are imports and not assignments, since an editor follows an import to the docstring.
"""

from operator import and_ as bitwise_and
from operator import floordiv
from operator import invert as bitwise_not
from operator import lshift as shift_left
from operator import mod as floormod
from operator import or_ as bitwise_or
from operator import rshift as shift_right
from operator import xor as bitwise_xor
from typing import Any

from ascend_lang.language.base.value import DType as dtype
from ascend_lang.language.base.value import Value, cast, pow
from ascend_lang.language.copy_op import copy as async_copy
from ascend_lang.language.hints import Layout
from ascend_lang.language.hints import Layout as Fragment
from ascend_lang.language.hints import ignored as annotate_compile_flags
from ascend_lang.language.hints import ignored as annotate_unlimit_memory
from ascend_lang.language.hints import ignored as assume_conflict
from ascend_lang.language.hints import ignored as evaluate
from ascend_lang.language.hints import scheduling_group as PerCoreTask
from ascend_lang.language.hints import scheduling_group as Stage
from ascend_lang.language.hints import scheduling_group as Task
from ascend_lang.language.loops import Parallel as parallel
from ascend_lang.language.loops import serial as Serial
from ascend_lang.language.loops import serial as vectorized
from ascend_lang.language.loops import unroll as Unroll
from ascend_lang.language.maths import if_then_else as Select
from ascend_lang.language.parameters import Tensor as Buffer
from ascend_lang.language.parameters import Tensor as FragmentBuffer
from ascend_lang.language.parameters import Tensor as LocalBuffer
from ascend_lang.language.parameters import Tensor as SharedBuffer
from ascend_lang.language.parameters import dynamic as symbolic

__all__ = [
    "Buffer", "Cast", "Fragment", "FragmentBuffer", "Layout", "LocalBuffer", "PerCoreTask",
    "Select", "Serial", "SharedBuffer", "Stage", "Task", "Unroll", "annotate_compile_flags",
    "annotate_unlimit_memory", "assume_conflict", "async_copy", "bitwise_and", "bitwise_not",
    "bitwise_or", "bitwise_xor", "cast", "dtype", "evaluate", "floordiv", "floormod", "parallel",
    "pow", "shift_left", "shift_right", "symbolic", "vectorized",
]  # fmt: skip


def Cast(dtype: Any, value: Any) -> Value:
    """`T.cast`, with the type first."""
    return cast(value, dtype)
