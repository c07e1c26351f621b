"""A lowered kernel as one Ascend C file."""

from tvm import tirx

from ascend_lang.templates.environment import render
from ascend_lang.templates.identifiers import entry_name
from ascend_lang.templates.names import reserved_words
from ascend_lang.templates.records import PrintedFunction, SourceFile, Statement
from ascend_lang.templates.statements import FunctionPrinter
from ascend_lang.tir_passes.ir.cooperation import is_cooperative
from ascend_lang.tir_passes.ir.cores import vector_cores_of
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.regions import block_loop
from ascend_lang.tir_passes.ir.signature import (
    NUM_CORES,
    SUB_BLOCK,
    kernel_name,
    launch_sizes,
    tensor_parameters,
    uses_num_cores,
)
from ascend_lang.tir_passes.ir.traverse import uses

_CROSS_CORE_CALLS = {lowered.ALL_CORES_BARRIER, lowered.CORE_ARRIVES, lowered.CORE_WAITS}


def emit(func: tirx.PrimFunc) -> str:
    file, entry = printed(func)
    return render(
        "kernel",
        file=file,
        entry=entry,
        vector_cores=vector_cores_of(func),
        crosses_cores=bool(file.api_names & _CROSS_CORE_CALLS),
        is_cooperative=is_cooperative(func),
    )


def printed(func: tirx.PrimFunc) -> tuple[SourceFile, PrintedFunction]:
    """The entry point, and all else that its file holds."""
    name, blocks = entry_name(kernel_name(func)), block_loop(func)
    file = SourceFile(reserved_words(blocks.body) | {name})
    printer = FunctionPrinter(file, name, blocks.body, None)
    sizes, vector_cores = launch_sizes(func), vector_cores_of(func)
    parameters = [printer.parameter(var) for var in (*func.params, *sizes)]
    body = [line for tensor in tensor_parameters(func) for line in printer.global_tensor(tensor)]
    if uses(blocks.body, blocks.loop_var):
        core = printer.names.declare(blocks.loop_var)
        index = "(GetBlockIdx() / GetTaskRatio())" if vector_cores else "GetBlockIdx()"
        body.append(Statement(f"const int32_t {core} = (int32_t){index};"))
    if uses(blocks.body, SUB_BLOCK):
        number = printer.names.declare(SUB_BLOCK)
        body.append(Statement(f"const int32_t {number} = (int32_t)GetSubBlockIdx();"))
    if uses_num_cores(func) and NUM_CORES not in set(sizes):
        cores = printer.names.declare(NUM_CORES)
        body.append(Statement(f"const int32_t {cores} = (int32_t)GetBlockNum();"))
    body += printer.block(blocks.body)
    return file, PrintedFunction(name, parameters, body)
