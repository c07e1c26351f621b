"""Reports of addresses that leave their buffer or miss their alignment."""

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer
from ascend_lang.hardware.chip import UB_PHYSICAL_BYTES


def holds(buffer: Buffer, start: int, end: int) -> bool:
    return buffer.start <= start and end <= buffer.start + buffer.size


def first_outside(buffer: Buffer, start: int, rows: int, row_bytes: int, pitch: int) -> int | None:
    """The address of the first byte of these rows that is not in the buffer."""
    last = start + (rows - 1) * pitch
    if holds(buffer, min(start, last), max(start, last) + row_bytes):
        return None
    starts = (start + row * pitch for row in range(rows))
    row = next(row for row in starts if not holds(buffer, row, row + row_bytes))
    return row if row < buffer.start else max(row, buffer.start + buffer.size)


def out_of_bounds(action: str, buffer: Buffer, address: int) -> Fault:
    """`action` is what was done at the address: "a store writes"."""
    element = buffer.element_at(address)
    count = buffer.size // buffer.element_bytes
    return Fault(
        "out-of-bounds",
        f"{action} element {element} of `{buffer.name}`, which has {count} elements",
        buffer=buffer.name,
        element=element,
        remedy="check the index, and mask or clip the last tile",
    )


def require_in_ub(action: str, buffer: Buffer, start: int, end: int) -> None:
    """An access outside the memory itself cannot be ignored: there is nothing there to run on."""
    if start < 0 or end > UB_PHYSICAL_BYTES:
        address = start if start < 0 else max(start, UB_PHYSICAL_BYTES)
        raise Fault(
            "out-of-bounds",
            f"{action} UB address {address}, but the UB has {UB_PHYSICAL_BYTES} bytes",
            buffer=buffer.name,
            element=buffer.element_at(address),
        )


def misaligned(buffer: Buffer, address: int, align: int) -> Fault:
    space = "UB" if buffer.memory is None else "GM"
    return Fault(
        "misaligned",
        f"{space} address {address}, in `{buffer.name}`, must be a multiple of {align}",
        buffer=buffer.name,
        element=buffer.element_at(address),
        remedy=f"pad rows to a multiple of {align} bytes, or use an unaligned access",
    )
