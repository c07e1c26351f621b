"""Tries each configuration, and picks the fastest of those whose results agree."""

import sys
from collections.abc import Callable, Iterator, Sequence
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


@dataclass(frozen=True)
class Search:
    build: Callable[[Config], Kernel]
    call_of: Callable[[Kernel, Config], Call]
    agreement: Agreement | None = field(default_factory=Agreement)  # None compares nothing
    reference: Callable[..., Any] | None = None
    warmup: int = 3
    launches: int = 20
    progress: bool = True

    def best(self, configs: Sequence[Config]) -> TunedKernel:
        trials, calls, vote = [], {}, _Vote(self.agreement, self.reference)
        for number, config in enumerate(self._with_progress(configs, "Emulating")):
            trial, run = self._emulated(config)
            trials.append(trial)
            if run is not None:
                calls[number], results = run
                vote.add(number, calls[number], results)
        for number, reason in vote.losers().items():
            trials[number] = Trial(configs[number], "disagrees", reason)
            del calls[number]
        if vote.is_tied:
            remedy = "give a reference function, or `rtol` and `atol` if they differ by rounding"
            raise TuningError(
                f"the results differ, and none has a majority; {remedy}", Trials(trials)
            )
        on_device = [number for number, call in calls.items() if call.device is not None]
        for number in self._with_progress(on_device, "Timing"):
            trials[number] = self._measured(trials[number], calls[number])
        if (first := Trials(trials).ranked[0]).status != "ok":
            raise TuningError(f"no configuration works. The first:\n{first.reason}", Trials(trials))
        winner = next(number for number, trial in enumerate(trials) if trial is first)
        return TunedKernel(calls[winner].kernel, Trials(trials))

    def _emulated(self, config: Config) -> tuple[Trial, tuple[Call, Results] | None]:
        try:
            kernel = self.build(config)
        except Exception as error:  # a factory refuses a configuration in its own way
            return Trial(config, "does not compile", _described(error)), None
        call = self.call_of(kernel, config)
        try:
            results, profile = call.emulated()
        except (emulator.Fault, emulator.SourceError, TypeError, ValueError) as error:
            return Trial(config, "faults", _described(error)), None
        bound = profile.to_dict()["bound"]
        return Trial(config, time_us=profile.time_us, bound=bound), (call, results)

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


def _described(error: Exception) -> str:
    text = str(error)
    return text if text.startswith("error[") else f"{type(error).__name__}: {text}".rstrip(": ")


class _Vote:
    """Sorts runs into groups that agree. The reference's group wins, or else the largest."""

    def __init__(self, agreement: Agreement | None, reference: Callable[..., Any] | None) -> None:
        self._agreement, self._reference = agreement, reference
        self._groups: list[tuple[Results, list[int]]] = []

    def add(self, number: int, call: Call, results: Results) -> None:
        if self._agreement is None:
            return
        if self._reference is not None and not self._groups:
            self._groups.append((_expected(self._reference, call, results), []))
        for wanted, members in self._groups:
            if self._agreement.difference(results, wanted) is None:
                members.append(number)
                return
        self._groups.append((results, [number]))

    @property
    def _ranked(self) -> list[tuple[Results, list[int]]]:
        return self._groups if self._reference else sorted(self._groups, key=lambda g: -len(g[1]))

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
