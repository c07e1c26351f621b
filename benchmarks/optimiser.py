"""The plain example kernels against the optimiser's targets, at their shapes and nearby ones.

python -m benchmarks.optimiser [PATH_TO_ASC_DEVKIT]

With that checkout, it also compares our softmax with the vendor's.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import ascend_lang as al
from benchmarks.library import over_least
from benchmarks.measure import verdict
from benchmarks.timings import simd
from benchmarks.timings.case import resized
from examples.kernels import quantize_fp8, rms_norm, softmax

ELEMENTS = 1 << 24


def vendors_cycles(checkout: Path) -> int:
    """For its best softmax of 128 x 128, with the width fixed as in ours, and so unrolled."""
    loop = "for (uint16_t j = 0; j < repeatTimesMain; j++)"
    unrolled = {loop: "\n#pragma unroll\nfor (uint16_t j = 0; j < 2; j++)"}
    with warnings.catch_warnings(action="ignore"):
        as_published, cycles = (
            simd.softmax(resized(checkout / simd.SOFTMAX, changes, SCENARIO_NUM=5)).vector_cycles
            for changes in ({}, unrolled)
        )
    print(f"the vendor's best softmax: {as_published} vector cycles, and {cycles} unrolled")
    return cycles


def against_the_vendor(checkout: Path) -> None:
    vendors = vendors_cycles(checkout)
    print("softmax, 64 rows a tile on one core: vector cycles per element over the unrolled one")
    for rows, cols in ((128, 128), (256, 128), (128, 120), (128, 192), (128, 256)):
        for precision in ("default", "fast", "exact"):
            func = softmax.__wrapped__(cols, tile=64 if cols < 256 else 32, cores=1)
            profile = al.compile(func, -1, precision).profile(al.testing.random((rows, cols)))
            ratio = profile.vector_cycles / (rows * cols) / (vendors / 128**2)
            label = f"{rows} x {cols}, {precision}"
            held = "" if precision == "exact" else verdict(ratio, 0.9)
            print(f"  {label:24} {profile.vector_cycles:6.0f} {ratio:5.2f}  {held}")


def report(label: str, kernel: al.Kernel, arguments: list[Any], most: float) -> None:
    results, profile = kernel(*arguments), kernel.profile(*arguments)
    arrays = [*arguments, *(results if isinstance(results, tuple) else [results])]
    size = sum(getattr(array, "nbytes", 0) for array in arrays)
    count, time = profile.instructions.total() * 64 / arguments[0].size, over_least(profile, size)
    print(f"  {label:24} {count:6.2f} {verdict(count, most):22} {time:5.2f} {verdict(time, 1.15)}")


def rows_of(cols: int, dtype: str = "float32") -> Any:
    """At least `ELEMENTS`, in rows that leave no tile clipped."""
    return al.testing.random((128 * al.cdiv(ELEMENTS, 128 * cols), cols), dtype)


def against_experts() -> None:
    print("instructions per 64 elements, and estimated time over GM bytes / bandwidth")
    for cols in (4096, 4000, 3072, 5120):
        report(f"softmax {cols}", softmax(cols), [rows_of(cols)], 10)
    for cols in (7168, 7000, 5120, 8192):
        arguments = [rows_of(cols, "bfloat16"), al.testing.random(cols, "bfloat16"), 1e-6]
        report(f"rms_norm {cols}", rms_norm(cols), arguments, 10.7)
    for group, tile in ((128, 64), (128, 32), (256, 64), (192, 64)):
        kernel = quantize_fp8(group, tile)
        report(f"quantize_fp8 {tile} x {group}", kernel, [rows_of(group)], 8.8)


if __name__ == "__main__":
    for checkout in sys.argv[1:]:
        against_the_vendor(Path(checkout))
    against_experts()
