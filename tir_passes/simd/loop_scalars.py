"""What the scalar unit can compute in a loop of a vector function.

The vendor's compiler takes only address arithmetic there: `+`, `-`, `*`, shifts, integer casts and
plain reads of the UB. Everything else has to be computed before the loop, in vector registers, or
outside the function. See docs/simd.md.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, S32
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.buffers import is_memory
from ascend_lang.tir_passes.ir.calls import attribute
from ascend_lang.tir_passes.ir.ops import intrinsics
from ascend_lang.tir_passes.ir.ops.checks import checks_in, is_checked
from ascend_lang.tir_passes.ir.ops.maths import operands_of, operation_name
from ascend_lang.tir_passes.ir.ops.vector import lanes_of
from ascend_lang.tir_passes.ir.traverse import collect, variables
from ascend_lang.tir_passes.ir.values import constant, converted, element_type, known_int

GUARDS = (tirx.Select, tirx.And, tirx.Or)  # these may leave an operand unevaluated
DIVIDEND_BITS = 15  # so that the product with a reciprocal fits an int32
_WITH_REGISTER = {
    **{with_scalar: row for row, with_scalar in isa.SCALAR_FORMS.items()},
    isa.LEAKY_RELU: isa.PRELU,
    isa.AXPY: isa.MUL_ADD_DST,
    isa.COMPARES: isa.COMPARE,
    isa.DUPLICATE: isa.DUPLICATE,
}


class ScalarKind(IntEnum):
    """Where a scalar in a loop can be computed. Each kind is harder than the one before."""

    INVARIANT = 0  # before the outermost loop
    ADDRESS = 1  # in the loop, by address arithmetic
    VECTOR = 2  # in the loop, but only in a vector register
    OUTSIDE = 3  # only in scalar code outside the function, such as a guarded read


class LoopScalars:
    """Follows the loops and names of one vector function, in order, and classifies its scalars.

    `is_steady` tells the buffers and variables that could as well be read before the loops.
    """

    def __init__(self, is_steady: Callable[[ir.Var], bool] = lambda b: not is_memory(b)) -> None:
        self.depth = 0  # how many loops are open
        self._is_steady = is_steady
        self._kinds: dict[ir.Var, ScalarKind] = {}
        self._extents: dict[ir.Var, int | None] = {}

    @contextmanager
    def inside(self, counter: ir.Var, extent: ir.Expr) -> Iterator[None]:
        self._kinds[counter], self._extents[counter] = ScalarKind.ADDRESS, known_int(extent)
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    def define(self, name: ir.Var, value: ir.Expr) -> ScalarKind:
        self._kinds[name] = kind = self.kind(value)
        return kind

    def varies(self, scalar: ir.Expr) -> bool:
        return self.kind(scalar) is not ScalarKind.INVARIANT

    def is_legal(self, scalar: ir.Expr) -> bool:
        """Whether it can stay a scalar."""
        return self.kind(scalar) <= ScalarKind.ADDRESS

    def kind(self, scalar: ir.Expr) -> ScalarKind:
        if not self.depth or isinstance(scalar, tirx.IntImm | tirx.FloatImm):
            return ScalarKind.INVARIANT
        if isinstance(scalar, ir.Var):
            return self._kinds.get(scalar, ScalarKind.INVARIANT)
        if isinstance(scalar, ir.TensorLoad) or is_checked(scalar):
            return self._kind_of_read(scalar)
        if operation_name(scalar) is None:
            return ScalarKind.OUTSIDE
        operands = operands_of(scalar)
        hardest = max(map(self.kind, operands))
        if hardest is ScalarKind.INVARIANT:
            return hardest
        if self.is_address_step(scalar) or self.has_shift_form(scalar):
            return hardest
        if _guards_a_read(scalar):
            return ScalarKind.OUTSIDE
        return max(hardest, ScalarKind.VECTOR)

    def _kind_of_read(self, read: ir.Expr) -> ScalarKind:
        """Of a load, or of an index check. Neither may run where the program does not run it."""
        is_load = isinstance(read, ir.TensorLoad)
        hardest = max(map(self.kind, read.indices if is_load else read.args))
        if hardest > ScalarKind.ADDRESS:
            return ScalarKind.OUTSIDE
        return hardest if is_load and self._is_steady(read.source) else ScalarKind.ADDRESS

    def is_address_step(self, node: ir.Expr) -> bool:
        """Whether the outermost operation of `node` is address arithmetic as it stands."""
        element = element_type(node)
        if not element.is_integer:
            return False
        if isinstance(node, tirx.Cast):
            return not element_type(node.value).is_float
        if isinstance(node, tirx.LShift | tirx.RShift):  # any other count takes a comparison
            ends = self.extremes(node.b)
            return ends is not None and ends[0] >= 0 and ends[1] < element.bits
        return isinstance(node, tirx.Add | tirx.Sub | tirx.Mul)

    def has_shift_form(self, node: ir.Expr) -> bool:
        """Whether `node` is a quotient or remainder that products and shifts can compute."""
        divisor = divisor_of(node)
        if divisor is None or divisor.bit_count() == 1:
            return divisor is not None
        ends = self.extremes(node.a) if element_type(node) is S32 else None
        # Half the range is left spare, as simplifying a dividend may move it.
        return ends is not None and max(-ends[0], ends[1]) + divisor < 1 << DIVIDEND_BITS - 2

    def extremes(self, value: ir.Expr) -> tuple[int, int] | None:
        """The range of a function of nothing but counters whose loops have constant extents."""
        facts = Facts()
        for var in variables(value):
            if (extent := self._extents.get(var)) is None:
                return None
            facts = facts.with_range(var, extent)
        return facts.extremes(value)


def divisor_of(node: ir.Expr) -> int | None:
    """The positive constant `d` of `a // d`, `a % d`, or `a & (d - 1)` for a power of two."""
    if not isinstance(node, tirx.FloorDiv | tirx.FloorMod | tirx.BitwiseAnd):
        return None
    number, element = known_int(node.b), element_type(node)
    if number is None or not element.is_integer:
        return None
    if isinstance(node, tirx.BitwiseAnd):
        number = number + 1 if number >= 0 and (number + 1).bit_count() == 1 else 0
    return number if 0 < number <= element.highest else None


def _guards_a_read(node: ir.Expr) -> bool:
    """Whether computing all of its operands, as the vector unit does, could read out of bounds."""
    if not isinstance(node, GUARDS):
        return False
    guarded = [node.true_value, node.false_value] if isinstance(node, tirx.Select) else [node.b]
    loads = collect(guarded, ir.TensorLoad)
    return bool(checks_in(guarded)) or any(is_memory(load.source) for load in loads)


def with_register_operand(call: ir.Call) -> ir.Expr | None:
    """The same as a `T.simd` computation with a scalar operand, but with a register in its place.

    None if the chip has no such instruction.
    """
    instruction, args = intrinsics.instruction_of(call), list(call.args)
    (at,) = (number for number, arg in enumerate(args) if lanes_of(arg) == 1)
    element = element_type(args[0])
    if element.is_wide or element is BOOL or element.is_small:
        return None
    if instruction.form is isa.SHIFT_BY_SCALAR:
        if element.bytes < element_type(args[at]).bytes:
            return None
        args[at] = converted(args[at], element.signed)
    register = tirx.Broadcast(args[at], element.lanes)
    template = attribute(call, "template")
    if instruction is isa.ARANGE and element.is_integer:
        (lane,) = intrinsics.compute(isa.ARANGE, [element], [constant(0, element)], None, template)
        return tirx.Add(lane, register)
    if instruction not in _WITH_REGISTER:
        return None
    if len(args) == 1:
        return register
    args[at], results = register, [element_type(call)]
    options = {"accumulates": True} if attribute(call, "accumulates") else {}
    row = _WITH_REGISTER[instruction]
    return intrinsics.compute(row, results, args, call.span, template, **options)[0]
