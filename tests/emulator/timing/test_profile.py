import json

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.timing.programs import HEADER, TILE, profile_function, profile_stream


def test_a_call_counts_as_the_instructions_that_it_expands_to():
    profile = profile_function("Max<float, MaskMergeMode::MERGING>(a, a, b, all); Load(b, x + 1);")
    assert profile.instructions == {"CreateMask": 1, "Max": 2, "Load": 2}


def test_more_stages_overlap_the_pipes():
    serial, overlapped = profile_stream(stages=1), profile_stream(stages=3)
    assert serial.vector_cycles == overlapped.vector_cycles
    assert overlapped.time_us < 0.7 * serial.time_us
    assert serial.to_dict()["bound"] == "pipes waiting for each other"


def test_cores_share_the_bandwidth_of_gm():
    data = profile_stream(blocks=64, tiles=24).to_dict()
    assert data["gm_bytes"] == 64 * 24 * TILE * 4 * 2
    assert data["gm_us"] == pytest.approx(data["gm_bytes"] / 2 / 1.6e6)  # writes stay in the L2
    assert data["gm_us"] < data["time_us"] < data["gm_us"] + 6
    assert data["bound"] == "GM bandwidth"


def test_heavy_arithmetic_bounds_the_kernel():
    assert profile_stream(passes=16).to_dict()["bound"] == "the vector pipe"


def test_blocks_beyond_the_cores_run_in_later_rounds():
    one_round, two_rounds = profile_stream(blocks=64, tiles=2), profile_stream(blocks=65, tiles=2)
    assert two_rounds.vector_cycles == 2 * one_round.vector_cycles
    assert two_rounds.time_us > one_round.time_us + 0.6


def test_both_modes_give_the_same_estimates():
    fast, reference = (profile_stream(3, 4, mode=mode).to_dict() for mode in ("fast", "reference"))
    assert fast["time_us"] == pytest.approx(reference["time_us"])
    assert fast["functions"] == reference["functions"]


def test_a_barrier_over_cores_waits_for_the_slowest():
    source = """__global__ __vector__ void k(int32_t together) {
        InitSocState();
        LocalTensor<float> x(TPosition::VECCALC, 0, 32768);
        Exp(x, x, 64);
        if (GetBlockIdx() == 0) Exp(x, x, 32768);
        if (together) SyncAll();
        if (GetBlockIdx() == 1) Exp(x, x, 32768);
    }"""
    program = emulator.load(HEADER + source)
    apart, together = (program.profile("k", flag, blocks=2) for flag in (0, 1))
    extra_cycles = (together.time_us - apart.time_us) * 1650
    assert extra_cycles == pytest.approx(apart.vector_cycles, rel=0.08)


def test_a_launch_of_no_blocks_takes_no_time():
    profile = profile_stream(blocks=0)
    assert (profile.time_us, profile.vector_cycles) == (0, 0)
    assert "0.00 us" in profile.report()


def test_the_report_has_pipes_loops_and_the_ub_map():
    profile = profile_function(
        "for (uint16_t i = 0; i < 50; ++i) { Exp(a, b, all); Exp(a, b, all); }"
    )
    report = str(profile)
    for part in ("V (vector)", "work, called at line", "50 trips", "Exp 2", "65536 to  131072"):
        assert part in report
    assert json.loads(json.dumps(profile.to_dict()))["version"] == 1


def test_the_trace_has_a_track_for_each_pipe_and_source_lines(tmp_path):
    profile = profile_stream(blocks=2, tiles=4)
    profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    loads = [span for span in spans if span["name"] == "copy into x" and span["pid"] == 1]
    assert len(loads) == 4
    assert loads[0]["args"]["python"] == "stream.py:7 | T.copy(X[t], x)"
    assert loads[0]["args"]["source"].startswith("DataCopy(x[")
    assert max(span["ts"] + span["dur"] for span in spans) <= profile.time_us + 1e-3
    for track in {(span["pid"], span["tid"]) for span in spans}:
        times = np.array([(x["ts"], x["dur"]) for x in spans if (x["pid"], x["tid"]) == track])
        assert (times[:-1].sum(axis=1) <= times[1:, 0] + 1e-3).all()
    starts, ends = ({x["id"]: x["ts"] for x in events if x["ph"] == phase} for phase in "sf")
    assert len(starts) == 2 * (3 * 4 + 3)
    assert all(starts[flow] <= ends[flow] for flow in starts)
