"""The schema of a kernel's PyTorch operator. Exported projects share it, so this needs no torch."""

import math

from ascend_lang.runtime.parameters import KernelParameter
from ascend_lang.runtime.signature import KernelSignature
from ascend_lang.templates.identifiers import identifier


def argument_names(signature: KernelSignature) -> dict[KernelParameter, str]:
    """The operator's parameters in order, with their names, which torch wants in ASCII."""
    names: dict[KernelParameter, str] = {}
    for param in sorted(signature.inputs, key=_is_keyword_only):
        name = param.name if param.name.isascii() else identifier(param.name)
        while name in names.values() or (name != param.name and name in signature.by_name):
            name += "_"
        names[param] = name
    return names


def schema(signature: KernelSignature) -> str:
    """What follows the operator's name."""
    signature.refuse_addresses("be a PyTorch operator")
    declarations, needs_value = [], False
    for at, (param, name) in reversed(list(enumerate(argument_names(signature).items()))):
        has_default = param.has_default and not needs_value  # positional defaults must come last
        needs_value |= not has_default and not _is_keyword_only(param)
        declarations.append(_declaration(param, name, at, has_default))
    declarations.reverse()
    if count := sum(map(_is_keyword_only, signature.inputs)):
        declarations.insert(-count, "*")
    results = ", ".join(["Tensor"] * len(signature.returned))
    return f"({', '.join(declarations)}) -> {results if results == 'Tensor' else f'({results})'}"


def _declaration(param: KernelParameter, name: str, position: int, has_default: bool) -> str:
    element, default = param.element, param.default
    if param.is_tensor:
        kind = f"Tensor(a{position}!)" if param.is_written else "Tensor"
    else:
        kind = {"float": "float", "bool": "bool"}.get(element.kind, "SymInt")
        kind = "Scalar" if element.name == "uint64" else kind  # torch's integers are signed
    if not has_default:
        return f"{kind}{'?' * (param.is_tensor and not param.is_used)} {name}"
    if default is None or not math.isfinite(default) or abs(default) >= 2**63:
        return f"{kind}? {name}=None"  # a schema cannot spell it
    return f"{kind} {name}={ {'float': float, 'bool': bool}.get(kind, int)(default) }"


def _is_keyword_only(param: KernelParameter) -> bool:
    return param.is_keyword_only and not param.is_tensor  # torch takes no tensor only by name
