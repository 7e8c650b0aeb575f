"""Adds up an hourly amount over the time that it was watched."""

# A longer gap between two passes is time that was not watched.
_LONGEST_STEP_SECONDS = 15.0


class Accrual:
    def __init__(self, total: float) -> None:
        self._total = total
        self._at: float | None = None

    def add(self, per_hour: float, now: float) -> float:
        """Returns the total in whole cents, so that the status is not rewritten for less."""
        if self._at is not None:
            self._total += per_hour * min(max(0.0, now - self._at), _LONGEST_STEP_SECONDS) / 3600
        self._at = now
        return round(self._total, 2)

    def pause(self) -> None:
        self._at = None
