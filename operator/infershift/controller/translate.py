"""From the resource to what the policy and the gateways read."""

import math
from dataclasses import replace

from infershift import names
from infershift.api.pool import PoolSpec
from infershift.api.spec import Admission
from infershift.api.tiers import GPUTier
from infershift.api.workload import Workload
from infershift.controller.existing import Existing
from infershift.controller.expectations import with_expectations
from infershift.controller.precision import looks_quantized
from infershift.controller.prices import USUAL_GPU_PRICE, price_of
from infershift.kube.objects import label_selector, pod_labels
from infershift.manifests.common import digest
from infershift.manifests.model_pod import pod_spec_of
from infershift.metering.gaps import sees_load, unjudged_limits
from infershift.policy.spec import PolicySpec, TargetSpec
from infershift.routing.table import ExistingPods, Route, RoutingTable
from infershift.sizing.catalogue import CORE_PRICE

_AFFECTS_SPEED = ("image", "command", "args", "env", "resources")


def policy_spec(workload: Workload, *, behind_gateway: bool = True, may_idle: bool = True) -> PolicySpec:
    spec, metrics = workload.spec, workload.runtime.metrics
    from_servers = spec.routing != "None" and not behind_gateway
    gaps = unjudged_limits(spec.runtime, metrics, workload.limits, custom=spec.signals.metrics is not None)
    written = PolicySpec(
        targets={target: _target(workload, target) for target in workload.tiers},
        limits=workload.limits,
        goodput=spec.latency.goodput_percent / 100,
        starts_on_gpu=spec.latency.tolerance == "Interactive",
        promote_after=spec.placement.promote_after,
        demote_after=spec.placement.demote_after,
        idle_after=spec.placement.idle_after if may_idle and spec.routing != "Direct" else math.inf,
        request_timeout=workload.request_timeout,
        # Advice cannot rest on a trial.
        routing="Direct" if workload.only_recommends and spec.routing == "Gateway" else spec.routing,
        sees_load=not from_servers or sees_load(metrics),
        unjudged=gaps if from_servers else "",
        # Only a gateway can apply admission limits, so without one there is nothing to suggest.
        bounds_requests=spec.routing != "Gateway" or _has_budget(spec.admission),
        cpu_is_quantized=spec.cpu is not None
        and looks_quantized(pod_spec_of(workload, names.CPU)["containers"][0]),
        may_mix=spec.placement.mixing != "Never",
    )
    return with_expectations(written, workload)


def with_departing(
    spec: PolicySpec, replicas: dict[str, int], table: RoutingTable, *, keep_gpus: bool
) -> PolicySpec:
    """Adds targets that have left the spec but still have pods, so that traffic is moved off them first.

    `keep_gpus` says that there is nowhere to move it. What runs then keeps serving, at its size.
    """
    concurrency = {route.target: route.concurrency for route in table.routes}
    departing = {}
    for name, count in replicas.items():
        is_gpu = name != names.CPU
        departing[name] = TargetSpec(
            name,
            is_gpu,
            concurrency.get(name, 1),
            max_replicas=count,
            cost_per_hour=USUAL_GPU_PRICE if is_gpu else CORE_PRICE,
            min_replicas=count,
            allowed=is_gpu and keep_gpus and count > 0,
            price_source="a guess, as it has left the spec",
        )
    return replace(spec, targets=spec.targets | departing) if departing else spec


def with_findings(
    spec: PolicySpec, workload: Workload, existing: dict[str, Existing], slots: dict[str, tuple[int, bool]]
) -> PolicySpec:
    """Fills in what the spec leaves to be read from existing Deployments, and from the servers."""
    targets = dict(spec.targets)
    for name, found in existing.items():
        target = targets[name]
        targets[name] = replace(
            target,
            max_replicas=workload.tiers[name].max_replicas or max(target.max_replicas, found.most_replicas),
            scalable=workload.only_recommends or found.objection is None,
            drains=found.drain_risk is None,
        )
    for name, (most, is_all) in slots.items():
        if name in workload.tiers and workload.tiers[name].concurrency is None:
            # More than has been seen is tried a step at a time, and only where a miss would show.
            may_try = not is_all and workload.runtime.metrics.counts_requests
            hoped = min(targets[name].concurrency, 2 * most) if may_try else 0
            targets[name] = replace(targets[name], concurrency=min(4096, max(most, hoped)))
    return replace(spec, targets=targets) if existing or slots else spec


def next_table(workload: Workload, routes: tuple[Route, ...], current: RoutingTable) -> RoutingTable:
    existing = (
        ExistingPods(target, workload.references[target], label_selector(pod_labels(deployment)), port)
        for target, deployment in workload.existing.items()
        if (port := workload.port_of(target))
    )
    admission = workload.spec.admission
    table = RoutingTable(
        revision=current.revision,
        routes=routes,
        limits=workload.limits,
        max_input_tokens=admission.max_input_tokens or 0,
        max_output_tokens=admission.max_output_tokens or 0,
        max_items=admission.max_items or 0,
        over_budget=admission.over_budget,
        honors_gpu_header=admission.gpu_header == "Honor",
        patient_limit=workload.patient_limit,
        max_queue_depth=admission.max_queue_depth,
        queue_timeout=workload.queue_timeout,
        request_timeout=workload.request_timeout,
        existing=tuple(existing),
    )
    return table if table == current else replace(table, revision=current.revision + 1)


def _has_budget(admission: Admission) -> bool:
    return bool(admission.max_input_tokens or admission.max_output_tokens or admission.max_items)


def _target(workload: Workload, name: str) -> TargetSpec:
    tier, existing, pod = workload.tiers[name], name in workload.references, pod_spec_of(workload, name)
    is_gpu = isinstance(tier, GPUTier)
    most = tier.max_replicas or tier.usual_max_replicas
    price, price_source = price_of(workload, name, pod)
    pool = workload.pool_of(name) or PoolSpec()
    return TargetSpec(
        name=name,
        is_gpu=is_gpu,
        concurrency=tier.concurrency or (1 if workload.spec.routing == "None" else tier.usual_concurrency),
        max_replicas=most,
        cost_per_hour=price,
        min_replicas=min(most, int(existing) if tier.min_replicas is None else tier.min_replicas),
        target_queue_depth=tier.target_queue_depth,
        start_timeout=tier.start_timeout,
        # Speed is learned as a share of the limits, so they count too.
        fingerprint=digest(
            [[pod["containers"][0].get(key) for key in _AFFECTS_SPEED], workload.limits, pool.gpu_type]
        ),
        allowed=workload.spec.placement.mode != ("CPU" if is_gpu else "GPU"),
        existing=existing,
        pending_timeout=pool.pending_timeout,
        billed_after=pool.empty_node_billed_for or 0.0,
        price_source=price_source,
    )
