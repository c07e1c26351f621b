"""The state of a program while it is generated: its lines, its arguments and what is in scope."""

import random
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from tests.kernels.plain import is_float, numpy_type
from tests.kernels.whole import values
from tests.kernels.whole.program import Buffer, Program

_OPERATORS = ["arithmetic", "casts", "division", "ceildiv", "shifts", "bits", "extremes", "logic"]
_WIDTHS = [1, 2, 3, 4, 5, 7, 8, 8, 12, 16, 17, 33, 64, 70]


@dataclass(frozen=True)
class Term:
    text: str
    type: str


@dataclass(frozen=True)
class Scope:
    unit: str = "scalar"  # or "simd" or "simt"
    terms: tuple[Term, ...] = ()  # the counters, names and variables that may be read
    counters: dict[str, int] = field(default_factory=dict)  # those below a known extent
    variables: tuple[Term, ...] = ()  # those that may be assigned
    target: Buffer | None = None  # other iterations or threads write it, so it may not be read
    store: object = None  # `store(writer)` writes a value to memory, in a way that is legal here
    depth: int = 0


class Writer:
    """Each seed draws its own few types and operators, so that rare pairs of them meet."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.is_fancy = seed % 5 == 0
        self.cores = self.pick(1, 1, 1, 2, 3) * (2 if self.fancy(0.25) else 1)
        self.types = ["int32", *self.random.choices(["int32"] * 4 + values.TYPES, k=2)]
        self.operators = self.random.sample([*_OPERATORS, "division", "division"], 3)
        self.options = {"precision": self.pick("default", "exact"), "optimise": self.chance(0.85)}
        self.spare = self.pick(0, 1, 2, 2, 3, 4)  # loops, branches and variables yet to be added
        self.may_stray = self.chance(0.06)  # whether one index is yet to be put outside its axis
        self.has_defined_zeros = True
        self.lines, self.buffers, self.scalars, self.sizes = [], [], {}, {}
        self.readable, self.writable = [], []
        self.unstored = []  # the terms whose latest value has not reached memory
        self.scope, self._count = Scope(), 0

    def program(self):
        parts = self.buffers, self.scalars, self.sizes, self.cores, self.options
        across = self.pick(1, 2, self.cores) if self.cores % 2 == 0 and self.fancy(0.8) else None
        launch = across, self.fancy(0.7)
        return Program("\n".join(self.lines), *parts, self.has_defined_zeros, *launch)

    def chance(self, probability):
        return self.random.random() < probability

    def fancy(self, probability):
        """A chance of a rarer construct, such as `return`. One seed in five has many of them."""
        return self.is_fancy and self.chance(probability)

    def pick(self, *choices):
        return self.random.choice(choices)

    def spend(self, probability):
        """Whether to add one more loop, branch or variable."""
        is_spent = self.spare > 0 and self.chance(probability)
        self.spare -= is_spent
        return is_spent

    def type(self):
        return self.pick(*self.types)

    def integer_type(self):
        return self.pick(*(name for name in self.types if name in values.INTEGERS))

    def shape(self):
        width = self.pick(*_WIDTHS)
        return (width,) if width > 17 or self.chance(0.4) else (self.pick(1, 2, 3, 4), width)

    def name(self, prefix):
        self._count += 1
        return f"{prefix}{self._count}"

    def emit(self, line):
        self.lines.append("    " * self.scope.depth + line)

    def change(self, **changes):
        self.scope = replace(self.scope, **changes)

    def declare(self, text, name, extent=None):
        """Bring a term into scope. With `extent`, it is a counter in `range(extent)`."""
        term, counter = Term(text, name), {} if extent is None else {text: extent}
        self.change(terms=(*self.scope.terms, term), counters=self.scope.counters | counter)
        return term

    def enter(self, header):
        """Open a compound statement, which lasts to the end of the enclosing `scoped`."""
        self.emit(header)
        self.change(depth=self.scope.depth + 1)

    @contextmanager
    def scoped(self, header=None, **changes):
        outer = self.scope
        if header:
            self.enter(header)
        self.change(**changes)
        yield
        self.scope = outer

    def scalar(self, name, value):
        """A new scalar parameter."""
        text = self.name("p")
        self.scalars[text] = numpy_type(name).type(value)
        return text

    def size(self, value):
        """A new dynamic size."""
        text = self.name("n")
        self.sizes[text] = value
        return text

    def reserved(self, shape, name, is_tile=True, is_shared=False, is_summed=False):
        """A new buffer that only the caller uses."""
        is_shared = is_shared or self.cores == 1
        extents = [self.cores] * (not is_shared) + [self.sizes.get(n, n) for n in shape]
        data = values.array(self.random, extents, name, is_summed)
        buffer = Buffer(self.name("x" if is_tile else "G"), shape, data, is_tile, is_shared)
        buffer.is_pointer = self.sizes.keys().isdisjoint(shape) and self.fancy(0.15)
        self.buffers.append(buffer)
        return buffer

    def or_twin(self, buffer, condition):
        """`buffer` or a new one like it, as a run-time `condition` decides."""
        twin = self.reserved(buffer.shape, buffer.type, buffer.is_tile, buffer.is_shared)
        twin.is_written = buffer.is_written
        forms = ["({0} if {2} else {1})", "[{1}, {0}][T.int32({2})]"]
        return replace(buffer, name=self.pick(*forms).format(buffer.name, twin.name, condition))

    def constant(self):
        data = values.array(self.random, (self.pick(1, 5, 17),), self.type())
        numbers = data.astype("float64" if is_float(data.dtype.name) else data.dtype).tolist()
        return Buffer(f"T.constant({numbers}, '{data.dtype.name}')", data.shape, data, True, True)

    def buffer(self, shape=None, name=None, is_tile=False):
        """A new tile or tensor within this unit's reach, which any later statement may use."""
        is_tile = is_tile or self.scope.unit == "simd" or self.chance(0.5)
        buffer = self.reserved(shape or self.shape(), name or self.type(), is_tile)
        self.readable.append(buffer)
        self.writable.append(buffer)
        return buffer

    def _reused(self, buffers):
        unit, target = self.scope.unit, self.scope.target
        found = [b for b in buffers if b is not target and (b.is_tile or unit != "simd")]
        return self.pick(*found, found[-1]) if found else None

    def source(self):
        return self._reused(self.readable) or self.buffer()

    def destination(self):
        buffer = (self.chance(0.4) and self._reused(self.writable)) or self.buffer()
        buffer.is_written = True
        return buffer
