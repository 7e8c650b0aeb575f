"""Traffic as the model servers report it, from whichever source."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from infershift.metering.reading import read
from infershift.metering.rows import Fault, Scrape
from infershift.metering.server_meter import ServerMeter
from infershift.metering.tally import Tally
from infershift.policy.observation import Traffic
from infershift.routing.table import Limits
from infershift.runtimes.profile import MetricSet
from infershift.signals.freshness import Freshness
from infershift.signals.window import Window


@dataclass(frozen=True)
class Server:
    pod: str
    target: str
    ready: bool
    # When its container last started. An earlier sample is of an earlier run.
    started_at: float = 0.0


@dataclass
class _Followed:
    server: Server
    meter: ServerMeter
    freshness: Freshness
    ready_since: float | None = None


class ServerSignals:
    def __init__(self, metrics: MetricSet, limits: Limits, patience: float) -> None:
        """A ready pod may go without a sample for `patience` seconds before that is a fault."""
        self.fault: Fault | None = None
        # Requests in progress on each pod.
        self.busy: dict[str, int] = {}
        # By target: the most that a replica has run at once, and whether that is all that it can.
        self.slots: dict[str, tuple[int, bool]] = {}
        self._metrics, self._limits, self._patience = metrics, limits, patience
        self._followed: dict[str, _Followed] = {}
        self._window = Window(scraped=True)
        self._has_heard = False
        self._instances = itertools.count()

    def update(
        self,
        servers: Collection[Server],
        answers: Mapping[str, Scrape | Fault],
        measurable: Collection[str],
        now: float,
    ) -> Traffic | None:
        self._followed = {server.pod: self._follow(server) for server in servers}
        snapshots, faults, complete = {}, [], True
        for pod, followed in self._followed.items():
            meter, answer = followed.meter, answers.get(pod)
            if isinstance(answer, Scrape) and answer.at < followed.server.started_at:
                answer = None
            if isinstance(answer, Scrape):
                if followed.freshness.is_new(answer.at, now):
                    meter.take(read(answer, self._metrics, self._limits, pod), self._limits)
                assert meter.snapshot is not None
                snapshots[pod] = meter.snapshot
                self._note_slots(followed)
            if followed.server.ready:
                sound = isinstance(answer, Scrape) and meter.complete
                complete &= sound and not followed.freshness.is_late(now)
                if fault := self._fault_of(followed, answer, now):
                    faults.append(fault)

        ready = sum(server.ready for server in servers)
        self.fault = _summary(faults, ready)
        self.busy = {pod: followed.meter.in_progress for pod, followed in self._followed.items()}
        self._has_heard |= bool(snapshots)
        if not ready and self._has_heard:
            # What came before still tells that the workload is in use.
            snapshots[""] = Tally("").snapshot(0, {}, 0)
        traffic = self._window.update(snapshots, measurable, now, complete=complete and bool(ready))
        doubts = (followed.meter.judge.doubt for followed in self._followed.values())
        return traffic and replace(
            traffic, counted=self._metrics.counts_requests, doubt=next(filter(None, doubts), "")
        )

    def _follow(self, server: Server) -> _Followed:
        known = self._followed.get(server.pod)
        if known and known.server.started_at >= server.started_at:
            known.server = replace(server, started_at=known.server.started_at)
            return known
        # A pod that comes back gets a new meter, whose totals must not be compared with the old one's.
        instance, lost = str(next(self._instances)), known.meter.in_progress if known else 0
        return _Followed(
            server, ServerMeter(server.pod, instance, server.target, self._metrics, lost), Freshness()
        )

    def _fault_of(self, followed: _Followed, answer: Scrape | Fault | None, now: float) -> Fault | None:
        if followed.ready_since is None:
            followed.ready_since = now
        if answer is not None:
            return answer if isinstance(answer, Fault) else followed.meter.fault
        if followed.meter.snapshot is None and now - followed.ready_since < self._patience:
            return None
        name = self._metrics.anchors[0]
        return Fault("MetricsMissing", f"There is no {name} for pod {followed.server.pod}.")

    def _note_slots(self, followed: _Followed) -> None:
        meter, target = followed.meter, followed.server.target
        if meter.slots:
            self.slots[target] = max(self.slots.get(target, (0, False)), (meter.slots, meter.slots_are_full))


def _summary(faults: list[Fault], ready: int) -> Fault | None:
    if not faults or ready == 1:
        return next(iter(faults), None)
    return replace(faults[0], message=f"{faults[0].message} {len(faults)} of {ready} pods are affected.")
