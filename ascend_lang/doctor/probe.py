"""What a probe is, and how a probe's Ascend C runs and is judged."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.device import standalone
from ascend_lang.device.entry import EntryParameter, EntryPoint
from ascend_lang.device.launcher import Device
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.host.arrays import Array
from ascend_lang.testing import assert_close

BYTES = 16384  # of X, and of Y
FILLER = 0x5A  # each byte of Y before a launch, so that a missing store shows, and a stray one
KERNEL_SECONDS = 20


class Probe(NamedTuple):
    """The test of one assumption of docs/device-rules.md."""

    name: str
    check: Callable[[Device], None]  # raises if the assumption does not hold
    prints: str = ""  # what the process must have printed by its end
    needs_torch_npu: bool = False


@dataclass(frozen=True)
class Text:
    """An .asc file of `probes/`, and how it is launched."""

    file: str
    blocks: int | None = 1  # None for one on each core
    ub_bytes: int = 2 * BYTES
    macros: Mapping[str, int] = field(default_factory=dict)
    scalars: Sequence[tuple[ElementType, Any]] = ()  # the arguments that follow X and Y
    in_place: bool = False  # X is Y

    @property
    def entry(self) -> EntryPoint:
        folder = resources.files(__package__) / "probes"
        text = (folder / f"{self.file}.asc").read_text(encoding="utf-8")
        macros = {"BYTES": BYTES, **self.macros}
        if "__simt_vf__" in text:
            macros["HAS_THREADS"] = 1
        lines = [f"#define {name} {value}" for name, value in macros.items()]
        source = "\n".join([*lines, (folder / "frame.h").read_text(encoding="utf-8"), text])
        scalars = (EntryParameter(f"scalar {at}", s[0]) for at, s in enumerate(self.scalars))
        parameters = (EntryParameter("X"), EntryParameter("Y"), *scalars)
        return EntryPoint(source, "probe", parameters, self.ub_bytes, self.blocks is None)

    def run(self, device: Device, x: Array) -> Array:
        """The bytes of Y after a launch. X starts with `x`, and a separate X ends in zeros."""
        result = np.full(BYTES, FILLER, np.uint8)
        given = result if self.in_place else np.zeros(BYTES, np.uint8)
        given[: x.nbytes] = x.ravel().view(np.uint8)
        args = [given, result, *(value for _, value in self.scalars)]
        blocks = self.blocks or device.vector_cores
        standalone.run(self.entry, args, blocks, device.number, KERNEL_SECONDS)
        return result


@dataclass(frozen=True)
class Gives:
    """A check that a text turns each X into its Y, in one launch after another."""

    text: Text
    cases: Sequence[tuple[Array, Array]]
    ulps: int = 0

    def __call__(self, device: Device) -> None:
        for x, y in self.cases:
            require(self.text.run(device, x), y.ravel(), self.ulps)


def require(raw: Array, start: Array, ulps: int = 0) -> None:
    """Assert that the bytes of Y begin with `start`, and that nothing else of it was written."""
    got = raw.view(start.dtype)[: start.size]
    assert_close(got, start, ulps=ulps)
    if places := np.flatnonzero((start == 0) & (np.signbit(got) != np.signbit(start))).tolist():
        raise AssertionError(f"the zeros at {places} have the other sign")
    if len(stray := np.flatnonzero(raw[start.nbytes :] != FILLER)):
        first = (start.nbytes + stray[0]) // start.itemsize
        raise AssertionError(f"{len(stray)} bytes past the result were written, from Y[{first}] on")


def placed(places: Any, values: Array) -> Array:
    """The start of a Y in which only these elements were written."""
    y = np.full(BYTES, FILLER, np.uint8).view(values.dtype)[: np.max(places) + 1]
    y[places] = values
    return y
