"""Printing the start of a tensor from scalar code, in a format of our own."""

from collections.abc import Callable
from typing import Any

from ascend_lang.emulator.machine import BufferPointer
from ascend_lang.emulator.numerics import hifloat8
from ascend_lang.emulator.numerics.elements import EVERY, HIF8
from ascend_lang.emulator.ops.cube import unit
from ascend_lang.emulator.ops.overloads import VendorCall

table = unit.CubeTable()


def _forms(*holders: str) -> list[str]:
    return [f"<T>({holder}<T> source, uint32_t label, uint32_t count)" for holder in holders]


@table.calls("AscendC::DumpTensor", *_forms("Local", "Global"))
@table.calls("asc_dump", *_forms("Ptr", "L1", "L0c", "Bt", "Fb"))
@table.calls("asc_dump_gm", *_forms("Gm"))
@table.calls("asc_dump_ubuf", *_forms("Ub"))
@table.calls("asc_dump_l1buf", *_forms("L1"))
@table.calls("asc_dump_cbuf", *_forms("L0c"))
def _dump(call: VendorCall) -> Callable[..., None]:
    element = call.element(EVERY)

    def run(core: unit.BlockCore, source: BufferPointer, label: Any, count: Any) -> None:
        if (data := core.peek(source, int(count) * element.bytes)) is not None:
            values = hifloat8.decode(data) if element is HIF8 else data.view(element.numpy)
            listed = ", ".join(map(str, values))
            core.print(f"dump {int(label)}: {element.c_name} in {source.buffer.name}: [{listed}]\n")

    return run
