"""Straight-line Python for the usual call of one kernel, whatever its sizes.

The general path takes some hundred microseconds, which is longer than many kernels. The function
that is generated here takes a few. It handles tensors that the kernel can use where they lie, and
gives None for anything else, wrong arguments included. The general path then copies, or reports.

No name of the user's appears in the generated text.
"""

import struct
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from ascend_lang.device import torch_npu
from ascend_lang.device.entry import EntryPoint
from ascend_lang.hardware.dtypes import BOOL, STORAGE_TYPES
from ascend_lang.hardware.numbers import rounded
from ascend_lang.hardware.programming_model import MAX_BLOCKS
from ascend_lang.host.arrays import strides_overlap, torch_dtype
from ascend_lang.runtime.formulas import MEANINGS, NUM_CORES, Formula
from ascend_lang.runtime.parameters import KernelParameter
from ascend_lang.runtime.signature import KernelSignature

# From the arguments, the `torch.device` and its cores, to the blocks, the packed arguments, the
# caller's tensors that may be written, and the call's result.
FastPath = Callable[
    [Mapping[KernelParameter, Any], Any, int], tuple[int, bytes, Sequence[Any], Any] | None
]

# What a wrong argument raises in the generated lines, such as a shape with too few axes.
_BAD_ARGUMENT = (ArithmeticError, RuntimeError, TypeError, ValueError, struct.error)
_ON_INTEGERS = MEANINGS | {"max": max, "min": min}  # there is no NaN to look for


class _NeedsGeneralPath(Exception):
    """A size cannot be found by the simple rules here."""


def generate_fast_path(
    signature: KernelSignature, entry: EntryPoint, absent: Collection[KernelParameter]
) -> FastPath:
    """For calls that give every tensor but those in `absent`."""
    try:
        return _Generator(signature, entry, absent).function()
    except _NeedsGeneralPath:
        return lambda given, device, cores: None


class _Code:
    """The lines of the function, and the names of the values that they have worked out."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.globals: dict[str, Any] = {"BAD_ARGUMENT": _BAD_ARGUMENT}
        self.symbols = {NUM_CORES.value: "cores"}
        self._formulas: dict[Formula, str] = {}

    def constant(self, value: Any) -> str:
        self.globals[name := f"c{len(self.globals)}"] = value
        return name

    def let(self, expression: str) -> str:
        self.lines.append(f"{(name := f'v{len(self.lines)}')} = {expression}")
        return name

    def unpack(self, expression: str, count: int) -> list[str]:
        names = [f"v{len(self.lines)}_{at}" for at in range(count)]
        self.lines.append(f"{', '.join(names)}, = {expression}")
        return names

    def require(self, condition: str) -> None:
        self.lines.append(f"if not ({condition}): return None")

    def value(self, formula: Formula) -> str:
        """As `Formula.evaluate`. Both arms of a choice are worked out."""
        if self._unknowns(formula):
            raise _NeedsGeneralPath
        if formula.op == "symbol":
            return self.symbols[formula.value]
        if formula.op == "constant":
            return self.constant(formula.value)
        if formula not in self._formulas:
            self._formulas[formula] = self._operation(formula)
        return self._formulas[formula]

    def _operation(self, formula: Formula) -> str:
        is_whole = not any(each.element.is_float for each in (formula, *formula.operands))
        if is_whole and formula.op == "select":
            return self.let("{0} if {2} else {1}".format(*map(self.value, formula.operands)))
        if not is_whole or formula.op not in _ON_INTEGERS:
            pairs = (f"{self.constant(s.value)}: {self.value(s)}" for s in formula.symbols)
            return self.let(f"{self.constant(formula.evaluate)}({{{', '.join(pairs)}}})")
        operands = ", ".join(map(self.value, formula.operands))
        kind = "bool" if formula.element is BOOL else "int"
        name = self.let(f"{kind}({self.constant(_ON_INTEGERS[formula.op])}({operands}))")
        self.require("{} <= {name} <= {}".format(*formula.element.limits, name=name))
        return name

    def match(self, pairs: Sequence[tuple[Formula, str]]) -> None:
        """Take sizes from the numbers that formulas must equal, and require that all do."""
        for formula, number in sorted(pairs, key=lambda pair: pair[0].op != "symbol"):
            if len(unknowns := self._unknowns(formula)) == 1:
                (size,) = unknowns
                if (found := self._solution(formula, size, number)) is not None:
                    self.symbols[size.value] = name = self.let(found)
                    self.require(f"0 <= {name} <= {size.element.limits[1]}")
        for formula, number in pairs:
            self.require(f"{self.value(formula)} == {number}")

    def _solution(self, formula: Formula, size: Formula, number: str) -> str | None:
        """Undo the sums and products around `size`, such as those of `2 * n + 1`."""
        if formula == size:
            return number
        holders = [at for at, each in enumerate(formula.operands) if size in each.symbols]
        if len(holders) != 1 or formula.op not in ("add", "sub", "mul", "cast"):
            return None
        if formula.op != "cast":
            other = self.value(formula.operands[1 - holders[0]])
            undone = {"add": "{0} - {1}", "mul": "{0} // {1}", "sub": "{0} + {1}"}[formula.op]
            is_subtracted = formula.op == "sub" and holders == [1]
            number = f"({('{1} - {0}' if is_subtracted else undone).format(number, other)})"
        inner = formula.operands[holders[0]]
        return self._solution(inner, size, number) if inner.element.is_integer else None

    def _unknowns(self, formula: Formula) -> list[Formula]:
        return [size for size in formula.symbols if size.value not in self.symbols]


class _Generator:
    def __init__(
        self, signature: KernelSignature, entry: EntryPoint, absent: Collection[KernelParameter]
    ) -> None:
        self._signature, self._entry, self._absent = signature, entry, absent
        self._torch, self._code = sys.modules["torch"], _Code()
        self._results = [signature.params[at] for at in signature.returned]
        self._tensors: dict[KernelParameter, str] = {}
        self._shapes: dict[KernelParameter, list[str]] = {}
        self._strides: dict[KernelParameter, list[str]] = {}
        self._arguments: dict[KernelParameter, str] = {}  # an address or a number for each

    def function(self) -> FastPath:
        code, signature = self._code, self._signature
        for param in signature.params:
            if param not in self._absent:
                (self._take_tensor if param.is_tensor else self._take_scalar)(param)
        shapes = self._shapes.items()
        code.match([pair for p, axes in shapes for pair in zip(p.shape, axes, strict=True)])
        for param in self._tensors:
            self._take_strides(param)
        for param in set(self._absent) - set(self._results):
            code.symbols = {size.value: "0" for size in param.symbols} | code.symbols
        blocks = code.value(signature.blocks)
        code.require(f"{1 if self._results else 0} <= {blocks} <= {MAX_BLOCKS}")
        written = [p for p in self._tensors if p.is_written or p in self._results]
        self._check_grad_and_overlap()
        for param in self._results:
            if param in self._absent:
                self._allocate(param)

        values = [self._arguments.get(param, "0") for param in signature.params]
        values += map(code.value, signature.sizes)
        arguments = f"{code.constant(self._entry.layout.pack)}({', '.join(values)})"
        result = ", ".join(self._tensors[param] for param in self._results) or "None"
        changed = _tuple([self._tensors[param] for param in written])
        code.lines.append(f"return {blocks}, {arguments}, {changed}, ({result})")
        body = "".join(f"        {line}\n" for line in code.lines)
        text = f"def call(given, device, cores):\n    try:\n{body}    except BAD_ARGUMENT: pass\n"
        exec(compile(text, "<a warm launch>", "exec"), code.globals)
        return code.globals["call"]

    def _take_scalar(self, param: KernelParameter) -> None:
        code, element = self._code, param.element
        packed = self._entry.parameters[self._signature.params.index(param)]
        name, checked = code.let(f"given[{code.constant(param)}]"), code.constant(param.checked)
        code.symbols[param.name] = self._arguments[param] = name
        kind = "float" if element.is_float else "bool" if element is BOOL else "int"
        is_plain = f"type({name}) is {kind} and {element.lowest} <= {name} <= {element.highest}"
        plain = name  # `struct` rounds the floats that it has
        if packed.is_packed_as_bytes:
            plain = f"{code.constant(rounded)}({name}, {code.constant(element)})"
        code.require(f"type({name}) is {kind} or not getattr({name}, 'requires_grad', 0)")
        code.lines.append(f"{name} = {plain} if {is_plain} else {checked}({name})")
        if packed.is_packed_as_bytes:
            self._arguments[param] = code.let(f"{code.constant(packed.packable)}({name})")

    def _take_tensor(self, param: KernelParameter) -> None:
        code, torch = self._code, self._torch
        tensor = self._tensors[param] = code.let(f"given[{code.constant(param)}]")
        as_bytes = [torch.int8, torch.uint8] * (param.dtype in STORAGE_TYPES)
        get_format = code.constant(torch_npu.module().get_npu_format)
        code.require(f"type({tensor}) in {code.constant((torch.Tensor, torch.nn.Parameter))}")
        code.require(f"{tensor}.dtype in {code.constant((torch_dtype(param.element), *as_bytes))}")
        code.require(f"{tensor}.device == device and not {tensor}.is_neg()")
        address = self._arguments[param] = code.let(f"{tensor}.data_ptr()")
        code.require(f"{address} or not {tensor}.numel()")
        code.require(f"{get_format}({tensor}) in {code.constant(torch_npu.PLAIN_FORMATS)}")
        self._shapes[param] = code.unpack(f"{tensor}.shape or (1,)", len(param.shape))

    def _take_strides(self, param: KernelParameter) -> None:
        code, tensor = self._code, self._tensors[param]
        if not param.strides:
            return code.require(f"{tensor}.is_contiguous()")
        strides = self._strides[param] = code.unpack(f"{tensor}.stride()", len(param.strides))
        code.require(" and ".join(strides))
        # Row-major with gaps is the usual case, and needs no sorting.
        axes = self._shapes[param]
        inner = zip(strides, strides[1:], axes[1:], strict=False)
        is_row_major = " and ".join(f"{a} >= {b} * {n}" for a, b, n in inner) or "True"
        overlaps = f"{code.constant(strides_overlap)}({_tuple(axes)}, {_tuple(strides)}, 1)"
        code.require(f"{is_row_major} or not {overlaps}")
        code.match(list(zip(param.strides, strides, strict=True)))

    def _check_grad_and_overlap(self) -> None:
        code, params = self._code, self._signature.params
        wants_grad = " or ".join(f"{tensor}.requires_grad" for tensor in self._tensors.values())
        code.require(
            f"not ({code.constant(self._torch.is_grad_enabled)}() and ({wants_grad or False}))"
        )
        for first, second, works_in_place in self._signature.staged:
            a, b = params[first], params[second]
            if a in self._tensors and b in self._tensors:
                self._require_apart(a, b, works_in_place)

    def _require_apart(self, a: KernelParameter, b: KernelParameter, or_same: bool) -> None:
        """For a stock kernel, whose buffers must not overlap."""
        (x, y), (p, q) = ((each[a], each[b]) for each in (self._tensors, self._arguments))
        condition = f"{self._end(a)} <= {q} or {self._end(b)} <= {p}"
        if or_same and a.element.bytes == b.element.bytes:
            condition += f" or ({p}, {x}.shape, {x}.stride()) == ({q}, {y}.shape, {y}.stride())"
        self._code.require(condition)

    def _end(self, param: KernelParameter) -> str:
        """The address that follows a tensor's last element."""
        count = " * ".join(axes := self._shapes[param])
        if param.strides:
            steps = zip(axes, self._strides[param], strict=True)
            count = "1" + "".join(f" + ({axis} - 1) * {stride}" for axis, stride in steps)
        return f"{self._arguments[param]} + ({count}) * {param.element.bytes}"

    def _allocate(self, param: KernelParameter) -> None:
        code = self._code
        shape = list(map(code.value, param.shape))
        if param.strides:
            packed = [" * ".join(["1", *shape[axis + 1 :]]) for axis in range(len(shape))]
            code.match(list(zip(param.strides, map(code.let, packed), strict=True)))
        empty, dtype = map(code.constant, (self._torch.empty, torch_dtype(param.element)))
        self._tensors[param] = code.let(f"{empty}({_tuple(shape)}, dtype={dtype}, device=device)")
        self._arguments[param] = f"{self._tensors[param]}.data_ptr()"


def _tuple(names: Sequence[str]) -> str:
    return f"({''.join(f'{name}, ' for name in names)})"
