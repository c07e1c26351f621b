"""A compiled kernel: its Ascend C text, and calls that run it in the emulator or on an NPU."""

import html
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal

from ascend_lang import emulator
from ascend_lang.emulator.arguments import Scratch
from ascend_lang.emulator.execution.showing import observing
from ascend_lang.emulator.program import estimate
from ascend_lang.hardware.target import Target
from ascend_lang.host.npu_arrays import is_npu
from ascend_lang.host.tracing import is_recording, is_traced, needs_grad
from ascend_lang.runtime.inspector import Inspector
from ascend_lang.runtime.npu.calls import NpuCalls
from ascend_lang.runtime.pointers import items_of
from ascend_lang.runtime.signature import BoundCall, KernelSignature
from ascend_lang.templates.identifiers import renamed

PICKLE_VERSION = 1


class Kernel:
    """What `al.compile` and `al.jit` give."""

    def __init__(self, source: str, signature: KernelSignature, stages: Mapping[str, Any]) -> None:
        self._source, self._signature, self._stages = source, signature, stages
        self._npu_calls: NpuCalls | None = None  # from the first call on NPU tensors
        self._operators: dict[str, str] = {}  # its names in torch's graphs, by a call's options

    @property
    def source(self) -> str:
        """The Ascend C text."""
        return self._source

    def get_kernel_source(self) -> str:
        """tilelang's spelling of `source`."""
        return self._source

    @property
    def name(self) -> str:
        """The entry point in `source`."""
        return self._signature.name

    @property
    def target(self) -> Target:
        """The part that calls emulate and profiles time."""
        return self._signature.target

    @property
    def is_cooperative(self) -> bool:
        """Whether its blocks wait for others, so that each needs a core of its own."""
        return self._signature.is_cooperative

    @property
    def ub_bytes(self) -> int:
        """How much of the UB it allocates."""
        return self._signature.ub_bytes

    @cached_property
    def stages(self) -> Mapping[str, str]:
        """The TIR as parsed ("input") and after each pass, by name and in order."""
        if not self._stages:
            raise AttributeError("a pickle keeps no stages: compile the kernel again to see them")
        return {name: str(func.script()) for name, func in self._stages.items()}

    def with_source(self, text: str) -> "Kernel":
        """The same kernel, running edited text."""
        if not isinstance(text, str):
            raise TypeError(f"with_source takes Ascend C text, got {type(text).__name__}")
        return Kernel(text, self._signature, self._stages)

    def with_target(self, target: Target | str | None) -> "Kernel":
        """The same text, emulated and timed on another part."""
        return Kernel(self._source, replace(self._signature, target=Target(target)), self._stages)

    def with_name(self, name: str) -> "Kernel":
        """The same kernel with another entry point, so that one library can hold both."""
        text = renamed(self._source, self.name, name)
        return Kernel(text, replace(self._signature, name=name), self._stages)

    def __call__(
        self,
        /,
        *args: Any,
        mode: Literal["fast", "reference"] = "fast",
        ignore: Collection[str] = (),
        stop_at: Literal["nan", "non-finite"] | None = None,
        step_limit: int | None = None,
        **named: Any,
    ) -> Any:
        """Run `source`, and return the `out_idx` outputs.

        On NPU tensors it is launched there. On others it is emulated, with every check on.
        `stop_at` then makes the first NaN, or the first NaN or infinity, a fault.
        """
        npu = None if is_recording() else self._npu_calls
        if (
            npu
            and type(mode) is str
            and type(ignore) is tuple
            and stop_at is step_limit is None
            and (launched := npu.repeat(args, named))
        ):
            return launched[0]
        given = {"mode": mode, "ignore": ignore, "stop_at": stop_at, "step_limit": step_limit}
        options = self._signature.options(named, **given)
        values = (*args, *named.values())
        if is_traced(values):
            return self._call_traced(args, named, options)
        if needs_grad(values):
            from ascend_lang.runtime.torch_ops.gradients import call_without_backward

            run = partial(self._run, args, named, options)
            return call_without_backward(self._signature, args, named, run)
        return self._run(args, named, options)

    def torch_op(self, name: str) -> Any:
        """A `torch.library` operator, such as "space::name", for CPU, NPU and fake tensors."""
        from ascend_lang.runtime.torch_ops.operators import operator

        op = operator(name, self._signature, self._source, partial(self._run, (), options={}))
        # So that a model that holds it can be copied and pickled, which torch's own cannot.
        op.__reduce_ex__ = lambda protocol: (Kernel.torch_op, (self, name))
        return op

    def profile(
        self, /, *args: Any, ignore: Collection[str] = (), **named: Any
    ) -> emulator.Profile:
        """Run like a call, and give instruction counts and estimated times."""
        options = self._signature.options(named, ignore=ignore)
        return self._emulate(self._program.profile, self._signature.bind(args, named), **options)

    def estimate(self, /, **sizes: Any) -> emulator.Profile:
        """What `profile` would give, from the dynamic sizes and scalars alone. It runs no data.

        It raises `ValueError` if the time depends on the data, or on a scalar that is not given.
        """
        launch = self._signature.without_data(sizes)
        return estimate(self._program, self.name, *launch, self.target)

    def _run(
        self, args: Sequence[Any], named: Mapping[str, Any], options: Mapping[str, Any]
    ) -> Any:
        values = [*args, *named.values()]
        if self._signature.takes_addresses:
            values = [item for _, item in items_of(values)]
        for tensor in filter(is_npu, values):
            if options.get("stop_at"):
                raise ValueError("stop_at needs the emulator, so pass tensors that are on the CPU")
            self._npu_calls = self._npu_calls or NpuCalls(self._source, self._signature)
            return self._npu_calls(tensor.device, args, named)
        call = self._signature.bind(args, named)
        self._emulate(self._program.launch, call, **options)
        return call.result()

    def _call_traced(
        self, args: Sequence[Any], named: dict[str, Any], options: Mapping[str, Any]
    ) -> Any:
        from ascend_lang.runtime.torch_ops import traced

        name, where = traced.at_trace_time(Kernel._plan, self, len(args), tuple(named), options)
        return traced.call(name, where, args, named)

    def _plan(self, count: int, names: Sequence[str], options: Mapping[str, Any]) -> Any:
        """The operator that stands for this kernel in a graph, and where its arguments go."""
        from ascend_lang.runtime.torch_ops import traced

        if (key := repr(options)) not in self._operators:
            run = partial(self._run, (), options=options)
            self._operators[key] = traced.private_operator(self._signature, self._source, run)
        return self._operators[key], traced.places(self._signature, count, names)

    def _emulate(self, run: Callable[..., Any], call: BoundCall, **options: Any) -> Any:
        ours = [at for at in call.outputs if call.args[at].argument is None]
        args = [Scratch(arg) if at in ours else arg for at, arg in enumerate(call.args)]
        options |= {"blocks": call.blocks, "outputs": call.outputs, "target": self.target}
        options["reachable"] = call.reachable
        try:
            with observing(Inspector(self._inspections) if self._inspections else None):
                return run(self.name, *args, **options)
        except emulator.Fault as fault:
            if self._stages and fault.tiles:  # a pickle has no stages, and must load without TVM
                from ascend_lang.runtime.tiles import as_allocated

                fault.tiles = as_allocated(fault.tiles, [*self._stages.values()][-1])
            raise

    @cached_property
    def _inspections(self) -> Sequence[Any]:
        """Those of `T.inspect`. A pickle has none, and must load without TVM."""
        if not self._stages:
            return ()
        from ascend_lang.tir_passes.ir.inspections import inspections_of

        return inspections_of(self._stages["input"])

    @cached_property
    def _program(self) -> emulator.Program:
        return emulator.load(self._source)

    def __deepcopy__(self, memo: object) -> "Kernel":
        return self  # it never changes

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (PICKLE_VERSION, self._source, self._signature.to_dict())

    def __repr__(self) -> str:
        return f"<Kernel {self._signature}>"

    def _repr_html_(self) -> str:
        """For a notebook. The text has the line numbers that faults and profiles refer to."""
        lines = self._source.removesuffix("\n").split("\n")
        listing = "\n".join(f"{number:>4}  {line}" for number, line in enumerate(lines, 1))
        summary = f"{len(lines):,} lines of Ascend C, using {self.ub_bytes:,} bytes of the UB"
        return (
            f"<p><code>{html.escape(f'{self._signature} for {self.target.name}')}</code></p>"
            f"<details><summary>{summary}</summary><pre>{html.escape(listing)}</pre></details>"
        )


JITKernel = Kernel
"""tilelang's name for `Kernel`, which its kernels use in annotations."""


class _LatestKernel(Kernel):
    def __init__(self, make: Callable[[], Kernel]) -> None:
        kernel, self._make = make(), make
        super().__init__(kernel._source, kernel._signature, kernel._stages)

    def _run(self, *call: Any, **options: Any) -> Any:
        return self._make()._run(*call, **options)


def latest(make: Callable[..., Kernel], args: Sequence[Any], named: Mapping[str, Any]) -> Kernel:
    """What `make` gives for these arguments, asked for again at each call.

    A compiled graph holds one of these, since torch does not see what an `@al.jit` function reads.
    """
    return _LatestKernel(partial(make, *args, **named))


def unpickle(version: int, *state: Any) -> Kernel:
    """Pickles name this function, so it must stay in this module."""
    if version != PICKLE_VERSION:
        raise ValueError(
            f"this kernel's pickle has version {version}: upgrade ascend-lang to load it"
        )
    source, signature = state
    return Kernel(source, KernelSignature.from_dict(signature), {})


def internals(kernel: Kernel) -> tuple[KernelSignature, emulator.Program]:
    """For the mesh and the command line, which launch a kernel's text themselves."""
    return kernel._signature, kernel._program
