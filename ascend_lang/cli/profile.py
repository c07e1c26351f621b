"""`ascend-lang profile`."""

import argparse
import json
import sys
from pathlib import Path

from ascend_lang.cli.errors import arguments_checked
from ascend_lang.cli.jobs import job_from
from ascend_lang.cli.page import profile_page


def execute(options: argparse.Namespace) -> None:
    job = job_from(options)
    with arguments_checked():
        profile = job.profile(*job.arguments.values(), ignore=options.ignore)
    print(json.dumps(profile.to_dict(), indent=2) if options.json else profile.report())
    if options.trace is not None:
        profile.save_trace(options.trace)
        print(f"Wrote {options.trace}, for Perfetto", file=sys.stderr)
    if options.html is not None:
        Path(options.html).write_text(profile_page(profile, job.source), encoding="utf-8")
        print(f"Wrote {options.html}", file=sys.stderr)
