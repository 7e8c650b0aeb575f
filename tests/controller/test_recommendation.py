import pytest

from infershift.controller.recommendation import Savings
from infershift.policy.decision import Advice

ADVICE = Advice("GPU", 1, False, "Would.", cost_per_hour=1.0, current_cost_per_hour=3.0)


def test_savings_add_up_only_while_there_is_advice_and_carry_over_a_restart():
    savings = Savings(None)
    for now in range(1801):
        first = savings.update(ADVICE, now)
    assert savings.update(None, 1802) == first
    assert savings.update(ADVICE, 5000).saved == pytest.approx(1.0)

    restarted = Savings(first)
    for now in range(9000, 10_801):
        second = restarted.update(ADVICE, now)
    assert (second.saved, second.since) == (pytest.approx(2.0), first.since)
