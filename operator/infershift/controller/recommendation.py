"""Keeps `status.recommendation`, and adds up what following it would have saved."""

from infershift.api.status import Recommendation
from infershift.kube.objects import format_time
from infershift.policy.decision import Advice

# A longer gap between two passes is time that was not watched.
_LONGEST_STEP_SECONDS = 15.0


class Savings:
    def __init__(self, stored: Recommendation | None) -> None:
        self._latest = stored
        self._saved = stored.saved if stored else 0.0
        self._at: float | None = None

    def update(self, advice: Advice | None, now: float) -> Recommendation | None:
        """While there is no advice the last one stands, and nothing is added."""
        before, self._at = self._at, now if advice else None
        if advice is None:
            return self._latest
        saving = advice.current_cost_per_hour - advice.cost_per_hour
        if before is not None:
            self._saved += saving * min(max(0.0, now - before), _LONGEST_STEP_SECONDS) / 3600
        self._latest = Recommendation(
            placement=advice.placement,
            replicas=advice.replicas,
            estimate=advice.estimate,
            message=advice.message,
            cost_per_hour=round(advice.cost_per_hour, 4),
            current_cost_per_hour=round(advice.current_cost_per_hour, 4),
            saving_per_hour=round(saving, 4),
            saved=round(self._saved, 4),
            since=self._latest.since if self._latest else format_time(now),
        )
        return self._latest
