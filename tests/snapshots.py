"""`--save-text FOLDER`: keeps the text of every kernel that the tests compile.

Run it before and after a change that should not alter emitted text, and `diff -r` the two folders.
A file is named by a hash of the parsed kernel and its options, so tests may move or be renamed.
"""

import hashlib
import re

_POSITION = re.compile(r"// [^|\n]*:\d+ \|")  # a file and a line, which move with the tests


def saving(compiler, folder):
    """A replacement for `compiler.lower` that also saves the text."""
    lower = compiler.lower
    folder.mkdir(parents=True, exist_ok=True)

    def lower_and_save(func, options):
        stages = lower(func, options)
        *_, lowered = stages.values()
        key = f"{func.script()} {options.precision} {options.optimise}"
        path = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.asc"
        path.write_text(_POSITION.sub("// |", compiler.emit(lowered)), encoding="utf-8")
        return stages

    return lower_and_save
