"""`al.autotune`, as a function and as tilelang's decorator."""

import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from ascend_lang.autotuner.agreement import Agreement
from ascend_lang.autotuner.runs import Call
from ascend_lang.autotuner.search import Search
from ascend_lang.autotuner.trials import Config, TunedKernel
from ascend_lang.compiler import compile
from ascend_lang.host.arrays import is_torch
from ascend_lang.runtime.cache.memo import Settings
from ascend_lang.runtime.eager import EagerKernel
from ascend_lang.runtime.kernel import Kernel, internals
from ascend_lang.runtime.samples import random_inputs, random_tensor

MOST_CONFIGS = 10_000
# These say how tilelang saves time or makes inputs, or would let wrong elements through.
_IGNORED = frozenset({
    "cache_input_tensors", "early_stop", "early_stop_factor", "max_mismatched_ratio",
    "supply_type", "timeout",
})  # fmt: skip

Configs = Iterable[Config] | Mapping[str, Iterable[Any]] | Callable[..., Any]

_inputs: ContextVar[Sequence[Any] | None] = ContextVar("autotune_inputs", default=None)


def autotune(
    factory: Callable[..., Any] | None = None,
    configs: Configs | None = None,
    *args: Any,
    reference: Callable[..., Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    progress: bool = True,
    check_all: bool = False,
    **named: Any,
) -> Any:
    """The fastest `factory(**config)` on these arguments, with its `.config` and `.trials`.

    `configs` is a list of dicts, or a dict of lists for every combination. One that does not
    compile, faults, or disagrees with `reference` or else with most others is skipped. Times are
    measured if the arguments are on an NPU, and otherwise estimated. Without arguments the inputs
    are random, and dynamic sizes go by name. In a large search, those that are slower than the
    winner are only estimated, unless `check_all` is set.

    Without a `factory` it decorates an `@al.jit` function, whose calls then tune it.
    """
    if configs is None:
        raise TypeError("autotune needs `configs`, such as `{'tile': [1, 2, 4]}`")
    search = functools.partial(
        Search,
        agreement=Agreement(rtol, atol),
        reference=reference,
        progress=progress,
        check_all=check_all,
    )
    if factory is None:
        return _decorator(search, configs, **{k: v for k, v in named.items() if k not in _IGNORED})
    if not callable(factory) or isinstance(factory, Kernel):
        raise TypeError(f"autotune takes a function that makes a kernel, got {factory!r}")
    if isinstance(factory, EagerKernel):
        return search(*_eager(factory, args, named)).best(_listed(configs))
    call_of = _caller(args, named)
    return search(lambda config: _kernel(factory(**config)), call_of).best(_listed(configs))


@contextlib.contextmanager
def set_autotune_inputs(*args: Any) -> Iterator[None]:
    """Inside this, a function under `@al.autotune` is tuned on these arguments of its kernel."""
    is_listed = len(args) == 1 and isinstance(args[0], list | tuple)
    token = _inputs.set(args[0] if is_listed else args)
    try:
        yield
    finally:
        _inputs.reset(token)


def _listed(configs: Any) -> list[Config]:
    configs = configs() if callable(configs) else configs
    if isinstance(configs, Mapping):
        choices = [
            v if isinstance(v, Iterable) and not isinstance(v, str) else [v]
            for v in configs.values()
        ]
        keys = list(configs)
        configs = (dict(zip(keys, each, strict=True)) for each in itertools.product(*choices))
    found = (
        list(itertools.islice(configs, MOST_CONFIGS + 1)) if isinstance(configs, Iterable) else []
    )
    if not found or not all(isinstance(config, Mapping) for config in found):
        raise ValueError("`configs` must be a list of dicts or a dict of lists, and not be empty")
    if len(found) > MOST_CONFIGS:
        raise ValueError(f"autotune takes at most {MOST_CONFIGS:,} configurations")
    return [dict(config) for config in found]


def _kernel(made: Any) -> Kernel:
    return made if isinstance(made, Kernel) else compile(made)


def _caller(args: Sequence[Any], named: Mapping[str, Any]) -> Callable[[Kernel, Config], Call]:
    """Without `args`, the tensors that `named` lacks are random, and it may hold dynamic sizes."""
    draw = functools.cache(random_tensor)  # configurations mostly take the same tensors

    def call_of(kernel: Kernel, _config: Config) -> Call:
        if args:
            return Call(kernel, args, named)
        signature = internals(kernel)[0]
        sizes = {size.value for size in signature.dynamic_sizes} - signature.by_name.keys()
        given = {name: value for name, value in named.items() if name not in sizes}
        inputs = random_inputs(
            signature, given, {k: named[k] for k in sizes & named.keys()}, draw=draw
        )
        in_order = [inputs.pop(param.name) for param in signature.positional]
        return Call(kernel, in_order, inputs)

    return call_of


def _eager(
    function: EagerKernel, args: Sequence[Any], named: Mapping[str, Any]
) -> tuple[Callable[[Config], Kernel], Callable[[Kernel, Config], Call]]:
    """How to build and call a function that takes its tensors and its settings together."""
    return (
        lambda config: function.compile(*args, **named, **config),
        lambda _kernel, config: Call(*function.bound(args, {**named, **config})),
    )


def _decorator(
    search: Callable[..., Search],
    configs: Configs,
    /,
    warmup: int = Search.warmup,
    rep: int = Search.launches,
    ref_prog: Callable[..., Any] | None = None,
    skip_check: bool = False,
    do_not_specialize: Collection[str] | None = None,
    **unknown: Any,
) -> Callable[[Callable[..., Any]], "_Tuned"]:
    for name in unknown:
        remedy = "give inputs with `set_autotune_inputs`, and the expected results with `ref_prog`"
        raise TypeError(f"@al.autotune has no option `{name}`; {remedy}")
    options: dict[str, Any] = {"warmup": warmup, "launches": max(rep, 1)}
    options |= {"reference": ref_prog} if ref_prog else {}
    options |= {"agreement": None} if skip_check else {}
    configured = functools.partial(search, **options)
    return lambda function: _Tuned(function, configs, configured, do_not_specialize or ())


class _Tuned:
    """An `@al.jit` function that fills in the settings which a call leaves out."""

    def __init__(
        self,
        function: Callable[..., Any],
        configs: Configs,
        search: Callable[..., Search],
        shared: Collection[str],
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._search, self._shared = function, search, shared
        self._configs = configs if callable(configs) else _listed(configs)
        self._found: dict[Hashable, TunedKernel] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        kernel = self.compile(*args, **kwargs)
        if not isinstance(self._function, EagerKernel):
            return kernel
        config = kernel.config if isinstance(kernel, TunedKernel) else {}
        return self._function(*args, **kwargs, **config)

    def compile(self, *args: Any, **kwargs: Any) -> Kernel:
        """The best kernel for these arguments. Each choice of them is tuned once."""
        function, inputs = self._function, _inputs.get()
        passed = dict(zip(inspect.signature(function).parameters, args, strict=False), **kwargs)
        if isinstance(function, EagerKernel):
            build, call_of = _eager(function, args, kwargs)
            key = self._key(passed, function.run_time_names)
        else:
            build = lambda config: _kernel(function(*args, **kwargs, **config))  # noqa: E731
            call_of, key = _caller(inputs or (), {}), self._key(passed, ())
        if (known := self._found.get(key)) is not None:
            kernel = build(known.config)
            if kernel.source == known.source:
                return known
            if self._shared:
                return TunedKernel(kernel, known.trials)
        listed = self._configs(*args, **kwargs) if callable(self._configs) else self._configs
        open_ones = [{k: v for k, v in each.items() if k not in passed} for each in _listed(listed)]
        if not any(open_ones):
            return build({})
        distinct = {Settings(function, config).key: config for config in open_ones}
        self._found[key] = self._search(build, call_of).best(list(distinct.values()))
        return self._found[key]

    def _key(self, passed: Mapping[str, Any], run_time: Collection[str]) -> Hashable:
        """Of a run-time argument only a tensor's shape and type count."""

        def form(value: Any) -> Any:
            is_tensor = is_torch(value) or isinstance(value, np.ndarray)
            return (tuple(value.shape), str(value.dtype)) if is_tensor else None

        own = {k: form(v) if k in run_time else v for k, v in passed.items()}
        return Settings(self._function, {k: own[k] for k in own if k not in self._shared}).key
