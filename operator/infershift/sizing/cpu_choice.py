"""How many cores and how much memory to give a CPU replica."""

import math
from dataclasses import dataclass

from infershift.sizing.catalogue import CORE_PRICE
from infershift.sizing.fit import fit_on_cpu
from infershift.sizing.forecast import Forecast, Offer, forecast, missed_limit
from infershift.sizing.hardware import cpu_hardware
from infershift.sizing.memory import footprint
from infershift.sizing.model import Demand, ModelFacts

# The price of a core covers this much memory.
_GIB_A_CORE = 4
# For the server's own code.
_SERVER_GIB = 2
# More cores than these add no memory bandwidth.
_CORE_COUNTS = (1, 2, 4, 8, 16)


@dataclass(frozen=True, slots=True)
class CPUOption:
    cores: int
    memory_gib: int
    forecast: Forecast


def cpu_option(
    model: ModelFacts, demand: Demand, concurrency: int, max_replicas: int, gpu_price: float
) -> CPUOption:
    """The cheapest that keeps the limits, or else the fastest. It costs less than a GPU where it can."""
    memory = math.ceil(footprint(model).needed(concurrency * model.context_tokens)) + _SERVER_GIB
    least = math.ceil(memory / _GIB_A_CORE)
    counts = [cores for cores in _CORE_COUNTS if least <= cores <= gpu_price / CORE_PRICE] or [least]
    fit, options = fit_on_cpu(model, memory), []
    for cores in counts:
        offer = Offer(cpu_hardware(cores), cores * CORE_PRICE, concurrency, max_replicas, fit=fit)
        options.append(CPUOption(cores, memory, forecast(model, demand, offer)))
    able = (
        option
        for option in options
        if not missed_limit(demand, option.forecast.alone)
        and option.forecast.replicas_for(demand.peak) <= max_replicas
    )
    return min(able, key=lambda option: option.forecast.cost_for(demand.mean), default=options[-1])
