import json
import os
import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from examples.kernels import rms_norm, softmax
from tests.emulator.cube.programs import MIXED

SOFTMAX = "kernels.py:softmax cols=65"
ADD_ONE = """
#include "kernel_operator.h"
using namespace AscendC;
struct Tiling { uint32_t count = 8; };
__global__ __vector__ void add(__gm__ float* x, __gm__ uint8_t* y, float step, Tiling tiling) {
    InitSocState();
    for (uint32_t i = GetBlockIdx() * 16; i < GetBlockIdx() * 16 + tiling.count; ++i)
        ((__gm__ float*)y)[i] = x[i] + step * SCALE;
}
"""


def test_help_and_version(cli):
    assert all(name in cli("--help").out for name in ("new", "emit", "run", "profile", "bundle"))
    assert "x=4x256" in cli("run --help").out
    assert cli("--version").out.startswith("ascend-lang ")


def test_new_makes_a_test_that_passes(cli):
    assert "pytest" in cli("new", Path("2nd try")).out
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-m", "pytest", "-q", "2nd try"]
    assert "3 passed" in subprocess.check_output(command, text=True, env=environment)
    assert "already exists" in cli("new", Path("2nd try"), status=1).err


def test_emit(cli):
    assert cli("emit", SOFTMAX).out == softmax(65).source
    assert cli("emit kernels.py:softmax -o out.asc cols=65").out == ""
    assert Path("out.asc").read_text() == softmax(65).source
    shaped = "shape=(4,8) out_shape=(4,) dtype=int16 reduce_type=max dim=-1 simd=false"
    assert "__simt_vf__" in cli("emit kernels.py:reduce_tile", shaped).out


def test_emit_prints_any_stage(cli):
    stages = softmax(65).stages
    assert cli("emit --list-passes", SOFTMAX).out.split() == list(stages)
    assert cli("emit --after PlanUB", SOFTMAX).out == stages["PlanUB"] + "\n"
    assert cli("emit --after all", SOFTMAX).out.count("@T.prim_func") == len(stages)


def test_emit_takes_a_plain_function_beside_its_modules(cli):
    Path("sizes_of_mine.py").write_text("WIDTH = 8")
    Path("plain.py").write_text(
        "import ascend_lang.language as T\nfrom sizes_of_mine import WIDTH\nprint('chatter')\n"
        "@T.prim_func\ndef zero(X: T.Tensor(WIDTH)):\n    with T.Kernel(1):\n        X[0] = 0\n"
    )
    result = cli("emit plain.py:zero")
    assert result.out.startswith("// Generated") and result.err == "chatter\n"


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("", 2, "COMMAND"),
        ("frobnicate", 2, "invalid choice"),
        ("emit kernels.py", 2, "expected FILE.py:NAME"),
        ("emit kernels.py:softmax 65", 2, "expected key=value"),
        (f"emit {SOFTMAX} cols=3", 2, "given twice"),
        (f"emit {SOFTMAX} --after Nothing", 2, "there is no pass 'Nothing'"),
        (f"run {SOFTMAX} --blocks 2", 2, "for .asc files"),
        (f"run {SOFTMAX} --seed -1", 2, "--seed"),
        ("emit missing.py:softmax", 1, "missing.py: No such file"),
        ("emit kernels.py:softmin", 1, "has no `softmin`; it has .*softmax"),
        ("emit kernels.py:FP8_MAX", 1, "gives float, not a T.prim_func"),
        ("emit kernels.py:softmax", 1, "needs cols="),
        (f"emit {SOFTMAX} colour=red", 1, "no use for `colour`"),
        ("emit kernels.py:softmax cols=wide", 1, r"expected a number.*\n  kernels.py:\d+"),
        ("emit kernels.py:softmax cols=99999", 1, r"ub-overflow.*\n  kernels.py:\d+"),
        (f"emit {SOFTMAX} -o no/such/folder.asc", 1, "No such file"),
        (f"run {SOFTMAX}", 1, "give rows="),
        (f"run {SOFTMAX} rows=many", 1, "`rows` must be an integer"),
        (f"run {SOFTMAX} rows=-1", 1, "shape"),
        (f"run {SOFTMAX} X=absent.npy", 1, "absent.npy: No such file"),
        (f"run {SOFTMAX} X=kernels.py", 1, "is not a .npy array"),
        (f"run {SOFTMAX} rows=2 --ignore typos", 1, "codes are out-of-bounds"),
        ("run kernels.py:rms_norm cols=8 rows=1", 1, "needs eps="),
    ],
)
def test_mistakes(cli, command, status, message):
    assert re.search(message, cli(command, status=status).err)


@pytest.mark.parametrize(
    ("text", "message"),
    [("x = (", "SyntaxError.*\n  broken.py:1"), ("\n1 / 0", "ZeroDivisionError.*\n  broken.py:2")],
)
def test_a_broken_python_file(cli, text, message):
    Path("broken.py").write_text(text)
    assert re.search(message, cli("emit broken.py:k", status=1).err)


def test_run_on_files(cli, rng):
    x, w = rng.standard_normal((3, 8)), np.arange(8).astype(ml_dtypes.bfloat16)
    np.save("x.npy", np.asfortranarray(x))
    np.save("w.npy", w)
    result = cli("run kernels.py:rms_norm cols=8 X=x.npy W=w.npy eps=1e-5 -o out")
    assert "rounded from float64 to bfloat16" in result.err and "Y: bfloat16[3, 8]" in result.out
    expected = rms_norm(8)(x.astype(ml_dtypes.bfloat16), w, 1e-5)
    np.testing.assert_array_equal(np.load("out/Y.npy"), expected.astype("float32"))
    assert "with rows = 4" in cli("run kernels.py:softmax cols=8 X=x.npy rows=4", status=1).err


def test_random_inputs_follow_the_seed(cli):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        cli("run", SOFTMAX, f"rows=5 --seed {seed} -o {folder}")
    a, b, c = (np.load(f"{folder}/Y.npy") for folder in "abc")
    assert a.shape == (5, 65) and (a == b).all() and (a != c).any()


def test_run_ascend_c(cli):
    Path("add.asc").write_text(ADD_ONE)
    np.save("x.npy", np.arange(32))
    np.save("y.npy", np.zeros(32, "float32"))
    cli("run add.asc x=x.npy y=y.npy step=0.5 tiling={'count':3} --blocks 2 -D SCALE=4 -o out")
    expected = np.where(np.arange(32) % 16 < 3, np.arange(32) + 2, 0)
    np.testing.assert_array_equal(np.load("out/y.npy"), expected)
    assert not Path("out/x.npy").exists()
    assert "`SCALE` is misspelt" in cli("run add.asc", status=1).err
    assert "needs y=... step=..." in cli("run add.asc:add x=8 -D SCALE", status=1).err
    assert "y=float32:8" in cli("run add.asc x=8 y=8 step=1 tiling={} -D SCALE", status=1).err


def test_run_reports_a_fault_on_both_lines(cli):
    Path("racy.asc").write_text(softmax(65).source.replace("WaitFlag<HardEvent::MTE2_V>", "//"))
    report = cli("run racy.asc X=2x65 Y=2x65 rows=2 --blocks 64 -o out", status=1).err
    assert re.search(r"(?s)fault\[race\].*racy.asc:\d+.*kernels.py:\d+", report)
    assert not Path("out").exists()


def test_profile(cli):
    assert "an estimated" in cli("profile", SOFTMAX, "rows=300").out
    result = cli("profile", SOFTMAX, "rows=300 --json --trace t.json --html p.html")
    expected = softmax(65).profile(np.ones((300, 65), "float32"))
    assert json.loads(result.out)["vector_cycles"] == expected.vector_cycles
    assert json.loads(Path("t.json").read_text())["traceEvents"]

    page = Path("p.html").read_text(encoding="utf-8")
    assert 'class="bar MTE2"' in page and "T.reduce_max(x, peak, dim=1)" in page
    assert "SetFlag&lt;HardEvent" in page and not re.search("src=|http", page)
    assert set(re.findall(r'href="#(\w+)"', page)) <= set(re.findall(r'id="(\w+)"', page))


def test_a_suffix_may_be_in_capitals(cli):
    Path("kernels.py").rename("KERNELS.PY")
    assert "__simd_vf__" in cli("emit KERNELS.PY:softmax cols=65").out


def test_target_picks_the_part(cli):
    def time_us(kernel, *target):
        return json.loads(cli("profile --json", kernel, *target).out)["time_us"]

    python, ascend_c = "kernels.py:softmax cols=8 rows=128", "k.asc X=1024 Y=1024 rows=128"
    cli("emit kernels.py:softmax cols=8 --target Ascend950PR_9599 -o k.asc")
    for kernel in (python, f"{ascend_c} --blocks 64"):
        assert time_us(kernel, "--target Ascend950PR_9579") != time_us(kernel)
    assert "the parts are" in cli("run", python, "--target Ascend910", status=2).err


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8-sig", "\r\n"), ("gbk", "\r"), ("utf-16", "\n")]
)
def test_the_page_shows_ascend_c_however_it_was_saved(cli, encoding, ending):
    def numbered_lines():
        cli("profile k.asc X=8 Y=8 rows=1 --html page.html")
        return re.findall(r'id="line\d+".*Reg::.*', Path("page.html").read_text("utf-8"))

    text = softmax(8).source + "// 注释\n"
    Path("k.asc").write_text(text, "utf-8")
    clean = numbered_lines()
    Path("k.asc").write_text(text, encoding, newline=ending)
    assert numbered_lines() == clean != []


def test_scalars_with_defaults_may_be_left_out(cli, tmp_path):
    (tmp_path / "add.py").write_text("""
import ascend_lang.language as T

@T.prim_func
def add(Y: T.Tensor((1,), "int32"), a: T.int32 = 3, *, b: T.int32 = 40):
    with T.Kernel(1):
        T.print(a + b)
""")
    assert "43" in cli("run add.py:add").out
    assert "503" in cli("profile add.py:add b=500").out
    cli("bundle add.py:add a=1 -o out")
    assert "1, 40)" in (tmp_path / "out/main.asc").read_text()


def test_the_page_shows_where_the_time_of_threads_goes(cli):
    row_sum = "kernels.py:reduce_tile shape=(8,256) out_shape=(8,) dtype=float32 reduce_type=sum"
    result = cli("profile", row_sum, "dim=1 simd=False --json --html page.html")
    (function,) = json.loads(result.out)["thread_functions"]
    page = Path("page.html").read_text("utf-8")
    assert len(function["causes"]) > 1
    for cause, cycles in function["causes"].items():
        assert f'<td>{cause}</td><td class="number">{cycles:,}</td>' in page


def test_the_page_shows_the_pipes_and_memories_of_both_kinds_of_core(cli):
    Path("k.asc").write_text(MIXED, "utf-8")
    cli("profile k.asc X=128x16 W=16x32 Y=128x32 --blocks 2 --html page.html")
    page = Path("page.html").read_text("utf-8")
    bars = re.findall(r'class="bar (\w+)" href[^>]* title="(?!start)', page)
    assert [bars.count(pipe) for pipe in ("M", "FIX", "V", "MTE3")] == [2, 2, 2, 4]
    assert "cube <b>MTE2</b>" in page and "vector <b>MTE2</b>" in page and "<h2>L0C: 4.0" in page
