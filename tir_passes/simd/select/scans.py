"""Running totals across the lanes."""

from dataclasses import dataclass, replace

from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.values import as_index
from ascend_lang.tir_passes.simd.select.across import combine, neutral, shuffle
from ascend_lang.tir_passes.simd.select.arithmetic import compute
from ascend_lang.tir_passes.simd.select.values import Value, uniform
from ascend_lang.tir_passes.simd.select.vectors import Vector, even_and_odd, from_even_and_odd, ramp


@dataclass(frozen=True)
class Scan:
    """The operator `vector.scan`."""

    kind: LaneReduction
    group: int
    length: int

    def inclusive(self, value: Value, carry: Value | None = None) -> Value:
        return self._totals(value, carry)[0]

    def _totals(self, value: Value, carry: Value | None) -> tuple[Value, Value]:
        """The totals up to each lane, with it and without it.

        A vector of several registers has neighbours in the same lane of each. So pairs are added
        first, and only one register is scanned across its lanes.
        """
        if not isinstance(value, Vector) or len(value.parts) == 1 or self.group == 1:
            return self._in_one_register(value, carry)
        even, odd = even_and_odd(value)
        pairs = replace(self, group=self.group // 2, length=-(-self.length // 2))
        last = None if carry is None else even_and_odd(carry)[1]
        up_to_odd, before_even = pairs._totals(combine(self.kind, even, odd), last)
        up_to_even = combine(self.kind, before_even, even)
        return from_even_and_odd(up_to_even, up_to_odd), from_even_and_odd(before_even, up_to_even)

    def _in_one_register(self, value: Value, carry: Value | None) -> tuple[Value, Value]:
        """Each step adds the total from twice as far back (Hillis and Steele)."""
        code, lanes = value.code, value.lanes
        lane = ramp(code, S32, lanes, as_index(0), as_index(1))

        def earlier(totals: Value, distance: int) -> Value:
            return shuffle(totals, ramp(code, S32, lanes, as_index(lanes - distance), as_index(1)))

        def in_first(count: int, inside: Value, rest: Value) -> Value:
            return compute("select", inside, rest, (lane & (self.group - 1)).compare("LT", count))

        for distance in (1 << step for step in range((self.length - 1).bit_length())):
            value = in_first(distance, value, combine(self.kind, earlier(value, distance), value))
        if carry is None:
            start = uniform(code, value.element, lanes, neutral(self.kind, value.element))
        else:
            start = shuffle(carry, lane | (self.group - 1))
            value = combine(self.kind, start, value)
        return value, in_first(1, start, earlier(value, 1))
