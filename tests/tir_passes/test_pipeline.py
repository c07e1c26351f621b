import pytest
import tvm
from tvm import ir
from tvm.script import tirx as stock

import ascend_lang as al
from ascend_lang.tir_passes import pipeline
from ascend_lang.tir_passes.options import Options
from examples.kernels import reduce_tile, softmax
from tests.runtime.test_mesh import rotate


@stock.prim_func
def doubled(A: stock.Buffer((7, 100), "float32"), B: stock.Buffer((7, 100), "float32")):
    for i, j in stock.grid(7, 100):
        B[i, j] = A[i, j] * 2


def on_threads():
    return reduce_tile.__wrapped__((8, 1024), (8,), "float32", "sum", 1, simd=False)


KERNELS = {
    "simd": lambda: softmax(100),
    "simt": lambda: al.compile(on_threads()),
    "stock": lambda: al.compile(doubled),
    "mesh": rotate,
}


@pytest.mark.parametrize("kind", KERNELS)
def test_every_stage_can_be_printed(kind):
    stages = KERNELS[kind]().stages
    assert list(stages) == ["input", *(each.name for each in pipeline.PASSES)]
    assert all("@T.prim_func" in text for text in stages.values())


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("AscendSimtVFNameThreadIndex", "thread_index"),
        ("AscendSimtVFTileOpsToLoops", "T.parallel"),
        ("AscendSimtVFChooseLayouts", "thread_bits"),
        ("AscendSimtVFDistribute", "asc_reduce_add"),
        ("LowerSimt", "asc_syncthreads"),
    ],
)
def test_the_steps_on_threads_show_in_their_stages(name, result):
    stages = KERNELS["simt"]().stages
    assert next(stage for stage, text in stages.items() if result in text) == name


def test_passes_share_nothing_but_the_tir():
    """So any of them can run again by itself, in any order."""
    stages = list(pipeline.lower(on_threads(), Options()).values())
    steps = zip(pipeline.PASSES, stages[:-1], stages[1:], strict=True)
    for each, before, after in reversed(list(steps)):
        assert each.transform(before, Options()).script() == after.script(), each.name


@pytest.mark.parametrize(
    ("unit", "parsed"), [("Simd", on_threads), ("Simt", lambda: softmax.__wrapped__(100))]
)
def test_the_passes_of_an_unused_unit_rebuild_nothing(unit, parsed):
    names, stages = zip(*pipeline.lower(parsed(), Options()).items(), strict=True)
    assert all(stages[at].same_as(stages[at - 1]) for at, name in enumerate(names) if unit in name)


def test_tvms_instruments_see_every_pass():
    seen = []

    @ir.instrument.pass_instrument
    class Recorder:
        def run_after_pass(self, module, info):
            seen.append(info.name)

    with tvm.transform.PassContext(instruments=[Recorder()]):
        kernel = al.compile(softmax.__wrapped__(100))
    assert ["input", *seen] == list(kernel.stages)
