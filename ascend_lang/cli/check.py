"""`ascend-lang check`."""

import argparse
from pathlib import Path

from ascend_lang.cli.errors import UserError, arguments_checked
from ascend_lang.cli.jobs import defines_from
from ascend_lang.emulator.frontend.preprocess.includes import checked_folders
from ascend_lang.emulator.operators.checking import Verdict, check


def execute(options: argparse.Namespace) -> None:
    with arguments_checked():
        checked_folders(options.include)
    passed = total = 0
    shown: set[str] = set()
    for path in options.paths:
        dtypes, defines = dict(options.dtypes) or None, defines_from(options)
        for verdict in check(Path(path), options.include, defines, dtypes):
            total += 1
            passed += verdict.error is None
            print(_lines(verdict, shown), flush=True)
    if passed < total:
        raise UserError(f"{total - passed} of {total} failed")
    print(f"{total} passed")


def _lines(verdict: Verdict, shown: set[str]) -> str:
    """One line for the kernel. The details of each error or warning follow it only once."""
    messages = [str(each) for each in (verdict.error, *verdict.warnings) if each]
    lines = [f"{'FAIL' if verdict.error else 'ok  '} {verdict.title}"]
    for message in messages:
        heading = message.partition("\n")[0] if verdict.error else message
        if heading not in shown:
            lines += [f"       {line}" for line in message.splitlines()]
        elif verdict.error:
            lines.append(f"       {heading}")
        shown.add(heading)
    return "\n".join(lines)
