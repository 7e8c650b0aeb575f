"""Keeps `status.cost`."""

from collections import defaultdict

from infershift.api.status import Cost
from infershift.controller.accrual import Accrual
from infershift.controller.prices import USUAL_GPU_PRICE
from infershift.kube.objects import format_time
from infershift.policy import words
from infershift.policy.observation import Observation
from infershift.policy.spec import PolicySpec, TargetSpec
from infershift.sizing.catalogue import CORE_PRICE

_GATEWAY_CORES = 0.05


class CostMeter:
    def __init__(self, stored: Cost | None) -> None:
        self._since = stored.since if stored else None
        self._spent = Accrual(stored.spent if stored else 0.0)
        self._saved = Accrual(stored.saved if stored else 0.0)
        # By target: for each replica that has a node, or had one, until when that node is billed.
        self._billed_until: defaultdict[str, list[float]] = defaultdict(list)

    def update(self, spec: PolicySpec, observation: Observation, gateways: int, now: float) -> Cost:
        billed = {name: self._billed(target, observation, now) for name, target in spec.targets.items()}
        per_hour = gateways * _GATEWAY_CORES * CORE_PRICE + sum(
            count * spec.targets[name].cost_per_hour for name, count in billed.items()
        )
        pools = [target for target in spec.targets.values() if target.is_gpu]
        serving = max(
            pools, key=lambda pool: (observation.replicas[pool.name].ready, -pool.cost_per_hour), default=None
        )
        price = serving.cost_per_hour if serving else USUAL_GPU_PRICE
        baseline = price * max(1, observation.replicas[serving.name].ready if serving else 0)
        traffic = observation.traffic
        rate = traffic.rate if traffic and traffic.complete else 0.0
        self._since = self._since or format_time(now)
        return Cost(
            per_hour=round(per_hour, 4),
            per_thousand_requests=float(f"{per_hour / (3.6 * rate):.2g}") if rate else None,
            baseline_per_hour=round(baseline, 4),
            baseline=f"One GPU replica at {words.price(price)} always on, and as many more as serve now.",
            saving_per_hour=round(baseline - per_hour, 4),
            spent=self._spent.add(per_hour, now),
            saved=self._saved.add(baseline - per_hour, now),
            since=self._since,
            prices={name: target.price_source for name, target in spec.targets.items()},
        )

    def _billed(self, target: TargetSpec, observation: Observation, now: float) -> int:
        running = observation.replicas[target.name].scheduled
        # A new replica takes the node that was emptied last.
        emptied = [until for until in self._billed_until[target.name][running:] if until > now]
        self._billed_until[target.name] = [now + target.billed_after] * running + emptied
        return running + len(emptied)
