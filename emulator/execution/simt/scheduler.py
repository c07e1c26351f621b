"""Decides which threads run next: divergence, barriers, and warps that wait for each other.

By default all the warps that are at the same basic block run it together, which is fastest. A
warp that repeats a polling loop stands aside until no other can run. Under a seeded schedule,
random sets of warps take turns of random length.
"""

import functools
import operator
from dataclasses import dataclass

import numpy as np

from ascend_lang.emulator.execution.simt.block import ThreadBlock
from ascend_lang.emulator.execution.simt.flow_graph import Branch, Exit, FlowGraph, Goto
from ascend_lang.emulator.execution.simt.lanes import NotEmulated, Threads, Value, among, same
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.source import unsupported
from ascend_lang.emulator.values import Array, join
from ascend_lang.hardware.programming_model import WARP_THREADS

LONGEST_TURN = 24  # basic blocks


@dataclass
class TaintedBranch:
    """A branch whose condition is undefined in some threads.

    Those run both sides, and what they write there is undefined, until they reach `join`.
    """

    branch: int
    join: int
    taint: Array


class WarpScheduler:
    def __init__(self, graph: FlowGraph, block: ThreadBlock) -> None:
        self.blocks = graph.blocks
        self.block = block
        self.everyone = np.ones(block.threads, np.bool_)
        self.ready: dict[int, Threads] = {}  # by basic block
        self.at_barrier: dict[int, Threads] = {}  # by the basic block that ends in the barrier
        self.polling: Threads | None = None  # whole warps that stand aside
        self.turn: Threads | None = None  # the warps that a seeded schedule lets run
        self.turn_left = 0
        self.tainted_branches: list[TaintedBranch] = []
        self.last_round: tuple[int, list[Value], dict[int, Threads]] | None = None
        self.barriers = 0  # over all the cores

    def run(self) -> None:
        try:
            self._send(0, None)
            while self.ready or self.at_barrier:
                chosen = self._choose()
                if chosen is None:
                    self._unblock()
                else:
                    self._run_from(*chosen)
        except NotEmulated as error:
            raise unsupported(str(error), self.block.location) from None
        self.block.log.close()

    def _run_from(self, number: int, threads: Threads | None) -> None:
        """Run one basic block, and those that follow it while the same threads can go on."""
        block, blocks, step_limit = self.block, self.blocks, self.block.host.rules.step_limit
        block.active = threads
        block.waiting_at = [*self.ready, *(barrier + 1 for barrier in self.at_barrier)]
        # Give way on reaching a block where other threads are ready, so that they run it together.
        stop_at = 0 if block.random else min(self.ready, default=len(blocks))
        following: int | None = number
        while following is not None:
            number, code = following, blocks[following]
            if self.tainted_branches:
                self._update_control_taint(number)
            for statement, block.location in code.statements:
                statement(block)
            block.location = code.location or block.location
            block.steps += 1
            if block.steps % 4096 == 0:
                block.host.launch.progress.update()
            if block.steps > step_limit:
                reason = f"a SIMT function is still running after {step_limit} steps"
                block.report(Fault("step-limit", reason, remedy="make sure that this loop ends"))
            following = self._leave(number, code.exit)
            if block.task.meter:
                block.task.meter.basic_block(code.instructions, threads)
            if following is not None and following >= stop_at:
                self._send(following, threads)
                return

    def _leave(self, number: int, exit_: Exit | None) -> int | None:
        """The next basic block, if all the running threads go straight on to it."""
        threads = self.block.active
        if type(exit_) is Branch:
            return self._branch(number, exit_)
        if type(exit_) is Goto:
            if not exit_.polls:
                return exit_.target.block
            self.polling = _union(self.polling, self._whole_warps(threads))
            self._send(exit_.target.block, threads)
        elif exit_ is not None:
            taint = self.block.control_taint
            self.block.require_defined(taint, "decides whether a barrier is reached")
            arrived = self.everyone if threads is None else threads
            self.at_barrier[number] = _union(self.at_barrier.get(number), arrived)
        return None

    def _branch(self, number: int, branch: Branch) -> int | None:
        block = self.block
        condition = branch.condition(block)
        threads = self.everyone if block.active is None else block.active
        both_ways = None
        if condition.taint is not None:
            if branch.join is None or not block.task.has_data:
                block.require_defined(condition.taint, "decides how often a loop runs")
            elif np.count_nonzero(taint := among(condition.taint, threads)):
                self.tainted_branches.append(TaintedBranch(number, branch.join.block, taint))
                both_ways = taint != 0
        if both_ways is None and condition.data.ndim == 0:
            return (branch.if_true if condition.data else branch.if_false).block
        taken = threads & condition.data
        rest = threads ^ taken
        if both_ways is not None:
            taken, rest = taken | both_ways, rest | both_ways
        if not np.count_nonzero(rest):
            return branch.if_true.block
        if not np.count_nonzero(taken):
            return branch.if_false.block
        self._send(branch.if_true.block, taken)
        self._send(branch.if_false.block, rest)
        return None

    def _update_control_taint(self, number: int) -> None:
        """Taint the threads that are inside a tainted branch, and forget those that have left."""
        threads, control_taint = self.block.active, None
        for entry in self.tainted_branches:
            if entry.branch < number < entry.join:
                control_taint = join(control_taint, entry.taint)
            else:
                entry.taint = entry.taint * (False if threads is None else ~threads)
        self.tainted_branches = [b for b in self.tainted_branches if np.count_nonzero(b.taint)]
        self.block.control_taint = control_taint

    def _send(self, number: int, threads: Threads | None) -> None:
        """Make threads ready to run a basic block."""
        arriving = self.everyone if threads is None else threads
        self.ready[number] = _union(self.ready.get(number), arriving)

    def _choose(self) -> tuple[int, Threads | None] | None:
        """The lowest basic block that threads can run, and those threads."""
        held = self.polling
        for threads in self.at_barrier.values():
            held = _union(held, self._whole_warps(threads))
        allowed = None if held is None else ~held
        if self.block.random:
            allowed = self._take_turns(allowed, self.block.random)
        for number in sorted(self.ready):
            waiting = self.ready[number]
            threads = among(waiting, allowed)
            count = np.count_nonzero(threads)
            if count:
                left = None if allowed is None else waiting ^ threads
                if left is not None and np.count_nonzero(left):
                    self.ready[number] = left
                else:
                    del self.ready[number]
                return number, None if count == threads.size else threads
        return None

    def _take_turns(self, allowed: Threads | None, random: "np.random.Generator") -> Threads | None:
        if not self.ready:
            return allowed
        runnable = among(_union(*self.ready.values()), allowed)
        self.turn_left -= 1
        if self.turn_left <= 0 or not np.count_nonzero(among(runnable, self.turn)):
            warps = self._by_warp(runnable).reshape(-1, self.block.warps).any(axis=0)
            if not warps.any():
                return allowed
            chosen = random.random(self.block.warps) < random.random()
            chosen[random.choice(np.flatnonzero(warps))] = True
            self.turn = np.repeat(chosen, WARP_THREADS)[: self.block.threads]
            self.turn_left = int(random.integers(1, LONGEST_TURN))
            if self.polling is not None and random.random() < 0.25:
                self.polling = None  # let a waiting warp look again before the others are done
        return among(self.turn, allowed)

    def _unblock(self) -> None:
        """No thread can run: open a barrier, or let the polling warps look again."""
        block = self.block
        for number, threads in self.at_barrier.items():
            complete = np.all(threads, axis=-1, keepdims=True)
            if not complete.any():
                continue
            self.at_barrier[number] = threads & ~complete
            if not self.at_barrier[number].any():
                del self.at_barrier[number]
            block.log.barrier(None if complete.all() else complete)
            if block.task.meter:
                block.task.meter.barrier(complete)
            self.barriers += int(np.broadcast_to(complete, (block.cores, 1)).sum())
            self._send(number + 1, threads & complete)
            return
        if self.polling is None or not self.ready or self._round_changed_nothing():
            self._deadlock()
        self.polling = None

    def _round_changed_nothing(self) -> bool:
        """Whether memory, variables and positions are as they were after the previous round."""
        block, before = self.block, self.last_round
        self.last_round = (block.writes, list(block.variables), dict(self.ready))
        if before is None or before[0] != block.writes or before[2].keys() != self.ready.keys():
            return False
        unmoved = all(np.all(before[2][number] == now) for number, now in self.ready.items())
        return unmoved and all(map(same, before[1], block.variables))

    def _deadlock(self) -> None:
        block, blocks = self.block, self.blocks
        if self.polling is not None and self.ready:
            if block.log.polls_shared_memory and block.host.device.blocks > 1:
                raise NotEmulated("a SIMT function that waits for another core")
            number = min(self.ready)
            threads = self.ready[number]
            reason = "threads wait in a loop for a change to memory that no other warp will make"
            remedy = (
                "check how many threads each barrier counts; "
                "a thread cannot wait for another thread of its own warp"
            )
        else:
            number = min(self.at_barrier)
            threads = self.at_barrier[number]
            core = block.first(threads)[0]
            arrived = block.spread(threads)[core]
            reason = (
                f"only {arrived.sum()} of {block.threads} threads reach this barrier; "
                f"thread {arrived.argmin()} never does"
            )
            remedy = "call asc_syncthreads() where every thread of the block passes, equally often"
        fault = Fault("deadlock", reason, location=blocks[number].location, remedy=remedy)
        block.report(fault, *block.first(threads))

    def _by_warp(self, threads: Threads) -> Threads:
        return np.logical_or.reduceat(threads, self.block.index[::WARP_THREADS], axis=-1)

    def _whole_warps(self, threads: Threads | None) -> Threads:
        if threads is None or threads is self.everyone:
            return self.everyone
        return np.repeat(self._by_warp(threads), WARP_THREADS, axis=-1)[..., : self.block.threads]


def _union(*sets: Threads | None) -> Threads:
    """The threads in any of these sets. Here None is the empty set; at least one is not."""
    return functools.reduce(operator.or_, [threads for threads in sets if threads is not None])
