"""For states that matter only once they have lasted."""


class Streak:
    def __init__(self) -> None:
        self._since: float | None = None

    def lasted(self, holds: bool, now: float) -> float:
        """Seconds for which it has held without a break."""
        if not holds:
            self._since = None
            return 0.0
        if self._since is None:
            self._since = now
        return now - self._since
