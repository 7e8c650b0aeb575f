"""Keeps a model off hardware that cannot hold it."""

from kubernetes.utils.quantity import parse_quantity

from infershift import names
from infershift.api.pool import PoolSpec
from infershift.api.tiers import CPUTier, GPUTier
from infershift.api.workload import InvalidSpecError, Workload
from infershift.kube.objects import Object
from infershift.kube.quantities import allowed
from infershift.manifests.model_pod import authored_template
from infershift.metering.rows import Fault
from infershift.sizing.catalogue import GPUS, find_gpu
from infershift.sizing.fit import cpu_misfit, gpu_misfit
from infershift.sizing.memory import GIB
from infershift.sizing.model import ModelFacts

_LARGEST_GPU_GIB = max(gpu.memory_gib for gpu in GPUS)


class ModelDoesNotFitError(InvalidSpecError):
    reason = "ModelDoesNotFit"


def model_on(workload: Workload, tier: CPUTier | GPUTier) -> ModelFacts | None:
    return workload.spec.model.facts(tier.model) if workload.spec.model else None


def pool_memory_gib(pool: PoolSpec) -> float | None:
    if pool.memory is not None:
        return float(parse_quantity(pool.memory)) / GIB
    gpu = find_gpu(pool.gpu_type or "")
    return gpu.memory_gib if gpu else None


def server_memory_gib(pod_spec: Object) -> float:
    return float(allowed(pod_spec["containers"][0], "memory")) / GIB


def refuse_cpu_misfit(workload: Workload) -> None:
    tier = workload.spec.cpu
    # Someone else's pods run whatever we think of them.
    if tier is None or tier.deployment_ref or workload.spec.placement.mode == "GPU":
        return
    model = model_on(workload, tier)
    memory = server_memory_gib(authored_template(workload, names.CPU)["spec"])
    if model and memory and (misfit := cpu_misfit(model, memory)):
        raise ModelDoesNotFitError(f"spec.cpu: {misfit}")


def fitting_pools(
    workload: Workload, pools: dict[str, PoolSpec] | None
) -> tuple[dict[str, PoolSpec] | None, Fault | None]:
    """Leaves out those that are too small. That is a fault if the author named one, or if none is left."""
    tier = workload.spec.gpu
    if workload.spec.model is None or tier is None or tier.deployment_ref:
        return pools, None
    offered = {names.pool_of(names.GPU): PoolSpec()} if pools is None else pools
    misfits = {
        name: misfit
        for name, pool in offered.items()
        if (misfit := _pool_misfit(workload, name, tier.in_pool(name), pool))
    }
    if not misfits:
        return pools, None
    left = {name: pool for name, pool in offered.items() if name not in misfits}
    roomiest = max(misfits, key=lambda name: pool_memory_gib(offered[name]) or 0)
    matters = (tier.pools or not left) and workload.spec.placement.mode != "CPU"
    return left, Fault(ModelDoesNotFitError.reason, misfits[roomiest]) if matters else None


def _pool_misfit(workload: Workload, name: str, tier: GPUTier, pool: PoolSpec) -> str | None:
    model, memory = model_on(workload, tier), pool_memory_gib(pool)
    misfit = gpu_misfit(model, tier.count, _LARGEST_GPU_GIB if memory is None else memory) if model else None
    if misfit and memory is None:
        return f"No GPUPool gives the GPU's memory, so the largest known is assumed. {misfit}"
    return misfit and f"GPUPool {name}: {misfit}"
