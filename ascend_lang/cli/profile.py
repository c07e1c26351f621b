"""`ascend-lang profile`, and its HTML page, which needs no other file."""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any

from ascend_lang.cli.errors import arguments_checked
from ascend_lang.cli.jobs import job_from
from ascend_lang.cli.rendering import render
from ascend_lang.emulator import Profile
from ascend_lang.hardware.target import Memory

_MAX_SPANS = 4000  # more would be thinner than a pixel, even zoomed in
_ORIGIN = re.compile(r"\s*// (?P<place>.+?:\d+) \| (?P<text>.*)")


def execute(options: argparse.Namespace) -> None:
    job = job_from(options)
    with arguments_checked():
        profile = job.profile(*job.arguments.values(), ignore=options.ignore)
    print(json.dumps(profile.to_dict(), indent=2) if options.json else profile.report())
    if options.trace is not None:
        profile.save_trace(options.trace)
        print(f"Wrote {options.trace}, for Perfetto", file=sys.stderr)
    if options.html is not None:
        Path(options.html).write_text(_page(profile, job.source), encoding="utf-8")
        print(f"Wrote {options.html}", file=sys.stderr)


def _page(profile: Profile, source: str) -> str:
    data = profile.to_dict()
    spans = _busiest_core(profile)
    used = max((buffer["start"] + buffer["bytes"] for buffer in data["ub"]), default=0)
    return render(
        "profile.html",
        data=data,
        pipes={thread: pipe.name for thread, pipe in enumerate(profile.target.pipes)},
        spans=spans[:_MAX_SPANS],
        span_count=len(spans),
        end=max((span["ts"] + span["dur"] for span in spans[:_MAX_SPANS]), default=0) or 1,
        start=spans[0]["ts"] if spans else 0,
        ub_used=used,
        ub_limit=profile.target.memories[Memory.UB].usable_bytes(),
        groups=_side_by_side(source),
    )


def _busiest_core(profile: Profile) -> list[dict[str, Any]]:
    """The work of the core that ends last, in order of time."""
    spans = [event for event in profile.trace()["traceEvents"] if event["ph"] == "X"]
    last = max(spans, key=lambda span: span["ts"] + span["dur"], default={"pid": None})
    return sorted((span for span in spans if span["pid"] == last["pid"]), key=lambda s: s["ts"])


def _side_by_side(source: str) -> list[dict[str, Any]]:
    """Runs of numbered Ascend C lines, each with the Python line that it came from."""
    groups: list[dict[str, Any]] = [{"place": "", "text": "", "lines": []}]
    for number, line in enumerate(re.split(r"\r\n?|\n", source), start=1):
        if origin := _ORIGIN.fullmatch(line):
            groups.append({**origin.groupdict(), "lines": []})
            continue
        groups[-1]["lines"].append((number, line))
        if line == "}":  # the end of a function
            groups.append({"place": "", "text": "", "lines": []})
    return [group for group in groups if group["lines"]]
