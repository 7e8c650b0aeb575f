"""The patient lane: requests that take the slots which urgent ones have not been needing."""

from collections import OrderedDict
from typing import Any, Generic

from infershift.routing.ticket import Caller, Ticket

# Slots that urgent requests have needed at once stay theirs for this long.
_RESERVE_SECONDS = 30.0
# After this share of its limit a patient request is due, and gets one start in ten.
_DUE = 0.5
_URGENT_TURNS = 9
# The backlog is sized to have started by this share of the limit, or within that one if it is past it.
_START_BY = 0.75
_CATCH_UP = 0.1


class PatientLane(Generic[Caller]):
    def __init__(self) -> None:
        self.waiting: OrderedDict[Ticket[Caller], None] = OrderedDict()
        self.running = 0
        self._urgent_turns = 0
        self._urgent_peak = 0
        self._peak_at = 0.0

    def note_urgent_start(self, running: int, now: float) -> None:
        self._urgent_turns += 1
        if running >= self._urgent_peak or now - self._peak_at > _RESERVE_SECONDS:
            self._urgent_peak, self._peak_at = running, now

    def note_start(self) -> None:
        self.running += 1
        self._urgent_turns = 0

    def has_turn(self, limit: float, now: float) -> bool:
        """Whether the first in this lane goes ahead of urgent requests, which would otherwise starve it."""
        return self._urgent_turns >= _URGENT_TURNS and self._is_due(limit, now)

    def may_take(self, free: int, urgent: int, limit: float, now: float) -> bool:
        """Whether one of the free slots is spare. `urgent` is how many such requests are running."""
        peak = self._urgent_peak if now - self._peak_at <= _RESERVE_SECONDS else 0
        if free > max(1, peak - urgent):
            return True
        # The last slot: on a workload that has only one, or for a request that has waited long enough.
        return not self.running and (not (peak or urgent) or self._is_due(limit, now))

    def rate_needed(self, limit: float, now: float) -> float:
        """Starts a second that would get every waiting request going in time."""
        return max(
            (
                place / max(_CATCH_UP * limit, ticket.arrived + _START_BY * limit - now)
                for place, ticket in enumerate(self.waiting, start=1)
            ),
            default=0.0,
        )

    def _is_due(self, limit: float, now: float) -> bool:
        first: Ticket[Any] = next(iter(self.waiting))
        return now - first.arrived >= _DUE * limit
