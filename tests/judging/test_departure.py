"""The first departure is the first step that bears on the commit that differs."""

import pytest

from tests.report.samples import compared, scripted
from tests.scripts import LOOK, refund

TOTAL = (*LOOK, '{"total": 25.0}')


@pytest.mark.parametrize(
    ("golden", "candidate", "call"),
    [
        (["Hello.", refund()], ["Hi there.", refund(99)], 2),
        (["Hello.", refund()], ["Hi there.", "I cannot help."], 2),
        ([LOOK, refund()], [("get_policy", {}), LOOK, refund(99)], 3),
        (["I will refund 25.", refund()], ["I will refund 99.", refund(99)], 1),
        ([TOTAL, refund()], [refund(99)], 1),
        ([LOOK, refund()], [("get_order", {"order_id": "7"}), refund(order_id="7")], 1),
    ],
    ids=["greeting", "greeting and no act", "another look-up", "a plan", "a look-up left out", "the wrong order"],
)
def test_wording_and_look_ups_count_only_where_they_hold_a_value_that_differs(golden, candidate, call):
    departure = compared(scripted(*golden), scripted(*candidate)).departure
    assert (departure.stage, departure.call) == ("proposer", call)
