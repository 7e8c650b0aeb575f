"""A histogram for one thread. The library's takes two locks and a linear search for each value."""

from bisect import bisect_left
from itertools import accumulate

from prometheus_client.core import HistogramMetricFamily

_EDGES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120, 300, 900, 3600)
_LABELS = (*(str(float(edge)) for edge in _EDGES), "+Inf")


class Histogram:
    __slots__ = ("counts", "total")

    def __init__(self) -> None:
        self.counts = [0] * len(_LABELS)
        self.total = 0.0

    def add_to(self, family: HistogramMetricFamily, *labels: str) -> None:
        family.add_metric(labels, list(zip(_LABELS, accumulate(self.counts), strict=True)), self.total)


def observe_each(histograms: list[Histogram], seconds: tuple[float | None, ...]) -> None:
    for index, value in enumerate(seconds):
        if value is not None:
            histogram = histograms[index]
            histogram.counts[bisect_left(_EDGES, value)] += 1
            histogram.total += value
