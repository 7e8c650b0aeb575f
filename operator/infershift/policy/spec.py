"""A workload's spec, as the policy needs it. Times are seconds."""

import math
from dataclasses import dataclass
from typing import Literal

from infershift import names
from infershift.routing.table import Limits

# Limits hold at the 95th percentile.
LATE_SHARE = 0.05
# A per-token limit alone says nothing about waiting.
_DEFAULT_PATIENCE = 10.0


@dataclass(frozen=True, slots=True)
class TargetSpec:
    name: str
    is_gpu: bool
    concurrency: int
    max_replicas: int
    cost_per_hour: float
    min_replicas: int = 0
    target_queue_depth: int | None = None
    start_timeout: float = 900.0
    # What was learned about a target holds only while this stays the same.
    fingerprint: str = ""
    # False if the mode names the other tier, or if the tier has left the spec but still has pods.
    allowed: bool = True
    # Someone else's Deployment. It keeps its minimum whatever the mode.
    existing: bool = False
    # False while its replica count is not ours to change.
    scalable: bool = True
    # Its pods finish their requests before they stop.
    drains: bool = True
    # Estimates from the author's model and traffic, which count until something is measured.
    first_replicas: int = 1
    seems_slow: bool = False
    # For a pool: how long to wait for a node that nobody has announced, and how long an empty one is billed.
    pending_timeout: float = 120.0
    billed_after: float = 0.0
    price_source: str = ""

    @property
    def place(self) -> str:
        return f"pool {names.pool_of(self.name)}" if self.is_gpu else "CPU"

    @property
    def tier(self) -> Literal["CPU", "GPU"]:
        return "GPU" if self.is_gpu else "CPU"

    @property
    def floor(self) -> int:
        return self.min_replicas if self.allowed or self.existing else 0

    def extra_cost(self, replicas: int) -> float:
        """Replicas that are kept anyway are paid for anyway."""
        return self.cost_per_hour * max(0, replicas - self.floor)


@dataclass(frozen=True, slots=True)
class Window:
    """A schedule's present or next window."""

    name: str
    opens_at: float
    closes_at: float
    placement: Literal["CPU", "GPU"] | None = None
    min_replicas: int = 0
    finish_backlog: bool = False


@dataclass(frozen=True, slots=True)
class Expectation:
    """The tier that the author's model and traffic call for, until something has been measured."""

    on_gpu: bool
    why: str


@dataclass(frozen=True, slots=True)
class PolicySpec:
    targets: dict[str, TargetSpec]
    limits: Limits
    goodput: float = 0.95
    starts_on_gpu: bool = False
    promote_after: float = 30.0
    demote_after: float = 300.0
    # None: only where a cold start fits inside the limits. Infinity: never.
    idle_after: float | None = None
    request_timeout: float = 600.0
    routing: Literal["Gateway", "Direct", "None"] = "Gateway"
    # False if the server reports no load at all, so that only the spec can size and place it.
    sees_load: bool = True
    # Why some limit cannot be judged at all, and what to do. Empty if all can.
    unjudged: str = ""
    windows: tuple[Window, ...] = ()
    # What those come to at the moment: who chose the tier, a minimum, and when the backlog must be gone.
    pinned_by: str = ""
    least_replicas: int = 0
    deadline: float = math.inf
    # Remedies that cost less than a GPU.
    bounds_requests: bool = False
    cpu_is_quantized: bool = False
    expected: Expectation | None = None
    # False if the tiers' answers differ.
    may_mix: bool = True

    @property
    def has_gateway(self) -> bool:
        return self.routing == "Gateway"

    @property
    def can_share(self) -> bool:
        """Only then can a tier be given a share of the requests, and be measured before it is relied on."""
        return self.has_gateway and self.may_mix

    @property
    def one_tier_at_a_time(self) -> bool:
        return self.routing == "Direct" or not self.may_mix

    @property
    def miss_budget(self) -> float:
        return min(LATE_SHARE, 1 - self.goodput)

    @property
    def patience(self) -> float:
        """The tightest limit that time in the queue counts against."""
        limits = (self.limits.latency, self.limits.first_token)
        return min((limit for limit in limits if limit is not None), default=_DEFAULT_PATIENCE)

    def allowed_target(self, *, gpu: bool) -> TargetSpec | None:
        return next(
            (target for target in self.targets.values() if target.allowed and target.is_gpu == gpu), None
        )
