"""A request as the queue sees it, and the replica that it is given."""

from dataclasses import dataclass
from typing import Generic, TypeVar

Caller = TypeVar("Caller")


@dataclass(slots=True, eq=False)
class Replica:
    name: str
    target: str
    available: bool = True
    in_flight: int = 0
    # Requests that the queue's previous owner still has on this replica.
    inherited: int = 0
    last_turn: int = 0
    _request_seconds: float = 0.0
    _changed_at: float = 0.0

    def count(self, change: int, now: float) -> float:
        """Adds or removes a request, and returns the integral of requests in flight over time."""
        self._request_seconds += self.in_flight * (now - self._changed_at)
        self._changed_at = now
        self.in_flight += change
        return self._request_seconds


@dataclass(slots=True, eq=False)
class Ticket(Generic[Caller]):
    caller: Caller
    arrived: float
    replica: Replica | None = None
    started: float = 0.0
    first_byte: float | None = None
    request_seconds_at_start: float = 0.0
    crowd: float = 1.0
    crowd_found: int = 1
    patient: bool = False
    prefers_gpu: bool = False
    # Bytes that it holds in the gateway's memory.
    size: int = 0
    # Seconds that the server spent waiting for something else, such as retrieval or tools.
    upstream: float = 0.0
