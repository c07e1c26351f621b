import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.ops.harness import scalar
from tests.emulator.ops.tensor.forms import BITS, SIZE, active_lanes, leading, numbers, positions

A = numbers("f4", -30, 30)
LANES = active_lanes(64)
# Three repeats with a block stride of 2 and a repeat stride of 17, as [repeat, lane].
REPEATS = A[positions("f4", np.arange(64), 3, 2, 17)]
KINDS = {"Sum": np.sum, "Max": np.max, "Min": np.min}
WORK = "LocalTensor<{}> work(TPosition::VECCALC, 65536, 128);"


def spaced(results, dtype="f4"):
    """Each repeat's results, with as many untouched elements after them."""
    results = np.asarray(results, dtype).reshape(3, -1)
    return leading(np.c_[results, np.full_like(results, 7)])


def as_float(indices):
    return np.asarray(indices, "u4").view("f4")


def by_repeat():
    for kind, function in KINDS.items():
        type_, blocks = f"ReduceType::{kind.upper()}", function(REPEATS.reshape(3, 8, 8), axis=2)
        yield scalar(f"BlockReduce{kind}(tout, ta, 3, 64, 2, 2, 17);", spaced(blocks), a=A)
        yield scalar(f"ReduceDataBlock<{type_}>(tout, ta, 64, 3, 2, 2, 17);", spaced(blocks), a=A)
        order = "" if kind == "Sum" else ", ReduceOrder::ORDER_ONLY_VALUE"
        for name in (f"WholeReduce{kind}", f"ReduceRepeat<{type_}>"):
            code = f"{BITS} {name}(tout, ta, bits, 3, 2, 2, 17{order});"
            yield scalar(code, spaced(function(REPEATS[:, LANES], axis=1)), a=A)
    pairs = spaced(REPEATS.reshape(3, 32, 2).sum(axis=2))
    yield scalar("PairReduceSum(tout, ta, 3, 64, 2, 2, 17);", pairs, a=A)
    yield scalar("ReducePairElem<ReduceType::SUM>(tout, ta, 64, 3, 2, 2, 17);", pairs, a=A)
    sums = spaced(REPEATS[:, :9].sum(axis=1))
    yield scalar("RepeatReduceSum(tout, ta, 3, 9, 0, 2, 2, 17);", sums, a=A)
    values, indices = REPEATS.max(axis=1), as_float(REPEATS.argmax(axis=1))
    orders = {
        "VALUE_INDEX": (values, indices),
        "INDEX_VALUE": (indices, values),
        "ONLY_INDEX": (indices,),
    }
    for order, columns in orders.items():
        code = f"WholeReduceMax(tout, ta, 64, 3, 2, 2, 17, ReduceOrder::ORDER_{order});"
        yield scalar(code, spaced(np.stack(columns, axis=1)), a=A)
    shorts = A.astype("i2")
    code = "WholeReduceMin(tout, ta, 128, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_INDEX);"
    yield scalar(code, leading([shorts[:128].argmin(), 0], "i2"), a=shorts)
    code = "SetMaskCount(); WholeReduceSum(tout, ta, 130, 1, 1, 1, 8);"
    yield scalar(code, leading([A[:128].sum(), A[128:130].sum()], "i4"), a=shorts)


def whole():
    for count in (5, 70, 190, 250, 1000):
        code = f"{WORK.format('float')} ReduceSum(tout, ta, work, {count});"
        yield scalar(code, leading([A[:count].sum()]), a=A)
    yield scalar("ReduceSum(tout, ta, ta, 5000);", leading([5000], "i4"), a=np.ones(5120, "i4"))
    yield scalar("ReduceSum(tout, ta, ta, 300);", leading([A[:300].sum()], "i8"), a=A.astype("i8"))
    # The library's order: the sum of each repeat, and then the sum of those. Each 1 is then lost.
    uneven = np.zeros(SIZE, "f4")
    uneven[[0, 1, 64, 65]] = 2**25, 1, -(2**25), 1
    yield scalar("ReduceSum(tout, ta, ta, 320);", leading([0], "f4"), a=uneven)
    yield scalar("ReduceSum(tout, ta, ta, 256);", leading([2], "f4"), a=uneven)
    at = positions("f4", LANES, 5, 1, 9)
    yield scalar(f"{BITS} ReduceSum(tout, ta, ta, bits, 5, 9);", leading([A[at].sum()]), a=A)
    for kind, find in (("Max", np.argmax), ("Min", np.argmin)):
        for dtype in ("f2", "f4", "i8"):
            a, index = A.astype(dtype), find(A[:300])
            raw = np.array([index], f"u{a.itemsize}").view(dtype)
            yield scalar(
                f"Reduce{kind}(tout, ta, ta, 300, true);", leading(np.r_[a[index], raw]), a=a
            )
        yield scalar(
            f"Reduce{kind}(tout[1], ta, ta, 70);", leading([7, KINDS[kind](A[:70])], "f4"), a=A
        )
        index = at.ravel()[find(A[at])]
        code = f"{BITS} Reduce{kind}(tout, ta, ta, bits, 5, 9, true);"
        yield scalar(code, leading([A[index], as_float(index)], "f4"), a=A)
    # The library waits for a sum, so scalar code may read it with no flag.
    code = "ReduceSum(ta, ta, ta, 8); out[0] = pa[0];"
    yield scalar(code, leading([A[:8].sum()]), a=A)


CASES = [*by_repeat(), *whole()]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_call(case):
    case.check()


FAULTS = {
    "ReduceSum(tout, ta, ta[1016], 1000);": "out-of-bounds",
    "WholeReduceMax(tout[1], ta, 64, 1, 1, 1, 8);": "misaligned",
    f"{WORK.format('float')} Abs(work, ta, 69); ReduceMax(tout, work, ta, 70);": "uninitialized",
    "ReduceMax(ta, ta, ta, 8); out[0] = pa[0];": "race",
}


@pytest.mark.parametrize("mode", ["reference", "fast"])
@pytest.mark.parametrize("code", FAULTS, ids=lambda code: code[-60:])
def test_fault(code, mode):
    with pytest.raises(emulator.Fault) as caught:
        scalar(code, A, a=A).run(mode)
    assert caught.value.code == FAULTS[code]
