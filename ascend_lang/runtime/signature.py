"""Checks a call's arguments against a kernel's parameters, and works out the launch."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.emulator.arguments import TensorArgument
from ascend_lang.hardware.dtypes import BOOL, E5M2, STORAGE_TYPES
from ascend_lang.hardware.programming_model import MAX_BLOCKS
from ascend_lang.hardware.target import MOST_VECTOR_CORES, Target
from ascend_lang.host.arrays import Array, as_numpy, as_torch, is_same_view, is_torch, overlap
from ascend_lang.language.base.literals import cast_number
from ascend_lang.runtime.sizes import Sizes
from ascend_lang.templates.names import entry_name
from ascend_lang.tir_passes.analysis.aliasing import StagedPair, unordered_reads
from ascend_lang.tir_passes.ir.cooperation import is_cooperative
from ascend_lang.tir_passes.ir.mesh import declared_parameters, window_positions
from ascend_lang.tir_passes.ir.regions import block_loop
from ascend_lang.tir_passes.ir.signature import NUM_CORES, kernel_name, launch_sizes
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import variables
from ascend_lang.tir_passes.ir.values import element_type


@dataclass
class BoundCall:
    """The arguments of one call, checked and in the order that the entry point takes them."""

    args: list[Any]  # a `TensorArgument` or a number for each parameter
    blocks: int
    outputs: tuple[int, ...]  # the positions in `args` of the results, which are written in full
    gives_torch: bool
    sizes: Sizes

    def result(self) -> Any:
        """What the call gives, once it has run."""
        arrays = [self.args[at].array for at in self.outputs]
        results = list(map(as_torch, arrays)) if self.gives_torch else arrays
        return tuple(results) if len(results) > 1 else next(iter(results), None)


@dataclass(frozen=True, eq=False)
class KernelSignature:
    """What a caller must know of a compiled kernel."""

    name: str
    params: tuple[ir.Var, ...]
    sizes: tuple[ir.Var, ...]  # what follows the parameters: dynamic sizes, then perhaps NUM_CORES
    blocks: ir.Expr
    returned: tuple[int, ...]  # the positions in `out_idx`
    used: frozenset[ir.Var]  # what the kernel's code mentions
    windows: tuple[int, ...] | None  # their positions; None unless the kernel needs a mesh
    unordered: frozenset[ir.Var]  # tensors whose reads may miss a write through another parameter
    staged: tuple[StagedPair, ...]  # a stock kernel's tensors that must not overlap
    is_cooperative: bool
    target: Target

    @classmethod
    def of(
        cls,
        parsed: tirx.PrimFunc,
        func: tirx.PrimFunc,
        out_idx: Any,
        staged: tuple[StagedPair, ...],
        target: Target,
    ) -> "KernelSignature":
        """`func` is `parsed` after lowering."""
        params = declared_parameters(func)
        signature = cls(
            name=entry_name(kernel_name(func)),
            params=params,
            sizes=launch_sizes(func),
            blocks=block_loop(parsed).extent,
            returned=_positions(out_idx, params),
            used=frozenset(variables(func.body)),
            windows=window_positions(func),
            unordered=unordered_reads(parsed, func),
            staged=staged,
            is_cooperative=is_cooperative(func),
            target=target,
        )
        given = [[*p.shape, *p.strides] for p in signature.inputs if tirx.is_buffer_var(p)]
        for size in set(signature.dynamic_sizes) - set(variables(given)):
            message = f"the size `{size.name}` is in no input's shape, so no call can supply it"
            hint = "leave that tensor out of `out_idx`, and pass it in"
            raise error_at(func, "bad-argument", message, help=hint)
        return signature

    @property
    def inputs(self) -> list[ir.Var]:
        """The parameters that a call passes."""
        return [param for at, param in enumerate(self.params) if at not in self._allocated]

    @property
    def dynamic_sizes(self) -> list[ir.Var]:
        """The sizes that a call takes from its tensors."""
        return [size for size in self.sizes if not size.same_as(NUM_CORES)]

    @property
    def input_types(self) -> dict[str, tuple[np.dtype[Any], bool]]:
        """The type of each input by its name, and whether it is a tensor."""
        return {p.name: (element_type(p).numpy, tirx.is_buffer_var(p)) for p in self.inputs}

    @property
    def result_names(self) -> tuple[str, ...]:
        return tuple(self.params[at].name for at in self.returned)

    def input_shapes(
        self, given: Mapping[str, Any], sizes: Mapping[str, Any]
    ) -> dict[str, tuple[int, ...]]:
        """The shape of each input tensor, from some arguments and dynamic sizes by name."""
        self._refuse_mesh()
        known = {s: _scalar(s, sizes[s.name]) for s in self.dynamic_sizes if s.name in sizes}
        known |= {p: _checked(p, given[p.name]) for p in self.inputs if p.name in given}
        solved = Sizes(known, self.target)
        return {p.name: solved.shape(p) for p in self.inputs if tirx.is_buffer_var(p)}

    @property
    def _allocated(self) -> set[int]:
        return {*self.returned, *(self.windows or ())}

    def bind(self, args: Sequence[Any], place: Mapping[ir.Var, int] | None = None) -> BoundCall:
        """On a mesh, `place` has the values of `T.device_index()` and `T.device_count()`."""
        if place is None:
            self._refuse_mesh()
        inputs = self.inputs
        if len(args) != len(inputs):
            raise TypeError(f"{self} takes {len(inputs)} arguments, got {len(args)}")
        given = dict(zip(inputs, args, strict=True))
        values = {param: self._argument(param, arg) for param, arg in given.items()}
        self._refuse_staged_overlap(values)
        sizes = Sizes({**values, **(place or {})}, self.target)
        if not 0 <= (blocks := sizes[self.blocks]) <= MAX_BLOCKS:
            raise ValueError(
                f"{self.name} would launch {blocks} blocks ({self.blocks}), and the limit is "
                f"{MAX_BLOCKS}; let each core take several tiles with T.Persistent"
            )
        values |= {self.params[at]: sizes.allocate(self.params[at]) for at in self._allocated}
        arguments = [
            self._tensor(param, values[param], given.get(param), sizes)
            if tirx.is_buffer_var(param)
            else values[param]
            for param in self.params
        ]
        arguments += [sizes[size] for size in self.sizes]
        return BoundCall(arguments, blocks, self.returned, any(map(is_torch, args)), sizes)

    def blocks_in_c(self, call: BoundCall, cores: str) -> str:
        """The blocks of `call` as a C++ expression of `cores`, for a host that asks its device."""
        every_count = range(1, MOST_VECTOR_CORES + 1)
        blocks = [call.sizes.with_cores(count)[self.blocks] for count in every_count]
        each, most = blocks[0], blocks[-1]
        scaled = cores if each == 1 else f"{each} * {cores}"
        if len(set(blocks)) == 1:
            return str(most)
        if blocks == [each * count for count in every_count]:
            return scaled
        if blocks == [min(each * count, most) for count in every_count]:
            return f"({scaled} < {most} ? {scaled} : {most})"
        return f"std::vector<int64_t>{{{', '.join(map(str, blocks))}}}[{cores} - 1]"

    def _tensor(
        self, param: ir.Var, array: Array | None, argument: Any, sizes: Sizes
    ) -> TensorArgument:
        if array is None:
            return TensorArgument(param.name, np.zeros(0, element_type(param).numpy))
        strides = sizes.strides(param) or None
        return TensorArgument(param.name, array, argument, strides, param in self.unordered)

    def _argument(self, param: ir.Var, value: Any) -> Any:
        if value is not None or not tirx.is_buffer_var(param):
            return _checked(param, value)
        if param in self.used:
            raise TypeError(f"`{param.name}` cannot be None: the kernel uses it")
        return None

    def _refuse_staged_overlap(self, values: Mapping[ir.Var, Any]) -> None:
        for written, other, works_in_place in self.staged:
            a, b = values.get(written), values.get(other)
            if a is None or b is None or (works_in_place and is_same_view(a, b)):
                continue
            if overlap(a, b):
                raise ValueError(
                    f"`{written.name}` overlaps `{other.name}`, but a stock TVMScript kernel works "
                    "on separate copies, which could change its result; pass a copy of one"
                )

    def _refuse_mesh(self) -> None:
        if self.windows is not None:
            raise TypeError(f"{self.name} runs on a mesh: use `al.Mesh(n).launch(kernel, ...)`")

    def __str__(self) -> str:
        def describe(param: ir.Var) -> str:
            shape = f"[{', '.join(map(str, param.shape))}]" if tirx.is_buffer_var(param) else ""
            return f"{param.name}: {element_type(param)}{shape}"

        results = ", ".join(self.result_names)
        return f"{self.name}({', '.join(map(describe, self.inputs))}){results and f' -> {results}'}"


def _positions(out_idx: Any, params: Sequence[ir.Var]) -> tuple[int, ...]:
    wanted = () if out_idx is None else out_idx if isinstance(out_idx, list | tuple) else [out_idx]
    positions: list[int] = []
    for index in wanted:
        if isinstance(index, bool) or not isinstance(index, numbers.Integral):
            raise TypeError(f"out_idx must be an int or a list of ints, got {out_idx!r}")
        if not -len(params) <= int(index) < len(params):
            raise ValueError(f"out_idx {index} is out of range for {len(params)} parameters")
        at = int(index) % len(params)
        if at in positions or not tirx.is_buffer_var(params[at]):
            problem = "twice" if at in positions else "which is a scalar"
            raise ValueError(f"out_idx names `{params[at].name}`, {problem}")
        positions.append(at)
    return tuple(positions)


def _checked(param: ir.Var, value: Any) -> Any:
    return _array(param, value) if tirx.is_buffer_var(param) else _scalar(param, value)


def _array(param: ir.Var, value: Any) -> Array:
    array, element = as_numpy(value, param.name), element_type(param)
    if element.name in STORAGE_TYPES and array.dtype in (np.int8, np.uint8):
        array = array.view(element.numpy)
    if array.dtype.newbyteorder("=") != element.numpy:
        raise TypeError(f"`{param.name}` must be {element}, got {array.dtype}; convert it first")
    return np.atleast_1d(array)


def _scalar(param: ir.Var, value: Any) -> float:
    element = element_type(param)
    number: Any = value.item() if getattr(value, "ndim", None) == 0 else value
    is_accepted: bool = isinstance(number, numbers.Real if element.is_float else numbers.Integral)
    if not is_accepted:
        kind = "a number" if element.is_float else "a bool" if element is BOOL else "an integer"
        given = f"{type(value).__name__} {value!r}"[:60]
        raise TypeError(f"`{param.name}` must be {kind} ({element}), got {given}")
    if element.is_float:
        number = int(number) if isinstance(number, numbers.Integral) else float(number)
        if element is E5M2 and abs(number) == math.inf:  # the type has it, but a cast saturates
            return number
        return float(cast_number(number, element).value)
    if not element.lowest <= number <= element.highest:
        limits = f"{element.lowest} to {element.highest}"
        raise ValueError(f"`{param.name}` must fit {element} ({limits}), got {number}")
    return bool(number) if element is BOOL else int(number)
