"""Refuses kernels whose mistakes show only once they are parsed in full."""

from collections.abc import Sequence
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.integers.affine import limits_of
from ascend_lang.tir_passes.ir.buffers import FRAGMENT, GM, LOCAL, scope_of
from ascend_lang.tir_passes.ir.calls import reads_state
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT, block_loop, is_region
from ascend_lang.tir_passes.ir.signature import dynamic_sizes, is_size
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, statements, visit
from ascend_lang.tir_passes.ir.values import element_type, known_int
from ascend_lang.tir_passes.options import Options

Reach = tuple[int, int, frozenset[ir.Var]]  # lowest and highest value, and the counters used


def check_kernel(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Check names, what each region may touch, and indices that are sure to leave their buffer."""
    blocks = block_loop(func)
    if reads_state(blocks.extent):
        message = "the number of blocks may use only scalar parameters and sizes"
        raise error_at(blocks, "unsupported", message)
    _Checker({*func.params, *dynamic_sizes(func)}).block(func.body)
    return func


class _Checker:
    def __init__(self, defined: set[ir.Var]) -> None:
        self.defined = defined
        self.extents: dict[ir.Var, int] = {}  # of loops whose every iteration is sure to run
        self.region: str | None = None
        self.outside_region: set[ir.Var] = set()  # what was defined when the region began
        self.stmt: Any = None

    def block(self, body: tirx.Stmt | None, guarded: bool = False) -> None:
        outer = self.defined, self.extents
        self.defined, self.extents = set(self.defined), {} if guarded else dict(self.extents)
        for stmt in statements(body):
            self.stmt = stmt
            self._statement(stmt)
        self.defined, self.extents = outer

    def _statement(self, stmt: tirx.Stmt) -> None:
        if isinstance(stmt, tirx.For):
            self._uses(stmt.extent)
            self.defined.add(stmt.loop_var)
            count = known_int(stmt.extent)
            if count and not collect(stmt.body, (tirx.Break, tirx.Continue)):
                self.extents[stmt.loop_var] = count
            self.block(stmt.body, guarded=count == 0)
            self.defined.remove(stmt.loop_var)
        elif isinstance(stmt, tirx.IfThenElse):
            self._uses(stmt.condition)
            self.block(stmt.then_case, guarded=True)
            self.block(stmt.else_case, guarded=True)
        elif isinstance(stmt, tirx.While):
            if self.region == SIMD:
                hint = "use a `for` loop with a bound, and `break`"
                raise error_at(stmt, "unsupported", "T.SimdVF has no `while` loop", help=hint)
            self._uses(stmt.condition)
            self.block(stmt.body, guarded=True)
        elif isinstance(stmt, tirx.AttrStmt):
            outer, self.region = self.region, stmt.attr_key if is_region(stmt) else self.region
            if is_region(stmt):
                self.outside_region = self.defined
            self.block(stmt.body)
            self.region = outer
        elif isinstance(stmt, tirx.AllocBuffer | tirx.DeclBuffer):
            self.defined.add(stmt.buffer)
        elif isinstance(stmt, tirx.Bind):
            self._uses(stmt.value)
            self.defined.add(stmt.var)
        else:
            self._uses(stmt)

    def _uses(self, node: Any) -> None:
        visit(
            node,
            (ir.Var, self._variable),
            ((ir.TensorLoad, tirx.BufferStore), self._element),
            (ir.TensorRegion, self._slice),
            ((tirx.Select, tirx.And, tirx.Or), self._choice),
        )

    def _variable(self, var: ir.Var, visitor: Any) -> None:
        if var not in self.defined:
            if var.span is None or is_size(var):
                message = f"the size `{var.name}` is in no tensor's shape, so it has no value"
                raise error_at(self.stmt, "unknown-name", message, help="make it a parameter")
            message = f"`{var.name}` is used outside the loop, branch or region that defines it"
            hint = "keep it in a UB buffer or a T.alloc_var that is declared further out"
            raise error_at(self.stmt, "rebinding", message, help=hint)

    def _choice(self, node: ir.Expr, visitor: Any) -> None:
        outer, self.extents = self.extents, {}
        visitor.default_visit(node)
        self.extents = outer

    def _element(self, node: Any, visitor: Any) -> None:
        buffer = node.source if isinstance(node, ir.TensorLoad) else node.buffer
        self._variable(buffer, visitor)
        scope = scope_of(buffer)
        if scope == GM and self.region == SIMD:
            message = f"`{buffer.name}` is in GM, which T.SimdVF cannot reach"
            hint = "T.copy it to or from a T.alloc_shared tile, or use T.SimtVF"
            raise error_at(self.stmt, "misplaced", message, help=hint)
        if scope == FRAGMENT and self.region != SIMT:
            message = f"the fragment `{buffer.name}` can only be used inside T.SimtVF"
            raise error_at(self.stmt, "misplaced", message, help="use T.alloc_shared")
        if scope == LOCAL and self.region and buffer in self.outside_region:
            message = f"`{buffer.name}` is from outside this region, so its index must be constant"
            raise error_at(self.stmt, "misplaced", message, help="use T.alloc_shared")
        self._within(buffer, node.indices)
        visitor.default_visit(node)

    def _slice(self, node: ir.TensorRegion, visitor: Any) -> None:
        self._variable(node.source, visitor)
        if scope_of(node.source) != GM and all(known_int(r.extent) for r in node.region):
            self._within(node.source, [axis.min for axis in node.region])
            self._within(node.source, [axis.min + (axis.extent - 1) for axis in node.region])
        visitor.default_visit(node)

    def _within(self, buffer: ir.Var, indices: Sequence[ir.Expr]) -> None:
        for axis, (index, extent) in enumerate(zip(indices, buffer.shape, strict=True)):
            reach, size = self._reach(index), known_int(extent)
            if reach and reach[2] and size and (reach[0] < 0 or reach[1] >= size):
                message = (
                    f"`{index}` reaches {reach[0] if reach[0] < 0 else reach[1]} on axis {axis} "
                    f"of `{buffer.name}`, which has {size} elements"
                )
                hint = "shorten the loop, or guard the access with an `if`"
                raise error_at(self.stmt, "out-of-range", message, help=hint)

    def _reach(self, index: ir.Expr) -> Reach | None:
        """The extremes of an index, but only if some iteration is sure to hit each."""
        if (value := known_int(index)) is not None:
            return value, value, frozenset()
        if isinstance(index, ir.Var):
            count = self.extents.get(index)
            return (0, count - 1, frozenset([index])) if count else None
        if not isinstance(index, tirx.Add | tirx.Sub | tirx.Mul | tirx.FloorDiv):
            return None
        a, b = self._reach(index.a), self._reach(index.b)
        if a is None or b is None or a[2] & b[2]:
            return None
        if isinstance(index, tirx.FloorDiv) and b[0] <= 0:
            return None
        apply = _OPERATORS[type(index)]
        corners = [apply(x, y) for x in a[:2] for y in b[:2]]
        lowest, highest = limits_of(element_type(index))
        may_wrap = min(corners) < lowest or max(corners) > highest
        return None if may_wrap else (min(corners), max(corners), a[2] | b[2])


_OPERATORS = {
    tirx.Add: int.__add__,
    tirx.Sub: int.__sub__,
    tirx.Mul: int.__mul__,
    tirx.FloorDiv: int.__floordiv__,
}
