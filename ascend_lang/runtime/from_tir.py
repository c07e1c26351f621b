"""Reads the signature of a compiled kernel from its TIR."""

import numbers
from collections.abc import Sequence
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.target import Target
from ascend_lang.runtime import formulas
from ascend_lang.runtime.formulas import Formula
from ascend_lang.runtime.parameters import KernelParameter, checked_scalar
from ascend_lang.runtime.signature import KernelSignature
from ascend_lang.templates.identifiers import entry_name
from ascend_lang.tir_passes.analysis.accesses import accesses
from ascend_lang.tir_passes.analysis.aliasing import StagedPair, held_loads, unordered_reads
from ascend_lang.tir_passes.ir import mesh
from ascend_lang.tir_passes.ir.buffers import view_bases
from ascend_lang.tir_passes.ir.cooperation import is_cooperative
from ascend_lang.tir_passes.ir.cores import cores_per_block
from ascend_lang.tir_passes.ir.ops.lowered import UB_BYTES
from ascend_lang.tir_passes.ir.ops.maths import operands_of, operation_name
from ascend_lang.tir_passes.ir.regions import block_loop
from ascend_lang.tir_passes.ir.signature import (
    ADDRESS_PARAMETERS,
    NUM_CORES,
    kernel_name,
    launch_sizes,
    python_parameters,
    uses_num_cores,
)
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import variables
from ascend_lang.tir_passes.ir.values import element_type


def signature_of(
    parsed: tirx.PrimFunc,
    lowered: tirx.PrimFunc,
    out_idx: Any,
    staged: Sequence[StagedPair],
    target: Target,
) -> KernelSignature:
    params, reader = mesh.declared_parameters(lowered), _FormulaReader()
    positions = {param: at for at, param in enumerate(params)}
    signature = KernelSignature(
        name=entry_name(kernel_name(lowered)),
        params=_parameters(parsed, lowered, reader),
        sizes=tuple(map(reader, launch_sizes(lowered))),
        blocks=reader(block_loop(parsed).extent),
        returned=_positions(out_idx, params),
        windows=mesh.window_positions(lowered),
        staged=tuple((positions[a], positions[b], in_place) for a, b, in_place in staged),
        uses_num_cores=uses_num_cores(lowered),
        is_cooperative=is_cooperative(lowered),
        ub_bytes=int(lowered.attrs[UB_BYTES]),
        target=target,
        cores_per_block=cores_per_block(lowered),
    )
    supplied = {size for param in signature.inputs for size in param.symbols}
    for size in signature.dynamic_sizes:
        if size not in supplied:
            message = f"the size `{size}` is in no input's shape, so no call can supply it"
            hint = "leave that tensor out of `out_idx`, and pass it in"
            raise error_at(lowered, "bad-argument", message, help=hint)
    return signature


class _FormulaReader:
    """TIR expressions as formulas. Variables that share a name get different ones."""

    def __init__(self) -> None:
        self._symbols = {
            NUM_CORES: formulas.NUM_CORES,
            mesh.DEVICE: formulas.DEVICE_INDEX,
            mesh.DEVICES: formulas.DEVICE_COUNT,
        }
        self._names: set[str] = set()

    def name(self, var: ir.Var) -> str:
        if var not in self._symbols:
            name = str(var.name)
            while name in self._names:
                name += "_"
            self._names.add(name)
            self._symbols[var] = formulas.symbol(name, element_type(var))
        return self._symbols[var].value

    def __call__(self, expr: ir.Expr) -> Formula:
        if isinstance(expr, ir.Var):
            self.name(expr)
            return self._symbols[expr]
        dtype = element_type(expr).name
        if isinstance(expr, tirx.IntImm | tirx.FloatImm):
            return Formula("constant", dtype, value=expr.value)
        if (op := operation_name(expr)) not in formulas.OPERATIONS:
            return Formula("opaque", dtype, value=str(expr))
        return Formula(str(op), dtype, tuple(map(self, operands_of(expr))))


def _parameters(
    parsed: tirx.PrimFunc, lowered: tirx.PrimFunc, reader: _FormulaReader
) -> tuple[KernelParameter, ...]:
    declared = mesh.declared_parameters(lowered)
    names = [reader.name(var) for var in declared]  # first, so that no size takes one of them
    used, unordered = set(variables(lowered.body)), unordered_reads(parsed, lowered)
    bases = view_bases(parsed)
    written = {bases.get(each.buffer, each.buffer) for each in accesses(parsed.body) if each.writes}
    defaults, keyword_only = python_parameters(parsed)
    held, found = held_loads(parsed), []
    for var, name in zip(declared, names, strict=True):
        shape, strides = (var.shape, var.strides) if tirx.is_buffer_var(var) else ((), ())
        if name in defaults and not shape:
            try:
                checked_scalar(name, element_type(var), defaults[name])
            except (TypeError, ValueError) as error:
                raise error_at(var, "bad-argument", f"the default of {error}") from None
        param = KernelParameter(
            name,
            element_type(var).name,
            tuple(map(reader, shape)),
            tuple(map(reader, strides)),
            is_used=var in used,
            is_written=var in written,
            has_unordered_reads=var in unordered,
            has_prompt_loads=var not in held,
            is_keyword_only=name in keyword_only,
            has_default=name in defaults,
            default=defaults.get(name),
            holds_addresses=name in parsed.attrs.get(ADDRESS_PARAMETERS, ()),
        )
        found.append(param)
    return tuple(found)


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
