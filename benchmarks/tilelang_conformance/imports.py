"""Makes an unpacked TileKernels, or tilelang's examples, importable without an NPU."""

import ast
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

CUBE_CORES = 32  # the package counts two vector cores for each


class _Npu(str):
    """torch takes it for "cpu", and the package's own tests of `.type` for an NPU."""

    type = "npu"


@dataclass(eq=False)
class Launches(TorchFunctionMode):
    """Notes the source of each kernel that runs, and tells other code that it has an NPU."""

    sources: list[str] = field(default_factory=list)
    _launching: bool = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = {name: value for name, value in (kwargs or {}).items() if name != "pin_memory"}
        if str(options.get("device")).startswith("npu"):
            options["device"] = "cpu"
        result = func(*("cpu" if isinstance(a, str) and a == "npu" else a for a in args), **options)
        return _Npu("cpu") if isinstance(result, torch.device) and not self._launching else result

    @contextmanager
    def launching(self, source: str) -> Iterator[None]:
        self.sources.append(source)
        self._launching = True
        try:
            yield
        finally:
            self._launching = False


def _module(name: str, **members: Any) -> ModuleType:
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(members)
    return module


def alias_tilelang(launches: Launches) -> None:
    """The change of imports: each `tilelang` module becomes ours."""
    import ascend_lang as al
    import ascend_lang.language as T
    from ascend_lang.host.arrays import as_torch

    run = al.Kernel.__call__

    def watched(kernel: al.Kernel, *args: Any, **named: Any) -> Any:
        with launches.launching(kernel.source):
            result = run(kernel, *args, **named)
        return tree_map_only(np.ndarray, as_torch, result)  # as when no argument is a tensor

    al.Kernel.__call__ = watched
    for name in ("tilelang", "tilelang.ascend"):
        sys.modules |= {name: al, f"{name}.language": T, f"{name}.language.simd": T.simd}
    sys.modules |= {"tilelang.transform": al.transform, "tilelang.layout": al.layout}
    vars(al).update(ascend=al, cuda=al)
    # Kernels for GPUs are imported beside ours, and never called.
    sys.modules |= {"tilelang.cuda": al, "tilelang.cuda.language": T}
    # Only the examples' benchmarks and self-checks call these.
    _module("tilelang.profiler", do_bench=None)
    _module("tilelang.utils.tensor", torch_assert_close=None)
    _module("tilelang_utils", prepare_ks_ke_from_cu_seqlens=None)
    _module("triton", jit=_unchanged, language=_module("triton.language"))
    # Each case gives a configuration itself.
    vars(al)["autotune"] = _module("tilelang.autotuner", autotune=lambda **_: _unchanged).autotune


class Lowered(Exception):
    """tilelang has given a kernel's source. It cannot run one without the vendor's toolkit."""


def lower_with_tilelang(launches: Launches) -> None:
    """Leave the real tilelang in place, but stop each launch once it has the source."""
    tilelang: Any = importlib.import_module("tilelang")

    def compile_(func: Any, pass_configs: Any = None, **_: Any) -> Any:
        target = importlib.import_module("tilelang.backend.target").determine_target("ascend", True)
        with tilelang.transform.PassContext(config=pass_configs or {}), target:
            source = tilelang.lower(func, target=target).kernel_source

        def stop(*_: Any) -> None:
            with launches.launching(source):
                raise Lowered

        return stop

    tilelang.compile = sys.modules["tilelang.jit"].compile = compile_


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
    examples = examples if examples.is_dir() else path
    sys.path += [str(examples), str(examples / "flash_attention")]
    _module("tilelang_examples", __path__=[str(path / "examples")])


def open_tests() -> None:
    """Let tilelang's tests see an NPU, and import parts of tilelang that only some of them use."""
    import tvm

    import ascend_lang as al

    npu = SimpleNamespace(is_available=lambda: True, synchronize=lambda: None)
    vars(torch).update(npu=npu)
    torch.Tensor.npu = torch.Tensor.clone  # type: ignore[attr-defined]
    testing = _module("tilelang.testing", requires_ascend=lambda test=None, **_: test or _unchanged)
    vars(al).update(testing=testing, tvm=tvm)
    internals = "engine engine.lower layout backend backend.target"
    for name in (*(f"tilelang.{n}" for n in internals.split()), "torch_npu", "testing.ascend._ir"):
        _module(name, __getattr__=_missing)


def _unchanged(function: Any) -> Any:
    return function


def _missing(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*_: Any, **__: Any) -> None:
        raise NotImplementedError(f"`{name}` is a part of tilelang's compiler")

    return refuse


def gpu_example(name: str) -> Any:
    """The imports, constants and functions of an example. Some would use a GPU after those."""
    file = Path(sys.modules["tilelang_examples"].__path__[0], f"{name}.py")
    tree, module = ast.parse(file.read_text()), ModuleType(file.stem)
    functions = [at for at, node in enumerate(tree.body) if isinstance(node, ast.FunctionDef)]
    del tree.body[functions[-1] + 1 :]
    exec(compile(tree, str(file), "exec"), vars(module))
    return module
