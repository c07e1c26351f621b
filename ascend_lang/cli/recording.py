"""An emulated launch, with all that a host program needs to repeat it on a device."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ascend_lang import emulator
from ascend_lang.cli.errors import UsageError, UserError, arguments_checked
from ascend_lang.cli.host_code import host_expression, host_literal
from ascend_lang.cli.jobs import job_from, refuse_options_of_asc_files
from ascend_lang.emulator.arguments import TensorArgument
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.program import entry_and_arguments, may_wait
from ascend_lang.hardware.dtypes import ALL_TYPES, U8, ElementType
from ascend_lang.hardware.programming_model import VECTORS_PER_CUBE
from ascend_lang.hardware.target import PART_WITH_CORES, Target
from ascend_lang.runtime.formulas import NUM_CORES, Formula
from ascend_lang.runtime.sizes import Sizes
from ascend_lang.templates import literals

CORES = "Cores"  # the host program's variable for the device's vector cores


@dataclass
class RecordedTensor:
    name: str
    element: ElementType
    before: bytes
    after: bytes = b""
    after_on: dict[int, bytes] = field(default_factory=dict)  # by cores, where it differs


@dataclass
class Recording:
    name: str
    source: str
    blocks: str  # these and the arguments are C++ expressions
    arguments: list[str] = field(default_factory=list)
    tensors: list[RecordedTensor] = field(default_factory=list)
    ub_bytes: int = 0  # SIMT code takes whatever UB the launch does not claim as its data cache
    waits: bool = False  # its blocks wait for each other
    cores_per_block: int = 1  # vector cores
    takes_cores: bool = False  # its launch depends on the device's cores
    only_on: list[int] = field(default_factory=list)  # the core counts that its data fits, or any
    notes: list[str] = field(default_factory=list)


def recording_from(options: argparse.Namespace) -> Recording:
    return _of_python(options) if options.request.is_python else _of_ascend_c(options)


def _of_ascend_c(options: argparse.Namespace) -> Recording:
    job, blocks = job_from(options), 1 if options.blocks is None else options.blocks
    recording = Recording(job.name, job.source, str(blocks), ub_bytes=options.ub_bytes or 0)
    arguments, target = list(job.arguments.values()), Target(options.target)
    with arguments_checked():
        entry, _ = entry_and_arguments(job.program, job.name, arguments)
        if entry.uses_simt and options.ub_bytes is None:
            raise UsageError("threads cache in the UB that a launch leaves, so give --ub-bytes")
        _record(recording, job.program, arguments, blocks, (), target, options.ignore)
    return recording


def _of_python(options: argparse.Namespace) -> Recording:
    """A kernel that uses `T.num_cores()` is emulated for each number of cores that a part has."""
    # These load TVM, which an .asc file does not need.
    from ascend_lang.cli.python_kernels import kernel_with_arguments
    from ascend_lang.runtime.kernel import internals

    refuse_options_of_asc_files(options)
    if options.ub_bytes is not None:
        raise UsageError("--ub-bytes is for .asc files; a Python kernel knows its own")
    kernel, arguments = kernel_with_arguments(options.request, options.target, options.seed)
    signature, program = internals(kernel)

    def record_on(target: Target) -> Recording:
        own = replace(signature, target=target)
        call = own.bind((), {name: np.copy(argument) for name, argument in arguments.items()})
        recording = Recording(kernel.name, kernel.source, _blocks(own.blocks, call.sizes))
        _record(recording, program, call.args, call.blocks, call.outputs, target, options.ignore)
        return recording

    with arguments_checked():
        signature.refuse_addresses("be bundled")
        recording = record_on(kernel.target)
    recording.ub_bytes = kernel.ub_bytes if "__simt_vf__" in kernel.source else 0
    if NUM_CORES in signature.sizes:
        recording.arguments[-1] = CORES
    recording.takes_cores = signature.uses_num_cores
    if recording.takes_cores:
        recording.only_on = [kernel.target.vector_cores]
        for cores, part in PART_WITH_CORES.items():
            try:
                if cores not in recording.only_on:
                    _add_results(recording, record_on(Target(part)), cores)
            except (ValueError, UserError, emulator.Fault) as error:
                reason = str(error).partition("\n")[0]
                recording.notes.append(f"it will refuse a device with {cores} cores: {reason}")
        shapes_differ = any(NUM_CORES in param.symbols for param in signature.params)
        results_differ = any(tensor.after_on for tensor in recording.tensors)
        if not (recording.notes or results_differ or shapes_differ):
            recording.only_on = []
    return recording


def _blocks(formula: Formula, sizes: Sizes) -> str:
    """The blocks of a launch as C++, in which only the device's cores are still unknown."""

    def spelled(symbol: Formula) -> str:
        is_known = symbol != NUM_CORES
        return host_literal(sizes.value_of(symbol), symbol.element) if is_known else CORES

    if NUM_CORES not in formula.symbols:
        return str(sizes[formula])
    return host_expression(formula, spelled)


def _add_results(recording: Recording, other: Recording, cores: int) -> None:
    """Add what the same launch gave on another number of cores."""
    pairs = list(zip(recording.tensors, other.tensors, strict=True))
    for ours, theirs in pairs:
        if ours.before != theirs.before:
            raise UserError(f"the shape of `{ours.name}` depends on T.num_cores()")
    for ours, theirs in pairs:
        if ours.after != theirs.after:
            ours.after_on[cores] = theirs.after
    recording.only_on.append(cores)


def _record(
    recording: Recording,
    program: emulator.Program,
    given: Sequence[Any],
    blocks: int,
    outputs: Sequence[int],
    target: Target,
    ignore: Sequence[str],
) -> None:
    """Run a launch, and fill in its arguments and tensors."""
    if not blocks:
        raise UserError("these arguments give no blocks, so there is nothing to launch")
    entry, checked = entry_and_arguments(program, recording.name, given)
    tensors: list[TensorArgument] = []

    def spelled(type_: ctype.Type, value: Any) -> str:
        if element := ctype.element_of(type_):
            cast = f"({type_})" if isinstance(type_, ctype.Enum) else ""
            return cast + _host_number(value, element)
        if not isinstance(type_, ctype.Pointer):
            return f"{{{', '.join(map(spelled, _member_types(type_), value))}}}"
        if not isinstance(value, TensorArgument):
            return "nullptr"
        before = value.copy_as_in_gm().tobytes()
        recording.tensors.append(RecordedTensor(value.name, _element(type_, value), before))
        tensors.append(value)
        return f"Host::pointer_to<{type_.pointee}>(Tensors[{len(tensors) - 1}].device)"

    types = [parameter.type for parameter in entry.function.parameters]
    recording.arguments = list(map(spelled, types, checked))
    # If more blocks than cores run to their end below, they do not wait for each other after all.
    recording.cores_per_block = VECTORS_PER_CUBE if entry.function.cores.cube else 1
    recording.waits = may_wait(entry) and blocks * recording.cores_per_block <= target.vector_cores
    args = [c if isinstance(c, TensorArgument) else g for c, g in zip(checked, given, strict=True)]
    program.launch(
        recording.name, *args, blocks=blocks, outputs=outputs, target=target, ignore=ignore
    )
    for recorded, tensor in zip(recording.tensors, tensors, strict=True):
        recorded.after = tensor.copy_as_in_gm().tobytes()


def _host_number(value: Any, element: ElementType) -> str:
    """Host code cannot convert to a narrow float, so it gets the bits."""
    if not element.is_float or element.bytes >= 4:
        return literals.number(value, element)
    bits = np.array(value, element.numpy).view(f"u{element.bytes}").item()
    return f"Host::from_bits<{element.c_name}>({bits:#x})"


def _member_types(aggregate: ctype.Type) -> list[ctype.Type]:
    if isinstance(aggregate, ctype.Array):
        return [aggregate.item] * aggregate.length
    assert isinstance(aggregate, ctype.Struct)
    return [member.type for member in aggregate.fields]


def _element(pointer: ctype.Pointer, tensor: TensorArgument) -> ElementType:
    """A byte pointer stands for any type, so there the array's own counts."""
    declared = ctype.element_of(pointer.pointee)
    if declared is None or declared is U8:
        return ALL_TYPES.get(tensor.array.dtype.name, U8)
    return declared
