"""`T.simd`: each intrinsic against numpy, mixing with plain loops, and refusals."""

import inspect

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang.language import simd as S
from tests.cxx.syntax import assert_valid_cxx

RNG = np.random.default_rng(0)
FLOATS = RNG.permutation(np.arange(-64, 64, dtype=np.float32) + 0.5)
A, B = FLOATS.reshape(2, 64)
WORDS = RNG.integers(0, 1 << 32, 128, dtype=np.uint32)
V, W = WORDS.reshape(2, 64)
BYTES = RNG.integers(0, 256, 512, dtype=np.uint8)
LANE = np.arange(64)


def build(body, x, y, **options):
    """A kernel that runs `body(x, y)` on UB copies of two arrays."""
    x_type, y_type = x.dtype.name, y.dtype.name

    @T.prim_func
    def main(X: T.Tensor(x.size, x_type), Y: T.Tensor(y.size, y_type)):
        with T.Kernel(1):
            source, target = T.alloc_shared(x.size, x_type), T.alloc_shared(y.size, y_type)
            T.copy(X, source)
            T.copy(Y, target)
            with T.SimdVF():
                body(source, target)
            T.copy(target, Y)

    return al.compile(main, **options)


def check(body, x, expected):
    result = np.zeros(expected.size, expected.dtype)
    kernel = build(body, x, result)
    kernel(x, result)
    np.testing.assert_array_equal(result.reshape(expected.shape), expected)
    assert_valid_cxx(kernel.source)


def check_registers(x, cases):
    """Each case is a function of the first two registers of `x`, and the register it gives."""
    lanes = 256 // x.itemsize

    def body(source, target):
        a, b = S.vld(source[0]), S.vld(source[lanes])
        for row, (function, _) in enumerate(cases):
            S.vsts(target[row * 256], function(a, b))

    check(body, x, np.stack([np.ascontiguousarray(want).view(np.uint8) for _, want in cases]))


def f32(values):
    return np.asarray(values, np.float32)


def leading(values, dtype=np.float32):
    return np.pad(np.asarray(values, dtype), (0, 256 // np.dtype(dtype).itemsize - len(values)))


def first(count):
    return S.update_mask(count)


def test_float_arithmetic():
    check_registers(
        FLOATS,
        [
            (S.vadd, A + B), (S.vsub, A - B), (S.vmul, A * B), (S.vdiv, A / B),
            (S.vmax, np.maximum(A, B)), (S.vmin, np.minimum(A, B)), (S.vabsdif, abs(A - B)),
            (S.vprelu, np.where(A > 0, A, A * B)),
            (lambda a, b: S.vadd(a, b, first(9)), leading((A + B)[:9])),
            (lambda a, _: S.vabs(a), abs(A)), (lambda a, _: S.vneg(a), -A),
            (lambda a, _: S.vrelu(a), np.maximum(A, 0)),
            (lambda a, _: S.vlrelu(a, 0.25), np.where(A > 0, A, A / 4)),
            (lambda a, _: S.vadds(a, 2), A + 2), (lambda a, _: S.vmuls(a, 3), A * 3),
            (lambda a, _: S.vmaxs(a, 1), np.maximum(A, 1)),
            (lambda a, _: S.vmins(a, 1), np.minimum(A, 1)),
            (lambda a, _: S.vsqrt(S.vmul(a, a), precision="ftz_false"), abs(A)),
            (lambda a, _: S.vexp(a), f32(np.exp(A.astype(float)))),
            (lambda a, _: S.vln(S.vabs(a)), f32(np.log(abs(A).astype(float)))),
            (lambda a, _: S.vexpdif(a, S.vadds(a, 1)), f32([np.exp(-1)] * 64)),
            (lambda a, b: S.vxor(a, b), A.view(np.uint32) ^ B.view(np.uint32)),
            (lambda a, b: a * b + 1, A * B + 1),
        ],
    )  # fmt: skip


def test_integer_arithmetic():
    wide, upper = V.astype(np.uint64) * W, V.view(np.int16)[64:]
    counts = lambda: S.vand(S.vci(0, "uint32"), S.vdup(31, "uint32"))  # noqa: E731
    shifts, ones = (LANE % 32).astype(np.uint32), lambda mask: S.vdup(1, "uint32", mask)
    check_registers(
        WORDS,
        [
            (S.vand, V & W), (S.vor, V | W), (lambda a, _: S.vnot(a), ~V),
            (lambda a, _: S.vshls(a, 3), V << 3), (lambda a, _: S.vshrs(a, 3), V >> 3),
            (lambda a, _: S.vshl(a, counts()), V << shifts),
            (lambda a, _: S.vshr(a, counts()), V >> shifts),
            (lambda a, b: S.vmull(a, b)[0], V * W),
            (lambda a, b: S.pair_get(S.vmull(a, b), 1), (wide >> 32).astype(np.uint32)),
            (lambda a, b: ones(S.vaddc(a, b)[0]), (V + W < V).astype(np.uint32)),
            (lambda a, b: S.vaddcs(a, b, S.vaddc(a, b)[0])[1], V + W + (V + W < V)),
            (lambda a, b: S.vsubcs(a, b, S.vsubc(a, b)[0])[1], V - W - (V < W)),
            (lambda a, _: S.vpack(a), leading(V.astype(np.uint16), np.uint16)),
            (lambda a, _: S.vunpack(T.reinterpret(a, "int16x128"), 1), upper.astype(np.int32)),
            (lambda a, b: S.vselr(a, b), V[W % 64]),
        ],
    )  # fmt: skip


def test_across_lanes():
    blocks, woven = A.reshape(8, 8), np.stack([A, B], 1).ravel()
    with_index = lambda at: leading([A[at].view(np.uint32), at], np.uint32)  # noqa: E731
    check_registers(
        FLOATS,
        [
            (lambda a, _: S.vcadd(a), leading([A.sum()])),
            (lambda a, _: S.vcmax(a), with_index(A.argmax())),
            (lambda a, _: S.vcmin(a), with_index(A.argmin())),
            (lambda a, _: S.vcgadd(a), leading(blocks.sum(1))),
            (lambda a, _: S.vcgmax(a), leading(blocks.max(1))),
            (lambda a, _: S.vcgmin(a), leading(blocks.min(1))),
            (lambda a, _: S.vcpadd(a), leading(A[::2] + A[1::2])),
            (lambda a, _: S.vdupv(a), np.full_like(A, A[0])),
            (lambda a, _: S.vdupv(a, pos="POS_HIGHEST"), np.full_like(A, A[-1])),
            (lambda *_: S.vci(5, "int32", "DEC_ORDER"), (68 - LANE).astype(np.int32)),
            (lambda a, b: S.vintlv(a, b)[1], woven[64:]),
            (lambda a, b: S.vdintlv(a, b)[1], FLOATS[1::2]),
            (lambda a, _: S.vsqz(a, S.vcmps(a, 0)), leading(A[A < 0])),
            (lambda a, _: S.vusqz(S.vcmps(a, 0)), (np.cumsum(A < 0) - (A < 0)).astype(np.int32)),
        ],
    )


def test_masks():
    every, less, negative = lambda: S.pset(32), A < B, A < 0
    woven = np.stack([less, negative], 1).ravel()
    masks = [
        (lambda p, q: S.pand(p, q, every()), less & negative),
        (lambda p, q: S.por(p, q, first(40)), (less | negative) & (LANE < 40)),
        (lambda p, q: S.pxor(p, q, every()), less ^ negative),
        (lambda p, _: S.pnot(p, every()), ~less),
        (lambda p, q: S.psel(p, q, S.pge(32, "PAT_VL16")), np.where(LANE < 16, less, negative)),
        (lambda p, q: S.pintlv(p, q)[0], woven[:64]),
        (lambda p, q: S.pdintlv(p, q)[1], np.concatenate([less, negative])[1::2]),
        (lambda p, _: S.punpack(S.ppack(p)), less),
        (lambda *_: S.pset(32, "PAT_M4"), LANE % 4 == 0),
    ]

    def selecting(make):
        return lambda a, b: S.vsel(a, b, make(S.vcmp(a, b, op="lt"), S.vcmps(a, 0)))

    check_registers(FLOATS, [(selecting(make), np.where(want, A, B)) for make, want in masks])


def test_conversions():
    def placed(values, part):
        lanes = np.zeros((64, 4 // values.itemsize), values.dtype)
        lanes[:, part] = values
        return lanes.ravel()

    check_registers(
        FLOATS,
        [
            (lambda a, _: S.vcvt(a, "int32"), np.rint(A).astype(np.int32)),
            (lambda a, _: S.vcvt(a, "int32", round="ROUND_F"), np.floor(A).astype(np.int32)),
            (lambda a, _: S.vcvt(a, T.float16, part=1), placed(A.astype(np.float16), 1)),
            (
                lambda a, _: S.vcvt(a, "float8_e4m3fn", part=3),
                placed(A.astype(ml_dtypes.float8_e4m3fn), 3),
            ),
            (lambda a, _: S.vcvt(S.vcvt(a, "bfloat16"), "float32"), A),
        ],
    )


def test_fp4_goes_through_bfloat16():
    x = np.resize(np.array([0.4, -1.4, 2.9, 7, -5.5], ml_dtypes.bfloat16), 128)

    def body(source, target):
        S.vsts(target[0], S.vcvt(S.vcvt(S.vld(source[0]), T.float4_e2m1fn), "bfloat16"))

    check(body, x, np.resize(np.array([0.5, -1.5, 3, 6, -6], x.dtype), 128))


def test_division_rounds_correctly_unless_it_is_to_be_fast():
    x = f32(RNG.standard_normal(128))
    x[:5], x[64:69] = [1, 0, 3e38, 1e-30, np.inf], [0, 2, 1e-3, 1e30, 2]

    def body(source, target):
        S.vsts(target[0], S.vdiv(S.vld(source[0]), S.vld(source[64])))

    with np.errstate(all="ignore"):
        check(body, x, x[:64] / x[64:])
    assert "MulAddDst" in build(body, x, x).source
    assert "MulAddDst" not in build(body, x, x, precision="fast").source


def test_loads():
    halves = BYTES.view(np.uint16)
    cases = {
        "BRC_B16": np.full(128, halves[16]),
        "BRC_B32": np.tile(halves[16:18], 64),
        "US_B16": halves[16:80].repeat(2),
        "UNPK_B16": halves[16:80].astype(np.uint32).view(np.uint16),
        "E2B_B16": halves[16:24].repeat(16),
        "BLK": np.tile(halves[16:32], 8),
    }

    def body(source, target):
        for row, dist in enumerate(cases):
            S.vsts(target[row * 128], S.vld(source[16], dist))
        even, odd = S.vld2(source[0])
        S.vst2(target[768], odd, even)

    check(body, halves, np.concatenate([*cases.values(), halves.reshape(-1, 2)[:, ::-1].ravel()]))


def test_stores():
    def body(source, target):
        value = S.vld(source[0])
        S.vsts(target[0], value, dist="PK_B32")
        S.vsts(target[128], value, dist="PK4_B32")
        S.vsts(target[196], value, dist="ONEPT_B32")
        S.pst(target[224], S.pld(source[0]))

    parts = [V.astype(np.uint16), V.astype(np.uint8), leading([0, V[0]], np.uint32)[:8], V[:8]]
    check(body, WORDS, np.concatenate([part.view(np.uint8) for part in parts]))


def test_gathers_and_scatter():
    def body(source, target):
        backwards = S.vci(0, "int32", "DEC_ORDER")
        S.vsts(target[0], S.vgather2(source[11], backwards))
        S.vscatter(S.vld(source[0]), target[64], backwards)
        S.vsts(target[128], S.vgatherb(source[0], S.vmuls(S.vci(0, "uint32"), 64)))

    expected = [FLOATS[11:75][::-1], A[::-1], FLOATS.reshape(8, 16)[:, :8].ravel()]
    check(body, FLOATS, np.concatenate(expected))


def test_pointers_move_on():
    @T.macro
    def body(source, target):
        reader, writer = (
            S.make_ubuf_ptr(source[0], "float32"),
            S.make_ubuf_ptr(target[0], "float32"),
        )
        for _ in T.serial(2):
            value, reader = S.vld(reader, post_inc=64)
            writer = S.vsstb(value, writer, (2 << 16) | 1, update=True)

    check(body, FLOATS, FLOATS.reshape(2, 8, 8).transpose(1, 0, 2))
    assert "LocalMemBar" not in build(body, FLOATS, FLOATS).source  # the blocks interleave


def test_mutable_registers():
    @T.macro
    def body(source, target):
        sums, scaled = S.alloc_local((2,), "float32"), S.alloc_var("float32")
        scaled = S.vdup(1, "float32")
        for k in T.unroll(2):
            sums[k] = S.vdup(k, "float32")
        for _ in T.serial(3):
            for k in T.unroll(2):
                S.vmula(sums[k], S.vld(source[64 * k]), S.vdup(2, "float32"))
            S.vaxpy(scaled, S.vld(source[0]), 4)
        S.vmadd(scaled, S.vdup(2, "float32"), sums[0])
        sums[1] = S.vadds(sums[1], 100, first(5), mode="MODE_MERGING")
        S.vsts(target[0], scaled)
        S.vsts(target[64], sums[1])

    check(body, FLOATS, f32([30 * A + 2, 6 * B + 1 + 100 * (LANE < 5)]))


def test_histograms():
    @T.macro
    def body(source, target):
        counts = S.alloc_local((2,), "uint16")
        counts[0] = counts[1] = S.vdup(0, "uint16")
        for j in T.serial(2):
            S.dhistv2(counts[0], S.vld(source[256 * j]), bin=1)
            S.chistv2(counts[1], S.vld(source[256 * j]))
        S.vsts(target[0], counts[0])
        S.vsts(target[128], counts[1])

    counts = np.bincount(BYTES, minlength=256)
    check(body, BYTES, np.concatenate([counts[128:], counts.cumsum()[:128]]).astype(np.uint16))


def test_intrinsics_mix_with_loops_and_reductions_and_need_no_barriers():
    @T.macro
    def body(source, target):
        peak = T.alloc_shared((1,), "float32")
        for j in T.Parallel(128):
            target[j] = source[j] * 2
        T.reduce_max(target, peak)
        for j in T.serial(2):
            S.vsts(source[64 * j], S.vsub(S.vld(target[64 * j]), S.vld(peak[0], "BRC_B32")))
        for j in T.Parallel(128):
            target[j] = source[127 - j] + 1

    check(body, FLOATS, (2 * FLOATS - 2 * FLOATS.max())[::-1] + 1)


def test_a_barrier_of_the_users_is_kept():
    def body(source, target):
        S.vsts(target[0], S.vld(source[0]))
        S.mem_bar("VST_VLD")
        S.vsts(target[64], S.vld(target[0], "BRC_B32"))

    check(body, FLOATS, np.concatenate([A, np.full_like(A, A[0])]))
    assert (
        "LocalMemBar<Reg::MemType::VEC_STORE, Reg::MemType::VEC_LOAD>"
        in build(body, A, FLOATS).source
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, _: S.vexp(S.vcvt(a, "bfloat16")), "vexp` has no form for bfloat16"),
        (lambda a, _: S.vadd(a, S.vcvt(a, "int32")), "one type, not float32 and int32"),
        (lambda a, _: S.vadd(a, 1.0), "needs a register"),
        (lambda a, _: S.vadds(a, a), "needs a scalar"),
        (lambda a, _: S.vadd(a, a, a), "needs a mask"),
        (lambda a, _: S.vcvt(a, "int8"), "cannot convert float32 to int8"),
        (lambda a, _: S.vcvt(a, "float16", part=2), "has no part"),
        (lambda a, _: S.vcvt(a, "float8_e5m2", round="ROUND_Z"), "has no rounding"),
        (lambda a, _: S.vld(a), "needs an address in the UB"),
        (lambda _, x: S.vld(x[0], "UNPK4_B8"), "no UNPACK4 distribution for float32"),
        (lambda _, x: S.vld(x[0], "NORMAL"), "has no distribution"),
        (lambda a, _: S.vmula(a, a, a), "updates a mutable register"),
        (lambda a, _: S.vadd(a, a, mode="MODE_MERGING"), "assigned straight to a mutable register"),
    ],
)
def test_refusals_name_the_cause_and_the_line(function, message):
    def body(source, target):
        S.vsts(target[0], function(S.vadds(S.vld(source[0]), 1), source))

    with pytest.raises(al.KernelError, match=message) as caught:
        build(body, A, A)
    assert "body(source, target)" in caught.value.text


def test_intrinsics_need_a_simd_region():
    with pytest.raises(al.KernelError, match="SimdVF"):

        @T.prim_func
        def main():
            with T.Kernel(1):
                S.pset(32)


def test_every_intrinsic_is_documented():
    assert [name for name in S.__all__ if not inspect.getdoc(getattr(S, name))] == []


@pytest.mark.parametrize(("stored", "barriers"), [(0, 0), (1, 1)])
def test_a_store_needs_no_barrier_after_the_load_that_fills_its_register(stored, barriers):
    @T.macro
    def body(source, target):
        held = S.alloc_local((2,), "float32")
        held[0], held[1] = S.vld(target[0]), S.vld(source[0])
        S.vmula(held[0], S.vld(source[64]), S.vld(source[64]))
        S.vsts(target[0], held[stored])
        S.vsts(target[64], held[1 - stored])

    check(body, FLOATS, np.concatenate([A, B * B] if stored else [B * B, A]))
    assert build(body, FLOATS, FLOATS).source.count("LocalMemBar") == barriers
