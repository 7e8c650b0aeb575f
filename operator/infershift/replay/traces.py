"""Synthetic traffic."""

import math
import random
from collections.abc import Iterable, Iterator

_SIZE_SIGMA = math.sqrt(math.log(1 + 0.5**2))
_LARGEST_SIZE = 3.0


def poisson(phases: Iterable[tuple[float, float]], seed: int) -> Iterator[tuple[float, float]]:
    """(arrival time, size) for phases of (seconds, requests a second). Sizes are lognormal around 1."""
    chance = random.Random(seed)
    start = 0.0
    for seconds, rate in phases:
        now = start
        start += seconds
        while rate and (now := now + chance.expovariate(rate)) < start:
            yield now, min(_LARGEST_SIZE, chance.lognormvariate(-(_SIZE_SIGMA**2) / 2, _SIZE_SIGMA))
