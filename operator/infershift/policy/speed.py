"""How fast a target is, learned from the requests that it served.

With n requests on a replica, each takes `1 + slowdown * (n - 1)` times as long as it would alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, linear_regression

from infershift.routing.snapshot import Sample
from infershift.routing.table import Limits

# Fewer requests can size a tier, but not choose one.
_TRUSTED_SAMPLES = 8
# How much the crowd must vary, as a sum of squares relative to its size, for its effect to show.
_ENOUGH_SPREAD = 4.0
_MARGIN = 1.1
_SHORTEST = 1e-5


@dataclass(frozen=True, slots=True)
class Speed:
    # Mean seconds for a request that has a replica to itself.
    alone: float
    # 0: requests run side by side for free. 1: they take turns. None: never seen side by side.
    slowdown: float | None
    # The share of its tightest limit that a lone request uses: the median and the 95th percentile.
    typical_strain: float
    tail_strain: float
    samples: int

    @property
    def trusted(self) -> bool:
        return self.samples >= _TRUSTED_SAMPLES

    def stretch(self, crowd: float) -> float:
        # Hoping for the best corrects itself: it lets requests share a replica, which shows the truth.
        return 1 + (self.slowdown or 0.0) * (crowd - 1)

    def throughput(self, crowd: int) -> float:
        """Requests a second that one replica finishes with this many in flight."""
        return crowd / (self.alone * self.stretch(crowd)) if crowd else 0.0

    def cautious(self) -> "Speed":
        """For a move, where a wrong guess costs more than a replica."""
        return replace(
            self,
            alone=self.alone * _MARGIN,
            slowdown=1.0 if self.slowdown is None else self.slowdown,
            typical_strain=self.typical_strain * _MARGIN,
            tail_strain=self.tail_strain * _MARGIN,
        )


def fit_speed(samples: Sequence[Sample], limits: Limits, known_slowdown: float | None) -> Speed:
    seconds = [max(_SHORTEST, sample.latency - sample.wait) for sample in samples]
    others = [sample.crowd - 1 for sample in samples]
    slowdown, mean_others = known_slowdown, fmean(others)
    if sum((count - mean_others) ** 2 for count in others) >= _ENOUGH_SPREAD * max(1.0, mean_others**2):
        slope, intercept = linear_regression(others, seconds)
        slowdown = round(min(1.0, max(0.0, slope / intercept)), 3) if intercept > 0 else 1.0
    elif slowdown is None and mean_others > 0.5:
        # Only ever seen crowded. Blaming the crowd gets replicas added, which shows the truth.
        slowdown = 1.0

    stretches = [1 + (slowdown or 0.0) * count for count in others]
    strains = sorted(
        _strain(sample, limits) / stretch for sample, stretch in zip(samples, stretches, strict=True)
    )
    return Speed(
        alone=_rounded(sum(seconds) / sum(stretches)),
        slowdown=slowdown,
        typical_strain=_rounded(strains[(len(strains) - 1) // 2]),
        tail_strain=_rounded(strains[int(0.95 * (len(strains) - 1))]),
        samples=len(samples),
    )


def _strain(sample: Sample, limits: Limits) -> float:
    strain = _SHORTEST
    if limits.latency:
        strain = max(strain, (sample.latency - sample.wait) / limits.latency)
    if limits.first_token and sample.first_token is not None:
        strain = max(strain, (sample.first_token - sample.wait) / limits.first_token)
    if limits.per_token and sample.per_token is not None:
        strain = max(strain, sample.per_token / limits.per_token)
    return strain


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
