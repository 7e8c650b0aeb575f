"""Follows one model server from reading to reading, and reports as a gateway in front of it would."""

import math
from collections import deque
from dataclasses import astuple, replace

from infershift.metering.backlog import Backlog
from infershift.metering.buckets import Buckets
from infershift.metering.estimates import estimate_samples
from infershift.metering.judging import Judge
from infershift.metering.reading import Reading, Totals, missing_fault
from infershift.metering.rows import Fault
from infershift.metering.tally import Tally
from infershift.routing.snapshot import Counts, Snapshot
from infershift.routing.table import Limits
from infershift.runtimes.profile import Histogram, MetricSet

_MOST_PER_SECOND = 1e6
# A server that has been busy for this long has answered something, or soon will.
_FIRST_ANSWER_SECONDS = 60.0
# Counters that cover a longer gap are history, and say nothing about now.
_LONGEST_GAP = 300.0
_QUEUED_READINGS = 3


class ServerMeter:
    def __init__(self, pod: str, instance: str, target: str, metrics: MetricSet, lost: int = 0) -> None:
        """`lost` requests were on this pod when its server last stopped."""
        self.snapshot: Snapshot | None = None
        self.fault: Fault | None = None
        # Nothing that the policy needs is missing.
        self.complete = False
        self.in_progress = 0
        # The most that it has run at once, and whether others had to wait then.
        self.slots = 0
        self.slots_are_full = False
        self.judge = Judge()
        self._pod, self._target, self._metrics = pod, target, metrics
        self._tally = Tally(instance)
        self._tally.add(target, Counts(errors=lost), [])
        self._backlog = Backlog()
        # The last reading whose counters could be read.
        self._base: Reading | None = None
        self._running: deque[tuple[float, int]] = deque(maxlen=128)
        self._busy_since: float | None = None
        self._has_served = False
        self._queued_for = 0
        self._mean_running = self._request_seconds = 0.0
        self._departed = 0
        # Requests that it has counted, or has in progress, and whose arrival was not seen.
        self._found = 0

    def take(self, reading: Reading, limits: Limits) -> None:
        base, self.fault = self._base, reading.fault
        step = self._step(reading)
        seconds = reading.at - base.at if base else 0.0
        if reading.running is None:
            running = self._estimate_running(step, seconds)
        else:
            running = reading.running
            self._note_slots(reading, running)
        self._running.append((reading.at, running))
        before, self.in_progress = self.in_progress, reading.waiting + running
        self._tally.advance(reading.at, active=bool(self.in_progress or (step and any(astuple(step)))))

        if step and base:
            self._count(step, base, reading, limits)
        if self._metrics.counts_requests and step:
            # A request that is finished or in progress has arrived.
            total = self._tally.counts[self._target].total
            self._tally.arrivals = max(self._tally.arrivals, total + self.in_progress - self._found)
        elif not step:
            self._found = self._tally.counts[self._target].total + self.in_progress - self._tally.arrivals
        lacking = self._lacks_metrics(reading, before)
        self.complete = step is not None and self.fault is None and not lacking
        overdue = self._overdue(reading, running, limits) if step else 0
        self.snapshot = self._tally.snapshot(reading.waiting, {self._target: running}, overdue)

    def _estimate_running(self, step: Totals | None, seconds: float) -> int:
        """Little's law: the seconds of work that each second held. Work shows only when it has ended."""
        if step:
            work = max(0.0, step.seconds - step.queued_seconds)
            self._request_seconds = work / step.answered if step.answered else self._request_seconds
            self._mean_running += (work - seconds * self._mean_running) / max(seconds, self._request_seconds)
        return round(self._mean_running)

    def _step(self, reading: Reading) -> Totals | None:
        """What the counters have added. None if that cannot be told."""
        base, totals = self._base, reading.totals
        if totals is None:
            return None
        if base and base.totals and base.totals.answered and not totals.answered and reading.absent:
            # A counter that is gone has not been reset. Its history must not pass for news when it is back.
            return None
        self._base = reading
        if base is None or base.totals is None or not 0 < reading.at - base.at <= _LONGEST_GAP:
            self._backlog = Backlog()
            return None
        step = Totals(*(now - then for now, then in zip(astuple(totals), astuple(base.totals), strict=True)))
        if min(astuple(step)) < 0:
            restarted = step.answered < 0 or step.activity < 0
            # What it was working on went down with it.
            self._tally.add(self._target, Counts(errors=self.in_progress if restarted else 0), [])
            self._backlog, self.judge = Backlog(), Judge()
            return None
        finished = step.answered + step.errors + step.dropped + step.refused
        if finished > _MOST_PER_SECOND * max(1.0, reading.at - base.at):
            self.fault = Fault("MetricsInvalid", f"Pod {self._pod} counted {finished:g} requests at once.")
            return None
        return step

    def _count(self, step: Totals, base: Reading, reading: Reading, limits: Limits) -> None:
        assert base.totals is not None
        news: dict[str, tuple[Histogram, Buckets]] = {}
        for kind, (histogram, buckets) in reading.histograms.items():
            known = base.histograms.get(kind)
            # One that has just appeared may have been missing for a while, and not be new.
            comparable = known[0] == histogram if known else buckets.total <= step.answered + self.in_progress
            if (comparable or not base.totals.answered) and (new := buckets.since(known and known[1])):
                news[kind] = histogram, new

        answered, errors, dropped = round(step.answered), round(step.errors), round(step.dropped)
        timed_failures = errors + dropped if self._metrics.failures_are_timed else 0
        counts = self.judge.count(answered, timed_failures, news, limits, self.in_progress)
        self._departed += answered + errors + dropped

        sizes = {kind: buckets for kind, (_, buckets) in news.items()}
        if not self._metrics.latency and step.seconds:
            sizes["latency"] = Buckets((math.inf,), (answered,), step.seconds)
        # Quick failures would make it look fast.
        learnable = answered if timed_failures <= answered / 10 else 0
        samples = estimate_samples(
            self._target,
            learnable,
            sizes,
            self._waiting_share(step, base, reading),
            self._crowd(step, base, reading),
            self._tally.scrapes,
        )
        counts = replace(counts, errors=errors, dropped=dropped + round(step.refused))
        self._tally.add(self._target, counts, samples)

    def _waiting_share(self, step: Totals, base: Reading, reading: Reading) -> float:
        if self._metrics.queued_seconds and reading.totals and reading.totals.queued_seconds:
            return step.queued_seconds / step.seconds if step.seconds else 0.0
        waiting = base.waiting + reading.waiting
        return waiting / (waiting + max(2, (base.running or 0) + (reading.running or 0)))

    def _crowd(self, step: Totals, base: Reading, reading: Reading) -> float:
        """How many ran beside the requests that have just ended. A crowd of n is met by n requests."""
        work = max(0.0, step.seconds - step.queued_seconds)
        each = work / max(1.0, step.answered)
        seen = [count for at, count in self._running if base.at - each <= at < reading.at] or [0]
        met = sum(count * count for count in seen) / max(1, sum(seen))
        seconds = reading.at - base.at
        return min(1e5, max(1.0, met, work / seconds if each < seconds / 4 else 0.0))

    def _overdue(self, reading: Reading, running: int, limits: Limits) -> int:
        if not self._metrics.counts_requests or self._metrics.inputs:
            return 0
        # An estimate of those running is no proof that any is late.
        running = 0 if reading.running is None else running
        if limits.latency:
            return self._backlog.overdue(
                reading.at, reading.waiting + running, self._departed, limits.latency
            )
        if limits.first_token and reading.running is not None:
            return self._backlog.overdue(
                reading.at, reading.waiting, self._departed + running, limits.first_token
            )
        return 0

    def _lacks_metrics(self, reading: Reading, in_progress_before: int) -> bool:
        busy_since = self._busy_since if self._busy_since is not None else reading.at
        self._busy_since = busy_since if self.in_progress else None
        self._has_served |= (
            bool(reading.totals and reading.totals.answered)
            or self.in_progress < in_progress_before
            or reading.at - busy_since > _FIRST_ANSWER_SECONDS
        )
        if reading.absent and self._has_served:
            self.fault = self.fault or missing_fault(self._pod, reading.absent)
        return bool(reading.absent and self.in_progress)

    def _note_slots(self, reading: Reading, running: int) -> None:
        self._queued_for = self._queued_for + 1 if reading.waiting and reading.running else 0
        if running > self.slots:
            self.slots, self.slots_are_full = running, False
        self.slots_are_full |= self._queued_for >= _QUEUED_READINGS
