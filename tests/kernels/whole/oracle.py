"""What a whole kernel means: its text, run as Python on numpy arrays, one core after another.

It shares nothing with the compiler. Numbers and their operators are those of `plain`.
"""

import ast
import contextlib
import itertools
import math
import operator
import re
import textwrap
from fractions import Fraction
from functools import partial
from types import SimpleNamespace

import numpy as np

from tests.kernels import plain
from tests.kernels.plain import Number, OutOfBounds, Tile
from tests.kernels.whole.program import HELPERS
from tests.kernels.whole.values import TYPES


def expected(program):
    """The tensors after the call, by name. Raises `OutOfBounds` if the kernel must fault."""
    arguments = program.arguments()
    tensors = {name: a for name, a in arguments.items() if isinstance(a, np.ndarray)}
    names = {name: Number(a.item(), a.dtype.name) for name, a in program.scalars.items()}
    names |= {name: Number(size, "int32") for name, size in program.sizes.items()}
    names |= {name: _Tensor(array) for name, array in tensors.items()}
    tree = ast.parse(f"{HELPERS}def block(core):\n{textwrap.indent(program.body(), ' ')}")
    tree = ast.fix_missing_locations(_AsPython().visit(_FromTheEnd().visit(tree)))
    exec(compile(tree, "<oracle>", "exec"), names := {"T": _T, "range": _range, **names})
    with np.errstate(all="ignore"):
        for core in range(program.cores):
            names["block"](Number(core, "int32"))
    return tensors


class _FromTheEnd(ast.NodeTransformer):
    """Adds the size of its axis to each negative literal in an index."""

    def visit_Subscript(self, node):
        def counted(index, axis):
            if isinstance(index, ast.Slice):
                return ast.Slice(counted(index.lower, axis), counted(index.upper, axis))
            if index is None or not re.fullmatch(r"-\d+", text := ast.unparse(index)):
                return index
            size = f"({ast.unparse(node.value)}).array.shape[{axis}]"
            return ast.parse(f"{size} {text}", mode="eval").body

        self.generic_visit(node)
        if isinstance(node.slice, ast.Tuple):
            node.slice.elts = [counted(index, at) for at, index in enumerate(node.slice.elts)]
        else:
            node.slice = counted(node.slice, 0)
        return node


class _AsPython(ast.NodeTransformer):
    """Rewrites the three things that Python would read differently."""

    def __init__(self):
        self.variables = set()

    def visit_Assign(self, node):
        """An assignment to a variable converts to its type."""
        name = ast.unparse(node.targets[0])
        if name.partition("[")[0] in self.variables:
            return ast.parse(f"{name} = T.cast({ast.unparse(node.value)}, {name}.type)").body
        if ast.unparse(node.value).lstrip("[").startswith("T.alloc_var"):
            self.variables.add(name)
        return node

    def visit_Expr(self, node):
        """An operand of a tile operation is a place, not a value."""
        function, args = ast.unparse(node.value.func), node.value.args
        for arg in args if function in ("T.copy", "T.reduce") or "atomic" in function else args[:1]:
            if isinstance(arg, ast.Subscript):
                arg.value = ast.parse(f"T.Part({ast.unparse(arg.value)})", mode="eval").body
        return node

    def visit_With(self, node):
        """Each thread in turn runs the statements from its binding up to the next barrier."""
        self.generic_visit(node)
        statements, node.body = node.body, []
        body = node.body
        for statement in statements:
            text = ast.unparse(statement)
            if text.endswith("= T.get_thread_binding()"):
                threads = node.items[0].context_expr.keywords[0].value.value
                node.body += ast.parse(f"for {text.split()[0]} in range({threads}): pass").body
                body = node.body[-1].body
            elif text == "T.sync_threads()":
                body = node.body
            else:
                body.append(statement)
        return node


class _Tensor(Tile):
    """A buffer in GM, whose slices are clipped."""


class _Part:
    """`_Part(buffer)[key]` is a slice, a corner or an element. An indexed axis has no extent."""

    def __init__(self, buffer):
        self.buffer = buffer
        self.starts, self.extents = [0] * buffer.array.ndim, list(buffer.array.shape)

    def __getitem__(self, key):
        for axis, index in enumerate(key if isinstance(key, tuple) else [key]):
            if isinstance(index, slice):
                stop = self.extents[axis] if index.stop is None else int(index.stop)
                self.starts[axis] = int(index.start or 0)
                self.extents[axis] = stop - self.starts[axis]
            elif index is not Ellipsis:
                self.starts[axis], self.extents[axis] = int(index), None
        return self

    @property
    def shape(self):
        return [extent for extent in self.extents if extent is not None]

    def grow(self, shape):
        """Give a corner the shape of the other side. It is then clipped on every axis."""
        if shape and not self.shape:
            self.extents = [1] * (len(self.extents) - len(shape)) + shape

    def places(self):
        """The index of each element in order, or None where it is clipped."""
        sizes, axes = self.buffer.array.shape, []
        for start, extent, size in zip(self.starts, self.extents, sizes, strict=True):
            axes.append(range(start, start + (1 if extent is None else extent)))
            is_clipped = extent is not None and isinstance(self.buffer, _Tensor)
            if not is_clipped and not 0 <= start <= axes[-1].stop <= size:
                raise OutOfBounds
        return [
            place if all(0 <= k < size for k, size in zip(place, sizes, strict=True)) else None
            for place in itertools.product(*axes)
        ]

    def view(self):
        self.places()
        pairs = zip(self.starts, self.extents, strict=True)
        return Tile(self.buffer.array[tuple(k if n is None else slice(k, k + n) for k, n in pairs)])


def _part(operand):
    return operand if isinstance(operand, _Part) else _Part(operand)


def _combine(combine, dst, src, pad_value=None):
    """`dst = combine(dst, src)` for each element. All of `src` is read first."""
    dst = _part(dst)
    if isinstance(src, Tile | _Part):
        src = _part(src)
        src.grow(dst.shape)
        dst.grow(src.shape)
        values = [pad_value if place is None else src.buffer[place] for place in src.places()]
    else:
        values = [src] * math.prod(dst.shape)
    for place, value in zip(dst.places(), values, strict=True):
        if place is not None:
            dst.buffer[place] = combine(dst.buffer[place], plain.cast(value, dst.buffer.type))


def _replace(old, new):
    return new


def _reduce(src, out, kind, dim, clear):
    plain.reduce(_part(src).view(), _part(out).view(), kind, dim, clear)


def _range(*bounds):
    """Programs cast a counter to the type of its bounds, unless that is int32."""
    for k in range(*map(int, bounds)):
        yield Number(k, "int32" if -(2**31) <= k < 2**31 else "int64")


def _constant(numbers, name):
    return Tile(np.array([plain.convert(n, name) for n in numbers], plain.numpy_type(name)))


def _region(threads=None):
    return contextlib.nullcontext()


_AS_IN_PLAIN = "Parallel abs alloc_var cast ceil floor if_then_else max min randint round"
_T = SimpleNamespace(
    **{name: getattr(plain, name) for name in _AS_IN_PLAIN.split()},
    **{name: partial(plain.cast, name=name) for name in TYPES},
    Part=_Part,
    macro=lambda function: function,
    constant=_constant,
    SimdVF=_region,
    SimtVF=_region,
    unroll=_range,
    Pipelined=lambda count, num_stages: _range(count),
    Persistent=lambda domain, cores, core, num_stages: _range(core, *domain, cores),
    alloc_shared=plain.alloc_local,
    copy=lambda src, dst, pad_value=None: _combine(_replace, dst, src, pad_value),
    fill=partial(_combine, _replace),
    atomic_add=partial(_combine, operator.add),
    atomic_max=partial(_combine, plain.max),
    atomic_min=partial(_combine, plain.min),
    reduce=_reduce,
    ceildiv=plain.binary(lambda a, b: -(-a // b)),
    truncdiv=plain.binary(lambda a, b: int(Fraction(a, b))),
    truncmod=plain.binary(lambda a, b: a - b * int(Fraction(a, b))),
    infinity=lambda name: Number(math.inf, name),
    isnan=lambda x: math.isnan(x.value),
    isinf=lambda x: math.isinf(x.value),
)
