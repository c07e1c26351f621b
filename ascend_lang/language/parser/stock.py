"""Translates a stock kernel, which is one written with TVM's own `T`, into the dialect.

Each tensor is staged whole in the UB of one core, and the body becomes one SIMD region.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import tvm
from tvm import ir, tirx

from ascend_lang.hardware.target import KIB, Memory, Target
from ascend_lang.language import loops, maths
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import Block, Builder, building, mistake
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import Value, cast, named, pow, scalar_dtype
from ascend_lang.language.copy_op import copy
from ascend_lang.language.memory import allocate
from ascend_lang.language.regions import Kernel, SimdVF
from ascend_lang.tir_passes.ir import buffers, regions
from ascend_lang.tir_passes.ir.ops.maths import PYTHON_OPERATORS
from ascend_lang.tir_passes.ir.signature import DIALECT
from ascend_lang.tir_passes.ir.traverse import collect, same, statements, uses, variables
from ascend_lang.tir_passes.ir.values import known_int

_HOW_TO_TILE = (
    "write it with `ascend_lang.language`, one tile at a time:",
    "    with T.Kernel(T.num_cores()) as core:",
    "        x = T.alloc_shared((tile, cols), dtype)",
    "        for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=2):",
    "            T.copy(X[t * tile, 0], x)",
    "            for i, j in T.Parallel(tile, cols): ...",
    "            T.copy(x, Y[t * tile, 0])",
)


def _divide(a: Value, b: Value) -> Value:
    return a / b if a.dtype.element.is_float else maths.truncdiv(a, b)


_NODES: dict[Any, Callable[..., Any]] = {
    **PYTHON_OPERATORS,
    tirx.Div: _divide,
    tirx.Mod: maths.truncmod,
    tirx.Max: maths.max,
    tirx.Min: maths.min,
}
_CALLS: dict[str, Callable[..., Any]] = {
    **maths.FUNCTIONS,
    "if_then_else": maths.if_then_else,
    "isnan": maths.isnan,
    "fabs": abs,
    "likely": lambda condition: condition,
    "nearbyint": maths.FUNCTIONS["round"],
    "pow": pow,
}


def from_stock(func: tirx.PrimFunc, target: Target) -> tirx.PrimFunc:
    with building() as builder:
        located = (stmt.span for stmt in reversed(collect(func.body, tirx.Stmt)))
        builder.span = span = next((span for span in located if span is not None), None)
        params = _StockTranslator(builder).kernel(_without_blocks(func), target)
        body = builder.blocks[0].build()
    name = func.attrs.get("global_symbol", "main")
    return tirx.PrimFunc(params, body, span=span).with_attr({"global_symbol": name, DIALECT: True})


def _without_blocks(func: tirx.PrimFunc) -> tirx.PrimFunc:
    if not func.attrs.get("s_tir", False):
        return func
    from tvm.s_tir import transform  # slow to import, and rarely needed

    steps = [
        transform.LowerInitBlock(),
        transform.ConvertBlocksToOpaque(),
        transform.LowerMatchBuffer(),
        transform.LowerOpaqueBlock(),
    ]
    return tvm.transform.Sequential(steps)(tvm.IRModule({"kernel": func}))["kernel"]


class _StockTranslator:
    """Walks stock TIR, and calls the dialect's own functions for each node."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.known: dict[ir.Var, Any] = {}  # the value or tile for each variable and buffer
        # TVM makes a variable of `row = i * 8`, which would hide that index from every analysis.
        self.constants: set[ir.Var] = set()

    def kernel(self, func: tirx.PrimFunc, target: Target) -> list[ir.Var]:
        used, self.constants = set(variables(func.body)), _assigned_once(func.body)
        tensors = [param for param in func.params if tirx.is_buffer_var(param)]
        staged = [tensor for tensor in tensors if tensor in used]
        _check_fit(staged, target)
        params = {param: self._parameter(param) for param in func.params}
        written = {store.buffer for store in collect(func.body, tirx.BufferStore)}
        with Kernel(1):
            for tensor in staged:
                tile = self._allocate(tensor, buffers.UB, f"{tensor.name}_ub")
                if not _is_only_overwritten(tensor, func.body):
                    copy(Tile.of(params[tensor]), tile)
            for alloc in collect(func.body, tirx.AllocBuffer):
                if not _is_scalar(alloc.buffer):
                    self._allocate(alloc.buffer, buffers.UB, alloc.buffer.name)
            with SimdVF():
                self._block(func.body)
            for tensor in (tensor for tensor in tensors if tensor in written):
                copy(self.known[tensor], Tile.of(params[tensor]))
        return list(params.values())

    def _parameter(self, param: ir.Var) -> ir.Var:
        if tirx.is_buffer_var(param):
            dtype, shape = str(scalar_dtype(param.dtype)), _shape(param)
            return buffers.new_buffer(param.name, shape, dtype, buffers.GM, self.builder.span)
        if not ir.is_prim_expr(param):
            raise mistake("unsupported", f"the parameter `{param.name}` is no buffer or number")
        scalar = ir.Var(param.name, str(scalar_dtype(param.ty.dtype)), self.builder.span)
        self.known[param] = Value(scalar)
        return scalar

    def _allocate(self, buffer: ir.Var, scope: str, name: str) -> Tile:
        self.known[buffer] = allocate(_shape(buffer), scalar_dtype(buffer.dtype), scope, name)
        return self.known[buffer]

    def _block(self, body: tirx.Stmt | None) -> None:
        outer = self.builder.span
        for stmt in statements(body):
            self.builder.span = outer if stmt.span is None else stmt.span
            self.builder.count_statement()
            self._statement(stmt)
        self.builder.span = outer

    def _statement(self, stmt: tirx.Stmt) -> None:
        if isinstance(stmt, tirx.BufferStore) and stmt.buffer in self.constants:
            self.known[stmt.buffer] = named(self._value(stmt.value), stmt.buffer.name)
        elif isinstance(stmt, tirx.BufferStore):
            self.known[stmt.buffer][self._indices(stmt)] = self._value(stmt.value)
        elif isinstance(stmt, tirx.For):
            self._loop(stmt)
        elif isinstance(stmt, tirx.IfThenElse):
            self._branch(stmt)
        elif isinstance(stmt, tirx.Bind):
            self.known[stmt.var] = named(self._value(stmt.value), stmt.var.name)
        elif isinstance(stmt, tirx.AllocBuffer):
            if _is_scalar(stmt.buffer) and stmt.buffer not in self.constants:
                self._allocate(stmt.buffer, buffers.VARIABLE, stmt.buffer.name)
        elif isinstance(stmt, tirx.Break | tirx.Continue):
            loops.emit_jump(type(stmt))
        elif isinstance(stmt, tirx.AttrStmt) and stmt.attr_key.startswith("pragma"):
            self._block(stmt.body)
        else:
            message = f"a stock TVMScript kernel cannot contain this {type(stmt).__name__}"
            raise mistake("unsupported", message, help="write it with `ascend_lang.language`")

    def _loop(self, stmt: tirx.For) -> None:
        start, extent = self._value(stmt.min), self._value(stmt.extent)
        step = None if stmt.step is None else self._value(stmt.step)
        loop = loops.serial(start, start + extent, step)
        if stmt.kind in (regions.SERIAL, regions.UNROLLED):
            loop = replace(loop, annotations={regions.TRY_PARALLEL: 1})
        else:
            loop = replace(loop, kind=regions.PARALLEL)
        with loop.entered([stmt.loop_var.name]) as index:
            self.known[stmt.loop_var] = cast(index, stmt.loop_var.ty.dtype)
            self._block(stmt.body)

    def _branch(self, stmt: tirx.IfThenElse) -> None:
        condition = arithmetic.truth(self._value(stmt.condition).expr)
        arms = Block("branch"), Block("branch")
        for arm, body in zip(arms, (stmt.then_case, stmt.else_case), strict=True):
            with self.builder.entered(arm):
                self._block(body)
        self.builder.blocks[-1].append_branch(condition, *arms, self.builder.span)

    def _indices(self, access: Any) -> tuple[Any, ...]:
        return tuple(map(self._value, access.indices)) or (0,)

    def _value(self, expr: ir.Expr) -> Any:
        dtype = scalar_dtype(expr.ty.dtype)
        if isinstance(expr, tirx.IntImm | tirx.FloatImm):
            return dtype(expr.value)
        if isinstance(expr, ir.Var) and expr in self.known:
            return self.known[expr]
        if isinstance(expr, ir.TensorLoad):
            source = self.known[expr.source]
            return source if expr.source in self.constants else source[self._indices(expr)]
        if type(expr) in _NODES:
            return dtype(_NODES[type(expr)](self._value(expr.a), self._value(expr.b)))
        if isinstance(expr, tirx.Cast):
            return dtype(self._value(expr.value))
        if isinstance(expr, tirx.Not | tirx.BitwiseNot):
            return ~self._value(expr.a)
        if isinstance(expr, tirx.Select):
            parts = (expr.condition, expr.true_value, expr.false_value)
            return maths.if_then_else(*map(self._value, parts))
        name = getattr(getattr(expr, "op", None), "name", "").rpartition(".")[2]
        if name == "reinterpret":
            return maths.reinterpret(self._value(expr.args[0]), dtype)
        if name not in _CALLS:
            raise mistake("unsupported", f"the SIMD unit cannot compute `{expr}`")
        return dtype(_CALLS[name](*map(self._value, expr.args)))


def _shape(buffer: ir.Var) -> list[int]:
    sizes = [known_int(size) for size in buffer.shape]
    if None in sizes or buffer.strides:
        message = f"`{buffer.name}` has a dynamic shape or strides, so it cannot be staged whole"
        raise mistake("unsupported", message, help="\n  ".join(_HOW_TO_TILE))
    return [int(size) for size in buffer.shape] or [1]


def _is_scalar(buffer: ir.Var) -> bool:
    return math.prod(_shape(buffer)) == 1 and len(buffer.shape) <= 1


def _assigned_once(body: tirx.Stmt) -> set[ir.Var]:
    """The scalars whose only store comes right after their declaration."""
    stores = Counter(store.buffer for store in collect(body, tirx.BufferStore))
    return {
        store.buffer
        for block in collect(body, tirx.SeqStmt)
        for alloc, store in pairwise(block.seq)
        if isinstance(alloc, tirx.AllocBuffer) and isinstance(store, tirx.BufferStore)
        if store.buffer.same_as(alloc.buffer) and _is_scalar(alloc.buffer)
        if stores[store.buffer] == 1 and not uses(store.value, store.buffer)
    }


def _check_fit(tensors: list[ir.Var], target: Target) -> None:
    room = target.memories[Memory.UB].usable_bytes()
    sizes = {t.name: math.prod(_shape(t)) * scalar_dtype(t.dtype).bytes for t in tensors}
    if sum(sizes.values()) > room:
        listed = ", ".join(f"`{name}` {size / KIB:g} KiB" for name, size in sizes.items())
        message = f"its buffers ({listed}) do not fit the UB's {room // KIB} KiB together"
        raise mistake("ub-overflow", message, help="\n  ".join(_HOW_TO_TILE))


def _is_only_overwritten(tensor: ir.Var, body: tirx.Stmt) -> bool:
    """Whether `tensor` is never read, and one plain nest of loops stores to all of it."""

    def covers(block: tirx.Stmt, extents: dict[ir.Var, ir.Expr]) -> bool:
        for stmt in statements(block):
            if isinstance(stmt, tirx.For) and known_int(stmt.min) == 0 and stmt.step is None:
                inner = {**extents, stmt.loop_var: stmt.extent}
                if known_int(stmt.extent) and covers(stmt.body, inner):
                    return True
            elif isinstance(stmt, tirx.BufferStore) and stmt.buffer.same_as(tensor):
                counters = dict.fromkeys(i for i in stmt.indices if isinstance(i, ir.Var))
                if same([extents.get(counter) for counter in counters], list(tensor.shape)):
                    return True
        return False

    is_read = any(load.source.same_as(tensor) for load in collect(body, ir.TensorLoad))
    return not is_read and not collect(body, (tirx.Break, tirx.Continue)) and covers(body, {})
