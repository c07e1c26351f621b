"""A generated kernel with its arguments, and its source text."""

import re
import textwrap
from dataclasses import dataclass

import numpy as np


@dataclass(eq=False)
class Buffer:
    """A tensor, or a UB tile that starts as a copy of one and is stored back if it is written.

    Unless it is shared, the tensor has a first axis with a part for each core.
    """

    name: str
    shape: tuple[int | str, ...]  # a string is a dynamic size
    data: np.ndarray
    is_tile: bool
    is_shared: bool
    is_written: bool = False

    @property
    def type(self):
        return self.data.dtype.name

    @property
    def tensor(self):
        return self.name.upper()

    def at(self, *indices):
        core = [] if self.is_tile or self.is_shared else ["core"]
        return f"{self.name}[{', '.join(map(str, [*core, *indices]))}]"

    def declaration(self):
        shape = self.shape if self.is_shared else (len(self.data), *self.shape)
        return f"{self.tensor}: T.Tensor([{', '.join(map(str, shape))}], '{self.type}')"

    def home(self):
        """This core's part of the tensor."""
        return self.tensor if self.is_shared else f"{self.tensor}[core, ...]"


@dataclass(frozen=True)
class Program:
    """Buffers and scalars that `statements` do not mention are left out of the kernel."""

    statements: str
    buffers: list[Buffer]
    scalars: dict[str, np.generic]
    sizes: dict[str, int]
    cores: int
    options: dict[str, object]  # for `al.compile`
    has_defined_zeros: bool  # the language gives no sign to a zero from min, max or a reduction

    def _mentions(self, *names):
        return any(re.search(rf"\b{name}\b", self.statements) for name in names)

    def _buffers(self):
        sizes = {b: [n for n in b.shape if n in self.sizes] for b in self.buffers}
        return [b for b in self.buffers if self._mentions(b.name, *sizes[b])]

    def _scalars(self):
        return {name: value for name, value in self.scalars.items() if self._mentions(name)}

    def arguments(self):
        """Fresh copies, by name."""
        return {b.tensor: b.data.copy() for b in self._buffers()} | self._scalars()

    def body(self):
        """What each core runs."""
        tiles = [b for b in self._buffers() if b.is_tile]
        lines = [f"{b.name} = T.alloc_shared({b.shape}, '{b.type}')" for b in tiles]
        lines += [f"T.copy({b.home()}, {b.name})" for b in tiles]
        lines += [self.statements]
        lines += [f"T.copy({b.name}, {b.home()})" for b in tiles if b.is_written]
        return "\n".join(lines)

    def source(self):
        parameters = [b.declaration() for b in self._buffers()]
        parameters += [f"{name}: T.{value.dtype}" for name, value in self._scalars().items()]
        lines = [f"{name} = T.dynamic('{name}')" for name in self.sizes]
        lines += ["@T.prim_func", f"def main({', '.join(parameters)}):"]
        lines += [f"    with T.Kernel({self.cores}) as core:"]
        return "\n".join([*lines, textwrap.indent(self.body(), " " * 8), ""])

    def __str__(self):
        values = self.sizes | {name: value.item() for name, value in self._scalars().items()}
        return f"{self.source()}# {self.options | values}"
