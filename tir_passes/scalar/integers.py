"""Scalar integer operators, from the language's meaning to C's."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import U16, U32, U64, ElementType
from ascend_lang.tir_passes.analysis.integers.affine import atom_of
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import Rewriter
from ascend_lang.tir_passes.ir import values
from ascend_lang.tir_passes.ir.buffers import element_offset
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.ops.maths import maths_name, operation_name
from ascend_lang.tir_passes.ir.traverse import Rule, annotated, collect
from ascend_lang.tir_passes.ir.values import constant, converted, element_type, known_int
from ascend_lang.tir_passes.numerics import ComputeUnit
from ascend_lang.tir_passes.numerics.outline import expand
from ascend_lang.tir_passes.options import Options

_ANY_UNIT = ComputeUnit("exact", frozenset())  # no definition on integers depends on the unit


def lower_integers(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: only operators whose result C++ defines, and defines as the language does.

    Signed overflow is undefined in C++, so what may wrap is computed unsigned. Floor division is
    C's division where the signs are known, and otherwise a call, as are `min` and `max`.
    """
    return _IntegerLowering(Facts.of_kernel(func)).run(func)


class _IntegerLowering(Rewriter):
    def rules(self) -> list[Rule]:
        return [
            (tirx.AllocBuffer, self._allocation),
            ((tirx.Add, tirx.Sub, tirx.Mul), self._arithmetic),
            ((tirx.FloorDiv, tirx.FloorMod), self._floor_division),
            ((tirx.LShift, tirx.RShift), self._shift),
            ((tirx.Max, tirx.Min), self._extreme),
            (ir.Call, self._call),
            ((ir.TensorLoad, tirx.BufferStore), self._access),
        ]

    def _access(self, node: ir.TensorLoad | tirx.BufferStore, mutator: Any) -> Any:
        """Sizes are printed as they are declared, so `n // 2` has to move into the last index."""
        buffer = node.source if isinstance(node, ir.TensorLoad) else node.buffer
        if len(node.indices) > 1 and _has_sizes_to_lower(buffer):
            indices = [0] * (len(node.indices) - 1) + [element_offset(buffer, node.indices)]
            if isinstance(node, ir.TensorLoad):
                node = tirx.BufferLoad(buffer, indices, node.span)
            else:
                node = tirx.BufferStore(buffer, node.value, indices, node.span)
        return mutator.default_mutate(node)

    def _allocation(self, stmt: tirx.AllocBuffer, mutator: Any) -> tirx.Stmt:
        if lowered.UB_ADDRESS not in stmt.annotations:
            return stmt
        address = mutator.mutate(values.as_index(stmt.annotations[lowered.UB_ADDRESS]))
        return annotated(stmt, {lowered.UB_ADDRESS: address})

    def _arithmetic(self, node: ir.Expr, mutator: Any) -> ir.Expr:
        element = element_type(node)
        if not element.is_integer:
            return mutator.default_mutate(node)
        if self._is_simplified_ceiling(node):
            return mutator.mutate(self.facts.simplify(node))
        a, b = mutator.mutate(node.a), mutator.mutate(node.b)
        if self._may_overflow(node, element):
            return _wrapping(type(node), a, b)
        return type(node)(a, b, node.span)

    def _is_simplified_ceiling(self, node: ir.Expr) -> bool:
        """Whether this is a `ceildiv` by a constant that needs no test for a remainder."""
        if not (values.ceiling_operands(node) and known_int(node.a.b)):
            return False
        return not self.facts.affine(node.b).terms.keys() <= self.facts.affine(node).terms.keys()

    def _may_overflow(self, node: ir.Expr, element: ElementType) -> bool:
        """C++ computes in `int` what is narrower, where only a product of uint16 can overflow."""
        if element.kind == "uint" or element.is_narrow:
            return element is U16 and isinstance(node, tirx.Mul)
        a, b = self.facts.exact(node.a), self.facts.exact(node.b)
        if not isinstance(node, tirx.Mul):
            return not self.facts.fits(a + b if isinstance(node, tirx.Add) else a - b, element)
        if a.known is not None or b.known is not None:
            return not self.facts.fits(a * b.constant if b.terms == {} else b * a.constant, element)
        return self.facts.atom_range(atom_of(node)) == element.limits

    def _floor_division(self, node: ir.Expr, mutator: Any) -> ir.Expr:
        a, b = mutator.mutate(node.a), mutator.mutate(node.b)
        is_positive = self.facts.is_non_negative(self.facts.exact(node.b) - 1)
        if is_positive and self.facts.is_non_negative(node.a):
            return (tirx.Div if isinstance(node, tirx.FloorDiv) else tirx.Mod)(a, b, node.span)
        return _expanded(node, a, b)

    def _shift(self, node: ir.Expr, mutator: Any) -> ir.Expr:
        a, b, element = mutator.mutate(node.a), mutator.mutate(node.b), element_type(node)
        is_left, (least, most) = isinstance(node, tirx.LShift), self.facts.extremes(node.b)
        if least < 0 or most >= element.bits:
            return lowered.helper_call(str(operation_name(node)), element.name, [a, b])
        if is_left and element.is_signed:  # a negative number may not be shifted left either
            room = element.limits[1] >> most
            if not self.facts.lies_within(self.facts.exact(node.a), 0, room):
                return _wrapping(tirx.LShift, a, b)
        return type(node)(a, b, node.span)

    def _extreme(self, node: ir.Expr, mutator: Any) -> ir.Expr:
        node = mutator.default_mutate(node)
        return _expanded(node, node.a, node.b)

    def _call(self, node: ir.Call, mutator: Any) -> ir.Expr:
        if maths_name(node) == "neg" and (element := element_type(node)).is_integer:
            return mutator.mutate(tirx.Sub(constant(0, element), node.args[0], node.span))
        node = mutator.default_mutate(node)
        is_function = op_name(node) == lowered.FUNCTION
        return lowered.with_function_body(node, _definition) if is_function else node


@memoised
def _has_sizes_to_lower(buffer: ir.Var) -> bool:
    sizes = list(buffer.strides) or list(buffer.shape)[1:]
    is_dense = not buffer.strides or known_int(buffer.strides[-1]) == 1
    return is_dense and bool(collect(sizes, (tirx.FloorDiv, tirx.FloorMod, tirx.Max, tirx.Min)))


def _wrapping(operator: Any, a: ir.Expr, b: ir.Expr) -> ir.Expr:
    """`a operator b` in unsigned arithmetic. A chain of them converts only at its ends."""
    element = element_type(a)
    unsigned = U64 if element.is_wide else U32

    def operand(value: ir.Expr) -> ir.Expr:
        if (number := known_int(value)) is not None:
            return constant(unsigned.wrap(number), unsigned)
        if isinstance(value, tirx.Cast) and element.bits == unsigned.bits:
            value = value.value if element_type(value.value) is unsigned else value
        return converted(value, unsigned)

    return tirx.Cast(element.name, operator(operand(a), operand(b)))


@memoised
def _definition(body: ir.Expr) -> ir.Expr:
    """Lower a definition from `numerics`, about whose operands nothing is known."""
    return _IntegerLowering(Facts()).run(body)


def _expanded(node: ir.Expr, *operands: ir.Expr) -> ir.Expr:
    return expand(str(operation_name(node)), operands, element_type(node), _ANY_UNIT, _definition)
