"""The loop of the calls that work lane by lane: load each source, compute, and store."""

from functools import partial
from typing import Any

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.machine import Accesses, BufferPointer, Core, VectorUnit
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.ops.tensor import accesses, overlap
from ascend_lang.emulator.ops.tensor.accesses import Tensor
from ascend_lang.emulator.ops.tensor.addressing import MASK, SET_MASK, Repeats, repeats_of
from ascend_lang.emulator.ops.tensor.entries import Given, Step, by_name, splatter
from ascend_lang.hardware.dtypes import ElementType

UNARY = "Local<T> dst, Local<T> src"
BINARY = f"{UNARY}, Local<T> src1"
UNARY_REPEATS = f"{MASK}, uint8_t repeats, UnaryRepeatParams strides"
BINARY_REPEATS = f"{MASK}, uint8_t repeats, BinaryRepeatParams strides"
SCALAR_SIDE = "BinaryConfig config = none"

# These may accumulate into `src1` from repeat to repeat, if it or `dst` stays in one place.
_ACCUMULATING = ("Add", "Sub", "Mul", "Max", "Min", "AddRelu", "SubRelu")


def forms(operands: str, repeats: str, types: str = "T", config: str = "") -> tuple[str, str]:
    """The signatures of a call with a count, and with a mask."""
    more = f", {config}" if config else ""
    return (
        f"<{types}{more}>({operands}, int32_t count)",
        f"<{types}, {SET_MASK}{more}>({operands}, {repeats})",
    )


def is_tensor(call: VendorCall, operand: str) -> bool:
    return isinstance(call.operands[operand].type, ctype.TensorHandle)


def scalar_operand(call: VendorCall) -> str:
    """Which of `src` and `src1` is the scalar. Of two tensors, it is one's first element."""
    scalars = [name for name in ("src", "src1") if not is_tensor(call, name)]
    if len(scalars) == 2:
        call.refuse("needs a tensor among its sources")
    config = call.arguments.get("config", "none")
    is_left = config != "none" and config["scalarTensorIndex"] == 0
    return scalars[0] if scalars else "src" if is_left else "src1"


def require_maskable(call: VendorCall, *elements: ElementType) -> None:
    """A mask has at most 128 bits, and the forms that take one are for 16 and 32-bit lanes."""
    widest = max(elements, key=lambda element: element.bytes)
    if "count" not in call.operands and widest.bytes not in (2, 4):
        call.refuse(f"takes {widest.c_name} only with a count, and not with a mask")


def run_repeats(
    splat: Instruction | None,
    width: int,
    unit: VectorUnit,
    compute: Step,
    repeats: Repeats,
    is_fenced: bool,
    target: Tensor,
    *sources: Any,
) -> None:
    """A source is a `Tensor`, a pointer to one element of this width, or a scalar."""
    fixed = [
        unit.perform(accesses.BROADCAST, x, width)
        if isinstance(x, BufferPointer)
        else x
        if splat is None or isinstance(x, Tensor)
        else unit.perform(splat, x)
        for x in sources
    ]
    for repeat, mask in repeats.masks():
        if is_fenced and repeat:
            unit.barrier(Accesses.VEC_STORE, Accesses.VEC_LOAD)
        values = [x.load(unit, repeat, mask) if isinstance(x, Tensor) else x for x in fixed]
        target.store(unit, repeat, compute(unit, *values, mask), mask)


class Loop:
    """One call in the text. `scalar` names an operand that is to be put in every lane."""

    def __init__(
        self, call: VendorCall, target: ElementType, source: ElementType, scalar: str | None = None
    ) -> None:
        self._call, self._scalar = call, scalar
        self.sets_mask = call.arguments.get("setMask", True)
        self.is_fenced = "count" not in call.operands
        self.lanes = min(target.lanes, source.lanes)
        access = accesses.strided if self.is_fenced else accesses.contiguous
        self._target, self._source = access(target, self.lanes), access(source, self.lanes)
        # A function of its own, since fast mode learns for each function which scalars vary.
        splat = splatter(source) if scalar else None
        self._function = partial(run_repeats, splat, source.bytes)

    def repeats(self, core: Core, given: Given) -> Repeats:
        return repeats_of(core, given, self.lanes, self.sets_mask)

    def target(self, given: Given) -> Tensor:
        return self._target.of(given["dst"], *_strides(given, 0))

    def sources(self, given: Given) -> list[Any]:
        """`src` and `src1`, as `run_repeats` takes them."""
        return [
            self._source.of(given[name], *_strides(given, position))
            if name != self._scalar and isinstance(given[name], BufferPointer)
            else given[name]
            for position, name in enumerate(("src", "src1"), 1)
            if name in given
        ]

    def launch(
        self, core: Core, compute: Step, repeats: Repeats, target: Tensor, *sources: Any
    ) -> None:
        if repeats.times:
            core.run_vector(self._function, compute, repeats, self.is_fenced, target, *sources)

    def run(self, core: Core, given: Given, compute: Step, *more: Any) -> None:
        """`compute` takes the sources, and then `more`."""
        repeats, target, sources = (
            self.repeats(core, given),
            self.target(given),
            self.sources(given),
        )
        name = self._call.name
        for position, source in enumerate(sources):
            if isinstance(source, Tensor):
                stays = 0 in (source.repeat_bytes, target.repeat_bytes)
                accumulates = position == 1 and stays and name in _ACCUMULATING
                # With no barrier, the vector unit itself reports a value that is carried.
                may_carry = accumulates or not self.is_fenced
                overlap.check_repeats(core, name, target, source, repeats, may_carry)
        self.launch(core, compute, repeats, target, *sources, *more)

    def instruction(self, compute: Step, reads_target: bool = False) -> Instruction:
        """If it `reads_target`, `compute` takes that after the sources."""

        def run(core: Core, given: Given) -> None:
            self.run(core, given, compute, *([self.target(given)] if reads_target else []))

        return by_name(self._call, run)


def _strides(given: Given, position: int) -> tuple[Any, ...]:
    """The block stride and the repeat stride of the destination (0) or of a source."""
    if "strides" in given:
        strides = given["strides"]
        operands = len(strides) // 2
        return tuple(strides[min(position, operands - 1) :: operands])
    return (given["blockStride"], given["repeatStride"]) if "blockStride" in given else ()
