import numpy as np
import pytest

from tests.emulator.ops.harness import C_NAMES, counting, first, leading, repeated, u32, vector

WORDS = counting("u4", 256, start=1000)
HALVES = counting("u2", 512, start=1000)
BYTES = counting("u1", 512, start=1)
LONGS = counting("i8", 128) * (2**32 + 1)
BY_WIDTH = {8: BYTES, 16: HALVES, 32: WORDS}
UPDATE, BLOCKS = "PostLiteral::POST_MODE_UPDATE", "DataCopyMode::DATA_BLOCK_COPY"
TWICE = "for (uint16_t i = 0; i < 2; ++i)"


def in_loops(code, *trips):
    """`code` in a loop for each count of trips, with the counters `i0`, `i1` and so on."""
    loops = (f"for (uint16_t i{k} = 0; i{k} < {count}; ++i{k})" for k, count in enumerate(trips))
    return f"{' '.join(loops)} {{ {code} }}"


def load(dist, data, expected, offset=0):
    code = f"LoadAlign<{C_NAMES[data.dtype]}, LoadDist::DIST_{dist}>(d, pa + {offset});"
    return vector(code, expected, a=data)


def spaced(values, ratio):
    return np.kron(values, np.eye(1, ratio, dtype=values.dtype)[0])


def stored(values, size=None):
    """`out`, once the values are at its start."""
    out = np.full(size or 256 // values.itemsize, 7, values.dtype)
    out[: values.size] = values
    return out


def store(dist, data, expected, mask="m = all;", offset=0):
    code = (
        f"{mask} StoreAlign<{C_NAMES[data.dtype]}, StoreDist::DIST_{dist}>(out + {offset}, a, m);"
    )
    return vector(code, expected, a=data)


def blocks_of(data, *numbers):
    return data.reshape(-1, 32 // data.itemsize)[list(numbers)].ravel()


LOADS = [
    load("NORM", WORDS, WORDS[8:72], 8),
    load("NORM", LONGS, LONGS[4:36], 4),
    load("BLK", HALVES, np.tile(HALVES[16:32], 8), 16),
    load("UNPACK4_B8", BYTES, spaced(BYTES[:64], 4)),
    *(load(f"BRC_B{n}", x, repeated(x.dtype, x[3]), 3) for n, x in BY_WIDTH.items()),
    *(load(f"UNPACK_B{n}", x, spaced(x[: 1024 // n], 2)) for n, x in BY_WIDTH.items()),
    *(load(f"E2B_B{n}", BY_WIDTH[n], np.repeat(BY_WIDTH[n][8:16], 256 // n), 8) for n in (16, 32)),
    *(load(f"US_B{n}", BY_WIDTH[n], np.repeat(BY_WIDTH[n][: 1024 // n], 2)) for n in (8, 16)),
    *(load(f"DS_B{n}", BY_WIDTH[n], BY_WIDTH[n][: 4096 // n : 2]) for n in (8, 16)),
    vector(f"{TWICE} LoadAlign<uint32_t, {UPDATE}>(d, pa, 16);", WORDS[16:80], a=WORDS),
    vector("LoadAlign<uint32_t, PostLiteral::POST_MODE_NORMAL>(d, pa, 16);", WORDS[16:80], a=WORDS),
    *(
        vector(
            in_loops(f"LoadAlign(d, pa, CreateAddrReg<uint32_t>({terms}));", *trips),
            WORDS[start : start + 64],
            a=WORDS,
        )
        for terms, trips, start in [
            ("i0, 8, i1, 64", (3, 2), 80),
            ("i0, 8, i1, 16, i2, 32", (2, 2, 2), 56),
            ("i0, 8, i1, 16, i2, 32, i3, 8", (2, 1, 2, 3), 56),
        ]
    ),
    vector("LoadAlign<uint32_t, LoadDist::DIST_DINTLV_B32>(d2, d, pa);", WORDS[1:128:2], a=WORDS),
    vector(
        f"{TWICE} LoadAlign<uint16_t, {UPDATE}, LoadDist::DIST_DINTLV_B16>(d, d2, pa, 16);",
        HALVES[16:272:2],
        a=HALVES,
    ),
    vector(
        f"{TWICE} LoadAlign<uint8_t, LoadDist::DIST_DINTLV_B8>(d2, d, pa, "
        "CreateAddrReg<uint8_t>(i, 0));",
        BYTES[1::2],
        a=BYTES,
    ),
    vector(
        f"LoadAlign<uint32_t, {BLOCKS}>(d, pa, 2, all);",
        blocks_of(WORDS, *range(0, 16, 2)),
        a=WORDS,
    ),
    vector(
        first(9, "uint32_t") + f"{TWICE} LoadAlign<uint32_t, {BLOCKS}, {UPDATE}>(d, pa, 30, 1, m);",
        leading("u4", *blocks_of(WORDS, 1, 31)),
        a=WORDS,
    ),
    vector("Gather(d, pa, b, all);", u32(1005, 1200), a=WORDS, b=u32(5, 200)),
    vector(
        first(1, "uint32_t") + "Gather(d, pa, b, m);", leading("u4", 1005), a=WORDS, b=u32(5, 10**6)
    ),
    vector("Gather(d, pa, b, all);", repeated("i2", 255), a=repeated("i1", -1), b=counting("u2")),
    vector("Gather(d, pa, b, all);", repeated("i8", LONGS[9], LONGS[2]), a=LONGS, b=u32(9, 2)),
    vector(
        first(2, "uint32_t") + "GatherB(d, pa, b, m);",
        leading("u2", *blocks_of(HALVES, 3, 1)),
        a=HALVES,
        b=u32(96, 32),
    ),
    vector("Load(d, pa + 3);", WORDS[3:67], a=WORDS),
    vector(
        "UnalignRegForLoad u; LoadUnAlignPre(u, pa + 3); LoadUnAlign(d, u, pa + 3); "
        "LoadUnAlign(d, u, pa + 67);",
        WORDS[67:131],
        a=WORDS,
    ),
    vector(
        f"UnalignRegForLoad u; pa += 3; LoadUnAlignPre(u, pa); {TWICE} LoadUnAlign(d, u, pa, 64);",
        WORDS[67:131],
        a=WORDS,
    ),
    vector(
        f"UnalignRegForLoad u; {TWICE} {{ AddrReg at = CreateAddrReg<uint32_t>(i, 5); "
        "LoadUnAlignPre(u, pa, at); LoadUnAlign(d, u, pa, at, 0); }",
        WORDS[5:69],
        a=WORDS,
    ),
]

STORES = [
    store("NORM", WORDS, stored(WORDS[:3]), first(3, "uint32_t")),
    store("NORM", LONGS, stored(LONGS[:3]), first(3, "int64_t")),
    *(store(f"NORM_B{n}", x, x[: 2048 // n]) for n, x in BY_WIDTH.items()),
    *(
        store(f"FIRST_ELEMENT_B{n}", x, leading(x.dtype, 7, x[0], rest=7), first(0, "float"), 1)
        for n, x in BY_WIDTH.items()
    ),
    store("PACK_B16", BYTES, stored(BYTES[:256:2])),
    store("PACK_B32", HALVES, stored(HALVES[:6:2]), first(3, "float")),
    store("PACK_B64", WORDS, stored(WORDS[:64:2])),
    store("PACK4_B32", BYTES, stored(BYTES[:12:4]), first(3, "float")),
    vector(
        first(1, "float") + f"{TWICE} StoreAlign<uint32_t, {UPDATE}>(out, a, 8, m);",
        leading("u4", 1000, *[7] * 7, 1000, rest=7),
        a=WORDS,
    ),
    vector(
        first(1, "float") + f"{TWICE} StoreAlign(out, a, CreateAddrReg<uint32_t>(i, 16), m);",
        leading("u4", 1000, *[7] * 15, 1000, rest=7),
        a=WORDS,
    ),
    vector(
        first(0, "float") + "StoreAlign<uint32_t, StoreDist::DIST_INTLV_B32>(out, a, b, m);",
        WORDS[:128],
        a=WORDS[:128:2],
        b=WORDS[1:128:2],
    ),
    vector(
        f"{TWICE} StoreAlign<uint16_t, StoreDist::DIST_INTLV_B16>(out, a, b, "
        "CreateAddrReg<uint16_t>(i, 0), all);",
        HALVES[:256],
        a=HALVES[:256:2],
        b=HALVES[1:256:2],
    ),
    vector(
        first(9, "float") + f"StoreAlign<uint32_t, {BLOCKS}>(out, a, 2, m);",
        leading("u4", *WORDS[:8], *[7] * 8, WORDS[8], rest=7),
        a=WORDS,
    ),
    vector(
        first(1, "float") + f"{TWICE} StoreAlign<uint32_t, {BLOCKS}, {UPDATE}>(out, a, 99, 1, m);",
        leading("u4", 1000, *[7] * 7, 1000, rest=7),
        a=WORDS,
    ),
    vector("Scatter(out, a, b, all);", WORDS[63::-1], a=WORDS, b=counting("u4")[::-1]),
    vector("Scatter(out, a, b, all);", stored(BYTES[:256:2]), a=BYTES, b=counting("u2")),
    vector("Store(out + 1, a);", stored(np.r_[np.uint32(7), WORDS[:64]], 72), a=WORDS),
    vector("Store(out + 1, a, 2);", leading("u4", 7, 1000, 1001, rest=7), a=WORDS),
    vector(
        "UnalignRegForStore u; out += 1; for (uint16_t i = 0; i < 4; "
        "++i) StoreUnAlign(out, a, u, 3); StoreUnAlignPost(out, u, 0);",
        leading("u4", 7, *[1000, 1001, 1002] * 4, rest=7),
        a=WORDS,
    ),
    # Without StoreUnAlignPost, the last partial block never reaches UB.
    vector("UnalignRegForStore u; StoreUnAlign(out, a, u, 11);", stored(WORDS[:8]), a=WORDS),
    vector(
        f"""UnalignRegForStore u; m = CreateMask<uint32_t, MaskPattern::M3>();
        ClearSpr<SpecialPurposeReg::AR>();
        {TWICE} {{ Squeeze<uint32_t, GatherMaskMode::STORE_REG>(d, a, m);
        StoreUnAlign(out, d, u); }}
        StoreUnAlignPost(out, u);""",
        stored(np.tile(WORDS[:64:3], 2)),
        a=WORDS,
    ),
    vector(
        """StoreAlign(out, a, all); LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();
        LoadAlign<uint32_t, LoadDist::DIST_BRC_B32>(d, out + 5);
        LocalMemBar<MemType::VEC_ALL, MemType::VEC_ALL>(); StoreAlign(out, d, all);""",
        u32(1005),
        a=WORDS,
    ),
]

CASES = LOADS + STORES


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_instruction(case):
    case.check()
