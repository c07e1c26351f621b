"""python -m benchmarks.tilelang_conformance --tile-kernels PATH --examples PATH [KERNEL ...]"""

import argparse
import json
import sys
import traceback
from pathlib import Path

import torch

from benchmarks.tilelang_conformance import imports
from benchmarks.tilelang_conformance.cases import Case, check
from benchmarks.tilelang_conformance.counting import instruction_count
from benchmarks.tilelang_conformance.cube_examples import CUBE_EXAMPLES
from benchmarks.tilelang_conformance.engram import ENGRAM
from benchmarks.tilelang_conformance.examples import EXAMPLES
from benchmarks.tilelang_conformance.gpu_examples import GPU_EXAMPLES
from benchmarks.tilelang_conformance.hyper_connections import HYPER_CONNECTIONS
from benchmarks.tilelang_conformance.language_tests import run_language_tests
from benchmarks.tilelang_conformance.quantisation import QUANTISATION
from benchmarks.tilelang_conformance.routing import ROUTING

AGREES = "agrees"


def parse_arguments() -> argparse.Namespace:
    def folder(text: str) -> Path:
        if not Path(text).is_dir():
            raise argparse.ArgumentTypeError(f"{text} is not a folder")
        return Path(text)

    parser = argparse.ArgumentParser(prog="python -m benchmarks.tilelang_conformance")
    parser.add_argument("kernels", nargs="*", help="run only these")
    parser.add_argument("--tile-kernels", type=folder, help="an unpacked TileKernels 2.1.0")
    parser.add_argument("--examples", type=folder, help="tilelang 0.1.16's unpacked source")
    parser.add_argument("--tests", type=folder, help="the same, to run its tests of the language")
    parser.add_argument("--verbose", action="store_true", help="show each failure in full")
    counts = parser.add_mutually_exclusive_group()
    counts.add_argument("--write-counts", type=Path, help="use the real tilelang, and only count")
    counts.add_argument("--read-counts", type=Path, help="set such counts beside ours")
    arguments = parser.parse_args()
    if bool(arguments.tile_kernels or arguments.examples) == bool(arguments.tests):
        parser.error("give --tile-kernels, --examples or both, or else --tests")
    return arguments


def run(case: Case, launches: imports.Launches, verbose: bool) -> tuple[str, int | None]:
    """A case's status, and the instruction count of the first kernel that it launched."""
    torch.manual_seed(0)
    launches.sources.clear()
    status = AGREES
    try:
        with launches:
            pairs = list(case.run(**case.options))
        for actual, expected in pairs:
            check(actual, expected)
    except imports.Lowered:
        status = "lowered"
    except Exception as error:  # whatever goes wrong is this case's result
        status = f"{type(error).__name__}: {' '.join(str(error).splitlines()[:1])}"
        if verbose:
            traceback.print_exception(error, limit=-4, file=sys.stdout)
    return status, instruction_count(launches.sources[0]) if launches.sources else None


def main() -> int:
    arguments, launches = parse_arguments(), imports.Launches()
    (imports.lower_with_tilelang if arguments.write_counts else imports.alias_tilelang)(launches)
    if arguments.tests:
        imports.open_tests()
        is_as_listed = run_language_tests(
            arguments.tests, launches, arguments.kernels, arguments.verbose
        )
        return 0 if is_as_listed else 1
    cases: list[Case] = []
    if arguments.examples:
        imports.open_examples(arguments.examples)
        cases += [*EXAMPLES, *CUBE_EXAMPLES, *GPU_EXAMPLES]
    if arguments.tile_kernels:
        imports.open_tile_kernels(arguments.tile_kernels)
        cases += [*ENGRAM, *ROUTING, *QUANTISATION, *HYPER_CONNECTIONS]
    peer = json.loads(arguments.read_counts.read_text())["counts"] if arguments.read_counts else {}
    counts, agreeing = {}, dict[str, bool]()
    for case in cases:
        if case.kernel in arguments.kernels or not arguments.kernels:
            status, counts[str(case)] = run(case, launches, arguments.verbose)
            agreeing[case.kernel] = agreeing.get(case.kernel, True) and status == AGREES
            beside = f", tilelang {peer[str(case)]}" if str(case) in peer else ""
            print(f"{case}: {status} (instructions {counts[str(case)]}{beside})", flush=True)
    if arguments.write_counts:
        arguments.write_counts.write_text(json.dumps({"version": 1, "counts": counts}, indent=1))
        return 0
    print(f"{sum(agreeing.values())} of {len(agreeing)} kernels agree in every case")
    return 0 if agreeing and all(agreeing.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
