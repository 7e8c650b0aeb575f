"""Finds unfinished work that is late already, from a gauge and a count of what has left it."""

from collections import deque

_POINTS = 200


class Backlog:
    def __init__(self) -> None:
        self._history: deque[tuple[float, int, float]] = deque()

    def age(self, at: float, departed: float) -> float:
        """Of the oldest that is still there, if they leave in order. At most about the limit."""
        return next((at - then for then, present, gone in self._history if present > departed - gone), 0.0)

    def overdue(self, at: float, present: int, departed: float, limit: float) -> int:
        """What was there a limit ago, less all that has left since, has been there for too long.

        A caller who gave up without the server counting it shows here too.
        """
        history = self._history
        if not history or at - history[-1][0] >= limit / _POINTS:
            history.append((at, present, departed))
        while len(history) > 1 and history[1][0] < at - limit:
            history.popleft()
        then, present_then, departed_then = history[0]
        if then >= at - limit:
            return 0
        return max(0, min(present, round(present_then - max(0.0, departed - departed_then))))
