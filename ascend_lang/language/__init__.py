"""The kernel language: `import ascend_lang.language as T`."""

import operator as _operator
import typing as _typing

from ascend_lang.language import hints as _hints
from ascend_lang.language import maths as _maths
from ascend_lang.language import simd, simt
from ascend_lang.language.accumulators import (
    alloc_reducer,
    finalize_reducer,
    reducer_init,
    reducer_update,
)
from ascend_lang.language.base import builder as _builder
from ascend_lang.language.base import dtypes as _dtypes
from ascend_lang.language.base import value as _value
from ascend_lang.language.base.value import cast
from ascend_lang.language.copy_op import clear, copy, fill
from ascend_lang.language.debug import device_assert
from ascend_lang.language.debug import print_value as print
from ascend_lang.language.hints import assume
from ascend_lang.language.loops import (
    Parallel,
    Persistent,
    Pipelined,
    grid,
    loop_break,
    serial,
    unroll,
)
from ascend_lang.language.maths import (
    ceildiv,
    clamp,
    if_then_else,
    infinity,
    isfinite,
    isinf,
    isnan,
    max_value,
    min_value,
    reinterpret,
    truncdiv,
    truncmod,
)
from ascend_lang.language.memory import (
    alloc_fragment,
    alloc_local,
    alloc_shared,
    alloc_var,
    reshape,
    view,
)
from ascend_lang.language.parameters import StridedTensor, Tensor, dynamic
from ascend_lang.language.parser.eager import const, empty
from ascend_lang.language.parser.entry import Ref, macro, prim_func
from ascend_lang.language.reduce_op import (
    cummax,
    cumsum,
    reduce,
    reduce_absmax,
    reduce_abssum,
    reduce_argmax,
    reduce_argmin,
    reduce_bitand,
    reduce_bitor,
    reduce_bitxor,
    reduce_max,
    reduce_min,
    reduce_sum,
)
from ascend_lang.language.regions import Kernel, SimdVF, SimtVF
from ascend_lang.language.remote import Window, device_count, device_index, remote, signal, wait
from ascend_lang.language.simd.variables import access_ptr
from ascend_lang.language.sync import (
    annotate_buffer_versions,
    annotate_manual_multi_buffer,
    ascend_pipe_barrier,
    ascend_set_flag,
    ascend_sync_inter_arrive,
    ascend_sync_inter_wait,
    ascend_wait_flag,
    set_atomic,
    set_atomic_none,
    sync_all,
)
from ascend_lang.language.threads import (
    atomic_add,
    atomic_max,
    atomic_min,
    get_thread_binding,
    sync_threads,
    warp_reduce_bitand,
    warp_reduce_bitor,
    warp_reduce_bitxor,
    warp_reduce_max,
    warp_reduce_min,
    warp_reduce_sum,
)

__all__ = [
    "And", "Buffer", "Cast", "Fragment", "FragmentBuffer", "Kernel", "Layout", "LocalBuffer", "Not",
    "Or", "Parallel", "PerCoreTask", "Persistent", "Pipelined", "Ref", "Select", "Serial",
    "SharedBuffer", "SimdVF", "SimtVF", "Stage", "StridedTensor", "Task", "Tensor", "Unroll",
    "Window", "abs", "access_ptr", "alloc_fragment", "alloc_local", "alloc_reducer", "alloc_shared",
    "alloc_var", "annotate_buffer_versions", "annotate_compile_flags", "annotate_layout",
    "annotate_manual_multi_buffer", "annotate_unlimit_memory", "ascend_pipe_barrier",
    "ascend_set_flag", "ascend_sync_inter_arrive", "ascend_sync_inter_wait", "ascend_wait_flag",
    "assume", "assume_conflict", "assume_no_conflict", "atomic_add", "atomic_max", "atomic_min",
    "bfloat16", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "bool", "cast",
    "ceildiv", "clamp", "clear", "const", "copy", "cummax", "cumsum", "device_assert",
    "device_count", "device_index", "dtype", "dynamic", "empty", "evaluate", "fill",
    "finalize_reducer", "float4_e2m1fn", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu",
    "float16", "float32", "floordiv", "floormod", "get_thread_binding", "grid", "if_then_else",
    "infinity", "int8", "int16", "int32", "int64", "isfinite", "isinf", "isnan", "loop_break",
    "macro", "max", "max_value", "min", "min_value", "pow", "prim_func", "print", "reduce",
    "reduce_absmax", "reduce_abssum", "reduce_argmax", "reduce_argmin", "reduce_bitand",
    "reduce_bitor", "reduce_bitxor", "reduce_max", "reduce_min", "reduce_sum", "reducer_init",
    "reducer_update", "reinterpret", "remote", "reshape", "serial", "set_atomic", "set_atomic_none",
    "shift_left", "shift_right", "signal", "simd", "simt", "symbolic", "sync_all", "sync_threads",
    "truncdiv", "truncmod", "uint8", "uint16", "uint32", "uint64", "unroll", "vectorized", "view",
    "wait", "warp_reduce_bitand", "warp_reduce_bitor", "warp_reduce_bitxor", "warp_reduce_max",
    "warp_reduce_min", "warp_reduce_sum",
]  # fmt: skip

__all__ += list(_maths.FUNCTIONS)
globals().update(_maths.FUNCTIONS)

if _typing.TYPE_CHECKING:  # `make goldens` lists those derived names, so that editors see them

    def _derived(x: _typing.Any, y: _typing.Any = ...) -> _value.Value: ...

    ceil = erf = exp = exp2 = floor = log = log1p = log2 = round = rsqrt = sigmoid = sqrt = _derived
    tanh = trunc = _derived

dtype = _value.DType
bool = dtype("bool")
int8, int16, int32, int64 = map(dtype, ("int8", "int16", "int32", "int64"))
uint8, uint16, uint32, uint64 = map(dtype, ("uint8", "uint16", "uint32", "uint64"))
float16, bfloat16, float32 = map(dtype, ("float16", "bfloat16", "float32"))
float8_e4m3fn, float8_e5m2 = map(dtype, ("float8_e4m3fn", "float8_e5m2"))
float8_e8m0fnu, float4_e2m1fn = map(dtype, ("float8_e8m0fnu", "float4_e2m1fn"))

abs, max, min, pow = _maths.absolute, _maths.maximum, _maths.minimum, _value.power

# tilelang's other spellings
Buffer, symbolic, Serial, Select = Tensor, dynamic, serial, if_then_else
And, Or, Not = _maths.logical_and, _maths.logical_or, _maths.logical_not
floordiv, floormod = _operator.floordiv, _operator.mod
bitwise_and, bitwise_or, bitwise_xor = _operator.and_, _operator.or_, _operator.xor
bitwise_not, shift_left, shift_right = _operator.invert, _operator.lshift, _operator.rshift
Unroll, vectorized = unroll, serial
FragmentBuffer = LocalBuffer = SharedBuffer = Tensor  # for the parameters of macros

PerCoreTask = Stage = Task = _hints.scheduling_group
Fragment = Layout = _hints.Layout
annotate_compile_flags = annotate_layout = annotate_unlimit_memory = _hints.ignored
assume_conflict = assume_no_conflict = evaluate = _hints.ignored


def Cast(dtype: _typing.Any, value: _typing.Any) -> _typing.Any:
    return cast(value, dtype)


def __getattr__(name: str) -> _typing.Any:
    if _dtypes.parse_dtype(name):  # register types, such as float32x64
        return dtype(name)
    raise _builder.missing_name("T", name, __all__)
