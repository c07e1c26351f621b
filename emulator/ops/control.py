"""The CTRL register, whose bits choose what overflow does."""

from ascend_lang.emulator.machine import Machine
from ascend_lang.emulator.numerics.elements import HIF8
from ascend_lang.hardware.dtypes import F16, ElementType

IEEE_FLOATS = 1 << 48
FP8_KEEPS_NAN = 1 << 50
SATURATING_INTEGERS = 1 << 53
COUNTER_MODE = 1 << 56  # the mask of a call on tensors is a count of all its elements
WRAPPING_CASTS = 1 << 59
GLOBAL_SATURATION = 1 << 60

VECTOR_MASK = "MASK"  # the special register of `SetVectorMask`
ALL_LANES = (1 << 128) - 1  # what it holds until it is set
# The trip counts of loop mode, for stores and for loads; while they are absent, it is off.
LOOP_SIZES = tuple(f"{way} loop{n}Size" for way in ("ub2gm", "gm2ub") for n in (1, 2))


def saturates(machine: Machine, element: ElementType) -> bool:
    """Whether arithmetic in this type clamps its results."""
    if element is F16:
        return not machine.control & IEEE_FLOATS
    can_saturate = element.is_integer and not element.is_wide
    return can_saturate and bool(machine.control & SATURATING_INTEGERS)


def cast_saturates(control: int, target: ElementType, by_trait: bool) -> bool:
    """Whether a cast clamps. With `GLOBAL_SATURATION`, CTRL overrules the cast's own trait."""
    if not control & GLOBAL_SATURATION:
        return by_trait
    return not control & (IEEE_FLOATS if target.is_float or target is HIF8 else WRAPPING_CASTS)
