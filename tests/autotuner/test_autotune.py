import pickle

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang.autotuner import TuningError, search, set_autotune_inputs
from ascend_lang.cli.main import main
from tests.autotuner.kernels import accumulate, doubled, eager_copy

X = al.testing.random((16, 256))
WRONG, FAULTY, HUGE = {"tile": 16, "shift": 1}, {"tile": 16, "reach": 1}, {"tile": 512}


def statuses(result):
    return [trial.status for trial in result.trials]


def test_the_fastest_right_configuration_wins(capsys):
    configs = [{"tile": 1}, WRONG, {"tile": 4}, FAULTY, HUGE, {"tile": 0}]
    kernel = al.autotune(doubled, configs, X)
    assert statuses(kernel) == ["ok", "disagrees", "ok", "faults", *["does not compile"] * 2]
    assert kernel.config == {"tile": 4} and kernel.trials[2].time_us == kernel.profile(X).time_us
    causes = ["`Y[0, 0]` is", "out-of-bounds", "ub-overflow", "a tile needs a row"]
    skipped = [trial for trial in kernel.trials if trial.time_us is None]
    assert all(cause in trial.reason for cause, trial in zip(causes, skipped, strict=True))
    assert str(kernel.trials).splitlines()[1].startswith("tile=4 ")
    assert capsys.readouterr().err.endswith("] 4/4\n")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(kernel))(X), X * 2)


def test_without_a_majority_a_reference_decides():
    with pytest.raises(TuningError, match="none has a majority"):
        al.autotune(doubled, [WRONG, {"tile": 1}], X)
    kernel = al.autotune(doubled, [WRONG, WRONG, {"tile": 1}], X, reference=lambda x: x * 2)
    assert kernel.config == {"tile": 1}
    assert statuses(al.autotune(doubled, [WRONG, {"tile": 1}], X, atol=1.5)) == ["ok", "ok"]


def test_a_large_search_emulates_only_what_decides_it(monkeypatch):
    monkeypatch.setattr(search, "_SMALL_SEARCH_BYTES", 0)
    monkeypatch.setattr(search, "_SMALL_TRAFFIC_BYTES", 0)
    right = [{"tile": tile} for tile in (1, 2, 4, 8)]
    kernel = al.autotune(doubled, [*right, FAULTY], X)
    assert statuses(kernel) == ["unchecked", "unchecked", "ok", "ok", "faults"]
    assert (
        kernel.config == {"tile": 8} and kernel.trials[1].time_us == doubled(2).profile(X).time_us
    )
    assert statuses(al.autotune(doubled, [*right, WRONG, WRONG], X))[:4] == ["ok"] * 4
    referred = al.autotune(doubled, [*right, WRONG], X, reference=lambda x: x * 2)
    assert statuses(referred) == [*["unchecked"] * 3, "ok", "disagrees"]
    assert statuses(al.autotune(doubled, right, X, check_all=True)) == ["ok"] * 4


def test_if_nothing_works_the_error_says_why():
    with pytest.raises(TuningError, match=r"(?s)no configuration works.*ub-overflow") as caught:
        al.autotune(doubled, [HUGE, {"tlie": 1}], X)
    assert "tile" in caught.value.trials[1].reason


def test_a_tensor_written_in_place_is_compared_and_restored():
    total = np.zeros(512, "float32")
    kernel = al.autotune(accumulate, {"tile": [64, 128, 384]}, total)
    assert statuses(kernel) == ["ok", "ok", "disagrees"] and not total.any()


def test_inputs_are_made_from_sizes():
    assert al.autotune(doubled, {"tile": [1, 4]}, rows=16).config == {"tile": 4}
    with pytest.raises(ValueError, match="rows"):
        al.autotune(doubled, {"tile": [1, 4]})


@pytest.mark.parametrize("configs", [[], {"tile": []}, [4], 4, {k: range(99) for k in "abcdef"}])
def test_bad_configurations_are_refused(configs):
    with pytest.raises(ValueError, match="config"):
        al.autotune(doubled, configs, X)


def test_the_decorator_tunes_once_what_a_call_leaves_out():
    tuned = al.autotune(configs=lambda **_: {"tile": [1, 4]}, timeout=9)(doubled)
    with set_autotune_inputs(X):
        kernel = tuned()
    assert kernel.config == {"tile": 4} and tuned() is kernel
    assert tuned(rows=16).config == {"tile": 4}
    assert tuned(tile=1) is doubled(1)
    with pytest.raises(TypeError, match="no option `supply_prog`"):
        al.autotune(configs=[{}], supply_prog=print)


def test_an_eager_function(capsys):
    tuned = al.autotune(configs={"tile": [64, 256]})(eager_copy)
    for x in X[:2]:
        np.testing.assert_array_equal(tuned(x), x)
    assert capsys.readouterr().err.count("Emulating [") == 3
    assert al.autotune(eager_copy, {"tile": [64, 256]}, X[0]).config == {"tile": 256}


def test_on_a_device_only_right_kernels_are_launched(npu, torch):
    total = torch.zeros(512).to("npu")
    kernel = al.autotune(accumulate, {"tile": [64, 128, 384]}, total)
    assert [trial.measured for trial in kernel.trials] == [True, True, False]
    assert not total.cpu().any()


def test_the_profile_page_plots_the_trials(tmp_path, capsys):
    script, page = tmp_path / "tuned.py", tmp_path / "page.html"
    script.write_text(
        "import ascend_lang as al\nfrom tests.autotuner.kernels import doubled\n"
        "best = al.autotune(doubled, {'tile': [1, 4, '<b>']}, rows=16)\n"
    )
    assert main(["profile", f"{script}:best", "rows=16", "--html", str(page)]) == 0
    assert "tile=4" in capsys.readouterr().out
    assert "width:100.0%" in page.read_text() and "&lt;b&gt;" in page.read_text()
