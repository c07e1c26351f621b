"""How long `kernel.estimate` takes at a model's size, and how far its sample is from the whole.

    python -m benchmarks.estimates

The first estimate of a kernel also parses its text and traces its vector functions.
"""

import time
from typing import Any
from unittest.mock import patch

import ascend_lang as al
from ascend_lang.emulator.estimate import blocks, cores
from benchmarks.workloads import simt_softmax

CASES = {
    "softmax, 262,144 x 4096": (lambda: al.library.softmax(4096), {"rows": 262_144}),
    "softmax by threads, 65,536 x 4096": (lambda: simt_softmax(4096), {"rows": 65_536}),
    "matmul, 16,384 x 4096 x 4096": (lambda: al.library.matmul(4096, 4096), {"rows": 16_384}),
    "causal attention, 32 heads, 4096 tokens": (
        lambda: al.library.attention(32, 8, 128, causal=True),
        {"tokens": 4096, "keys": 4096},
    ),
}


def timed(kernel: al.Kernel, sizes: dict[str, Any]) -> tuple[float, float]:
    """The estimate in microseconds, and the CPU seconds that it took."""
    start = time.process_time()
    return kernel.estimate(**sizes).time_us, time.process_time() - start


def main() -> None:
    print(
        "| Kernel | First, s | Again, s | With no sampling, s | Difference |\n|---|---|---|---|---|"
    )
    for label, (build, sizes) in CASES.items():
        kernel = build()
        (_, first), (sampled_us, again) = timed(kernel, sizes), timed(kernel, sizes)
        with patch.object(cores, "LOOP_EFFORT", 10**12), patch.object(blocks, "_EFFORT", 10**12):
            whole_us, whole = timed(kernel, sizes)
        difference = sampled_us / whole_us - 1
        print(f"| {label} | {first:.1f} | {again:.1f} | {whole:.1f} | {difference:+.2%} |")


if __name__ == "__main__":
    main()
