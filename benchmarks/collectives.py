"""The emulator's CPU time and memory for each byte that a collective sends, on 2 to 64 devices.

    python -m benchmarks.collectives [--shard-kib 4096 | --message-kib 64] [--devices 2 4 8]

A message is what one device sends to one other in one step, so a shard holds one for each device.
By default shards are of one size, and messages shrink from 2 MiB to 64 KiB.
"""

import argparse
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import ascend_lang as al
from benchmarks.measure import cpu_seconds, verdict

_FLAT_WITHIN = 2
_MIB = 2**20
_FLOATS_PER_KIB = 256
_COLLECTIVES: dict[str, Callable[..., Any]] = {
    "all_reduce": lambda mesh, shards: al.collectives.all_reduce(mesh, shards, num_links=1),
    "reduce_scatter": lambda mesh, shards: al.collectives.reduce_scatter(
        mesh, shards, 0, num_links=1
    ),
}


class Case(NamedTuple):
    run: Callable[[], object]
    sent: int  # bytes, by all devices
    peak: int  # bytes allocated during the call, beyond its results


def checked_case(name: str, devices: int, length: int) -> Case:
    mesh, collective = al.Mesh(devices), _COLLECTIVES[name]
    shards = [np.arange(device, length + device, dtype="float32") % 61 for device in range(devices)]
    collective(mesh, [shard[:devices] for shard in shards])  # compiles
    before = mesh.bytes_sent.sum()
    tracemalloc.start()
    results = collective(mesh, shards)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    sent = int(mesh.bytes_sent.sum() - before)
    whole = results[-1] if name == "all_reduce" else np.concatenate(results)
    np.testing.assert_array_equal(whole, sum(shards))
    peak -= sum(result.nbytes for result in results)
    return Case(lambda: collective(mesh, shards), sent, peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--shard-kib", type=int, default=4096)
    size.add_argument("--message-kib", type=int, default=0)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--devices", type=int, nargs="+", default=[2, 4, 8, 16, 32, 64])
    options = parser.parse_args()

    for name in _COLLECTIVES:
        print(f"{name}\n devices  MiB sent  CPU s  peak MiB  ns/byte  bytes/byte")
        cases = [
            checked_case(name, n, (n * options.message_kib or options.shard_kib) * _FLOATS_PER_KIB)
            for n in options.devices
        ]
        # In turn, so that a busy machine slows every mesh alike.
        rounds = [[cpu_seconds(case.run) for case in cases] for _ in range(options.repeat)]
        least = np.min(rounds, axis=0)
        times, memories = [], []
        for devices, (_, sent, peak), seconds in zip(options.devices, cases, least, strict=True):
            times.append(seconds * 1e9 / sent)
            memories.append(peak / sent)
            print(
                f"{devices:8} {sent / _MIB:9.2f} {seconds:6.2f} {peak / _MIB:9.1f} "
                f"{times[-1]:8.1f} {memories[-1]:11.2f}",
                flush=True,
            )
        for what, values in (("time", times), ("memory", memories)):
            spread = max(values) / min(values)
            print(f" {what} per byte varies {spread:.2f}x: {verdict(spread, _FLAT_WITHIN)}")


if __name__ == "__main__":
    main()
