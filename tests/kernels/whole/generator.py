"""The statements that a core runs outside regions, and so the whole program."""

from functools import partial

from tests.kernels.whole import regions, tiles
from tests.kernels.whole.control import block
from tests.kernels.whole.expressions import condition, index, literal, stored, strayed
from tests.kernels.whole.writer import Writer


def random_program(seed):
    w = Writer(seed)
    w.change(store=_store)
    if w.chance(0.06):
        _size_of_empty_tensor(w)
    mains = [regions.region] * 13 + [_scalar_loop] * 4 + [_stream] * 2
    main = w.pick(*mains, _dynamic_loop, tiles.transfer)
    others = [_store, _store, tiles.transfer, tiles.transfer, tiles.atomic_store, regions.region]
    others += [w.pick(tiles.fill, tiles.copy, tiles.reduce)]
    statements = [main, *(w.pick(*others) for _ in range(w.pick(0, 0, 0, 1)))]
    w.random.shuffle(statements)
    block(w, *statements)
    return w.program()


def _store(w):
    target = w.destination()
    regions.store(w, target, strayed(w, [index(w, size) for size in target.shape], target.shape))


def _scalar_loop(w):
    """A store for each element of a row."""
    target, k = w.buffer((w.pick(4, 8),)), w.name("k")
    target.is_written = True
    put = partial(regions.store, buffer=target, indices=strayed(w, [k], target.shape))
    with w.scoped(f"for {k} in range({target.shape[0]}):", store=put):
        w.declare(k, "int32", target.shape[0])
        block(w, put)


def _dynamic_loop(w):
    """A store for each element of a tensor of dynamic size, by the scalar unit or by threads."""
    size, k, threads = w.pick(0, 1, 3, 9), w.name("k"), w.pick(None, 4)
    target = w.reserved((w.size(size),), w.type(), is_tile=False)
    put = partial(regions.store, buffer=target, indices=strayed(w, [k], [size]))
    with regions.entered(w, threads) if threads else w.scoped():
        w.enter(f"for {k} in {'T.Parallel' if threads else 'range'}({target.shape[0]}):")
        w.declare(k, "int32", max(size, 1))
        w.declare(target.shape[0], "int32")
        w.change(store=put, target=target)
        block(w, put)


def _size_of_empty_tensor(w):
    """Beside an empty axis, a dynamic size may be as large as its type allows at no cost."""
    size = w.size(w.pick(0, 5, 2**31 - 1, 2**31 - 2))
    w.reserved((size, w.size(0)), "int8", is_tile=False, is_shared=True)
    w.unstored.append(w.declare(size, "int32"))


def _stream(w):
    """The usual kernel: load, compute and store each tile of a tensor of dynamic size."""
    shape, k, stages = w.shape(), w.name("k"), w.pick(1, 2, 3)
    rows = w.size(w.pick(0, 1, shape[0], 2 * shape[0] + 1, 4 * shape[0] - 1))
    is_split = w.chance(0.4)  # the cores take turns, and so may share the result
    tensors = [
        w.reserved((rows, *shape[1:]), w.type(), False, shared) for shared in (True, is_split)
    ]
    source, target = (tensor.at(f"{k} * {shape[0]}", *[0] * len(shape[1:])) for tensor in tensors)
    if w.fancy(0.5):
        source = source.replace(tensors[0].name, w.or_twin(tensors[0], f"{k} % 3 == 1").name, 1)
    x, y = w.name("y"), w.name("y")
    for name, tensor in zip((x, y), tensors, strict=True):
        w.emit(f"{name} = T.alloc_shared({shape}, '{tensor.type}')")
    count = f"T.ceildiv({rows}, {shape[0]})"
    loop = f"T.Persistent([{count}], {w.cores}, core" if is_split else f"T.Pipelined({count}"
    with w.scoped(f"for {k} in {loop}, num_stages={stages}):"):
        w.declare(k, "int32", 4)
        w.emit(f"T.copy({source}, {x}, pad_value={literal(w, tensors[0].type)})")
        with regions.entered(w, w.pick(None, None, 32)):
            counters = regions.enter_parallel(w, shape, shape)
            at = ", ".join(counters)
            w.unstored.append(w.declare(f"{x}[{at}]", tensors[0].type))
            w.emit(f"{y}[{at}] = {stored(w, tensors[1].type)}")
        if w.fancy(0.4):
            with w.scoped(f"if {condition(w, 0)}:"):
                w.emit("return")
        w.emit(f"T.copy({y}, {target})")
