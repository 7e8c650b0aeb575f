"""From `spec.model` and `spec.traffic` to the first placement and size."""

from collections.abc import Sequence
from dataclasses import replace

from infershift.api.traffic import ExpectedTraffic
from infershift.api.workload import Workload
from infershift.controller.misfits import model_on, pool_memory_gib, refuse_cpu_misfit, server_memory_gib
from infershift.kube.quantities import requested
from infershift.manifests.model_pod import pod_spec_of
from infershift.policy.expectation import expect, guess_replicas
from infershift.policy.spec import PolicySpec, TargetSpec
from infershift.sizing.catalogue import GPU, GPUS, find_gpu
from infershift.sizing.fit import USUAL_UTILIZATION, fit_on_cpu
from infershift.sizing.forecast import Forecast, Offer, forecast
from infershift.sizing.gpu_choice import GPUOption, GPUTerms, gpu_options
from infershift.sizing.hardware import cpu_hardware
from infershift.sizing.model import BYTES, Demand, ModelFacts


def model_of(workload: Workload, target: str) -> ModelFacts | None:
    return model_on(workload, workload.tiers[target])


def demand_of(workload: Workload) -> Demand:
    traffic, limits = workload.spec.traffic or ExpectedTraffic(), workload.limits
    return Demand(
        rate=traffic.requests_per_second,
        peak_rate=traffic.peak_requests_per_second,
        input_tokens=traffic.input_tokens,
        output_tokens=traffic.output_tokens,
        upstream=traffic.upstream_time or 0.0,
        latency=limits.latency,
        first_token=limits.first_token,
        per_token=limits.per_token,
        interactive=workload.spec.latency.tolerance == "Interactive",
    )


def with_expectations(spec: PolicySpec, workload: Workload) -> PolicySpec:
    if workload.spec.model is None and workload.spec.traffic is None:
        return spec
    refuse_cpu_misfit(workload)
    on_cpu = model_on(workload, workload.spec.cpu) if workload.spec.cpu else None
    if on_cpu and BYTES[on_cpu.precision] < BYTES["FP16"]:
        spec = replace(spec, cpu_is_quantized=True)
    return with_forecasts(spec, workload, forecasts_of(spec, workload))


def forecasts_of(spec: PolicySpec, workload: Workload) -> dict[str, Forecast]:
    """By target. Empty if the model is not described."""
    forecasts = {}
    for name, target in spec.targets.items():
        if model := model_of(workload, name):
            if target.is_gpu:
                forecasts[name] = gpu_option_of(workload, target, model).forecast
            else:
                forecasts[name] = forecast(model, demand_of(workload), _cpu_offer(workload, target, model))
    return forecasts


def with_forecasts(spec: PolicySpec, workload: Workload, forecasts: dict[str, Forecast]) -> PolicySpec:
    demand = demand_of(workload)

    def sized(target: TargetSpec) -> TargetSpec:
        if (found := forecasts.get(target.name)) is None:
            return replace(target, first_replicas=guess_replicas(demand, target.concurrency))
        return replace(target, first_replicas=found.replicas_for(demand.mean), seems_slow=bool(found.miss))

    spec = replace(spec, targets={name: sized(target) for name, target in spec.targets.items()})
    cpu = spec.allowed_target(gpu=False)
    if cpu is None or spec.allowed_target(gpu=True) is None:
        return spec
    best_gpu = min(
        (found for name, found in forecasts.items() if spec.targets[name].is_gpu),
        key=lambda found: (bool(found.miss), found.cost_for(demand.mean)),
        default=None,
    )
    return replace(
        spec, expected=expect(model_of(workload, cpu.name), demand, forecasts.get(cpu.name), best_gpu)
    )


def gpu_option_of(
    workload: Workload,
    target: TargetSpec,
    model: ModelFacts,
    gpu: GPU | None = None,
    utilization: float = USUAL_UTILIZATION,
) -> GPUOption:
    """On `gpu`, or else the pool's, or else the one that the catalogue suggests."""
    pool = None if gpu else workload.pool_of(target.name)
    is_priced = workload.tiers[target.name].cost_per_hour is not None or (
        pool and pool.cost_per_hour is not None
    )
    price = target.cost_per_hour if is_priced else None
    count = workload.gpus_of(target.name)
    terms = GPUTerms(target.concurrency, target.max_replicas, target.floor, count, price, utilization)
    candidates = [gpu] if gpu else _gpus_like(pool.gpu_type, pool_memory_gib(pool)) if pool else GPUS
    return gpu_options(model, demand_of(workload), terms, candidates)[0]


def _gpus_like(gpu_type: str | None, memory_gib: float | None) -> Sequence[GPU]:
    if memory_gib is None:
        return GPUS
    if known := find_gpu(gpu_type or ""):
        return [replace(known, memory_gib=memory_gib)]
    # Cards of a size are of a speed, more or less.
    nearest = min(GPUS, key=lambda gpu: abs(gpu.memory_gib - memory_gib))
    return [replace(nearest, name=f"{gpu_type or 'GPU'} (as fast as {nearest.name})", memory_gib=memory_gib)]


def _cpu_offer(workload: Workload, target: TargetSpec, model: ModelFacts) -> Offer:
    pod = pod_spec_of(workload, target.name)
    hardware = cpu_hardware(float(requested(pod, "cpu") or 1))
    fit = fit_on_cpu(model, memory) if (memory := server_memory_gib(pod)) else None
    return Offer(hardware, target.cost_per_hour, target.concurrency, target.max_replicas, target.floor, fit)
