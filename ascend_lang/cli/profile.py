"""`ascend-lang profile`, and its HTML page, which needs no other file."""

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any, TypeAlias

from ascend_lang.cli.errors import arguments_checked
from ascend_lang.cli.jobs import job_from
from ascend_lang.cli.rendering import render
from ascend_lang.emulator import Profile
from ascend_lang.hardware.target import Memory

_Records: TypeAlias = list[dict[str, Any]]

_MAX_SPANS = 4000  # more would be thinner than a pixel, even zoomed in
_ORIGIN = re.compile(r"\s*// (?P<place>.+?:\d+) \| (?P<text>.*)")


def execute(options: argparse.Namespace) -> None:
    job = job_from(options)
    with arguments_checked():
        profile = job.profile(*job.arguments.values(), ignore=options.ignore)
    print(json.dumps(profile.to_dict(), indent=2) if options.json else profile.report())
    if job.trials and not options.json:
        print(f"\nTrials\n{job.trials}")
    if options.trace is not None:
        profile.save_trace(options.trace)
        print(f"Wrote {options.trace}, for Perfetto", file=sys.stderr)
    if options.html is not None:
        Path(options.html).write_text(_page(profile, job.source, job.trials), encoding="utf-8")
        print(f"Wrote {options.html}", file=sys.stderr)


def _page(profile: Profile, source: str, trials: Any) -> str:
    data = profile.to_dict()
    tracks, spans = _last_block(profile.trace()["traceEvents"], data)
    has_threads = bool(data["thread_functions"])
    memories = {"UB": data["ub"], **data.get("cube", {}).get("memories", {})}
    return render(
        "profile.html",
        data=data,
        tracks=tracks,
        spans=spans[:_MAX_SPANS],
        span_count=len(spans),
        end=max((span["ts"] + span["dur"] for span in spans[:_MAX_SPANS]), default=0) or 1,
        start=spans[0]["ts"] if spans else 0,
        memories=[
            {
                "name": name,
                "buffers": buffers,
                "used": max((each["start"] + each["bytes"] for each in buffers), default=0),
                "limit": profile.target.memories[Memory(name)].usable_bytes(has_threads),
            }
            for name, buffers in memories.items()
            if buffers or "cube" not in data
        ],
        trials=trials and trials._repr_html_(),
        groups=_side_by_side(source),
    )


def _last_block(events: _Records, data: dict[str, Any]) -> tuple[_Records, _Records]:
    """The pipes of the core that ends last, and their work in order of time.

    A cube core comes with its first vector core, and that with its cube core.
    """
    spans = [event for event in events if event["ph"] == "X"]
    last = max(spans, key=lambda span: span["ts"] + span["dur"], default={"pid": 0})["pid"]
    kinds = [("", data["pipes"])]
    if cube := data.get("cube"):
        last -= last % (1 + cube["vector_cores_per_block"])
        kinds = [("cube ", cube["pipes"]), ("vector ", data["pipes"])]
        kinds = kinds[: 1 + cube["vector_cores_per_block"]]
    threads = {x["args"]["name"]: x["tid"] for x in events if x["name"] == "thread_name"}
    tracks = [
        {"core": core, "thread": threads.get(f"PIPE_{name}"), "kind": kind, "pipe": name, **busy}
        for core, (kind, pipes) in enumerate(kinds, last)
        for name, busy in pipes.items()
    ]
    shown = (span for span in spans if 0 <= span["pid"] - last < len(kinds))
    return tracks, sorted(shown, key=lambda span: span["ts"])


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
