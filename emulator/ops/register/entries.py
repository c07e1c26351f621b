"""Declares `Reg::` calls: their table, the regular forms, and checks of their operands."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CodeContext, OperandUse
from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.control import saturates
from ascend_lang.emulator.ops.costs import Cost
from ascend_lang.emulator.ops.overloads import Build, Instruction, Run, Table, VendorCall
from ascend_lang.emulator.ops.register import watching
from ascend_lang.emulator.ops.register.datapath import Formula, lanewise, rearranged, select
from ascend_lang.emulator.values import Array, RegTensor, pure, splat
from ascend_lang.hardware.dtypes import U32, ElementType

ZEROING = "MaskMergeMode mode = ZEROING"
UNARY = f"<T, {ZEROING}>(out Reg<T> dst, Reg<T>& src, Mask& mask)"
BINARY = f"<T, {ZEROING}>(out Reg<T> dst, Reg<T>& src0, Reg<T>& src1, Mask& mask)"
WITH_SCALAR = f"<T, U, {ZEROING}>(out Reg<T> dst, Reg<T>& src, T scalar, Mask& mask)"
BINARY_INTO = BINARY.replace("out", "inout")  # these also read `dst`
WITH_SCALAR_INTO = WITH_SCALAR.replace("out", "inout")


class RegisterCall(VendorCall):
    """A `Reg::` call, as its builder sees it: a `RegTraitNumTwo` operand is 64 lanes in a row."""

    def lane_count(self, operand: str) -> int:
        register = self.register(operand)
        return register.count * register.element.lanes

    def require_single_register(self, operand: str) -> None:
        if self.register(operand).count != 1:
            self.refuse("does not take a RegTraitNumTwo register in this form")

    def broadcaster(self, operand: str) -> Callable[[Any], RegTensor]:
        """Makes a scalar into a register like this operand."""
        element, lanes = self.register(operand).element, self.lane_count(operand)
        return lambda scalar: splat(scalar, element, lanes)

    def require_zeroing(self) -> None:
        self.choice("mode", "ZEROING")

    def is_merging(self) -> bool:
        return self.choice("mode", "ZEROING", "MERGING") == "MERGING"

    def wide_steps(self, operand: str, step: Cost, length: int = 2) -> tuple[Cost, ...]:
        """One `step`, or for a 64-bit type the library's sequence of `length` on word pairs.

        Lanes that are whole in one register are first split into words, and joined again after.
        """
        register = self.register(operand)
        if not register.element.is_wide:
            return (step,)
        if register.count == 2:
            return (step,) * length
        sources = sum(isinstance(x.type, ctype.Register) for x in self.operands.values()) - 1
        return (costs.MASK_SHUFFLE, *(costs.SHUFFLE,) * sources, *(step,) * length, costs.SHUFFLE)

    def layout_offset(self, layout: str, ratio: int) -> int:
        """Which of each `ratio` narrow lanes a `RegLayout` picks."""
        allowed = ("ZERO", "ONE", "TWO", "THREE")[:ratio]
        if layout not in allowed:
            self.refuse(f"needs RegLayout {' or '.join(allowed)} for these types, not {layout}")
        return allowed.index(layout)

    def lanewise_run(self, formula: Formula) -> Run:
        """Applies `formula` to the operands that a regular form reads, under its mask."""
        element, broadcast = self.element(), self.broadcaster("dst")

        def on_registers(unit: VectorUnit, *operands: Any) -> RegTensor:
            saturate = saturates(unit, element)
            return lanewise(formula, element, saturate, operands[-1], *operands[:-1])

        def with_scalar(unit: VectorUnit, *operands: Any) -> RegTensor:
            *registers, scalar, mask = operands
            saturate = saturates(unit, element)
            return lanewise(formula, element, saturate, mask, *registers, broadcast(scalar))

        return with_scalar if "scalar" in self.operands else on_registers


class RegisterTable(Table):
    """A family of `Reg::` calls. If they compute, `reads` says what a result's lane comes from."""

    def __init__(self, reads: watching.Reads | None = None) -> None:
        super().__init__("AscendC::Reg::", CodeContext.SIMD)
        self._reads = reads

    def define(
        self, names: str, *signatures: str, sampled: bool = False
    ) -> Callable[[Build], Build]:
        register = super().define(names, *signatures, sampled=sampled)

        def register_with_pairs(build: Build) -> Build:
            wrapped = functools.partial(_with_pairs, build, self._reads)
            register(functools.update_wrapper(wrapped, build))
            return build  # unwrapped, as decorators may be stacked

        return register_with_pairs

    def lanewise(
        self,
        name: str,
        signature: str,
        meaning: str,
        formula: Formula,
        types: tuple[ElementType, ...],
        cost: Cost,
        *,
        wide_length: int = 2,
        merges: bool = False,
        sampled: bool = False,
    ) -> None:
        """Register a call of a regular form, whose every lane is `formula` of the operands' lanes.

        `meaning` is its row in the manual. For a 64-bit type it takes `wide_length` instructions.
        If it `merges`, it also takes `MaskMergeMode::MERGING`.
        """

        def build(call: RegisterCall) -> Instruction:
            element = call.element(types)
            if not merges:
                call.require_zeroing()
            steps = call.wide_steps("dst", cost, wide_length)
            instruction = Instruction(call.lanewise_run(formula), steps)
            return merging(instruction, element) if call.is_merging() else instruction

        build.__doc__ = meaning + " It can merge." * merges
        self.define(name, signature, sampled=sampled)(build)


def calling(function: Run, *constants: Any) -> Run:
    """Runs `function(*constants, *operands)`."""
    return lambda unit, *operands: function(*constants, *operands)


def under_mask(function: Run, *constants: Any) -> Run:
    """As `calling`, but the mask, which is a call's last operand, goes before the others."""
    return lambda unit, *operands: function(*constants, operands[-1], *operands[:-1])


def _with_pairs(build: Build, sources: watching.Reads | None, matched: VendorCall) -> Instruction:
    """Build a call. A `RegTraitNumTwo` operand is a pair of registers: low words, then high."""
    call = RegisterCall(**vars(matched))
    types = {name: operand.type for name, operand in call.operands.items()}
    pairs = {name for name, x in types.items() if isinstance(x, ctype.Register) and x.count == 2}
    for name in pairs:
        element = call.register(name).element
        if not element.is_wide:
            call.refuse(f"needs a 64-bit type in a RegTraitNumTwo register, not {element.c_name}")
        for other, type_ in types.items():
            if type_ == ctype.Register(element) and "index" not in (name, other):
                call.refuse(f"needs `{name}` and `{other}` to have the same RegTrait")
    instruction = watching.watched(call, build(call), sources)
    if not pairs:
        return instruction
    access = {**call.access, **(instruction.access or {})}
    reads = [name in pairs for name in access if access[name] is not OperandUse.WRITE]
    writes = [name in pairs for name in access if access[name] is not OperandUse.READ]

    def run(unit: VectorUnit, *operands: Any) -> Any:
        results = instruction.run(unit, *_transpose_pairs(2, operands, reads))
        if len(writes) < 2:
            return _transposed(U32.lanes, results) if any(writes) else results
        return _transpose_pairs(U32.lanes, results, writes)

    return replace(instruction, run=run)


def _transpose_pairs(rows: int, values: Iterable[Any], is_pair: list[bool]) -> tuple[Any, ...]:
    return tuple(_transposed(rows, x) if p else x for x, p in zip(values, is_pair, strict=True))


@pure
def _transposed(rows: int, value: RegTensor) -> RegTensor:
    """Words in 2 rows (the low, then the high) go into 64 rows (the 64-bit lanes), or back."""

    def transpose(words: Array) -> Array:
        return words.reshape(*words.shape[:-1], rows, -1).swapaxes(-1, -2).reshape(words.shape)

    return rearranged(value, U32.numpy, transpose)


def merging(instruction: Instruction, element: ElementType, native: bool = False) -> Instruction:
    """A zeroing instruction, whose last operand is its mask, made to keep `dst`'s other lanes.

    Unless the chip has that form (`native`), the vendor's library adds a masked move.
    """

    def run(unit: VectorUnit, old: RegTensor, *operands: Any) -> RegTensor:
        return select(element, operands[-1], instruction.run(unit, *operands), old)

    steps = instruction.steps if native else (*instruction.steps, costs.SIMPLE)
    return replace(instruction, run=run, steps=steps, access={"dst": OperandUse.UPDATE})
