"""What a histogram shows for certain, and what it only suggests."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise

# Edges such as TGI's 1.12227 cannot be written as a limit, so one that matches to three digits counts.
_SAME = 0.005


@dataclass(frozen=True)
class Buckets:
    # Upper edges. The last is infinite.
    edges: tuple[float, ...]
    # For each bucket alone, not cumulative.
    counts: tuple[float, ...]
    seconds: float | None = None

    @classmethod
    def from_cumulative(cls, edges: list[float], totals: list[float], seconds: float | None) -> "Buckets":
        rising = accumulate(totals, max, initial=0.0)
        return cls(tuple(edges), tuple(upper - lower for lower, upper in pairwise(rising)), seconds)

    @property
    def total(self) -> float:
        return sum(self.counts)

    def since(self, before: "Buckets | None") -> "Buckets | None":
        """None if the two cannot be from one run of a server."""
        if before is None:
            return self
        counts = tuple(now - then for now, then in zip(self.counts, before.counts, strict=False))
        if before.edges != self.edges or min(counts) < 0:
            return None
        seconds = None if self.seconds is None or before.seconds is None else self.seconds - before.seconds
        return Buckets(self.edges, counts, seconds)

    def over(self, limit: float) -> tuple[float, float]:
        """How many are over the limit for certain, and how many are in the bucket that it falls inside."""
        index = bisect_left(self.edges, limit * (1 - _SAME))
        on_edge = self.edges[index] <= limit * (1 + _SAME)
        return sum(self.counts[index + 1 :]), 0.0 if on_edge else self.counts[index]

    def around(self, limit: float) -> tuple[float, float]:
        index = bisect_left(self.edges, limit)
        return self.edges[index - 1] if index else 0.0, self.edges[index]

    def estimate(self, count: int, phase: float) -> list[float]:
        """Likely values, ascending, from evenly spaced ranks. They stay in their buckets and match the sum.

        `phase`, from 0 to 1, shifts the ranks, so that successive small draws reach the tails.
        """
        totals = list(accumulate(self.counts))
        ranks = ((place + phase) * totals[-1] / count for place in range(count))
        indexes = [min(bisect_right(totals, rank), len(totals) - 1) for rank in ranks]
        bounds = list(pairwise((0.0, *self.edges)))
        values = [(low + high) / 2 if high < math.inf else 1.5 * low or 1.0 for low, high in bounds]
        if self.seconds is not None and self.seconds > 0:
            for _ in range(3):
                total = sum(value * weight for value, weight in zip(values, self.counts, strict=True))
                values = [
                    min(high, max(low, value * self.seconds / max(total, 1e-9)))
                    for value, (low, high) in zip(values, bounds, strict=True)
                ]
        return [values[index] for index in indexes]
