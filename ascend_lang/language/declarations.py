"""The public names, for editors and type checkers. `make goldens` writes this file."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: I001
# fmt: off

from typing import Any

from ascend_lang.language.base.value import Value
from ascend_lang.language.accumulators import alloc_reducer as alloc_reducer
from ascend_lang.language.accumulators import finalize_reducer as finalize_reducer
from ascend_lang.language.accumulators import reducer_init as reducer_init
from ascend_lang.language.accumulators import reducer_update as reducer_update
from ascend_lang.language.aliases import Buffer as Buffer
from ascend_lang.language.aliases import Cast as Cast
from ascend_lang.language.aliases import Fragment as Fragment
from ascend_lang.language.aliases import FragmentBuffer as FragmentBuffer
from ascend_lang.language.aliases import Layout as Layout
from ascend_lang.language.aliases import LocalBuffer as LocalBuffer
from ascend_lang.language.aliases import PerCoreTask as PerCoreTask
from ascend_lang.language.aliases import Select as Select
from ascend_lang.language.aliases import Serial as Serial
from ascend_lang.language.aliases import SharedBuffer as SharedBuffer
from ascend_lang.language.aliases import Stage as Stage
from ascend_lang.language.aliases import Task as Task
from ascend_lang.language.aliases import Unroll as Unroll
from ascend_lang.language.aliases import annotate_compile_flags as annotate_compile_flags
from ascend_lang.language.aliases import annotate_unlimit_memory as annotate_unlimit_memory
from ascend_lang.language.aliases import assume_conflict as assume_conflict
from ascend_lang.language.aliases import async_copy as async_copy
from ascend_lang.language.aliases import bitwise_and as bitwise_and
from ascend_lang.language.aliases import bitwise_not as bitwise_not
from ascend_lang.language.aliases import bitwise_or as bitwise_or
from ascend_lang.language.aliases import bitwise_xor as bitwise_xor
from ascend_lang.language.aliases import cast as cast
from ascend_lang.language.aliases import dtype as dtype
from ascend_lang.language.aliases import evaluate as evaluate
from ascend_lang.language.aliases import floordiv as floordiv
from ascend_lang.language.aliases import floormod as floormod
from ascend_lang.language.aliases import parallel as parallel
from ascend_lang.language.aliases import pow as pow
from ascend_lang.language.aliases import shift_left as shift_left
from ascend_lang.language.aliases import shift_right as shift_right
from ascend_lang.language.aliases import symbolic as symbolic
from ascend_lang.language.aliases import vectorized as vectorized
from ascend_lang.language.copy_op import clear as clear
from ascend_lang.language.copy_op import copy as copy
from ascend_lang.language.copy_op import fill as fill
from ascend_lang.language.cube import MixedKernel as MixedKernel
from ascend_lang.language.cube import alloc_l0a as alloc_l0a
from ascend_lang.language.cube import alloc_l0a_sf as alloc_l0a_sf
from ascend_lang.language.cube import alloc_l0b as alloc_l0b
from ascend_lang.language.cube import alloc_l0b_sf as alloc_l0b_sf
from ascend_lang.language.cube import alloc_l0c as alloc_l0c
from ascend_lang.language.cube import alloc_l1 as alloc_l1
from ascend_lang.language.cube import annotate_layout as annotate_layout
from ascend_lang.language.cube import dual_copy as dual_copy
from ascend_lang.language.cube import gemm as gemm
from ascend_lang.language.cube import gemm_blockscaled as gemm_blockscaled
from ascend_lang.language.cube import num_cube_cores as num_cube_cores
from ascend_lang.language.cube import set_hf32_mode as set_hf32_mode
from ascend_lang.language.cube import set_mmad_direction as set_mmad_direction
from ascend_lang.language.debug import device_assert as device_assert
from ascend_lang.language.debug import inspect as inspect
from ascend_lang.language.debug import print as print
from ascend_lang.language.element_types import bfloat16 as bfloat16
from ascend_lang.language.element_types import bool as bool
from ascend_lang.language.element_types import float4_e2m1fn as float4_e2m1fn
from ascend_lang.language.element_types import float8_e4m3fn as float8_e4m3fn
from ascend_lang.language.element_types import float8_e5m2 as float8_e5m2
from ascend_lang.language.element_types import float8_e8m0fnu as float8_e8m0fnu
from ascend_lang.language.element_types import float16 as float16
from ascend_lang.language.element_types import float32 as float32
from ascend_lang.language.element_types import hifloat8 as hifloat8
from ascend_lang.language.element_types import int4 as int4
from ascend_lang.language.element_types import int8 as int8
from ascend_lang.language.element_types import int16 as int16
from ascend_lang.language.element_types import int32 as int32
from ascend_lang.language.element_types import int64 as int64
from ascend_lang.language.element_types import uint8 as uint8
from ascend_lang.language.element_types import uint16 as uint16
from ascend_lang.language.element_types import uint32 as uint32
from ascend_lang.language.element_types import uint64 as uint64
from ascend_lang.language.hints import assume as assume
from ascend_lang.language.hints import assume_no_conflict as assume_no_conflict
from ascend_lang.language.loops import Parallel as Parallel
from ascend_lang.language.loops import Persistent as Persistent
from ascend_lang.language.loops import Pipelined as Pipelined
from ascend_lang.language.loops import grid as grid
from ascend_lang.language.loops import loop_break as loop_break
from ascend_lang.language.loops import serial as serial
from ascend_lang.language.loops import unroll as unroll
from ascend_lang.language.maths import And as And
from ascend_lang.language.maths import Not as Not
from ascend_lang.language.maths import Or as Or
from ascend_lang.language.maths import abs as abs
from ascend_lang.language.maths import ceildiv as ceildiv
from ascend_lang.language.maths import clamp as clamp
from ascend_lang.language.maths import if_then_else as if_then_else
from ascend_lang.language.maths import infinity as infinity
from ascend_lang.language.maths import isfinite as isfinite
from ascend_lang.language.maths import isinf as isinf
from ascend_lang.language.maths import isnan as isnan
from ascend_lang.language.maths import max as max
from ascend_lang.language.maths import max_value as max_value
from ascend_lang.language.maths import min as min
from ascend_lang.language.maths import min_value as min_value
from ascend_lang.language.maths import reinterpret as reinterpret
from ascend_lang.language.maths import truncdiv as truncdiv
from ascend_lang.language.maths import truncmod as truncmod
from ascend_lang.language.memory import alloc_fragment as alloc_fragment
from ascend_lang.language.memory import alloc_local as alloc_local
from ascend_lang.language.memory import alloc_shared as alloc_shared
from ascend_lang.language.memory import alloc_var as alloc_var
from ascend_lang.language.memory import reshape as reshape
from ascend_lang.language.memory import view as view
from ascend_lang.language.parameters import StridedTensor as StridedTensor
from ascend_lang.language.parameters import Tensor as Tensor
from ascend_lang.language.parameters import dynamic as dynamic
from ascend_lang.language.parameters import ptr as ptr
from ascend_lang.language.parser.eager import const as const
from ascend_lang.language.parser.eager import empty as empty
from ascend_lang.language.parser.entry import Ref as Ref
from ascend_lang.language.parser.entry import macro as macro
from ascend_lang.language.parser.entry import prim_func as prim_func
from ascend_lang.language.random import rand as rand
from ascend_lang.language.random import randint as randint
from ascend_lang.language.random import randint4x as randint4x
from ascend_lang.language.random import randn as randn
from ascend_lang.language.random import rng_init as rng_init
from ascend_lang.language.random import rng_rand as rng_rand
from ascend_lang.language.random import rng_rand_float as rng_rand_float
from ascend_lang.language.reduce_op import cummax as cummax
from ascend_lang.language.reduce_op import cumsum as cumsum
from ascend_lang.language.reduce_op import reduce as reduce
from ascend_lang.language.reduce_op import reduce_absmax as reduce_absmax
from ascend_lang.language.reduce_op import reduce_abssum as reduce_abssum
from ascend_lang.language.reduce_op import reduce_argmax as reduce_argmax
from ascend_lang.language.reduce_op import reduce_argmin as reduce_argmin
from ascend_lang.language.reduce_op import reduce_bitand as reduce_bitand
from ascend_lang.language.reduce_op import reduce_bitor as reduce_bitor
from ascend_lang.language.reduce_op import reduce_bitxor as reduce_bitxor
from ascend_lang.language.reduce_op import reduce_max as reduce_max
from ascend_lang.language.reduce_op import reduce_min as reduce_min
from ascend_lang.language.reduce_op import reduce_sum as reduce_sum
from ascend_lang.language.regions import Kernel as Kernel
from ascend_lang.language.regions import SimdVF as SimdVF
from ascend_lang.language.regions import SimtVF as SimtVF
from ascend_lang.language.regions import num_cores as num_cores
from ascend_lang.language.remote import Window as Window
from ascend_lang.language.remote import device_count as device_count
from ascend_lang.language.remote import device_index as device_index
from ascend_lang.language.remote import remote as remote
from ascend_lang.language.remote import signal as signal
from ascend_lang.language.remote import wait as wait
from ascend_lang.language.sort_op import histogram as histogram
from ascend_lang.language.sort_op import sort as sort
from ascend_lang.language.sort_op import topk as topk
from ascend_lang.language.sync import annotate_buffer_versions as annotate_buffer_versions
from ascend_lang.language.sync import annotate_manual_multi_buffer as annotate_manual_multi_buffer
from ascend_lang.language.sync import ascend_pipe_barrier as ascend_pipe_barrier
from ascend_lang.language.sync import ascend_set_flag as ascend_set_flag
from ascend_lang.language.sync import ascend_sync_inter_arrive as ascend_sync_inter_arrive
from ascend_lang.language.sync import ascend_sync_inter_wait as ascend_sync_inter_wait
from ascend_lang.language.sync import ascend_wait_flag as ascend_wait_flag
from ascend_lang.language.sync import set_atomic as set_atomic
from ascend_lang.language.sync import set_atomic_none as set_atomic_none
from ascend_lang.language.sync import sync_all as sync_all
from ascend_lang.language.tensors import constant as constant
from ascend_lang.language.tensors import make_tensor as make_tensor
from ascend_lang.language.threads import atomic_add as atomic_add
from ascend_lang.language.threads import atomic_max as atomic_max
from ascend_lang.language.threads import atomic_min as atomic_min
from ascend_lang.language.threads import get_thread_binding as get_thread_binding
from ascend_lang.language.threads import sync_threads as sync_threads
from ascend_lang.language.threads import thread_binding as thread_binding
from ascend_lang.language.threads import warp_reduce_bitand as warp_reduce_bitand
from ascend_lang.language.threads import warp_reduce_bitor as warp_reduce_bitor
from ascend_lang.language.threads import warp_reduce_bitxor as warp_reduce_bitxor
from ascend_lang.language.threads import warp_reduce_max as warp_reduce_max
from ascend_lang.language.threads import warp_reduce_min as warp_reduce_min
from ascend_lang.language.threads import warp_reduce_sum as warp_reduce_sum
from ascend_lang.language.warps import activemask as activemask
from ascend_lang.language.warps import ballot as ballot
from ascend_lang.language.warps import ballot_sync as ballot_sync
from ascend_lang.language.warps import shfl_down as shfl_down
from ascend_lang.language.warps import shfl_sync as shfl_sync
from ascend_lang.language.warps import shfl_up as shfl_up
from ascend_lang.language.warps import shfl_xor as shfl_xor
from ascend_lang.language.warps import sync_warp as sync_warp

def atan(x: Any) -> Value:
    """`atan` of any floats, on every unit. docs/accuracy.md has its error."""

def atan2(x1: Any, x2: Any) -> Value:
    """`atan2` of any floats, on every unit. docs/accuracy.md has its error."""

def ceil(x: Any) -> Value:
    """`ceil` of any floats, on every unit. docs/accuracy.md has its error."""

def copysign(x1: Any, x2: Any) -> Value:
    """`copysign` of any floats, on every unit. docs/accuracy.md has its error."""

def cos(x: Any) -> Value:
    """`cos` of any floats, on every unit. docs/accuracy.md has its error."""

def erf(x: Any) -> Value:
    """`erf` of any floats, on every unit. docs/accuracy.md has its error."""

def exp(x: Any) -> Value:
    """`exp` of any floats, on every unit. docs/accuracy.md has its error."""

def exp2(x: Any) -> Value:
    """`exp2` of any floats, on every unit. docs/accuracy.md has its error."""

def expm1(x: Any) -> Value:
    """`expm1` of any floats, on every unit. docs/accuracy.md has its error."""

def floor(x: Any) -> Value:
    """`floor` of any floats, on every unit. docs/accuracy.md has its error."""

def log(x: Any) -> Value:
    """`log` of any floats, on every unit. docs/accuracy.md has its error."""

def log10(x: Any) -> Value:
    """`log10` of any floats, on every unit. docs/accuracy.md has its error."""

def log1p(x: Any) -> Value:
    """`log1p` of any floats, on every unit. docs/accuracy.md has its error."""

def log2(x: Any) -> Value:
    """`log2` of any floats, on every unit. docs/accuracy.md has its error."""

def round(x: Any) -> Value:
    """`round` of any floats, on every unit. docs/accuracy.md has its error."""

def rsqrt(x: Any) -> Value:
    """`rsqrt` of any floats, on every unit. docs/accuracy.md has its error."""

def sigmoid(x: Any) -> Value:
    """`sigmoid` of any floats, on every unit. docs/accuracy.md has its error."""

def sin(x: Any) -> Value:
    """`sin` of any floats, on every unit. docs/accuracy.md has its error."""

def sqrt(x: Any) -> Value:
    """`sqrt` of any floats, on every unit. docs/accuracy.md has its error."""

def tan(x: Any) -> Value:
    """`tan` of any floats, on every unit. docs/accuracy.md has its error."""

def tanh(x: Any) -> Value:
    """`tanh` of any floats, on every unit. docs/accuracy.md has its error."""

def trunc(x: Any) -> Value:
    """`trunc` of any floats, on every unit. docs/accuracy.md has its error."""
