"""Philox4x32-10 (Salmon and others, 2011), and the numpy twins of `T.rand` and its family.

The key is the seed and the counter is the offset, each modulo 2**64 and low word first. The
counter's last two words are 0. Every float step is one rounded float32 operation, in the order of
`tir_passes/numerics/random.py`, so the twins give the same bits as a kernel.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_ROUNDS = 10

ROOT_OF_HALF_BITS = 0x3F3504F3
# Minimax fits, lowest power first: -2 * log1p(x) / x, and sin(x * pi / 2) / x in x**2.
LOG_FIT = (
    -2.0, 0.9999998, -0.66667897, 0.5000357, -0.39924315, 0.3314006, -0.29833525, 0.28619736,
    -0.17481075,
)  # fmt: skip
SINE_FIT = (1.5707964, -0.64596504, 0.0796956, -0.004682555, 0.0001556536)


def rounds(
    counter: Sequence[Any], key: Sequence[Any], multiply: Callable[[Any, int], tuple[Any, Any]]
) -> tuple[Any, ...]:
    """The four words for a counter of four and a key of two, in any kind of uint32 value.

    `multiply` gives the low and the high word of a product.
    """
    a, b, c, d = counter
    for number in range(_ROUNDS):
        keys = [word + number * step % 2**32 for word, step in zip(key, _KEY_STEPS, strict=True)]
        (a_low, a_high), (c_low, c_high) = map(multiply, (a, c), _MULTIPLIERS)
        a, b, c, d = c_high ^ (b ^ keys[0]), c_low, a_high ^ (d ^ keys[1]), a_low
    return a, b, c, d


def _words(number: ArrayLike, name: str) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The low and the high word of each integer."""
    array = np.asarray(number)
    if array.dtype.kind not in "iu":
        raise TypeError(f"`{name}` must be integers of up to 64 bits, not {array.dtype}")
    wide = array.astype(np.uint64)
    return wide.astype(np.uint32), (wide >> np.uint64(32)).astype(np.uint32)


def randint4x(seed: ArrayLike, offset: ArrayLike) -> tuple[NDArray[np.uint32], ...]:
    """What `T.randint4x` gives. In all of these twins, the arguments broadcast."""
    counter = (*_words(offset, "offset"), np.uint32(0), np.uint32(0))
    with np.errstate(over="ignore"):
        return rounds(counter, _words(seed, "seed"), lambda x, m: _words(x * np.uint64(m), "x"))


def randint(seed: ArrayLike, offset: ArrayLike) -> NDArray[np.uint32]:
    """What `T.randint` gives."""
    return randint4x(seed, offset)[0]


def rand(seed: ArrayLike, offset: ArrayLike) -> NDArray[np.float32]:
    """What `T.rand` gives."""
    return (randint(seed, offset) >> 8).astype(np.float32) * np.float32(2.0**-24)


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    return np.polyval(np.array(coefficients[::-1], np.float32), x)


def randn(seed: ArrayLike, offset: ArrayLike) -> NDArray[np.float32]:
    """What `T.randn` gives."""
    first, second, *_ = randint4x(seed, offset)
    bits = ((first >> 1) | 1).astype(np.float32).view(np.int32) - ROOT_OF_HALF_BITS
    rest = ((bits & 0x7FFFFF) + ROOT_OF_HALF_BITS).view(np.float32) - 1
    whole = ((bits >> 23) - 31).astype(np.float32) * np.float32(-2 * np.log(2))
    radius = np.sqrt(whole + rest * _polynomial(rest, LOG_FIT))
    angle = second.view(np.int32).astype(np.float32) * np.float32(2.0**-31)
    normal: NDArray[np.float32] = radius * (angle * _polynomial(angle * angle, SINE_FIT))
    return normal
