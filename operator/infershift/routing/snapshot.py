"""What a gateway tells the operator. The bounds are enforced where the operator reads it."""

from dataclasses import dataclass, field
from typing import Annotated

from annotated_types import Interval, MaxLen

Seconds = Annotated[float, Interval(ge=0, le=1e9)]
Total = Annotated[int, Interval(ge=0, le=10**15)]
Gauge = Annotated[int, Interval(ge=0, le=10**7)]
Name = Annotated[str, MaxLen(253)]

# Stands for the target of a request that never got one.
NO_TARGET = "none"
MAX_SAMPLES = 128


@dataclass(slots=True)
class Counts:
    """Finished requests. Each is in exactly one of the first four."""

    met: Total = 0
    late: Total = 0
    errors: Total = 0
    # Timed out, refused, or given up by the caller after a limit had passed.
    dropped: Total = 0
    over_latency: Total = 0
    over_first_token: Total = 0
    over_per_token: Total = 0
    # Answered with a redirect or a client error.
    declined: Total = 0
    # Counted as met, though a server's metrics cannot tell on which side of a limit they fell.
    unsure: Total = 0

    @property
    def answered(self) -> int:
        return self.met + self.late

    @property
    def missed(self) -> int:
        return self.late + self.errors + self.dropped

    @property
    def total(self) -> int:
        return self.met + self.missed

    def plus(self, other: "Counts", times: int = 1) -> "Counts":
        return Counts(
            self.met + times * other.met,
            self.late + times * other.late,
            self.errors + times * other.errors,
            self.dropped + times * other.dropped,
            self.over_latency + times * other.over_latency,
            self.over_first_token + times * other.over_first_token,
            self.over_per_token + times * other.over_per_token,
            self.declined + times * other.declined,
            self.unsure + times * other.unsure,
        )


@dataclass(slots=True)
class Sample:
    """One request that was answered with success."""

    target: Name
    wait: Seconds
    latency: Seconds
    first_token: Seconds | None
    per_token: Seconds | None
    # The mean number of requests on its replica while it ran, itself included.
    crowd: Annotated[float, Interval(ge=1, le=1e5)]
    # How many were there when it began, itself included.
    crowd_found: Gauge
    # The part of its time on the replica that went to retrieval or tools.
    upstream: Seconds = 0.0
    patient: bool = False


@dataclass(slots=True)
class PatientFigures:
    """The patient lane. A snapshot's arrivals, queue and counts leave it out."""

    counts: Counts = field(default_factory=Counts)
    waiting: Gauge = 0
    running: Gauge = 0
    overdue: Gauge = 0
    # Requests a second that would start the backlog in time.
    rate_needed: Annotated[float, Interval(ge=0, le=1e12)] = 0.0
    arrivals: Total = 0


@dataclass(slots=True)
class Snapshot:
    # Changes when the process restarts, and its totals with it.
    instance: Name
    uptime: Seconds
    revision: Total
    arrivals: Total
    waiting: Gauge
    # Unfinished requests that have missed a limit already.
    overdue: Gauge
    idle_seconds: Seconds
    counts: Annotated[dict[Name, Counts], MaxLen(64)]
    in_flight: Annotated[dict[Name, Gauge], MaxLen(64)]
    # Requests in flight on each model pod that has any.
    busy: dict[Name, Gauge]
    # How many samples there have been, and the latest of those that the reader has not seen.
    sampled: Total
    samples: Annotated[list[Sample], MaxLen(MAX_SAMPLES)]
    # Pods that this gateway cannot connect to.
    unreachable: list[Name] = field(default_factory=list)
    watching: bool = True
    patient: PatientFigures = field(default_factory=PatientFigures)
    # The share of the last few seconds in which the gateway's one thread had work.
    load: Annotated[float, Interval(ge=0, le=1)] = 0.0
