"""`check`, and `run` and `profile` on an operator's folder."""

import json

import numpy as np

from tests.emulator.operators.folders import KERNEL, TILING, scale_by, write
from tests.emulator.running import kernel


def test_check_has_a_line_for_each_key(cli, tmp_path):
    lines = cli("check", scale_by(tmp_path), "--dtype x=float16").out.splitlines()
    assert [line.rpartition(": ")[2] for line in lines] == [
        "scale_by, key 10",
        "scale_by, key 20",
        "2 passed",
    ]


def test_check_goes_on_past_a_failure(cli, tmp_path):
    folder = scale_by(tmp_path, KERNEL.replace("spare", "lost"))
    write(tmp_path, {"host.cpp": "int main() {}", "good.asc": kernel("", "")})
    done = cli("check", folder, "missing.asc host.cpp good.asc", status=1)
    verdicts = [line[:4] for line in done.out.splitlines() if line[0] != " "]
    assert verdicts == ["ok  ", "FAIL", "FAIL", "FAIL", "ok  "]
    assert "`lost`" in done.out
    assert "no `__global__` function" in done.out
    assert "3 of 5 failed" in done.err


def test_check_takes_a_template_from_its_launches(cli, tmp_path):
    text = """#include "n.h"
    template <typename T> __global__ __vector__ void k(__gm__ T* X) { *X = *X % N; }
    template <typename U> void host() { k<U><<<1, 0, s>>>(a); }
    int main() { using Item = int; k<Item><<<1, 0, s>>>(a); k<float><<<1, 0, s>>>(b); }"""
    write(tmp_path, {"k.asc": text, "inc/n.h": "#define N M"})
    out = cli("check k.asc -I inc -D M=3", status=1).out
    assert "ok   k.asc: k<int>" in out
    assert "FAIL k.asc: k<float>" in out
    assert "not emulated: only host code knows the template arguments" in out


def test_run_and_profile_a_folder(cli, tmp_path):
    folder, x = scale_by(tmp_path), np.arange(64, dtype="float16")
    np.save("x.npy", x)
    write(tmp_path, {"tiling.json": json.dumps(TILING)}, encoding="utf-8-sig")
    words = folder, "x=x.npy y=64 tiling=tiling.json --blocks 2 --dtype x=float16"
    cli("run", *words, "--tiling-key 10 -o out")
    assert (np.load("out/y.npy") == 3 * x).all()
    assert "scale_by" in cli("profile", *words, "workspace=64 --tiling-key 20").out
    assert "needs a tiling key; its keys are 10, 20" in cli("run", *words, status=1).err
    write(tmp_path, {"tiling.json": "{factor: 3}"})
    assert "tiling.json is not JSON" in cli("run", *words, "--tiling-key 10", status=1).err
