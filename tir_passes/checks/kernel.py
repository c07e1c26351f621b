"""Refuses kernels whose mistakes show only once they are parsed in full."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.integers.tabulate import tabulate
from ascend_lang.tir_passes.ir.buffers import FRAGMENT, GM, LOCAL, is_cube_tile, scope_of
from ascend_lang.tir_passes.ir.calls import op_name, reads_state
from ascend_lang.tir_passes.ir.fractals import out_of_reach
from ascend_lang.tir_passes.ir.ops import cube, notes
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT, block_loop, is_region
from ascend_lang.tir_passes.ir.signature import NUM_CORES, SUB_BLOCK, dynamic_sizes, is_size
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import bodies, collect, statements, variables, visit
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.options import Options

# While each counter appears once, an index made of these has its extremes at the ends of the loops.
_MONOTONIC = (ir.Var, tirx.IntImm, tirx.Add, tirx.Sub, tirx.Mul, tirx.FloorDiv)
_MOST_COUNTERS = 12  # in an index that is checked here; n counters have 2**n combinations of ends


def check_kernel(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Check names, what each region may touch, and indices that are sure to leave their buffer."""
    blocks = block_loop(func)
    if reads_state(blocks.extent):
        message = "the number of blocks may use only scalar parameters and sizes"
        hint = "launch T.num_cores() blocks, and loop over the tiles with T.Persistent"
        raise error_at(blocks, "unsupported", message, help=hint)
    _KernelChecker([*func.params, *dynamic_sizes(func), NUM_CORES, SUB_BLOCK]).block(func.body)
    return func


class _KernelChecker:
    def __init__(self, parameters: list[ir.Var]) -> None:
        # What is in scope, in the order of definition, and whether it was defined in a region.
        self.defined = dict.fromkeys(parameters, False)
        self.extents: dict[ir.Var, int] = {}  # of loops whose every iteration is sure to run
        self.region: str | None = None
        self.stmt: Any = None

    def block(self, body: tirx.Stmt | None, guarded: bool = False) -> None:
        in_scope, extents = len(self.defined), self.extents
        self.extents = {} if guarded else dict(extents)
        for stmt in statements(body):
            self.stmt = stmt
            self._statement(stmt)
        self.extents = extents
        while len(self.defined) > in_scope:
            self.defined.popitem()

    def _statement(self, stmt: tirx.Stmt) -> None:
        if isinstance(stmt, tirx.For):
            self._loop(stmt)
        elif isinstance(stmt, tirx.While) and self.region == SIMD:
            hint = "use a `for` loop with a bound, and `break`"
            raise error_at(stmt, "unsupported", "T.SimdVF has no `while` loop", help=hint)
        elif isinstance(stmt, tirx.While | tirx.IfThenElse):
            self._uses(stmt.condition)
            for body in bodies(stmt):
                self.block(body, guarded=True)
        elif is_region(stmt):
            self.region = stmt.attr_key
            self.block(stmt.body)
            self.region = None
        elif isinstance(stmt, tirx.AllocBuffer | tirx.DeclBuffer):
            self._define(stmt.buffer)
        elif isinstance(stmt, tirx.Bind):
            self._uses(stmt.value)
            self._define(stmt.var)
        else:
            self._uses(stmt)

    def _loop(self, loop: tirx.For) -> None:
        self._uses(loop.extent)
        self._define(loop.loop_var)
        count = known_int(loop.extent)
        if count and not collect(loop.body, (tirx.Break, tirx.Continue)):
            self.extents[loop.loop_var] = count
        self.block(loop.body, guarded=count is not None and count <= 0)
        self.extents.pop(loop.loop_var, None)
        del self.defined[loop.loop_var]

    def _define(self, var: ir.Var) -> None:
        self.defined[var] = self.region is not None

    def _uses(self, node: Any) -> None:
        visit(
            node,
            (ir.Var, self._variable),
            ((ir.TensorLoad, tirx.BufferStore), self._element),
            (ir.TensorRegion, self._slice),
            ((tirx.Select, tirx.And, tirx.Or), self._choice),
        )

    def _variable(self, var: ir.Var, visitor: Any) -> None:
        if is_cube_tile(var) and op_name(self.stmt) not in (*cube.OPS, *notes.HINTS):
            raise out_of_reach(var, self.stmt)
        if var not in self.defined:
            if var.span is None or is_size(var):
                message = f"the size `{var.name}` is in no tensor's shape, so it has no value"
                hint = f"make it a scalar parameter, as in `{var.name}: T.int32`"
                raise error_at(self.stmt, "unknown-name", message, help=hint)
            message = f"`{var.name}` is used outside the loop, branch or region that defines it"
            hint = "keep it in a T.alloc_shared tile that is allocated further out"
            raise error_at(self.stmt, "rebinding", message, help=hint)

    def _choice(self, node: ir.Expr, visitor: Any) -> None:
        """An operand of `Select`, `and` or `or` is not sure to be evaluated."""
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
            hint = "use T.alloc_shared, or give T.Kernel `threads`"
            raise error_at(self.stmt, "misplaced", message, help=hint)
        if scope == LOCAL and self.region and not self.defined[buffer]:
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
            size = known_int(extent)
            if not size or (reached := self._extremes(index)) is None:
                continue
            lowest, highest = reached
            if lowest < 0 or highest >= size:
                message = (
                    f"`{index}` reaches {lowest if lowest < 0 else highest} on axis {axis} "
                    f"of `{buffer.name}`, which has {size} elements"
                )
                hint = "shorten the loop, or guard the access with an `if`"
                raise error_at(self.stmt, "out-of-range", message, help=hint)

    def _extremes(self, index: ir.Expr) -> tuple[int, int] | None:
        """The lowest and highest value of an index, if some iteration is sure to give each.

        `Facts` gives bounds, which need not be reached. So this evaluates the index.
        """
        if isinstance(index, ir.Var):
            return (0, self.extents[index] - 1) if index in self.extents else None
        counters = variables(index) if self.extents else []
        if not 0 < len(counters) <= _MOST_COUNTERS or not all(v in self.extents for v in counters):
            return None
        nodes = collect(index, ir.Expr)
        is_repeated = sum(isinstance(node, ir.Var) for node in nodes) > len(counters)
        if is_repeated or not all(isinstance(node, _MONOTONIC) for node in nodes):
            return None
        ends = np.ix_(*([0, self.extents[counter] - 1] for counter in counters))
        values = tabulate(index, dict(zip(counters, ends, strict=True)))
        return None if values is None else (int(values.min()), int(values.max()))
