"""Simulated replicas. Requests on one share it, and slow each other down."""

import math
from dataclasses import dataclass, field

from infershift.routing.dispatcher import Replica, Ticket


@dataclass(frozen=True)
class Hardware:
    # Seconds for a request of size 1 that has a replica to itself.
    alone: float
    # With n in progress, each takes 1 + slowdown * (n - 1) times as long.
    slowdown: float
    start_seconds: float
    # Replicas beyond this many are never scheduled.
    available: int = 1000
    # The share of a request's time that the server reports as retrieval or tools.
    upstream_share: float = 0.0


@dataclass(eq=False)
class SimulatedPod:
    replica: Replica
    hardware: Hardware
    created: float
    # Infinite while it is not scheduled.
    ready_at: float = math.inf
    ready: bool = False
    terminating: bool = False
    next_finish: float = math.inf
    _work_left: dict[Ticket[float], float] = field(default_factory=dict)
    _advanced_to: float = 0.0

    def start(self, ticket: Ticket[float], now: float) -> None:
        self._advance(now)
        self._work_left[ticket] = ticket.caller * self.hardware.alone
        self._plan(now)

    def finish(self, now: float) -> Ticket[float]:
        self._advance(now)
        ticket = min(self._work_left, key=self._work_left.__getitem__)
        del self._work_left[ticket]
        ticket.upstream = self.hardware.upstream_share * (now - ticket.started)
        self._plan(now)
        return ticket

    @property
    def _stretch(self) -> float:
        return 1 + self.hardware.slowdown * max(0, len(self._work_left) - 1)

    def _advance(self, now: float) -> None:
        done = (now - self._advanced_to) / self._stretch
        for ticket in self._work_left:
            self._work_left[ticket] -= done
        self._advanced_to = now

    def _plan(self, now: float) -> None:
        self.next_finish = now + max(0.0, min(self._work_left.values(), default=math.inf)) * self._stretch
