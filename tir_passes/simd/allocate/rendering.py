"""From ops on allocated registers back to TIR, as calls of `AscendC::Reg`."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, S32, U32, UNSIGNED_OF_BYTES, ElementType
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.buffers import VARIABLE, new_buffer
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.ops.lowered import C_TYPE, COUNTER_TYPE, api_call, api_stmt
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.traverse import collect, sequence, uses
from ascend_lang.tir_passes.ir.values import as_index, converted, element_type, known_int
from ascend_lang.tir_passes.simd.allocate import program
from ascend_lang.tir_passes.simd.allocate.liveness import ops_for_checks
from ascend_lang.tir_passes.simd.allocate.program import MachineOp, VirtualRegister

_LANES_OF = {unit.c_name: unit.lanes for unit in UNSIGNED_OF_BYTES.values()}


def _c_type(element: ElementType) -> str:
    return "Reg::MaskReg" if element is BOOL else f"Reg::RegTensor<{element.c_name}>"


def render(function: program.MachineFunction, declared: list[VirtualRegister]) -> tirx.Stmt:
    writer = _TirWriter(function, declared)
    body = writer.block(function.body)
    arguments = {name.lstrip("&") for op in program.ops_in(function.body) for name in op.template}
    constants = [
        lowered.constexpr_stmt(c_type, name, fields)
        for name, (c_type, fields) in function.constants.items()
        if name in arguments
    ]
    typed = [(writer.variables[register], _c_type(register.element)) for register in declared]
    typed.sort(key=lambda pair: pair[1], reverse=True)
    typed += [(variable, c_type) for (_, c_type), variable in function.variables.items()]
    allocations = [tirx.AllocBuffer(var, annotations={C_TYPE: c_type}) for var, c_type in typed]
    return sequence([*constants, *allocations, body])


class _TirWriter:
    def __init__(self, function: program.MachineFunction, declared: list[VirtualRegister]) -> None:
        self._function, self._checking = function, ops_for_checks(function.body)
        self.variables = {register: self._variable(register) for register in declared}

    def _variable(self, register: VirtualRegister) -> ir.Var:
        name = register.name or ("mask" if register.is_mask else "work")
        if name in self._function.taken_names:
            name += "_mask" if register.is_mask else "_reg"
        return new_buffer(name, (1,), "uint64", VARIABLE)

    def block(
        self, block: program.Block, countdowns: dict[MachineOp, ir.Expr] | None = None
    ) -> tirx.Stmt:
        parts = []
        for node in block:
            if isinstance(node, MachineOp):
                code = self._op(node, (countdowns or {}).get(node))
                is_extra = (
                    node in self._checking and node.instruction not in program.FOR_THE_EMULATOR
                )
                parts.append(lowered.only_for_checks(code) if is_extra else code)
            elif isinstance(node, program.MachineLoop):
                parts.append(self._loop(node))
            elif isinstance(node, program.MachineBranch):
                otherwise = self.block(node.otherwise) if node.otherwise else None
                condition, span = node.header.condition, node.header.span
                parts.append(tirx.IfThenElse(condition, self.block(node.body), otherwise, span))
            else:
                parts.append(node)
        return sequence(parts)

    def _operand(self, arg: Any) -> ir.Expr:
        if not isinstance(arg, program.RegisterOperand):
            return arg
        variable = self.variables[arg.register][0]
        if arg.element is arg.register.element:
            return variable
        return lowered.reference(variable, _c_type(arg.element))

    def _op(self, op: MachineOp, countdown: ir.Expr | None) -> tirx.Stmt:
        name, span = f"Reg::{op.instruction.name}", op.span
        outputs, args = (list(map(self._operand, group)) for group in (op.outputs, op.args))
        if macro := program.FOR_THE_EMULATOR.get(op.instruction):
            return api_stmt(macro, (), args, span)
        if op.instruction not in (isa.CREATE_MASK, isa.UPDATE_MASK):
            call = api_call(name, op.template, outputs + args, span=span)
            return tirx.Evaluate(call, span)
        start = None
        if op.instruction is isa.UPDATE_MASK and countdown is None:
            countdown = self._function.variable("count", "uint32_t", "int32")
            start = _start_countdown(countdown, args[0], span)
        count = [] if countdown is None else [countdown]
        mask = api_call(name, op.template, count, "handle")
        return sequence([start, program.assign(outputs[0], mask, span)])

    def _loop(self, node: program.MachineLoop) -> tirx.Stmt:
        counter, extent, span = node.header.loop_var, node.header.extent, node.header.span
        before, countdowns = [], {}
        for op in node.body:
            if not isinstance(op, MachineOp):
                continue
            if (first := self._first_count(op, node)) is not None:
                name = f"remaining{len(self._function.variables) or ''}"
                countdowns[op] = self._function.variable(name, "uint32_t", "int32")
                before.append(_start_countdown(countdowns[op], first, span))
        if node.is_hardware_loop and known_int(extent) is None:
            # The chip wants a 16-bit bound that no counter is part of.
            trips = ir.Var(f"{counter.name}_trips", "uint16")
            is_branch, most = program.is_condition(extent), program.MAX_HARDWARE_TRIPS
            count = extent.value if is_branch else program.clamped(extent, most)
            before.append(tirx.Bind(trips, tirx.Cast("uint16", count), span))
            extent = tirx.Cast("int32", trips)
        notes: dict[str, Any] = {COUNTER_TYPE: "uint16_t"} if node.is_hardware_loop else {}
        body = self.block(node.body, countdowns)
        return sequence([*before, loop(counter, extent, body, span, **notes)])

    @staticmethod
    def _first_count(op: MachineOp, node: program.MachineLoop) -> ir.Expr | None:
        """A mask's count on the first trip, if it falls by one register's lanes on each trip.

        `UpdateMask` counts its variable down by just that, so the loop need not compute it.
        """
        if op.instruction is not isa.UPDATE_MASK or not op.pure:
            return None
        terms = Facts().linear_in(op.args[0], node.header.loop_var)
        if not terms or terms[0] != -_LANES_OF[op.template[0]]:
            return None
        scalars = [other for other in node.body if isinstance(other, tirx.Stmt)]
        bound = [bind.var for stmt in scalars for bind in collect(stmt, tirx.Bind)]
        return None if any(uses(terms[1], var) for var in bound) else terms[1]


def _start_countdown(variable: ir.Expr, count: ir.Expr, span: ir.Span | None) -> tirx.Stmt:
    if element_type(count) is U32:  # it cannot be negative
        signed = count.value if isinstance(count, tirx.Cast) else count
        return program.assign(variable, converted(signed, S32), span)
    known = known_int(count)
    start = tirx.Max(count, as_index(0)) if known is None else as_index(max(known, 0))
    return program.assign(variable, start, span)
