"""Follows an outside job queue. Its latency is the time that its backlog would take to drain."""

from collections import deque
from dataclasses import dataclass

from infershift.metering.backlog import Backlog
from infershift.metering.tally import Tally
from infershift.routing.snapshot import NO_TARGET, Counts, Sample, Snapshot

# A job's time is the mean over about this many.
_JOBS_REMEMBERED = 64
_MOST_SAMPLES = 16
_LONGEST_GAP = 300.0


@dataclass(frozen=True)
class QueueReading:
    at: float
    depth: int
    # None where the source has no such series, or it cannot be read.
    in_progress: int | None
    finished: float | None


@dataclass(frozen=True)
class Workers:
    ready: int
    concurrency: int


class QueueMeter:
    def __init__(self, instance: str) -> None:
        self.snapshot: Snapshot | None = None
        self.backlog_seconds = 0.0
        self._tally = Tally(instance)
        self._backlog = Backlog()
        self._last: tuple[QueueReading, int] | None = None
        self._working: set[str] = set()
        self._busy_seconds = self._jobs = 0.0
        # When the jobs in progress began, oldest first: a time, and how many.
        self._starts: deque[tuple[float, int]] = deque()

    def take(self, reading: QueueReading, workers: dict[str, Workers], limit: float) -> None:
        slots = {target: each.ready * each.concurrency for target, each in workers.items() if each.ready}
        all_slots = sum(slots.values())
        if reading.in_progress is None:
            running = all_slots if reading.depth else 0
        else:
            # Any more were left behind by workers that are gone. One is enough to keep the workload awake.
            running = min(reading.in_progress, max(1, all_slots))
        last, self._last = self._last, (reading, running)
        if last and reading.at - last[0].at > _LONGEST_GAP:
            last = None
        finished = _finished(last[0], reading) if last else 0
        seconds = self._tally.advance(reading.at, active=bool(reading.depth or running or finished))

        if slots.keys() != self._working:
            self._working, self._busy_seconds, self._jobs = set(slots), 0.0, 0.0
        self._busy_seconds += self._time_jobs(reading.at - seconds / 2, finished, min(running, all_slots))
        if finished:
            self._count(finished, reading.depth, running, workers, slots, limit)

        # The backlog is the demand. The rate is what the workers carry, so a burst does not pass for one.
        self._tally.arrivals += finished
        taken = self._tally.arrivals + running
        overdue = self._backlog.overdue(reading.at, reading.depth, taken, limit)
        self.backlog_seconds = self._backlog.age(reading.at, taken) if reading.depth else 0.0
        # The queue does not say whose a job is.
        shares = {target: -(-running * count // all_slots) for target, count in slots.items()}
        self.snapshot = self._tally.snapshot(reading.depth, shares or {NO_TARGET: running}, overdue)

    def _time_jobs(self, at: float, finished: int, running: int) -> float:
        """The seconds that the finished jobs took together, if the oldest end first."""
        starts = self._starts
        held = sum(count for _, count in starts)
        if (begun := finished + running - held) > 0:
            starts.append((at, begun))
        seconds, leaving = 0.0, max(finished, held - running)
        share = finished / leaving if leaving else 0.0
        while leaving:
            began, count = starts.popleft()
            taken = min(count, leaving)
            seconds, leaving = seconds + taken * (at - began), leaving - taken
            if taken < count:
                starts.appendleft((began, count - taken))
        return seconds * share

    def _count(
        self,
        finished: int,
        depth: int,
        running: int,
        workers: dict[str, Workers],
        slots: dict[str, int],
        limit: float,
    ) -> None:
        self._jobs += finished
        each = self._busy_seconds / self._jobs
        kept = min(1.0, _JOBS_REMEMBERED / self._jobs)
        self._busy_seconds, self._jobs = kept * self._busy_seconds, kept * self._jobs
        wait = depth * each / max(1, sum(slots.values()))
        late = finished if wait + each > limit else 0
        target, samples = NO_TARGET, []
        # While both tiers work, neither can be timed.
        if len(slots) == 1:
            (target,) = slots
            crowd = min(workers[target].concurrency, max(1.0, running / workers[target].ready))
            sample = Sample(target, wait, wait + each, None, None, crowd, round(crowd))
            # Jobs that come and go between scrapes show no time at all.
            samples = [sample] * min(finished, _MOST_SAMPLES) if each else []
        self._tally.add(target, Counts(met=finished - late, late=late, over_latency=late), samples)


def _finished(before: QueueReading, now: QueueReading) -> int:
    if before.finished is not None and now.finished is not None and now.finished >= before.finished:
        return min(10**9, round(now.finished - before.finished))
    # At least this many. It makes workers look slow, and so errs towards more of them.
    both = before.in_progress is not None and now.in_progress is not None
    held = (before.in_progress or 0) - (now.in_progress or 0) if both else 0
    return max(0, before.depth - now.depth + held)
