"""The kernel language: `import ascend_lang.language as T`.

Each module lists its own names of `T` in its `__all__`. This one adds the types and the aliases.
"""

# ruff: noqa: F403, F405

import operator as _operator
import types as _types
import typing as _typing

from ascend_lang.language import debug as _debug
from ascend_lang.language import hints as _hints
from ascend_lang.language import maths as _maths
from ascend_lang.language import simd as simd
from ascend_lang.language import simt as simt
from ascend_lang.language.accumulators import *
from ascend_lang.language.base import builder as _builder
from ascend_lang.language.base import dtypes as _dtypes
from ascend_lang.language.base import value as _value
from ascend_lang.language.copy_op import *
from ascend_lang.language.cube import *
from ascend_lang.language.debug import *
from ascend_lang.language.hints import *
from ascend_lang.language.loops import *
from ascend_lang.language.maths import *
from ascend_lang.language.memory import *
from ascend_lang.language.parameters import *
from ascend_lang.language.parser.eager import *
from ascend_lang.language.parser.entry import *
from ascend_lang.language.random import *
from ascend_lang.language.reduce_op import *
from ascend_lang.language.regions import *
from ascend_lang.language.remote import *
from ascend_lang.language.simd.variables import access_ptr as access_ptr
from ascend_lang.language.sort_op import *
from ascend_lang.language.sync import *
from ascend_lang.language.tensors import *
from ascend_lang.language.threads import *
from ascend_lang.language.warps import *

globals().update(_maths.FUNCTIONS)

if _typing.TYPE_CHECKING:  # `make goldens` lists those derived names, so that editors see them

    def _derived(x: _typing.Any, y: _typing.Any = ...) -> _value.Value: ...

    atan = atan2 = ceil = copysign = cos = erf = exp = exp2 = expm1 = floor = log = log10 = _derived
    log1p = log2 = round = rsqrt = sigmoid = sin = sqrt = tan = tanh = trunc = _derived

dtype = _value.DType
bool = dtype("bool")
int8, int16, int32, int64 = map(dtype, ("int8", "int16", "int32", "int64"))
uint8, uint16, uint32, uint64 = map(dtype, ("uint8", "uint16", "uint32", "uint64"))
float16, bfloat16, float32 = map(dtype, ("float16", "bfloat16", "float32"))
float8_e4m3fn, float8_e5m2 = map(dtype, ("float8_e4m3fn", "float8_e5m2"))
float8_e8m0fnu, float4_e2m1fn = map(dtype, ("float8_e8m0fnu", "float4_e2m1fn"))
int4, hifloat8 = map(dtype, ("int4", "hifloat8"))

abs, max, min, pow = _maths.absolute, _maths.maximum, _maths.minimum, _value.power
cast, print = _value.cast, _debug.print_items

# tilelang's other spellings
Buffer, symbolic, Serial, Select = Tensor, dynamic, serial, if_then_else
And, Or, Not = _maths.logical_and, _maths.logical_or, _maths.logical_not
floordiv, floormod = _operator.floordiv, _operator.mod
bitwise_and, bitwise_or, bitwise_xor = _operator.and_, _operator.or_, _operator.xor
bitwise_not, shift_left, shift_right = _operator.invert, _operator.lshift, _operator.rshift
Unroll, vectorized, parallel, async_copy = unroll, serial, Parallel, copy
FragmentBuffer = LocalBuffer = SharedBuffer = Tensor  # for the parameters of macros

PerCoreTask = Stage = Task = _hints.scheduling_group
Fragment = Layout = _hints.Layout
annotate_compile_flags = annotate_unlimit_memory = _hints.ignored
assume_conflict = evaluate = _hints.ignored


def Cast(dtype: _typing.Any, value: _typing.Any) -> _typing.Any:
    return cast(value, dtype)


# Every plain name above is public. Of the modules, only two are.
__all__ = [
    name for name in dir() if name[0] != "_" and not isinstance(globals()[name], _types.ModuleType)
]
__all__ += ["simd", "simt"]


def __getattr__(name: str) -> _typing.Any:
    if _dtypes.parse_dtype(name):  # register types, such as float32x64
        return dtype(name)
    raise _builder.missing_name("T", name, __all__)
