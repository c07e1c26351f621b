"""Every probe, in the order of docs/device-rules.md. No result here comes from the emulator."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ascend_lang.doctor import host_code, scenarios
from ascend_lang.doctor.probe import Gives, Probe, Text, placed
from ascend_lang.hardware.dtypes import BF16, BOOL, E4M3, F16, F32, S8, S32, S64, U8, U16
from ascend_lang.host.arrays import Array

_NEEDS_A_MESH = "It needs two devices, and windows from the vendor's shared-memory library."

# The assumptions that have no probe, and why.
UNPROBED = {
    "cube-stride": "It needs a larger tensor than a probe has.",
    "peer-copy": _NEEDS_A_MESH,
    "peer-flush": _NEEDS_A_MESH,
    "peer-reach": _NEEDS_A_MESH,
}


def _arrays_of(dtype: Any) -> Callable[[Any], Array]:
    return partial(np.array, dtype=dtype, ndmin=1)


u8, u16, i32, i64, f16, f32 = map(_arrays_of, ("u1", "u2", "i4", "i8", "f2", "f4"))
bf16, e4m3 = _arrays_of(BF16.numpy), _arrays_of(E4M3.numpy)
count = partial(np.arange, dtype=np.int32)
inf, nan = np.inf, np.nan


def _probe(file: str, x: Array, y: Array, *, name: str = "", ulps: int = 0, **how: Any) -> Probe:
    """A probe that launches its file once, and has that file's name unless it is given one."""
    return Probe(name or file.partition("/")[2], Gives(Text(file, **how), [(x, y)], ulps))


def _live_vectors(name: str, vectors: int) -> Probe:
    words, macros = count(64 * vectors), {"VECTORS": vectors}
    return _probe("compiling/live-vectors", words, words, name=name, macros=macros)


def _thread_array(name: str, kept: int) -> Probe:
    picked = 8 * count(32) + 7
    y = i32([*picked * (picked + 1) // 2, *count(kept).repeat(32)])
    return _probe("threads/thread-array", count(256), y, name=name, macros={"KEPT": kept})


def _loop_scalars() -> Probe:
    places = count(512)[count(512) % 64 < 64 - count(512) // 64]
    row, lane = divmod(places, 64)
    return _probe(
        "compiling/loop-scalars", count(256), placed(places, (3 * row + 1) % 4 * 64 + lane)
    )


def _last_bit() -> Probe:
    x = f32(np.random.default_rng(0).uniform(0.01, 20, (2, 1024)))
    a, divisor = x.astype(np.float64)
    y = f32([np.exp(a), np.log(a), np.sqrt(a), a / divisor])
    return _probe("instructions/last-bit", x, y, ulps=1)


def _cube_tails() -> Probe:
    x = np.full((16, 16), nan, np.float16)
    x[:5, :7] = count(35).reshape(5, 7)
    products = f32(x[:3, :7]) @ f32(x[:5, :7]).T
    return _probe(
        "cube/cube-tails", x, placed(count(21).reshape(3, 7)[:, :5], products), ub_bytes=0
    )


def _cube_sums() -> Probe:
    """Each term and each sum needs over 20 bits, and is exact in float32."""
    x = f16(1025 + count(256).reshape(16, 16))
    sums = placed(count(21).reshape(3, 7)[:, :5], f32(x[:3, :7]) @ f32(x[:5, :7]).T)
    return _probe("cube/cube-tails", x, sums, name="cube-sums", ub_bytes=0)


def _sort_order() -> Probe:
    """A record is two words: the score's bits with two spare bytes, and the index."""
    scores, order = (
        f16([-0.0, 0.0, nan, *range(1, 30)]).view(np.uint16),
        [2, *range(31, 2, -1), 0, 1],
    )
    x = np.concatenate([scores.view(np.int32), count(32)])
    return _probe("tensors/sort-order", x, i32([[scores[at], at] for at in order]))


def _sort_scores() -> Probe:
    scores = f32([-np.inf, -1e-45, 0, 1e-45, *range(1, 27), np.inf, nan]).view(np.int32)
    x = np.concatenate([count(8), scores, count(32)])
    return _probe("tensors/sort-scores", x, i32([[scores[at], at] for at in reversed(range(32))]))


def _precise_rsqrt() -> Probe:
    x = f32(np.random.default_rng(0).uniform(0.01, 20, 1024))
    return _probe("tensors/precise-rsqrt", x, 1 / np.sqrt(x))


def _partial_store() -> Probe:
    counts = [0, 1, 5, 9]
    places = [128 * row + 3 + lane for row, n in enumerate(counts) for lane in range(n)]
    return _probe("instructions/partial-store", i32(counts), placed(places, i32(places) % 128 - 3))


# Each scalar's type and value, and what the kernel must see: a float's bits, or the integer.
_SCALARS = [
    (S8, -3, -3),
    (BOOL, True, 1),
    (F16, 1.5, 0x3E00),
    (S64, -(2**40) - 5, -(2**40) - 5),
    (BF16, -2.5, 0xC020),
    (E4M3, 448, 0x7E),
    (U16, 65000, 65000),
    (F32, 0.75, 0x3F400000),
    (U8, 201, 201),
]
_NONE_MISSING = i32(0), i32(0)  # X and Y of a probe that counts the blocks that have not arrived

BUILD_CHECK = Text("launching/launch", blocks=100)

_LAUNCHING = [
    Probe("launch", Gives(BUILD_CHECK, [(i32(7), placed(16 * count(100), 7 + 100 * count(100)))])),
    _probe(
        "launching/arguments",
        i64(0),
        i64([seen for _, _, seen in _SCALARS]),
        scalars=[(element, value) for element, value, _ in _SCALARS],
    ),
    _probe(
        "launching/struct-argument",
        i64(0),
        i64([1, 2, 3, 4, 5]),
        scalars=[(U8, 1), (S64, 2), (S64, 3), (U16, 4), (S32, 5)],  # the structs go as words
    ),
    _probe("launching/ub-size", i32(248), count(248), ub_bytes=248 * 1024),
    _probe("launching/ub-size-threads", count(216), count(216), ub_bytes=216 * 1024),
    _probe("launching/resident-blocks", *_NONE_MISSING, blocks=None),
    _probe("launching/printf", i32(37), i32(1369))._replace(prints="37 squared is 1369"),
    Probe("trap", scenarios.trap),
    Probe("stream-order", scenarios.stream_order, needs_torch_npu=True),
    Probe("graph-capture", scenarios.graph_capture, needs_torch_npu=True),
    Probe("host-types", host_code.host_types),
    Probe("launch-error", host_code.launch_error),
]

_COMPILING = [
    Probe("library", scenarios.library),
    _probe("compiling/conversions", i32([200, -8, 2**31 - 1]), i32([-56, -4, -(2**31)])),
    _probe("compiling/contraction", f32([1 + 2**-12, -1 - 2**-11]), f32([0] * 97)),
    _probe("compiling/call-depth", i32([1, 0, 1, 1, 0, 0, 1, 1]), i32([0b10110011] * 33)),
    _probe("compiling/scalar-half", f16([3, 0.5]), f16([3.5, 2.5, 1.5, 6])),
    _probe("compiling/bfloat16-literal", bf16(0), bf16([1.5] * 129)),
    _probe("compiling/bfloat16-nan", u16([0x7FC0, 0xFFC1]), u16([0x7FC0, 0xFFC1])),
    _probe("compiling/scalar-stack", i32([1, 4000, 7679]), i32([1, 4001 * 2000, 7679 * 3840])),
    _probe("compiling/gm-table", i32(0), i32([2, 3, 5, 7, 11, 13, 17, 19])),
    _probe("compiling/hoisting", f32([0.5, 4]), f32([1.5] * 256)),
    _probe("compiling/unrolling", f32(0), f32([0, 0.5, 1, 1.5]).repeat(64)),
    _loop_scalars(),
    _live_vectors("live-vectors", 44),
    _live_vectors("most-live-vectors", 55),
    _probe("compiling/many-parameters", count(70), count(10, 70).repeat(64)),
    _probe("compiling/nested-loops", u16([2, 3]), i32([216] * 64)),
    _probe("compiling/wide-counter", i32(70), i32([70] * 64)),
    _probe("compiling/auto-sync", i32(200), i32(600)),
    _probe("compiling/vector-scope", i32([45, 6]), i32([7] * 64 + [36])),
]

_ORDERING = [
    _probe("ordering/pipe-barrier", count(4096), count(4096) * i32(([2] * 63 + [-2]) * 64)),
    _probe("ordering/flag-reuse", count(1024), count(1024) + 200),
    _probe("ordering/scalar-load", count(4096), 64 * count(64) + 1),
    _probe("ordering/load-before-store", count(1088), count(1088) + 1, in_place=True),
    _probe("ordering/vector-order", count(2048), count(2048) + 2),
    _probe("ordering/register-order", count(4096), count(4096) + 1),
    _probe("ordering/unaligned-copy", u8(range(128)), placed(count(3, 104), u8(range(1, 102)))),
    _probe("ordering/shared-block", u8(range(48)), np.tile(u8(range(48)), 64), blocks=16),
    Probe(
        "scalar-cache",
        Gives(
            Text("ordering/scalar-cache", blocks=100),
            [(i32(x), placed(16 * count(100), i32(x + 1))) for x in (10, 20, 30)],
        ),
    ),
    _probe("ordering/cache-lines", count(16), i32([16, 0])),
    _probe("ordering/copy-cache", count(8), i32([9, *range(1, 8)])),
    _probe("ordering/nd-line", count(16), i32([*range(8), 99, *range(9, 16)])),
    _probe("ordering/empty-copy", count(16), i32(1)),
    _probe("ordering/thread-fence", count(1024), np.tile(count(1024), 2)),
    _probe("ordering/thread-reads", count(256), count(256) + 2),
    _probe("ordering/vector-sync-all", *_NONE_MISSING, blocks=None),
    _probe("ordering/scalar-wait", *_NONE_MISSING, blocks=None),
]

_INSTRUCTIONS = [
    _probe("instructions/half-overflow", f16([6e4, -6e4, nan, 1]), f16([inf, -inf, nan, 2])),
    _probe("instructions/fp8-nan", f32([nan, 1e9, -1e9, 1]), e4m3([nan, 448, -448, 1])),
    # The vendor's defaults are 1 for bit 60, and 0 for the other two.
    Probe(
        "control-bits",
        Gives(
            Text("instructions/control-bits", blocks=48),
            [(i64(0), placed(8 * count(48), i64(100)))] * 3,
        ),
    ),
    _last_bit(),
    _probe("instructions/left-shift", i32([2**30, -(2**31), -1, 3]), i32([-(2**31), 0, -2, 6])),
    _partial_store(),
    _probe("instructions/inactive-lanes", i32([3, 2, 1, 0, *[2**30] * 60, 4]), count(4)),
    _probe("instructions/equal-lanes", count(64) % 5, count(5)),
    _probe("instructions/over-read", count(8), placed(count(4088, 4096), count(1, 9))),
    _probe(
        "instructions/mask-bits",
        i32(8),
        0x11111111 * i32([[1] * 8, [1] + [0] * 7, [1] * 2 + [0] * 6]),
    ),
    # The first level rounds 2049 to 2048. An exact sum would be rounded to 2176.
    _probe("instructions/half-sum", f16([2048] + [1] * 127), f16(2174)),
    _probe("instructions/special-values", f32([inf, -0.0, 1]), f32([nan] * 8 + [-0.0] * 24)),
    _probe("instructions/divide-by-zero", i32([1, 0, -5]), i32([-1] * 3)),
    _probe("instructions/short-stream", count(128), 1 + 5 * count(8)[:, None] + count(64)),
    _probe("instructions/address-register", count(384), np.tile(count(192), 2)),
    _probe("instructions/wide-index", i64([1, 2, 3, 2**40]), i64([2**40, 0])),
    _probe("instructions/half-arange", f16(2048), 2048 + f16([0, 0, 2, 4, 4, 4, 6, 8])),
    _probe(
        "instructions/e1m2", u8(range(0x10, 0x100, 0x22)), bf16(f32([[1], [-1]]) * count(8) / 4)
    ),
]

_TENSORS = [
    _sort_order(),
    _sort_scores(),
    _probe("tensors/empty-merge", u16([4, 0]), i32([0, 0])),
    _precise_rsqrt(),
]

_THREADS = [
    _probe("threads/warp-spin", i32(0), i32([0, 1, 12, 123, 1234, 12345, 123456, 1234567])),
    _probe("threads/lane-wait", i32(0), i32([7] * 32)),
    _probe("threads/equal-threads", count(64) % 5, count(5)),
    _probe("threads/divergence", count(31), count(32) + 100 * i32([*range(1, 32), 31])),
    _thread_array("thread-array", kept=1),
    _thread_array("array-registers", kept=64),  # both arrays would overflow the stack
    _probe("threads/struct-parameter", i32([5, -3]), i64(5 - 3 * count(32))),
    _probe("threads/warp-nan", f32([1, nan, *range(2, 32)]), f32([31] * 32 + [1] * 32)),
]

_CUBE = (_cube_tails(), _cube_sums(), _probe("cube/cube-flags", i32(0), i32(2)))

PROBES = {
    probe.name: probe
    for probe in (
        *_LAUNCHING,
        *_COMPILING,
        *_ORDERING,
        *_INSTRUCTIONS,
        *_TENSORS,
        *_THREADS,
        *_CUBE,
    )
}
