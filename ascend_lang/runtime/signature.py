"""Checks a call's arguments against a kernel's parameters, and works out the launch.

A signature is plain data, so a kernel can be pickled, and called where TVM is not loaded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ascend_lang.emulator.arguments import TensorArgument
from ascend_lang.errors import spelling_hint
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import MAX_BLOCKS
from ascend_lang.hardware.target import Target, reported_target
from ascend_lang.host.arrays import Array, as_numpy, as_torch, is_same_view, is_torch, overlap
from ascend_lang.runtime.formulas import NUM_CORES, Formula
from ascend_lang.runtime.parameters import KernelParameter, TensorReader, checked_scalar
from ascend_lang.runtime.pointers import Pointers
from ascend_lang.runtime.sizes import Sizes


@dataclass
class BoundCall:
    """The arguments of one call, checked and in the order that the entry point takes them."""

    args: list[Any]  # a `TensorArgument` or a number for each parameter
    blocks: int
    outputs: tuple[int, ...]  # the positions in `args` of the results, which are written in full
    torch_types: list[ElementType] | None  # of the results, if they are to be torch tensors
    sizes: Sizes
    reachable: list[TensorArgument]  # what its `T.ptr` arguments point into

    def result(self) -> Any:
        """What the call gives, once it has run. An output that was given is that very object."""
        results = [self._result(number, self.args[at]) for number, at in enumerate(self.outputs)]
        return tuple(results) if len(results) > 1 else next(iter(results), None)

    def _result(self, number: int, tensor: TensorArgument) -> Any:
        if tensor.argument is not None:
            return tensor.argument
        return (
            as_torch(tensor.array, self.torch_types[number]) if self.torch_types else tensor.array
        )


@dataclass(frozen=True, eq=False)
class KernelSignature:
    """What a caller must know of a compiled kernel."""

    name: str
    params: tuple[KernelParameter, ...]
    sizes: tuple[Formula, ...]  # what follows the parameters: dynamic sizes, then perhaps NUM_CORES
    blocks: Formula
    returned: tuple[int, ...]  # the positions in `out_idx`
    windows: tuple[int, ...] | None  # their positions; None unless the kernel needs a mesh
    # For a stock kernel: the positions of a tensor that it writes and of one that must not overlap
    # it, and whether one array may stand for both.
    staged: tuple[tuple[int, int, bool], ...]
    uses_num_cores: bool  # in its code or a layout; the number of blocks does not count
    is_cooperative: bool
    ub_bytes: int
    target: Target
    cores_per_block: int = 1  # vector cores; a block that has a cube core takes two

    def to_dict(self) -> dict[str, Any]:
        """As Python's own types. Pickles store this, so a change needs a new `PICKLE_VERSION`."""
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return fields | {
            "params": [asdict(param) for param in self.params],
            "sizes": [asdict(size) for size in self.sizes],
            "blocks": asdict(self.blocks),
            "target": (self.target.name, self.target.vector_cores),
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "KernelSignature":
        records = {
            "params": tuple(map(KernelParameter.from_dict, fields["params"])),
            "sizes": tuple(map(Formula.from_dict, fields["sizes"])),
            "blocks": Formula.from_dict(fields["blocks"]),
            "target": reported_target(*fields["target"]),
        }
        return cls(**{**fields, **records})

    @cached_property
    def inputs(self) -> list[KernelParameter]:
        """The parameters that are neither results nor windows."""
        allocated = {*self.returned, *(self.windows or ())}
        return [param for at, param in enumerate(self.params) if at not in allocated]

    @cached_property
    def positional(self) -> list[KernelParameter]:
        """The parameters that a call can pass without their names."""
        return [param for param in self.inputs if not param.is_keyword_only]

    @cached_property
    def by_name(self) -> dict[str, KernelParameter]:
        """The parameters that a call can name: the inputs, then the results."""
        return {p.name: p for p in (*self.inputs, *(self.params[at] for at in self.returned))}

    @property
    def dynamic_sizes(self) -> list[Formula]:
        """The sizes that a call takes from its tensors."""
        return [size for size in self.sizes if size != NUM_CORES]

    @property
    def input_types(self) -> dict[str, tuple[np.dtype[Any], bool]]:
        """The type of each input by its name, and whether it is a tensor."""
        return {p.name: (p.element.numpy, p.is_tensor) for p in self.inputs}

    @property
    def result_names(self) -> tuple[str, ...]:
        return tuple(self.params[at].name for at in self.returned)

    def input_shapes(
        self, given: Mapping[str, Any], sizes: Mapping[str, Any]
    ) -> dict[str, tuple[int, ...]]:
        """The shape of each input tensor, from some arguments and dynamic sizes by name."""
        self.refuse_mesh()
        values = {p: p.checked(given[p.name]) for p in self.inputs if p.name in given}
        solved = Sizes(values, self.target, self._named_sizes(sizes))
        return {p.name: solved.shape(p) for p in self.inputs if p.is_tensor}

    def without_data(self, named: Mapping[str, Any]) -> tuple[list[Any], int, int]:
        """A launch's arguments, blocks and bytes of tensors, from dynamic sizes and scalars.

        Each tensor is empty, and a scalar that is not named, and has no default, is None.
        """
        self.refuse_mesh()
        self.refuse_addresses("be estimated from its sizes")
        scalars = [param for param in self.params if not param.is_tensor]
        names = [*(size.value for size in self.dynamic_sizes), *(param.name for param in scalars)]
        for name in named.keys() - names:
            hint = spelling_hint(name, names) or f"it has {', '.join(names) or 'none'}"
            raise TypeError(f"{self} has no dynamic size or scalar `{name}`; {hint}")
        given = {p.name: p.default for p in scalars if p.has_default} | dict(named)
        values = {p: p.checked(given[p.name]) for p in scalars if p.name in given}
        sizes, size = Sizes(values, self.target, self._named_sizes(named)), 0
        for param in (param for param in self.params if param.is_tensor):
            tensor = np.broadcast_to(np.zeros((), param.element.numpy), sizes.shape(param))
            sizes.take_strides(param, tensor)
            size += tensor.nbytes
        arguments = [
            _tensor(p, None, None, sizes) if p.is_tensor else values.get(p) for p in self.params
        ]
        return [*arguments, *(sizes[each] for each in self.sizes)], self.block_count(sizes), size

    def _named_sizes(self, sizes: Mapping[str, Any]) -> dict[str, Any]:
        return {
            size.value: checked_scalar(size.value, size.element, sizes[size.value])
            for size in self.dynamic_sizes
            if size.value in sizes
        }

    def options(self, named: dict[str, Any], **options: Any) -> dict[str, Any]:
        """A call's own options. An argument that only has the name of one moves to `named`."""
        options = {name: value for name, value in options.items() if value is not None}
        for param in self.params:
            if param.name in options and not is_option(options[param.name]):
                named[param.name] = options.pop(param.name)
        return options

    def arguments(
        self, args: Sequence[Any], named: Mapping[str, Any]
    ) -> dict[KernelParameter, Any]:
        """Match arguments to parameters as Python does: every input, and the results given."""
        if len(args) > len(self.positional):
            raise self._wrong_count(len(args), self._passed_by_name())
        given = dict(zip(self.positional, args, strict=False))
        for name, value in named.items():
            if (param := self.by_name.get(name)) is None:
                hint = spelling_hint(name, self.by_name)
                raise TypeError(f"{self} has no parameter `{name}`{f'; {hint}' if hint else ''}")
            if param in given:
                raise TypeError(f"{self} got two arguments for `{name}`")
            if value is not None or name not in self.result_names:
                given[param] = value
        for param in self._required:
            if param not in given:
                raise self._wrong_count(len(args) + len(named), f"`{param.name}` is missing")
        return self._defaults | given

    @cached_property
    def _required(self) -> list[KernelParameter]:
        return [param for param in self.inputs if not param.has_default]

    @cached_property
    def _defaults(self) -> dict[KernelParameter, Any]:
        return {param: param.default for param in self.inputs}

    def _wrong_count(self, count: int, hint: str) -> TypeError:
        problem = f"{self} takes {len(self.positional)} arguments, got {count}"
        return TypeError(f"{problem}; {hint}" if hint else problem)

    def _passed_by_name(self) -> str:
        names = [f"{name}=" for name, p in self.by_name.items() if p not in self.positional]
        return f"the rest go by name: {', '.join(names)}" if names else ""

    def bind(
        self,
        args: Sequence[Any],
        named: Mapping[str, Any] | None = None,
        place: Mapping[str, int] | None = None,
    ) -> BoundCall:
        """On a mesh, `place` has the values of `T.device_index()` and `T.device_count()`."""
        if place is None:
            self.refuse_mesh()
        else:
            self.refuse_addresses("run on a mesh")
        pointers = Pointers(self.arguments(args, named or {}))
        given = pointers.given
        values, sizes = self.check(given, self.target, place or {}, as_numpy)
        reachable = pointers.reachable(values) if self.takes_addresses else []
        blocks = self.block_count(sizes)
        values |= {param: sizes.allocate(param) for param in self.params if param not in values}
        arguments = [
            _tensor(param, values[param], given.get(param), sizes)
            if param.is_tensor
            else values[param]
            for param in self.params
        ]
        arguments += [sizes[size] for size in self.sizes]
        types = [self.params[at].element for at in self.returned]
        gives_torch = any(map(is_torch, (*given.values(), *pointers.tensors.values())))
        results = self.returned, types if gives_torch else None
        return BoundCall(arguments, blocks, *results, sizes, reachable)

    def check(
        self,
        given: Mapping[KernelParameter, Any],
        target: Target,
        place: Mapping[str, int],
        read: TensorReader,
    ) -> tuple[dict[KernelParameter, Any], Sizes]:
        """The checks that calls on the CPU and on an NPU share. Gives each value, and the sizes."""
        values = {param: param.checked(arg, read) for param, arg in given.items()}
        self._refuse_staged_overlap(values)
        return values, Sizes(values, target, place)

    def block_count(self, sizes: Sizes) -> int:
        if not 0 <= (blocks := sizes[self.blocks]) <= MAX_BLOCKS:
            raise ValueError(
                f"{self.name} would launch {blocks} blocks ({self.blocks}), and the limit is "
                f"{MAX_BLOCKS}; let each core take several tiles with T.Persistent"
            )
        return blocks

    def _refuse_staged_overlap(self, values: Mapping[KernelParameter, Any]) -> None:
        for written_at, other_at, works_in_place in self.staged:
            written, other = self.params[written_at], self.params[other_at]
            a, b = values.get(written), values.get(other)
            if a is None or b is None or (works_in_place and is_same_view(a, b)):
                continue
            if overlap(a, b):
                raise ValueError(
                    f"`{written.name}` overlaps `{other.name}`, but a stock TVMScript kernel works "
                    "on separate copies, which could change its result; pass a copy of one"
                )

    def refuse_mesh(self) -> None:
        if self.windows is not None:
            raise TypeError(f"{self.name} runs on a mesh: use `al.Mesh(n).launch(kernel, ...)`")

    @cached_property
    def takes_addresses(self) -> bool:
        return any(param.holds_addresses for param in self.params)

    def refuse_addresses(self, use: str) -> None:
        if self.takes_addresses:
            raise TypeError(
                f"{self.name} takes a T.ptr, which hides the tensors that it reads and writes, so "
                f"it cannot {use}"
            )

    def __str__(self) -> str:
        named = [param for param in self.inputs if param.is_keyword_only]
        params = ", ".join(map(str, [*self.positional, *["*"] * bool(named), *named]))
        results = ", ".join(self.result_names)
        return f"{self.name}({params}){results and f' -> {results}'}"


def is_option(value: Any) -> bool:
    """Whether `mode=` or the like means the option, for a kernel with a parameter of that name."""
    return isinstance(value, (str, tuple, list, set, frozenset, dict))


def _tensor(
    param: KernelParameter, array: Array | None, argument: Any, sizes: Sizes
) -> TensorArgument:
    if array is None:
        return TensorArgument(param.name, np.zeros(0, param.element.numpy))
    strides = sizes.strides(param) or None
    loads = param.has_unordered_reads, param.has_prompt_loads
    return TensorArgument(param.name, array, argument, strides, *loads)
