"""From `spec.model` and `spec.traffic` to the first placement and size, or to a refusal."""

from dataclasses import replace

from infershift.api.tiers import GPUTier
from infershift.api.traffic import ExpectedTraffic
from infershift.api.workload import InvalidSpecError, Workload
from infershift.kube.objects import Object
from infershift.kube.quantities import allowed, requested
from infershift.manifests.model_pod import authored_template
from infershift.policy.expectation import expect, guess_replicas
from infershift.policy.spec import PolicySpec, TargetSpec
from infershift.sizing.fit import cpu_misfit, fit_on_cpu
from infershift.sizing.forecast import Forecast, Offer, forecast
from infershift.sizing.gpu_choice import GPUTerms, gpu_options
from infershift.sizing.hardware import cpu_hardware
from infershift.sizing.memory import GIB
from infershift.sizing.model import Demand, ModelFacts


class ModelDoesNotFitError(InvalidSpecError):
    reason = "ModelDoesNotFit"


def model_of(workload: Workload, target: str) -> ModelFacts | None:
    return workload.spec.model.facts(workload.tiers[target].model) if workload.spec.model else None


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
    _refuse_misfits(spec, workload)
    return with_forecasts(spec, workload, forecasts_of(spec, workload))


def forecasts_of(spec: PolicySpec, workload: Workload) -> dict[str, Forecast]:
    """By target. Empty if the model is not described."""
    demand, forecasts = demand_of(workload), {}
    for name, target in spec.targets.items():
        if model := model_of(workload, name):
            if target.is_gpu:
                forecasts[name] = gpu_options(model, demand, gpu_terms(workload, target))[0].forecast
            else:
                forecasts[name] = forecast(model, demand, _cpu_offer(workload, target, model))
    return forecasts


def with_forecasts(spec: PolicySpec, workload: Workload, forecasts: dict[str, Forecast]) -> PolicySpec:
    demand = demand_of(workload)

    def first_replicas(target: TargetSpec) -> int:
        found = forecasts.get(target.name)
        return found.replicas_for(demand.mean) if found else guess_replicas(demand, target.concurrency)

    targets = {
        name: replace(each, first_replicas=first_replicas(each)) for name, each in spec.targets.items()
    }
    cpu, gpu = (spec.allowed_target(gpu=is_gpu) for is_gpu in (False, True))
    if cpu is None or gpu is None:
        return replace(spec, targets=targets)
    expected = expect(model_of(workload, cpu.name), demand, forecasts.get(cpu.name), forecasts.get(gpu.name))
    return replace(spec, targets=targets, expected=expected)


def gpu_terms(workload: Workload, target: TargetSpec) -> GPUTerms:
    tier = workload.tiers[target.name]
    assert isinstance(tier, GPUTier)
    return GPUTerms(target.concurrency, target.max_replicas, target.floor, tier.count, tier.cost_per_hour)


def _cpu_offer(workload: Workload, target: TargetSpec, model: ModelFacts) -> Offer:
    pod = _pod(workload, target.name)
    hardware = cpu_hardware(float(requested(pod, "cpu") or 1))
    fit = fit_on_cpu(model, memory) if (memory := _server_memory_gib(pod)) else None
    return Offer(hardware, target.cost_per_hour, target.concurrency, target.max_replicas, target.floor, fit)


def _refuse_misfits(spec: PolicySpec, workload: Workload) -> None:
    for name, target in spec.targets.items():
        model = model_of(workload, name)
        # Someone else's pods run whatever we think of them.
        if model is None or target.is_gpu or target.existing or not target.allowed:
            continue
        memory = _server_memory_gib(_pod(workload, name))
        if memory and (misfit := cpu_misfit(model, memory)):
            raise ModelDoesNotFitError(f"spec.cpu: {misfit}")


def _pod(workload: Workload, target: str) -> Object:
    existing = workload.existing.get(target)
    return dict((existing["template"] if existing else authored_template(workload, target))["spec"])


def _server_memory_gib(pod: Object) -> float:
    return float(allowed(pod["containers"][0], "memory")) / GIB
