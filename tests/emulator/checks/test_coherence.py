"""Cache lines, flags, partial fences and the end of a kernel. Each case is a fault and its fix."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.running import TILES, edited, fault_of, flag, kernel, run, store, tile_arguments

pytestmark = pytest.mark.filterwarnings("error")

BARRIER, ALL, FENCE = (
    "DataSyncBarrier<MemDsbT::DDR>();",
    "PipeBarrier<PIPE_ALL>();",
    "asc_threadfence();",
)
SETUP = f"""GlobalTensor<int32_t> g; g.SetGlobalBuffer(X);
LocalTensor<int32_t> u(TPosition::VECCALC, 0, 64); Duplicate(u, 9, 64); {ALL}
int32_t c = GetBlockIdx(), v = 0;
"""
READ_BACK = f"{ALL} DataCopy(u, g, 64);"


def flush(index=0, lines="SINGLE_CACHE_LINE", memory="CACHELINE_OUT"):
    return f"DataCacheCleanAndInvalid<int32_t, CacheLine::{lines}, DcciDst::{memory}>(g[{index}]);"


def threads(name, body):
    return (
        f"__simt_vf__ inline void {name}(__gm__ int32_t* X) {{ int t = threadIdx.x, v; {body} }}\n"
    )


def call(name):
    return f"asc_vf_call<{name}>(dim3(64), X);"


def case(code, body, wrong, right, blocks=1, functions=""):
    """`HOLE` stands for the wrong text, and then for the right one."""
    return kernel("__gm__ int32_t* X", SETUP + body, functions), code, wrong, right, blocks


STORED = f"X[17] = 1; HOLE {BARRIER} {READ_BACK}"
SIGNAL = f"if (c == 0) {{ X[0] = 1; {flush()} }} else"
SIGNAL_LAST = SIGNAL.replace("c == 0", "c == 1")
WAIT = "while (ReadGmByPassDCache(X) == 0) {}"
PUBLISH = f"if (c == 0) {{ {store('X + 32', 7)} HOLE {store('X', 1)} }} else"
OVERWRITE = f"{ALL} DataCopy(g, u, 64); {ALL}"

CASES = {
    "another line is flushed": case("missing-flush", STORED, flush(15), flush(31)),
    "the whole cache": case("missing-flush", STORED, flush(), flush(0, "ENTIRE_DATA_CACHE")),
    "a flush for the UB": case(
        "missing-flush", STORED, flush(17, memory="CACHELINE_UB"), flush(17)
    ),
    "asc_dci loses a store": case(
        "missing-flush", f"X[0] = 1; {BARRIER} HOLE", "asc_dci();", "asc_dcci_entire_out();"
    ),
    "asc_dci comes early": case(
        "missing-barrier", "v = X[0]; HOLE asc_dci();", "", "asc_sync_data_barrier(DSB_ALL);"
    ),
    "a barrier for the UB": case(
        "missing-barrier",
        f"{store('X', 1)} HOLE {READ_BACK}",
        BARRIER.replace("DDR", "UB"),
        BARRIER.replace("DDR", "ALL"),
    ),
    "the barrier precedes the flush": case(
        "missing-barrier", f"X[0] = 1; HOLE {READ_BACK}", BARRIER + flush(), flush() + BARRIER
    ),
    "the barrier follows the flag": case(
        "missing-barrier",
        f"{store('X', 1)} HOLE DataCopy(u, g, 8);",
        flag("S_MTE2") + BARRIER,
        BARRIER + flag("S_MTE2"),
    ),
    "a store after the flush": case(
        "missing-flush",
        f"X[0] = 1; {flush()} {BARRIER} X[HOLE] = 2; {ALL} DataCopy(u, g, 8);",
        "7",
        "8",
    ),
    "a dirty line undoes a copy": case(
        "missing-flush", f"X[0] = 1; HOLE {ALL} DataCopy(g[8], u, 8);", BARRIER, flush() + BARRIER
    ),
    "a stale line undoes a copy": case(
        "missing-flush", f"v = X[0]; {ALL} DataCopy(g[8], u, 8); {ALL} HOLE X[0] = 1;", "", flush()
    ),
    "a preload caches it": case(
        "missing-flush",
        f"asc_datacache_preload((__gm__ uint64_t*)X, HOLE); {OVERWRITE} v = X[16];",
        "64",
        "56",
    ),
    "cores share a line": case(
        "missing-flush", f"X[c * HOLE] = 1; {flush('c')}", "15", "16", blocks=3
    ),
    "only one of them caches it": case(
        "missing-flush",
        f"if (c == 0) {{ HOLE }} else {store('X + c', 1)}",
        "X[0] = 1;",
        store("X", 1),
        blocks=2,
    ),
    "a neighbour's load cached it": case(
        "missing-flush",
        f"if (c == 0) {{ {store('X', 1)} {BARRIER} }} else v = X[HOLE]; "
        "SyncAll(); if (c) v = X[0];",
        "15",
        "16",
        blocks=2,
    ),
    "it is cached again too soon": case(
        "missing-flush",
        f"if (c) {{ {flush()} HOLE }} else {{ {store('X', 1)} {BARRIER} }} "
        "SyncAll(); if (c) v = X[0];",
        "v = X[1];",
        "",
        blocks=2,
    ),
    "cores part with a stale line": case(
        "missing-flush",
        f"v = X[c * 16]; {store('X + c * 16 + 1', 1)} {BARRIER} "
        f"if (HOLE) {flush('c * 16')} v = X[c * 16 + 1];",
        "c != 2",
        "c < 9",
        blocks=4,
    ),
    "one of many lacks its barrier": case(
        "missing-barrier",
        f"AtomicAdd(X, 1); if (HOLE) {BARRIER} SyncAll(); if (c == 5) v = X[0];",
        "c != 0",
        "c < 9",
        blocks=6,
    ),
    "one of many loads does": case(
        "missing-barrier",
        f"v = X[0]; if (HOLE) {BARRIER} SyncAll(); if (c == 5) {store('X', 1)}",
        "c != 1",
        "c < 9",
        blocks=6,
    ),
    "a flag stays in the cache": case(
        "missing-flush", f"if (c == 0) {{ X[0] = 1; HOLE }} else {WAIT}", "", flush(), blocks=2
    ),
    "the flag is up before the loop": case(
        "missing-flush",
        SIGNAL + " while (*(volatile __gm__ int32_t*)X == 0) { HOLE }",
        "",
        flush(),
        blocks=2,
    ),
    "the loop drops another line": case(
        "missing-flush",
        SIGNAL_LAST + " do { HOLE } while (X[0] == 0);",
        flush(16),
        flush(),
        blocks=2,
    ),
    "a flag overtakes its data": case(
        "missing-barrier", f"{PUBLISH} {{ {WAIT} v = X[32]; }}", "", BARRIER, blocks=2
    ),
    "the loop itself reads the data": case(
        "missing-barrier",
        PUBLISH + " while (true) if (ReadGmByPassDCache(X)) { v = X[32]; break; }",
        "",
        BARRIER,
        blocks=2,
    ),
    "a loop that only looks like a wait": case(
        "missing-barrier",
        f"while (ReadGmByPassDCache(X) == 0) {{ HOLE {store('X', 1)} {BARRIER} }}",
        "",
        BARRIER,
    ),
    "some threads lack the fence": case(
        "missing-barrier",
        call("f") + READ_BACK,
        "t < 63",
        "t < 64",
        functions=threads("f", f"X[t] = 1; if (HOLE) {FENCE}"),
    ),
    "idle threads need none": case(
        "missing-barrier",
        call("f") + READ_BACK,
        "} else {",
        "",
        functions=threads("f", f"if (t < 9) {{ X[t] = 1; HOLE {FENCE} }}"),
    ),
    "the fence precedes the store": case(
        "missing-barrier",
        call("f") + READ_BACK,
        "",
        FENCE,
        functions=threads("f", f"{FENCE} X[t] = 1; asc_syncthreads(); HOLE"),
    ),
    "a fence for the block": case(
        "missing-barrier",
        call("f") + READ_BACK,
        "asc_threadfence_block();",
        FENCE,
        functions=threads("f", "X[t] = 1; HOLE"),
    ),
    "a thread's flag overtakes its data": case(
        "missing-barrier",
        f"if (c == 0) {call('f')} else {{ {WAIT} v = X[32]; }}",
        "",
        FENCE,
        2,
        threads(
            "f", f"if (t == 0) {{ X[32] = 7; HOLE *(volatile __gm__ int32_t*)X = 1; }} {FENCE}"
        ),
    ),
    "a thread's store caches its line": case(
        "missing-flush",
        call("f") + OVERWRITE + call("h"),
        "X[t] = 1;",
        "asc_stcg(X + t, 1);",
        functions=threads("f", "HOLE" + FENCE) + threads("h", "v = X[t];"),
    ),
    "the threads' lines are longer": case(
        "missing-flush",
        call("f") + OVERWRITE + call("h"),
        "31",
        "32",
        functions=threads("f", "v = X[0];" + FENCE) + threads("h", "v = X[HOLE];"),
    ),
    "one warp invalidates": case(
        "missing-flush",
        call("f") + OVERWRITE + call("h"),
        "",
        "asc_syncthreads();",
        functions=threads("f", "v = X[t];" + FENCE)
        + threads("h", "if (t == 0) asc_dcci_entire(X); HOLE v = X[t];"),
    ),
    "a thread's own atomic": case(
        "missing-flush",
        call("f"),
        "",
        "asc_dcci_single(X + t);",
        functions=threads(
            "f",
            "for (int i = 0; i < 2; ++i) { HOLE v = X[t]; "
            "asc_atomic_add(X + t, 1); asc_syncthreads(); }",
        ),
    ),
}


def zeros():
    return np.zeros(64, np.int32)


@pytest.mark.parametrize("name", CASES)
def test_a_fault_and_its_fix(name):
    source, code, wrong, right, blocks = CASES[name]
    broken, mended, ignored = edited(source, "HOLE", wrong), zeros(), zeros()
    assert fault_of(broken, zeros(), blocks=blocks).code == code
    run(broken, ignored, blocks=blocks, ignore=["missing-barrier", "missing-flush"])
    run(edited(source, "HOLE", right), mended, blocks=blocks)


def test_a_stale_read_names_three_lines():
    body = f"v = X[1];\n{store('X', 5)} {BARRIER}\nv = X[0];"
    fault = fault_of(kernel("__gm__ int32_t* X", SETUP + body), zeros())
    assert (fault.buffer, fault.element, fault.line - fault.other.line) == ("X", 0, 1)
    assert "the line was cached at" in fault.notes[-1] and "v = X[1];" in fault.notes[-1]


def test_a_flag_that_was_seen_is_complete_with_all_its_line():
    body = f"""if (c == 0) {{ X[1] = 7; X[0] = 1; {flush()} }}
        else {{ do {{ {flush()} }} while (X[0] == 0); X[2] = X[0] + X[1]; X[0] = 0; }}"""
    for schedule in range(3):
        x = zeros()
        run(kernel("__gm__ int32_t* X", SETUP + body), x, blocks=2, schedule=schedule)
        assert x[:3].tolist() == [0, 7, 8]


def test_a_flush_may_name_no_tensor_or_pass_its_end():
    entire = "DataCacheCleanAndInvalid<int32_t, CacheLine::ENTIRE_DATA_CACHE>(unset);"
    body = f"GlobalTensor<int32_t> unset; X[63] = 1; {flush(64)} {flush(-1)} {entire} {BARRIER}"
    x = zeros()
    run(kernel("__gm__ int32_t* X", SETUP + body + READ_BACK), x)
    assert x[63] == 1


def test_a_volatile_store_defines_an_output():
    x, function = zeros(), threads("f", "((volatile __gm__ int32_t*)X)[t] = t;")
    run(kernel("__gm__ int32_t* X", call("f"), function), x, outputs=[0])
    assert x.tolist() == list(range(64))


def test_batched_trips_do_not_hide_a_stale_line():
    """Each trip caches the line that the next one writes to."""
    body = f"""for (int i = 0; i < 40; ++i) {{
        DataCopy(g[i * 16], u, 8); {ALL} int32_t ahead = X[i * 16 + HOLE]; {ALL} }}
        v = X[30 * 16];"""
    source, x = kernel("__gm__ int32_t* X", SETUP + body), np.zeros(700, np.int32)
    assert fault_of(edited(source, "HOLE", "24"), x).code == "missing-flush"
    run(edited(source, "HOLE", "8"), x)


def test_a_kernel_with_static_tensors_must_end_with_a_barrier():
    source = edited(
        TILES, "WaitFlag<HardEvent::MTE3_V>(1);\n\n" + ALL, "WaitFlag<HardEvent::MTE3_V>(1);"
    )
    with pytest.raises(emulator.DeviceWarning, match=r"unfinished-work.*PIPE_MTE3"):
        run(source, *tile_arguments(3, 2), blocks=2)
    run(source, *tile_arguments(0, 2), blocks=2)  # no work is left
    run(TILES, *tile_arguments(3, 2), blocks=2)
