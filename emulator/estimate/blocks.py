"""Runs one block of each kind, or of as many kinds as there is time for."""

from collections import Counter
from dataclasses import replace
from typing import NoReturn

import numpy as np

from ascend_lang.emulator.estimate.cores import LOOP_EFFORT, BlindCore, Sampling, TooLong
from ascend_lang.emulator.estimate.cube import BlindBlockCore
from ascend_lang.emulator.estimate.followers import Followers
from ascend_lang.emulator.execution.cube.cores import Block
from ascend_lang.emulator.execution.cube.signals import Signals
from ascend_lang.emulator.execution.launch import Device, LaunchState
from ascend_lang.emulator.execution.scheduler import CoreScheduler, RunningCore
from ascend_lang.emulator.execution.simd.interpreter import interpret
from ascend_lang.emulator.fast.plans.cache import PlanCache
from ascend_lang.emulator.faults import Fault, quote
from ascend_lang.emulator.garbage import collector_paused
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Integers

_EFFORT = 2 * LOOP_EFFORT  # after which no further kind of block is run
_FEWEST_KINDS = 2  # the first block and the one least like it, of which one is usually the slowest


@collector_paused()
def run_without_data(launch: LaunchState, plans: PlanCache) -> None:
    """Give a launch its events and its counts. Raises `ValueError` if they depend on its data.

    The next block to run is the one least like any that has. One that never runs is taken to do
    what its nearest one did.
    """
    entry, (device,) = launch.entry, launch.devices
    if entry.polls or entry.auto_syncs:
        what = "flags in GM" if entry.polls else "automatic flags"
        _refuse(f"it uses {what}", entry.function.location)
    sampling, kinds = Sampling(device.blocks, plans), list[list[BlindCore]]()
    distances, nearest = np.full(device.blocks, np.inf), np.zeros(device.blocks, np.int64)
    while distances.any() and (sampling.effort < _EFFORT or len(kinds) < _FEWEST_KINDS):
        left = np.flatnonzero(distances)
        if kinds:  # of equals the last, since that is where idle blocks are
            left = np.roll(left, 1 + distances[left[::-1]].argmax())
        followers, cores = _run_kind(launch, sampling, left)
        if followers.blocks.tolist() == [device.blocks - 1]:  # it may be clipped, unlike the rest
            left, followers.distances = left[:1], followers.distances[:1]
        nearest[left[followers.distances < distances[left]]] = len(kinds)
        distances[left] = np.minimum(distances[left], followers.distances)
        kinds.append(cores)
        launch.is_sampled |= sampling.has_skipped
    launch.is_sampled |= sampling.threads_have_skipped or bool(distances.any())
    counts, barriers = Counter[str](), 0.0
    for number, cores in enumerate(kinds):
        blocks = np.flatnonzero(nearest == number).tolist()
        for core in cores:
            device.logs.append(core.log(blocks))
            counts.update({name: count * len(blocks) for name, count in core.counts.items()})
            barriers += core.barriers * len(blocks)
    launch.instructions.update({name: round(count) for name, count in counts.items()})
    launch.thread_barriers = round(barriers)


def _run_kind(
    launch: LaunchState, sampling: Sampling, blocks: Integers
) -> tuple[Followers, list[BlindCore]]:
    """Run the first of the blocks to its end."""
    while True:
        followers, sampling.has_skipped = Followers(blocks), False
        scheduler = _OneBlock(launch, sampling, followers)
        try:
            scheduler.run()
        except TooLong:
            pass
        except Fault as fault:
            if fault.code == "uninitialized":
                reason = (
                    "this line depends on the data of a tensor, or on a scalar that was not given"
                )
                _refuse(reason, fault.location or launch.entry.function.location)
            if not (sampling.has_skipped and fault.code in ("deadlock", "flag-misuse")):
                fault.core = followers.leader
                raise
            # The sample has cut through a pipeline, so that a wait has lost its flag.
            sampling.kept = {depth: 2 * trips for depth, trips in sampling.kept.items()}
            sampling.may_shorten = False
        else:
            return followers, scheduler.cores


class _OneBlock(CoreScheduler):
    """Runs the cores of the leader, on a device that has no others."""

    def __init__(self, whole: LaunchState, sampling: Sampling, followers: Followers) -> None:
        device = Device(whole.devices[0].arguments, 1, (), grid=(sampling.blocks, 1, 1))
        launch = replace(whole, devices=[device], instructions=Counter())
        shared = sampling, followers, launch, interpret, device
        self.cores = [BlindCore(*shared, (0,))]
        if launch.entry.uses_cube:
            block, signals = Block(launch.rules.target), Signals()
            slots = range(launch.shape.size)
            self.cores = [BlindBlockCore(*shared, 0, slot, block, signals) for slot in slots]
        super().__init__(launch, lambda device, blocks: self.cores[0])
        self._running = list(map(RunningCore, self.cores))
        self._started[device] = 1


def _refuse(reason: str, at: Location) -> NoReturn:
    lines = [f"the kernel's time cannot be estimated from sizes, as {reason}", *quote(at)]
    raise ValueError("\n".join([*lines, "  help: call `profile` on real inputs"])) from None
