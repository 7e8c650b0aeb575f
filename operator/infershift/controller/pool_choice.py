"""The pools that a workload may use."""

from collections.abc import Mapping
from dataclasses import replace

from infershift import names
from infershift.api.pool import PoolSpec
from infershift.api.workload import Workload
from infershift.controller.misfits import fitting_pools
from infershift.kube.objects import Object
from infershift.metering.rows import Fault

_DEFAULT = names.pool_of(names.GPU)


def with_pools(
    workload: Workload, pools: Mapping[str, PoolSpec], plain: Object | None, *, default_allowed: bool
) -> tuple[Workload, Fault | None]:
    """The same object if its pools are as they were, and why a pool that it wants is not among them.

    `plain` is its Deployment from before there was a pool, if it has one.
    """
    usable, fault = _usable(workload, pools, default_allowed)
    # A new pool takes no GPUs from a workload that had them, and the two might need the same ones to move.
    if usable is not None and plain and default_allowed and _DEFAULT not in pools and _names_none(workload):
        keeps_plain = plain["spec"]["replicas"] or not usable
        usable, fault = (usable | {_DEFAULT: PoolSpec()}, None) if keeps_plain else (usable, fault)
    usable, misfit = fitting_pools(workload, usable)
    counted = frozenset(pool.resource_name for pool in pools.values())
    if (usable, counted) != (workload.pools, workload.pooled_resources):
        workload = replace(workload, pools=usable, pooled_resources=counted)
    return workload, fault or misfit


def _names_none(workload: Workload) -> bool:
    return workload.spec.gpu is not None and not workload.spec.gpu.pools


def _usable(
    workload: Workload, pools: Mapping[str, PoolSpec], default_allowed: bool
) -> tuple[dict[str, PoolSpec] | None, Fault | None]:
    tier = workload.spec.gpu
    if tier is None or tier.deployment_ref:
        return None, None
    allowed = {
        name: pool
        for name, pool in sorted(pools.items())
        if pool.namespaces is None or workload.namespace in pool.namespaces
    }
    if tier.pools:
        named = [entry.name for entry in tier.pools]
        lacking = ", ".join(name for name in named if name not in allowed)
        fault = Fault("NoGPUPool", f"No GPUPool named {lacking} allows namespace {workload.namespace}.")
        return {name: allowed[name] for name in named if name in allowed}, fault if lacking else None

    # With a pool for them, GPUs that were asked for plainly would get around its cap.
    if default_allowed and all(pool.resource_name != names.GPU_RESOURCE for pool in pools.values()):
        return None, None
    # Another vendor's GPU needs another image, and a spot node's loss fails requests.
    usual = {
        name: pool
        for name, pool in allowed.items()
        if pool.resource_name == names.GPU_RESOURCE and not pool.spot
    }
    message = (
        f"No GPUPool offers {names.GPU_RESOURCE} on demand to namespace {workload.namespace}. "
        "Name one in spec.gpu.pools."
    )
    return usual, None if usual else Fault("NoGPUPool", message)
