"""Looks for what a launch needs. Whatever is not ours is started only in a child process."""

import contextlib
import importlib
import importlib.util
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ascend_lang.device import acl, standalone
from ascend_lang.device.build import build
from ascend_lang.device.child import Child, ChildError
from ascend_lang.device.errors import SET_UP_CANN, DeviceError
from ascend_lang.device.launcher import Device, chip_name
from ascend_lang.device.toolkit import cann_release, find_compiler, find_toolkit
from ascend_lang.doctor.catalogue import BUILD_CHECK
from ascend_lang.hardware.installation import ACL_LIBRARY, FAMILY, acl_library, cann_homes

_DRIVER_FILE = Path("/dev/davinci_manager")
_DRIVER_LIBRARY = "libascend_hal.so"


class Finding(NamedTuple):
    state: Literal["found", "absent", "broken"]
    detail: str
    place: Path | None = None  # shown on the screen, and left out of the report


def examine(seconds: float) -> tuple[dict[str, Finding], list[Device]]:
    """What there is of each part, and the devices of any chip. Each look may take `seconds`."""

    def ask(function: Callable[..., Any], *args: Any) -> Any:
        with contextlib.closing(Child()) as child:
            return child.call(function, *args, seconds=seconds)

    system = f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    found = {"Python": Finding("found", system), "toolkit": _toolkit(), "compiler": _compiler(ask)}
    found["runtime"], devices = _runtime(ask)
    found["torch"] = _package(ask, "torch")
    has_torch = found["torch"].state != "absent"
    found["torch_npu"] = _package(ask, "torch_npu") if has_torch else Finding("absent", "no torch")
    return found, devices


def _toolkit() -> Finding:
    for home in filter(Path.is_dir, cann_homes()):
        return Finding("found", f"CANN {cann_release() or 'of an unknown release'}", home)
    return Finding("absent", SET_UP_CANN)


def _compiler(ask: Callable[..., Any]) -> Finding:
    try:
        compiler = find_compiler()
    except DeviceError:
        return Finding("absent", "`bisheng` is not on PATH, nor in CANN's folders")
    try:
        return Finding("found", f"{ask(_build_a_kernel)}; it builds a kernel", compiler)
    except (DeviceError, ChildError) as error:
        return Finding("broken", str(error), compiler)


def _build_a_kernel() -> str:
    toolkit = find_toolkit()
    build(BUILD_CHECK.entry, toolkit)
    return toolkit.compiler_version


def _runtime(ask: Callable[..., Any]) -> tuple[Finding, list[Device]]:
    if (library := acl_library()) is None:
        return Finding("absent", f"there is no {ACL_LIBRARY}"), []
    try:
        return Finding("found", "ACL starts", library), ask(_devices)
    except (DeviceError, ChildError) as error:
        # CANN is often installed only to build. ACL then fails to load or to start, and is fine.
        needs_driver = _DRIVER_LIBRARY in str(error) or getattr(error, "code", "") == "acl-error"
        if needs_driver and not _DRIVER_FILE.exists():
            return Finding("found", f"ACL has no driver to talk to\n{error}", library), []
        return Finding("broken", str(error), library), []


def _devices() -> list[Device]:
    devices, library = [], acl.load()
    for number in range(standalone.device_count()):
        library.call("aclrtSetDevice", number)
        name = chip_name()
        devices.append(
            Device.current(number) if name.startswith(FAMILY) else Device(number, name, 0)
        )
    return devices


def _package(ask: Callable[..., Any], name: str) -> Finding:
    if importlib.util.find_spec(name) is None:
        return Finding("absent", "it is not installed")
    try:
        return Finding("found", ask(_version_of, name))
    except (AssertionError, ChildError) as error:
        return Finding("broken", f"it cannot be imported\n{error}")


def _version_of(package: str) -> str:
    return str(getattr(importlib.import_module(package), "__version__", "of no version"))
