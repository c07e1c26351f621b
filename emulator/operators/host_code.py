"""The text of an operator's host code, which is searched but never compiled."""

import re
from collections.abc import Iterator
from pathlib import Path

from ascend_lang.emulator.source import source_text

_COMMENT_OR_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_OTHER_CHIP = re.compile(r"arch(?!35)\d\d|310p|910", re.IGNORECASE)


def read_code(path: Path) -> str:
    """A C++ file without its comments. Every line keeps its number."""

    def kept(match: re.Match[str]) -> str:
        return match[0] if match[0][0] == '"' else " " + "\n" * match[0].count("\n")

    return _COMMENT_OR_STRING.sub(kept, source_text(path.read_bytes()).replace("\r\n", "\n"))


def files_in(folder: Path) -> list[Path]:
    """The C++ files under a folder: first those for the 950, and last those for other chips."""

    def rank(path: Path) -> tuple[int, Path]:
        name = str(path.relative_to(folder))
        is_ours = "arch35" in name or "regbase" in name
        return -1 if is_ours else bool(_OTHER_CHIP.search(name)), path

    found = (path for path in folder.rglob("*") if path.suffix in (".h", ".hpp", ".cpp", ".cc"))
    return sorted(filter(Path.is_file, found), key=rank)


def calls(text: str, name: str) -> Iterator[tuple[re.Match[str], list[str]]]:
    """Each call of a function or macro whose name matches a pattern, with its arguments."""
    for match in re.finditer(rf"\b({name})\s*\(", text):
        arguments, depth, start = [], 0, match.end()
        for mark in re.compile(r"[(){},;]").finditer(text, start):
            depth += (mark[0] in "({") - (mark[0] in ")}")
            if depth < 0 or (depth == 0 and mark[0] == ","):
                arguments.append(text[start : mark.start()].strip())
                start = mark.end()
            if depth < 0 or mark[0] == ";":
                break
        if depth < 0:
            yield match, arguments
