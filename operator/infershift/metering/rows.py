"""What a source hands over, and sums over it that refuse absurd values."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from infershift.metering.buckets import Buckets
from infershift.runtimes.profile import Histogram, Series

_LARGEST_GAUGE = 1e6
_LARGEST_COUNTER = 1e18
_MOST_EDGES = 256


@dataclass(frozen=True)
class Fault:
    reason: str
    message: str


class Row(NamedTuple):
    name: str
    labels: Mapping[str, str]
    value: float


@dataclass(frozen=True)
class Scrape:
    # On the source's clock.
    at: float
    rows: list[Row]


class Sums:
    """A sum is None if it has no series, or an absurd one. The latter is noted in `fault`."""

    def __init__(self, rows: Iterable[Row], subject: str) -> None:
        self.fault: Fault | None = None
        self.invalid: set[str] = set()
        self._subject = subject
        self._rows: defaultdict[str, list[Row]] = defaultdict(list)
        for row in rows:
            self._rows[row.name].append(row)

    def gauge(self, series: Series | None, largest: float = _LARGEST_GAUGE) -> float | None:
        return self._sum(series, largest)

    def counter(self, series: Series | None) -> float | None:
        return self._sum(series, _LARGEST_COUNTER)

    def buckets(self, histogram: Histogram) -> Buckets | None:
        name = f"{histogram.name}_bucket"
        if name not in self._rows or not self._sound(name, self._rows[name], _LARGEST_COUNTER):
            return None
        # Prometheus 3 spells an edge differently from the server, so edges are merged as numbers.
        totals: defaultdict[float, float] = defaultdict(float)
        try:
            for row in self._rows[name]:
                totals[float(row.labels.get("le", "")) * histogram.scale] += row.value
        except ValueError:
            totals.clear()
        edges = sorted(totals)
        if float("inf") not in totals or len(edges) > _MOST_EDGES or not all(edge >= 0 for edge in edges):
            self._refuse(name, "has edges that are not those of a histogram")
            return None
        seconds = self.counter(Series(f"{histogram.name}_sum", scale=histogram.scale))
        return Buckets.from_cumulative(edges, [totals[edge] for edge in edges], seconds)

    def _sum(self, series: Series | None, largest: float) -> float | None:
        if series is None or series.name not in self._rows:
            return None
        rows = self._rows[series.name]
        if series.label:
            rows = [row for row in rows if re.fullmatch(series.pattern, row.labels.get(series.label, ""))]
        if series.only:
            rows = [row for row in rows if row.labels.get(series.only[0]) == series.only[1]]
        sound = self._sound(series.name, rows, largest)
        return sum(row.value for row in rows) * series.scale if sound else None

    def _sound(self, name: str, rows: list[Row], largest: float) -> bool:
        # NaN fails both comparisons.
        absurd = next((row.value for row in rows if not 0 <= row.value <= largest), None)
        if absurd is not None:
            self._refuse(name, f"is {absurd:g}")
        return absurd is None

    def _refuse(self, name: str, problem: str) -> None:
        self.invalid.add(name)
        self.fault = self.fault or Fault("MetricsInvalid", f"{name} of {self._subject} {problem}.")
