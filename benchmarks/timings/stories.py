"""The stories of cann-samples that were not held out."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ascend_lang import emulator
from ascend_lang.emulator.timing.profile import Profile
from benchmarks.timings.case import CYCLES_PER_US, FINDINGS, Case, ones

STORIES = Path("Samples/2_Performance")
SIMULATED = "simulator"  # the name of the cases that the vendor ran on its simulator
_GELU = Path("Samples/1_Features/hardware_features/vector_function")
_REPEATS = 5  # of the function, in the simulator's kernels that are not broadcasts
_SIMULATED_CYCLES = {
    "elemwise_axpy": {"baseline": 625, "unroll": 646, "pragma": 640},
    "reduce_max_ra": {"baseline": 510, "unroll": 358, "pragma": 524},
    "reduce_max_ar": {"baseline": 699, "unroll": 592, "pragma": 699},
    "reduce_sum_ra": {"baseline": 757, "unroll": 364, "pragma": 720},
    "reduce_sum_ar": {"baseline": 792, "unroll": 670, "pragma": 788, "binary": 384},
    "tail_axis": {"1": 1247, "2": 356},
    "head_axis": {"1": 839, "2": 275, "3": 442},
    "mid_axis": {"1": 1168, "2": 884, "3": 751, "4": 593, "5": 710},
}


def load(story: Path, pattern: str) -> tuple[emulator.Program, str]:
    """The one source of a story that fits a pattern, and the name of its kernel."""
    (path,) = story.glob(f"**/src/{pattern}*.asc")
    (name,) = re.findall(r"__global__[\w\s()]*void (\w+)", path.read_text(encoding="utf-8"))
    return emulator.load(path, include=list(story.glob("include"))), name


def _softmax(story: Path, number: int, _: int) -> Profile:
    (program, name), x = load(story, f"{number}_"), ones(256 * 2048)
    return program.profile(name, x, x.copy(), blocks=32, ignore=FINDINGS)


def _rms_norm(story: Path, number: int, rows: int) -> Profile:
    (program, name), width = load(story, f"{number}_"), 8192
    cores = 1 if number < 2 else 64
    tiling: dict[str, object] = {"a": cores * rows, "r": width, "epsilon": 1e-6}
    tiling |= {"blockFactor": rows, "blockTail": rows} if number >= 2 else {}
    tiling |= {"ubFactor": 4} if number >= 5 else {}
    if number == 6:
        tiling |= {"enableBinaryAdd": True, "binaryAddPoint": 4096, "binaryAddLastLoops": 1}
        tiling |= {"flodAddLoops": 64, "flodAddTailLoops": 0}
    halves = [ones(count, np.float16) for count in (cores * rows * width, width, 1)]
    arguments = *halves, ones(1, np.int8), ones(cores * rows * width, np.int8), tiling
    name += "<half, half, int8_t, int8_t>"
    return program.profile(name, *arguments, blocks=cores, ignore=FINDINGS)


def _gelu(checkout: Path, source: str, tiles: int) -> Profile:
    program, x = emulator.load(checkout / _GELU / f"gelu_{source}.asc"), ones(tiles * 8192)
    return program.profile("gelu_kernel", x, x.copy(), len(x), len(x), 32768, ignore=FINDINGS)


def _simulated(story: Path, source: str, _: int) -> Profile:
    (program, name), x = load(story, source), ones(78 * 250)
    arguments: tuple[object, ...] = x, x.copy(), 78, 250
    if source.startswith("elemwise"):
        arguments = x, x.copy(), x.copy(), len(x)
    elif "axis" in source:
        rows = {"m": 8, "b": 3} if source.startswith("mid") else {"m": 17}
        elements = {"x": 656 * rows["m"] * rows.get("b", 1)}
        elements["a"] = {"t": 24, "h": 656, "m": 8 * 656}[source[0]]
        tiling = rows | {"n": 653, "nElemsAligned": 656}
        for array, count in elements.items():
            tiling |= {f"{array}ElemsAligned": count, f"{array}BytesAligned": 4 * count}
        arguments = x, x.copy(), x.copy(), tiling
    return program.profile(name, *arguments, ignore=FINDINGS)


def cases(checkout: Path) -> Iterator[Case]:
    story = checkout / STORIES / "softmax_regbase_story"
    vector_us = [3.286, 2.823, 2.338, 1.673, 1.672, 1.635, 1.717, 1.483]
    for number, time_us in enumerate([10.637, 8.584, 8.266, 7.747, 7.689, 7.476, 7.492, 7.284]):
        run = functools.partial(_softmax, story, number)
        yield Case("small softmax", number, vector_us[number] * CYCLES_PER_US, time_us, run)
    story = checkout / STORIES / "rms_norm_quant_story"
    shares = [0.672, 0.690, 0.658, 0.545, 0.869, 0.829, 0]  # of the time, for the vector pipe
    for number, time_us in enumerate([7693, 6790, 113.6, 84.1, 54.3, 49.0, 49.5]):
        run, cycles = functools.partial(_rms_norm, story, number), shares[number] * time_us
        sizes = (4096, (2, 4)) if number < 2 else (64, (4, 8) if number < 5 else (8, 12))
        yield Case("rms_norm_quant", number, cycles * CYCLES_PER_US or None, time_us, run, *sizes)
    for source, vector, time_us in ("without_vf", 67.4, 69.2), ("with_vf", 23.7, 25.3):
        run = functools.partial(_gelu, checkout, source)
        yield Case("one-core gelu", source, vector * CYCLES_PER_US, time_us, run, 50, (3, 5))
    for kernel, versions in _SIMULATED_CYCLES.items():
        for version, cycles in versions.items():
            source = f"{kernel}_{version}"
            run = functools.partial(_simulated, checkout / STORIES / "simd_vf_story", source)
            yield Case(SIMULATED, source, cycles * (1 if "axis" in kernel else _REPEATS), None, run)
