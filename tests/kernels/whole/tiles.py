"""Fills, copies, reductions and atomics on slices, and clipped copies to and from GM."""

from tests.kernels.plain import is_float
from tests.kernels.whole import values
from tests.kernels.whole.expressions import bounded, condition, literal, stored, strayed, value


def tile(w, shape=None, name=None):
    """A UB tile that is at least as large as `shape`."""
    found = [b for b in w.writable if b.is_tile and b is not w.scope.target]
    if shape is None:
        return w.pick(*found) if found and w.chance(0.6) else w.buffer(is_tile=True)
    return w.buffer(tuple(n + w.pick(0, 0, 1, 5) for n in shape), name, is_tile=True)


def part_shape(w, buffer):
    return tuple(w.pick(n, w.random.randint(1, n)) for n in buffer.shape)


def start(w, room):
    """The start of a slice, from 0 to `room`."""
    if w.chance(0.4):
        return w.random.randint(0, room)
    if room == 0 or w.chance(0.5):
        return w.scalar(w.pick("int32", "int32", "int64"), w.random.randint(0, room))
    name = w.name("s")
    w.emit(
        w.pick("{} = {}", "{} = T.alloc_var('int32', init={})").format(name, bounded(w, room + 1))
    )
    return name


def length(w, most):
    """A run-time length. Only a parameter is 0, since a slice known to be empty is refused."""
    return w.pick(w.scalar("int32", w.random.randint(0, most)), f"{bounded(w, most)} + 1")


def part(w, buffer, shape):
    """A slice of `buffer` that has `shape`."""
    starts = [
        start(w, size - n) if size > n else 0 for size, n in zip(buffer.shape, shape, strict=True)
    ]
    starts = strayed(w, starts, buffer.shape)
    return buffer.at(*(_slice(w, *axis) for axis in zip(starts, shape, buffer.shape, strict=True)))


def _slice(w, first, length, size):
    if isinstance(first, int) and w.fancy(0.4):
        return f"{first - size}:{first + length - size or ''}"
    return f"{first}:{first} + {length}"


def fill(w):
    target = tile(w)
    target.is_written = True
    if w.chance(0.3):
        *rows, width = target.shape
        where = target.at(*(start(w, n - 1) for n in rows), f"0:{length(w, width)}")
    else:
        where = part(w, target, part_shape(w, target))
    w.emit(f"T.fill({where}, {stored(w, target.type)})")


def copy(w):
    source = tile(w)
    shape = part_shape(w, source)
    target = source if w.chance(0.2) else tile(w, shape)
    target.is_written = True
    w.emit(f"T.copy({part(w, source, shape)}, {part(w, target, shape)})")


def reduction_kind(w, name):
    w.has_defined_zeros &= not is_float(name)
    return w.pick("sum", "sum", "max", "min", "absmax", *["bitxor", "bitor"] * (not is_float(name)))


def reduce(w):
    source = tile(w)
    kind, shape = reduction_kind(w, source.type), part_shape(w, source)
    dim = w.random.randrange(len(shape))
    kept = (*shape[:dim], *shape[dim + 1 :]) or (1,)
    if kind == "sum" and is_float(source.type):
        source, target = (w.reserved(s, source.type, is_summed=True) for s in (source.shape, kept))
    else:
        target = tile(w, kept, source.type)
    target.is_written = True
    operands = f"{part(w, source, shape)}, {part(w, target, kept)}"
    w.emit(f"T.reduce({operands}, '{kind}', {dim}, {w.chance(0.6)})")


def atomic_kind(w, name):
    w.has_defined_zeros &= not is_float(name)
    return "T.atomic_add" if is_float(name) else f"T.atomic_{w.pick('add', 'add', 'max', 'min')}"


def atomic_store(w):
    """Every core combines a tile into one tensor."""
    name = w.pick("int32", "int32", "int16", "int8", "float32")
    source = w.reserved(w.shape(), name, is_summed=True) if is_float(name) else tile(w)
    if source.type not in (name, "int8", "int16", "int32"):
        source = w.reserved(source.shape, name)
    shape = tuple(n + w.pick(0, 2) for n in source.shape)
    target = w.reserved(shape, source.type, is_tile=False, is_shared=True, is_summed=True)
    kind, window = (
        atomic_kind(w, source.type),
        _window(w, target, source.shape, may_be_corner=False),
    )
    w.emit(f"{kind}({window}, {source.name})")


def _window(w, tensor, shape, may_be_corner=True):
    """A part of `tensor` with `shape`, which may overhang it at either end or miss it."""
    is_corner, starts = may_be_corner and w.chance(0.6), []
    for size in tensor.shape[-len(shape) :]:
        size, name = w.sizes.get(size, size), w.pick("int32", "int32", "int64")
        near = w.scalar(name, w.random.randint(-2, size + 1))
        far = w.scalar(name, values.integer(w.random, name)) if is_corner else near
        starts.append(w.pick(0, 0, near, near, far, f"{bounded(w, size + 3, depth=0)} - 1"))
    axes = [k if is_corner else f"{k}:{k} + {n}" for k, n in zip(starts, shape, strict=True)]
    rows = tensor.shape[: -len(shape)]
    if rows:
        axes = [*strayed(w, [bounded(w, rows[0], w.pick("int32", "int64"))], rows), *axes]
    return tensor.at(*axes)


def transfer(w):
    """A clipped copy between a tile and a tensor."""
    near = tile(w)
    shape = [w.random.randint(1, n + 4) for n in near.shape]
    if w.chance(0.3):
        shape[0] = w.size(w.pick(0, 1, shape[0], shape[0]))
    rows = [w.pick(2, 3)] * w.chance(0.4)
    far = w.reserved((*rows, *shape), near.type if w.chance(0.8) else w.type(), is_tile=False)
    window = _window(w, w.or_twin(far, condition(w, 0)) if w.fancy(0.4) else far, near.shape)
    if w.chance(0.5):
        w.emit(f"T.copy({near.name}, {window})")
    else:
        near.is_written = True
        padding = literal(w, near.type) if w.chance(0.7) else value(w, near.type, -1)
        w.emit(f"T.copy({window}, {near.name}, pad_value={padding})")
