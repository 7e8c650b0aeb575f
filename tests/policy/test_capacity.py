import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infershift.policy import words
from infershift.policy.capacity import Capacity
from infershift.policy.speed import Speed, fit_speed
from infershift.routing.snapshot import Sample
from infershift.routing.table import Limits
from tests.policy.support import CPU, GPU, run, spec_of


def sample(seconds, crowd):
    return Sample("cpu", 1.0, 1.0 + seconds, None, None, crowd, crowd)


def test_speed_and_slowdown_are_recovered_from_noisy_requests():
    chance = random.Random(1)
    crowds = [chance.randint(1, 8) for _ in range(256)]
    samples = [sample(2 * (1 + 0.25 * (crowd - 1)) * chance.uniform(0.7, 1.3), crowd) for crowd in crowds]
    speed = fit_speed(samples, Limits(latency=10), None)
    assert (speed.alone, speed.slowdown) == (pytest.approx(2, rel=0.1), pytest.approx(0.25, rel=0.2))


@pytest.mark.parametrize("rate", [3, 8])
def test_long_requests_gathering_a_crowd_do_not_pass_for_a_slowdown(rate):
    fixed = replace(GPU, min_replicas=3, max_replicas=3)
    speed = run(spec_of(fixed), [(300, 0), (1500, rate)]).memory.stored.learned["gpu"].speed
    assert speed.slowdown == pytest.approx(0.1, abs=0.04)


def test_a_replica_only_ever_seen_full_is_not_called_too_slow():
    speed = fit_speed([sample(12, 4)] * 20, Limits(latency=10), None)
    capacity = Capacity(speed, 4, 10, 0.05)
    assert not capacity.too_slow
    assert capacity.per_replica == pytest.approx(4 / 12)


@pytest.mark.parametrize(("target", "rate"), [(CPU, 0.9), (GPU, 15)])
def test_the_model_sizes_a_simulated_tier_closely(target, rate):
    def goodput(replicas):
        fixed = replace(target, min_replicas=replicas, max_replicas=replicas)
        simulation = run(spec_of(fixed), [(300, 0), (1500, rate)])
        return simulation.counts.met / simulation.counts.total, simulation.memory.stored.learned[
            target.name
        ].speed

    needed = Capacity(goodput(4)[1], target.concurrency, 10, 0.05).replicas_for(rate)
    assert goodput(needed)[0] >= 0.95 > goodput(needed - 1)[0]


@given(
    alone=st.floats(1e-5, 1e4),
    slowdown=st.floats(0, 1),
    strain=st.floats(1e-5, 100),
    spread=st.floats(1, 1000),
    concurrency=st.integers(1, 4096),
    rate=st.floats(0, 1e12),
)
def test_any_speed_and_rate_give_enough_replicas_to_keep_up(
    alone, slowdown, strain, spread, concurrency, rate
):
    capacity = Capacity(Speed(alone, slowdown, strain, strain * spread, 20), concurrency, 10, 0.05)
    assert capacity.replicas_for(rate) * capacity.per_replica >= rate


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.0123, "12.3ms"), (0.9999, "1s"), (1.4, "1.4s"), (90, "90s"), (300, "5m"), (3725, "1h2m5s")],
)
def test_durations_read_like_the_spec(seconds, text):
    assert words.duration(seconds) == text


def test_a_single_miss_never_reads_as_all_met():
    assert (words.percent(0.99999), words.percent(1), words.percent(0.95)) == ("99.99%", "100%", "95%")


def test_one_freak_request_does_not_set_the_speed_but_two_do():
    usual = [sample(1, 1)] * 3 + [sample(1, 2)] * 9
    speed = fit_speed([*usual, sample(40, 2)], Limits(latency=3), None)
    assert (speed.alone, speed.slowdown, speed.samples) == (1, 0, 13)
    assert fit_speed([*usual, sample(40, 2), sample(30, 2)], Limits(latency=3), None).alone > 3
