"""What the policy answers."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from infershift.routing.table import Route

Placement = Literal["CPU", "GPU", "Hybrid", "Idle"]


class Reason(StrEnum):
    # Why a workload is placed where it is.
    FIRST_PLACEMENT = "FirstPlacement"
    LATENCY_OVER_LIMIT = "LatencyOverLimit"
    GOODPUT_UNDER_TARGET = "GoodputUnderTarget"
    CHEAPER_ON_GPU = "CheaperOnGPU"
    CHEAPER_ON_CPU = "CheaperOnCPU"
    CHEAPER_POOL = "CheaperPool"
    POOL_UNAVAILABLE = "PoolUnavailable"
    SCHEDULE_OPENED = "ScheduleOpened"
    SCHEDULE_CLOSED = "ScheduleClosed"
    BACKLOG_DEADLINE = "BacklogDeadline"
    SPEC_CHANGED = "SpecChanged"
    NO_TRAFFIC = "NoTraffic"
    TRAFFIC_ARRIVED = "TrafficArrived"
    SIGNALS_LOST = "SignalsLost"
    GPU_DID_NOT_HELP = "GPUDidNotHelp"
    # How a move went.
    MOVE_FINISHED = "MoveFinished"
    MOVE_FAILED = "MoveFailed"
    MOVE_CANCELLED = "MoveCancelled"
    # Why replicas changed.
    QUEUE_DEPTH = "QueueDepth"
    ARRIVAL_RATE = "ArrivalRate"
    SPARE_CAPACITY = "SpareCapacity"
    REPLICA_BOUNDS = "ReplicaBounds"
    PREPARING = "Preparing"
    BRIDGING = "Bridging"
    RELEASED = "Released"
    OPEN_CONNECTIONS = "OpenConnections"
    MAKING_WAY = "MakingWay"
    NODE_DRAINING = "NodeDraining"
    REPLACING_IN_PLACE = "ReplacingInPlace"
    # Why nothing changed.
    AT_MAX_REPLICAS = "AtMaxReplicas"
    BACKING_OFF = "BackingOff"
    SERVER_ERRORS = "ServerErrors"
    NO_FASTER_TIER = "NoFasterTier"
    UPSTREAM_IS_SLOW = "UpstreamIsSlow"
    GATEWAY_SATURATED = "GatewaySaturated"
    TOO_FEW_REQUESTS = "TooFewRequests"
    BETWEEN_BUCKETS = "BetweenBuckets"
    SIGNAL_NOT_OFFERED = "SignalNotOffered"
    WITHIN_LIMITS = "WithinLimits"


@dataclass(frozen=True, slots=True)
class Why:
    reason: Reason
    message: str


@dataclass(frozen=True, slots=True)
class Change:
    before: str
    after: str
    reason: Reason
    message: str


@dataclass(frozen=True, slots=True)
class Plan:
    replicas: int
    # For a rollout, and for evictions: how many replicas may be out of service.
    max_unavailable: int = 0
    disruptions: int = 1
    shrinks_at: float | None = None


@dataclass(frozen=True, slots=True)
class Advice:
    placement: Literal["CPU", "GPU", "Idle"]
    replicas: int
    estimate: bool
    message: str
    cost_per_hour: float
    current_cost_per_hour: float


@dataclass(frozen=True, slots=True)
class Decision:
    placement: Placement
    plans: dict[str, Plan]
    routes: tuple[Route, ...]
    changes: tuple[Change, ...] = ()
    # Changes that are wanted and cannot be made.
    holds: tuple[Why, ...] = ()
    advice: Advice | None = None
