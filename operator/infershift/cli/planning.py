"""Works out a plan, as the JSON that `plan -o json` prints."""

from typing import Any

import click

from infershift import names
from infershift.api.workload import Workload
from infershift.cli.plan_notes import notes_on
from infershift.cli.workloads import first_decision
from infershift.controller.expectations import (
    demand_of,
    forecasts_of,
    gpu_option_of,
    model_of,
    with_forecasts,
)
from infershift.controller.misfits import ModelDoesNotFitError
from infershift.controller.translate import policy_spec
from infershift.policy.spec import TargetSpec
from infershift.sizing.catalogue import GPU, GPUS, PRICES_DATED
from infershift.sizing.cost import HOURS_A_MONTH, Tariff, bill, break_even_rate
from infershift.sizing.fit import Fit, breakdown, fit_on_cpu, gpu_misfit
from infershift.sizing.forecast import Forecast, missed_limit
from infershift.sizing.gpu_choice import GPUOption, GPUTerms, gpu_options
from infershift.sizing.jobs import Job, size_job
from infershift.sizing.memory import GIB, index_bytes, weight_bytes
from infershift.sizing.model import Demand, ModelFacts

Report = dict[str, Any]


def plan_workload(workload: Workload, named_gpu: GPU | None, utilization: float, tariff: Tariff) -> Report:
    spec, demand = policy_spec(workload), demand_of(workload)
    forecasts, options = forecasts_of(spec, workload), {}
    for name, target in spec.targets.items():
        if target.is_gpu and target.allowed and (gpu_model := model_of(workload, name)):
            options[name] = gpu_option_of(workload, target, gpu_model, named_gpu, utilization)
            forecasts[name] = options[name].forecast
    if options:
        spec = with_forecasts(spec, workload, forecasts)

    decision = first_decision(spec)
    home = spec.targets[decision.routes[0].target]
    replicas = decision.plans[home.name].replicas
    report: Report = {
        "name": workload.name,
        "estimate": True,
        "placement": home.tier,
        "pool": names.pool_of(home.name) if workload.pool_of(home.name) else None,
        "reason": decision.changes[0].message,
        "replicas": replicas,
        "pricesDated": PRICES_DATED,
    }
    model = model_of(workload, home.name)
    if model is None:
        return report | _without_a_model(home, replicas)

    own, on_cpu = forecasts[home.name], forecasts.get(names.CPU)
    by_cost = sorted(options, key=lambda name: (name != home.name, forecasts[name].cost_for(demand.mean)))
    chosen, fitting = None, []
    memory = _memory(model, own.offer.fit or fit_on_cpu(model, 0), "CPU")
    if by_cost and (gpu_model := model_of(workload, by_cost[0])):
        gpu, chosen = spec.targets[by_cost[0]], options[by_cost[0]]
        terms = GPUTerms(gpu.concurrency, gpu.max_replicas, gpu.floor, utilization=utilization)
        fitting = [option for option in gpu_options(gpu_model, demand, terms) if option.fit.fits]
        if home.is_gpu or named_gpu:
            refuse_misfit(gpu_model, chosen, utilization)
            memory = _memory(gpu_model, chosen.fit, chosen.forecast.offer.hardware.name)
    priced = chosen if chosen and chosen.is_priced and chosen.fit.fits else None
    break_even = break_even_rate(on_cpu, priced.forecast) if on_cpu and priced else None
    return report | {
        "hardware": own.offer.hardware.name,
        "peakReplicas": own.replicas_for(demand.peak),
        "memory": memory,
        "speed": _speed(model, own),
        "cost": _cost(model, demand, own, replicas, tariff) if priced or not home.is_gpu else None,
        "gpuCheaperAboveRequestsPerSecond": _rounded(break_even),
        "gpus": [_gpu_row(option, demand) for option in fitting],
        "notes": notes_on(workload, model, home, own, priced),
    }


def plan_job(job: Job, model: ModelFacts, named_gpu: GPU | None) -> Report:
    if not (model.vectors if job == "IndexBuild" else model.parameters):
        needs = "--vectors and --dimensions" if job == "IndexBuild" else "--parameters or --model-config"
        raise click.UsageError(f"--job {job} needs {needs}")
    size = size_job(job, model, (named_gpu,) if named_gpu else GPUS)
    if not size.choices:
        cause = (
            "has no BF16, which training needs" if named_gpu and not named_gpu.has_bf16 else "is too small"
        )
        raise click.ClickException(f"{named_gpu.name if named_gpu else 'Every known GPU'} {cause}")
    rows = [
        {"gpu": gpu.name, "count": count, "memoryGB": gpu.nominal_gb, "perHour": _price(gpu, count)}
        for gpu, count in size.choices
    ]
    return {
        "job": job,
        "estimate": True,
        "placement": "GPU",
        "reason": "It needs its GPUs only while it runs. This is advice: infershift does not run it.",
        "hardware": f"{rows[0]['count']} x {rows[0]['gpu']}",
        "memory": {
            "weightsGiB": _rounded((index_bytes if job == "IndexBuild" else weight_bytes)(model) / GIB),
            "kvCacheTokens": None,
            "neededGiB": _rounded(size.shared_gib + size.each_gib * size.choices[0][1]),
            "summary": size.formula,
        },
        "gpus": rows,
        "pricesDated": PRICES_DATED,
    }


def refuse_misfit(model: ModelFacts, option: GPUOption, utilization: float) -> None:
    if misfit := gpu_misfit(model, option.count, option.gpu.memory_gib, utilization):
        raise ModelDoesNotFitError(f"{option.forecast.offer.hardware.name}: {misfit}")


def _without_a_model(home: TargetSpec, replicas: int) -> Report:
    return {
        "memory": {"weightsGiB": None, "kvCacheTokens": None},
        "cost": {"monthly": {"compute": round(replicas * home.cost_per_hour * HOURS_A_MONTH, 2)}},
        "notes": [
            "Describe the model, by its parameters or its config.json, for memory, speed and GPU types."
        ],
    }


def _memory(model: ModelFacts, fit: Fit, device: str) -> Report:
    return {
        "device": device,
        "weightsGiB": _rounded(fit.footprint.weights),
        "totalWeightsGiB": _rounded(weight_bytes(model) / GIB),
        "overheadGiB": _rounded(fit.footprint.overhead),
        "neededGiB": _rounded(fit.needed),
        "availableGiB": _rounded(fit.available) or None,
        "kvCacheTokens": fit.kv_cache_tokens if fit.available else None,
        "ruleOfThumb": fit.footprint.by_rule_of_thumb,
        "summary": breakdown(model, fit),
    }


def _speed(model: ModelFacts, forecast: Forecast) -> Report:
    alone = forecast.alone
    return {
        "requestSeconds": _rounded(alone.total),
        "firstTokenSeconds": _rounded(alone.first_token) if model.generates_text else None,
        "perTokenSeconds": _rounded(alone.per_token) if model.generates_text else None,
        "requestsPerSecondPerReplica": _rounded(forecast.rate_per_replica),
        "concurrency": forecast.batch,
    }


def _cost(model: ModelFacts, demand: Demand, forecast: Forecast, replicas: int, tariff: Tariff) -> Report:
    # Past maxReplicas, the bill is still that of the replicas that the traffic needs.
    costs = bill(model, demand, forecast, tariff)
    monthly = {
        "compute": costs.compute,
        "storage": costs.storage,
        "network": costs.network,
        "total": costs.total,
    }
    return {
        "replicas": max(replicas, forecast.replicas_for(demand.mean)),
        "monthly": {part: round(dollars, 2) for part, dollars in monthly.items()},
        "unit": costs.unit,
        "perUnit": _rounded(costs.per_unit),
        "perUnitWhenBusy": _rounded(costs.per_unit_when_busy),
    }


def _gpu_row(option: GPUOption, demand: Demand) -> Report:
    replicas = option.forecast.replicas_for(demand.mean)
    return {
        "gpu": option.gpu.name,
        "count": option.count,
        "memoryGB": option.gpu.nominal_gb,
        "kvCacheTokens": option.fit.kv_cache_tokens,
        "requestSeconds": _rounded(option.forecast.alone.total),
        "keepsLimits": missed_limit(demand, option.forecast.alone) is None,
        "replicas": replicas,
        "perHour": _price(option.gpu, option.count * replicas),
    }


def _price(gpu: GPU, count: int) -> float | None:
    return None if gpu.price_per_hour is None else round(gpu.price_per_hour * count, 4)


def _rounded(number: float | None) -> float | None:
    return None if number is None else float(f"{number:.4g}")
