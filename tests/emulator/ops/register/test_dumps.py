from tests.emulator.ops.harness import f16, vector

DUMP = vector(
    "asc_dump(a, 1, 2); asc_dump_reg(a, 2, 1); asc_dump(pa + 1, 3, 1); asc_dump_ubuf(pa, 4, 0); "
    "Move(d, a);",
    f16(1.5, -2),
    a=f16(1.5, -2),
)

CASES = [DUMP]


def test_dumps_show_the_values(capsys):
    DUMP.check()
    assert capsys.readouterr().out.splitlines()[:4] == [
        "dump 1: half in a register: [1.5, -2.0]",
        "dump 2: half in a register: [1.5]",
        "dump 3: half in ta: [-2.0]",
        "dump 4: half in ta: []",
    ]
