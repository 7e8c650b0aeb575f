"""The shape of a runtime's entry in the table."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

# The limits, by their names in `routing.table.Limits`.
KINDS = ("latency", "first_token", "per_token")


@dataclass(frozen=True)
class Series:
    """The sum of a metric's series, or of those whose label matches a pattern in full."""

    name: str
    label: str = ""
    pattern: str = ""
    # What turns its values into seconds.
    scale: float = 1.0
    # A label and the value that it must have as well.
    only: tuple[str, str] | None = None


@dataclass(frozen=True)
class Histogram:
    name: str
    scale: float = 1.0
    # It counts tokens, where the others count requests.
    by_token: bool = False
    # Where its edges are set. Empty if they cannot be.
    setting: str = "the server's settings"


@dataclass(frozen=True)
class MetricSet:
    waiting: Series | None = None
    running: Series | None = None
    # The first of each that a server has is used, so newer names come first.
    latency: tuple[Histogram, ...] = ()
    first_token: tuple[Histogram, ...] = ()
    per_token: tuple[Histogram, ...] = ()
    # Unset, these two come from the latency histogram.
    answered: Series | None = None
    seconds: Series | None = None
    queued_seconds: Series | None = None
    errors: Series | None = None
    # Given up by the caller, and turned away by the server.
    dropped: Series | None = None
    refused: Series | None = None
    # Rises with any work, for a server that does not count its requests.
    activity: Series | None = None
    # Where `waiting` counts a request's inputs: counters of those.
    inputs: tuple[Series, ...] = ()
    failures_are_timed: bool = False
    # It exposes nothing until its first request.
    starts_empty: bool = False
    # More to fetch, and labels to keep apart, for a reader that knows them.
    others: tuple[Series, ...] = ()
    labels: tuple[str, ...] = ()

    @property
    def counts_requests(self) -> bool:
        return bool(self.answered or self.latency)

    def histograms(self, kind: str) -> tuple[Histogram, ...]:
        return {"latency": self.latency, "first_token": self.first_token, "per_token": self.per_token}[kind]

    @cached_property
    def series(self) -> tuple[Series, ...]:
        plain = (self.waiting, self.running, self.answered, self.seconds, self.queued_seconds)
        return tuple(
            filter(
                None,
                (*plain, self.errors, self.dropped, self.refused, self.activity, *self.inputs, *self.others),
            )
        )

    @cached_property
    def names(self) -> frozenset[str]:
        histograms = (histogram for kind in KINDS for histogram in self.histograms(kind))
        parts = (f"{histogram.name}_{part}" for histogram in histograms for part in ("bucket", "sum"))
        return frozenset((*(series.name for series in self.series), *parts))

    @property
    def label_names(self) -> list[str]:
        also = (series.only[0] for series in self.series if series.only)
        return sorted({*self.labels, *also, *(series.label for series in self.series if series.label)})

    @property
    def anchors(self) -> list[str]:
        """Metrics of which any one shows that a pod was scraped, and when."""
        present = (self.waiting, self.running, self.answered, self.errors)
        names = [series.name for series in present if series]
        return list(dict.fromkeys((*names, *(f"{histogram.name}_sum" for histogram in self.latency))))


@dataclass(frozen=True)
class Runtime:
    metrics: MetricSet = MetricSet()
    port: int | None = None
    grpc_port: int | None = None
    # Unset, they are on the serving port.
    metrics_port: int | None = None
    # What makes it expose its metrics.
    metrics_switch: str = ""
    ready_path: str = ""
    live_path: str = ""
    shared_memory: bool = False
    # For how long it goes on with its requests after SIGTERM, and the argument that changes that.
    finishing_seconds: float = 0.0
    finishing_flag: str = ""
    # Set unless the author sets them. "{port}" stands for the serving port.
    env: dict[str, str] = field(default_factory=dict)

    def finishes_for(self, container: dict[str, Any]) -> float:
        """The flag may be one argument, two, or part of a shell command."""
        arguments = " ".join(map(str, (*(container.get("command") or ()), *(container.get("args") or ()))))
        given = self.finishing_flag and re.search(rf"{self.finishing_flag}[= ]+([0-9]{{1,9}})", arguments)
        return float(given[1]) if given else self.finishing_seconds
