"""What the child process runs. It needs no emulator."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ascend_lang.device import standalone
from ascend_lang.device.entry import EntryPoint
from ascend_lang.device.launcher import Device
from ascend_lang.device.toolkit import find_toolkit
from ascend_lang.host.arrays import Array


class Place(NamedTuple):
    """Where a tensor lies. Tensors that overlap lie in one image."""

    image: int
    start: int
    end: int


def first_device() -> Device:
    find_toolkit()
    with standalone.on_device(0) as device:
        return device


def run_on_device(
    entry: EntryPoint, values: Sequence[Any], images: list[Array], blocks: int, seconds: float
) -> list[Array]:
    """`values` has a `Place` for each tensor."""
    args = [images[v.image][v.start : v.end] if isinstance(v, Place) else v for v in values]
    standalone.run(entry, args, blocks, seconds=seconds)
    return images
