"""What the operator reports about an InferenceWorkload."""

from typing import Any, Literal

from pydantic import Field

from infershift.api.fields import Model


class Condition(Model):
    type: str
    """Ready, LimitsMet, Connected, SignalsHealthy, CanDrain, Blocked, Reconciling or Stalled."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition holds."""
    reason: str
    """The cause, as one word."""
    message: str
    """The cause, as a sentence."""
    last_transition_time: str = Field("", json_schema_extra={"format": "date-time"})
    """When `status` last changed."""
    observed_generation: int = 0
    """The generation of the spec that this describes."""


class Decision(Model):
    time: str = Field(json_schema_extra={"format": "date-time"})
    """When it was taken."""
    from_: str = Field(alias="from")
    """The placement before, or a target and its replicas."""
    to: str
    """The placement after, or a target and its replicas."""
    reason: str
    """Why, as one word."""
    message: str
    """Why, with the numbers and the threshold."""


class Move(Model):
    from_: str = Field(alias="from")
    """The target being left."""
    to: str
    """The target being moved to."""
    reason: str
    """Why, as one word."""
    step: str
    """Starting, Trial, Shifting or Draining."""
    since: str = Field(json_schema_extra={"format": "date-time"})
    """When this step began."""


class Observed(Model):
    time: str = Field(json_schema_extra={"format": "date-time"})
    """When these figures were taken. They refresh each minute, and sooner around a change."""
    p95: str | None = None
    """95th percentile of answered requests' latency, queue wait included. It is an estimate unless it is
    read from the gateway's pods. For a job queue, the time to drain the backlog."""
    time_to_first_token: str | None = None
    """95th percentile of the time to the first token."""
    time_per_output_token: str | None = None
    """95th percentile of the time between streamed events."""
    goodput: str | None = None
    """Share of offered requests answered without a server error and within every limit. It begins with
    <= where a server's histograms leave some answers in doubt."""
    requests_per_second: float | None = None
    """The arrival rate. For a job queue, the rate at which jobs are finished."""
    queue_depth: int
    """Requests that wait: in the gateway, in the servers or in the job queue."""
    in_flight: int
    """Requests that replicas are working on."""
    patient_goodput: str | None = None
    """Share of patient requests answered within admission.patientLimit. The figures above, but for
    inFlight, leave that lane out."""
    patient_queue_depth: int | None = None
    """Patient requests that wait."""
    bottleneck: Literal["None", "Queue", "Compute", "Orchestration", "Gateway"] = "None"
    """Why the limits are missed: waiting for a replica, the model's own time, or retrieval and tools as the
    server reports them in Server-Timing. Gateway means that the gateway has no processor time left."""


class Target(Model):
    name: str
    """`cpu`, or `gpu-` and a pool's name."""
    replicas: int
    """Replicas asked for."""
    ready_replicas: int
    """Replicas that can take requests."""
    shrinks_at: str | None = Field(None, json_schema_extra={"format": "date-time"})
    """When spare replicas go, if the load stays as it is."""
    waiting_for: str | None = None
    """What its next replica waits for: Loading, or a reason of the Blocked condition."""
    max_replicas: int | None = None
    """For an existing Deployment: the most replicas that it is scaled to."""


class Cost(Model):
    per_hour: float
    """What its replicas and gateways cost now, with nodes that are empty and still billed."""
    per_thousand_requests: float | None = None
    """That, at the present rate of requests or jobs."""
    baseline_per_hour: float
    """What the baseline would cost now."""
    baseline: str
    """What the saving is measured against."""
    saving_per_hour: float
    """The difference."""
    spent: float
    """The cost, added up while the operator was running."""
    saved: float
    """The saving, added up likewise."""
    since: str = Field(json_schema_extra={"format": "date-time"})
    """When those two began."""
    prices: dict[str, str]
    """Where each target's price comes from."""


class Recommendation(Model):
    placement: Literal["CPU", "GPU", "Idle"]
    """Where it would run."""
    replicas: int
    """How many replicas it would have there."""
    estimate: bool
    """True if that tier has not been measured, so that its speed is assumed."""
    message: str
    """What it would do, and why."""
    cost_per_hour: float
    """What that would cost."""
    current_cost_per_hour: float
    """What the replicas that run now cost."""
    saving_per_hour: float
    """The difference. It is negative where the limits need more than runs now."""
    saved: float
    """The difference, added up over the time in which the signals were healthy."""
    since: str = Field(json_schema_extra={"format": "date-time"})
    """When `saved` began."""


class Replicas(Model):
    cpu: str
    """Ready and wanted CPU replicas."""
    gpu: str
    """Ready and wanted GPU replicas."""


class WorkloadStatus(Model):
    observed_generation: int = -1
    """The generation of the spec that was last acted on."""
    placement: Literal["CPU", "GPU", "Hybrid", "Idle"] | None = None
    """Where requests are served."""
    reason: str | None = None
    """Why it is placed there, or why it is not ready."""
    move: Move | None = None
    """The move in progress, if any."""
    endpoint: str | None = None
    """The address that callers use."""
    observed: Observed | None = None
    """Recent traffic. Absent while it is unknown."""
    cost: Cost | None = None
    """What it costs, and saves against an always-on GPU."""
    recommendation: Recommendation | None = None
    """With placement.mode Recommend: what Auto would do."""
    replicas: Replicas | None = None
    """Replicas of each tier, as ready/wanted."""
    targets: list[Target] = Field(default_factory=list)
    """Replicas of each target."""
    decisions: list[Decision] = Field(default_factory=list, max_length=20)
    """The last 20 decisions, oldest first."""
    conditions: list[Condition] = Field(
        default_factory=list,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    """The workload's state. Ready means that it can serve, so it stays true while idle or moving."""
    routing: dict[str, Any] | None = None
    """Internal: what the gateways route by."""
    memory: dict[str, Any] | None = None
    """Internal: what the operator has learned, and where it is in a move."""
