"""A queueing model of one target: the share of requests that would miss a limit at a given load.

Requests arrive at random and spread evenly over the replicas, which makes the number in progress a
birth-death chain. Their sizes are lognormal, through the learned median and 95th percentile.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

from infershift.policy.speed import Speed

_Z_95 = NormalDist().inv_cdf(0.95)
_SIZES = [NormalDist().inv_cdf((index + 0.5) / 20) for index in range(20)]
_LEAST_SIGMA = 0.02
# However patient the callers, a backlog needs some room to clear.
_MAX_UTILISATION = 0.9
# Longer chains are walked in strides, so that no spec or metric makes a decision slow.
_MAX_STATES = 256
_RATE_STEP = math.log(1.02)


@dataclass(frozen=True, slots=True)
class Capacity:
    speed: Speed
    concurrency: int
    patience: float
    miss_budget: float

    @property
    def per_replica(self) -> float:
        """Requests a second, with every slot in use."""
        return self.speed.throughput(self.concurrency)

    @property
    def too_slow(self) -> bool:
        """Requests miss a limit even with a replica each, so no number of replicas would help."""
        return self.late_share(1) > self.miss_budget

    @property
    def slack(self) -> float:
        """Seconds that a typical request can wait. It is never nil, or any queue would add replicas."""
        return self.patience * max(0.25, 1 - self.speed.typical_strain * self.speed.stretch(self.concurrency))

    def keeps_limits(self, rate: float, replicas: int) -> bool:
        return _miss_share(self, _on_grid(rate), replicas) <= self.miss_budget

    def replicas_for(self, rate: float) -> int:
        """The fewest replicas on which crowding and queueing use half of the misses to spare."""
        return _replicas_for(self, _on_grid(rate))

    @property
    def _sigma(self) -> float:
        return max(_LEAST_SIGMA, math.log(self.speed.tail_strain / self.speed.typical_strain) / _Z_95)

    def late_share(self, crowd: int) -> float:
        strain = self.speed.typical_strain * self.speed.stretch(crowd)
        return 0.5 * math.erfc(-math.log(strain) / (self._sigma * math.sqrt(2)))

    def late_share_if_queued(self, spare_rate: float) -> float:
        sigma = min(self._sigma, 3.0)
        decay = 2 * spare_rate / math.exp(sigma**2)
        typical = self.speed.typical_strain * self.speed.stretch(self.concurrency)
        slacks = (max(0.0, 1 - typical * math.exp(sigma * size)) * self.patience for size in _SIZES)
        return max(
            self.late_share(self.concurrency), sum(math.exp(-decay * slack) for slack in slacks) / len(_SIZES)
        )


def _on_grid(rate: float) -> float:
    """Rounds to 2% steps, so that steady traffic is answered from the cache."""
    return math.exp(round(math.log(rate) / _RATE_STEP) * _RATE_STEP) if rate > 1e-9 else 0.0


@lru_cache(maxsize=16_384)
def _replicas_for(model: Capacity, rate: float) -> int:
    unavoidable = model.late_share(1)
    # Where the limits are lost anyway, replicas are not spent on shaving the misses.
    allowed = unavoidable + max(
        (model.miss_budget - unavoidable) / 2, max(model.miss_budget, unavoidable) / 5
    )
    replicas = max(1, math.ceil(rate / (_MAX_UTILISATION * model.per_replica)))
    while replicas < 10_000 and _miss_share(model, rate, replicas) > allowed:
        replicas += 1 + replicas // 20
    return replicas


@lru_cache(maxsize=16_384)
def _miss_share(model: Capacity, rate: float, replicas: int) -> float:
    full_rate = replicas * model.per_replica
    if rate >= full_rate:
        return 1.0
    if rate == 0:
        return model.late_share(1)

    slots = replicas * model.concurrency
    stride = math.ceil(slots / _MAX_STATES)
    log_weight = 0.0
    states: list[tuple[float, float]] = []
    for in_progress in range(0, slots, stride):
        states.append((log_weight + math.log(stride), model.late_share(in_progress // replicas + 1)))
        each, fuller = divmod(min(slots, in_progress + (stride + 1) // 2), replicas)
        finishing = fuller * model.speed.throughput(each + 1) + (replicas - fuller) * model.speed.throughput(
            each
        )
        log_weight += stride * math.log(rate / finishing)
    states.append((log_weight - math.log(1 - rate / full_rate), model.late_share_if_queued(full_rate - rate)))

    peak = max(log_weight for log_weight, _ in states)
    weighted = [(math.exp(log_weight - peak), late) for log_weight, late in states]
    return sum(weight * late for weight, late in weighted) / sum(weight for weight, _ in weighted)
