"""A profile's data, laid out for reading."""

import html
from collections.abc import Iterator
from typing import Any

from ascend_lang.hardware.target import KIB, Pipe, Target

_UNITS = {Pipe.S: "scalar", Pipe.V: "vector"}
_CUBE_LABELS = {
    "S": "S (scalar)",
    "MTE2": "MTE2 (GM to L1)",
    "MTE1": "MTE1 (L1 to L0)",
    "M": "M (products)",
    "FIX": "FIX (from L0C)",
}
_PIPE_ROW = (
    '<tr><td style="text-align:left">{label}</td><td>{us:,.2f} us</td><td>{share:.0%}</td>'
    '<td style="width:20em"><div style="height:1em;background:#3b82d6;width:{share:.1%}"></div>'
    "</td></tr>"
)


def format_report(data: dict[str, Any], target: Target) -> str:
    cube = data.get("cube")
    devices = f" of {data['devices']} devices" * (data["devices"] > 1)
    lines = [
        f"{data['kernel']}: an estimated {data['time_us']:,.2f} us on {data['cores']} "
        f"core{'s' * (data['cores'] != 1)}{devices}, bound by {data['bound']}",
        f"GM traffic: {data['gm_bytes']:,} bytes, or {data['gm_us']:,.2f} us at full bandwidth, "
        f"with {data['l2_hit_rate']:.0%} served by the L2",
    ]
    if data.get("is_sampled"):
        lines += ["All of this is scaled up from a sample of the launch's blocks and trips"]
    if data["unmeasured"]:
        lines += ["", "No published measurement covers", *(f"  {x}" for x in data["unmeasured"])]
    if cube:
        lines += ["", "Pipes of the cube cores, on the busiest core of each"]
        lines += _pipes(cube["pipes"], _CUBE_LABELS, data["time_us"])
        lines += ["", f"Products: {cube['share_of_peak']:.0%} of the peak of all the cube cores"]
        lines += [
            f"  {x['calls']:,} of {x['m']} x {x['k']} x {x['n']} {x['dtype']}, "
            f"{x['cycles']:,} cycles each, at {_place(x)}"
            for x in cube["products"]
        ]
    if not cube or cube["vector_cores_per_block"]:
        lines += ["", f"Pipes{' of the vector cores' * bool(cube)}, on the busiest core of each"]
        labels = {pipe.name: _label(pipe, target) for pipe in target.pipes}
        labels |= {"MTE3": "MTE3 (from UB)"} if cube else {}  # it also copies to L1
        lines += _pipes(data["pipes"], labels, data["time_us"])
    for function in data["functions"]:
        lines += ["", *_heading(function), *_loops(function)]
    for function in data["thread_functions"]:
        causes = (f"{cause} {cycles:,}" for cause, cycles in function["causes"].items())
        lines += ["", *_heading(function), f"    {', '.join(causes)}"]
    for memory, buffers in {"UB": data["ub"], **(cube["memories"] if cube else {})}.items():
        lines += ["", memory] * bool(buffers)
        for buffer in buffers:
            extent = f"{buffer['start']:>7} to {buffer['start'] + buffer['bytes']:>7}"
            lines.append(f"  {extent}{buffer['bytes'] / KIB:>9.2f} KiB  {buffer['name']}")
    return "\n".join(lines)


def format_html(data: dict[str, Any], target: Target) -> str:
    """For a notebook: the report's first line, a bar for each pipe, and the rest to unfold."""
    headline, _, rest = html.escape(format_report(data, target)).partition("\n")
    cube = data.get("cube")
    pipes = {f"Cube: {_CUBE_LABELS[name]}": x for name, x in cube["pipes"].items()} if cube else {}
    if not cube or cube["vector_cores_per_block"]:
        pipes |= {_label(pipe, target): data["pipes"][pipe.name] for pipe in target.pipes}
    rows = (
        _PIPE_ROW.format(label=label, us=pipe["us"], share=pipe["us"] / (data["time_us"] or 1))
        for label, pipe in pipes.items()
    )
    return (
        f"<p><b>{headline}</b></p><table>{''.join(rows)}</table>"
        f"<details><summary>Loops, instructions and memory</summary><pre>{rest}</pre></details>"
    )


def _pipes(pipes: dict[str, Any], labels: dict[str, str], time_us: float) -> Iterator[str]:
    for name, pipe in pipes.items():
        share = pipe["us"] / time_us if time_us else 0
        busy = f"{pipe['cycles']:>12,} cycles{pipe['us']:>11,.2f} us{share:>6.0%}"
        yield f"  {labels[name]:<16}{busy}"


def _label(pipe: Pipe, target: Target) -> str:
    """Such as "V (vector)" or "MTE2 (GM to UB)"."""
    routes = (f"{x.source} to {x.destination}" for x in target.routes_on(pipe))
    return f"{pipe.name} ({_UNITS.get(pipe) or ', '.join(routes)})"


def _place(entry: dict[str, Any]) -> str:
    return f"line {entry['line']}" + (f" ({entry['python']})" if entry["python"] else "")


def _heading(function: dict[str, Any]) -> Iterator[str]:
    yield f"{function['name']}, called at {_place(function)}"
    yield (
        f"  {function['calls']:,} call{'s' * (function['calls'] != 1)} of "
        f"{function['cycles']:,} cycles, bound by {function['bound']}"
    )


def _loops(function: dict[str, Any]) -> Iterator[str]:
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
