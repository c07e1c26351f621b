"""Stories of cann-samples that were first run after the model had been fitted to the others.

Their host code works out a tiling, which is given here for the one size that each was timed at.
"""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ascend_lang import emulator
from ascend_lang.emulator.timing.profile import Profile
from benchmarks.timings.case import FINDINGS, Case, ones
from benchmarks.timings.stories import STORIES

_TILE = 128 * 128
# By version: its time, and how many buffers it has of P, K, Q, V, L0A and L0B, L0C, S, and the sum.
_ATTENTION = {
    0: (269403, 1, 1, 1, 1, 1, 1, 1, 1),
    1: (139645, 1, 1, 1, 1, 1, 1, 1, 1),
    2: (113837, 1, 1, 1, 1, 1, 1, 1, 1),
    3: (75414, 2, 2, 1, 2, 1, 1, 2, 1),
    4: (51068, 2, 2, 1, 2, 2, 2, 2, 1),
    5: (46975, 2, 2, 2, 2, 2, 2, 2, 2),
    8: (21264, 4, 2, 2, 4, 2, 4, 2, 2),
}


def _packed(memory: str, element_bytes: int, start: int = 0, **counts: int) -> dict[str, int]:
    """The addresses and lengths of buffers that lie one after another."""
    fields = {}
    for name, count in counts.items():
        fields |= {f"{name}{memory}Addr": start, f"{name}{memory}Elems": count}
        start += count * element_bytes
    return fields


def _attention(story: Path, version: int, trips: int) -> Profile:
    """One block takes one tile of queries through so many tiles of keys."""
    p, k, q, v, l0, l0c, s, total = (n * _TILE for n in _ATTENTION[version][1:])
    cube = _packed("L1", 2, p=p, k=k, q=q, v=v) | _packed("L0A", 2, a=l0)
    cube |= _packed("L0B", 2, b=l0) | _packed("L0C", 4, c=l0c)
    vector, end = _packed("UB", 4, s=s // 2, oDelta=s // 2, oAcc=total // 2), 4 * s + 2 * total
    name, weights = ("p", s // 2) if version < 2 else ("pWork", s // 256 * 129)
    vector |= _packed("UB", 2, end, **{name: weights}) | {"rowStatsUBElems": 64}
    for n, statistic in enumerate(("m", "l", "alpha")):
        vector[f"{statistic}UBAddr"] = end + 2 * weights + 256 * n
    tiling: dict[str, Any] = {"layoutAIC": cube, "layoutAIV": vector, "br": 128, "bc": 128}
    tiling |= dict.fromkeys(("batchSize", "numTasks", "useAicNum"), 1) | {"scale": 1.0}
    tiling |= {"seqLen": 128 * trips, "tr": trips, "tc": trips}
    tiling |= {"headDim": 128} if version < 2 else {"pLayoutMode": 1}
    arrays = [np.zeros(trips * _TILE) for _ in range({0: 7, 1: 5}.get(version, 4))]
    folder = story / f"src/v{version}"
    program = emulator.load(folder / "kernel/flash_attn_lite_kernel.asc", include=[folder])
    return program.profile("flash_attn_lite_k", *arrays, tiling, ignore=FINDINGS)


def _shares(cores: int, length: int, loop: int, noun: str = "") -> dict[str, int]:
    """Each of some cores takes `length` items, in trips of up to `loop`."""
    trips = -(-length // loop)
    own = {f"{noun}Elements": length, f"{noun}Loops": trips}
    own[f"PerLoop{noun}Elements"] = min(loop, length)
    own[f"LastLoop{noun}Elements"] = length - (trips - 1) * loop
    both = {f"{core}Core{key}": value for core in ("per", "last") for key, value in own.items()}
    return both | {"needCoreNum": cores}


def _routing(devkit: Path, story: Path, number: int, _: int) -> Profile:
    (path,), tokens, width = story.glob(f"src/{number}_*.asc"), 2048, 32
    count, cores = 8 * tokens, 64 if number else 1
    ub_bytes, sorters = (248 - 64 * (number == 5)) << 10, min(cores, 4)
    sort = _shares(sorters, count // sorters, ub_bytes // 32) | {
        "oneLoopMaxElements": ub_bytes // 32
    }
    gather = _shares(cores, count // cores, count, "Indices") | {"activeNum": 0, "bufferNum": 8}
    gather |= {"colsLoops": 1, "perLoopCols": width, "lastLoopCols": width}
    tiling: dict[str, Any] = {"vbsComputeTilingData": sort, "gatherTilingData": gather}
    tiling["countTilingData"] = _shares(cores, count // cores, count)
    tiling |= {"n": tokens, "cols": width, "k": 8, "coreNum": cores, "ubSize": ub_bytes}
    tiling |= {"expertEnd": 8, "sortOutOneLoopMaxElements": 1024}
    tiling |= dict.fromkeys(
        ("vmsNeedCoreNum", "expertStart", "expertNum", "expertTokensNumType"), 0
    )
    experts = np.random.default_rng(0).random((tokens, 8)).argsort().astype(np.int32).ravel()
    inputs = (
        ones(tokens * width),
        experts,
        ones(tokens),
        ones(tokens),
        np.zeros(8 * count, np.int32),
    )
    results = ones(count * width), ones(count, np.int32), ones(8, np.int64), ones(count)
    program = emulator.load(path, include=[story / "include", devkit])
    ignore = [*FINDINGS, "assert", "out-of-bounds"]  # 4 overfills a queue, and 5 a buffer
    return program.profile(
        program.kernels[0], *inputs, *results, tiling, blocks=cores, ignore=ignore
    )


def cases(devkit: Path, checkout: Path) -> Iterator[Case]:
    for version, (time_us, *_) in _ATTENTION.items():
        run = functools.partial(_attention, checkout / STORIES / "flash_attn_lite_story", version)
        yield Case("attention", version, None, time_us, run, 32 * 1024, (8, 16))
    for number, time_us in enumerate([4465, 158, 107, 74, 68, 60]):
        run = functools.partial(
            _routing, devkit, checkout / STORIES / "moe_init_routing_story", number
        )
        yield Case("routing", number, None, time_us, run)
