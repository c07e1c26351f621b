"""Fills, copies, gathers, transposes and sorts."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.ops.harness import scalar
from tests.emulator.ops.tensor.forms import (
    BITS,
    SIZE,
    active_lanes,
    in_forms,
    label,
    leading,
    numbers,
    positions,
)

RISING = np.arange(SIZE, dtype="f4")
SHUFFLED = np.random.default_rng(0).permutation(SIZE).astype("u4")
PATTERN = numbers("u4", 0, 2**32, size=32)
KEPT = np.unpackbits(PATTERN.view("u1"), bitorder="little").astype(bool)
COUNTED = "PipeBarrier<PIPE_ALL>(); tout.SetValue(1023, (int32_t)n);"
SCORES, INDICES = numbers("f4", -50, 50), np.arange(SIZE, dtype="u4")
SCRATCH = "LocalTensor<{}> work(TPosition::VECCALC, 65536, 16384);"


def placed(at, values, dtype="f4"):
    expected = np.full(SIZE, 7, dtype)
    expected[at] = values
    return expected


def fills():
    lanes = active_lanes(64)
    at = positions("f4", lanes, 3, 2, 17)
    yield scalar("Duplicate(tout, 1.5f, 70);", leading([1.5] * 70, "f4"))
    yield scalar(f"{BITS} Duplicate(tout, 1.5f, bits, 3, 2, 17);", placed(at, 1.5))
    yield scalar("Duplicate(tout, ta[4], 70);", leading([4] * 70, "i8"), a=RISING.astype("i8"))
    for dtype in ("i1", "f2", "i8"):
        yield scalar("CreateVecIndex(tout, -3, 300);", leading(np.arange(-3, 297).astype(dtype)))
    indices = 5 + lanes + 64 * np.arange(3)[:, None]
    yield scalar(f"{BITS} CreateVecIndex(tout, 5.0f, bits, 3, 2, 17);", placed(at, indices))
    for dtype, each in (("u1", 32), ("f4", 8), ("i8", 4)):
        at = positions(dtype, np.arange(8 * each), 2, 2, 16)
        values = np.repeat(np.arange(16), each).reshape(2, -1)
        yield scalar(
            "Brcb(tout, ta, 2, {2, 16});", placed(at, values, dtype), a=INDICES.astype(dtype)
        )
    yield in_forms("Copy(OUT, ta, #)", lambda x: x, "f2", RISING.astype("f2"))
    rows = np.arange(70) + 80 * np.arange(3)[:, None]
    code = "SetMaskCount(); Copy(tout, ta, 70, 3, {1, 1, 10, 0});"
    yield scalar(code, placed(rows, RISING[:70]), a=RISING)


def gathers():
    for dtype in ("u1", "f2", "f4", "i8"):
        a, offsets = INDICES.astype(dtype), SHUFFLED * np.dtype(dtype).itemsize
        yield scalar("Gather(tout, ta, tb, 0, 200);", leading(a[SHUFFLED[:200]]), a=a, b=offsets)
        expected = placed(SHUFFLED[:200], a[:200], dtype)
        yield scalar("Scatter(tout, ta, tb, 0, 200);", expected, a=a, b=offsets)
    near, lanes = SHUFFLED[SHUFFLED < 1000], active_lanes(64)
    dense, listed = positions("f4", lanes, 2, 1, 10), near[positions("f4", lanes, 2, 1, 8)] + 3
    inputs = {"a": RISING, "b": 4 * near}
    yield scalar(f"{BITS} Gather(tout, ta, tb, 12, bits, 2, 10);", placed(dense, listed), **inputs)
    yield scalar(f"{BITS} Scatter(tout, ta, tb, 12, bits, 2, 10);", placed(listed, dense), **inputs)
    blocks = SHUFFLED % 128
    expected = leading(RISING.reshape(-1, 8)[blocks[:16]])
    yield scalar("Gatherb(tout, ta, tb, 2, {1, 8});", expected, a=RISING, b=32 * blocks)


def keeps(arguments, values):
    expected = leading(values, "f4")
    expected[-1] = len(values)
    code = f"uint64_t n; GatherMask(tout, ta, {arguments}, n); {COUNTED}"
    return scalar(code, expected, a=RISING, b=PATTERN)


def compressions():
    slices = [np.s_[0::2], np.s_[1::2], *(np.s_[n::4] for n in range(4)), np.s_[:]]
    for number, picked in enumerate(slices, 1):
        yield keeps(f"{number}, false, 0, {{1, 2, 8, 0}}", RISING[:128][picked])
    yield keeps("2, true, 70, {1, 2, 16, 0}", np.r_[1:70:2, 129:198:2])
    yield keeps("tb, false, 0, {1, 2, 8, 0}", RISING[:128][np.tile(KEPT[:64], 2)])
    yield keeps("tb, true, 70, {1, 2, 32, 1}", RISING[KEPT & np.isin(RISING, np.r_[0:70, 256:326])])


def listing(type_, item, target, source):
    items = f"d[i] = tout[{target}]{item}; s[i] = ta[{source}]{item};"
    return f"{type_} d[16], s[16]; for (int i = 0; i < 16; ++i) {{ {items} }}"


def transposes():
    halves, square = RISING.astype("f2"), RISING[:256].reshape(16, 16)
    yield scalar("Transpose(tout, ta);", leading(square.T, "f2"), a=halves)
    for kind, shape in (("NCHW2NHWC", (2, 3, 16)), ("NHWC2NCHW", (2, 16, 3))):
        shape_ = f"{{2, 3, 2, 8, TransposeType::TRANSPOSE_{kind}}}"
        code = f"{SCRATCH.format('uint8_t')} Transpose(tout, ta, work, {shape_});"
        yield scalar(code, leading(RISING[:96].reshape(shape).swapaxes(1, 2)), a=RISING)
    call = "TransDataTo5HD<{}>(d, s, {{{}}});"
    code = listing("LocalTensor<half>", "", "16 * i", "64 * i") + call.format(
        "half", "0, 0, 4, 16, 1"
    )
    yield scalar(code, halves.reshape(16, 64).T.ravel(), a=halves)
    code = listing("uint64_t", ".GetPhyAddr()", "8 * i", "8 * i") + call.format(
        "float", "0, 0, 1, 0, 16"
    )
    yield scalar(code, leading(RISING[128:256].reshape(16, 8).T), a=RISING)
    bytes_ = SHUFFLED.astype("u1")
    code = (
        f"{SCRATCH.format('uint64_t')} auto d = work, s = work[16]; for (int i = 0; i < 16; ++i) {{"
        "d.SetValue(i, tout[32 * i].GetPhyAddr()); s.SetValue(i, ta[32 * i].GetPhyAddr()); }"
    ) + call.format("uint8_t", "true, false, 1, 0, 0")
    rows = np.arange(512).reshape(16, 32)
    yield scalar(code, placed(rows[:, 16:], bytes_[rows[:, :16]].T, "u1"), a=bytes_)
    for dtype in ("u1", "f4", "i8"):
        a, b = INDICES.astype(dtype), SHUFFLED.astype(dtype)
        both, at = np.r_[a[:150], b[:150]], np.r_[0:150, 512:662]
        code = "Interleave(tout, tout[512], ta, tb, 150);"
        yield scalar(code, placed(at, both.reshape(2, -1).T.ravel(), dtype), a=a, b=b)
        yield scalar(f"De{code}", placed(at, both.reshape(-1, 2).T.ravel(), dtype), a=a, b=b)
    expected = placed(np.r_[0:75, 512:587], np.r_[0:150:2, 1:150:2])
    yield scalar("DeInterleave(tout, tout[512], ta, 150);", expected, a=RISING)


def records(order, dtype="f4"):
    """The scores and the indices at these positions, as words."""
    scores = SCORES.astype(dtype).view(f"u{np.dtype(dtype).itemsize}")
    return np.stack([scores[order], INDICES[order]], axis=-1).ravel()


def descending(order):
    return order[np.argsort(-SCORES[order], kind="stable")]


GROUPS = np.concatenate([descending(group) for group in np.arange(256).reshape(-1, 32)])
LISTS = (
    "auto r = ta.ReinterpretCast<float>(); auto merged = tout.ReinterpretCast<float>();"
    "MrgSortSrcList<float> lists(r, r[64], r[128], r[192]);"
)


def sorts():
    for type_, dtype in (("float", "f4"), ("half", "f2")):
        inputs, out = {"a": SCORES.astype(dtype), "b": INDICES}, f"tout.ReinterpretCast<{type_}>()"
        yield scalar(f"Sort32({out}, ta, tb, 8);", leading(records(GROUPS, dtype)), **inputs)
        code = (
            f"{SCRATCH.format(type_)} LocalTensor<{type_}> scores; Concat(scores, ta, work, 5);"
            f"auto sorted = work[GetSortOffset<{type_}>(160)];"
            f"Sort<{type_}, true>(sorted, scores, tb, work, 5);"
            f"Extract(work[GetSortLen<{type_}>(320)], tout, sorted, 5);"
        )
        yield scalar(code, leading(descending(np.arange(160)), "u4"), **inputs)
        code = (
            f"{SCRATCH.format('uint32_t')} Extract(tout, work, ta.ReinterpretCast<{type_}>(), 3);"
        )
        yield scalar(code, leading(SCORES[:96], dtype), a=records(np.arange(512), dtype))
    groups = records(GROUPS)
    code = (
        f"{LISTS} uint16_t n[4] = {{32, 32, 32, 32}}; MrgSort(merged, lists, {{n, false, 15, 2}});"
    )
    order = np.r_[descending(np.arange(128)), descending(np.arange(128, 256))]
    yield scalar(code, leading(records(order)), a=groups)
    # It stops at the last record of the short list.
    order = descending(np.r_[GROUPS[:37], GROUPS[64:96]])
    order = order[: list(order).index(GROUPS[36]) + 1]
    code = (
        f"{LISTS} uint16_t n[4] = {{32, 5, 32, 0}}; uint32_t taken[4];"
        "MrgSort<float, true>(merged, lists, n, taken, 7, 1);"
        "for (int i = 0; i < 4; ++i) tout.SetValue(1020 + i, taken[i]);"
    )
    expected = leading(records(order))
    expected[1020:] = np.bincount(order // 32, minlength=4)
    yield scalar(code, expected, a=groups)


CASES = [*fills(), *gathers(), *compressions(), *transposes(), *sorts()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: label(case)[-50:])
def test_call(case):
    case.check()


SPARE = SCRATCH.format("float")
FAULTS = {
    "Gather(tout, ta, tb, 4000, 64);": "out-of-bounds",
    "Gather(tout, ta, tb, 2, 64);": "misaligned",
    "Gather(ta, ta, tb, 0, 64);": "undefined-behaviour",
    f"{SPARE} Gather(tout, ta, work.ReinterpretCast<uint32_t>(), 0, 8);": "uninitialized",
    "Copy(tb[64], tb, 1); Scatter(tout, ta, tb, 0, 65);": "race",
    "Brcb(ta, ta, 1, {1, 8});": "undefined-behaviour",
    "Interleave(tout, ta, ta, ta, 8);": "undefined-behaviour",
    "DeInterleave(tout, tout[512], ta, 7);": "undefined-behaviour",
    "uint64_t n; GatherMask(tout, ta, 8, false, 0, {1, 1, 8, 0}, n);": "undefined-behaviour",
    f"{SPARE} Abs(work, ta, 31); Sort32(tout, work, tb, 1);": "uninitialized",
    "Sort32(tout, ta, tb, 17);": "out-of-bounds",
    "uint16_t n[4] = {4, 4};"
    "MrgSort<float>(ta, {ta, ta[8], ta, ta}, {n, false, 3, 1});": "undefined-behaviour",
}


@pytest.mark.parametrize("mode", ["reference", "fast"])
@pytest.mark.parametrize("code", FAULTS, ids=lambda code: code[-60:])
def test_fault(code, mode):
    with pytest.raises(emulator.Fault) as caught:
        scalar(code, RISING, a=RISING, b=4 * SHUFFLED).run(mode)
    assert caught.value.code == FAULTS[code]
