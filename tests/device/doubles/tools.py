"""The double of `bisheng` and of `ld.lld`. A "binary" is the text, behind a header.

Each run appends its command line to the file `calls` in CANN's folder. In the text, `#error` fails
the build. A file named `hold` in CANN's folder keeps the compiler waiting until it is removed.
"""

import json
import os
import re
import sys
import time

OBJECT, BINARY = b"relocatable\n", b"\x7fELF executable\n"


def bisheng(home, args):
    if args == ["--version"]:
        print("clang version 15.0.5 (a test double)\nInstalledDir:", home)
        return
    if "-shared" in args:  # host code; PYTHONPATH starts with the checkout
        root = os.environ["PYTHONPATH"].split(":")[0]
        script, acl = (
            f"{root}/tests/device/doubles/host_compiler.py",
            f"{home}/lib64/libascendcl.so",
        )
        os.execv(sys.executable, [sys.executable, script, *args, "-Wl,--no-as-needed", acl])
    for flag in ("--npu-arch=dav-3510", "--cce-aicore-only"):
        if flag not in args:
            sys.exit(f"bisheng: error: a device binary for the 950 needs {flag}")
    if spaced := [arg for arg in args if arg.startswith("-mllvm ")]:
        sys.exit(f"bisheng: error: unknown argument: '{spaced[0]}'")
    while os.path.exists(os.path.join(home, "hold")):
        time.sleep(0.02)
    (source,) = [arg for arg in args if arg.endswith(".asc")]
    text = with_headers(source, [arg[2:] for arg in args if arg.startswith("-I")])
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip().startswith("#error"):
            sys.exit(f"{source}:{number}:2: error: {line.strip()[7:]}\n{line}\n1 error generated.")
    macros = [arg[2:].partition("=") for arg in args if arg.startswith("-D")]
    defines = "".join(f"#define {name} {value or 1}\n" for name, _, value in macros)
    write(args, OBJECT + (defines + text).encode())


def with_headers(source, folders):
    """The text, with each header that lies beside it or in one of the folders pasted in."""

    def pasted(include):
        paths = [os.path.join(each, include[1]) for each in [os.path.dirname(source), *folders]]
        found = next(filter(os.path.isfile, paths), None)
        return with_headers(found, folders) if found else include[0]

    with open(source, encoding="utf-8") as file:
        return re.sub(r'#include "(.+)"', pasted, file.read())


def linker(home, args):
    if args[:4] != ["-m", "aicorelinux", "-Ttext", "0"]:
        sys.exit("ld.lld: error: unknown emulation")
    (source,) = [arg for arg in args if arg.endswith(".o")]
    with open(source, "rb") as file:
        write(args, file.read().replace(OBJECT, BINARY, 1))


def write(args, content):
    with open(args[args.index("-o") + 1], "wb") as file:
        file.write(content)


if __name__ == "__main__":
    tools, tool = os.path.split(os.path.realpath(sys.argv[0]))
    with open(os.path.join(os.path.dirname(tools), "calls"), "a") as log:
        log.write(json.dumps([tool, *sys.argv[1:]]) + "\n")
    {"bisheng": bisheng, "ld.lld": linker}[tool](os.path.dirname(tools), sys.argv[1:])
