"""Makes an unpacked TileKernels, or tilelang's examples, importable without an NPU."""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

CUBE_CORES = 32  # the package counts two vector cores for each


class _Npu(str):
    """torch takes it for "cpu", and the package's own tests of `.type` for an NPU."""

    type = "npu"


@dataclass(eq=False)
class Launches(TorchFunctionMode):
    """Notes the source of each kernel that runs, and tells all other code that tensors are on an NPU."""

    sources: list[str] = field(default_factory=list)
    _launching: bool = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        return _Npu("cpu") if isinstance(result, torch.device) and not self._launching else result

    def watched(self, source: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
        def launch(*args: Any) -> Any:
            self.sources.append(source)
            self._launching = True
            try:
                return kernel(*args)
            finally:
                self._launching = False

        return launch


def _module(name: str, **members: Any) -> ModuleType:
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(members)
    return module


def alias_tilelang(launches: Launches) -> None:
    """The change of imports: each `tilelang` module becomes ours."""
    import ascend_lang as al
    import ascend_lang.language as T

    def watching(make: Callable[..., al.Kernel]) -> Callable[..., Any]:
        @wraps(make)
        def build(*args: Any, **kwargs: Any) -> Any:
            kernel = make(*args, **kwargs)
            return launches.watched(kernel.source, kernel)

        return build

    def jit(factory: Any = None, **options: Any) -> Any:
        if factory is None:
            return lambda f: jit(f, **options)
        is_for_gpus = options.get("target") == "cuda"  # imported beside the others, never called
        return factory if is_for_gpus else watching(al.jit(factory, **options))

    for name in ("tilelang.transform", "tilelang.ascend", "tilelang.cuda", "tilelang"):
        _module(name, __getattr__=lambda member: getattr(al, member), __path__=[], language=T)
        sys.modules[f"{name}.language"] = T
    vars(sys.modules["tilelang"]).update(jit=jit, compile=watching(al.compile), ascend=al)
    sys.modules["tilelang.ascend.language.simd"] = T.simd
    # Only the examples' benchmarks and self-checks call these.
    _module("tilelang.profiler", do_bench=None)
    _module("tilelang.utils.tensor", torch_assert_close=None)


class Lowered(Exception):
    """tilelang has given a kernel's source. It cannot run one without the vendor's toolkit."""


def lower_with_tilelang(launches: Launches) -> None:
    """Leave the real tilelang in place, but stop each launch once it has the source."""
    tilelang: Any = importlib.import_module("tilelang")

    def stop(*_: Any) -> None:
        raise Lowered

    def compile_(func: Any, pass_configs: Any = None, **_: Any) -> Any:
        target = importlib.import_module("tilelang.backend.target").determine_target("ascend", True)
        with tilelang.transform.PassContext(config=pass_configs or {}), target:
            return launches.watched(tilelang.lower(func, target=target).kernel_source, stop)

    def jit(factory: Any = None, **options: Any) -> Any:
        if factory is None:
            return lambda f: jit(f, **options)
        return lambda *args, **kwargs: compile_(factory(*args, **kwargs), **options)

    tilelang.jit, tilelang.compile = jit, compile_


def open_tile_kernels(path: Path) -> None:
    """Skip the package's `__init__` files, which import every backend, and answer its queries."""
    root = path / "tile_kernels" if (path / "tile_kernels").is_dir() else path
    for folder in (root, *(init.parent for init in root.glob("*/__init__.py"))):
        _module(".".join(("tile_kernels", *folder.relative_to(root).parts)), __path__=[str(folder)])
    config = importlib.import_module("tile_kernels.config")
    answers = {"is_ascend": True, "get_device": "cpu", "get_device_num_sms": CUBE_CORES}
    vars(config).update({query: lambda answer=answer: answer for query, answer in answers.items()})


def open_examples(path: Path) -> None:
    examples = path / "examples" / "ascend"
    sys.path.append(str(examples if examples.is_dir() else path))
