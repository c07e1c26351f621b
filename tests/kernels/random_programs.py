"""Seeded random kernels: shapes, types, slices, index patterns, statements and expression trees."""

import math
import random
from dataclasses import dataclass

import numpy as np

from tests.kernels.plain import is_float
from tests.kernels.programs import Program, small
from tests.kernels.random_expressions import (
    COMPUTED,
    EXACT_UP_TO,
    INTEGERS,
    STORED,
    Expressions,
    Term,
    limit_after_cast,
)

_EXTENTS = [1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 24, 32, 33, 63, 64, 65, 100, 128, 130, 256, 300, 640]
_MOST_ELEMENTS = 1400
_MOST_SHIFT = 3  # of the run-time parameter `shift`


@dataclass
class _Tile:
    name: str
    shape: tuple[int, ...]
    type: str
    limit: float = 16


def random_program(seed):
    return _Generator(seed).program()


class _Generator:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.shape = self._shape()
        self.readable, self.loaded, self.temporaries, self.inexact = [], [], [], []
        self.lines, self.names, self.counters, self.serial_number = [], [], {}, 0
        self.target = None  # the tile being written, and the only index at which it may be read
        self.expressions = Expressions(self.random, self._leaf)

    def program(self):
        self._new_tile(self.shape, self._type())
        for _ in range(self.random.randint(0, 2)):
            self._new_tile(self._related_shape(), self._type())
        steps = [self._elementwise] * 4 + [self._update, self._loop_reduction, self._reduce] * 2
        steps += [self._scan, self._copy, self._fill, self._scatter, self._sort, self._histogram]
        for _ in range(self.random.choice([1, 1, 2, 2, 3, 4])):
            self.random.choice(steps)()
        if self.temporaries or self._chance(0.15):
            self._elementwise(is_last=True)
        arrays = [
            {t.name: small(t.shape, t.type, self.seed + k) for k, t in enumerate(tiles)}
            for tiles in (self.loaded, self.temporaries)
        ]
        scalars = {"shift": self.random.randint(0, _MOST_SHIFT), "factor": 3.0}
        return Program("\n".join(self.lines), arrays[0], scalars, arrays[1], tuple(self.inexact))

    def _chance(self, probability):
        return self.random.random() < probability

    def _type(self):
        return self.random.choice(STORED)

    def _shape(self):
        while True:
            shape = tuple(self.random.choices(_EXTENTS, k=self.random.choice([1, 2, 2, 2, 2, 3])))
            if math.prod(shape) <= _MOST_ELEMENTS:
                return shape

    def _related_shape(self):
        shape, axis = self.shape, self.random.randrange(len(self.shape))
        larger = tuple(n + self.random.choice([0, 1, 4, n if n < 200 else 0]) for n in shape)
        fewer = shape[:axis] + shape[axis + 1 :] or (1,)
        return self.random.choice([shape, shape, shape[::-1], larger, fewer, self._shape()])

    def _name(self, prefix):
        self.serial_number += 1
        return f"{prefix}{self.serial_number}"

    def _new_tile(self, shape, dtype, may_be_temporary=False):
        tile = _Tile(self._name("t"), shape, dtype)
        is_temporary = may_be_temporary and self._chance(0.5)
        (self.temporaries if is_temporary else self.loaded).append(tile)
        self.readable += [] if may_be_temporary else [tile]
        return tile

    def _wrote(self, tile, limit):
        tile.limit = max(tile.limit, limit_after_cast(limit, tile.type))
        self.readable += [] if tile in self.readable else [tile]

    def _emit(self, depth, text):
        self.lines.append("    " * depth + text)

    # Indices and leaves

    def _index(self, size, wanted, may_be_indirect=True):
        """Any index below `size`, most often the counter `wanted`."""
        if not self.counters:
            return str(self.random.randrange(size))
        if wanted is not None and self.counters[wanted] <= size and self._chance(0.7):
            return wanted
        j, n = self.random.choice(list(self.counters.items()))
        other, group = self.random.choice(list(self.counters)), self.random.choice([2, 3, 8, 32])
        choices = [str(self.random.randrange(size)), f"({j} * 5 + {other} + shift) % {size}"]
        choices += [f"T.min({j} + 1, {size - 1})", *self._one_to_one(j, n, size)]
        choices += [f"{j} // {group}"] * 2 * ((n - 1) // group < size)
        choices += [f"{j} % {group}"] * (min(n, group) <= size)
        whole = [t for t in self._sources() if t.type in INTEGERS]
        if whole and may_be_indirect:
            source = self._load(self.random.choice(whole), may_be_indirect=False)
            choices += [f"T.cast({source.text}, 'int32') % {size}"] * 2
        return self.random.choice(choices)

    def _one_to_one(self, j, n, size):
        if n > size:
            return []
        choices = [j, f"{j} + {self.random.randint(0, size - n)}", f"{size - 1} - {j}"]
        choices += [f"{j} ^ 1", f"({j} + {n // 2}) % {n}"] * (n % 2 == 0)
        choices += [f"{j} + shift"] * 2 * (n + _MOST_SHIFT <= size)
        return choices + [f"2 * {j} + {self.random.randint(0, 1)}"] * 2 * (2 * n <= size)

    def _sources(self):
        return [t for t in self.readable if self.target is None or t is not self.target[0]]

    def _load(self, tile, may_be_indirect=True):
        parallel = [name for name in self.counters if name in "ijk"]
        by_extent = {self.counters[name]: name for name in parallel}
        aligned = ([None] * len(tile.shape) + parallel)[-len(tile.shape) :]
        wanted = [
            name if name and self.counters[name] == size else by_extent.get(size, name)
            for name, size in zip(aligned, tile.shape, strict=True)
        ]
        pairs = zip(tile.shape, wanted, strict=True)
        indices = [self._index(size, name, may_be_indirect) for size, name in pairs]
        return Term(f"{tile.name}[{', '.join(indices)}]", tile.type, tile.limit)

    def _leaf(self):
        sources, draw = self._sources(), self.random.random()
        if self.names and draw < 0.3:
            return self.random.choice(self.names)
        if self.target and self.target[1] and draw < 0.45:
            return Term(self.target[1], self.target[0].type, self.target[0].limit)
        if sources and draw < 0.88:
            return self._load(self.random.choice([*sources, sources[-1]]))
        counters = [Term(name, "int32", extent) for name, extent in self.counters.items()]
        scalars = [Term("shift", "int32", _MOST_SHIFT), Term("factor", "float32", 3)]
        return self.random.choice(counters * 2 + scalars)

    def _value(self, depth=2, name=None):
        return self.expressions.of_type(name or self.random.choice(COMPUTED), depth)

    # Parallel loops

    def _open(self, extents, may_be_shorter=False):
        """Start a nest of parallel loops. Returns the indentation inside."""
        self.counters, self.names = dict(zip("ijk", extents, strict=False)), []
        shorter = [may_be_shorter and self._chance(0.2) for _ in extents]
        texts = [f"{n} - shift" if cut else str(n) for n, cut in zip(extents, shorter, strict=True)]
        names = list(self.counters)
        if len(extents) == 1 or self._chance(0.75):
            self._emit(0, f"for {', '.join(names)} in T.Parallel({', '.join(texts)}):")
            return 1
        every, self.counters = self.counters, {"i": extents[0]}
        self._emit(0, f"for i in T.{self.random.choice(['Parallel', 'serial'])}({texts[0]}):")
        target, self.target = self.target, self.target and (self.target[0], None)
        self._named(1)
        self.counters, self.target = every, target
        self._emit(1, f"for {', '.join(names[1:])} in T.Parallel({', '.join(texts[1:])}):")
        return 2

    def _close(self):
        self.counters, self.names, self.target = {}, [], None

    def _named(self, depth):
        value, name = self._value(), self._name("v")
        self._emit(depth, f"{name} = {value.text}")
        self.names.append(Term(name, value.type, value.limit))

    def _variable(self, depth):
        """A variable that a branch or a serial loop changes."""
        first, name = self._value(1), self._name("v")
        self._emit(depth, f"{name} = T.alloc_var('{first.type}', init={first.text})")
        counters, trips = self.counters, 1
        if self._chance(0.6):
            trips, counter = self.random.randint(2, 4), self._name("s")
            j = self.random.choice(list(counters))
            extent = self.random.choice([trips, trips, f"{j} % {trips}", f"T.min(shift, {trips})"])
            self._emit(depth, f"for {counter} in range({extent}):")
            self.counters, depth = counters | {counter: trips}, depth + 1
        if trips == 1 or self._chance(0.3):
            self._emit(depth, f"if {self.expressions.condition(1)}:")
            depth += 1
        step = self._value(1, first.type)
        total = first.limit + trips * step.limit
        if total <= EXACT_UP_TO.get(first.type, math.inf):
            self._emit(depth, f"{name} = {self.random.choice([name, f'-{name}'])} + {step.text}")
        else:
            self._emit(depth, f"{name} = T.max({name}, {step.text})")
        self.counters = counters
        self.names.append(Term(name, first.type, limit_after_cast(total, first.type)))

    def _body(self, depth, tile, element, must_write):
        for _ in range(self.random.choice([0, 0, 1, 2])):
            self.random.choice([self._named, self._variable])(depth)
        values = [self._value(self.random.randint(0, 3)), self._value(1)]
        if self._chance(0.7):
            self._emit(depth, f"{element} = {values[0].text}")
        else:
            self._emit(depth, f"if {self.expressions.condition(1)}:")
            self._emit(depth + 1, f"{element} = {values[0].text}")
            if must_write or self._chance(0.5):
                self._emit(depth, "else:")
                self._emit(depth + 1, f"{element} = {values[1].text}")
        self._close()
        self._wrote(tile, max(value.limit for value in values))

    def _elementwise(self, is_last=False):
        shape = self.shape if self._chance(0.7) else self._related_shape()
        is_inexact = is_last and self._chance(0.4)
        tile = self._new_tile(shape, "float32" if is_inexact else self._type(), not is_last)
        self.target = tile, None
        depth = self._open(shape)
        element = f"{tile.name}[{', '.join(self.counters)}]"
        if is_inexact:
            self._emit(depth, f"{element} = {self.expressions.inexact(2)}")
            self.inexact.append(tile.name)
        else:
            self._body(depth, tile, element, must_write=True)

    def _update(self):
        """Change part of a tile in place, through one-to-one indices."""
        tile = self.random.choice(self.readable)
        axes = self.random.sample(range(len(tile.shape)), len(tile.shape))
        axes = sorted(axes) if self._chance(0.7) else axes
        sizes = [tile.shape[axis] for axis in axes]
        extents = [
            max(1, self.random.choice([n, n, n // 2, n - 1, n - _MOST_SHIFT])) for n in sizes
        ]
        indices = [None] * len(axes)
        for axis, j, n in zip(axes, "ijk", extents, strict=False):
            indices[axis] = self.random.choice(self._one_to_one(j, n, tile.shape[axis]))
        element = f"{tile.name}[{', '.join(indices)}]"
        self.target = tile, element
        depth = self._open(extents, may_be_shorter="%" not in element)  # it may also grow
        self._body(depth, tile, element, must_write=False)

    def _scatter(self):
        n = self.random.choice(_EXTENTS)
        order, tile = self._new_tile((n,), "int32"), self._new_tile((n + 2,), self._type())
        step = next(k for k in (3, 7, 11) if n % k)
        self._emit(0, f"for j in T.Parallel({n}):")
        self._emit(1, f"{order.name}[j] = (j * {step} + shift) % {n}")
        self._wrote(order, n)
        self.target = tile, None
        self._body(self._open([n]), tile, f"{tile.name}[{order.name}[i] + 1]", must_write=False)

    def _loop_reduction(self):
        counters = list(zip("ijk", self.shape, strict=False))
        kept = self.random.sample(counters, self.random.randrange(len(counters)))
        if self._chance(0.2):
            (j, n), group = counters[-1], self.random.choice([4, 32])
            part = self.random.choice(
                [(f"{j} // {group}", -(-n // group)), (f"{j} % {group}", group)]
            )
            kept = [*(counter for counter in kept if counter[0] != j), part]
        name = self.random.choice(["float32", "float32", *INTEGERS])
        tile = self._new_tile(tuple(n for _, n in kept) or (1,), name)
        self.target = tile, None
        depth = self._open(self.shape, may_be_shorter=True)
        if self._chance(0.25):
            self._emit(depth, f"if {self.expressions.condition(1)}:")
            depth += 1
        element, value = f"{tile.name}[{', '.join(j for j, _ in kept) or 0}]", self._value(2, name)
        total = tile.limit + value.limit * math.prod(self.shape)
        forms = ["{0} = T.max({0}, {1})", "{0} = T.min({1}, {0})"]
        forms += ["{0} += {1}", "{0} -= {1}"] * (total <= EXACT_UP_TO.get(name, math.inf))
        forms += ["{0} ^= {1}", "{0} |= {1}", "{0} &= {1}"] * (name in INTEGERS)
        self._emit(depth, self.random.choice(forms).format(element, value.text))
        self._close()
        self._wrote(tile, 2 * total)

    # Tile operations

    def _slice(self, tile, shape):
        parts = []
        for size, n in zip(tile.shape, shape, strict=True):
            start = self.random.randint(0, size - n)
            start = "shift" if n + _MOST_SHIFT <= size and self._chance(0.4) else start
            parts.append(f"{start}:{start} + {n}")
        return tile.name if shape == tile.shape else f"{tile.name}[{', '.join(parts)}]"

    def _part_of(self, tile):
        if self._chance(0.6):
            return tile.shape
        return tuple(self.random.choice([n, self.random.randint(1, n)]) for n in tile.shape)

    def _result(self, shape, name, may_be_temporary=True):
        """A new tile, and the text of the part of it that has `shape`."""
        if self._chance(0.7):
            tile = self._new_tile(shape, name, may_be_temporary)
        else:
            tile = self._new_tile(tuple(n + self.random.choice([0, 1, 5]) for n in shape), name)
        return tile, self._slice(tile, shape)

    def _accumulating(self, source, count):
        """A type to accumulate in, and whether `count` elements add up exactly in it."""
        name = source.type if self._chance(0.6) else self._type()
        name = name if name in COMPUTED else "float32"
        return name, not is_float(name) or source.limit * count + 16 <= EXACT_UP_TO["float32"]

    def _reduce(self):
        source = self.random.choice(self.readable)
        shape = self._part_of(source)
        dim = self.random.choice([len(shape) - 1, self.random.randrange(len(shape))])
        name, sums_exactly = self._accumulating(source, shape[dim])
        kinds = ["max", "min", "absmax"] + ["sum", "sum", "abssum"] * sums_exactly
        kinds += ["bitand", "bitor", "bitxor"] * (not is_float(name) and not is_float(source.type))
        kept = (*shape[:dim], *[1] * self._chance(0.3), *shape[dim + 1 :]) or (1,)
        clear = self._chance(0.7)
        tile, out = self._result(kept, name, may_be_temporary=clear)
        operand, kind = self._slice(source, shape), self.random.choice(kinds)
        if len(shape) == 1 and shape[0] > _MOST_SHIFT and self._chance(0.5):
            operand = f"{source.name}[0:{shape[0]} - shift]"
        self._emit(0, f"T.reduce({operand}, {out}, '{kind}', {dim}, {clear})")
        self._wrote(tile, 2 * (limit_after_cast(source.limit, name) * shape[dim] + 16))

    def _scan(self):
        source = self.random.choice(self.readable)
        shape = self._part_of(source)
        dim = self.random.randrange(len(shape))
        name, sums_exactly = self._accumulating(source, shape[dim])
        operand, limit = self._slice(source, shape), limit_after_cast(source.limit, name)
        if name == source.type and self._chance(0.5):
            tile, out = source, self.random.choice([None, self._slice(source, shape)])
        else:
            tile, out = self._result(shape, name)
        scan = "cumsum" if sums_exactly and self._chance(0.7) else "cummax"
        self._emit(0, f"T.{scan}({operand}, {out}, dim={dim}, reverse={self._chance(0.3)})")
        self._wrote(tile, limit * shape[dim])

    def _sort(self):
        source = self.random.choice(self.readable)
        shape = self._part_of(source)
        dim = self.random.randrange(len(shape))
        k = self.random.choice([shape[dim], self.random.randint(1, min(shape[dim], 9))])
        kept, operand = (*shape[:dim], k, *shape[dim + 1 :]), self._slice(source, shape)
        if self._chance(0.2):
            tile, values = source, self._slice(source, kept)
        else:
            tile, values = self._result(kept, source.type if self._chance(0.8) else self._type())
        order, indices = self._result(kept, self.random.choice(["int32", "int32", "int64"]))
        name = "sort" if k == shape[dim] else "topk"
        self._emit(0, f"T.{name}({operand}, {values}, {indices}, {dim}, {self._chance(0.5)})")
        self._wrote(tile, source.limit)
        self._wrote(order, shape[dim])

    def _histogram(self):
        source, clear = self.random.choice(self.readable), self._chance(0.7)
        shape, name = self._part_of(source), self.random.choice([*INTEGERS, "float32"])
        tile, counts = self._result((self.random.choice(_EXTENTS),), name, may_be_temporary=clear)
        self._emit(0, f"T.histogram({self._slice(source, shape)}, {counts}, {clear})")
        self._wrote(tile, math.prod(shape) + 16)

    def _copy(self):
        source = self.random.choice(self.readable)
        shape = self._part_of(source)
        if self._chance(0.2):
            tile, out = source, self._slice(source, shape)  # the two slices may overlap
        elif shape == source.shape and self._chance(0.3):
            tile = self._new_tile(
                self.random.choice([shape[::-1], (np.prod(shape).item(),)]), self._type()
            )
            out = tile.name
        else:
            tile, out = self._result(shape, self._type())
        self._emit(0, f"T.copy({self._slice(source, shape)}, {out})")
        self._wrote(tile, source.limit)

    def _fill(self):
        tile = self.random.choice(self.readable)
        value = "1" if tile.type == "bool" else self.random.choice(["0", "5", "shift", "factor"])
        self._emit(0, f"T.fill({self._slice(tile, self._part_of(tile))}, {value})")
