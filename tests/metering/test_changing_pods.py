"""The real policy on simulated servers, whose scrapes are staggered and far apart."""

from dataclasses import replace

import pytest

from infershift.metering.rows import Row, Scrape
from infershift.policy.decide import decide
from infershift.policy.observation import Observation, Replicas
from infershift.policy.speed import Speed
from infershift.routing.table import Limits
from infershift.runtimes.profile import MetricSet, Series
from infershift.signals.servers import Server, ServerSignals
from tests.metering.support import Watcher, vllm
from tests.policy.support import CPU, memory_at, spec_of

ONE_A_SECOND = Speed(alone=1, slowdown=1, typical_strain=0.1, tail_strain=0.15, samples=256, certainty=100)


@pytest.mark.parametrize("interval", [1, 30, 60])
def test_a_shrink_does_not_cause_the_next(interval):
    signals = ServerSignals(MetricSet(Series("waiting"), answered=Series("done")), Limits(10), patience=90)
    spec, memory = (
        spec_of(replace(CPU, max_replicas=30), routing="Direct"),
        memory_at("cpu", cpu=ONE_A_SECOND),
    )
    count, done, scrapes, counts = 30, [0.0] * 30, {}, []
    for now in range(900):
        for pod in range(count):
            done[pod] += 8 / count
            if (now + 7 * pod) % interval == 0:
                scrapes[str(pod)] = Scrape(now, [Row("waiting", {}, 0), Row("done", {}, int(done[pod]))])
        traffic = signals.update([Server(str(pod), "cpu", True) for pod in range(count)], scrapes, [], now)
        decision, memory = decide(spec, Observation(traffic, {"cpu": Replicas(count, count)}), memory, now)
        counts.append(count := decision.plans["cpu"].replicas)
    assert min(counts) >= 9 and counts[-1] <= 12


def test_a_pod_that_is_unready_for_a_moment_does_not_upset_the_counts():
    watcher = Watcher()
    for answered in (0, 500):
        watcher.see(vllm(), vllm([1] * answered))
    watcher.see(vllm())
    for answered in (510, 520):
        traffic = watcher.see(vllm(), vllm([1] * answered))
    assert traffic.recent.total == 510
