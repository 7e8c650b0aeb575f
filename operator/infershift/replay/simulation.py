"""A workload in simulated time: one gateway, one decision a second, and pods that take time to start."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from operator import attrgetter

from infershift.policy.decide import decide
from infershift.policy.decision import Change, Decision, Reason
from infershift.policy.memory import Memory
from infershift.policy.observation import Blocker, Observation, Replicas
from infershift.policy.spec import PolicySpec
from infershift.replay.hardware import Hardware, SimulatedPod
from infershift.routing.dispatcher import Dispatcher, Replica, Ticket
from infershift.routing.ledger import Ending, Ledger
from infershift.routing.snapshot import Counts
from infershift.routing.table import RoutingTable
from infershift.signals.window import Window

_UNSCHEDULABLE = Blocker("Unschedulable", "no node has room")
_NO_REQUEST = (math.inf, 0.0)


@dataclass
class History:
    decisions: list[Decision] = field(default_factory=list)
    changes: list[tuple[float, Change]] = field(default_factory=list)
    cost: float = 0.0

    def times_of(self, reason: Reason) -> list[float]:
        return [at for at, change in self.changes if change.reason is reason]

    def replicas(self, target: str) -> list[int]:
        """The replicas asked for, second by second."""
        return [decision.plans[target].replicas for decision in self.decisions]


class Simulation:
    def __init__(
        self,
        spec: PolicySpec,
        hardware: dict[str, Hardware],
        requests: Iterable[tuple[float, float]],
        queue_timeout: float = 600.0,
    ) -> None:
        """`requests` gives (arrival time, size) in order of time."""
        self.spec = spec
        self.hardware = hardware
        self.memory = Memory()
        self.history = History()
        self.now = 0.0
        # Set to have the operator hear nothing from the gateway.
        self.blind = False
        self._requests = iter(requests)
        self._next_request = next(self._requests, _NO_REQUEST)
        self._queue_timeout = queue_timeout
        self._dispatcher: Dispatcher[float] = Dispatcher()
        self._ledger = Ledger(self._dispatcher, "gateway", 0.0)
        self._window = Window()
        self._seen = 0
        self._pods: dict[Replica, SimulatedPod] = {}
        self._numbers = itertools.count()

    @property
    def counts(self) -> Counts:
        total = Counts()
        for counts in self._ledger.counts.values():
            total = total.plus(counts)
        return total

    @property
    def patient_counts(self) -> Counts:
        return self._ledger.patient_counts

    def restart_operator(self) -> None:
        self.memory, self._window = Memory(self.memory.stored), Window()

    def lose_nodes(self, target: str) -> None:
        """Its pods stop once they are idle, and no other can be scheduled."""
        self.hardware[target] = replace(self.hardware[target], available=0)
        self._scale(target, 0)

    def add_patient_requests(self, count: int) -> None:
        for _ in range(count):
            self._ledger.arrive(self.now, patient=True)
            self._dispatcher.enqueue(Ticket(1.0, self.now, patient=True))

    def run(self, seconds: int) -> History:
        for _ in range(seconds):
            self._control()
            self._serve_until(self.now + 1)
        return self.history

    def _control(self) -> None:
        replicas = {name: self._survey(name) for name in self.spec.targets}
        snapshot = self._ledger.snapshot(self.now, self._seen)
        self._seen = snapshot.sampled
        running = [name for name, found in replicas.items() if found.ready]
        traffic = self._window.update({} if self.blind else {"gateway": snapshot}, running, self.now)
        decision, self.memory = decide(
            self.spec, Observation(traffic, replicas, not self.blind), self.memory, self.now
        )
        self.history.decisions.append(decision)
        self.history.changes += [(self.now, change) for change in decision.changes]
        self._dispatcher.table = RoutingTable(1, decision.routes, self.spec.limits)
        for name, plan in decision.plans.items():
            self._scale(name, plan.replicas)

    def _survey(self, target: str) -> Replicas:
        hardware, start_seconds = self.hardware[target], None
        for pod in self._pods_of(target):
            if pod.terminating and not pod.replica.in_flight:
                del self._pods[pod.replica]
            elif not pod.ready and not pod.terminating and pod.ready_at <= self.now:
                pod.ready, start_seconds = True, self.now - pod.created
                self._dispatcher.add_replica(pod.replica)
        pods = self._pods_of(target)
        scheduled = sum(pod.ready_at < math.inf for pod in pods)
        self.history.cost += scheduled * self.spec.targets[target].cost_per_hour / 3600
        live = [pod for pod in pods if not pod.terminating]
        ready, blocked = sum(pod.ready for pod in live), max(0, len(live) - hardware.available)
        return Replicas(
            live=len(live),
            ready=ready,
            starting=len(live) - ready - blocked,
            blocked=blocked,
            terminating=len(pods) - len(live),
            blocker=_UNSCHEDULABLE if blocked else None,
            start_seconds=start_seconds,
        )

    def _scale(self, target: str, wanted: int) -> None:
        hardware = self.hardware[target]
        live = [pod for pod in self._pods_of(target) if not pod.terminating]
        for _ in range(wanted - len(live)):
            replica = Replica(f"{target}-{next(self._numbers)}", target)
            self._pods[replica] = SimulatedPod(replica, hardware, self.now)
        live.sort(key=lambda pod: (pod.ready, -pod.ready_at if not pod.ready else pod.replica.in_flight))
        for pod in live[: max(0, len(live) - wanted)]:
            pod.terminating = True
            if pod.ready:
                self._dispatcher.remove_replica(pod.replica)
        pods = self._pods_of(target)
        free = hardware.available - sum(pod.ready_at < math.inf for pod in pods)
        for pod in [pod for pod in pods if pod.ready_at == math.inf and not pod.terminating][: max(0, free)]:
            pod.ready_at = self.now + hardware.start_seconds

    def _pods_of(self, target: str) -> list[SimulatedPod]:
        return [pod for pod in self._pods.values() if pod.replica.target == target]

    def _serve_until(self, end: float) -> None:
        dispatcher = self._dispatcher
        while dispatcher.waiting and self.now - next(iter(dispatcher.waiting)).arrived > self._queue_timeout:
            self._end(next(iter(dispatcher.waiting)), Ending.DROPPED)
        while True:
            for ticket in dispatcher.dispatch(self.now):
                assert ticket.replica is not None
                self._pods[ticket.replica].start(ticket, self.now)
            pod = min(self._pods.values(), key=attrgetter("next_finish"), default=None)
            arrival, size = self._next_request
            self.now = min(end, arrival, pod.next_finish if pod else math.inf)
            if self.now == end:
                return
            if pod and self.now == pod.next_finish:
                self._end(pod.finish(self.now), Ending.ANSWERED)
                continue
            self._ledger.arrive(self.now)
            if refused := dispatcher.offer(Ticket(size, self.now), self.now):
                self._end(refused, Ending.DROPPED)
            self._next_request = next(self._requests, _NO_REQUEST)

    def _end(self, ticket: Ticket[float], ending: Ending) -> None:
        self._dispatcher.release(ticket, self.now)
        self._ledger.settle(ticket, ending, self.now)
