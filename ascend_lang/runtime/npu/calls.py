"""A kernel's calls on NPU tensors. Each device is set up at its first, and the rest are warm."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ascend_lang.device.entry import EntryParameter, EntryPoint
from ascend_lang.device.launcher import Launcher
from ascend_lang.device.torch_npu import TorchDevice
from ascend_lang.hardware.target import Target, reported_target
from ascend_lang.runtime.npu.fast_path import FastPath, generate_fast_path
from ascend_lang.runtime.npu.general_path import GeneralCall
from ascend_lang.runtime.parameters import KernelParameter, require_device
from ascend_lang.runtime.pointers import Pointers
from ascend_lang.runtime.signature import KernelSignature

_COMMENT_OR_STRING = re.compile(r'//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"')


def entry_point(source: str, signature: KernelSignature) -> EntryPoint:
    """A kernel as `ascend_lang.device` takes it."""
    if signature.windows is not None:
        raise TypeError(
            f"{signature.name} runs on a mesh, and a call cannot launch that on NPUs; emulate it "
            "with `al.Mesh(n).launch(kernel, ...)` on CPU tensors"
        )
    parameters = (
        *(EntryParameter(p.name, None if p.is_tensor else p.element) for p in signature.params),
        *(EntryParameter(size.value, size.element) for size in signature.sizes),
    )
    needs = signature.ub_bytes, signature.is_cooperative
    return EntryPoint(
        source, signature.name, parameters, *needs, cores_per_block=signature.cores_per_block
    )


class _Loaded(NamedTuple):
    """The kernel on one device."""

    device: TorchDevice
    target: Target
    launcher: Launcher


class _CallForm(NamedTuple):
    """What is the same for all calls that pass the same parameters in the same order."""

    params: list[KernelParameter]
    defaults: dict[KernelParameter, Any]
    tensor: KernelParameter  # one that shows the device
    fast_path: FastPath


class NpuCalls:
    def __init__(self, source: str, signature: KernelSignature) -> None:
        self._signature, self._entry = signature, entry_point(source, signature)
        self._increment_version = sys.modules["torch"].autograd.graph.increment_version
        self._loaded: dict[Any, _Loaded] = {}  # by `torch.device`
        # A call may leave out its results, and tensors that the kernel does not use.
        results = [signature.params[at] for at in signature.returned]
        self._optional = results + [p for p in signature.inputs if p.is_tensor and not p.is_used]
        self._fast_paths: dict[tuple[bool, ...], FastPath] = {}  # by which of those are left out
        self._forms: dict[tuple[Any, ...], _CallForm] = {}  # by the count, then the keywords

    def __call__(self, device: Any, args: Sequence[Any], named: Mapping[str, Any]) -> Any:
        """`device` is that of one of the arguments."""
        given = self._signature.arguments(args, named)
        if self._signature.takes_addresses:
            return self._call_generally(device, Pointers(given, device).given)
        if loaded := self._loaded.get(device):
            absent = tuple([given.get(param) is None for param in self._optional])
            fast_path = self._fast_paths.get(absent) or self._generate(absent)
            if launch := fast_path(given, device, loaded.target.vector_cores):
                self._remember_form(args, named, fast_path)
                self._launch(loaded, *launch[:3])
                return launch[3]
        return self._call_generally(device, given)

    def repeat(self, args: Sequence[Any], named: Mapping[str, Any]) -> tuple[Any] | None:
        """The result of a usual call that is written like an earlier one, or else None.

        This is the shortest way to a launch, since it matches no names to parameters.
        """
        if form := self._forms.get((len(args), *named)):
            params, defaults, tensor, fast_path = form
            given = defaults.copy()
            given.update(zip(params, (*args, *named.values()), strict=True))
            if (loaded := self._loaded.get(device := getattr(given[tensor], "device", None))) and (
                launch := fast_path(given, device, loaded.target.vector_cores)
            ):
                self._launch(loaded, *launch[:3])
                return launch[3:]
        return None

    def _remember_form(
        self, args: Sequence[Any], named: Mapping[str, Any], fast_path: FastPath
    ) -> None:
        signature, key = self._signature, (len(args), *named)
        if key not in self._forms and all(v is not None for v in (*args, *named.values())):
            params = [*signature.positional[: len(args)], *(signature.by_name[n] for n in named)]
            defaults = {param: param.default for param in signature.inputs}
            if tensors := [param for param in params if param.is_tensor]:
                self._forms[key] = _CallForm(params, defaults, tensors[0], fast_path)

    def _call_generally(self, device: Any, given: Mapping[KernelParameter, Any]) -> Any:
        require_device(device, given)
        if loaded := self._loaded.get(device):
            call = GeneralCall(self._signature, given, device, loaded.target)
        else:  # wrong arguments are reported before the wait for a build
            npu = TorchDevice(device.index)
            target = reported_target(npu.device.name, npu.device.vector_cores)
            call = GeneralCall(self._signature, given, device, target)
            loaded = _Loaded(npu, target, npu.launcher(self._entry))
            _require_declaration(self._entry)
            self._loaded[device] = loaded
        loaded.launcher.check_blocks(call.blocks)
        self._launch(loaded, call.blocks, self._entry.pack(call.stage()), call.written)
        return call.finish()

    def _launch(
        self, loaded: _Loaded, blocks: int, arguments: bytes, written: Sequence[Any]
    ) -> None:
        if blocks:
            loaded.device.launch(loaded.launcher, blocks, arguments)
            for tensor in written:  # so that autograd notices
                self._increment_version(tensor)

    def _generate(self, absent: tuple[bool, ...]) -> FastPath:
        left_out = {p for p, is_absent in zip(self._optional, absent, strict=True) if is_absent}
        self._fast_paths[absent] = generate_fast_path(self._signature, self._entry, left_out)
        return self._fast_paths[absent]


def _require_declaration(entry: EntryPoint) -> None:
    """Edited text may take other parameters, and a device would not notice."""
    code = _COMMENT_OR_STRING.sub(" ", entry.source)
    found = re.search(rf"__global__[^;{{]*?\b{re.escape(entry.name)}\s*\(([^)]*)\)", code)
    declared = [
        "pointer"
        if re.search(r"\*|\bGM_ADDR\b", text)
        else re.sub(r"\bconst\b|\w+\s*$|\s", "", text)
        for text in (found[1].split(",") if found else [])
    ]
    wanted = [p.element.c_name if p.element else "pointer" for p in entry.parameters]
    if declared != wanted:
        raise TypeError(
            f"`{entry.name}` must take ({', '.join(wanted)}), as it did before its text was "
            f"edited, but takes ({', '.join(declared)})"
        )
