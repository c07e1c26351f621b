"""`CrossCoreSetFlag` and `CrossCoreWaitFlag`: which pipe they hold, and what they can count."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.checks.test_cores import EXCHANGE, exchange_arguments
from tests.emulator.running import edited, fault_of, flag, run

pytestmark = pytest.mark.filterwarnings("error")

SET, WAIT = "CrossCoreSetFlag<0, PIPE_MTE3>(2);", "CrossCoreWaitFlag<0, PIPE_MTE2>(2);"
WAIT_ON_V = WAIT.replace("MTE2", "V")


def meeting(code):
    return edited(EXCHANGE, "SyncAll();", code)


@pytest.mark.parametrize(
    "code",
    [
        SET + WAIT,
        SET + WAIT_ON_V + flag("V_MTE2"),
        SET + WAIT_ON_V + "PipeBarrier<PIPE_ALL>();",
        SET * 15 + WAIT * 15,
        (SET + WAIT) * 20,
    ],
    ids=["its pipe", "through a flag", "through a barrier", "a full counter", "many uses"],
)
def test_a_wait_orders_what_follows_it(code):
    x, mid, y = exchange_arguments(3)
    run(meeting(code), x, mid, y, blocks=3)
    np.testing.assert_array_equal(y, np.roll(x, -8))


@pytest.mark.parametrize(
    ("code", "fault_code", "reason"),
    [
        (SET + WAIT_ON_V, "race", "Mid"),
        (SET * 16 + WAIT * 16, "flag-misuse", "set 16 times"),
        ((SET + WAIT).replace("(2)", "(16)"), "flag-misuse", "0 to 15, not 16"),
    ],
    ids=["another pipe", "overflow", "id"],
)
def test_a_misused_flag_is_a_fault(code, fault_code, reason):
    fault = fault_of(meeting(code), *exchange_arguments(3), blocks=3)
    assert fault.code == fault_code and reason in fault.reason


def test_a_flag_that_a_core_never_waits_for_draws_a_warning():
    source = meeting(SET + WAIT + SET + "if (core == 0) " + WAIT)
    with pytest.raises(emulator.DeviceWarning, match="unpaired-flag"):
        run(source, *exchange_arguments(3), blocks=3)
