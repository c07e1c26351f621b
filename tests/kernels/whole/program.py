"""A generated kernel with its arguments, and its source text."""

import re
import textwrap
from dataclasses import dataclass

import numpy as np

# What programs may use beside `T`.
HELPERS = """from math import inf, nan
@T.macro
def early(c, a, b):
    if c:
        return a
    for k in range(3):
        if b > k:
            continue
        if a < b:
            return b
    return a - b
"""
_ONE_THREAD_REGION = re.compile(r"with T\.SimtVF\((threads=\d+)\):(\n .*)+")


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
    is_pointer: bool = False  # the kernel is given only the tensor's address

    @property
    def type(self):
        return self.data.dtype.name

    @property
    def tensor(self):
        return self.name.upper()

    def at(self, *indices):
        core = [] if self.is_tile or self.is_shared else ["core"]
        return f"{self.name}[{', '.join(map(str, [*core, *indices]))}]"

    def layout(self):
        shape = self.shape if self.is_shared else (len(self.data), *self.shape)
        return f"[{', '.join(map(str, shape))}], '{self.type}'"

    def declaration(self):
        return f"{self.tensor}: {'T.ptr' if self.is_pointer else f'T.Tensor({self.layout()})'}"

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
    across: int | None = None  # the first size of a grid with two axes
    may_be_threaded: bool = False  # if it is one thread region, `T.Kernel` gets those threads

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
        lines += [HELPERS] * bool(re.search(r"\b(early|inf|nan)\b", self.statements))
        lines += ["@T.prim_func", f"def main({', '.join(parameters)}):"]
        pointers = [b for b in self._buffers() if b.is_pointer]
        lines += [f"    {b.tensor} = T.make_tensor({b.tensor}, {b.layout()})" for b in pointers]
        body, launch, position = self.body(), [self.cores], "core"
        if self.across:
            launch, position = [self.across, self.cores // self.across], "(bx, by)"
            body = f"core = by * {self.across} + bx\n{body}"
        if self.may_be_threaded and (region := _ONE_THREAD_REGION.fullmatch(self.statements)):
            launch.append(region[1])
            body = body.replace(f"with T.SimtVF({region[1]})", "if True")
            if not re.search("atomic|get_thread_binding|T.constant", body):
                body = body.replace("alloc_shared", "alloc_fragment")
        lines += [f"    with T.Kernel({', '.join(map(str, launch))}) as {position}:"]
        return "\n".join([*lines, textwrap.indent(body, " " * 8), ""])

    def __str__(self):
        values = self.sizes | {name: value.item() for name, value in self._scalars().items()}
        return f"{self.source()}# {self.options | values}"
