"""Keeps `status.recommendation`, and adds up what following it would have saved."""

from infershift.api.status import Recommendation
from infershift.controller.accrual import Accrual
from infershift.kube.objects import format_time
from infershift.policy.decision import Advice


class Savings:
    def __init__(self, stored: Recommendation | None) -> None:
        self._latest = stored
        self._saved = Accrual(stored.saved if stored else 0.0)

    def update(self, advice: Advice | None, now: float) -> Recommendation | None:
        """While there is no advice the last one stands, and nothing is added."""
        if advice is None:
            self._saved.pause()
            return self._latest
        saving = advice.current_cost_per_hour - advice.cost_per_hour
        self._latest = Recommendation(
            placement=advice.placement,
            replicas=advice.replicas,
            estimate=advice.estimate,
            message=advice.message,
            cost_per_hour=round(advice.cost_per_hour, 4),
            current_cost_per_hour=round(advice.current_cost_per_hour, 4),
            saving_per_hour=round(saving, 4),
            saved=self._saved.add(saving, now),
            since=self._latest.since if self._latest else format_time(now),
        )
        return self._latest
