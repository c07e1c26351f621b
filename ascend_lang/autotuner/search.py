"""Tries each configuration, and picks the fastest of those whose results agree."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ascend_lang import emulator
from ascend_lang.autotuner.agreement import Agreement
from ascend_lang.autotuner.runs import Call, Results
from ascend_lang.autotuner.trials import Config, Trial, Trials, TunedKernel, TuningError
from ascend_lang.device.errors import DeviceError
from ascend_lang.host.arrays import as_numpy, is_torch
from ascend_lang.runtime.kernel import Kernel

_BAR_WIDTH = 24
# Summed over the configurations. Up to these sizes, it is quick enough to emulate them all.
_SMALL_SEARCH_BYTES = 16 << 20  # of arguments
_SMALL_TRAFFIC_BYTES = 256 << 20  # to and from GM


@dataclass(frozen=True)
class Search:
    build: Callable[[Config], Kernel]
    call_of: Callable[[Kernel, Config], Call]
    agreement: Agreement | None = field(default_factory=Agreement)  # None compares nothing
    reference: Callable[..., Any] | None = None
    warmup: int = 3
    launches: int = 20
    progress: bool = True
    check_all: bool = False

    def best(self, configs: Sequence[Config]) -> TunedKernel:
        trials, calls, traffic = [], {}, {}
        for number, config in enumerate(self._with_progress(configs, "Compiling")):
            try:
                kernel = self.build(config)
            except Exception as error:  # a factory refuses a configuration in its own way
                trials.append(Trial(config, "does not compile", _described(error)))
                continue
            call = calls[number] = self.call_of(kernel, config)
            trials.append(Trial(config, "unchecked"))
            is_large = call.device is None and call.size * len(configs) > _SMALL_SEARCH_BYTES
            if is_large and (profile := call.estimated()):
                trials[number] = _timed(trials[number], profile)
                traffic[number] = profile.to_dict()["gm_bytes"]
        checks_all = self.check_all or sum(traffic.values()) <= _SMALL_TRAFFIC_BYTES
        vote = self._check(trials, calls, checks_all)
        for number, reason in vote.losers().items():
            trials[number] = Trial(configs[number], "disagrees", reason)
        if vote.is_tied:
            remedy = "give a reference function, or `rtol` and `atol` if they differ by rounding"
            raise TuningError(
                f"the results differ, and none has a majority; {remedy}", Trials(trials)
            )
        passed = [number for number, trial in enumerate(trials) if trial.status == "ok"]
        on_device = [number for number in passed if calls[number].device is not None]
        for number in self._with_progress(on_device, "Timing"):
            trials[number] = self._measured(trials[number], calls[number])
        if (first := Trials(trials).ranked[0]).status != "ok":
            raise TuningError(f"no configuration works. The first:\n{first.reason}", Trials(trials))
        winner = next(number for number, trial in enumerate(trials) if trial is first)
        return TunedKernel(calls[winner].kernel, Trials(trials))

    def _check(self, trials: list[Trial], calls: Mapping[int, Call], checks_all: bool) -> "_Vote":
        """Emulate until the fastest is known to be right, or else all. It updates `trials`.

        The second opinion is the median's. A neighbour might be fast through the same mistake.
        """
        vote = _Vote(self.agreement, self.reference)
        order = sorted(calls, key=lambda number: trials[number].time_us or 0)
        if self.reference is None and not checks_all:
            order = list(dict.fromkeys([*order[:1], *order[len(order) // 2 :][:1], *order]))
        for number in self._with_progress(sorted(calls) if checks_all else order, "Emulating"):
            trial = trials[number]
            best = min((trials[each].time_us or 0 for each in vote.settled), default=math.inf)
            if not checks_all and trial.time_us is not None and best <= trial.time_us:
                continue
            try:
                results, profile = calls[number].emulated()
            except (emulator.Fault, emulator.SourceError, TypeError, ValueError) as error:
                trials[number] = Trial(trial.config, "faults", _described(error))
                continue
            trial = _timed(trial, profile) if trial.time_us is None else trial
            trials[number] = replace(trial, status="ok")
            vote.add(number, calls[number], results)
        return vote

    def _measured(self, trial: Trial, call: Call) -> Trial:
        try:
            time_us = call.measured_us(self.warmup, self.launches)
        except DeviceError as error:
            return Trial(trial.config, "faults", _described(error))
        return replace(trial, time_us=time_us, measured=True)

    def _with_progress(self, items: Sequence[Any], label: str) -> Iterator[Any]:
        def show(done: int, end: str) -> None:
            bar = ("#" * (_BAR_WIDTH * done // len(items))).ljust(_BAR_WIDTH)
            if self.progress:
                print(
                    f"\r{label} [{bar}] {done}/{len(items)}", end=end, file=sys.stderr, flush=True
                )

        for done, item in enumerate(items):
            show(done, "")
            yield item
        if items:
            show(len(items), "\n")


def _timed(trial: Trial, profile: emulator.Profile) -> Trial:
    return replace(trial, time_us=profile.time_us, bound=profile.to_dict()["bound"])


def _described(error: Exception) -> str:
    text = str(error)
    return text if text.startswith("error[") else f"{type(error).__name__}: {text}".rstrip(": ")


class _Vote:
    """Sorts runs into groups that agree. The reference's group wins, or else the largest."""

    def __init__(self, agreement: Agreement | None, reference: Callable[..., Any] | None) -> None:
        self._agreement, self._reference = agreement, reference
        self._groups: list[tuple[Results, list[int]]] = []

    def add(self, number: int, call: Call, results: Results) -> None:
        if self._agreement and self._reference is not None and not self._groups:
            self._groups.append((_expected(self._reference, call, results), []))
        for wanted, members in self._groups:
            if not (self._agreement and self._agreement.difference(results, wanted)):
                members.append(number)
                return
        self._groups.append((results, [number]))

    @property
    def _ranked(self) -> list[tuple[Results, list[int]]]:
        return self._groups if self._reference else sorted(self._groups, key=lambda g: -len(g[1]))

    @property
    def settled(self) -> list[int]:
        """Runs that need no further opinion: the reference agrees, or all of two or more do."""
        members = self._groups[0][1] if self._groups else []
        if self._reference is not None or self._agreement is None:
            return members
        return members if len(self._groups) == 1 and len(members) > 1 else []

    @property
    def is_tied(self) -> bool:
        sizes = [len(members) for _, members in self._ranked[:2]]
        return self._reference is None and len(sizes) == 2 and sizes[0] == sizes[1]

    def losers(self) -> dict[int, str | None]:
        if self._agreement is None or not self._groups:
            return {}
        (wanted, _), *others = self._ranked
        return {
            number: self._agreement.difference(results, wanted)
            for results, members in others
            for number in members
        }


def _expected(reference: Callable[..., Any], call: Call, like: Results) -> Results:
    """What the reference returns, under the names of the kernel's results."""

    def own(value: Any) -> Any:  # the reference may work in place
        return value.clone() if is_torch(value) else np.copy(value) if np.ndim(value) else value

    def array(name: str, value: Any) -> Any:
        if not is_torch(value):
            return np.atleast_1d(value)
        value = value.detach().cpu()
        return np.atleast_1d(value.numpy() if value.element_size() == 8 else as_numpy(value, name))

    returned = reference(*map(own, call.args), **{k: own(v) for k, v in call.named.items()})
    values = returned if isinstance(returned, tuple | list) else [returned]
    if returned is None or len(values) != len(like):
        raise TypeError(f"the reference must return what the kernel writes: {', '.join(like)}")
    pairs = zip(like.items(), values, strict=True)
    return {name: (array(name, value), element) for (name, (_, element)), value in pairs}
