"""`T.num_cores()`: one text that fills every part."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from examples.kernels import softmax
from tests.kernels.cases import UNITS, cell, func, kernel, on_tiles, same

PARTS = {56: "Ascend950PR_9579", 64: "Ascend950PR_9589", 72: "Ascend950PR_9599"}
STORE_CORE = "y = T.alloc_shared((8,), 'int32')\nT.fill(y, core)\nT.copy(y, Y[{}, :])"

pytestmark = pytest.mark.filterwarnings("error")


def on_each_part(compiled):
    return [(cores, compiled.with_target(part)) for cores, part in PARTS.items()]


def parameters(compiled):
    return list(al.emulator.load(compiled.source).parameters(compiled.name))


@pytest.mark.parametrize(
    ("grid", "blocks"),
    [
        ("T.num_cores()", lambda cores: cores),
        ("2 * T.num_cores()", lambda cores: 2 * cores),
        ("T.min(T.num_cores(), n)", lambda cores: min(cores, 60)),
        ("T.num_cores() // 2", lambda cores: cores // 2),
        ("n", lambda cores: 60),
    ],
)
def test_the_number_of_blocks(grid, blocks):
    made = kernel(
        "Y: T.Tensor((150, 8), 'int32'), n: T.int32", STORE_CORE.format("core"), None, grid
    )
    for cores, each in on_each_part(made):
        y = np.full((150, 8), -1, "int32")
        each(y, 60)
        same(y[:, 0], [*range(blocks(cores)), *[-1] * (150 - blocks(cores))])
    assert parameters(made) == ["Y", "n"]


@pytest.mark.parametrize(
    ("grid", "extra"), [("T.num_cores()", []), ("T.min(T.num_cores(), rows)", ["num_cores"])]
)
def test_it_is_an_argument_only_if_the_grid_does_not_show_it(grid, extra):
    body = "for t in T.Persistent([rows], T.num_cores(), core):\n    "
    body += STORE_CORE.format("t").replace("\n", "\n    ")
    main = func("Y: T.Tensor((rows, 8), 'int32')", body, grid, rows=T.dynamic("rows"))
    made = al.compile(main)
    assert parameters(made) == ["Y", "rows", *extra]
    assert al.compile(main, target=PARTS[72]).source == made.source
    for cores, each in on_each_part(made.with_source(made.source + "\n")):
        for rows in (3, 200):
            y = np.zeros((rows, 8), "int32")
            each(y)
            same(y[:, 0], np.arange(rows) % cores)


@pytest.mark.parametrize("unit", UNITS)
def test_as_a_value_a_bound_and_a_step_in_each_unit(unit):
    loop = "range" if unit == "scalar" else "T.Parallel"
    statements = f"""
        for k in range(0, 200, T.num_cores()):
            for j in {loop}(T.num_cores()):
                y[j] = y[j] + x[j] * T.num_cores() + k
    """
    x = np.arange(72, dtype="int32")
    made = on_tiles(x, "int32", statements, unit)
    assert "ASCEND_LANG_INDEX" not in made.source  # no part has more than 72
    for cores, each in on_each_part(made):
        steps = range(0, 200, cores)
        same(each(x), np.where(x < cores, x * cores * len(steps) + sum(steps), 0))


@pytest.mark.parametrize("mode", ["fast", "reference"])
def test_a_row_for_each_core_and_a_barrier_over_all_of_them(mode):
    body = STORE_CORE.format("core") + "\nT.sync_all()\n"
    body += "T.copy(Y[(core + 1) % cores, :], y)\nT.copy(y, Next[core, :])"
    tensors = "Y: T.Tensor((cores, 8), 'int32'), Next: T.Tensor((cores, 8), 'int32')"
    made = kernel(tensors, body, 1, "cores", cores=T.num_cores())
    assert made.is_cooperative and "__schedmode__(1) __global__" in made.source
    for cores, each in on_each_part(made):
        following = each(np.zeros((cores, 8), "int32"), mode=mode)
        same(following[:, 0], np.roll(range(cores), -1))
    with pytest.raises(ValueError, match=f"num_cores.. = 64 on {PARTS[64]}, got .56, 8"):
        made(np.zeros((56, 8), "int32"))


def test_another_size_is_solved_from_a_shape_that_has_it():
    made = kernel(
        "X: T.Tensor((n * T.num_cores(),)), Y: T.Tensor((1,), 'int32')",
        "Y[0] = n",
        1,
        n=T.dynamic("n"),
    )
    for cores, each in on_each_part(made):
        same(each(np.zeros(4032, "float32")), 4032 // cores)


def test_the_text_is_no_more_careful_than_with_a_constant():
    def careful(cores):
        text = al.jit(out_idx=-1)(softmax.__wrapped__)(1000, cores=cores).source
        return [text.count(word) for word in ("int64_t", "uint32_t", "if (", " Al", "ASCEND_LANG")]

    assert careful(T.num_cores()) == careful(64)


def test_jit_takes_it_as_an_argument_and_compiles_once():
    @T.macro
    def twice():
        return 2 * T.num_cores()

    @al.jit(out_idx=0, target=PARTS[56])
    def factory(number):
        @T.prim_func
        def main(Y: T.Tensor((2,), "int32")):
            with T.Kernel(1):
                Y[0], Y[1] = number, twice()

        return main

    assert factory(T.num_cores() + 1) is factory(T.num_cores() + 1)
    same(factory(T.num_cores() + 1)(), [57, 112])
    same(factory(T.num_cores() + 2)(), [58, 112])


def test_the_eager_style_returns_a_row_for_each_core():
    @al.jit(target=PARTS[72])
    def spread(X):
        X: T.Tensor((T.const("n"),), "int32")
        Y = T.empty((T.num_cores(), X.shape[0]), "int32")
        with T.Kernel(T.num_cores()) as core:
            x = T.alloc_shared(X.shape, "int32")
            T.copy(X, x)
            T.copy(x, Y[core, :])
        return Y

    x = np.arange(8, dtype="int32")
    assert spread(x).shape == (72, 8)
    same(spread(x), x)


def test_on_a_mesh():
    body = "Y[0] = T.num_cores() + T.device_index()"
    made = kernel("Y: T.Tensor((1,), 'int32')", body, 0).with_target(PARTS[56])
    same(al.Mesh(2).launch(made), [[56], [57]])


@pytest.mark.parametrize(
    "line",
    [
        "x = T.alloc_shared((T.num_cores(), 8), 'int32')",
        "x = T.alloc_local((T.ceildiv(512, T.num_cores()),), 'int32')",
        "with T.SimtVF(threads=2 * T.num_cores()): pass",
        "for i in T.unroll(T.num_cores(), explicit=True): pass",
    ],
)
def test_a_kernel_cannot_use_it_as_a_constant(line):
    with pytest.raises(al.KernelError, match=r"al\.Target\(part\)\.vector_cores") as caught:
        func("", line)
    assert (caught.value.code, caught.value.text) == ("not-constant", line)


@pytest.mark.parametrize(
    "line", ["if T.num_cores() > 60: pass", "range(T.num_cores())", "min(T.num_cores(), 9)"]
)
def test_nor_can_plain_python(line):
    with pytest.raises(al.KernelError, match="known only at launch") as caught:
        cell(f"pass\n{line}\n")
    assert (caught.value.code, caught.value.line) == ("not-constant", 2)


@pytest.mark.parametrize(("grid", "blocks"), [(64, 64), ("T.num_cores() + 1", 57)])
@pytest.mark.parametrize(
    "meet",
    [
        "T.sync_all()",
        "T.ascend_sync_inter_arrive('PIPE_V', 1)\nT.ascend_sync_inter_wait('PIPE_V', 1)",
    ],
)
def test_more_waiting_blocks_than_cores_are_refused(meet, grid, blocks):
    words = rf"(?s)all {blocks} blocks, but {PARTS[56]} runs only 56.*T\.num_cores\(\)"
    with pytest.raises(al.KernelError, match=words) as caught:
        al.compile(func("", meet, grid), target=PARTS[56])
    assert (caught.value.code, caught.value.text) == ("deadlock", meet.splitlines()[-1])


def test_a_number_of_waiting_blocks_from_an_argument_is_checked_at_launch():
    made = kernel("n: T.int32", "T.sync_all()", blocks="n")
    for cores, each in on_each_part(made):
        each(cores)
        with pytest.raises(al.emulator.Fault, match=rf"{PARTS[cores]}\n.*T\.num_cores") as caught:
            each(cores + 1)
        assert caught.value.code == "deadlock" and "T.sync_all()" in caught.value.python_line


def test_blocks_that_wait_for_no_other_may_be_scheduled_freely():
    made = kernel("", "pass", blocks=100)
    assert not made.is_cooperative and "__schedmode__" not in made.source
