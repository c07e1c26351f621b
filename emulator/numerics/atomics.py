"""The new value that each atomic operation makes of the old one and its operands."""

from collections.abc import Callable

import numpy as np

from ascend_lang.emulator.values import UNSIGNED, Array


def _compare_and_swap(old: Array, expected: Array, value: Array) -> Array:
    bits = UNSIGNED[old.itemsize]
    return np.where(old.view(bits) == expected.view(bits), value, old)


UPDATES: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "max": np.maximum,
    "min": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "exch": lambda old, value: value,
    "cas": _compare_and_swap,
    "inc": lambda old, top: (old + 1) * (old < top),
    "dec": lambda old, top: np.where((old == 0) | (old > top), top, old - 1),
}
