"""What a replica costs, and where that figure comes from."""

from infershift import names
from infershift.api.tiers import GPUTier
from infershift.api.workload import Workload
from infershift.kube.objects import Object
from infershift.kube.quantities import requested
from infershift.sizing.catalogue import CORE_PRICE, PRICES_DATED, find_gpu

# For a GPU of unknown type: about an L4.
USUAL_GPU_PRICE = 0.70
_BUILT_IN = f"list prices of {PRICES_DATED}"


def price_of(workload: Workload, target: str, pod_spec: Object) -> tuple[float, str]:
    tier, pool = workload.tiers[target], workload.pool_of(target)
    if tier.cost_per_hour is not None:
        return tier.cost_per_hour, "the workload's spec"
    if not isinstance(tier, GPUTier):
        return float(requested(pod_spec, "cpu") or 1) * CORE_PRICE, _BUILT_IN
    count = float(requested(pod_spec, pool.resource_name if pool else names.GPU_RESOURCE) or tier.count)
    if pool and pool.cost_per_hour is not None:
        return count * pool.cost_per_hour, f"GPUPool {names.pool_of(target)}"
    gpu = find_gpu(pool.gpu_type) if pool and pool.gpu_type else None
    if gpu and gpu.price_per_hour:
        return count * gpu.price_per_hour, f"{_BUILT_IN}, for {gpu.name}"
    return count * USUAL_GPU_PRICE, f"{_BUILT_IN}, assuming an L4"
