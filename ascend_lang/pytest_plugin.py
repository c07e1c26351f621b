"""The pytest plugin. It imports nothing of ours unless asked to, so other projects pay nothing."""

import re
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

_EXPECTED_ERRORS = (
    "DeviceError",
    "DeviceRuleError",
    "DeviceWarning",
    "Fault",
    "KernelError",
    "SourceError",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ascend-lang")
    group.addoption(
        "--ascend-reference",
        action="store_true",
        help="run every emulated kernel in reference mode, one instruction at a time",
    )
    group.addoption(
        "--ascend-stop-at",
        choices=["nan", "non-finite"],
        help="fail a test at the first NaN, or NaN or infinity, that an emulated kernel makes",
    )
    group.addoption(
        "--ascend-device",
        action="store_true",
        help="also run every emulated launch on the NPU, and fail a test if the results differ",
    )


def pytest_configure(config: pytest.Config) -> None:
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    if config.getoption("--ascend-reference"):
        patch.setenv("ASCEND_LANG_MODE", "reference")
    if stop_at := config.getoption("--ascend-stop-at"):
        patch.setenv("ASCEND_LANG_STOP_AT", stop_at)
    config.addinivalue_line(
        "markers",
        "ascend_device(ulps=4, atol=0, skip=None): how --ascend-device treats this test",
    )
    if config.getoption("--ascend-device"):
        config.pluginmanager.import_plugin("ascend_lang.comparison.plugin")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    failure = call.excinfo
    if failure is None or "ascend_lang.emulator" not in sys.modules:
        return (yield)
    kernels = _kernels_in(failure) if "ascend_lang.runtime.kernel" in sys.modules else []
    if failure.typename in _EXPECTED_ERRORS and _is_ours(failure.type.__module__):
        _hide_our_frames(failure)
    report = yield
    fault = failure.value
    if (
        report.failed
        and isinstance(fault, sys.modules["ascend_lang.emulator"].Fault)
        and fault.tiles
    ):
        report.sections.append((f"tiles of core {fault.core}", _described(fault.tiles)))
    if report.failed and kernels:
        report.sections.append(("emitted Ascend C", "\n".join(_saved(kernels, item))))
    return report


def _described(tiles: dict[str, Any]) -> str:
    """The corners of each tile, with -- for an undefined element, and where the odd ones start."""
    import numpy as np

    lines = []
    for name, tile in tiles.items():
        values = tile.data if tile.dtype.kind in "biuf" else tile.data.astype(np.float32)
        odd = {"undefined": tile.mask, "NaN": np.isnan(values), "infinite": np.isinf(values)}
        heading = f"{name}: {tile.dtype}{list(tile.shape)}"
        for kind, flags in odd.items():
            if len(found := np.argwhere(flags if kind == "undefined" else flags & ~tile.mask)):
                heading += f", {len(found):,} {kind} from {found[0].tolist()}"
        text = np.where(tile.mask, "--", values.astype(str))
        shown = np.array2string(text, 100, threshold=64, formatter={"all": "{:>13}".format})
        lines += [heading, *[shown] * (not tile.mask.all())]
    return "\n".join(lines)


def _is_ours(module: str | None) -> bool:
    return str(module).startswith("ascend_lang.")


def _hide_our_frames(failure: pytest.ExceptionInfo[BaseException]) -> None:
    """These errors say everything themselves, and our frames would only bury them."""
    entry = failure.tb
    while entry.tb_next and not _is_ours(entry.tb_next.tb_frame.f_globals.get("__name__")):
        entry = entry.tb_next
    entry.tb_next = None


def _kernels_in(failure: pytest.ExceptionInfo[BaseException]) -> list[Any]:
    """The kernel that was running, then those that the test holds."""
    kernel_type = sys.modules["ascend_lang.runtime.kernel"].Kernel
    values = [value for entry in reversed(failure.traceback) for value in entry.locals.values()]
    return list({value.source: value for value in values if type(value) is kernel_type}.values())


def _saved(kernels: list[Any], item: pytest.Item) -> list[str]:
    cache = getattr(item.config, "cache", None)
    test = re.sub(r"[^\w.-]+", "_", item.nodeid)[-150:]
    lines = []
    try:
        root = cache.mkdir("ascend-lang") if cache else Path(item.config.rootpath, "build")
        (root / test).mkdir(parents=True, exist_ok=True)
        for count, kernel in enumerate(kernels):
            path = root / test / f"{kernel.name}{f'_{count + 1}' if count else ''}.asc"
            path.write_text(kernel.source, encoding="utf-8")
            lines.append(f"saved {path}")
    except OSError as error:
        lines.append(f"could not save it: {error}")
    return lines
