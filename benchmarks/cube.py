"""The library's matrix products and attention in the cycle model.

    python -m benchmarks.cube [TILELANG]

With the path of tilelang's unpacked source, its attention example is compiled by us and run in the
same model. That needs torch.
"""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np

import ascend_lang as al
from ascend_lang import emulator, library
from benchmarks.measure import verdict

TOKENS, HEAD = 4096, 128
LEAST_SHARE = 0.85
PRODUCTS = [(4096, 4096, 4096), (512, 4096, 4096), (1000, 1000, 1000), (16, 4096, 4096)]


def random(*shape: int) -> np.ndarray:
    return al.testing.random(shape, "bfloat16")


def share_of_peak(profile: emulator.Profile) -> float:
    return float(profile.to_dict()["cube"]["share_of_peak"])


def products() -> None:
    for rows, n, k in PRODUCTS:
        profile = library.matmul(n, k).profile(random(rows, k), random(n, k))
        share, label = share_of_peak(profile), f"matmul {rows} x {n} x {k}"
        held = f", {'held' if share >= LEAST_SHARE else 'MISSED'}" if rows == TOKENS else ""
        print(f"{label:36} {profile.time_us:7.1f} us, {share:.0%} of the cube's peak{held}")


def attention(tilelang: Path | None) -> None:
    q = random(TOKENS, 1, HEAD)
    ours = library.attention(1, 1, HEAD).profile(q, q, q)
    print(f"{f'attention, {TOKENS} tokens':36} {ours.time_us:7.1f} us, {share_of_peak(ours):.0%}")
    if tilelang is not None:
        imports = import_module("benchmarks.tilelang_conformance.imports")
        imports.alias_tilelang(imports.Launches())
        imports.open_examples(tilelang)
        kernel = al.compile(import_module("example_mha").mha(HEAD, TOKENS), out_idx=-1)
        theirs = kernel.profile(*[q[:, 0]] * 3).time_us
        ratio = ours.time_us / theirs
        print(f"{'  example_mha':36} {theirs:7.1f} us; ours takes {ratio:.2f}, {verdict(ratio, 1)}")


if __name__ == "__main__":
    products()
    attention(Path(sys.argv[1]) if sys.argv[1:] else None)
