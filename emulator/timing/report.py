"""A profile's data, laid out for reading."""

from collections.abc import Iterator
from typing import Any

from ascend_lang.hardware.target import KIB, Pipe, Target

_UNITS = {Pipe.S: "scalar", Pipe.V: "vector"}


def format_report(data: dict[str, Any], target: Target) -> str:
    lines = [
        f"{data['kernel']}: an estimated {data['time_us']:,.2f} us on {data['cores']} "
        f"core{'s' * (data['cores'] != 1)}, bound by {data['bound']}",
        f"GM traffic: {data['gm_bytes']:,} bytes, or {data['gm_us']:,.2f} us at full bandwidth",
        "",
        "Pipes, on the busiest core of each",
    ]
    labels = {pipe.name: _label(pipe, target) for pipe in target.pipes}
    for name, pipe in data["pipes"].items():
        share = pipe["us"] / data["time_us"] if data["time_us"] else 0
        lines.append(
            f"  {labels[name]:<16}{pipe['cycles']:>12,} cycles{pipe['us']:>11,.2f} us{share:>6.0%}"
        )
    for function in data["functions"]:
        lines += ["", *_function(function)]
    if data["ub"]:
        lines += ["", "UB"]
        for buffer in data["ub"]:
            extent = f"{buffer['start']:>7} to {buffer['start'] + buffer['bytes']:>7}"
            lines.append(f"  {extent}{buffer['bytes'] / KIB:>9.2f} KiB  {buffer['name']}")
    return "\n".join(lines)


def _label(pipe: Pipe, target: Target) -> str:
    """Such as "V (vector)" or "MTE2 (GM to UB)"."""
    routes = (f"{x.source} to {x.destination}" for x in target.routes_on(pipe))
    return f"{pipe.name} ({_UNITS.get(pipe) or ', '.join(routes)})"


def _place(entry: dict[str, Any]) -> str:
    return f"line {entry['line']}" + (f" ({entry['python']})" if entry["python"] else "")


def _function(function: dict[str, Any]) -> Iterator[str]:
    yield f"{function['name']}, called at {_place(function)}"
    yield (
        f"  {function['calls']:,} call{'s' * (function['calls'] != 1)} of "
        f"{function['cycles']:,} cycles, bound by {function['bound']}"
    )
    for loop in function["loops"]:
        trips = loop["trips"] or 1
        if loop["line"] is None:
            yield f"  outside loops: {loop['cycles']:,} cycles"
        else:
            kind = "loop" if loop["hardware"] else "software loop"
            each = loop["cycles"] / trips
            yield f"  {kind} at {_place(loop)}: {trips:,} trips of {each:,.1f} cycles"
        mix = (f"{name} {count / trips:.3g}" for name, count in loop["instructions"].items())
        yield f"    {', '.join(mix)}"
