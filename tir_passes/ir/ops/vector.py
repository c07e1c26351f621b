"""Vector TIR: what a SIMD region holds between vectorisation and legalisation.

Values have types `dtype x lanes`, for any element type and 64, 128 or 256 lanes. Masks are
`bool x lanes`. Nothing here says how a value sits in registers, or which types the chip lacks.

Expressions are ordinary TIR on those types (arithmetic, comparisons, logic, `Select`, `Cast`,
`Broadcast`, `Ramp`, the maths calls), and the ops below. Arithmetic runs on every lane, and lanes
that a mask leaves out hold anything. Statements are `Bind`, serial `For`, `IfThenElse` on a
scalar, `Evaluate` of the ops below, and mutable registers: `register` buffers, allocated with
`AllocBuffer` and read and written at constant indices. A masked update is a `Select`.
"""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.tir_passes.ir import calls
from ascend_lang.tir_passes.ir.calls import Effect, Takes
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.values import element_type, tir_type

PREFIX = "vector."
REGISTER_SCOPE = "local.register"

# "max" and "min" keep NaN, "fmax" and "fmin" skip it.
LaneReduction = Literal["sum", "max", "min", "fmax", "fmin", "bitand", "bitor", "bitxor"]
AccessKind = Literal["load", "store", "all", "scalar_load", "scalar_store", "scalar_all"]
Offset: TypeAlias = ir.Expr | int  # elements into a UB buffer. Alignment is deduced from it
Mask: TypeAlias = ir.Expr | None  # None means every lane

STORES = ("store", "store_first", "scatter")
MEMORY_OPS = ("load", "gather", *STORES)

INDEPENDENT = "independent"  # annotates a loop whose iterations share no element of the UB
SITE = "site"  # an attribute of scatters: those with one site come from one parallel statement

_ADDRESS = (Takes.BUFFER, Takes.INDEX)
_DEFINITIONS: dict[str, tuple[Effect, tuple[Takes, ...]]] = {
    "all_lanes": (Effect.PURE, ()),
    "first_lanes": (Effect.PURE, (Takes.INDEX,)),
    "load": (Effect.READS, (*_ADDRESS, Takes.MASK)),
    "gather": (Effect.READS, (*_ADDRESS, Takes.VECTOR, Takes.MASK)),
    "store": (Effect.WRITES, (*_ADDRESS, Takes.ELEMENTS, Takes.MASK)),
    "store_first": (Effect.WRITES, (*_ADDRESS, Takes.ELEMENTS)),
    "scatter": (Effect.WRITES, (*_ADDRESS, Takes.VECTOR, Takes.ELEMENTS, Takes.MASK)),
    "barrier": (Effect.WRITES, ()),
    "check": (Effect.WRITES, (Takes.VECTOR, Takes.VECTOR, Takes.MASK)),
    "reduce": (Effect.PURE, ()),  # the operands of these three may have other lanes
    "broadcast_first": (Effect.PURE, ()),
    "spread": (Effect.PURE, ()),
    "scan": (Effect.PURE, (Takes.VECTOR,)),
    "shuffle": (Effect.PURE, (Takes.VECTOR, Takes.VECTOR)),
    "interleave": (Effect.PURE, (Takes.VECTOR, Takes.VECTOR)),
    "deinterleave": (Effect.PURE, (Takes.VECTOR, Takes.VECTOR)),
}
OPS = tuple(
    calls.define_op(PREFIX + name, effect, *operands)
    for name, (effect, operands) in _DEFINITIONS.items()
)
OPS_OF_T_SIMD = (PREFIX + "all_lanes", PREFIX + "barrier")  # these need no vectorisation


@dataclass(frozen=True)
class Pattern:
    """Lane i is the element at `(i // period) * pitch + (i % period) * step` from the offset.

    `period` is a power of two, or 0 for a single run. `Pattern()` is contiguous, `Pattern(0)` a
    broadcast, `Pattern(-1)` reversed, `Pattern(0, 32, 1)` is `j // 32`, `Pattern(1, 8, 0)` is
    `j % 8`, and `Pattern(1, 8, 40)` packs rows of 8 that lie 40 apart.
    """

    step: int = 1
    period: int = 0
    pitch: int = 0

    def element(self, lane: int) -> int:
        run, position = divmod(lane, self.period) if self.period else (0, lane)
        return run * self.pitch + position * self.step

    def moves_blocks(self, element: ElementType, lanes: int) -> bool:
        """Whether it is one register of whole 32-byte blocks, at even distances."""
        is_block = (lanes, self.step, self.period) == (element.lanes, 1, element.per_block)
        return is_block and self.pitch >= 0 and self.pitch % element.per_block == 0


CONTIGUOUS = Pattern()
BROADCAST = Pattern(step=0)


def vector_type(dtype: object, lanes: int) -> str:
    return tir_type(f"{dtype}x{lanes}")


@memoised
def lanes_of(value: ir.Expr) -> int:
    return int(value.ty.dtype.lanes)


def op_name(node: object) -> str | None:
    """`"load"` for a call of `load`, and so on; `None` for anything that is no vector op."""
    name = calls.op_name(node) if type(node) is ir.Call else None
    return name.removeprefix(PREFIX) if name and name.startswith(PREFIX) else None


def pattern_of(access: ir.Call) -> Pattern:
    return Pattern(*(calls.attribute(access, key) for key in ("step", "period", "pitch")))


def register(name: str, dtype: object, lanes: int, count: int = 1) -> ir.Var:
    """A buffer of `count` mutable registers."""
    ty = vector_type(dtype, lanes)
    return tirx.decl_buffer((count,), ty, name=name, scope=REGISTER_SCOPE, layout=None)


def _call(
    name: str, ty: object, args: list[ir.Expr | int], span: ir.Span | None = None, **attrs: Any
) -> ir.Call:
    operands = [tirx.IntImm("int32", arg) if isinstance(arg, int) else arg for arg in args]
    return calls.call(PREFIX + name, str(getattr(ty, "dtype", ty)), operands, span, **attrs)


def _mask(mask: Mask, lanes: int) -> ir.Expr:
    return all_lanes(lanes) if mask is None else mask


def all_lanes(lanes: int) -> ir.Call:
    return _call("all_lanes", vector_type("bool", lanes), [])


def first_lanes(count: ir.Expr | int, lanes: int) -> ir.Call:
    """The mask of lanes below the scalar `count`, which may be negative or exceed `lanes`.

    A count of `extent - counter * lanes`, for the innermost loop's counter, costs least.
    """
    return _call("first_lanes", vector_type("bool", lanes), [count])


def load(
    buffer: ir.Var,
    offset: Offset,
    lanes: int,
    mask: Mask = None,
    pattern: Pattern = CONTIGUOUS,
    span: ir.Span | None = None,
) -> ir.Call:
    """Lanes outside `mask` hold anything, and may lie outside the buffer. Lane 0 may not."""
    ty = vector_type(buffer.dtype, lanes)
    return _call("load", ty, [buffer, offset, _mask(mask, lanes)], span, **vars(pattern))


def gather(
    buffer: ir.Var, offset: Offset, indices: ir.Expr, mask: Mask, span: ir.Span | None = None
) -> ir.Call:
    """Lane i is `buffer[offset + indices[i]]`. The indices have any integer type.

    In an active lane, neither the offset nor the index is negative. So it is for `scatter` too.
    """
    lanes = lanes_of(indices)
    args = [buffer, offset, indices, _mask(mask, lanes)]
    return _call("gather", vector_type(buffer.dtype, lanes), args, span)


def store(
    buffer: ir.Var,
    offset: Offset,
    value: ir.Expr,
    mask: Mask = None,
    pattern: Pattern = CONTIGUOUS,
    span: ir.Span | None = None,
) -> tirx.Stmt:
    """Write the lanes in `mask`. The value has the buffer's element type."""
    args = [buffer, offset, value, _mask(mask, lanes_of(value))]
    return tirx.Evaluate(_call("store", "void", args, span, **vars(pattern)), span)


def store_first(
    buffer: ir.Var, offset: Offset, value: ir.Expr, span: ir.Span | None = None
) -> tirx.Stmt:
    """Write lane 0 alone, at any offset."""
    return tirx.Evaluate(_call("store_first", "void", [buffer, offset, value], span), span)


def scatter(
    buffer: ir.Var,
    offset: Offset,
    indices: ir.Expr,
    value: ir.Expr,
    mask: Mask = None,
    span: ir.Span | None = None,
) -> tirx.Stmt:
    """Write lane i to `buffer[offset + indices[i]]`. Active lanes need distinct indices."""
    args = [buffer, offset, indices, value, _mask(mask, lanes_of(value))]
    return tirx.Evaluate(_call("scatter", "void", args, span), span)


def barrier(earlier: AccessKind, later: AccessKind, span: ir.Span | None = None) -> tirx.Stmt:
    """Hold `later` UB accesses until the `earlier` ones are done."""
    return tirx.Evaluate(_call("barrier", "void", [], span, earlier=earlier, later=later), span)


def check(
    indices: ir.Expr, sizes: ir.Expr, mask: Mask, name: str, axis: int, span: ir.Span | None
) -> tirx.Stmt:
    """Have the emulator report an active lane whose index is negative, or not below its size."""
    args = [indices, sizes, _mask(mask, lanes_of(indices))]
    return tirx.Evaluate(_call("check", "void", args, span, subject=name, axis=axis), span)


def reduce(
    kind: LaneReduction,
    value: ir.Expr,
    mask: Mask = None,
    group: int | None = None,
    span: ir.Span | None = None,
    lanes: int | None = None,
) -> ir.Call:
    """Lane g combines the active lanes of the g-th run of `group` lanes; the rest hold anything.

    `group` is a power of two, by default all lanes. A whole register or a 32-byte block takes one
    instruction. A run with no active lane gives the identity. Integer sums wrap.
    The result may have fewer `lanes` than `value`.
    """
    own = lanes_of(value)
    ty = vector_type(element_type(value).name, lanes or own)
    return _call("reduce", ty, [value, _mask(mask, own)], span, kind=kind, group=group or own)


def scan(
    kind: LaneReduction, value: ir.Expr, carry: ir.Expr | None, group: int, length: int
) -> ir.Call:
    """Running totals within each run of `group` lanes, of which only the first `length` matter.

    Each run goes on from the last lane of the same run of `carry`, if there is one.
    """
    args = [value] if carry is None else [value, carry]
    return _call("scan", value.ty, args, kind=kind, group=group, length=length)


def broadcast_first(value: ir.Expr, lanes: int) -> ir.Call:
    """Lane 0 in every lane. This is also how a value passes to a loop with other `lanes`."""
    return _call("broadcast_first", vector_type(element_type(value).name, lanes), [value])


def spread(value: ir.Expr, width: int, lanes: int) -> ir.Call:
    """Lane i of `lanes` is `value[i // width]`: a value of each row, in all that row's lanes."""
    return _call("spread", vector_type(element_type(value).name, lanes), [value], width=width)


def shuffle(value: ir.Expr, indices: ir.Expr) -> ir.Call:
    """Lane i is `value[indices[i] mod lanes]`. Cheapest when the value fits one register."""
    return _call("shuffle", value.ty, [value, indices])


def interleave(a: ir.Expr, b: ir.Expr, half: int) -> ir.Call:
    """Half 0 or 1 of a[0], b[0], a[1], b[1], ... Both halves together take one instruction."""
    return _call("interleave", a.ty, [a, b], half=half)


def deinterleave(a: ir.Expr, b: ir.Expr, parity: int) -> ir.Call:
    """The even (0) or odd (1) lanes of a, then those of b. Both take one instruction."""
    return _call("deinterleave", a.ty, [a, b], parity=parity)
