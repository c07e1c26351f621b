"""Carries the messages of one launch between devices, in this process or in others."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.checks.coherence_reports import FLUSH_THE_FLAG, MISSING_FLUSH
from ascend_lang.emulator.execution.gm_caches import Line
from ascend_lang.emulator.execution.launch import LaunchState
from ascend_lang.emulator.execution.scheduler import CoreFactory, CoreScheduler
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.mesh import addresses
from ascend_lang.emulator.mesh.receiver import Message, Receiver, Signal, WindowStore


class Processes:
    """The processes that share a mesh. Each runs an equal, consecutive share of its devices.

    Here there is only one. `mpi.Ranks` has several.
    """

    index, count = 0, 1

    def exchange(self, topic: str, items: Sequence[Any]) -> list[Any]:
        """Give each process its item, and get one from each. All must name the same topic."""
        return list(items)

    def gather(self, topic: str, item: Any) -> list[Any]:
        """Every process's item."""
        return self.exchange(topic, [item] * self.count)


class _Round(NamedTuple):
    mail: list[tuple[int, Message]]  # each with the device that it is for
    any_mail: bool  # for any process
    failure: Exception | None


class Fabric:
    def __init__(
        self, launch: LaunchState, processes: Processes, receivers: Mapping[int, Receiver]
    ) -> None:
        self.launch, self.receivers = launch, receivers
        self._processes, self._devices = processes, len(launch.devices)
        self.bytes_sent = np.zeros((self._devices, self._devices), np.int64)
        first = receivers[min(receivers)].memory
        self._shapes = {addresses.FLAGS: first.flags, **dict(enumerate(first.windows))}
        self._mapped: dict[tuple[int, int], Buffer] = {}
        self._mail: list[list[tuple[int, Message]]] = [[] for _ in range(processes.count)]
        # By core id and line, the signals that wait for a flush, each with the device it is for.
        self.unsent: dict[int, dict[Line, list[tuple[int, Signal]]]] = {}

    def mapped(self, viewer: int, device: int, window: int) -> Buffer | None:
        """A device's window, or its flags, as the device `viewer` addresses it."""
        if not 0 <= device < self._devices or window not in self._shapes:
            return None
        if device == viewer and window != addresses.FLAGS:
            return self.receivers[device].memory.windows[window]
        if (device, window) not in self._mapped:
            like = self._shapes[window]
            memory = addresses.Mapped(like.name, device, window, like.size)
            self._mapped[device, window] = like._replace(allocation=memory)
        return self._mapped[device, window]

    def send(self, source: int, target: int, message: Message) -> None:
        if source != target:
            self.bytes_sent[source, target] += message.size
        if target in self.receivers:
            self.receivers[target].receive(message)
            return
        if isinstance(message, WindowStore):  # its rows are a view of the UB, which will change
            message = message._replace(rows=message.rows.copy())
        self._mail[target // len(self.receivers)].append((target, message))

    def unsent_signal(self, device: int, signal: Signal) -> Fault:
        flags, sender = self._shapes[addresses.FLAGS], self.launch.core_name(signal.core_id)
        reason = f"{sender} signals device {device} with a cached store that stays in its cache"
        fault = Fault(MISSING_FLUSH, reason, location=signal.task.location, remedy=FLUSH_THE_FLAG)
        fault.device, fault.core = self.launch.device_and_block(signal.core_id)
        return flags.pinpoint(fault, signal.address)

    def run(self, make_core: CoreFactory) -> None:
        """Run this process's devices to the end. Every process raises the same error, or none.

        The processes take turns together: each runs until it is stuck, and then all trade their
        mail. So a message never overtakes its cause, and a round with no mail shows a deadlock.
        """
        scheduler = CoreScheduler(self.launch, make_core)
        rounds: list[_Round] = []
        while True:
            ended, failure = False, None
            try:
                for target, message in (letter for each in rounds for letter in each.mail):
                    self.receivers[target].receive(message)
                ended = scheduler.advance()
            except Exception as error:  # raised below, once the other processes know of it
                failure = error
            mail, self._mail = self._mail, [[] for _ in self._mail]
            outgoing = [_Round(letters, any(mail), failure) for letters in mail]
            rounds = self._processes.exchange("running a kernel", outgoing)
            _raise_first(each.failure for each in rounds)
            if not any(each.any_mail for each in rounds):
                break
        unsent = (each[0] for lines in self.unsent.values() for each in lines.values())
        self.agree_on(next((self.unsent_signal(*each) for each in unsent), None))
        self.agree_on(None if ended else scheduler.deadlock())
        late = (fault for each in self.receivers.values() for fault in each.late_copies())
        ignore = self.launch.rules.ignore
        self.agree_on(next((f for f in late if not ignore.covers(f.code, f.location)), None))

    def agree_on(self, error: Exception | None) -> None:
        """Raise the first error that any process has found."""
        _raise_first(self._processes.gather("checking a launch", error))


def _raise_first(errors: Iterable[Exception | None]) -> None:
    for error in filter(None, errors):
        raise error
