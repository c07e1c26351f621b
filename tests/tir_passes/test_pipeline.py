import pytest
import tvm
from tvm import ir, tirx

import ascend_lang as al
from ascend_lang.errors import CompilerBug
from ascend_lang.tir_passes import pipeline
from ascend_lang.tir_passes.ir.regions import block_loop, regions, simd_region
from ascend_lang.tir_passes.ir.traverse import with_body
from examples.kernels import softmax


def parsed():
    return softmax.__wrapped__(100)


def with_statement(func, stmt):
    return with_body(func, with_body(block_loop(func), stmt))


@pytest.mark.parametrize(
    ("breakage", "message"),
    [
        (lambda f: with_body(f, block_loop(f).body), "not one loop over blocks"),
        (lambda f: with_statement(f, tirx.Evaluate(ir.Var("lost", "int32"))), "`lost` is used"),
        (
            lambda f: with_statement(
                f, tirx.SeqStmt([block_loop(f).body, simd_region(regions(f)[0], None)])
            ),
            "one region is inside another",
        ),
    ],
)
def test_the_verifier_names_the_pass_at_fault(monkeypatch, breakage, message):
    monkeypatch.setattr(pipeline, "PASSES", {"Broken": lambda func, _: breakage(func)})
    with pytest.raises(CompilerBug, match=f"after Broken, .*{message}"):
        al.compile(parsed())


def test_unlowered_tir_never_reaches_the_templates(monkeypatch):
    monkeypatch.setattr(pipeline, "PASSES", {})
    with pytest.raises(CompilerBug, match="was not lowered"):
        al.compile(parsed())


def test_tvms_instruments_see_every_pass():
    seen = []

    @ir.instrument.pass_instrument
    class Recorder:
        def run_after_pass(self, module, info):
            seen.append(info.name)

    with tvm.transform.PassContext(instruments=[Recorder()]):
        kernel = al.compile(parsed())
    assert ["input", *seen] == list(kernel.stages)
