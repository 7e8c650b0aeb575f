"""From the resource to what the policy and the gateways read."""

from dataclasses import replace

from infershift import names
from infershift.api.tiers import GPUTier
from infershift.api.workload import Workload
from infershift.kube.quantities import requested
from infershift.manifests.common import digest
from infershift.manifests.model_pod import authored_template
from infershift.policy.spec import PolicySpec, TargetSpec
from infershift.routing.table import Route, RoutingTable

# Round on-demand prices, in dollars an hour.
_CORE_PRICE = 0.04
_GPU_PRICE = 0.70
_AFFECTS_SPEED = ("image", "command", "args", "env", "resources")


def policy_spec(workload: Workload) -> PolicySpec:
    spec = workload.spec
    return PolicySpec(
        targets={target: _target(workload, target) for target in workload.tiers},
        limits=workload.limits,
        goodput=spec.latency.goodput_percent / 100,
        starts_on_gpu=spec.latency.tolerance == "Interactive",
        promote_after=spec.placement.promote_after,
        demote_after=spec.placement.demote_after,
        idle_after=spec.placement.idle_after,
        request_timeout=workload.request_timeout,
    )


def with_departing(spec: PolicySpec, replicas: dict[str, int], table: RoutingTable) -> PolicySpec:
    """Adds targets that have left the spec but still have pods, so that traffic is moved off them first."""
    concurrency = {route.target: route.concurrency for route in table.routes}
    departing = {
        name: TargetSpec(name, name != names.CPU, concurrency.get(name, 1), count, 0.0, allowed=False)
        for name, count in replicas.items()
    }
    return replace(spec, targets=spec.targets | departing) if departing else spec


def next_table(workload: Workload, routes: tuple[Route, ...], current: RoutingTable) -> RoutingTable:
    table = RoutingTable(
        revision=current.revision,
        routes=routes,
        limits=workload.limits,
        max_queue_depth=workload.spec.admission.max_queue_depth,
        queue_timeout=workload.queue_timeout,
        request_timeout=workload.request_timeout,
    )
    return table if table == current else replace(table, revision=current.revision + 1)


def _target(workload: Workload, name: str) -> TargetSpec:
    tier, pod = workload.tiers[name], authored_template(workload, name)["spec"]
    is_gpu = isinstance(tier, GPUTier)
    if tier.cost_per_hour is not None:
        price = tier.cost_per_hour
    elif isinstance(tier, GPUTier):
        price = tier.count * _GPU_PRICE
    else:
        price = float(requested(pod, "cpu") or 1) * _CORE_PRICE
    return TargetSpec(
        name=name,
        is_gpu=is_gpu,
        concurrency=tier.concurrency,
        max_replicas=tier.max_replicas,
        cost_per_hour=price,
        min_replicas=tier.min_replicas,
        target_queue_depth=tier.target_queue_depth,
        start_timeout=tier.start_timeout,
        # Speed is learned as a share of the limits, so they count too.
        fingerprint=digest([[pod["containers"][0].get(key) for key in _AFFECTS_SPEED], workload.limits]),
        allowed=workload.spec.placement.mode in ("Auto", "GPU" if is_gpu else "CPU"),
    )
