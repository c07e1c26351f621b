import random
import shutil
import subprocess

import pytest

from ascend_lang import emulator
from tests.emulator.frontend.harness import PUT, results
from tests.emulator.frontend.programs import PROGRAMS as BASIC_PROGRAMS
from tests.emulator.frontend.programs import Program
from tests.emulator.frontend.template_programs import TEMPLATE_PROGRAMS

PROGRAMS = BASIC_PROGRAMS | TEMPLATE_PROGRAMS
needs_gxx = pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
INTEGERS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def by_gxx(programs, folder):
    """What each program puts, when it is compiled for this machine."""
    headers = "cstddef", "cstdint", "cstdio", "limits", "tuple", "type_traits", "utility"
    text = "".join(f"#include <{header}>\n" for header in headers)
    text += f"#define __aicore__\n#define __gm__\n{PUT}"
    calls = ""
    for number, program in enumerate(programs):
        text += f"namespace p{number} {{\n{program.declarations}\n"
        text += f"void k(int64_t* out, int one) {{ {program.body} }} }}\n".replace(
            "(::", f"(p{number}::"
        )
        calls += f"""{{ int64_t out[1024] = {{}}; p{number}::k(out, 1);
            for (int i = 1; i <= out[0]; ++i) printf("%ld ", out[i]); puts(""); }}\n"""
    (folder / "all.cpp").write_text(f"{text}int main() {{ {calls} }}")
    flags = ["-std=c++17", "-w", "-fwrapv", "-fsigned-char", "-fno-strict-aliasing"]
    subprocess.run(["g++", *flags, "all.cpp", "-o", "all"], cwd=folder, check=True)
    printed = subprocess.run([folder / "all"], capture_output=True, text=True, check=True).stdout
    return [[int(word) for word in line.split()] for line in printed.splitlines()]


@pytest.mark.parametrize("mode", ["fast", "reference"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_puts_what_cpp_would(name, mode):
    program = PROGRAMS[name]
    found = results(program.body, program.declarations, mode=mode, ignore=emulator.RULE_CODES)
    assert found == program.expected


@needs_gxx
def test_gxx_agrees_with_the_expected_values(tmp_path):
    compiled = dict(zip(PROGRAMS, by_gxx(PROGRAMS.values(), tmp_path), strict=True))
    assert compiled == {name: program.expected for name, program in PROGRAMS.items()}


def random_expression(rng, depth):
    if depth == 0:
        return f"v{rng.randrange(len(INTEGERS))}"
    a, b = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
    return rng.choice(
        [
            f"({a} {rng.choice(['+', '-', '*', '&', '|', '^', '<', '>=', '==', '&&', '||'])} {b})",
            f"({a} {rng.choice('+-*')} {b})",
            f"({a} {rng.choice('/%')} (({b} & 62) - 33))",
            f"({a} {rng.choice(['<<', '>>'])} ({b} & 31))",
            f"({rng.choice('-~!')}{a})",
            f"({rng.choice(INTEGERS)})({a})",
            f"({a} & 1 ? {a} : {b})",
        ]
    )


@needs_gxx
def test_integer_expressions_match_gxx_folded_and_at_run_time(tmp_path):
    rng = random.Random(8)
    values = [f"{rng.getrandbits(64) | 1 << bits - 1}ULL" for bits in (8, 16, 32, 64) * 2]
    puts = "".join(f"put({random_expression(rng, 3)});\n" for _ in range(200))

    def body(qualifier):
        pairs = enumerate(zip(INTEGERS, values, strict=True))
        return "".join(f"{qualifier} {t} v{i} = {value};" for i, (t, value) in pairs) + puts

    [expected] = by_gxx([Program("", body(""), [])], tmp_path)
    for qualifier in ("const", ""):  # many overflow, and g++ is told to wrap
        assert results(body(qualifier), ignore=["undefined-behaviour"]) == expected


def test_half_arithmetic_rounds_to_half():
    body = "half a = 2048 * one; put(a + half(1)); put(a + 1.0f); put(half(2048) + half(3));"
    assert results(body) == [2048, 2049, 2052]
