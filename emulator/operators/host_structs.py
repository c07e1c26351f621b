"""The tiling structs that a build generates for the kernel from `BEGIN_TILING_DATA_DEF`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ascend_lang.emulator.frontend.preprocess.tiling import DEFAULT_STRUCT
from ascend_lang.emulator.operators.host_code import calls, read_code

_STRUCT = re.compile(r"BEGIN_TILING_DATA_DEF\s*\(\s*(\w+)\s*\)(.*?)END_TILING_DATA_DEF", re.DOTALL)
_CONSTANT = re.compile(
    r"\bconst(?:expr)?\s[\w\s:]{1,80}?\b(\w+)\s*=\s*([^;{}]+);|#\s*define[ \t]+(\w+)[ \t]+(.+)"
)
_MAX_DEPTH = 8  # of constants that are defined by other constants


def host_structs(operator: str, groups: Iterable[list[Path]]) -> str:
    """C++ for an operator's structs. Groups of files are read until its default is defined."""
    texts: list[str] = []
    registered: dict[str, str] = {}
    for files in groups:
        texts += map(read_code, files)
        for text in texts:
            for _, arguments in calls(text, "REGISTER_TILING_DATA_CLASS"):
                registered.setdefault(arguments[0], arguments[-1].rpartition(":")[2])
        if any(
            name == registered.get(operator) for text in texts for name, _ in _STRUCT.findall(text)
        ):
            break
    structs: dict[str, str] = {}
    for text in texts:
        for name, body in _STRUCT.findall(text):
            if name not in structs:
                structs[name] = " ".join(_fields(body, [text, *texts]))
    lines = [f"struct {name} {{ {fields} }};" for name, fields in structs.items()]
    default = registered.get(operator) or (next(iter(structs)) if len(structs) == 1 else None)
    return "\n".join([*lines, f"using {DEFAULT_STRUCT} = {default};"] if default else lines)


def _fields(body: str, texts: list[str]) -> Iterator[str]:
    for macro, (type_, *rest) in calls(body, r"TILING_DATA_FIELD_DEF\w*"):
        if macro[1].endswith("_ARR") and len(rest) == 2:
            yield f"{type_} {rest[1]}[{_spelt_out(rest[0], texts, 0)}];"
        elif macro[1].endswith("_STRUCT"):  # the build starts each inner struct at 8 bytes
            yield f"alignas(8) {type_.rpartition(':')[2]} {' '.join(rest)};"
        else:
            yield f"{type_} {' '.join(rest)};"


def _spelt_out(expression: str, texts: list[str], depth: int) -> str:
    """An expression with the host's constants replaced, each from the first text that has it."""

    def value(name: re.Match[str]) -> str:
        for text in texts:
            for match in _CONSTANT.finditer(text) if name[1] in text else ():
                if name[1] in (match[1], match[3]):
                    return f"({_spelt_out(match[2] or match[4], [text, *texts], depth + 1)})"
        return name[0]

    is_within_limits = depth < _MAX_DEPTH and len(expression) < 200
    return (
        re.sub(r"\b(?:\w+::)*([^\W\d]\w*)", value, expression) if is_within_limits else expression
    )
