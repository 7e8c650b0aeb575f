from collections import Counter
from dataclasses import replace

import pytest

from infershift.replay.traces import poisson
from infershift.routing.snapshot import Counts, Sample, Snapshot
from infershift.signals.arrivals import ArrivalRate
from infershift.signals.window import Window

QUIET = Snapshot("first", 1000, 1, 0, 0, 0, 0, {}, {}, {}, 0, [])


def estimates(phases, seed=1):
    per_second = Counter(int(at) for at, _ in poisson(phases, seed))
    arrivals = ArrivalRate()
    for second in range(sum(seconds for seconds, _ in phases)):
        arrivals.add(per_second[second], 1.0)
        yield arrivals.rate, arrivals.trend


def test_a_steady_rate_reads_steadily():
    assert all(rate == pytest.approx(2, rel=0.15) for rate, _ in list(estimates([(3600, 2)]))[400:])


def test_a_step_is_found_in_seconds_and_is_no_trend():
    rates, trends = zip(*estimates([(900, 2), (300, 20), (60, 0)]), strict=True)
    assert rates[904] == pytest.approx(20, rel=0.3)
    assert rates[1210] == 0
    assert not any(trends)


def test_a_ramp_is_a_trend():
    *_, (_, trend) = estimates([(30, 5 + 2 * step) for step in range(12)])
    assert trend == pytest.approx(2 / 30, rel=0.4)


def test_uneven_polls_give_the_same_rate():
    arrivals = ArrivalRate()
    for seconds in [0.25, 0.25, 1.5, 3.0] * 20:
        arrivals.add(round(4 * seconds), seconds)
    assert arrivals.rate == pytest.approx(4)


def test_no_snapshot_is_unknown_and_not_idle():
    assert Window().update({}, [], 0) is None


def test_old_totals_are_not_news_but_a_restarted_gateways_are():
    window = Window()
    old = replace(QUIET, arrivals=500, counts={"cpu": Counts(met=500)})
    assert window.update({"a": old}, [], 0).recent.total == 0
    assert window.update(
        {"a": replace(old, arrivals=503, counts={"cpu": Counts(met=502, late=1)})}, [], 5
    ).recent == Counts(2, 1)
    restarted = replace(QUIET, instance="second", uptime=2, arrivals=4, counts={"cpu": Counts(met=4)})
    traffic = window.update({"a": restarted}, [], 10)
    assert (traffic.arrived, traffic.recent) == (4, Counts(6, 1))


def test_the_window_reaches_back_only_as_far_as_it_must():
    window = Window()
    window.update({"a": QUIET}, [], 0)
    slow = Sample("cpu", 0, 9, None, None, 1, 1)
    first = replace(QUIET, counts={"cpu": Counts(late=5)}, sampled=5, samples=[slow] * 5)
    window.update({"a": first}, [], 1)
    assert window.update({"a": first}, [], 600).p95.latency == 9
    second = replace(
        QUIET, counts={"cpu": Counts(20, 5)}, sampled=25, samples=[replace(slow, latency=1)] * 20
    )
    traffic = window.update({"a": second}, ["cpu"], 601)
    assert (traffic.recent, traffic.p95.latency, len(traffic.samples["cpu"])) == (Counts(met=20), 1, 20)
    assert window.update({"a": second}, [], 5000).recent.total == 0
