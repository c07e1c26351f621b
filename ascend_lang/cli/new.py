"""`ascend-lang new`."""

import argparse
import re
import shlex
from pathlib import Path

from ascend_lang.cli.errors import UserError
from ascend_lang.cli.rendering import render


def execute(options: argparse.Namespace) -> None:
    folder = Path(options.name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists; choose a new name")
    # Named after the folder, so that pytest can collect several of them in one run.
    stem = re.sub(r"[^a-z0-9]+", "_", folder.resolve().name.lower()).strip("_0123456789") or "my"
    module = f"{stem}_kernel"
    folder.mkdir(parents=True, exist_ok=True)
    for file, template in ((f"{module}.py", "kernel"), (f"test_{module}.py", "test")):
        text = render(f"starter/{template}.py", module=module)
        (folder / file).write_text(text, encoding="utf-8")
    print(
        f"Made {module}.py and its test. Next:\n"
        f"  cd {shlex.quote(str(folder))}\n"
        "  pytest\n"
        f"  ascend-lang emit {module}.py:row_sum cols=1000\n"
        f"  ascend-lang profile {module}.py:row_sum cols=1000 rows=4096"
    )
