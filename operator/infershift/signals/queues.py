"""Traffic as an outside job queue shows it."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from infershift.metering.queue_meter import QueueMeter, QueueReading, Workers
from infershift.metering.rows import Fault, Scrape, Sums
from infershift.policy.observation import Traffic
from infershift.runtimes.profile import Series
from infershift.signals.freshness import Freshness
from infershift.signals.window import Window


class QueueSignals:
    def __init__(self, name: str, metrics: Mapping[str, str], limit: float) -> None:
        """`metrics` names the metric of each role that the source defines."""
        self.fault: Fault | None = None
        self._name, self._metrics, self._limit = name, metrics, limit
        self._meter = QueueMeter(name)
        self._freshness = Freshness()
        self._window = Window(scraped=True)

    def update(
        self,
        answers: Mapping[str, Scrape | Fault],
        workers: dict[str, Workers],
        measurable: Collection[str],
        now: float,
    ) -> Traffic | None:
        self.fault = None
        values = {role: self._value(role, answers.get(role)) for role in self._metrics}
        depth, in_progress, scrape = values["depth"], values.get("inProgress"), answers.get("depth")
        if depth is None or not isinstance(scrape, Scrape):
            return None
        if self._freshness.is_new(scrape.at, now):
            running = None if in_progress is None else round(in_progress)
            reading = QueueReading(scrape.at, round(depth), running, values.get("finished"))
            self._meter.take(reading, workers, self._limit)
        assert self._meter.snapshot is not None
        complete = self.fault is None and not self._freshness.is_late(now)
        traffic = self._window.update({self._name: self._meter.snapshot}, measurable, now, complete=complete)
        return traffic and replace(traffic, backlog_seconds=self._meter.backlog_seconds)

    def _value(self, role: str, answer: Scrape | Fault | None) -> float | None:
        if isinstance(answer, Scrape):
            sums = Sums(answer.rows, f"queue source {self._name}")
            # A backlog of millions is no absurdity.
            value = sums.counter(Series(role)) if role == "finished" else sums.gauge(Series(role), 1e9)
            self.fault = self.fault or sums.fault
            return value
        # A counter often does not exist until the first job is done, and the depth can stand in for it.
        if answer is not None or role != "finished":
            missing = f"Prometheus has no {self._metrics[role]} for the {role} of queue source {self._name}."
            self.fault = self.fault or answer or Fault("MetricsMissing", missing)
        return None
