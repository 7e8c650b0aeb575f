"""A GPUPool: a kind of GPU node, as the platform team offers it."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from infershift import names
from infershift.api.fields import Duration, Model, Quantity, StringMap, rule, rules

# What is left of a Service's 63 characters after a workload's name and "-gpu-".
_MAX_NAME_LENGTH = 18
_NAME = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
PoolName = Annotated[str, Field(pattern=_NAME, max_length=_MAX_NAME_LENGTH)]


class PoolSpec(Model):
    node_selector: StringMap = Field(default_factory=dict)
    """Labels of the pool's nodes. Use the cloud's own, which a node autoscaler knows at zero nodes."""
    tolerations: list[dict[str, Any]] = Field(default_factory=list, max_length=32)
    """Taints to tolerate, besides one with the resource's name."""
    resource_name: str = Field(names.GPU_RESOURCE, pattern=r"^[a-z0-9.-]+/[A-Za-z0-9._-]+$", max_length=317)
    """What pods ask for, such as amd.com/gpu or nvidia.com/mig-1g.10gb."""
    gpu_type: str | None = Field(None, max_length=63)
    """Such as L4 or H100. A known type gives the memory and the price, where those are not set."""
    memory: Quantity | None = None
    """The memory of one GPU or slice, such as 22Gi."""
    cost_per_hour: float | None = Field(None, ge=0, le=100_000)
    """The price of one GPU, with its share of the node. 0 is for GPUs that are paid for already."""
    empty_node_billed_for: Duration | None = None
    """How long the node autoscaler keeps an empty node. It counts as cost, and a move to a cheaper pool
    waits at least this long."""
    spot: bool = False
    """Its nodes can be taken away. Only workloads that name it use it, and their pods leave a lost node
    after 15s."""
    namespaces: list[str] | None = Field(None, max_length=1000)
    """The namespaces that may use it. Unset, all of them."""
    max_gpus: int | None = Field(None, alias="maxGPUs", ge=0, le=1_000_000)
    """The most GPUs that all workloads together may hold, surge and terminating pods included."""
    pending_timeout: Duration = Field("2m", validate_default=True)
    """How long a pod may wait for a node that nobody has announced, before the next pool is tried."""


class Use(Model):
    namespace: str
    """The workload's namespace."""
    name: str
    """The workload's name."""
    gpus: int
    """GPUs that it holds or has been granted."""
    wanted: int
    """GPUs for the replicas that it wants."""
    per_replica: int
    """GPUs for each replica."""
    needs_gpu: bool = Field(alias="needsGPU")
    """CPU cannot serve it."""
    priority: int
    """Its placement.priority."""
    waiting_for: str | None = None
    """What its next replica waits for, as in the workload's status.targets."""


class PoolStatus(Model):
    gpus_in_use: int = 0
    """GPUs that workloads hold or have been granted."""
    availability: Literal["Available", "NodeComing", "NoNode", "Full"] = "Available"
    """Full: maxGPUs is reached. NoNode: a pod cannot be scheduled, and no node is on its way. Available:
    nothing says otherwise, which for a pool at zero nodes is no promise."""
    workloads: list[Use] = Field(default_factory=list)
    """Who holds or waits for its GPUs, in the order in which they came."""


class GPUPool(Model):
    """A kind of GPU node that InferenceWorkloads may use, with its price and its limits."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                f"size(self.metadata.name) <= {_MAX_NAME_LENGTH} && self.metadata.name.matches('{_NAME}')",
                "metadata.name becomes part of Services' names, so it must hold only lower-case letters, "
                f"digits and '-', and have at most {_MAX_NAME_LENGTH} characters",
            )
        )
    )

    spec: PoolSpec = PoolSpec()
    """The nodes, and who may use how many."""
    status: PoolStatus | None = None
    """Who uses it."""
