"""`spec.cpu` and `spec.gpu`."""

from typing import ClassVar, Generic

from pydantic import ConfigDict, Field

from infershift.api.fields import Duration, Model, rule, rules
from infershift.api.model import ModelOverrides
from infershift.api.pod import Amounts, CPUAmounts, EnvVar, GPUAmounts, PodTemplate, Resources
from infershift.api.pool import PoolName

_GPU_LIMIT = "self.resources.limits.nvidia__dot__com__slash__gpu"


_MOST_CPU, _MOST_GPU = 10, 4
_NUMBERS = ("max_replicas", "concurrency", "target_queue_depth", "cost_per_hour", "start_timeout", "count")


def _tier_rules(usual_max: int) -> list[dict[str, str]]:
    overrides = " || ".join(f"has(self.{key})" for key in ("image", "args", "env", "resources", "template"))
    return [
        rule(
            "!has(self.minReplicas)"
            f" || self.minReplicas <= (has(self.maxReplicas) ? self.maxReplicas : {usual_max})",
            f"must not exceed maxReplicas, which is {usual_max} unless set",
            ".minReplicas",
        ),
        rule(
            f"!has(self.deploymentRef) || !({overrides})",
            "only an existing Deployment's replica count is changed, "
            "so remove image, args, env, resources and template from this tier",
            ".deploymentRef",
        ),
    ]


class DeploymentRef(Model):
    name: str = Field(pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", max_length=253)
    """The Deployment's name, in the workload's namespace."""


class Overrides(Model, Generic[Amounts]):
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
    model: ModelOverrides | None = None
    """Where the model that is served here differs from spec.model."""
    max_replicas: int | None = Field(None, ge=1, le=1000)
    """The most replicas to scale to. A rollout or a drain may surge past it. Unset, it is 10 on CPU and 4 on
    GPU, or more if an existing Deployment has been allowed more."""
    concurrency: int | None = Field(None, ge=1, le=4096)
    """Requests that one replica works on at once. Match the server's own slots or batch size. Unset, the
    gateway sends 4 on CPU and 32 on GPU; without a gateway it is read from the server, and is 1 for a
    queue's worker."""
    target_queue_depth: int | None = Field(None, ge=0, le=100_000)
    """Waiting requests allowed for each replica before more are added. Unset, it is as many as a
    replica can finish within the latency limit."""
    cost_per_hour: float | None = Field(None, ge=0, le=100_000)
    """The price of one replica, for comparing tiers. Unset, it is the pool's, or else a list price; the
    status says which."""


class Tier(Overrides[Amounts], Generic[Amounts]):
    usual_max_replicas: ClassVar[int]
    usual_concurrency: ClassVar[int]

    deployment_ref: DeploymentRef | None = None
    """An existing Deployment to scale, in place of a new one. Unless placement.mode is Recommend, it needs
    the label infershift.dev/scaled-by with this workload's name."""
    min_replicas: int | None = Field(None, ge=0, le=1000)
    """Replicas kept at all times, also while idle and while the other tier serves. Unset, it is 0, or 1 for
    an existing Deployment. For others it is ignored while placement.mode names the other tier."""
    start_timeout: Duration = Field("15m", validate_default=True)
    """How long a replica may take to become ready. After that it no longer counts as coming capacity,
    and a move that waits for it is given up and tried again later."""


class PoolEntry(Overrides[GPUAmounts]):
    name: PoolName
    """The GPUPool's name."""
    count: int | None = Field(None, ge=1, le=16)
    """GPUs for each replica in this pool."""
    start_timeout: Duration | None = None
    """How long a replica may take to become ready in this pool."""


class CPUTier(Tier[CPUAmounts]):
    model_config = ConfigDict(json_schema_extra=rules(*_tier_rules(_MOST_CPU)))

    usual_max_replicas = _MOST_CPU
    usual_concurrency = 4


class GPUTier(Tier[GPUAmounts]):
    model_config = ConfigDict(
        json_schema_extra=rules(
            *_tier_rules(_MOST_GPU),
            rule(
                f"!has(self.resources) || !has(self.resources.limits) || !has({_GPU_LIMIT})"
                f" || int({_GPU_LIMIT}) == self.count",
                "must equal the nvidia.com/gpu limit in resources; that limit can be left out",
                ".count",
            ),
            rule(
                "!has(self.deploymentRef) || !has(self.pools)",
                "an existing Deployment has its own nodes",
                ".pools",
            ),
        )
    )

    usual_max_replicas = _MOST_GPU
    usual_concurrency = 32

    count: int = Field(1, ge=1, le=16)
    """GPUs for each replica."""
    pools: list[PoolEntry] = Field(
        default_factory=list,
        max_length=8,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    )
    """The GPUPools that it may use, each with overrides for this tier. Unset, every pool that offers
    nvidia.com/gpu to this namespace and is not spot."""

    def in_pool(self, pool: str) -> "GPUTier":
        """With the pool's numbers. What shapes the pod is merged when that is rendered."""
        entries = [entry for entry in self.pools if entry.name == pool]
        changes = {
            name: getattr(entry, name)
            for entry in entries
            for name in _NUMBERS
            if getattr(entry, name) is not None
        }
        for own in filter(None, (entry.model for entry in entries)):
            changes["model"] = own.over(self.model)
        return self.model_copy(update=changes)
