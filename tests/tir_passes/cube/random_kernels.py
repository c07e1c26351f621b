"""Random kernels in which the cube core and the vector cores hand tiles to and fro.

A program is a list of steps. `kernel_of` compiles it, and `meaning` runs it in numpy.
"""

import random

import numpy as np

import ascend_lang as al
import ascend_lang.language as T

SIDE, LAYERS, TILES = 32, 4, 2
# Each step: what it reads, and what it writes. "G" is a layer of a tensor that is read and written.
STEPS = {
    "load": ("X", "l1"),
    "reload": ("G", "l1"),
    "multiply": ("l1", "sum"),
    "add product": ("l1", "sum"),
    "hand over": ("sum", "ub"),
    "compute": ("ub", "ub"),
    "accumulate": ("ub", "ub"),
    "hand back": ("ub", "l1"),
    "store sum": ("sum", "G"),
    "store": ("ub", "G"),
    "fetch": ("G", "ub"),
}
ROUND_TRIP = ["load", "multiply", "hand over", "compute", "hand back", "multiply", "hand over"]


def program(seed):
    pick = random.Random(seed)

    def step(kind):
        return kind, pick.randrange(TILES), pick.randrange(TILES), pick.randrange(LAYERS)

    def round_trip():
        """Each step reads what the one before wrote, so that the loop around can be skewed."""
        kinds = ROUND_TRIP[pick.choice([0, 0, 3]) :] + pick.choice([[], ROUND_TRIP[3:]])
        tiles = [pick.randrange(TILES) for _ in range(len(kinds) + 1)]
        steps = [(kind, tiles[k], tiles[k + 1], k) for k, kind in enumerate(kinds)]
        return [*steps, (pick.choice(["store", "accumulate"]), tiles[-1], 0, 0)]

    def block(depth):
        steps = []
        for _ in range(pick.randint(1, 4)):
            chance = pick.random() if depth < 2 else 1
            if chance < 0.4:
                body = round_trip() if pick.random() < 0.5 else block(depth + 1)
                steps.append(("loop", pick.choice([None, 0, 1, 2, 5]), pick.randint(1, 3), body))
            elif chance < 0.5:
                steps.append(("if", pick.randrange(2), block(depth + 1), block(depth + 1)))
            else:
                steps.append(step(pick.choice(list(STEPS))))
        return steps

    start = [(kind, k, k, 0) for kind in ("load", "multiply", "hand over") for k in range(TILES)]
    ends = pick.sample([(kind, k) for kind in ("store sum", "store") for k in range(TILES)], 2)
    return [*start, *block(0), *((kind, k, 0, layer) for layer, (kind, k) in enumerate(ends))]


@T.macro
def _run(steps, tiles, X, G, trips, at):
    for kind, first, second, last in steps:
        if kind == "loop":
            for i in T.Pipelined(trips if first is None else first, num_stages=second):
                _run(last, tiles, X, G, trips, at + i)
        elif kind == "if":
            if (at + trips) % 2 == first:
                _run(second, tiles, X, G, trips, at)
            else:
                _run(last, tiles, X, G, trips, at)
        else:
            layer, (source, target) = (at + last) % LAYERS, STEPS[kind]
            x = X[layer] if source == "X" else G[layer] if source == "G" else tiles[source][first]
            y = G[layer] if target == "G" else tiles[target][second]
            if target == "sum":
                T.gemm(x, tiles["fixed"], y, clear_accum=kind == "multiply")
            elif source == target:
                for i, j in T.Parallel(SIDE // 2, SIDE):
                    y[i, j] = T.min(x[i, j], 2) + (y[i, j] if kind == "accumulate" else 1)
            elif "ub" in (source, target):
                T.dual_copy(x, y)
            else:
                T.copy(x, y)


def kernel_of(steps):
    Layers = T.Tensor((LAYERS, SIDE, SIDE), "float32")

    @T.prim_func
    def main(X: Layers, P: T.Tensor((SIDE, SIDE), "float32"), G: Layers, trips: T.int32):
        with T.Kernel(1):
            tiles = {
                "l1": [T.alloc_l1((SIDE, SIDE), "float32") for _ in range(TILES)],
                "sum": [T.alloc_l0c((SIDE, SIDE)) for _ in range(TILES)],
                "ub": [T.alloc_shared((SIDE // 2, SIDE), "float32") for _ in range(TILES)],
                "fixed": T.alloc_l1((SIDE, SIDE), "float32"),
            }
            T.copy(P, tiles["fixed"])
            _run(steps, tiles, X, G, trips, 0)

    return al.compile(main)


def meaning(steps, x, p, g, trips, at=0, tiles=None):
    tiles = {} if tiles is None else tiles
    for kind, first, second, last in steps:
        if kind == "loop":
            for i in range(trips if first is None else first):
                meaning(last, x, p, g, trips, at + i, tiles)
        elif kind == "if":
            meaning(second if (at + trips) % 2 == first else last, x, p, g, trips, at, tiles)
        else:
            layer, (source, target) = (at + last) % LAYERS, STEPS[kind]
            value = (
                {"X": x, "G": g}[source][layer] if source in "XG" else tiles[source, first]
            ).copy()
            if target == "sum":
                value = value @ p + (0 if kind == "multiply" else tiles[target, second])
            elif source == target:
                value = np.minimum(value, 2) + (
                    tiles[target, second] if kind == "accumulate" else 1
                )
            if target == "G":
                g[layer] = value
            else:
                tiles[target, second] = value


def arguments(seed):
    """P permutes columns, so values stay small."""
    rng = np.random.default_rng(seed)
    x, g = rng.integers(-9, 10, (2, LAYERS, SIDE, SIDE)).astype("float32")
    return x, np.eye(SIDE, dtype="float32")[rng.permutation(SIDE)], g
