"""Finds the kernels of a checkout, and type-checks them."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from ascend_lang.emulator.conformance.outcomes import Outcome, failure
from ascend_lang.emulator.conformance.samples import SAMPLES
from ascend_lang.emulator.operators import host_code
from ascend_lang.emulator.operators.checking import check
from ascend_lang.emulator.operators.folder import folder_of

_CUBE = re.compile(
    r"\b(Matmul\w*\s*<|matmul::|Mmad\w*|asc_mmad\w*|Fixpipe\w*|LoadData\w*|Conv3[dD]\w*|__cube__"
    r"|Catlass|Cmct|Blaze|KERNEL_TYPE_(MIX_)?AIC\w+|TPosition::(A1|B1|CO1)|__cbuf__|__mix__\s*\(\s*1)"
)
_PROJECT_HEADERS = ("csrc/utils/kernel", "csrc/utils/inc/kernel", "csrc/common/include/kernel")
_NEAR_HEADERS = ("include", "common", "utils", "op_host")


def tested_operators(checkout: Path) -> list[Path]:
    """The operators that have a kernel for the 950, a golden function and a test of the tiling."""
    folders = (path.parents[2] for path in checkout.glob("**/tests/assets/golden.py"))
    return sorted(
        folder
        for folder in folders
        if (folder / "op_kernel/arch35").is_dir() and tiling_tests(folder)
    )


def tiling_tests(operator: Path) -> list[Path]:
    return [path for path in host_code.files_in(operator / "tests/ut") if "tiling" in path.name]


def untested_operators(checkout: Path) -> list[Path]:
    """The other operators for the 950 that need no cube unit."""
    tested = set(tested_operators(checkout))
    folders = sorted(path.parents[1] for path in checkout.glob("*/*/op_kernel/arch35"))
    return [path for path in folders if path not in tested and _is_vector(path / "op_kernel")]


def kernel_files(checkout: Path) -> list[Path]:
    """The files with a kernel that needs no cube unit, except those of the suite `samples`."""
    examples = checkout / "examples"
    listed = {examples / sample.path for sample in SAMPLES}
    root = examples if (checkout / "impl/adv_api").is_dir() else checkout
    files = sorted(path for path in root.rglob("*") if path.suffix in (".asc", ".cpp"))
    return [path for path in files if path not in listed and path.is_file() and _is_vector(path)]


def _is_vector(path: Path) -> bool:
    """Whether there is a kernel, and neither it nor the headers that it names use the cube unit."""
    pending, texts = [path] if path.is_file() else host_code.files_in(path), []
    if not any(b"__global__" in file.read_bytes() for file in pending):
        return False
    for file in pending:
        texts.append(host_code.read_code(file))
        named = (file.parent / name for name in re.findall(r'#include\s*"(.+?)"', texts[-1]))
        pending += [
            each.resolve() for each in named if each.is_file() and each.resolve() not in pending
        ]
    text = "\n".join(texts)
    return "__global__" in text and "__aicpu__" not in text and not _CUBE.search(text)


def include_folders(checkout: Path, path: Path, given: Sequence[Path]) -> list[Path]:
    """Those that were given, and those that the checkout's own build would add for this file."""
    near = [folder for folder in path.parents[:3] if folder.is_relative_to(checkout)]
    own = [*near[:1], *(folder / name for folder in near for name in _NEAR_HEADERS)]
    own += [checkout / part for part in (*_PROJECT_HEADERS, "Samples/common")]
    is_devkit = (checkout / "impl/adv_api").is_dir()
    return [*filter(Path.is_dir, own if path.is_file() else ()), *given, *[checkout] * is_devkit]


def cmake_defines(path: Path) -> dict[str, object]:
    """The macros that a sample's CMake defines, with the defaults of its variables."""
    cmake = path.parent / "CMakeLists.txt"
    if folder_of(path) or not cmake.is_file():
        return {}
    text = cmake.read_text(encoding="utf-8", errors="replace")
    defaults = dict(re.findall(r'set\(\s*(\w+)\s+"?([\w.]+)"?[\s)]', text)[::-1])
    passed = re.findall(r"(?:-D|[\s:])(\w+)=\$\{(\w+)\}", text)
    return {
        macro: defaults.get(variable, 1)  # a scenario may have no default
        for macro, variable in passed
        if variable in defaults or "SCENARIO" in macro
    }


def type_check(checkout: Path, path: Path, include: Sequence[Path], most: int | None) -> Outcome:
    """It stops at the first instance that fails, or after `most` of them."""
    count = 0
    verdicts = check(path, include_folders(checkout, path, include), cmake_defines(path))
    for verdict in itertools.islice(verdicts, most):
        if verdict.error:
            return failure(verdict.error)
        count += 1
    return Outcome("ok", f"{count} instances" if count > 1 else "")
