"""What users may rely on. A line of `public_surface.txt` may be added to, but never taken away."""

import enum
import inspect
import re
import types
from pathlib import Path

import ascend_lang as al
from ascend_lang.cli.main import _parsers

PINNED = Path(__file__).with_name("public_surface.txt")


def parameters(function):
    found = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in found if each.name != "self"]
    return re.sub(r"<[^>]*>", "...", str(inspect.Signature(bare)))


def is_ours(value):
    return getattr(value, "__module__", "").startswith("ascend_lang")


def described(path, value):
    if isinstance(value, types.ModuleType):
        for name in sorted(value.__all__):
            yield from described(f"{path}.{name}", getattr(value, name))
    elif inspect.isclass(value) and not issubclass(value, enum.Enum):
        yield path + (parameters(value) if path.startswith(("al.Mesh", "al.language")) else "")
        for name, member in inspect.getmembers_static(value):
            is_public = not name.startswith("_") or name == "__call__"
            if is_public and (is_ours(member) or isinstance(member, property)):
                yield from described(f"{path}.{name}", member)
    else:
        yield path + (parameters(value) if inspect.isfunction(value) else "")


def commands():
    for name, parser in _parsers()[1].items():
        words = (word for action in parser._actions for word in action.option_strings)
        yield f"ascend-lang {name} {' '.join(words)}"


def test_the_surface_is_as_pinned(request, monkeypatch):
    monkeypatch.undo()  # `--compare-modes` wraps a method
    lines = [*described("al", al), *commands(), *al.emulator.FAULT_CODES, *al.emulator.RULE_CODES]
    if request.config.getoption("--update-goldens"):
        PINNED.write_text("\n".join(lines) + "\n", encoding="utf-8")
    assert lines == PINNED.read_text(encoding="utf-8").splitlines()
