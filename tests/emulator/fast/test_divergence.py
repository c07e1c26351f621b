"""Cores and trips that take different paths give the same bits, counts, times and faults."""

import random
import warnings

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.fast import tile_loops
from tests.emulator.running import flag, kernel, store


def launched(program, arrays, blocks):
    """Without a profile, which copies of many lengths run differently for."""
    arrays = [array.copy() for array in arrays]
    try:
        program.launch("k", *arrays, blocks=blocks)
    except emulator.Fault as fault:
        return str(fault)
    return [array.tobytes() for array in arrays]


def outcome(program, arrays, blocks, mode):
    arrays = [array.copy() for array in arrays]
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            profile = program.profile("k", *arrays, blocks=blocks, mode=mode)
    except emulator.Fault as fault:
        return str(fault), ()
    told = sorted(str(warning.message) for warning in caught)
    bits = [array.tobytes() for array in arrays]
    return (bits, profile.instructions, round(profile.time_us, 9), told), profile.fallbacks


def compare(source, arrays, blocks):
    """Each fast launch starts from what the one before has learnt. Gives the fallbacks."""
    program = emulator.load(source)
    expected, _ = outcome(program, arrays, blocks, "reference")
    assert launched(program, arrays, blocks) == (
        expected if isinstance(expected, str) else expected[0]
    ), source
    for _ in range(2):
        found, fallbacks = outcome(program, arrays, blocks, "fast")
        assert found == expected, source
    return fallbacks


# Scalar code

HELPERS = """
struct Pair { uint32_t first; uint32_t rest[2]; };
__aicore__ inline uint32_t Steps(uint32_t n) {
    for (uint32_t i = 0; i < 5; ++i) { if (n % 7 == i) return i; if (n & 8) break; n /= 2; }
    return n + 9;
}
__aicore__ inline Pair Bump(uint32_t& n, Pair p) {
    if (n & 1) return p;
    n += 3; p.rest[1] = n; return p;
}
"""


def expression(pick, depth=2):
    if depth == 0:
        return pick.choice(
            ["a", "b", "c", "core", "p.first", "p.rest[1]", "*q", "3u", "4000000000u"]
        )
    x, y, z = (expression(pick, depth - 1) for _ in range(3))
    return pick.choice(
        [
            f"({x} {pick.choice('+-*^&|')} {y})",
            f"({x} {pick.choice('+-*^&|')} {y})",
            f"({x} {pick.choice('/%')} ({y} % 5 + 1))",
            f"({x} {pick.choice(['<<', '>>'])} ({y} & 31))",
            f"(uint32_t)((int8_t){x} / 3 - (int16_t){y} % 7)",
            f"(uint32_t)((uint64_t){x} * 0x9E3779B97F4A7C15ull >> 40)",
            f"(uint32_t)(int32_t)((float)(int32_t)({x} & 255) * 0.5f)",
            f"({x} % 3 ? {y} : {z})",
            f"({x} & 1 ? X[{y} % 64] : Steps({z}))",
            f"(uint32_t)({x} % 2 && X[{y} % 64] % 2)",
            f"ub[{x} % 8]",
        ]
    )


def scalar_block(pick, depth, in_loop):
    lines = []
    for _ in range(pick.randint(1, 3)):
        test, value = f"{expression(pick, 1)} % {pick.randint(2, 3)}", expression(pick)
        inner = (
            [scalar_block(pick, depth - 1, looped) for looped in (in_loop, in_loop, True)]
            if depth
            else []
        )
        choices = [
            f"{pick.choice(['a', 'b', 'c', 'p.first', 'p.rest[1]', '*q'])} = {value};",
            f"{pick.choice('abc')} += {value};",
            f"ub[{expression(pick, 1)} % 8] = {value};",
            "p = Bump(c, p);",
            f"if ({test}) {pick.choice(['break', 'continue'])};" if in_loop else "q = &b;",
        ]
        if inner:
            i = f"i{depth}"
            choices += 2 * [
                f"if ({test}) {{\n{inner[0]}\n}} else {{\n{inner[1]}\n}}",
                f"if ({test}) {{\n{inner[0]}\n}}",
                f"for (uint32_t {i} = 0, n = {value} % 4; {i} < n; ++{i}) {{\n{inner[2]}\n}}",
            ]
            choices.append(
                f"if ({test} == 0 && core % 4 == 1) {{ PipeBarrier<PIPE_ALL>(); return; }}"
            )
        lines.append(pick.choice(choices))
    return "\n".join(lines)


def check_scalar_code(seed):
    pick = random.Random(seed)
    results = ["a", "b", "c", "p.first + p.rest[1]", "ub[1] + ub[5]"]
    body = f"""
        uint32_t core = GetBlockIdx(), a = X[core], b = 7, c = core * 5, *q = &a;
        Pair p = {{a / 3, {{1, 2}}}};
        LocalTensor<uint32_t> tile(TPosition::VECCALC, 0, 8);
        __ubuf__ uint32_t* ub = (__ubuf__ uint32_t*)tile.GetPhyAddr();
        for (int i = 0; i < 8; ++i) ub[i] = i;
        {scalar_block(pick, 3, False)}
        {" ".join(store(f"Y + core * 8 + {n}", x, "uint32_t") for n, x in enumerate(results))}"""
    source = kernel("__gm__ uint32_t* X, __gm__ uint32_t* Y", body, HELPERS)
    x = np.random.default_rng(seed).integers(0, 1 << 32, 64, np.uint32)
    return compare(source, [x, np.zeros(56, np.uint32)], blocks=7)


# Tile loops

FUNCTIONS = """
using namespace AscendC::Reg;
__simd_vf__ inline void fill(__ubuf__ float* y, float value) {
    RegTensor<float> a; MaskReg all = CreateMask<float>();
    Duplicate(a, value);
    for (uint16_t j = 0; j < 3; ++j) StoreAlign(y + j * 64, a, all);
}
__simd_callee__ inline void add_some(__ubuf__ float* x, __ubuf__ float* y, uint32_t n) {
    RegTensor<float> a;
    const uint16_t trips = (n + 63) / 64;
    for (uint16_t j = 0; j < trips; ++j) {
        MaskReg some = UpdateMask<float>(n);
        LoadAlign(a, x + j * 64); Adds(a, a, 1.0f, some); StoreAlign(y + j * 64, a, some);
    }
}
__simd_vf__ inline void add(__ubuf__ float* x, __ubuf__ float* y, uint32_t n) { add_some(x, y, n); }
__simd_vf__ inline void add_by(__ubuf__ float* x, __ubuf__ float* y, __ubuf__ int32_t* n) {
    add_some(x, y, n[0]);
}
"""


def tile_loop(pick, trips):
    """Rows of 192 floats, each with a length. Some loops lack a flag, or carry a value."""

    def maybe(text, otherwise=""):
        test = pick.choice(["n > 40", "n % 2", "t % 5 != 3", "core != 1", "t == 9", "t < 11"])
        return f"if ({test}) {{ {text} }} else {{ {otherwise} }}" if pick.random() < 0.35 else text

    def sync(call, event):
        text = f"{call}Flag<HardEvent::{event}>(slot);"
        return text if pick.random() < 0.995 else maybe(text)

    def pair(event):
        return maybe(flag(event, 2)) if pick.random() < 0.08 else flag(event, 2)

    size = pick.choice(["768", "768", "(uint32_t)n * 4"])
    source = pick.choice(["row * 192", "row * 192", "read + core * 7"])
    pad = pick.choice(["{}", "{true, 0, 0, 3.0f}"])
    load = f"DataCopyPad(x, gx[{source}], DataCopyExtParams{{1, {size}, 0, 0, 0}}, {pad});"
    advance = pick.choice(["read += n % 100;", "read = (read * 3 + 1) % 50;"]) * ("read" in source)
    target = pick.choice(["gy[row * 192]"] * 5 + ["gx[row * 192]", "gy[(row - (n == 77)) * 192]"])
    out = pick.choice([size, "(uint32_t)n * 4", "64"])
    call = pick.choice(["add>(px, py, n)", "add_by>(px, py, pl)", "add>(px, py, 192)"])
    call = call if pick.random() < 0.9 else "add>(py, py, n)"
    slot = pick.choice(["t % 2", "t % 2", "0", "turns++ % 2", "(t + core) % 2"])
    fill = "asc_vf_call<fill>(py, (float)n);"
    body = f"""
        int32_t slot = {slot};
        LocalTensor<float> x(TPosition::VECCALC, slot * 768, 192);
        LocalTensor<float> y(TPosition::VECCALC, 1536 + slot * 768, 192);
        LocalTensor<int32_t> length(TPosition::VECCALC, 3072 + slot * 32, 8);
        auto px = (__ubuf__ float*)x.GetPhyAddr(); auto py = (__ubuf__ float*)y.GetPhyAddr();
        auto pl = (__ubuf__ int32_t*)length.GetPhyAddr();
        {sync("Wait", "V_MTE2")}
        {maybe(load, "asc_vf_call<fill>(px, 2.0f);")}
        DataCopyPad(length, gl[row], DataCopyExtParams{{1, 4, 0, 0, 0}}, {{}});
        {pair("MTE2_V")} {sync("Wait", "MTE3_V")}
        {maybe(fill) if pick.random() < 0.8 else ""}
        {maybe(f"asc_vf_call<{call};")}
        {sync("Set", "V_MTE2")} {pair("V_MTE3")}
        {maybe(f"DataCopyPad({target}, y, DataCopyExtParams{{1, {out}, 0, 0, 0}});")}
        {sync("Set", "MTE3_V")}"""
    ends = [f"Flag<HardEvent::{e}>({n});" for e in ("V_MTE2", "MTE3_V") for n in (0, 1)]
    return f"""
        ASCEND_LANG_NO_AUTO_SYNC();
        GlobalTensor<float> gx, gy; GlobalTensor<int32_t> gl;
        gx.SetGlobalBuffer(X); gy.SetGlobalBuffer(Y); gl.SetGlobalBuffer(L);
        int32_t core = GetBlockIdx(), turns = 0, read = 0;
        int32_t trips = {trips} - {pick.choice(["0", "core"])};
        LocalTensor<float> both(TPosition::VECCALC, 1536, 384);
        Duplicate(both, 0.5f, 384);
        {" ".join("Set" + each for each in ends)}
        {pick.choice(["", "", "", "if (core != 1)"])}
        for (int32_t t = 0; t < trips; ++t) {{
            int32_t row = t * GetBlockNum() + core, n = L[row];
            {maybe(body)}
            {advance}
        }}
        {" ".join("Wait" + each for each in ends)} {flag("V_MTE3")}
        DataCopy(gy[({trips} * GetBlockNum() + core * 2) * 192], both, 384);"""


def check_tile_loop(seed):
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    blocks, trips = pick.choice([1, 3, 4]), pick.randint(12, 20)
    parameters = "__gm__ float* X, __gm__ int32_t* L, __gm__ float* Y"
    x = rng.standard_normal(((trips + 2) * blocks, 192), np.float32)
    lengths = rng.integers(-20, 193, len(x), np.int32).clip(0)
    if seed % 8 == 0:
        lengths[rng.integers(len(x))] = 300
    source = kernel(parameters, tile_loop(pick, trips), FUNCTIONS)
    return compare(source, [x, lengths, np.zeros_like(x)], blocks)


@pytest.mark.parametrize("seed", [*range(11), 109])
def test_scalar_code(seed):
    check_scalar_code(seed)


@pytest.mark.parametrize("seed", range(12))
def test_tile_loops(seed, monkeypatch):
    if seed % 2:  # several batches
        monkeypatch.setattr(tile_loops, "_MAX_ROWS", 12)
    check_tile_loop(seed)


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(50, 1050, 50))
def test_a_thousand_of_each(first, monkeypatch):
    if first % 100:
        monkeypatch.setattr(tile_loops, "_MAX_ROWS", 12)
    for seed in range(first, first + 50):
        check_scalar_code(seed)
        check_tile_loop(seed)
