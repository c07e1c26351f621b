"""Rules for registers in SIMD functions. Each remedy is followed, and works."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.ops.harness import BF16, counting, f16, f32, first, leading, repeated, vector

pytestmark = pytest.mark.filterwarnings("error")

WORDS = counting("u4", 256)
ONE = WORDS[:64]
BARRIER = "LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();"
Refused, Warned = emulator.DeviceRuleError, emulator.DeviceWarning


def on_words(code, expected=ONE):
    return vector(code, expected.astype("u4"), a=WORDS)


def loop(name, trips=2):
    return f"for (uint16_t {name} = 0; {name} < {trips}; ++{name})"


def each(template, count):
    return " ".join(template.replace("#", str(k)) for k in range(count))


PRIME = "UnalignRegForLoad u#; LoadUnAlignPre(u#, pa + #);"
LOAD = "LoadUnAlign(d, u#, pa + #);"
START = "UnalignRegForStore s#; auto p# = out + # * 8; StoreUnAlign(p#, a, s#, 1);"
FINISH = "StoreUnAlignPost(p#, s#, 0);"
FIRSTS = np.where((ONE % 8 == 0) & (ONE < 40), 0, 7)
PAIR = "RegTensor<uint32_t> r[2];"
SQUEEZE = "Squeeze<uint32_t, GatherMaskMode::STORE_REG>(d, a, all);"
SQUEEZED = "UnalignRegForStore u; ClearSpr<SpecialPurposeReg::AR>(); %s StoreUnAlign(out, d, u);"
OVERWRITE = "Duplicate(d2, 5); StoreAlign(pa, d2, all);"
STREAM = "UnalignRegForLoad u; %s LoadUnAlign(d, u, pa + 1);"
PRE = "LoadUnAlignPre(u, pa + 1);"
FIVES = np.r_[[5] * 63, 64]
# Each trip stores what the next one loads.
CHAIN = (
    "UnalignRegForLoad u; auto p = pa + 1; LoadUnAlignPre(u, p);"
    + loop("i")
    + "{ %s LoadUnAlign(d, u, p, 64); Store(p, d);"
    + BARRIER
    + "}"
)
SOME = first(2, "half")
BFLOATS = repeated(BF16, 1)

# The kind of report, its code, text that draws it, and that text once it follows the remedy.
RULES = {
    "five load streams": (
        Refused,
        "unaligned-registers",
        each(PRIME, 5) + each(LOAD, 5),
        on_words(each(PRIME + LOAD, 5), ONE + 4),
    ),
    "Load has a stream": (
        Refused,
        "unaligned-registers",
        each(PRIME, 4) + "Load(d2, pa + 1);" + each(LOAD, 4),
        on_words("Load(d2, pa + 1);" + each(PRIME, 4) + each(LOAD, 4), ONE + 3),
    ),
    "five store streams": (
        Refused,
        "unaligned-registers",
        each(START, 5) + each(FINISH, 5),
        on_words(each(START + FINISH, 5), FIRSTS),
    ),
    "an array of streams": (
        Refused,
        "unaligned-registers",
        "UnalignRegForLoad u[5];"
        + each("LoadUnAlignPre(u[#], pa);", 5)
        + each("LoadUnAlign(d, u[#], pa);", 5),
        on_words(
            "UnalignRegForLoad u[5];"
            + each("LoadUnAlignPre(u[#], pa); LoadUnAlign(d, u[#], pa);", 5)
        ),
    ),
    "Interleave": (
        Refused,
        "register-overlap",
        "Interleave(d, d, a, a);",
        on_words("Interleave(d, a, a, a);", ONE // 2),
    ),
    "asc_deintlv": (
        Refused,
        "register-overlap",
        PAIR + "asc_deintlv(r[1], r[1], a, a); d = r[1];",
        on_words(PAIR + "asc_deintlv(r[1], r[0], a, a); d = r[1];", ONE * 2 % 64),
    ),
    "ExpSub of halves": (
        Refused,
        "register-overlap",
        "ExpSub((RegTensor<float>&)a, a, a, all); d = (RegTensor<float>&)a;",
        vector("ExpSub(d, a, a, all); ExpSub(d, d, d, all);", f32(1), a=f16(3)),
    ),
    "MulsCast": (
        Refused,
        "register-overlap",
        "MulsCast((RegTensor<half>&)a, a, 2.0f, all); d = (RegTensor<half>&)a;",
        vector("MulsCast(d, a, 2.0f, all);", f16(6, 0), a=f32(3)),
    ),
    "a counter picks a register": (
        Refused,
        "register-index",
        f"{PAIR}\n#pragma unroll\n{loop('i')} LoadAlign(r[i], pa + i * 64); d = r[1];",
        on_words(f"{PAIR} {each('LoadAlign(r[#], pa + # * 64);', 2)} d = r[1];", ONE + 64),
    ),
    "through a variable and a pointer": (
        Refused,
        "register-index",
        f"{PAIR} auto p = &r[0]; {loop('i')} {{ uint16_t k = i; p[k] = a; }} d = r[1];",
        on_words(f"{PAIR} uint16_t k = 1; {loop('i')} r[k] = a; d = r[1];"),
    ),
    "AddrReg with no loop": (
        Warned,
        "address-register",
        "LoadAlign(d, pa, CreateAddrReg<uint32_t>(2, 8));",
        on_words("LoadAlign(d, pa + 2 * 8);", ONE + 16),
    ),
    "AddrReg with too few loops": (
        Warned,
        "address-register",
        loop("i") + "LoadAlign(d, pa, CreateAddrReg<uint32_t>(2, 8, i, 8));",
        on_words(loop("i") + "LoadAlign(d, pa + 16, CreateAddrReg<uint32_t>(i, 8));", ONE + 24),
    ),
    "merging bfloat16": (
        Warned,
        "merging-duplicate",
        SOME + "d = a; Duplicate<bfloat16_t, MaskMergeMode::MERGING>(d, (bfloat16_t)2.0f, m);",
        vector(
            SOME + "Duplicate(d2, (bfloat16_t)2.0f); Select(d, d2, a, m);",
            leading(BF16, 2, 2, rest=1),
            a=BFLOATS,
        ),
    ),
    "two Squeezes": (
        emulator.Fault,
        "undefined-behaviour",
        SQUEEZED % (SQUEEZE * 2),
        on_words(SQUEEZED % (SQUEEZE.replace("STORE_REG", "NO_STORE_REG") + SQUEEZE)),
    ),
    "a store after the priming": (
        emulator.Fault,
        "missing-barrier",
        STREAM % (PRE + OVERWRITE + BARRIER),
        on_words(STREAM % (OVERWRITE + BARRIER + PRE), FIVES),
    ),
    "a barrier after the priming": (
        emulator.Fault,
        "missing-barrier",
        STREAM % (OVERWRITE + PRE + BARRIER),
        on_words(STREAM % (PRE + OVERWRITE + BARRIER + PRE), FIVES),
    ),
    "a stream that feeds itself": (
        emulator.Fault,
        "missing-barrier",
        CHAIN % "",
        on_words(CHAIN % "LoadUnAlignPre(u, p);", ONE + 1),
    ),
}


@pytest.mark.parametrize("rule", RULES)
def test_a_broken_rule_is_reported_and_its_remedy_works(rule):
    kind, code, broken, mended = RULES[rule]
    mended.check()
    case = vector(broken, mended.expected, **mended.inputs)
    for mode in ("reference", "fast"):
        with pytest.raises(kind) as caught:
            case.run(mode)
        assert caught.value.code == code
        assert caught.value.remedy
    case.run(ignore=[code])


def test_a_stream_may_miss_a_store_to_lanes_that_it_does_not_use():
    store = "Duplicate(d2, 5);" + first(8, "float") + "StoreAlign(pa, d2, m);"
    drop = "n = 7; m = UpdateMask<float>(n); Select(d, d2, d, m);"
    on_words(STREAM % (PRE + store + BARRIER) + drop, np.where(ONE < 7, 5, ONE + 1)).check()


def test_a_stream_sees_a_store_past_its_first_block():
    store = "Duplicate(d2, 5); StoreAlign(pa + 8, d2, all);"
    on_words(STREAM % (PRE + store + BARRIER), np.where(ONE < 7, ONE + 1, 5)).check()


@pytest.mark.parametrize(
    ("terms", "start"), [("1, 8", 24), ("i, 8", 24), ("j + 1, 8", 24), ("j, 64, i, 8", 88)]
)
def test_an_address_register_follows_the_nearest_loops_whatever_its_indices(terms, start):
    code = loop("i") + loop("j", 4) + f"LoadAlign(d, pa, CreateAddrReg<uint32_t>({terms}));"
    with pytest.warns(Warned, match="ignores this index"):
        on_words(code, ONE + start).check()


def test_an_index_may_come_through_a_helper_or_have_no_stride():
    helper = """__simd_callee__ inline Reg::AddrReg row(uint16_t at) {
        return Reg::CreateAddrReg<uint32_t>(0, 0, at, 8);
    }"""
    source = on_words(loop("i") + loop("j", 4) + "LoadAlign(d, pa, row(j));").source
    program, out = emulator.load(source.replace("__simd_vf__", helper + "__simd_vf__")), ONE * 0
    program.launch("test", WORDS.copy(), out)
    np.testing.assert_array_equal(out, ONE + 24)


def test_a_helper_takes_its_unaligned_registers_from_the_callers():
    helper = """__simd_callee__ inline void at(Reg::RegTensor<uint32_t>& d, __ubuf__ uint32_t* p) {
        Reg::UnalignRegForLoad u; Reg::LoadUnAlignPre(u, p); Reg::LoadUnAlign(d, u, p);
    }"""
    source = on_words(each(PRIME, 4) + "at(d2, pa);" + each(LOAD, 4)).source
    program = emulator.load(source.replace("__simd_vf__", helper + "__simd_vf__"))
    with pytest.raises(Refused, match="unaligned-registers"):
        program.launch("test", WORDS.copy(), ONE.copy())
