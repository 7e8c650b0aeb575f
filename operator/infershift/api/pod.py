"""The parts of a pod template that the resource checks."""

import re
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field, model_validator

from infershift.api.fields import Count, OpenModel, Port, Quantity, StringMap, rule, rules
from infershift.names import DRAIN_CONTAINER, DRAIN_PORT, GPU_RESOURCE

_GPU_REFUSED = "GPU resources are refused here: the gpu tier asks for them, through spec.gpu.count"
_GPU_RESOURCE_NAME = re.compile(r"^(nvidia\.com/(gpu|mig)|amd\.com/gpu|gpu\.intel\.com/|habana\.ai/)")
_REFUSED = rules(rule("false", _GPU_REFUSED))


class _Amounts(OpenModel):
    cpu: Quantity | None = None
    """Cores, such as 2, 0.5 or 500m."""
    memory: Quantity | None = None
    """Bytes, such as 512Mi or 2Gi."""


class GPUAmounts(_Amounts):
    gpus: Count | None = Field(None, alias=GPU_RESOURCE)
    """Set from spec.gpu.count. If given, it must equal that."""


class CPUAmounts(_Amounts):
    nvidia: Count | None = Field(None, alias=GPU_RESOURCE, json_schema_extra=_REFUSED)
    """Refused here. Use spec.gpu.count."""
    amd: Count | None = Field(None, alias="amd.com/gpu", json_schema_extra=_REFUSED)
    """Refused here."""

    @model_validator(mode="after")
    def refuse_gpus(self) -> "CPUAmounts":
        # CEL cannot list undeclared keys, so names such as MIG profiles are caught only here.
        for name in self.as_written():
            if _GPU_RESOURCE_NAME.match(name):
                raise ValueError(f"{name}: {_GPU_REFUSED}")
        return self


Amounts = TypeVar("Amounts", CPUAmounts, GPUAmounts)


class Resources(OpenModel, Generic[Amounts]):
    requests: Amounts | None = None
    """What the scheduler reserves."""
    limits: Amounts | None = None
    """The most that may be used."""


class EnvVar(OpenModel):
    name: str = Field(min_length=1)
    """The variable's name."""
    value: str | None = None
    """Its value. `valueFrom` works as in any pod."""


class ContainerPort(OpenModel):
    container_port: Port = Field(
        json_schema_extra=rules(rule(f"self != {DRAIN_PORT}", "this port belongs to the drain sidecar"))
    )
    """The port's number."""
    protocol: Literal["TCP", "UDP", "SCTP"] | None = None
    """Unset, it is TCP."""


class Lifecycle(OpenModel):
    pre_stop: dict[str, Any] | None = None
    """Refused on the server, whose hook infershift sets to drain it."""


class Container(OpenModel, Generic[Amounts]):
    name: str = Field(
        pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$",
        max_length=63,
        json_schema_extra=rules(
            rule(f"self != '{DRAIN_CONTAINER}'", "this name belongs to the drain sidecar")
        ),
    )
    """The container's name. Patches find a container by it."""
    image: str | None = Field(None, min_length=1)
    """The container's image."""
    env: list[EnvVar] = Field(default_factory=list)
    """Its environment."""
    ports: list[ContainerPort] = Field(default_factory=list, max_length=32)
    """The ports that it listens on."""
    resources: Resources[Amounts] | None = None
    """Its CPU, memory and other resources."""
    lifecycle: Lifecycle | None = None
    """Its hooks."""


class PodSpec(OpenModel, Generic[Amounts]):
    containers: list[Container[Amounts]] = Field(default_factory=list, max_length=16)
    """The pod's containers, with every field that a pod allows."""
    init_containers: list[Container[Amounts]] = Field(default_factory=list, max_length=16)
    """The pod's init containers and native sidecars."""
    security_context: dict[str, Any] | None = None
    """The pod's security settings, which infershift leaves as they are."""
    tolerations: list[dict[str, Any]] = Field(default_factory=list)
    """Taints that the pod tolerates. GPU pods also get nvidia.com/gpu."""
    termination_grace_period_seconds: int | None = Field(None, ge=0)
    """For model pods, it is raised if need be to cover admission.requestTimeout."""


class PodMetadata(OpenModel):
    labels: StringMap = Field(default_factory=dict)
    """Labels for the pods."""
    annotations: StringMap = Field(default_factory=dict)
    """Annotations for the pods."""


class PodTemplate(OpenModel, Generic[Amounts]):
    metadata: PodMetadata | None = None
    """The pods' labels and annotations."""
    spec: PodSpec[Amounts] | None = None
    """A pod spec. Fields that are not listed here pass through unchanged."""
