"""Where to start, from what the author expects. CPU is the default, and a GPU needs evidence."""

import math

from infershift.policy import words
from infershift.policy.spec import Expectation
from infershift.sizing.forecast import Forecast, missed_limit
from infershift.sizing.model import Demand, ModelFacts

# Rules of thumb from the field. Times are seconds, and rates are a second.
_SMALL_MODEL = 1e9
_LOW_RATE = 10
_EASY_LIMIT = 0.5
_STRICT_LIMIT = 1.0
_BATCHING_RATE = 1000
_LONG_ANSWER_TOKENS = 500
_MANY_TOKENS = 1000
# A peak of this many times the usual rate is brief, and a GPU kept for it would mostly be idle.
_SPIKE = 10
# Either tier's estimate may be off by a factor of two, so a smaller saving waits for measurements.
_SURE_SAVING = 4
# How long a request is taken to run when the model is not described.
_GUESSED_REQUEST_SECONDS = 1.0
_GUESSED_TOKEN_SECONDS = 0.025


def expect(
    model: ModelFacts | None, demand: Demand, cpu: Forecast | None, gpu: Forecast | None
) -> Expectation | None:
    """None if the expectations make no case either way. The forecasts are None without a model."""
    if demand.interactive:
        return None
    if demand.peak >= _BATCHING_RATE:
        return Expectation(True, f"{words.rate(demand.peak)} are expected, and cost less in batches on GPU")
    if why := _waits_on_others(demand, cpu, gpu):
        return Expectation(False, why)
    if why := _too_slow(cpu) or _needs_haste(model, demand):
        return Expectation(True, why)
    if model is None or cpu is None or gpu is None:
        tokens = demand.peak * (demand.output_tokens or 0)
        if demand.tokens_out >= _LONG_ANSWER_TOKENS and tokens >= _MANY_TOKENS:
            return Expectation(True, f"long answers are expected at {tokens:.0f} tokens/s, which needs a GPU")
        return None
    return _by_load(model, demand, cpu, gpu)


def guess_replicas(demand: Demand, concurrency: int) -> int:
    """Without a model: enough slots for the requests that would be in progress."""
    seconds = (
        demand.output_tokens * _GUESSED_TOKEN_SECONDS if demand.output_tokens else _GUESSED_REQUEST_SECONDS
    )
    seconds = min(seconds, (demand.latency or math.inf) / 2) + demand.upstream
    return max(1, math.ceil(demand.mean * seconds / concurrency))


def _waits_on_others(demand: Demand, cpu: Forecast | None, gpu: Forecast | None) -> str | None:
    own_time = cpu.alone.total if cpu else (demand.latency or math.inf) / 2
    gpu_would_mend = cpu is not None and cpu.miss is not None and gpu is not None and gpu.miss is None
    if demand.upstream < own_time or gpu_would_mend:
        return None
    wait = words.duration(demand.upstream)
    return f"outside calls take most of a request's time ({wait}), so a GPU would not help"


def _too_slow(cpu: Forecast | None) -> str | None:
    if cpu is None or cpu.miss is None:
        return None
    return (
        f"{cpu.miss.what} would take an estimated {words.duration(cpu.miss.seconds)} on "
        f"{cpu.offer.hardware.name}, too long for its {words.duration(cpu.miss.limit)} limit"
    )


def _needs_haste(model: ModelFacts | None, demand: Demand) -> str | None:
    limit = _tightest_wait(demand)
    if limit >= _STRICT_LIMIT or (model and (not model.generates_text or _is_light(model, demand))):
        return None
    if model or demand.first_token or demand.output_tokens:
        return f"text that must come within {words.duration(limit)} needs a GPU"
    if demand.peak >= _LOW_RATE:
        return f"{words.rate(demand.peak)} within {words.duration(limit)} need a GPU"
    return None


def _by_load(model: ModelFacts, demand: Demand, cpu: Forecast, gpu: Forecast) -> Expectation:
    rate = demand.mean if demand.peak >= _SPIKE * demand.mean else demand.peak
    needed, most = cpu.replicas_for(rate), cpu.offer.max_replicas
    length_is_known = demand.output_tokens if model.generates_text else demand.input_tokens
    if _is_light(model, demand) and (needed <= most or not length_is_known):
        return Expectation(False, f"a model of up to 1B parameters at under {_LOW_RATE} requests/s suits CPU")
    if needed > most:
        need = f"an estimated {words.replicas(needed, 'CPU')}"
        return Expectation(True, f"{words.rate(rate)} would take {need}, and maxReplicas is {most}")
    cpu_cost, gpu_cost = (_extra_cost(each, demand.mean) for each in (cpu, gpu))
    if _SURE_SAVING * gpu_cost < cpu_cost:
        costs = f"{words.price(gpu_cost)} on GPU, against {words.price(cpu_cost)} on CPU"
        return Expectation(True, f"{words.rate(demand.mean)} would cost an estimated {costs}")
    pace = f"an estimated {words.duration(cpu.alone.total)} on {cpu.offer.hardware.name}"
    if missed_limit(demand, cpu.alone):
        # Only a guess at the request's length says so.
        return Expectation(
            False, "CPU is the default, and traffic gives no token counts to judge its speed by"
        )
    return Expectation(False, f"CPU is the default, and a request would take {pace}")


def _extra_cost(forecast: Forecast, rate: float) -> float:
    return forecast.cost_for(rate) - forecast.offer.min_replicas * forecast.offer.price_per_hour


def _is_light(model: ModelFacts, demand: Demand) -> bool:
    is_small = 0 < model.parameters <= _SMALL_MODEL and not model.is_diffusion
    return is_small and demand.peak < _LOW_RATE and _tightest_wait(demand) > _EASY_LIMIT


def _tightest_wait(demand: Demand) -> float:
    return min(demand.latency or math.inf, demand.first_token or math.inf)
