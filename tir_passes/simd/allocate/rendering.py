"""From steps on allocated registers back to TIR, as calls of `AscendC::Reg`."""

from collections.abc import Sequence
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.buffers import VARIABLE, new_buffer
from ascend_lang.tir_passes.ir.ops.lowered import (
    C_TYPE,
    CHECK_LANES_MACRO,
    COUNTER_TYPE,
    api_call,
    api_stmt,
    constexpr_stmt,
    only_for_checks,
    reference,
)
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.traverse import collect, sequence, uses
from ascend_lang.tir_passes.ir.values import as_index, known_int
from ascend_lang.tir_passes.simd.allocate.program import (
    Block,
    Branch,
    Loop,
    Operand,
    Register,
    Scalar,
    Step,
    assign,
    steps,
)
from ascend_lang.tir_passes.simd.select.builder import Builder
from ascend_lang.tir_passes.simd.select.checks import CHECK_LANES, steps_for_checks
from ascend_lang.tir_passes.simd.select.masks import clamped

MOST_ITERATIONS = 65535  # of a hardware loop
_LANES_OF = {unit.c_name: REGISTER_BYTES // size for size, unit in isa.UNSIGNED_OF_BYTES.items()}


def _c_type(element: ElementType) -> str:
    return "Reg::MaskReg" if element is BOOL else f"Reg::RegTensor<{element.c_name}>"


def render(code: Builder, program: Block, declared: Sequence[Register]) -> tirx.Stmt:
    renderer = _Renderer(code, declared, steps_for_checks(program))
    body = renderer.block(program)
    arguments = {name.lstrip("&") for step in steps(program) for name in step.template}
    constants = [
        constexpr_stmt(c_type, name, fields)
        for name, (c_type, fields) in code.constants.items()
        if name in arguments
    ]
    typed = [(renderer.variables[register], _c_type(register.element)) for register in declared]
    typed.sort(key=lambda pair: pair[1], reverse=True)
    typed += [(variable, c_type) for (_, c_type), variable in code.variables.items()]
    allocations = [tirx.AllocBuffer(var, annotations={C_TYPE: c_type}) for var, c_type in typed]
    return sequence([*constants, *allocations, body])


class _Renderer:
    def __init__(self, code: Builder, declared: Sequence[Register], checking: set[Step]) -> None:
        self._code, self._checking = code, checking
        self.variables = {register: self._variable(register) for register in declared}

    def _variable(self, register: Register) -> ir.Var:
        name = register.name or ("mask" if register.is_mask else "work")
        if name in self._code.taken_names:
            name += "_mask" if register.is_mask else "_reg"
        return new_buffer(name, (1,), "uint64", VARIABLE)

    def block(self, block: Block, countdowns: dict[Step, ir.Expr] | None = None) -> tirx.Stmt:
        parts = []
        for node in block:
            if isinstance(node, Step):
                code = self._step(node, (countdowns or {}).get(node))
                is_extra = node in self._checking and node.instruction is not CHECK_LANES
                parts.append(only_for_checks(code) if is_extra else code)
            elif isinstance(node, Loop):
                parts.append(self._loop(node))
            elif isinstance(node, Branch):
                otherwise = self.block(node.otherwise) if node.otherwise else None
                condition, span = node.header.condition, node.header.span
                parts.append(tirx.IfThenElse(condition, self.block(node.body), otherwise, span))
            else:
                parts.append(node.stmt)
        return sequence(parts)

    def _operand(self, arg: Any) -> ir.Expr:
        if not isinstance(arg, Operand):
            return arg
        variable = self.variables[arg.register][0]
        if arg.element is arg.register.element:
            return variable
        return reference(variable, _c_type(arg.element))

    def _step(self, step: Step, countdown: ir.Expr | None) -> tirx.Stmt:
        name, span = f"Reg::{step.instruction.name}", step.span
        outputs, args = (list(map(self._operand, group)) for group in (step.outputs, step.args))
        if step.instruction is CHECK_LANES:
            return api_stmt(CHECK_LANES_MACRO, (), args, span)
        if step.instruction not in (isa.CREATE_MASK, isa.UPDATE_MASK):
            return tirx.Evaluate(api_call(name, step.template, outputs + args, span=span), span)
        start = None
        if step.instruction is isa.UPDATE_MASK and countdown is None:
            countdown = self._code.variable("count", "uint32_t", "int32")
            start = _start_countdown(countdown, args[0], span)
        mask = api_call(name, step.template, [] if countdown is None else [countdown], "handle")
        return sequence([start, assign(outputs[0], mask, span)])

    def _loop(self, node: Loop) -> tirx.Stmt:
        counter, extent, span = node.header.loop_var, node.header.extent, node.header.span
        before, countdowns = [], {}
        for step in node.body:
            if step in self._checking:
                continue
            if isinstance(step, Step) and (first := self._first_count(step, node)) is not None:
                name = f"remaining{len(self._code.variables) or ''}"
                countdowns[step] = self._code.variable(name, "uint32_t", "int32")
                before.append(_start_countdown(countdowns[step], first, span))
        if node.is_short and known_int(extent) is None:
            # The chip wants a 16-bit bound that no counter is part of.
            trips = ir.Var(f"{counter.name}_trips", "uint16")
            count = extent.value if _is_condition(extent) else clamped(extent, MOST_ITERATIONS)
            before.append(tirx.Bind(trips, tirx.Cast("uint16", count), span))
            extent = tirx.Cast("int32", trips)
        annotations: dict[str, Any] = {COUNTER_TYPE: "uint16_t"} if node.is_short else {}
        body = self.block(node.body, countdowns)
        return sequence([*before, loop(counter, extent, body, span, **annotations)])

    @staticmethod
    def _first_count(step: Step, node: Loop) -> ir.Expr | None:
        """Where a mask's count starts, if it falls by a register each time, as UpdateMask does."""
        if step.instruction is not isa.UPDATE_MASK or not step.pure:
            return None
        terms = Facts().linear_in(step.args[0], node.header.loop_var)
        if not terms or terms[0] != -_LANES_OF[step.template[0]]:
            return None
        scalars = [other.stmt for other in node.body if isinstance(other, Scalar)]
        bound = [bind.var for stmt in scalars for bind in collect(stmt, tirx.Bind)]
        return None if any(uses(terms[1], var) for var in bound) else terms[1]


def _is_condition(extent: ir.Expr) -> bool:
    return isinstance(extent, tirx.Cast) and str(extent.value.ty.dtype) == "bool"


def _start_countdown(variable: ir.Expr, count: ir.Expr, span: ir.Span | None) -> tirx.Stmt:
    known = known_int(count)
    start = tirx.Max(count, as_index(0)) if known is None else as_index(max(known, 0))
    return assign(variable, start, span)
