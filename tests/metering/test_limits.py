from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infershift.policy.decision import Reason
from tests.metering.support import Watcher, histogram, vllm

TTFT = "vllm:time_to_first_token_seconds"


def after(latencies, limit, **counts):
    watcher = Watcher(latency=limit)
    watcher.see(vllm())
    watcher.see(vllm(latencies, **counts))
    return watcher


def test_a_limit_on_an_edge_is_judged_exactly():
    assert after([2.6] * 19 + [5.1], limit=5).verdict.met is True
    verdict = after([2.6] * 18 + [5.1] * 2, limit=5).verdict
    assert (verdict.met, verdict.reason) == (False, Reason.LATENCY_OVER_LIMIT)
    assert "2 of 20 answers" in verdict.clause


def test_a_limit_between_edges_is_not_judged_by_interpolation():
    """Interpolating would give a p95 of 4.875 s here."""
    watcher = after([2.6] * 40, limit=3)
    assert (watcher.verdict.met, watcher.verdict.reason) == (None, Reason.BETWEEN_BUCKETS)
    assert "between the edges 2.5s and 5s" in watcher.verdict.clause
    assert "add an edge at 3 with --custom-histogram-buckets" in watcher.verdict.clause
    assert watcher.traffic.p95.latency == pytest.approx(2.6)


@pytest.mark.parametrize(("latencies", "met"), [([2.4] * 39 + [2.9], True), ([2.6] * 36 + [6] * 4, False)])
def test_between_edges_what_is_certain_still_counts(latencies, met):
    assert after(latencies, limit=3).verdict.met is met


def test_a_limit_past_the_last_edge_says_so():
    assert "above the last edge" in after([200] * 20, limit=300).verdict.clause


@given(st.lists(st.floats(0.001, 200), min_size=1, max_size=60), st.floats(0.1, 150), st.integers(0, 5))
def test_the_truth_is_always_between_the_certain_and_the_possible(latencies, limit, errors):
    traffic = after(latencies, limit, errors=errors).traffic
    counts = traffic.recent
    assert (counts.answered, counts.errors) == (len(latencies), errors)
    # An edge within half a percent of the limit counts as the limit.
    assert counts.late <= sum(latency > limit * 0.995 for latency in latencies)
    assert counts.late + counts.unsure >= sum(latency > limit * 1.005 for latency in latencies)


def test_errors_that_vllm_calls_successes_count_against_goodput():
    watcher = after([1] * 10, limit=5, errors=30)
    assert (watcher.verdict.met, watcher.verdict.reason) == (False, Reason.SERVER_ERRORS)
    assert "goodput is 25%" in watcher.verdict.clause
    assert not watcher.traffic.samples
    assert after([1] * 10, limit=5, aborts=30).verdict.reason is Reason.GOODPUT_UNDER_TARGET


def test_callers_who_time_out_without_a_trace_count_against_goodput():
    watcher = Watcher(latency=5)
    for second in range(12):
        watcher.see(vllm([1] * (second // 3), waiting=40, running=4))
    assert watcher.traffic.recent.missed == 0
    assert (watcher.verdict.met, watcher.verdict.reason) == (False, Reason.GOODPUT_UNDER_TARGET)


def test_a_busy_server_that_keeps_up_has_nothing_overdue():
    watcher = Watcher(latency=5)
    for second in range(30):
        assert watcher.see(vllm([2] * 20 * second, running=40)).overdue == 0
    assert watcher.verdict.met is True
    assert watcher.traffic.rate == pytest.approx(20, rel=0.1)


@pytest.mark.parametrize("pod_shows_restart", [False, True])
def test_a_counter_reset_loses_what_was_in_progress_and_invents_nothing(pod_shows_restart):
    watcher = Watcher(latency=5)
    watcher.see(vllm([9] * 500))
    watcher.see(vllm([9] * 500 + [1] * 20, running=3))
    if pod_shows_restart:
        watcher.started_at = watcher.now + 0.5
    assert not watcher.see(vllm([1] * 2)).complete
    counts = watcher.see(vllm([1] * 12)).recent
    assert (counts.met, counts.late, counts.errors, watcher.traffic.complete) == (30, 0, 3, True)


def test_a_reset_that_the_count_hides_is_seen_in_the_buckets():
    watcher = Watcher(latency=5)
    watcher.see(vllm([9] * 5))
    counts = watcher.see(vllm([1] * 20)).recent
    assert counts.late == 0 and counts.met == counts.unsure


def test_counters_that_vanish_and_return_are_not_news():
    watcher = Watcher(latency=5)
    watcher.see(vllm([9] * 500))
    assert not watcher.see("vllm:num_requests_waiting 0\nvllm:num_requests_running 0").complete
    counts = watcher.see(vllm([9] * 500 + [1] * 3)).recent
    assert (counts.met, counts.missed) == (3, 0)


def test_a_late_first_token_counts_once_its_request_ends():
    watcher = Watcher(first_token=1)
    watcher.see(vllm(extra=histogram(TTFT, [])))
    late = histogram(TTFT, [3] * 4 + [0.1] * 8)
    assert watcher.see(vllm(running=12, extra=late)).recent.total == 0
    counts = watcher.see(vllm([20] * 12, extra=late)).recent
    assert (counts.met, counts.over_first_token, counts.unsure) == (8, 4, 0)


@pytest.mark.parametrize(
    "name", ["request_time_per_output_token", "inter_token_latency", "time_per_output_token"]
)
def test_every_name_that_vllm_has_had_for_token_times_is_read(name):
    tokens = 1 if name.startswith("request") else 50
    watcher, edges = Watcher(per_token=0.2), (0.1, 0.2, 0.5)
    watcher.see(vllm(extra=histogram(f"vllm:{name}_seconds", [], edges)))
    times = histogram(f"vllm:{name}_seconds", ([0.05] * 15 + [0.4] * 5) * tokens, edges)
    counts = watcher.see(vllm([3] * 20, extra=times)).recent
    assert (counts.met, counts.over_per_token) == (15, 5)


def test_estimates_keep_the_mean_and_reach_the_tail():
    watcher, answered, batch = Watcher(latency=60), [], [1.2] * 90 + [22] * 10
    learned = {}
    for _ in range(17):
        learned |= watcher.see(vllm(answered, running=1)).samples
        answered = answered + batch
    samples = learned["gpu"]
    assert fmean(sample.latency for sample in samples) == pytest.approx(fmean(batch), rel=0.15)
    assert 20 <= watcher.traffic.p95.latency <= 30
