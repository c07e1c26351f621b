"""Selects instructions for the statements of a SIMD region."""

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, S32, S64, U8, U32
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import checks, intrinsics, vector
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, statements
from ascend_lang.tir_passes.ir.values import as_index, known_int
from ascend_lang.tir_passes.simd.allocate import program
from ascend_lang.tir_passes.simd.loop_scalars import ScalarKind
from ascend_lang.tir_passes.simd.regions import holds_registers, must_unroll, unrolled_trip
from ascend_lang.tir_passes.simd.select import indexed, stores
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder
from ascend_lang.tir_passes.simd.select.expressions import ExpressionSelector
from ascend_lang.tir_passes.simd.select.intrinsics import lower_intrinsic
from ascend_lang.tir_passes.simd.select.masks import LaneMask, PrefixMask
from ascend_lang.tir_passes.simd.select.mutables import name_registers
from ascend_lang.tir_passes.simd.select.values import Value, convert
from ascend_lang.tir_passes.simd.select.wide import WideVector


class StatementSelector:
    def __init__(self, code: MachineBuilder) -> None:
        self._code = code
        self._expressions = ExpressionSelector(code)

    def block(self, body: tirx.Stmt | None, facts: Facts) -> None:
        for stmt in statements(body):
            self._code.span = stmt.span or self._code.span
            self._code.facts = facts
            self._statement(stmt, facts)

    def _statement(self, stmt: tirx.Stmt, facts: Facts) -> None:
        code, expressions = self._code, self._expressions
        if isinstance(stmt, tirx.For):
            self._loop(stmt, facts)
        elif isinstance(stmt, tirx.IfThenElse):
            self._branch(stmt, facts)
        elif isinstance(stmt, tirx.Bind) and self._names_register(stmt):
            expressions.bound[stmt.var] = expressions.value(stmt.value, U32.lanes)
            name_registers(expressions.bound[stmt.var], str(stmt.var.name))
        elif isinstance(stmt, tirx.BufferStore) and holds_registers(stmt.buffer):
            self._assign(stmt)
        elif op_name(stmt) == intrinsics.STORE:
            lower_intrinsic(code, stmt.value, expressions.value, expressions.address)
        elif op_name(stmt) == checks.SHOW:
            _show(code, attribute(stmt.value, "what"), *map(expressions.value, stmt.value.args))
        elif isinstance(stmt, tirx.Evaluate) and (name := vector.op_name(stmt.value)):
            self._effect(name, stmt.value)
        elif isinstance(stmt, tirx.While | tirx.Break | tirx.Continue):
            message = "a SIMD function cannot hold `while`, `break` or `continue`"
            raise error_at(code.span, "unsupported", message, help="use a loop with a known end")
        elif not (isinstance(stmt, tirx.AllocBuffer) and holds_registers(stmt.buffer)):
            code.append(stmt)
            if isinstance(stmt, tirx.Bind):
                code.define(stmt.var)
                facts.define(stmt.var, stmt.value)
            else:
                code.scopes[-1].loads.clear()

    def _names_register(self, stmt: tirx.Bind) -> bool:
        """Whether it names a vector, or a scalar that this loop must compute as one."""
        if vector.lanes_of(stmt.var) > 1:
            return True
        return self._code.scalars.define(stmt.var, stmt.value) >= ScalarKind.VECTOR

    def _assign(self, stmt: tirx.BufferStore) -> None:
        mutables, value_of = self._expressions.mutables, self._expressions.value
        if op_name(stmt.value) == intrinsics.MERGE:
            new, mask = map(value_of, stmt.value.args)
            raw = LaneMask(self._code, new.lanes, mask.registers_for(U8))
            value = new.where(raw, mutables.read(stmt.buffer, stmt.indices))
        else:
            value = value_of(stmt.value)
        mutables.write(stmt.buffer, stmt.indices, value)

    def _loop(self, stmt: tirx.For, facts: Facts) -> None:
        extent = known_int(stmt.extent)
        if must_unroll(stmt):
            for iteration in range(int(stmt.extent)):
                self.block(unrolled_trip(stmt, iteration), facts)
            return
        inner = collect(stmt.body, (tirx.For, ir.Call))
        is_plain = not any(isinstance(n, tirx.For) or vector.op_name(n) == "barrier" for n in inner)
        loop = program.MachineLoop(stmt, may_stream=is_plain and extent is not None)
        most_trips = 1 if program.is_condition(stmt.extent) else facts.extremes(stmt.extent)[1]
        loop.is_hardware_loop = most_trips <= program.MAX_HARDWARE_TRIPS
        counting = self._code.scalars.inside(stmt.loop_var, stmt.extent)
        with counting, self._code.inside(loop.body, loop) as scope:
            self.block(stmt.body, facts.inside(stmt))
        self._code.scopes[-1].block += [loop, *scope.after]

    def _branch(self, stmt: tirx.IfThenElse, facts: Facts) -> None:
        known = known_int(stmt.condition)
        if known is not None:
            self.block(stmt.then_case if known else stmt.else_case, facts)
            return
        branch = program.MachineBranch(stmt)
        with self._code.inside(branch.body):
            self.block(stmt.then_case, facts.assuming(stmt.condition))
        with self._code.inside(branch.otherwise):
            self.block(stmt.else_case, facts)
        self._code.scopes[-1].block.append(branch)

    def _effect(self, name: str, call: ir.Call) -> None:
        if name == "barrier":
            sides = (attribute(call, key).upper() for key in ("earlier", "later"))
            kinds = (side if side.startswith("SCALAR") else f"VEC_{side}" for side in sides)
            self._code.effect(isa.BARRIER, [], [f"Reg::MemType::{kind}" for kind in kinds])
            return
        if name == "check":
            _check_lanes(self._code, call, *map(self._expressions.value, call.args))
            return
        address = self._expressions.address(*call.args[:2])
        operands = [self._expressions.value(arg) for arg in call.args[2:]]
        value = operands[name == "scatter"]
        if value.element is BOOL:
            value = convert(value, U8)
        if name == "store_first":
            first_lane = PrefixMask(self._code, value.lanes, 1)
            stores.store(address, value, vector.CONTIGUOUS, first_lane)
        elif name == "store":
            stores.store(address, value, vector.pattern_of(call), operands[1])
        else:
            indices, _, mask = operands
            stores.scatter(address, value, mask, lambda at: indexed.from_indices(at, indices))


def _show(code: MachineBuilder, what: str | int, *values: Value) -> None:
    """A 64-bit value is the registers of its low words and then of its high ones."""
    *shown, mask = values
    registers = [part.viewed_as(value.element) for value in shown for part in value.parts]
    first = ir.StringImm(what) if isinstance(what, str) else as_index(what)
    code.emit(program.SHOW, [], [first, *mask.registers_for(S32), *registers])


def _check_lanes(
    code: MachineBuilder, call: ir.Call, indices: Value, sizes: Value, mask: LaneMask
) -> None:
    """Have the emulator check a vector of indices. One of 64 bits is given as its two words."""
    indices = convert(indices, S64 if indices.element.is_wide else S32)
    words = [indices.low, indices.high] if isinstance(indices, WideVector) else [indices]
    subject = ir.StringImm(attribute(call, "subject")), as_index(attribute(call, "axis"))
    columns = [word.viewed_as(S32).parts for word in words]
    for registers in zip(*columns, sizes.parts, mask.registers_for(S32), strict=True):
        code.emit(program.CHECK_LANES, [], [*subject, *registers])
