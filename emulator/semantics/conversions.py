"""C++'s conversions between scalar types, and the same bits seen as another type."""

import functools
import operator
from typing import Any

import numpy as np

from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.formats import Conversion, convert
from ascend_lang.emulator.semantics.operators import IntegerOperation, Operation
from ascend_lang.hardware.dtypes import ElementType


class Wrap(IntegerOperation):
    """From an integer or a bool to an integer."""

    def __init__(self, target: ElementType) -> None:
        super().__init__(target, operator.pos)

    def compute(self, *operands: Any) -> Any:
        [x] = operands
        return x if isinstance(x, int) else x.astype(self.result.numpy)


class Rounding(Operation):
    """To a float, rounded once to nearest even. What is too large becomes infinity."""

    def __init__(self, source: ElementType, target: ElementType) -> None:
        super().__init__(target, self._rounded)
        self._source = source

    def _rounded(self, data: Any) -> Any:
        if not self.result.is_narrow:
            return floats.widen(data, self._source).astype(self.result.numpy, copy=False)
        if not data.ndim and float(single := np.float32(data)) == data.item():
            return single.astype(self.result.numpy)  # the same bits, ten times as fast
        return convert(Conversion(self._source, self.result), data)

    def value(self, *numbers: Any) -> Any:
        return self._rounded(self._source.numpy.type(*numbers))


class Truncation(Operation):
    """From a float to an integer. Undefined if it does not fit. It then clamps, and NaN gives 0."""

    can_fail = True

    def __init__(self, source: ElementType, target: ElementType) -> None:
        clamping = Conversion(source, target, "CAST_TRUNC", saturate=True)
        super().__init__(target, functools.partial(convert, clamping))
        self._source = source

    def __call__(self, *numbers: Any) -> Any:
        real = float(*numbers)
        return int(real) if self.low <= real <= self.high else super().__call__(*numbers)

    def value(self, *numbers: Any) -> Any:
        return int(self.compute(*numbers))

    def is_undefined(self, *operands: Any) -> Any:
        whole = np.trunc(floats.widen(operands[0], self._source))
        # Both limits are exact as floats, which `self.high` need not be.
        return ~((whole >= float(self.low)) & (whole < float(self.high + 1)))

    def explain(self, *numbers: Any) -> tuple[str, str]:
        return (
            f"the {self._source.c_name} {float(*numbers)} does not fit in {self.result.c_name}",
            "clamp it and test for NaN first, or use a call that saturates, such as"
            " `__float2int_rz` in a thread or `Cast` in scalar code",
        )


class BitCast(Operation):
    def __init__(self, source: ElementType, target: ElementType) -> None:
        super().__init__(target, lambda data: data.view(target.numpy))
        self._source = source

    def value(self, *numbers: Any) -> Any:
        result = self.compute(self._source.numpy.type(*numbers))
        return result if self.result.is_float else result.item()


@functools.cache
def conversion(source: ElementType, target: ElementType) -> Operation:
    if target.kind == "bool":
        return Operation(target, lambda x: x != 0)
    if target.is_float:
        return Rounding(source, target)
    return Truncation(source, target) if source.is_float else Wrap(target)


bit_cast = functools.cache(BitCast)
