"""What `test_mpi.py` starts on each rank."""

import importlib
import os
import sys
import time

import numpy as np

import ascend_lang as al

RANKS = 4


def run_all(mesh):
    rng, mine = np.random.default_rng(0), list(mesh.local_devices)
    shards = list(rng.standard_normal((RANKS, 50_000), "float32")[mine])
    state = [list(rng.random((RANKS, 8, cols), "float32")[mine]) for cols in (128, 32, 32)]
    return [
        al.collectives.all_reduce(mesh, shards),
        al.collectives.reduce_scatter(mesh, shards, 0),
        al.collectives.reduce_to_root(mesh, *state, (1, 0))[0],
    ]


def main(scenario, folder):
    rank = int(os.environ["PMI_RANK"])
    is_late = scenario in ("absent", "idle")
    if scenario == "idle":
        importlib.import_module("mpi4py.MPI")
    if is_late and rank == 1:
        time.sleep(60)
        return
    if scenario == "agree":
        mesh = al.Mesh((2, 2), engine="mpi")
        results = [result for (result,) in run_all(mesh) if result is not None]
        np.savez(f"{folder}/{rank}.npz", *results, sent=mesh.bytes_sent)
        return
    mesh = al.Mesh(2, engine="mpi", timeout=3 if is_late else 60)
    if scenario == "raises" and rank == 1:
        raise KeyError("the user's own mistake")
    if scenario == "exits" and rank == 1:
        return
    al.collectives.all_reduce(mesh, [np.ones(4 + rank * (scenario == "unequal"), "float32")])


if __name__ == "__main__":
    main(*sys.argv[1:])
