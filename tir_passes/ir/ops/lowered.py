"""The operators of lowered TIR, which the templates print without deciding anything.

After the last pass, TIR's own scalar operators mean what they do in C.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BF16, F16, F32, S8, S16, S32, ElementType
from ascend_lang.tir_passes.ir.calls import (
    Effect,
    Takes,
    attribute,
    call,
    call_stmt,
    define_op,
    op_name,
)
from ascend_lang.tir_passes.ir.traverse import statements
from ascend_lang.tir_passes.ir.values import as_index, converted, known_int

API = define_op("api", Effect.WRITES)
STRUCT = define_op("struct", Effect.PURE)
SYMBOL = define_op("symbol", Effect.PURE)
POINTER = define_op("pointer", Effect.PURE, Takes.BUFFER, Takes.INDEX)
TENSOR = define_op("tensor", Effect.PURE, Takes.BUFFER, Takes.INDEX)
REFERENCE = define_op("reference", Effect.PURE)
HELPER = define_op("helper", Effect.WRITES)
FUNCTION = define_op("function", Effect.PURE)
CONSTEXPR = define_op("constexpr", Effect.WRITES)
OPS = (API, STRUCT, SYMBOL, POINTER, TENSOR, REFERENCE, HELPER, FUNCTION, CONSTEXPR)

# Calls of the vendor's that a user may make, and that passes must recognise.
ATOMIC_SWITCHES = {"add": "SetAtomicAdd", "max": "SetAtomicMax", "min": "SetAtomicMin"}
ATOMIC_OFF = "DisableDmaAtomic"
ATOMIC_TYPES = (S8, S16, S32, F16, BF16, F32)
ALL_CORES_BARRIER = "SyncAll"
CORE_ARRIVES, CORE_WAITS = "CrossCoreSetFlag", "CrossCoreWaitFlag"
ALL_CORES_MODE, PAIR_MODE = (
    "0",
    "4",
)  # of those two: all cores of a kind, or a cube and a vector core
HF32_SWITCH = "SetHF32Mode"

# What `templates/ascendc/cube.j2` defines.
MMAD_PARAMS, FIXPIPE_PARAMS, TO_UB = "AlMmadParams", "AlFixpipeParams", "AlRowsToUb"

# Calls that scalar code makes, but that run on the vector pipe.
SORT_RUNS, MERGE_RUNS = VECTOR_PIPE_CALLS = "Sort32", "MrgSort"

# Macros of ours that stand for a few of the vendor's calls. `templates/ascendc/` defines them.
ASSERT_MACRO = "ASCEND_LANG_ASSERT"
SIGNAL_MACRO, WAIT_MACRO = "ASCEND_LANG_SIGNAL", "ASCEND_LANG_WAIT"
PRINT_MACRO, SHOW_MACRO = "ASCEND_LANG_PRINT", "ASCEND_LANG_SHOW"
CHECK_LANES_MACRO = "ASCEND_LANG_CHECK_LANES"
FOR_CHECKS = "ascend.for_checks"  # an `AttrStmt` key
UB_ADDRESS = "ub_address"  # annotates the `AllocBuffer` of a UB buffer: an expression, in bytes
UB_BYTES = "ub_bytes"  # an attribute of the function
C_TYPE = "c_type"  # annotates the `AllocBuffer` of a variable that is not of its element's type
COUNTER_TYPE = "counter_type"  # annotates a loop whose counter is not an int32_t


def _operand(value: Any) -> ir.Expr:
    """Python's bools, integers and strings become literals."""
    if isinstance(value, bool):
        return tirx.IntImm("bool", int(value))
    return ir.StringImm(value) if isinstance(value, str) else as_index(value)


def api_call(
    name: str,
    template_args: Sequence[str] = (),
    args: Sequence[Any] = (),
    dtype: str = "void",
    span: ir.Span | None = None,
) -> ir.Call:
    """`name<template_args>(args)`: a call of the vendor's API, inside namespace `AscendC`."""
    return call(API, dtype, map(_operand, args), span, name=name, template=list(template_args))


def called(stmt: tirx.Stmt) -> str | None:
    """The name of the vendor's function, or of our helper, that a statement calls."""
    return attribute(stmt.value, "name") if op_name(stmt) in (API, HELPER) else None


def api_stmt(
    name: str,
    template_args: Sequence[str] = (),
    args: Sequence[Any] = (),
    span: ir.Span | None = None,
) -> tirx.Stmt:
    return tirx.Evaluate(api_call(name, template_args, args, span=span), span)


def print_function(in_threads: bool) -> str:
    """In a thread, a bare `printf` would also find the scalar unit's, in `AscendC`."""
    return "Simt::printf" if in_threads else "printf"


def assertion(holds: ir.Expr, message: str, in_threads: bool, span: ir.Span | None) -> tirx.Stmt:
    """Stops the kernel unless `holds`, in a Release build too."""
    report = symbol(print_function(in_threads), "handle")
    trap = symbol("__trap" if in_threads else "Trap", "handle")
    return api_stmt(ASSERT_MACRO, (), [report, trap, message, holds], span)


def struct(c_type: str, fields: Sequence[Any]) -> ir.Call:
    """`c_type{fields}`. Braces forbid narrowing, so cast what is not a literal to its field."""
    return call(STRUCT, "handle", map(_operand, fields), None, c_type=c_type)


def field(value: ir.Expr, element: ElementType) -> int | ir.Expr:
    """A value for a field of type `element`. Braces take a literal that fits as it is."""
    constant = known_int(value)
    return constant if constant is not None and abs(constant) < 2**31 else converted(value, element)


def symbol(text: str, dtype: str = "int32") -> ir.Call:
    """A name of the vendor's, such as `threadIdx.x` or an enumerator. Never the user's text."""
    return call(SYMBOL, dtype, [], None, text=text)


def only_for_checks(body: tirx.Stmt) -> tirx.Stmt:
    """Simple statements that the emulator runs for its checks, and a device leaves out."""
    return tirx.AttrStmt(0, FOR_CHECKS, as_index(1), body, statements(body)[-1].span)


def thread_number() -> ir.Call:
    return symbol("threadIdx.x", "uint32")


def pointer(buffer: ir.Var, offset: int | ir.Expr = 0, c_type: str | None = None) -> ir.Call:
    """The address `offset` elements into `buffer`, optionally cast to point at `c_type`."""
    return call(POINTER, "handle", [buffer, as_index(offset)], None, c_type=c_type or "")


def tensor(buffer: ir.Var, offset: int | ir.Expr = 0, c_type: str = "") -> ir.Call:
    """`buffer[offset]` as a `LocalTensor` or `GlobalTensor`, outside any region."""
    return call(TENSOR, "handle", [buffer, as_index(offset)], None, c_type=c_type)


def reference(value: ir.Expr, c_type: str) -> ir.Call:
    """`(c_type&)value`: a register under another element type."""
    return call(REFERENCE, str(value.ty.dtype), [value], None, c_type=c_type)


def constexpr_stmt(c_type: str, name: str, fields: Sequence[str]) -> tirx.Stmt:
    """`static constexpr c_type name = {fields};`, for use as a template argument."""
    return call_stmt(CONSTEXPR, [], None, c_type=c_type, name=name, fields=list(fields))


def helper_call(name: str, dtype: str, args: Sequence[Any], span: ir.Span | None = None) -> ir.Call:
    """A call of the function that `templates/ascendc/helpers/<name>.j2` adds to the file."""
    return call(HELPER, dtype, map(_operand, args), span, name=name)


def function_call(
    name: str, parameters: Sequence[ir.Var], body: ir.Expr, args: Sequence[ir.Expr]
) -> ir.Call:
    """A call of a function that returns `body`, whose outer `Let`s become local constants.

    The file defines the function once for each name, list of types and kind of region.
    """
    definition = {"name": name, "parameters": list(parameters), "body": body}
    return call(FUNCTION, str(body.ty.dtype), args, None, **definition)


def with_function_body(node: ir.Call, change: Callable[[ir.Expr], ir.Expr]) -> ir.Call:
    """Traversals do not enter the body of a `function_call`. This applies `change` to it."""
    name, parameters, body = (attribute(node, key) for key in ("name", "parameters", "body"))
    return function_call(name, parameters, change(body), list(node.args))
