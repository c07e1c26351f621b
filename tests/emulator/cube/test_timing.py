"""The cube's part of the cycle model and of the profile."""

import json
from pathlib import Path

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.cube.programs import MIXED, matmul, mixed_arguments, operands
from tests.emulator.running import run

TILED = Path(__file__).parents[3] / "benchmarks/tiled_matmul.asc"


@pytest.mark.parametrize(("dtype", "cycles"), [(np.float16, 32), (np.int8, 16), (np.float32, 512)])
def test_a_product_takes_a_cycle_for_each_step_through_its_fractals(dtype, cycles):
    profile = run(matmul(20, 64, 64, dtype), *operands(20, 64, 64, dtype))
    (product,) = profile.to_dict()["cube"]["products"]
    assert (product["m"], product["k"], product["n"], product["cycles"]) == (20, 64, 64, cycles)
    assert cycles <= profile.cube_cycles < cycles + 20


def test_buffers_and_unit_flags_let_the_pipes_overlap_and_blocks_share_the_l2():
    program, a = emulator.load(TILED), np.zeros((512, 1024), np.float16)

    def profile(settings):
        arguments = a, a.copy(), np.zeros((512, 512), np.float16), 1024, 2, 2
        return program.profile(f"tiled_matmul<256, {settings}>", *arguments, blocks=2)

    single, double, flagged = map(profile, ["2, 1, false", "2, 2, false", "2, 2, true"])
    assert single.time_us > 1.1 * double.time_us and double.time_us > 1.03 * flagged.time_us
    data = flagged.to_dict()
    assert data["bound"] == "the cube unit"
    # Of 4 MiB of reads, half are of lines that were read before. 0.5 MiB of writes stay there.
    assert data["cube"]["l2_hit_rate"] == pytest.approx(2.5 / 4.5)
    assert 0.8 < data["cube"]["share_of_peak"] * 32 / 2 < 1


def test_the_report_and_the_trace_show_both_kinds_of_core():
    profile = run(MIXED, *mixed_arguments(1))
    for words in "M (products)", "2 of 32 x 16 x 32 float16", "L0C", "y0", "part":
        assert words in profile.report()
    events = json.loads(json.dumps(profile.trace()))["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert len({span["pid"] for span in spans}) == 3
    product = min(x["ts"] + x["dur"] for x in spans if x["name"].startswith("product"))
    assert all(x["ts"] > product for x in spans if x["name"] == "copy from part")
