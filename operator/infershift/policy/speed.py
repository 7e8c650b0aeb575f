"""How fast a target is, learned from the requests that it served.

With n requests on a replica, each takes `1 + slowdown * (n - 1)` times as long as it would alone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from infershift.routing.snapshot import Sample
from infershift.routing.table import Limits

# Fewer requests can size a tier, but not choose one.
_TRUSTED_SAMPLES = 8
# Speed is fitted again once this share of the requests is new.
REFIT_SHARE = 1 / 16
_LEAST_CERTAINTY = 9.0
_LEAST_NOISE = 0.01
_MARGIN = 1.1
_SHORTEST = 1e-5
_FREAK = 4.0
# For a tier that has never run. Each errs against the move.
CPU_ASSUMED_SLOWER = 10
GPU_ASSUMED_FASTER = 3
_GPU_ASSUMED_SLOWDOWN = 0.1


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
    # One over the variance of `slowdown`; 0 while that is a guess.
    certainty: float = 0.0

    @property
    def trusted(self) -> bool:
        return self.samples >= _TRUSTED_SAMPLES

    @property
    def is_pessimistic_guess(self) -> bool:
        return self.slowdown == 1 and not self.certainty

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

    def assumed_on(self, *, gpu: bool) -> "Speed":
        """The other tier's speed, by rule of thumb."""
        ratio, slowdown = (
            (1 / GPU_ASSUMED_FASTER, _GPU_ASSUMED_SLOWDOWN) if gpu else (CPU_ASSUMED_SLOWER, 1.0)
        )
        return Speed(
            self.alone * ratio,
            slowdown,
            self.typical_strain * ratio,
            self.tail_strain * ratio,
            0,
            certainty=1,
        )


def fit_speed(samples: Sequence[Sample], limits: Limits, known: Speed | None) -> Speed:
    count, samples = len(samples), _without_freak(samples)
    seconds = [max(_SHORTEST, sample.latency - sample.wait) for sample in samples]
    others = [sample.crowd - 1 for sample in samples]
    slowdown, certainty = _fit_slowdown(samples, seconds, others, known)
    stretches = [1 + (slowdown or 0.0) * crowd for crowd in others]
    strains = sorted(
        _strain(sample, limits) / stretch for sample, stretch in zip(samples, stretches, strict=True)
    )
    return Speed(
        alone=_rounded(sum(seconds) / sum(stretches)),
        slowdown=slowdown,
        typical_strain=_rounded(strains[(len(strains) - 1) // 2]),
        tail_strain=_rounded(strains[int(0.95 * (len(strains) - 1))]),
        samples=count,
        certainty=_rounded(certainty),
    )


def _without_freak(samples: Sequence[Sample]) -> Sequence[Sample]:
    """One request far longer than all the rest is no pattern, yet would set the mean of a few."""
    if len(samples) < _TRUSTED_SAMPLES:
        return samples
    *usual, longest = sorted(samples, key=lambda sample: sample.latency - sample.wait)
    is_freak = longest.latency - longest.wait > _FREAK * (usual[-1].latency - usual[-1].wait)
    return usual if is_freak else samples


def _fit_slowdown(
    samples: Sequence[Sample], seconds: list[float], others: list[float], known: Speed | None
) -> tuple[float | None, float]:
    """Blends what these requests show with what was known, each by its certainty."""
    if known and known.slowdown is not None and known.certainty:
        estimate, certainty = _improve(known.slowdown, samples, seconds, others)
        # Successive fits share most of their requests.
        certainty *= max(REFIT_SHARE, 1 / len(samples))
        total = known.certainty + certainty
        slowdown = _clamp((known.slowdown * known.certainty + estimate * certainty) / total)
        # Never surer than a tenth, so that it can follow a change.
        return slowdown, min(total, (0.1 * slowdown + 0.002) ** -2)

    slowdown, certainty = 0.0, 0.0
    for _ in range(5):
        estimate, certainty = _improve(slowdown, samples, seconds, others)
        slowdown = _clamp(estimate)
    if certainty >= _LEAST_CERTAINTY:
        return slowdown, certainty
    # If it was only ever seen crowded, blaming the crowd gets replicas added, which shows the truth.
    return (1.0 if fmean(others) > 0.5 or (known and known.slowdown) else None), 0.0


def _improve(
    slowdown: float, samples: Sequence[Sample], seconds: list[float], others: list[float]
) -> tuple[float, float]:
    """One Newton step, and its certainty.

    Long requests gather a crowd, so time against crowd would overstate the slowdown. But a request's
    size owes nothing to the crowd that it found: the right slowdown leaves those two unrelated.
    """
    mean_found = fmean([sample.crowd_found for sample in samples])
    found = [sample.crowd_found - mean_found for sample in samples]
    sizes = [math.log(time / (1 + slowdown * count)) for time, count in zip(seconds, others, strict=True)]
    slope = sum(crowd * count / (1 + slowdown * count) for crowd, count in zip(found, others, strict=True))
    if slope < 1e-6:
        return slowdown, 0.0
    mean_size = fmean(sizes)
    noise = max(_LEAST_NOISE, fmean([(size - mean_size) ** 2 for size in sizes]))
    related = sum(crowd * size for crowd, size in zip(found, sizes, strict=True))
    return slowdown + related / slope, slope**2 / (noise * sum(crowd**2 for crowd in found))


def _clamp(slowdown: float) -> float:
    return round(min(1.0, max(0.0, slowdown)), 4)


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
