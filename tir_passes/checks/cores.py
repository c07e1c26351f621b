"""Refuses a kernel that would hang because its part has too few cores."""

from tvm import tirx

from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.cooperation import waits_for_all_blocks
from ascend_lang.tir_passes.ir.cores import cores_per_block
from ascend_lang.tir_passes.ir.regions import block_loop
from ascend_lang.tir_passes.ir.signature import NUM_CORES
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.options import Options


def check_cores(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Blocks past the part's cores start only when others have ended, so none may wait for them.

    A number of blocks that depends on the arguments is left to the emulator.
    """
    part, cores = options.target.name, options.target.vector_cores
    blocks = Facts().exact(block_loop(func).extent, {NUM_CORES: Affine.of(cores)}).known
    room = cores // cores_per_block(func)
    if blocks is not None and blocks > room and (waits := waits_for_all_blocks(func.body)):
        count = "T.num_cores()" if room == cores else "T.num_cube_cores()"
        raise error_at(
            waits[0],
            "deadlock",
            f"this waits for all {blocks} blocks, but {part} runs only {room} at a time",
            help=f"launch `T.Kernel({count})`, and loop over the tiles with T.Persistent",
        )
    return func
