"""Emulation beside Triton's and Pallas's interpreters, and compilation beside tilelang's.

    [PEERS_PYTHON=other/bin/python] python -m benchmarks.peers

The other tools run in PEERS_PYTHON, or in this Python. Those that are not installed are skipped.
"""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import ascend_lang as al
import ascend_lang.language as T
from benchmarks import peer_programs
from benchmarks.divergent import ragged_exp
from benchmarks.measure import compare, verdict
from benchmarks.workloads import softmax_of

_ROWS, _COLS = 1024, 4096
_RAGGED = 2048, 1024
_COLD_START = """
import numpy as np
from examples.kernels import softmax
softmax(4096)(np.ones((64, 4096), np.float32))
"""


class Outcome(NamedTuple):
    tool: str
    result: float
    process_seconds: float


def _run(command: Sequence[str]) -> tuple[subprocess.CompletedProcess[str], float]:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    return subprocess.run(command, capture_output=True, text=True), spent() - before


def _peer(*arguments: Any) -> Outcome | None:
    python = os.environ.get("PEERS_PYTHON", sys.executable)
    done, seconds = _run([python, peer_programs.__file__, *map(str, arguments)])
    if done.returncode == peer_programs.NOT_INSTALLED:
        return None
    if done.returncode:
        sys.exit(f"{arguments[0]} failed:\n{done.stderr}")
    return Outcome(**json.loads(done.stdout.splitlines()[-1]), process_seconds=seconds)


def interpreters() -> None:
    print(f"softmax {_ROWS}x{_COLS}, CPU time over numpy's")
    work = softmax_of(_ROWS, _COLS)
    ours = compare(work.emulate, work.compute, 5).ratio
    print(f"  {'ours, every check on':36} 2 rows a block {ours:7.1f}")
    for name in ("triton", "pallas", "pallas-races"):
        for block_rows in (2, 8):
            if (peer := _peer(name, _ROWS, _COLS, block_rows)) is None:
                print(f"  {name} is not installed")
                break
            print(
                f"  {f'{name} ({peer.tool})':36} {block_rows} rows a block {peer.result:7.1f}",
                flush=True,
            )


def ragged_interpreters() -> None:
    print(f"exp of ragged rows, {_RAGGED[0]}x{_RAGGED[1]}, CPU time over numpy's")
    work = ragged_exp("loop", *_RAGGED)
    print(f"  {'ours, every check on':36} {compare(work.emulate, work.compute, 5).ratio:7.1f}")
    for name in ("triton", "pallas"):
        if (peer := _peer(f"{name}-ragged", *_RAGGED)) is None:
            print(f"  {name} is not installed")
        else:
            print(f"  {f'{name} ({peer.tool})':36} {peer.result:7.1f}", flush=True)


def _beside(label: str, ours: float, theirs: float | None) -> None:
    rest = "tilelang is not installed"
    if theirs is not None:
        rest = f"{theirs * 1e3:8.0f} {ours / theirs:6.2f}  {verdict(ours / theirs, 1)}"
    print(f"  {label:36} {ours * 1e3:6.0f} {rest}", flush=True)


def compilers() -> None:
    print(f"{'CPU ms':38} {'ours':>6} {'tilelang':>8} {'ratio':>6}")
    for region in ("SimdVF", "SimtVF"):

        def compile_to_source(region: str = region) -> str:
            return al.compile(peer_programs.row_sums(T, region)).source

        peer = _peer("tilelang-lower", region)
        ours = peer_programs.median_cpu_seconds(compile_to_source, 7)
        _beside(f"one-tile row sum, {region}", ours, peer and peer.result)
    done, ours = _run([sys.executable, "-c", _COLD_START])
    done.check_returncode()
    peer = _peer("tilelang-once")
    _beside("cold process (ours also emulates)", ours, peer and peer.process_seconds)


if __name__ == "__main__":
    interpreters()
    ragged_interpreters()
    compilers()
