"""Selects instructions for vector TIR expressions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tvm import ir, tirx

from ascend_lang.errors import CompilerBug
from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, S32, U8, U32, UNSIGNED_OF_BYTES
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import intrinsics as intrinsic_ops
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.maths import operands_of, operation_name
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.values import as_index, converted, element_type, known_int
from ascend_lang.tir_passes.simd.allocate.program import MAX_HARDWARE_TRIPS
from ascend_lang.tir_passes.simd.loop_scalars import with_register_operand
from ascend_lang.tir_passes.simd.select import across, indexed, intrinsics, loads, scans, vectors
from ascend_lang.tir_passes.simd.select.addresses import Address
from ascend_lang.tir_passes.simd.select.arithmetic import compute
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder
from ascend_lang.tir_passes.simd.select.masks import LaneMask, PrefixMask, full_mask
from ascend_lang.tir_passes.simd.select.mutables import RegisterVariables, name_registers
from ascend_lang.tir_passes.simd.select.values import Value, convert, uniform
from ascend_lang.tir_passes.simd.select.wide import WORD, WideVector

_UNITS = {unit.c_name: unit for unit in UNSIGNED_OF_BYTES.values()}


class ExpressionSelector:
    def __init__(self, code: MachineBuilder) -> None:
        self.code = code
        self.bound: dict[ir.Var, Value] = {}
        self.mutables = RegisterVariables(code)

    def value(self, node: ir.Expr, lanes: int | None = None) -> Value:
        """The value of a vector expression, or of a scalar one in each of `lanes` lanes."""
        if vector.lanes_of(node) > 1:
            lanes = vector.lanes_of(node)
        elif lanes is None:
            raise CompilerBug(f"a scalar stands where a vector should: {node}")
        elif _suits_scalar_unit(node) and self.code.scalars.is_legal(node):
            return self._broadcast(node, lanes)
        if name := operation_name(node):
            # A select's condition comes last, so in a chain of them only one mask is live.
            operands = [self.value(operand, lanes) for operand in operands_of(node)]
            result = compute(name, *operands, result=element_type(node))
            changes_lanes = name == "reinterpret" and result.lanes != lanes
            return replace(result, lanes=lanes) if changes_lanes else result
        if isinstance(node, ir.Var):
            found = self.bound[node]
            is_uniform = vector.lanes_of(node) == 1 and found.lanes != lanes
            return across.broadcast_first(found, lanes) if is_uniform else found
        if isinstance(node, ir.Call):
            return self._call(node, lanes)
        if isinstance(node, tirx.Broadcast):
            return self.value(node.value, lanes)
        if isinstance(node, tirx.Ramp):
            return self._ramp(node, lanes)
        if isinstance(node, ir.TensorLoad):
            return self.mutables.read(node.source, node.indices)
        raise self._unsupported(node)

    def _unsupported(self, node: ir.Expr) -> Exception:
        what = node.op.name if isinstance(node, ir.Call) else type(node).__name__
        message = f"`{what}` cannot run on the SIMD unit"
        return error_at(self.code.span, "unsupported", message, help="use T.SimtVF for this step")

    def _broadcast(self, scalar: ir.Expr, lanes: int) -> Value:
        element = element_type(scalar)
        if isinstance(scalar, tirx.IntImm | tirx.FloatImm):
            return uniform(self.code, element, lanes, scalar.value)
        if element is BOOL:
            return PrefixMask(self.code, lanes, self._snapshot(converted(scalar, S32) * lanes))
        if element.is_wide:
            halves = (scalar, tirx.RShift(scalar, tirx.const(WORD, element.name)))
            words = (vectors.splat(self.code, converted(half, U32), lanes) for half in halves)
            return WideVector(element, *words)
        return vectors.splat(self.code, scalar, lanes)

    def _ramp(self, node: tirx.Ramp, lanes: int) -> Value:
        element = element_type(node)
        if element is S32 and all(map(self.code.scalars.is_legal, (node.base, node.stride))):
            return vectors.ramp(self.code, element, lanes, node.base, node.stride)
        lane = convert(vectors.ramp(self.code, S32, lanes, as_index(0), as_index(1)), element)
        steps = compute("mul", lane, self.value(node.stride, lanes))
        return compute("add", steps, self.value(node.base, lanes))

    def _snapshot(self, scalar: ir.Expr) -> ir.Expr:
        """`scalar` as an int32, bound to a name first if it reads memory that may change."""
        scalar = converted(scalar, S32)
        if self.code.depth_of(scalar) is not None:
            return scalar
        var = ir.Var("limit", "int32")
        self.code.append(tirx.Bind(var, scalar, self.code.span))
        self.code.define(var)
        self.code.facts.define(var, scalar)
        self.code.scalars.define(var, scalar)
        return var

    def _first_lanes(self, count: ir.Expr, lanes: int) -> LaneMask:
        if not self.code.scalars.is_legal(count):
            count = _unclamped(count, lanes)
        if self.code.scalars.is_legal(count):
            return PrefixMask(self.code, lanes, self._snapshot(count))
        lane = vectors.ramp(self.code, S32, lanes, as_index(0), as_index(1))
        return lane.compare("LT", self.value(converted(count, S32), lanes))

    def _intrinsic(self, call: ir.Call) -> Value:
        code, computes = self.code, op_name(call) == intrinsic_ops.COMPUTE
        scalars = [arg for arg in call.args if vector.lanes_of(arg) == 1] if computes else []
        if scalars and intrinsic_ops.instruction_of(call) is isa.UPDATE_MASK:
            if code.scalars.varies(scalars[0]):
                unit = _UNITS[attribute(call, "template")[0]]
                mask = self._first_lanes(scalars[0], unit.lanes)
                return LaneMask(code, BOOL.lanes, mask.registers_for(unit))
        elif not all(map(code.scalars.is_legal, scalars)):
            return self.value(with_register_operand(call))
        return intrinsics.lower_intrinsic(code, call, self.value, self.address)

    def address(self, buffer: ir.Var, offset: ir.Expr) -> Address:
        element = element_type(buffer)
        address = Address(buffer, converted(offset, S32), U8 if element is BOOL else element)
        loop = self.code.scopes[-1].loop
        if loop and not loop.is_hardware_loop and (motion := address.stride_in(loop)):
            # Any more iterations would leave the buffer.
            loop.is_hardware_loop = abs(motion[0]) * MAX_HARDWARE_TRIPS > address.capacity
        return address

    def _read(self, call: ir.Call, read: Callable[[Address], vectors.Vector]) -> Value:
        element, address = element_type(call), self.address(*call.args[:2])
        is_wide = element.is_wide
        value = WideVector(element, *map(read, address.words())) if is_wide else read(address)
        name_registers(value, str(address.buffer.name))
        return convert(value, element)

    def _call(self, call: ir.Call, lanes: int) -> Value:
        if op_name(call) in intrinsics.CALLS:
            return self._intrinsic(call)
        name, args = vector.op_name(call), call.args
        if name == "all_lanes":
            return full_mask(self.code, lanes)
        if name == "first_lanes":
            return self._first_lanes(args[0], lanes)
        if name == "load":
            mask, pattern = self.value(args[2]), vector.pattern_of(call)
            return self._read(call, lambda at: loads.load(at, pattern, mask))
        if name is None:
            raise self._unsupported(call)
        if name == "gather":
            indices, mask = map(self.value, args[2:])
            locate = partial(indexed.from_indices, indices=indices)
            return self._read(call, lambda at: indexed.gather(locate(at), mask))
        operands = list(map(self.value, args))
        if name == "reduce":
            value, mask = operands
            kind, group = attribute(call, "kind"), attribute(call, "group")
            return across.reduce(kind, value, mask, group, lanes)
        if name == "scan":
            shape = (attribute(call, key) for key in ("kind", "group", "length"))
            return scans.Scan(*shape).inclusive(*operands)
        if name == "spread":
            return across.spread(operands[0], attribute(call, "width"), lanes)
        if name == "broadcast_first":
            return across.broadcast_first(operands[0], lanes)
        if name == "shuffle":
            return across.shuffle(*operands)
        if name == "interleave":
            move = partial(vectors.interleave, half=attribute(call, "half"))
        else:
            move = partial(vectors.deinterleave, parity=attribute(call, "parity"))
        return across.move_lanes(move, *operands)


def _unclamped(count: ir.Expr, lanes: int) -> ir.Expr:
    """A count of lanes, without the limits that a mask applies anyway."""
    limit = known_int(count.b) if isinstance(count, tirx.Min | tirx.Max) else None
    if limit is None or (limit < lanes if isinstance(count, tirx.Min) else limit > 0):
        return count
    return _unclamped(count.a, lanes)


def _suits_scalar_unit(scalar: ir.Expr) -> bool:
    """A SIMD function's scalar unit is weak: it gets only names, loads and index arithmetic."""
    if isinstance(scalar, ir.Var | tirx.IntImm | tirx.FloatImm | ir.TensorLoad):
        return True
    is_resized = isinstance(scalar, tirx.Cast) and element_type(scalar.value) is S32
    if is_resized and element_type(scalar) in isa.INTEGERS - isa.INT64:
        return _suits_scalar_unit(scalar.value)
    if isinstance(scalar, ir.Call) or element_type(scalar) not in (S32, BOOL):
        return False
    if isinstance(scalar, tirx.FloorDiv | tirx.FloorMod) and not isinstance(scalar.b, tirx.IntImm):
        return False  # on the vector unit, dividing by zero is defined
    operands = operands_of(scalar)
    return all(element_type(x) in (S32, BOOL) and _suits_scalar_unit(x) for x in operands)
