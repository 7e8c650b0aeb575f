"""A parsed InferenceWorkload, with the defaults that depend on other fields worked out."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from infershift import names
from infershift.api.pool import PoolSpec
from infershift.api.spec import WorkloadSpec
from infershift.api.tiers import CPUTier, GPUTier
from infershift.routing.table import Limits
from infershift.runtimes.profile import Runtime
from infershift.runtimes.table import RUNTIMES

_TOLERANCES = {
    None: Limits(),
    "Interactive": Limits(first_token=1.0, per_token=0.2),
    "Seconds": Limits(latency=10.0),
    "Minutes": Limits(latency=300.0),
    "Hours": Limits(latency=3600.0),
}
# Covers a GPU's cold start, and a long stream.
_DEFAULT_TIMEOUT = 600.0
_DEFAULT_PATIENT_LIMIT = 300.0


class InvalidSpecError(Exception):
    """A fault that the API server's checks cannot see. Only an edit mends it."""

    reason = "InvalidSpec"


@dataclass(frozen=True)
class Workload:
    namespace: str
    name: str
    uid: str
    generation: int
    spec: WorkloadSpec
    # By target: the specs of the existing Deployments that have been found.
    existing: dict[str, dict[str, Any]] = field(default_factory=dict)
    # By name: the GPUPools that it may use. None stands for plain nvidia.com/gpu.
    pools: dict[str, PoolSpec] | None = None
    # What any pool offers. A pod gets those only through its pool, where they are counted.
    pooled_resources: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, obj: dict[str, Any]) -> "Workload":
        try:
            spec = WorkloadSpec.model_validate(obj["spec"])
        except ValidationError as error:
            faults = (f"spec.{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            raise InvalidSpecError("; ".join(faults)) from None
        metadata = obj["metadata"]
        workload = cls(metadata["namespace"], metadata["name"], metadata["uid"], metadata["generation"], spec)
        service = workload.service_name
        if service == workload.child_name(names.CPU) or service.startswith(
            workload.child_name(names.target_of(""))
        ):
            raise InvalidSpecError(
                f"spec.service.name: {workload.service_name} is the name of a tier's own Service"
            )
        return workload

    def child_name(self, component: str) -> str:
        return f"{self.name}-{component}"

    @cached_property
    def tiers(self) -> dict[str, CPUTier | GPUTier]:
        """By target name."""
        tiers: dict[str, CPUTier | GPUTier] = {names.CPU: self.spec.cpu} if self.spec.cpu else {}
        if gpu := self.spec.gpu:
            pools = [names.pool_of(names.GPU)] if self.pools is None else self.pools
            tiers |= {names.target_of(pool): gpu.in_pool(pool) for pool in pools}
        return tiers

    def pool_of(self, target: str) -> PoolSpec | None:
        return self.pools.get(names.pool_of(target)) if self.pools and target != names.CPU else None

    def gpus_of(self, target: str) -> int:
        tier = self.tiers.get(target)
        return tier.count if isinstance(tier, GPUTier) else 1

    @cached_property
    def limits(self) -> Limits:
        latency = self.spec.latency
        defaults = _TOLERANCES[latency.tolerance]
        return Limits(
            latency.p95 or defaults.latency,
            latency.time_to_first_token or defaults.first_token,
            latency.time_per_output_token or defaults.per_token,
        )

    @cached_property
    def references(self) -> dict[str, str]:
        """By target: the names of existing Deployments."""
        return {
            target: tier.deployment_ref.name for target, tier in self.tiers.items() if tier.deployment_ref
        }

    @cached_property
    def runtime(self) -> Runtime:
        preset, custom = RUNTIMES[self.spec.runtime], self.spec.signals.metrics
        return replace(preset, metrics=custom.metric_set(), metrics_switch="") if custom else preset

    @property
    def only_recommends(self) -> bool:
        return self.spec.placement.mode == "Recommend"

    def port_of(self, target: str) -> int | None:
        if self.spec.port:
            return self.spec.port
        if target in self.existing:
            server = self.existing[target]["template"]["spec"]["containers"][0]
            ports = [port["containerPort"] for port in server.get("ports", ())]
        else:
            pod = self.spec.template and self.spec.template.spec
            has_server = pod and pod.containers and target not in self.references
            ports = [port.container_port for port in pod.containers[0].ports] if pod and has_server else []
        if len(ports) == 1:
            return int(ports[0])
        return self.runtime.port if not ports or self.runtime.port in ports else None

    def metrics_port_of(self, target: str) -> int | None:
        return self.spec.signals.port or self.runtime.metrics_port or self.port_of(target)

    @property
    def service_name(self) -> str:
        return self.spec.service.name or self.name

    @property
    def service_port(self) -> int | None:
        """An existing Deployment's comes first, since callers knew it first."""
        ports = map(self.port_of, self.references or self.tiers)
        return self.spec.service.port or next(filter(None, ports), None)

    @property
    def queue_timeout(self) -> float:
        return self.spec.admission.queue_timeout or self._default_timeout

    @property
    def patient_limit(self) -> float:
        return self.spec.admission.patient_limit or max(_DEFAULT_PATIENT_LIMIT, self.limits.latency or 0)

    @property
    def request_timeout(self) -> float:
        return self.spec.admission.request_timeout or self._default_timeout

    @property
    def _default_timeout(self) -> float:
        return max(_DEFAULT_TIMEOUT, 2 * (self.limits.latency or 0))
