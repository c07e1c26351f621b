"""Each cell of the vendor's tables is enough, needs every step, and is what the remedies give."""

import enum
import functools
import itertools

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.running import kernel, line_of


class Step(enum.IntFlag):
    FENCE = 1
    FLUSH = 2
    BARRIER = 4
    ORDER = 8
    INVALIDATE = 16


SCALAR = {
    "cached load": "v = X[0];",
    "cached store": "X[0] = 1;",
    "uncached load": "v = ReadGmByPassDCache(X);",
    "uncached store": "WriteGmByPassDCache(X, 2);",
    "uncached atomic": "AtomicAdd(X, 3);",
    "copy load": "DataCopy(into, g, 8);",
    "copy store": "DataCopy(g, out_of, 8);",
    "copy atomic": "SetAtomicAdd<int32_t>(); DataCopy(g, out_of[8], 8); SetAtomicNone();",
}
THREADS = {
    "thread load": "w = P[0];",
    "thread store": "P[0] = 4;",
    "thread uncached load": "w = asc_ldcg(P);",
    "thread uncached store": "asc_stcg(P, 5);",
    "thread volatile load": "w = *(volatile __gm__ int32_t*)P;",
    "thread volatile store": "*(volatile __gm__ int32_t*)P = 6;",
    "thread atomic": "asc_atomic_add(P, 7);",
}
TEXTS = SCALAR | THREADS
NAMES = list(TEXTS)
FLUSH = "DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(g);"
BARRIER = "DataSyncBarrier<MemDsbT::DDR>();"
C_API = {
    FLUSH: "asc_dcci_single(X);",
    BARRIER: "asc_sync_data_barrier(DSB_DDR);",
    "WriteGmByPassDCache": "asc_store_dev",
    "AtomicAdd(X": "asc_atomic_add(X",
}


def cases(texts):
    return "\n".join(f"if (access == {NAMES.index(name)}) {{ {texts[name]} }}" for name in texts)


# Core 0 makes the first access, and the last core the second. A cached load finds its line cached.
SOURCE = kernel(
    "__gm__ int32_t* X, int first, int second, int steps",
    f"""
bool is_last = GetBlockIdx() == GetBlockNum() - 1;
Duplicate(LocalTensor<int32_t>(TPosition::VECCALC, 0, 16), 8, 16);
if (is_last && second == {NAMES.index("cached load")}) first += 0 * X[8];
if (is_last && second == {NAMES.index("thread load")}) asc_vf_call<warm>(dim3(1), X);
SyncAll();
if (GetBlockIdx() == 0) make(X, first, steps & ~{Step.INVALIDATE});
if (steps & {Step.ORDER}) SyncAll();
if (is_last) make(X, second, steps & {Step.INVALIDATE});
""",
    f"""
__simt_vf__ inline void warm(__gm__ int32_t* P) {{ int32_t w = P[8]; }}
__simt_vf__ inline void threads(__gm__ int32_t* P, int access, int steps)
{{
int32_t w;
if (steps & {Step.INVALIDATE}) asc_dcci_single(P);
{cases(THREADS)}
if (steps & {Step.FENCE}) asc_threadfence();
}}
__aicore__ inline void make(__gm__ int32_t* X, int access, int steps)
{{
GlobalTensor<int32_t> g;
g.SetGlobalBuffer(X);
LocalTensor<int32_t> out_of(TPosition::VECCALC, 0, 16), into(TPosition::VECCALC, 64, 8);
int32_t v;
if (access >= {len(SCALAR)}) {{ asc_vf_call<threads>(dim3(1), X, access, steps); return; }}
if (steps & {Step.INVALIDATE}) {FLUSH}
{cases(SCALAR)}
if (steps & {Step.FLUSH}) {FLUSH}
if (steps & {Step.BARRIER}) {BARRIER}
}}
""",
)


@functools.cache
def program(is_c_api):
    source = SOURCE
    for old, new in C_API.items() if is_c_api else ():
        source = source.replace(old, new)
    return emulator.load(source)


def unit(name):
    return name.split()[0] if name.startswith(("thread", "copy")) else "scalar"


def cell(first, second, cores):
    """The steps between two accesses, of which one writes."""
    one_core, units = cores == 1, (unit(first), unit(second))
    steps = Step(0)
    if not (one_core and units in [("scalar", "scalar"), ("thread", "thread")]):
        steps |= Step.ORDER
    if units == ("thread", "thread") and one_core:
        return Step.INVALIDATE if (first, second) == ("thread atomic", "thread load") else steps
    if first.startswith("cached") and second.startswith("cached") and one_core:
        return steps
    if units[0] == "thread":
        steps |= Step.FENCE
    if first == "cached store":
        steps |= Step.FLUSH
    if units[0] == "scalar" and "load" not in first:
        steps |= Step.BARRIER
    if units == ("scalar", "scalar") and (first, second) != ("cached load", "cached store"):
        steps |= Step.BARRIER
    if second in ("cached load", "thread load"):
        steps |= Step.INVALIDATE
    return steps


def report(first, second, steps, cores, is_c_api, mode):
    x, accesses = np.zeros(32, np.int32), map(NAMES.index, (first, second))
    try:
        program(is_c_api).launch("k", x, *accesses, int(steps), blocks=cores, mode=mode)
    except emulator.Fault as fault:
        return fault
    return None


def named_in(remedy):
    words = {
        Step.FENCE: ["asc_threadfence()"],
        Step.FLUSH: ["(tensor[index]) and then"],
        Step.BARRIER: [BARRIER[:-1]],
        Step.ORDER: ["SetFlag", "SyncAll", "PipeBarrier"],
        Step.INVALIDATE: ["(tensor[index]) right before", "asc_dcci_single"],
    }
    return Step(sum(step for step, texts in words.items() if any(t in remedy for t in texts)))


def may_overlap(name):
    return "atomic" in name or "volatile" in name


def check_row(first, cores, is_c_api, modes):
    for second, mode in itertools.product(NAMES, modes):
        attempt = functools.partial(
            report, first, second, cores=cores, is_c_api=is_c_api, mode=mode
        )
        if all("load" in x for x in (first, second)) or all("atomic" in x for x in (first, second)):
            assert attempt(Step.ORDER) is None, second
            continue
        needed = cell(first, second, cores)
        assert attempt(needed) is None, second
        # Where the order is free, leaving it out is no fault, and asks for nothing else.
        is_free = may_overlap(first) and may_overlap(second)
        for step in needed & ~(Step.ORDER * is_free):
            fault = attempt(needed & ~step)
            assert fault is not None and step in named_in(fault.remedy), (second, step, fault)
            if step is not Step.ORDER:
                is_flush = step in Step.FLUSH | Step.INVALIDATE
                assert fault.code == ("missing-flush" if is_flush else "missing-barrier")
            lines = [line_of(SOURCE, TEXTS[name]) for name in (first, second)]
            assert sorted([fault.other.line, fault.line]) == sorted(lines)
        steps = needed & Step.ORDER * is_free
        while fault := attempt(steps):
            assert named_in(fault.remedy) & ~steps, fault
            steps |= named_in(fault.remedy)
        assert steps == needed, second


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("first", NAMES)
def test_a_row(first, cores):
    check_row(first, cores, is_c_api=cores == 2, modes=["fast"])


@pytest.mark.sweep
@pytest.mark.parametrize("is_c_api", [False, True])
@pytest.mark.parametrize("cores", [1, 2, 5])
@pytest.mark.parametrize("first", NAMES)
def test_a_row_in_both_modes_and_spellings(first, cores, is_c_api):
    check_row(first, cores, is_c_api, modes=["fast", "reference"])


# Each step is an access or a flush, by some cores, with a place that may depend on the core.
SCRIPTED = SOURCE[: SOURCE.index('extern "C"')] + kernel(
    "__gm__ int32_t* X, __gm__ int32_t* Script",
    """
int32_t c = GetBlockIdx();
Duplicate(LocalTensor<int32_t>(TPosition::VECCALC, 0, 16), 8, 16);
for (int32_t i = 0; i < 5; ++i) {
    __gm__ int32_t* step = Script + i * 6;
    if (step[0]) SyncAll(); else PipeBarrier<PIPE_ALL>();
    if (step[1] >> c & 1) make(X + step[2] + c * step[3], step[4], step[5]);
}
""",
)


@pytest.mark.parametrize("count", [60, pytest.param(3000, marks=pytest.mark.sweep)])
def test_both_modes_give_the_same_report(rng, count):
    scripted, codes = emulator.load(SCRIPTED), set()
    for _ in range(count):
        script = np.int32(
            [
                rng.random(5) < 0.8,
                rng.choice([1, 2, 4, 8, 6, 15], 5),
                rng.choice([0, 8, 32], 5),
                rng.choice([0, 8, 32, 32], 5),
                rng.choice([n for n, name in enumerate(NAMES) if name != "uncached atomic"], 5),
                (rng.random((5, 5)) < 0.7) @ list(Step),
            ]
        ).T.copy()
        outcomes = []
        for mode in ("fast", "reference"):
            try:
                scripted.launch("k", x := np.zeros(160, np.int32), script, blocks=4, mode=mode)
                outcomes.append(x.tolist())
            except emulator.Fault as fault:
                outcomes.append(str(fault))
                codes.add(fault.code)
        assert outcomes[0] == outcomes[1], script
    assert codes == {"race", "missing-barrier", "missing-flush"}
