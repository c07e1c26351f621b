"""Random numbers: pure functions of a seed and an offset, and a stream for each thread."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from ascend_lang import philox
from ascend_lang.hardware.dtypes import F32, U32, U64
from ascend_lang.language import maths
from ascend_lang.language.base.builder import Block, current, current_span, mistake, require_region
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import DType, Value, cast, describe, expression, named, operand
from ascend_lang.language.memory import allocate
from ascend_lang.tir_passes.ir.buffers import LOCAL
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.ops.simt import thread_index
from ascend_lang.tir_passes.ir.regions import SIMT

__all__ = ["rand", "randint", "randint4x", "randn", "rng_init", "rng_rand", "rng_rand_float"]


def _integer(value: Any, name: str) -> Value:
    """An argument, modulo 2**64."""
    number = operand(value)
    is_too_wide = isinstance(number, int) and not -(2**63) <= number < 2**64
    if is_too_wide or not (typed := Value(expression(value))).dtype.element.is_integer:
        message = f"`{name}` must be an integer of up to 64 bits, not {describe(value)}"
        raise mistake("type-mismatch", message)
    return named(cast(typed, U64), name)


def _words(number: Value) -> tuple[Value, Value]:
    return cast(number, U32), cast(number >> 32, U32)


def randint4x(seed: Any, offset: Any) -> tuple[Value, ...]:
    """Four independent uint32s for one offset, which the SIMD unit makes for the price of one."""
    words = *_words(_integer(offset, "offset")), *_words(_integer(seed, "seed"))
    return tuple(_call("philox", U32.name, *words, cast(which, U32)) for which in range(4))


def _call(name: str, dtype: str, *operands: Value) -> Value:
    return Value(maths_call(name, *(x.expr for x in operands), dtype=dtype, span=current_span()))


def randint(seed: Any, offset: Any) -> Value:
    """A uniform uint32, which depends only on two integers of up to 64 bits."""
    return randint4x(seed, offset)[0]


def rand(seed: Any, offset: Any) -> Value:
    """A uniform float32 in [0, 1): the top 24 bits of `T.randint`."""
    return cast(cast(randint(seed, offset) >> 8, "int32"), F32) * 2.0**-24


def randn(seed: Any, offset: Any) -> Value:
    """A standard normal float32, from the first two words of `T.randint4x`."""
    return _call("box_muller", F32.name, *randint4x(seed, offset)[:2])


@dataclass(frozen=True)
class _Stream:
    """A thread's place in its stream. These are local arrays, which a `T.Parallel` may change."""

    numbers: Tile  # the seed, the number of the stream, and that of its next block of four words
    words: Tile  # what is left of the last block, the next word first
    left: Tile  # how many words that is, and whether the second normal is still to be used
    normal: Tile  # the last pair of normals


_streams: WeakKeyDictionary[Block, _Stream] = WeakKeyDictionary()


def _stream_in_scope() -> _Stream | None:
    return next(filter(None, map(_streams.get, current().blocks)), None)


def _stream(what: str) -> _Stream:
    require_region(SIMT, what)
    if (stream := _stream_in_scope()) is None:
        raise mistake("misplaced", f"{what} needs a preceding T.rng_init in the same T.SimtVF")
    return stream


@contextmanager
def _branch(condition: Value) -> Iterator[None]:
    builder, test = current(), condition.expr
    with builder.entered(Block("branch")) as then:
        yield
    builder.blocks[-1].append_branch(test, then, Block("branch"), builder.span)


def rng_init(
    seed: Any, seq: Any = None, off: Any = 0, generator: str = "curandStatePhilox4_32_10_t"
) -> None:
    """Start this thread on stream `seq` of `seed`, at word `off` rounded up to a multiple of 4.

    By default each thread of each block has its own stream. The words are those of tilelang, which
    also uses Philox whatever `generator` says.
    """
    builder = current()
    require_region(SIMT, "T.rng_init")
    if seq is None:
        kernel, region = builder.blocks[1], builder.region_block
        assert region is not None
        seq = Value(kernel.counter) * math.prod(region.threads) + Value(thread_index())
    given = _integer(seed, "seed"), _integer(seq, "seq"), (_integer(off, "off") + 3) >> 2
    if (stream := _stream_in_scope()) is None:
        fields = ("numbers", 3, U64), ("words", 4, U32), ("left", 2, U32), ("normal", 2, F32)
        arrays = (allocate(size, DType(kind), LOCAL, f"rng_{name}") for name, size, kind in fields)
        stream = _streams[builder.blocks[-1]] = _Stream(*arrays)
    for at, number in enumerate(given):
        stream.numbers[at] = number
    for array in (stream.words, stream.left, stream.normal):
        for at in range(len(array)):
            array[at] = 0


def _multiply(word: Value, factor: int) -> tuple[Value, Value]:
    return _words(Value(current().bind((cast(word, U64) * factor).expr, "product")))


def rng_rand() -> Value:
    """The next uint32 of this thread's stream."""
    stream = _stream("T.rng_rand")
    words, left = stream.words, stream.left
    with _branch(left[0] == 0):
        seed, sequence, block = (stream.numbers[at] for at in range(3))
        counter = *_words(block), *_words(sequence)
        for at, word in enumerate(philox.rounds(counter, _words(seed), _multiply)):
            words[at] = word
        stream.numbers[2], left[0] = block + 1, 4
    drawn = words[0]
    words[0], words[1], words[2], left[0] = words[1], words[2], words[3], left[0] - 1
    return drawn


def rng_rand_float(bit: int = 32, dist: str = "uniform") -> Value:
    """The next float32 of this thread's stream: `"uniform"` in (0, 1], or `"normal"`."""
    stream = _stream("T.rng_rand_float")
    if bit != 32:
        raise mistake("bad-argument", f"the chip's random floats have 32 bits, not {bit!r}")
    if dist not in ("uniform", "normal"):
        raise mistake("bad-argument", f"`dist` is 'uniform' or 'normal', not {dist!r}")
    if dist == "uniform":
        return cast(rng_rand(), F32) * 2.0**-32 + 2.0**-33
    # Box and Muller's transform gives two values, and the second waits for the next call.
    normal = stream.normal
    normal[0] = normal[1]
    with _branch(stream.left[1] == 0):
        first, second = rng_rand_float(), rng_rand_float()
        logarithm = maths.FUNCTIONS["log"](maths.max(first, 1e-7))
        radius = named(maths.FUNCTIONS["sqrt"](-2 * logarithm), "radius")
        angle = named(second * (2 * math.pi), "angle")
        normal[0], normal[1] = (maths.FUNCTIONS[name](angle) * radius for name in ("sin", "cos"))
    stream.left[1] ^= 1
    return normal[0]
