"""The real policy on a simulated queue, which Prometheus scrapes every 15 s."""

from dataclasses import replace

import pytest

from infershift.metering.queue_meter import Workers
from infershift.metering.rows import Row, Scrape
from infershift.policy.decide import decide
from infershift.policy.memory import Memory
from infershift.policy.observation import Observation, Replicas
from infershift.signals.queues import QueueSignals
from tests.policy.support import CPU, GPU, spec_of

ROLES = ("depth", "inProgress", "finished")
WORKER = replace(CPU, max_replicas=40)
START_SECONDS = 20


class Queue:
    def __init__(self, *targets, roles=ROLES, job_seconds=None, limit=600, idle_after=60):
        self.spec = spec_of(*targets or [WORKER], limit=limit, routing="None", idle_after=idle_after)
        self.depth = self.finished = self.interrupted = self.now = 0
        self.history, self.spoil = [], {}
        self._job_seconds = job_seconds or {"cpu": 30}
        self._signals = QueueSignals("jobs", {role: role for role in roles}, limit)
        self._memory, self._scrapes = Memory(), {}
        # For each worker: when it is ready, and when its job ends.
        self._workers = {name: [] for name in self.spec.targets}
        self._stopping = []

    def run(self, seconds, jobs_a_second=0.0):
        for _ in range(seconds):
            self.now += 1
            self.depth += int(self.now * jobs_a_second) - int((self.now - 1) * jobs_a_second)
            self._work()
            self._control()
        return self

    def _work(self):
        self.finished += sum(end <= self.now for end in self._stopping)
        self._stopping = [end for end in self._stopping if end > self.now]
        for name, workers in self._workers.items():
            for worker in workers:
                if worker[1] and worker[1] <= self.now:
                    self.finished, worker[1] = self.finished + 1, None
                if worker[0] <= self.now and not worker[1] and self.depth:
                    self.depth, worker[1] = self.depth - 1, self.now + self._job_seconds[name]

    def _control(self):
        if self.now % 15 == 1:
            running = sum(bool(end) for each in self._workers.values() for _, end in each) + len(
                self._stopping
            )
            values = dict(zip(ROLES, (self.depth, running, self.finished), strict=True)) | self.spoil
            self._scrapes = {
                role: Scrape(self.now, [Row(role, {}, value)])
                for role, value in values.items()
                if value is not None
            }
        replicas = {
            name: Replicas(
                live=len(each),
                ready=sum(ready <= self.now for ready, _ in each),
                start_seconds=START_SECONDS if any(ready == self.now for ready, _ in each) else None,
            )
            for name, each in self._workers.items()
        }
        ready = {name: Workers(found.ready, 1) for name, found in replicas.items()}
        traffic = self._signals.update(self._scrapes, ready, list(ready), self.now)
        self.decision, self._memory = decide(
            self.spec, Observation(traffic, replicas), self._memory, self.now
        )
        for name, workers in self._workers.items():
            wanted = self.decision.plans[name].replicas
            self.interrupted += max(0, sum(bool(end) for _, end in workers) - wanted)
            self._stopping += [end for _, end in workers[wanted:] if end]
            workers[:] = workers[:wanted] + [
                [self.now + START_SECONDS, None] for _ in range(wanted - len(workers))
            ]
        self.history.append(sum(map(len, self._workers.values())))

    @property
    def fault(self):
        return self._signals.fault


@pytest.mark.parametrize("roles", [ROLES, ROLES[:2]], ids=["with a counter", "without"])
@pytest.mark.parametrize("jobs", [10, 100, 300])
def test_a_backlog_is_drained_within_the_limit_by_not_many_more_workers_than_that_takes(jobs, roles):
    queue = Queue(roles=roles).run(200)
    assert queue.decision.placement == "Idle"
    queue.depth = jobs
    queue.run(600)
    assert queue.finished == jobs
    assert max(queue.history) <= 2.5 * jobs * 30 / 600 + 1
    assert queue.run(200).history[-1] == 0


def test_steady_jobs_settle_on_enough_workers():
    queue = Queue().run(3 * 3600, jobs_a_second=0.2)
    last_hour = queue.history[-3600:]
    assert 6 <= min(last_hour) <= max(last_hour) <= 9
    assert queue.depth <= 0.2 * 600


def test_a_job_in_progress_keeps_its_worker_though_the_queue_is_empty():
    queue = Queue(job_seconds={"cpu": 500})
    queue.depth = 1
    assert min(queue.run(520).history) == 1
    assert queue.run(150).history[-1] == 0


@pytest.mark.parametrize("role", ["depth", "inProgress"])
@pytest.mark.parametrize("value", [None, float("nan"), float("inf"), -1])
def test_a_bad_signal_is_named_and_removes_no_worker(role, value):
    queue = Queue()
    queue.depth = 100
    workers = queue.run(200).history[-1]
    queue.spoil = {role: value}
    assert min(queue.run(1800).history[200:]) == workers > 1
    assert role in queue.fault.message


def test_a_good_depth_adds_workers_while_the_other_signal_is_bad():
    queue = Queue().run(100, jobs_a_second=0.02)
    queue.spoil, queue.depth = {"inProgress": None}, 200
    assert queue.run(200).history[-1] >= 10


def test_a_backlog_too_big_for_cpu_moves_to_gpu_and_then_to_zero():
    queue = Queue(
        replace(CPU, max_replicas=2), replace(GPU, concurrency=1), job_seconds={"cpu": 30, "gpu": 2}
    )
    queue.depth = 400
    assert queue.run(400).decision.placement == "GPU"
    assert (queue.run(900).finished, queue.history[-1]) == (400, 0)


def test_long_jobs_keep_their_workers_and_then_leave_no_spare_one():
    queue = Queue(replace(WORKER, min_replicas=1), job_seconds={"cpu": 1200}, limit=3600)
    queue.depth = 20
    queue.run(2 * 3600)
    assert queue.finished == 20 and queue.interrupted == 0
    assert max(queue.history) > 5 and queue.history[-1] == 1


def test_jobs_that_dead_workers_left_behind_buy_nothing():
    queue = Queue(WORKER, replace(GPU, concurrency=1))
    queue.spoil = {"inProgress": 12}
    assert set(queue.run(3600).history) == {1}
