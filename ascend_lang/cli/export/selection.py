"""The kernels that the words of the command name."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any, NamedTuple

from ascend_lang.cli.errors import UsageError, UserError, arguments_checked
from ascend_lang.cli.python_kernels import as_kernel, called, defined_in
from ascend_lang.cli.request import Request, literal
from ascend_lang.hardware.target import Target
from ascend_lang.runtime.eager import EagerKernel
from ascend_lang.runtime.kernel import Kernel, internals
from ascend_lang.runtime.parameters import checked_scalar

_LIBRARY = "ascend_lang.library:"


class Selected(NamedTuple):
    kernel: Kernel
    origin: str  # the words that gave it, for messages


def requests_in(words: Sequence[str]) -> list[Request]:
    """Each `key=value` belongs to the kernel before it."""
    groups: list[list[str]] = []
    for word in words:
        key, equals, _ = word.partition("=")
        if groups and equals and key.isidentifier():
            groups[-1].append(word)
        elif word.startswith(_LIBRARY):
            file = files("ascend_lang") / "library" / "__init__.py"
            groups.append([f"{file}:{word.removeprefix(_LIBRARY)}"])
        else:
            groups.append([word])
    return [Request.of(kernel, settings, python_only=True) for kernel, *settings in groups]


def kernels_of(request: Request, target: Target | None) -> list[Selected]:
    """One kernel, or those of a list or a dict. The keys of a dict are their names."""
    name, settings = str(request.name), request.settings
    own = {key: value for key, value in settings.items() if key != "as"}
    defined = defined_in(request)
    made, taken = called(defined, replace(request, settings=own))
    origin = " ".join([f"{request.path.name}:{name}", *(f"{k}={v}" for k, v in settings.items())])
    if isinstance(made, Mapping | list | tuple):
        if "as" in settings:
            raise UsageError(f"`as` names one kernel, but `{name}` has several; use a dict's keys")
        request.refuse_unknown(taken, name)
        return _members(made, name, origin, target)

    takes_out_idx = not isinstance(made, Kernel) and "out_idx" not in taken
    out_idx = literal(settings.get("out_idx", "None")) if takes_out_idx else None
    request.refuse_unknown({*taken, "as", *["out_idx"] * takes_out_idx}, name)
    kernel = as_kernel(made, name, target, out_idx)
    with arguments_checked():
        if isinstance(defined, EagerKernel):
            kernel = _with_defaults(kernel, defined)
        return [Selected(kernel.with_name(settings["as"]) if "as" in settings else kernel, origin)]


def _members(made: Any, name: str, origin: str, target: Target | None) -> list[Selected]:
    if not made:
        raise UserError(f"`{name}` is empty, so there is no kernel to export")
    members, has_names = [], isinstance(made, Mapping)
    items: Mapping[Any, Any] = made if has_names else dict(enumerate(made))
    for key, member in items.items():
        kernel = as_kernel(member, f"{name}[{key!r}]", target)
        with arguments_checked():
            kernel = kernel.with_name(key) if has_names else kernel
        members.append(Selected(kernel, f"item {key!r} of {origin}"))
    return members


def _with_defaults(kernel: Kernel, function: EagerKernel) -> Kernel:
    """An eager function applies the defaults of its scalars itself, so its kernel has none."""
    signature, declared = internals(kernel)[0], inspect.signature(function).parameters
    params = list(signature.params)
    for at, param in enumerate(params):
        if param.is_tensor or param.name not in declared:
            continue
        if (default := declared[param.name].default) is not inspect.Parameter.empty:
            checked_scalar(param.name, param.element, default)
            params[at] = replace(param, has_default=True, default=default)
    return Kernel(kernel.source, replace(signature, params=tuple(params)), {})
