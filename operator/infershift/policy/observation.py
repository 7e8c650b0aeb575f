"""What the policy is told about the world."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from infershift.routing.snapshot import Counts, PatientFigures, Sample


@dataclass(frozen=True, slots=True)
class Percentiles:
    latency: float | None = None
    first_token: float | None = None
    per_token: float | None = None


@dataclass(frozen=True, slots=True)
class Phases:
    """Mean seconds on a replica, for the slowest tenth of recent answers."""

    service: float
    # The part of that which went to retrieval or tools.
    upstream: float = 0.0
    first_token: float = 0.0
    # Of all answers' time, not only the slowest's.
    upstream_share: float = 0.0


@dataclass(frozen=True, slots=True)
class Traffic:
    # False if a gateway or a signal is missing. Such figures may add capacity, and never remove it.
    complete: bool = True
    # Requests a second since the rate last changed, its standard error, and its growth per second.
    rate: float = 0.0
    rate_error: float = 0.0
    trend: float = 0.0
    waiting: int = 0
    in_flight: dict[str, int] = field(default_factory=dict)
    # Waiting and in flight: the lower of the last two readings, so that a blip does not count.
    demand: int = 0
    overdue: int = 0
    idle_seconds: float = 0.0
    recent: Counts = field(default_factory=Counts)
    p95: Percentiles = Percentiles()
    # Since the last observation.
    arrived: int = 0
    finished: dict[str, Counts] = field(default_factory=dict)
    # A target's latest requests, when enough are new to be worth learning from.
    samples: dict[str, Sequence[Sample]] = field(default_factory=dict)
    # Seconds between scrapes, where the figures come from those.
    lag: float = 0.0
    # False until the scrapes cover the pods that there are now. The rate is then the one from before.
    settled: bool = True
    # For a job queue: how long its oldest job has been there.
    backlog_seconds: float = 0.0
    # False if the server does not count its requests, so that the rate is unknown.
    counted: bool = True
    # Which limit falls between a histogram's edges, and what would mend that.
    doubt: str = ""
    slowest: Phases | None = None
    # The patient lane, with its recent counts. Of the figures above, only `in_flight` and `samples` hold it.
    patient: PatientFigures = field(default_factory=PatientFigures)
    # The share of its time that the busiest gateway has work.
    gateway_load: float = 0.0


@dataclass(frozen=True, slots=True)
class Blocker:
    reason: str
    message: str
    # The blocked pod would fit in the place of an outdated one.
    fits_in_place: bool = False
    node_coming: bool = False
    # It is known that waiting will not help.
    hopeless: bool = False


@dataclass(frozen=True, slots=True)
class Replicas:
    # The Deployment's own count, which seeds ours after a restart.
    live: int = 0
    ready: int = 0
    starting: int = 0
    blocked: int = 0
    terminating: int = 0
    # Ready, on a node that is being emptied.
    doomed: int = 0
    # From before the latest change to the template.
    outdated: int = 0
    blocker: Blocker | None = None
    # How long a replica took to start, if one just has.
    start_seconds: float | None = None
    # `live` is not the count that we last set.
    set_by_others: bool = False
    # Pods that have a node, whatever their state.
    scheduled: int = 0
    # Set while it runs more than its share of a pool's cap: the replicas that it may keep.
    entitled: int | None = None

    @property
    def waiting_for(self) -> str | None:
        return self.blocker.reason if self.blocker else "Loading" if self.starting else None


@dataclass(frozen=True, slots=True)
class Observation:
    # None is unknown, which is never read as zero.
    traffic: Traffic | None
    replicas: dict[str, Replicas]
    # Every gateway follows the routes of the last decision.
    routes_confirmed: bool = True
