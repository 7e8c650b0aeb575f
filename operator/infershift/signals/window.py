"""Recent traffic, from successive snapshots. It lives in RAM, and has no I/O and no clock."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from infershift.policy.observation import Percentiles, Phases, Traffic
from infershift.policy.speed import REFIT_SHARE
from infershift.routing.snapshot import Counts, Sample, Snapshot
from infershift.signals.arrivals import ArrivalRate
from infershift.signals.lanes import PatientWindow, slowest_phases
from infershift.signals.recent import WINDOW_SECONDS, Recent

_SAMPLES_FOR_PERCENTILES = 512
_SAMPLES_FOR_SPEED = 256
_ENOUGH_URGENT_SAMPLES = 8
# A gateway that has not been heard from for this long is gone.
_FORGET_SECONDS = 600.0
_NOTHING = Counts()


@dataclass(slots=True)
class _Gateway:
    snapshot: Snapshot
    heard_at: float
    # Arrivals a second between its last two snapshots that differed, and the seconds between them.
    rate: float = 0.0
    interval: float = 0.0
    # Scrapes to go before that rate is its share among the pods that there are now.
    unsettled: int = 1


class Window:
    def __init__(self, *, scraped: bool = False) -> None:
        """A scraped snapshot stands until the next scrape, and so does the arrival rate that it showed."""
        self._scraped = scraped
        self._sources: set[str] = set()
        self._gateways: dict[str, _Gateway] = {}
        self._began: float | None = None
        self._updated = 0.0
        self._demand = 0
        self._arrivals = ArrivalRate(smoothed=scraped)
        self._recent, self._patient = Recent(), PatientWindow()
        self._slowest: Phases | None = None
        self._answers: deque[tuple[float, Sample]] = deque(maxlen=_SAMPLES_FOR_PERCENTILES)
        self._p95 = Percentiles()
        self._samples: defaultdict[str, deque[Sample]] = defaultdict(lambda: deque(maxlen=_SAMPLES_FOR_SPEED))
        self._unlearned: Counter[str] = Counter()

    def update(
        self,
        by_gateway: Mapping[str, Snapshot],
        measurable: Collection[str],
        now: float,
        *,
        complete: bool = True,
    ) -> Traffic | None:
        """`measurable` names the targets whose pods all match the spec. Others' samples are dropped."""
        snapshots = by_gateway.values()
        if not snapshots:
            return None
        if self._began is None:
            self._began = self._updated = now

        lanes = [
            (self._before(gateway, snapshot).patient, snapshot.patient)
            for gateway, snapshot in by_gateway.items()
        ]
        patient = self._patient.update(lanes, now - self._updated, now)
        arrived, samples = 0, []
        finished: dict[str, Counts] = {}
        for gateway, snapshot in by_gateway.items():
            new_arrivals, new_counts, new_samples = self._news(gateway, snapshot, now, now - self._began)
            arrived += new_arrivals
            samples += new_samples
            for target, counts in new_counts.items():
                finished[target] = finished.get(target, _NOTHING).plus(counts)
        self._gateways = {
            key: known for key, known in self._gateways.items() if now - known.heard_at < _FORGET_SECONDS
        }
        heard, seconds = [self._gateways[gateway] for gateway in by_gateway], now - self._updated
        if self._sources and self._sources != by_gateway.keys():
            for known in heard:
                known.unsettled = 2
        self._sources = set(by_gateway)
        settled = not self._scraped or not any(known.unsettled for known in heard)
        if settled:
            expected = seconds * sum(known.rate for known in heard)
            self._arrivals.add(expected if self._scraped else arrived, seconds)
        self._updated = now
        self._slide(finished.values(), samples, now)

        in_flight: Counter[str] = Counter()
        for snapshot in snapshots:
            in_flight.update(snapshot.in_flight)
        waiting = sum(snapshot.waiting for snapshot in snapshots)
        # A patient request is demand like any other only once it is late.
        demand = max(0, waiting + in_flight.total() - patient.running + patient.overdue)
        previous_demand, self._demand = self._demand, demand
        return Traffic(
            complete=complete,
            rate=self._arrivals.rate,
            rate_error=self._arrivals.error,
            trend=self._arrivals.trend,
            waiting=waiting,
            in_flight=dict(in_flight),
            demand=min(previous_demand, self._demand),
            overdue=sum(snapshot.overdue for snapshot in snapshots),
            idle_seconds=min(snapshot.idle_seconds for snapshot in snapshots),
            recent=self._recent.counts,
            p95=self._p95,
            arrived=arrived,
            finished=finished,
            samples=self._to_learn_from(samples, measurable),
            lag=max(known.interval for known in heard) if self._scraped else 0.0,
            settled=settled,
            slowest=self._slowest,
            patient=patient,
            gateway_load=max(snapshot.load for snapshot in snapshots),
        )

    def _before(self, gateway: str, snapshot: Snapshot) -> Snapshot:
        """Its last snapshot, or this one if there is none of the same run."""
        known = self._gateways.get(gateway)
        return known.snapshot if known and known.snapshot.instance == snapshot.instance else snapshot

    def _news(
        self, gateway: str, snapshot: Snapshot, now: float, watched: float
    ) -> tuple[int, dict[str, Counts], list[Sample]]:
        known = self._gateways.get(gateway)
        latest = self._gateways[gateway] = _Gateway(snapshot, now)
        if known is None or known.snapshot.instance != snapshot.instance:
            # An older gateway's totals cover a time that this window did not see.
            young = snapshot.uptime <= min(watched, WINDOW_SECONDS)
            return (snapshot.arrivals, snapshot.counts, snapshot.samples) if young else (0, {}, [])
        before = known.snapshot
        arrivals, interval = max(0, snapshot.arrivals - before.arrivals), snapshot.uptime - before.uptime
        latest.rate, latest.interval = (
            (arrivals / interval, interval) if interval > 0 else (known.rate, known.interval)
        )
        latest.unsettled = max(0, known.unsettled - (interval > 0))
        counts = {
            target: total.plus(before.counts.get(target, _NOTHING), -1)
            for target, total in snapshot.counts.items()
            if total != before.counts.get(target)
        }
        unseen = snapshot.sampled - before.sampled
        return arrivals, counts, snapshot.samples[-unseen:] if unseen > 0 else []

    def _slide(self, finished: Collection[Counts], samples: list[Sample], now: float) -> None:
        self._answers.extend((now, sample) for sample in samples if not sample.patient)
        if self._recent.slide(finished, now):
            while self._answers and self._answers[0][0] < self._recent.start:
                self._answers.popleft()
            self._slowest = slowest_phases(sample for _, sample in self._answers)
            self._p95 = Percentiles(
                _p95([sample.latency for _, sample in self._answers]),
                _p95([sample.first_token for _, sample in self._answers if sample.first_token is not None]),
                _p95([sample.per_token for _, sample in self._answers if sample.per_token is not None]),
            )

    def _to_learn_from(
        self, samples: list[Sample], measurable: Collection[str]
    ) -> dict[str, Sequence[Sample]]:
        for target in [target for target in self._samples if target not in measurable]:
            del self._samples[target], self._unlearned[target]
        for sample in samples:
            if sample.target in measurable:
                self._samples[sample.target].append(sample)
                self._unlearned[sample.target] += 1
        due = [
            target
            for target, kept in self._samples.items()
            if self._unlearned[target] > len(kept) * REFIT_SHARE
        ]
        for target in due:
            self._unlearned[target] = 0
        return {target: _telling(self._samples[target]) for target in due}


def _telling(samples: Collection[Sample]) -> tuple[Sample, ...]:
    """Patient requests are often far larger, so they teach a tier's speed only where there are no others."""
    urgent = tuple(sample for sample in samples if not sample.patient)
    return urgent if len(urgent) >= _ENOUGH_URGENT_SAMPLES else tuple(samples)


def _p95(values: list[float]) -> float | None:
    return sorted(values)[math.ceil(0.95 * len(values)) - 1] if values else None
