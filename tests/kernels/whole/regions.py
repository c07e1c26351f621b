"""SIMD and thread regions: parallel loops, and the code of single threads.

Programs are free of races because each iteration or thread writes only its own part of one buffer,
and reads nothing else of that buffer.
"""

from dataclasses import replace
from functools import partial

from tests.kernels.plain import is_float
from tests.kernels.whole import tiles
from tests.kernels.whole.control import block, extent, stored_count
from tests.kernels.whole.expressions import condition, index, one_to_one, stored, strayed


def entered(w, threads):
    """The scope of a thread region, or without `threads` of a SIMD region."""
    header = f"with T.SimtVF(threads={threads}):" if threads else "with T.SimdVF():"
    return w.scoped(header, unit="simt" if threads else "simd", variables=(), store=_elementwise)


def region(w):
    threads = w.pick(None, None, None, None, 4, 8, 32, 33, 128)
    with entered(w, threads):
        if threads and threads < 128 and w.chance(0.5):
            _threads(w, threads)
        else:
            block(w, *(_shared_work(w) for _ in range(w.pick(1, 1, 1, 2))))


def _shared_work(w):
    choices = [_elementwise] * 8 + [_reduction] * 2 + [tiles.fill, tiles.copy, tiles.reduce]
    return w.pick(
        *choices, *[_parallel_atomics, _parallel_atomics, _total] * (w.scope.unit == "simt")
    )


def store(w, buffer, indices):
    """Assign to one element, or update it."""
    if w.may_stray and w.chance(0.4):
        source = w.source()
        place = strayed(w, [index(w, size) for size in source.shape], source.shape)
        witness = w.reserved(buffer.shape, source.type, buffer.is_tile)  # nothing overwrites it
        witness.is_written = True
        w.emit(f"{witness.at(*indices)} = {source.at(*place)}")
    symbol = "=" if is_float(buffer.type) else w.pick("=", "+=")
    w.emit(f"{buffer.at(*indices)} {symbol} {stored(w, buffer.type)}")


# Parallel loops


def enter_parallel(w, shape, extents=None):
    """Open a parallel loop over at most `shape`. Returns its counters."""
    counters = [w.name(letter) for letter in "ij"[-len(shape) :]]
    if extents is None:
        extents = [n if w.chance(0.8) else extent(w, n) for n in shape]
        if len(shape) > 1 and w.chance(0.3):  # ragged rows
            extents[-1] = stored_count(w, shape[-1])
    w.enter(f"for {', '.join(counters)} in T.Parallel({', '.join(map(str, extents))}):")
    for counter, n in zip(counters, shape, strict=True):
        w.declare(counter, "int32", n)
    return counters


def _iteration(w, target, statement):
    w.change(variables=(), target=target, store=statement)
    block(w, statement)


def _elementwise(w):
    target = written = w.destination()
    shape = target.shape if w.chance(0.7) else tiles.part_shape(w, target)
    if w.fancy(0.3):
        written = _chosen_by_a_branch(w, target)
    with w.scoped():
        indices = enter_parallel(w, shape)
        if w.chance(0.5):
            indices = [
                one_to_one(w, *axis) for axis in zip(indices, shape, target.shape, strict=True)
            ]
        indices = strayed(w, indices, target.shape)
        _iteration(w, target, partial(store, buffer=written, indices=indices))


def _chosen_by_a_branch(w, buffer):
    name = w.name("c")
    w.emit(f"{name} = {buffer.name}")
    with w.scoped(f"if {condition(w, 0)}:"):
        w.emit(f"{name} = {w.or_twin(buffer, condition(w, 0)).name}")
    return replace(buffer, name=name)


def _summand(w, name):
    """A value to add up in any order."""
    if not is_float(name):
        return f"T.{name}({stored(w, name)})"
    source = w.reserved(w.shape(), name, is_summed=True)
    element = source.at(*(index(w, size) for size in source.shape))
    return f"{element} + T.int8({stored(w, 'int32')})"


def _reduction(w):
    shape, name = w.shape(), w.type()
    axis = w.pick(None, *range(len(shape))) if len(shape) > 1 else None
    forms = ["{0} = T.max({0}, {1})", "{0} = T.min({0}, {1})"]
    forms += ["{0} += {1}"] * 3 * (name == "float32" or not is_float(name))
    form = w.pick(*forms, *["{0} ^= {1}"] * (not is_float(name)))
    target = w.reserved((1 if axis is None else shape[axis],), name, is_summed=True)
    target.is_written = True
    w.has_defined_zeros &= not is_float(name)
    with w.scoped():
        counters = enter_parallel(w, shape)
        element = target.at(0 if axis is None else counters[axis])
        _iteration(w, target, lambda w: w.emit(form.format(element, _summand(w, name))))
    w.readable.append(target)


def _total(w):
    """A variable that a parallel loop only adds to."""
    total, name = w.name("v"), w.integer_type()
    w.emit(f"{total} = T.alloc_var('{name}', init={w.pick(0, 5)})")
    with w.scoped():
        enter_parallel(w, w.shape())
        _iteration(w, None, lambda w: w.emit(f"{total} += {_summand(w, name)}"))
    w.unstored.append(w.declare(total, name))


def _atomic_target(w, shape):
    """A buffer that only atomics touch, and their kind. All cores share one in GM."""
    in_ub = w.chance(0.4)
    name = w.pick("int32", "int32", "uint32", "float32", *["int64", "uint64"] * (not in_ub))
    target = w.reserved(shape, name, is_tile=in_ub, is_shared=not in_ub, is_summed=True)
    target.is_written = True
    return target, tiles.atomic_kind(w, name)


def _atomic(w, target, kind):
    indices = strayed(w, [index(w, size) for size in target.shape], target.shape)
    w.emit(f"{kind}({target.at(*indices)}, {_summand(w, target.type)})")


def _parallel_atomics(w):
    target, kind = _atomic_target(w, w.shape())
    with w.scoped():
        enter_parallel(w, w.shape())
        _iteration(w, target, partial(_atomic, target=target, kind=kind))


# The code of one thread


def _threads(w, threads):
    """Each thread works on its own row of one buffer, perhaps before or after shared work."""
    order = w.pick("alone", "alone", "alone", "first", "last")
    if order == "last":
        block(w, _shared_work(w))
        w.emit("T.sync_threads()")
    target, t = w.buffer((threads, w.pick(1, 2, 4, 5))), w.name("t")
    target.is_written = True
    row = one_to_one(w, t, threads, threads)
    put = partial(_store_in_row, row=row)
    with w.scoped(variables=(), target=target, store=put):
        w.emit(f"{t} = T.get_thread_binding()")
        w.declare(t, "int32", threads)
        kinds = [_store_in_row, _copy_row, _copy_row, _fill_row, _reduce_row, _atomic_row]
        block(w, *(partial(w.pick(*kinds), row=row) for _ in range(w.pick(1, 1, 2))))
    if order == "first":
        w.emit("T.sync_threads()")
        block(w, _shared_work(w))


def _store_in_row(w, row):
    target = w.scope.target
    store(w, target, [row, *strayed(w, [index(w, target.shape[1])], target.shape[1:])])


def _row_slice(w, buffer, row, width):
    first = tiles.start(w, buffer.shape[1] - width)
    if buffer.is_tile:  # a slice of a tensor would be clipped
        (first,) = strayed(w, [first], buffer.shape[1:])
    return buffer.at(row, f"{first}:{first} + {width}")


def _other_row(w, row, width, name, is_tile):
    """A slice of a new buffer, in a row that depends on the thread."""
    rows = w.pick(w.scope.target.shape[0], 3)
    source = w.reserved((rows, width + w.pick(0, 0, 3)), name, is_tile, is_summed=True)
    return _row_slice(w, source, f"({row}) % {rows}" if rows == 3 else row, width)


def _copy_row(w, row):
    target = w.scope.target
    width = tiles.part_shape(w, target)[1]
    source = _other_row(w, row, width, w.pick(target.type, w.type()), w.chance(0.5))
    w.emit(f"T.copy({source}, {_row_slice(w, target, row, width)})")


def _fill_row(w, row):
    target = w.scope.target
    width = target.shape[1]
    where = w.pick(target.at(row, ":"), target.at(row, f"0:{tiles.length(w, width)}"))
    w.emit(f"T.fill({where}, {stored(w, target.type)})")


def _reduce_row(w, row):
    name, rows = w.type(), w.scope.target.shape[0]
    source = _other_row(w, row, w.pick(2, 3, 8), name, is_tile=True)
    target = w.reserved((rows, 2), name, is_summed=True)
    target.is_written = True
    operands = f"{source}, {_row_slice(w, target, row, 1)}"
    w.emit(f"T.reduce({operands}, '{tiles.reduction_kind(w, name)}', -1, {w.chance(0.6)})")


def _atomic_row(w, row):
    target, kind = _atomic_target(w, (w.pick(1, 3), w.pick(2, 4)))
    if w.chance(0.5):
        _atomic(w, target, kind)
        return
    source = _other_row(w, row, target.shape[1], target.type, w.chance(0.5))
    w.emit(f"{kind}({target.at(index(w, target.shape[0]), ':')}, {source})")
