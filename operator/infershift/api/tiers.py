"""`spec.cpu` and `spec.gpu`."""

from typing import Annotated, Generic

from pydantic import ConfigDict, Field

from infershift.api.fields import Duration, Model, rule, rules
from infershift.api.pod import Amounts, CPUAmounts, EnvVar, GPUAmounts, PodTemplate, Resources

_MaxReplicas = Annotated[
    int,
    Field(
        ge=1, le=1000, description="The most replicas to scale to. A rollout or a drain may surge past it."
    ),
]
_Concurrency = Annotated[
    int,
    Field(
        ge=1,
        le=4096,
        description="Requests that one replica is sent at once; others wait in the gateway. "
        "Match the server's own slots or batch size.",
    ),
]
_MIN_WITHIN_MAX = rule("self.minReplicas <= self.maxReplicas", "must not exceed maxReplicas", ".minReplicas")
_GPU_LIMIT = "self.resources.limits.nvidia__dot__com__slash__gpu"


class Tier(Model, Generic[Amounts]):
    image: str | None = Field(None, min_length=1)
    """Replaces the server's image."""
    args: list[str] | None = Field(None, max_length=256)
    """Replaces the server's arguments."""
    env: list[EnvVar] = Field(default_factory=list, max_length=256)
    """Merged by name into the server's environment."""
    resources: Resources[Amounts] | None = None
    """Merged by key into the server's resources."""
    template: PodTemplate[Amounts] | None = None
    """A patch to spec.template for anything else, such as volumes, affinity or probes. Maps merge;
    containers, env, volumes, mounts and ports merge by name, path or number; other lists replace."""
    min_replicas: int = Field(0, ge=0, le=1000)
    """Replicas kept at all times, also while idle and while the other tier serves. Ignored while
    placement.mode names the other tier."""
    max_replicas: _MaxReplicas
    concurrency: _Concurrency
    target_queue_depth: int | None = Field(None, ge=0, le=100_000)
    """Waiting requests allowed for each replica before more are added. Unset, it is as many as a
    replica can finish within the latency limit."""
    cost_per_hour: float | None = Field(None, ge=0, le=100_000)
    """The price of one replica, for comparing tiers. Unset, it is 0.04 for each requested core on CPU
    and 0.70 for each GPU."""
    start_timeout: Duration = Field("15m", validate_default=True)
    """How long a replica may take to become ready. After that it no longer counts as coming capacity,
    and a move that waits for it is given up and tried again later."""


class CPUTier(Tier[CPUAmounts]):
    model_config = ConfigDict(json_schema_extra=rules(_MIN_WITHIN_MAX))

    max_replicas: _MaxReplicas = 10
    concurrency: _Concurrency = 4


class GPUTier(Tier[GPUAmounts]):
    model_config = ConfigDict(
        json_schema_extra=rules(
            _MIN_WITHIN_MAX,
            rule(
                f"!has(self.resources) || !has(self.resources.limits) || !has({_GPU_LIMIT})"
                f" || int({_GPU_LIMIT}) == self.count",
                "must equal the nvidia.com/gpu limit in resources; that limit can be left out",
                ".count",
            ),
        )
    )

    max_replicas: _MaxReplicas = 4
    concurrency: _Concurrency = 32
    count: int = Field(1, ge=1, le=16)
    """GPUs for each replica."""
