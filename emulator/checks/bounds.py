"""Reports of addresses that leave their buffer or miss their alignment."""

from ascend_lang.emulator.checks.gm_races import Region
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.values import Integers
from ascend_lang.hardware.target import Target


def holds(buffer: Buffer, start: int, end: int) -> bool:
    return buffer.start <= start and end <= buffer.start + buffer.size


def first_outside(buffer: Buffer, start: int, rows: int, row_bytes: int, pitch: int) -> int | None:
    """The address of the first byte of these rows that is not in the buffer."""
    last = start + (rows - 1) * pitch
    if holds(buffer, min(start, last), max(start, last) + row_bytes):
        return None
    starts = (start + row * pitch for row in range(rows))
    row = next(row for row in starts if not holds(buffer, row, row + row_bytes))
    return row if row < buffer.start else max(row, buffer.end)


def out_of_bounds(action: str, buffer: Buffer, address: int) -> Fault:
    """`action` is what was done at the address: "a store writes"."""
    element, count = buffer.element_at(address), buffer.size // buffer.element_bytes
    reason = f"{action} element {element} of `{buffer.name}`, which has {count} elements"
    remedy = "check the index, and mask or clip the last tile"
    return buffer.pinpoint(Fault("out-of-bounds", reason, remedy=remedy), address)


def require_in_memory(action: str, buffer: Buffer, start: int, end: int, target: Target) -> None:
    """Raise for an access outside the memory itself. It cannot be ignored: no bytes are there."""
    memory, size = buffer.memory, target.memories[buffer.memory].bytes
    assert size is not None, "in GM, `region_in` checks each allocation"
    if start < 0 or end > size:
        address = start if start < 0 else max(start, size)
        reason = f"{action} {memory} address {address}, but the {memory} has {size} bytes"
        raise buffer.pinpoint(Fault("out-of-bounds", reason), address)


def region_in(
    action: str, buffer: Buffer, starts: Integers, rows: int, row_bytes: int, pitch: int
) -> Region:
    """Rows of a tensor in GM. Nothing is known outside it, so a fault here cannot be ignored."""
    for start in starts.tolist() if len(starts) == 1 else (int(starts.min()), int(starts.max())):
        if (address := first_outside(buffer, start, rows, row_bytes, pitch)) is not None:
            raise out_of_bounds(action, buffer, address)
    if rows == 1 or pitch == row_bytes:
        return Region(starts, 1, rows * row_bytes, 0)
    return Region(starts, rows, row_bytes, pitch)


def misaligned(buffer: Buffer, address: int, align: int) -> Fault:
    reason = f"{buffer.memory} address {address}, in `{buffer.name}`, must be a multiple of {align}"
    remedy = f"pad rows to a multiple of {align} bytes, or use an unaligned access"
    return buffer.pinpoint(Fault("misaligned", reason, remedy=remedy), address)
