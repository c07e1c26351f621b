# mypy: ignore-errors
"""The kernel of `all_reduce` and `reduce_scatter`.

Each member of a group owns some columns of a matrix. The others copy their share of those columns
into its window, and it folds them in group order. A core deals only with cores of its own index.
"""

import operator

import ascend_lang.language as T
from ascend_lang import compiler

READY, SENT, REDUCED = range(3)  # what a core tells its peers

COMBINE = {
    "sum": operator.add,
    "mean": operator.add,
    "max": T.max,
    "min": T.min,
    "prod": operator.mul,
}


@compiler.jit(out_idx=[-1], precision="exact")
def reduction_kernel(dtype, reduce_type, split, most_cores, scatter):
    """`Group` lists the members' devices, and this device is `Group[position]`.

    Slot k of its inbox is for the member that stands k + 1 places before it, round the group.
    With `scatter` an owner keeps its result, and otherwise it copies that to every member.
    `most_cores` is None for all that the part has.
    """
    size, (tile_rows, tile_cols) = split.members, split.tile
    rows, cols = 1 if split.flat else T.dynamic("rows"), T.dynamic("cols")
    part, bands = split.part(cols), T.ceildiv(rows, tile_rows)
    combine, wide = COMBINE[reduce_type], "float32" if "float" in dtype else dtype

    def width_of(owner):
        return T.min(cols - owner * part, part) if split.flat else part

    def grid_of(owner):
        columns = T.ceildiv(width_of(owner), tile_cols)
        return [columns] if split.flat else [bands, columns]

    def tiles_of(owner):
        columns = grid_of(owner)[-1]
        return columns if split.flat else T.int64(bands) * columns

    # Each core costs a round of signals, so use only as many as get two tiles to double-buffer.
    available = T.num_cores() if most_cores is None else T.min(T.num_cores(), most_cores)
    cores = T.int32(T.min(T.ceildiv(tiles_of(0), 2), available))

    def place_of(t, owner):
        """The rows of an owner's tile `t`, its columns in the owner's part, and in the matrix."""
        band, column = (0, t) if split.flat else t
        top, left = band * tile_rows, column * tile_cols
        width, start = T.min(tile_cols, width_of(owner) - left), owner * part + left
        return slice(top, top + tile_rows), slice(left, left + width), slice(start, start + width)

    @T.macro
    def send_parts(X, inbox, Group, me, core):
        # Each member starts with its neighbour, so that no owner hears from all at once.
        for turn in range(1, size):
            owner = (me + turn) % size
            if core < tiles_of(owner):
                device = Group[owner]
                T.wait(device, READY)
                theirs = T.remote(inbox, device)
                for t in T.Persistent(grid_of(owner), cores, core, group_size=1, num_stages=2):
                    down, inside, across = place_of(t, owner)
                    outgoing = T.alloc_shared(split.tile, dtype)
                    T.copy(X[down, across], outgoing)
                    T.copy(outgoing, theirs[turn - 1, down, inside])
                T.signal(device, SENT)

    @T.macro
    def fold(X, inbox, me, down, inside, across):
        total = T.alloc_shared(split.tile, wide)
        for member in T.Pipelined(size, num_stages=2):
            operand = T.alloc_shared(split.tile, dtype)
            if member == me:
                T.copy(X[down, across], operand)
            else:
                T.copy(inbox[(me + size - 1 - member) % size, down, inside], operand)
            if member == 0:
                T.copy(operand, total)
            else:
                for i, j in T.Parallel(*split.tile):
                    total[i, j] = combine(total[i, j], operand[i, j])
        if wide == dtype and reduce_type != "mean":
            return total
        result = T.alloc_shared(split.tile, dtype)
        for i, j in T.Parallel(*split.tile):
            result[i, j] = total[i, j] / size if reduce_type == "mean" else total[i, j]
        return result

    @T.macro
    def reduce_own_part(X, inbox, Y, Group, me, core):
        for turn in range(1, size):
            T.wait(Group[(me + size - turn) % size], SENT)
        for t in T.Persistent(grid_of(me), cores, core, group_size=1):
            down, inside, across = place_of(t, me)
            result = fold(X, inbox, me, down, inside, across)
            if scatter:
                T.copy(result, Y[down, inside])
            else:
                for turn in range(size):
                    T.copy(result, T.remote(Y, Group[(me + turn) % size])[down, across])

    @T.macro
    def tell_group(Group, me, step):
        for turn in range(1, size):
            T.signal(Group[(me + turn) % size], step)

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), dtype),
        Group: T.Tensor((size,), "int32"),
        position: T.int32,
        inbox: T.Window((max(size - 1, 1), rows, part), dtype),
        Y: T.Tensor((rows, part), dtype) if scatter else T.Window((rows, cols), dtype),
    ):
        with T.Kernel(cores) as core:
            me = position % size  # so that the compiler knows its range
            if core < tiles_of(me):
                tell_group(Group, me, READY)
            send_parts(X, inbox, Group, me, core)
            if core < tiles_of(me):
                reduce_own_part(X, inbox, Y, Group, me, core)
                if not scatter:
                    tell_group(Group, me, REDUCED)
            if not scatter:
                for turn in range(1, size):
                    owner = (me + turn) % size
                    if core < tiles_of(owner):
                        T.wait(Group[owner], REDUCED)

    return main
