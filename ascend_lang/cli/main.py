"""Parses the command line, and turns a user's mistake into a message and an exit status."""

import argparse
import functools
import importlib
import importlib.metadata
import os
import sys
import warnings
from collections.abc import Callable, Sequence

from ascend_lang.cli.errors import UsageError, UserError
from ascend_lang.cli.request import Request
from ascend_lang.errors import KernelError
from ascend_lang.hardware.target import Target

_EXAMPLES = """\
examples:
  ascend-lang new demo && pytest demo
  ascend-lang emit kernels.py:softmax cols=1000 -o softmax.asc
  ascend-lang run kernels.py:softmax cols=1000 X=x.npy -o results
  ascend-lang profile kernels.py:softmax cols=1000 rows=4096 --html profile.html
  ascend-lang check my_kernel.asc ops-nn/activation/gelu -I opbase -I asc-devkit
  ascend-lang bundle kernels.py:softmax cols=1000 rows=4096 -o on_device
  ascend-lang export kernels.py:softmax cols=1000 kernels.py:rms_norm cols=4096 -o my_ops
  ascend-lang doctor

exit status: 0 for success, 1 for an error in the kernel or its data, 2 for wrong usage"""

_SETTINGS = """\
Each key=value is an argument of the factory, a dynamic size, a scalar parameter, or a tensor
(X=x.npy). Values are Python literals or plain text. Tensors that are not given are random.

For an .asc file, give every parameter. A pointer takes a .npy file, or a shape for random data
such as x=4x256, or a type and a shape such as x=float16:4x256. A struct takes a Python dict.

For an operator's folder, a shape alone has the declared type, and x=[4x8,2x8] is a list of
tensors. `tiling` takes a dict, or a .json or .bin file. `workspace` takes a number of bytes."""

_EXPORTED = """\
NAME is a kernel, a T.prim_func, an eager function, a list or a dict of kernels, or a factory of
any of these. `ascend_lang.library:NAME` is a kernel of the library.

Each key=value belongs to the kernel before it: an argument of its factory or a T.const size,
`as=NAME` to rename it, or `out_idx=[...]` for the results of a T.prim_func."""

_DOCTOR = """\
The status is 1 only if something that is present is broken, or a probe fails. With no device no
probe runs, so status 0 is not a pass. Some probes fault on purpose: use a device that is idle."""


def main(argv: Sequence[str] | None = None) -> int:
    parser, commands = _parsers()
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0] not in commands:
        parser.parse_args(words)  # prints the help, the version or the usage, and exits
    command = commands[words[0]]
    options = command.parse_intermixed_args(words[1:])
    try:
        if "kernel" in options:
            python_only = words[0] == "emit"
            options.request = Request.of(options.kernel, options.settings, python_only)
        # Each command is imported only when it runs, since some need TVM and some not even numpy.
        module = importlib.import_module(f"ascend_lang.cli.{words[0]}")
        with warnings.catch_warnings():
            warnings.showwarning = functools.partial(_show_warning, warnings.showwarning)
            module.execute(options)
        sys.stdout.flush()
    except UsageError as error:
        command.error(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has what it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        print(_message(error), file=sys.stderr)
        return 1
    return 0


def _show_warning(default: Callable[..., None], message: Warning | str, *details: object) -> None:
    """The emulator's warnings name their own line, so Python's heading would only be noise."""
    from ascend_lang.emulator import DeviceWarning

    if isinstance(message, DeviceWarning):
        print(message, file=sys.stderr)
    else:
        default(message, *details)


def _message(error: Exception) -> str:
    """What to tell the user. Anything that is not their mistake is our bug, and is raised."""
    from ascend_lang.emulator import Fault, SourceError  # late, so that `--help` is quick

    if isinstance(error, KernelError | Fault | SourceError):
        return str(error)
    if isinstance(error, UserError):
        return f"error: {error}"
    if isinstance(error, OSError):
        return f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
    if isinstance(error, MemoryError):
        return f"error: not enough memory: {error}"
    raise error


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        prog="ascend-lang",
        description="Compile vector kernels for the Ascend 950, and test them without an NPU.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"ascend-lang {_version()}")
    group = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, purpose: str, epilog: str | None = None) -> argparse.ArgumentParser:
        text = f"{purpose[0].upper()}{purpose[1:]}."
        layout = argparse.RawDescriptionHelpFormatter
        return group.add_parser(
            name, help=purpose, description=text, epilog=epilog, formatter_class=layout
        )

    new = command("new", "make a folder with a kernel and a test that passes")
    new.add_argument("name", metavar="NAME", help="the folder, which must be new or empty")

    emit = command("emit", "print a kernel's Ascend C, or its TIR after a pass")
    _add_kernel(emit, "FILE.py:NAME")
    emit.add_argument("-o", "--output", metavar="OUT", help="write to this file")
    stage = emit.add_mutually_exclusive_group()
    stage.add_argument("--after", metavar="PASS", help="give the TIR after PASS, 'input' or 'all'")
    stage.add_argument("--list-passes", action="store_true", help="list the passes in order")

    run = command("run", "emulate a kernel with every check on", _SETTINGS)
    _add_operator_launch(run)
    run.add_argument("-o", "--output", metavar="DIR", help="save what it wrote as DIR/NAME.npy")
    run.add_argument("--mode", choices=["fast", "reference"], default="fast", help="default: fast")
    run.add_argument(
        "--stop-at",
        choices=["nan", "non-finite"],
        help="report the first NaN, or NaN or infinity, that the kernel makes",
    )

    profile = command("profile", "emulate a kernel, and estimate where its time goes", _SETTINGS)
    _add_operator_launch(profile)
    profile.add_argument("--json", action="store_true", help="print the report as JSON")
    profile.add_argument("--trace", metavar="FILE", help="write a trace for Perfetto")
    profile.add_argument("--html", metavar="FILE", help="write one self-contained page")

    check = command("check", "type-check every kernel of Ascend C files and operator folders")
    check.add_argument("paths", metavar="PATH", nargs="+", help="a file, or an operator's folder")
    _add_defines(check)
    _add_build(check)

    purpose = "make a folder that runs a kernel on a real NPU and compares it with the emulator"
    bundle = command("bundle", purpose, _SETTINGS)
    _add_launch(bundle, "FILE.py:NAME|FILE.asc[:NAME]")
    bundle.set_defaults(takes_operators=False, include=[], dtypes=[], tiling_key=None, threads=None)
    bundle.add_argument(
        "--atol",
        metavar="[TENSOR=]STEPS",
        type=_atol,
        action="append",
        default=[],
        help="how far a quantised result may differ; wide integers and scales need the name",
    )
    claimed = "the UB that the launch of an .asc file claims"
    bundle.add_argument("--ub-bytes", metavar="N", type=_whole_number, help=claimed)
    bundle.add_argument("-o", "--output", metavar="DIR", required=True, help="the folder to write")

    purpose = "make a project that builds kernels into a library, for C and PyTorch"
    export = command("export", purpose, _EXPORTED)
    kernels = "one or more kernels, each with its settings"
    export.add_argument("words", metavar="FILE.py:NAME [key=value ...]", nargs="+", help=kernels)
    export.add_argument("--name", help="of the package and its operators (default: the folder's)")
    export.add_argument("-o", "--output", metavar="DIR", required=True, help="the folder to write")
    _add_target(export)

    purpose = "look for CANN and devices, and test our assumptions on an Ascend 950"
    doctor = command("doctor", purpose, _DOCTOR)
    doctor.set_defaults(release=_version())
    doctor.add_argument("--device", metavar="N", type=_whole_number, help="default: the first 950")
    only = "run only this probe (repeatable)"
    doctor.add_argument("--probe", metavar="NAME", action="append", default=[], help=only)
    limit = "for each probe, with its build (default: 300)"
    doctor.add_argument("--timeout", metavar="SECONDS", type=_seconds, default=300, help=limit)
    report = "the report (default: ascend-lang-doctor.json)"
    doctor.add_argument("-o", "--output", metavar="FILE", help=report)
    return parser, dict(group.choices)


def _add_kernel(parser: argparse.ArgumentParser, form: str) -> None:
    parser.add_argument("kernel", metavar=form, help="a T.prim_func, or a factory of one")
    parser.add_argument("settings", metavar="key=value", nargs="*", help="the factory's arguments")
    _add_target(parser)


def _add_target(parser: argparse.ArgumentParser) -> None:
    default = f"default: the kernel's own, or {Target().name}"
    parser.add_argument("--target", metavar="PART", type=_target, help=f"the chip ({default})")


def _target(text: str) -> Target:
    try:
        return Target(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0, got {text!r}")
    return int(text)


def _seconds(text: str) -> int:
    if not 1 <= (seconds := _whole_number(text)) <= 86400:
        raise argparse.ArgumentTypeError(f"expected from 1 to 86400 seconds, got {text!r}")
    return seconds


def _atol(text: str) -> str:
    name, equals, steps = text.rpartition("=")
    if equals and not name:
        raise argparse.ArgumentTypeError(f"expected a tensor's name before the `=` of {text!r}")
    return f"{name}{equals}{_whole_number(steps)}"


def _add_launch(parser: argparse.ArgumentParser, form: str) -> None:
    _add_kernel(parser, form)
    seeds = "of the random inputs (default: 0)"
    parser.add_argument("--seed", type=_whole_number, default=0, help=seeds)
    repeatable = functools.partial(parser.add_argument, action="append", default=[])
    repeatable("--ignore", metavar="CODE", help="a fault or a device rule to run past")
    parser.add_argument("--blocks", type=int, help="cores to launch an .asc file on (default: 1)")
    _add_defines(parser)


def _add_defines(parser: argparse.ArgumentParser) -> None:
    repeatable = functools.partial(parser.add_argument, action="append", default=[])
    repeatable("-D", dest="defines", metavar="MACRO[=VALUE]", help="for Ascend C source")


def _add_operator_launch(parser: argparse.ArgumentParser) -> None:
    _add_launch(parser, "FILE.py:NAME|FILE.asc[:NAME]|FOLDER")
    parser.set_defaults(takes_operators=True)
    parser.add_argument("--tiling-key", metavar="KEY", type=_whole_number, help="of an operator")
    parser.add_argument("--threads", type=int, help="in each block of a pure SIMT kernel")
    _add_build(parser)


def _add_build(parser: argparse.ArgumentParser) -> None:
    repeatable = functools.partial(parser.add_argument, action="append", default=[])
    repeatable("-I", dest="include", metavar="DIR", help="a folder to look for headers in")
    types = "of an operator's tensor (default: the first that it declares)"
    repeatable("--dtype", dest="dtypes", metavar="TENSOR=TYPE", type=_dtype, help=types)


def _dtype(text: str) -> tuple[str, str]:
    name, _, dtype = text.partition("=")
    if not name or not dtype:
        raise argparse.ArgumentTypeError(f"expected TENSOR=TYPE, as in x=float16, got {text!r}")
    return name, dtype


def _version() -> str:
    try:
        return importlib.metadata.version("ascend-lang")
    except importlib.metadata.PackageNotFoundError:
        return "(not installed)"
