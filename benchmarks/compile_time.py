"""How compile time grows with the length of a kernel, from Python source to Ascend C text.

python -m benchmarks.compile_time [SHORT]

Each kernel is generated with SHORT repeats of its statements (20 by default), and with 10 x SHORT.
"""

import runpy
import sys
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path

import ascend_lang as al
from benchmarks.measure import cpu_seconds, verdict

MOST_GROWTH = 12


def repeated(lines: str, count: int, depth: int = 0) -> str:
    """`lines` for each `k` below `count`, indented by `depth` levels."""
    text = "".join(lines.format(k=k) + "\n" for k in range(count))
    return textwrap.indent(text, "    " * depth)


def under(head: str, lines: str) -> str:
    return f"{head}\n{textwrap.indent(lines, '    ')}"


def on_tiles(count: int, region: str) -> str:
    allocation = f"x, y = (T.alloc_shared(({count}, 16), 'float32') for _ in 'xy')\n"
    return f"{allocation}T.copy(X[0, :, :16], x)\nT.clear(y)\n{region}T.copy(y, Y[0, :, :16])\n"


def one_loop(region: str, statement: str) -> Callable[[int], str]:
    head = f"with {region}:\n    for j in T.Parallel(16):\n        v = x[0, j]\n"
    return lambda n: on_tiles(n, f"{head}{repeated(statement, n, 2)}        y[0, j] += v\n")


def many_loops(region: str) -> Callable[[int], str]:
    loop = "for j in T.Parallel(16):\n    y[{k}, j] = x[{k}, j] * {k}.5"
    return lambda n: on_tiles(n, f"with {region}:\n{repeated(loop, n, 1)}")


TILES = "x, y = (T.alloc_shared((128,), 'float32') for _ in 'xy')\n"
GROUP = """T.copy(X[t, {k}, :], x)
with T.SimdVF():
    for j in T.Parallel(128):
        y[j] = x[j] * {k}.5
T.copy(y, Y[t, {k}, :])"""
SIMD, SIMT = "T.SimdVF()", "T.SimtVF(threads=32)"

KERNELS: dict[str, Callable[[int], str]] = {
    "a chain of values, SIMD": one_loop(SIMD, "v = v * x[0, j] + {k}.5"),
    "updates of one element, SIMD": one_loop(SIMD, "y[0, j] = y[0, j] * v + {k}.5"),
    "stores to separate rows, SIMD": one_loop(SIMD, "y[{k}, j] = x[{k}, j] + v"),
    "stores to separate rows, threads": one_loop(SIMT, "y[{k}, j] = x[{k}, j] + v"),
    "parallel loops, SIMD": many_loops(SIMD),
    "parallel loops, threads": many_loops(SIMT),
    "scalar statements": lambda n: on_tiles(n, repeated("y[{k}, 0] = x[{k}, 1] + {k}.5", n)),
    "copy and compute groups": lambda n: f"t = 0\n{TILES}{repeated(GROUP, n)}",
    "groups with their own tiles": lambda n: f"t = 0\n{repeated(TILES + GROUP, n)}",
    "groups under branches": lambda n: (
        f"t = 0\n{TILES}" + repeated(under("if size > {k}:", GROUP), n)
    ),
    "groups with their own loops": lambda n: (
        TILES + repeated(under("for t in range(4):", GROUP), n)
    ),
    "groups in a pipelined loop": lambda n: (
        f"{TILES}for t in T.Pipelined(4, num_stages=2):\n{repeated(GROUP, n, 1)}"
    ),
}


def write_kernel(body: Callable[[int], str], count: int, folder: Path) -> Path:
    tensor = f"T.Tensor((4, {count}, 128), 'float32')"
    path = folder / f"kernel_{len(list(folder.iterdir()))}.py"
    path.write_text(
        "import ascend_lang.language as T\n"
        f"@T.prim_func\ndef main(X: {tensor}, Y: {tensor}, size: T.int32):\n    with T.Kernel(1):\n"
        + textwrap.indent(body(count), " " * 8)
    )
    return path


def compile_seconds(body: Callable[[int], str], count: int, folder: Path, runs: int) -> float:
    path = str(write_kernel(body, count, folder))
    return min(cpu_seconds(lambda: al.compile(runpy.run_path(path)["main"])) for _ in range(runs))


def main(short: int = 20) -> None:
    print(f"{'CPU time, ms':34} {short:6} {10 * short:6}  growth")
    with tempfile.TemporaryDirectory() as folder:
        for label, body in KERNELS.items():
            small = compile_seconds(body, short, Path(folder), runs=3)
            large = compile_seconds(body, 10 * short, Path(folder), runs=1)
            growth = f"{large / small:6.1f} {verdict(large / small, MOST_GROWTH)}"
            print(f"{label:34} {small * 1e3:6.0f} {large * 1e3:6.0f}  {growth}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
