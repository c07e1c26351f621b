"""Write vector kernels for the Ascend 950, and test them without an NPU.

Names load on first use, so that the emulator and the pytest plugin start without TVM.
"""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from ascend_lang import (
        autotuner,
        collectives,
        emulator,
        language,
        layout,
        library,
        testing,
        transform,
    )
    from ascend_lang.autotuner import autotune
    from ascend_lang.compiler import compile, jit
    from ascend_lang.device.errors import DeviceError
    from ascend_lang.errors import KernelError
    from ascend_lang.hardware.target import Target
    from ascend_lang.integers import cdiv, next_power_of_2
    from ascend_lang.runtime.kernel import JITKernel, Kernel
    from ascend_lang.runtime.mesh import Mesh
    from ascend_lang.transform import PassConfigKey

__all__ = [
    "DeviceError", "JITKernel", "Kernel", "KernelError", "Mesh", "PassConfigKey", "Target",
    "autotune", "autotuner", "cdiv", "collectives", "compile", "emulator", "jit", "language",
    "layout", "library", "next_power_of_2", "testing", "transform",
]  # fmt: skip

_HOMES = {
    "DeviceError": "device.errors",
    "JITKernel": "runtime.kernel",
    "Kernel": "runtime.kernel",
    "KernelError": "errors",
    "Mesh": "runtime.mesh",
    "PassConfigKey": "transform",
    "Target": "hardware.target",
    "autotune": "autotuner",
    "cdiv": "integers",
    "compile": "compiler",
    "jit": "compiler",
    "next_power_of_2": "integers",
}
# What to do without the parts of tilelang that we lack.
_INSTEAD = {
    "Profiler": "use `kernel.profile(*args)`",
    "lower": "use `compile(func).source`",
    "par_compile": "call `compile` for each kernel",
    "profiler": "use `kernel.profile(*args)`",
}


def __getattr__(name: str) -> _typing.Any:
    if name in _HOMES:
        return getattr(_importlib.import_module(f"ascend_lang.{_HOMES[name]}"), name)
    if name in __all__:
        return _importlib.import_module(f"ascend_lang.{name}")
    if name in _INSTEAD:
        missing = _importlib.import_module("ascend_lang.errors").MissingName
        raise missing("unsupported", f"there is no `tilelang.{name}`", help=_INSTEAD[name])
    raise AttributeError(f"module 'ascend_lang' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
