"""The catalogue's GPUs that hold a model, and which of them to take."""

from collections.abc import Iterable
from dataclasses import dataclass

from infershift.sizing.catalogue import GPU, GPUS, MEMORY_TIERS_GB
from infershift.sizing.fit import GPU_COUNTS, USUAL_UTILIZATION, Fit, fit_on_gpus
from infershift.sizing.forecast import Forecast, Offer, forecast
from infershift.sizing.hardware import gpu_hardware
from infershift.sizing.model import Demand, ModelFacts


@dataclass(frozen=True, slots=True)
class GPUTerms:
    """What is settled about a GPU replica. What is None is chosen, or taken from the catalogue."""

    concurrency: int
    max_replicas: int
    min_replicas: int = 0
    count: int | None = None
    price_per_hour: float | None = None
    utilization: float = USUAL_UTILIZATION


@dataclass(frozen=True, slots=True)
class GPUOption:
    gpu: GPU
    count: int
    fit: Fit
    forecast: Forecast
    is_priced: bool


def gpu_option(model: ModelFacts, demand: Demand, terms: GPUTerms, gpu: GPU) -> GPUOption:
    """On the fewest GPUs that keep the limits with room to spare, or else come nearest to that."""
    options = []
    for count in [terms.count] if terms.count else GPU_COUNTS:
        fit = fit_on_gpus(model, count, gpu.memory_gib, terms.utilization)
        listed = None if gpu.price_per_hour is None else count * gpu.price_per_hour
        price = listed if terms.price_per_hour is None else terms.price_per_hour
        hardware = gpu_hardware(gpu, count)
        offer = Offer(hardware, price or 0.0, terms.concurrency, terms.max_replicas, terms.min_replicas, fit)
        options.append(GPUOption(gpu, count, fit, forecast(model, demand, offer), price is not None))
    return min(options, key=_drawbacks)


def gpu_options(
    model: ModelFacts, demand: Demand, terms: GPUTerms, gpus: Iterable[GPU] = GPUS
) -> list[GPUOption]:
    """Best first: the fewest and smallest GPUs that serve well, and of those the cheapest for the traffic."""

    def rank(option: GPUOption) -> tuple[object, ...]:
        gpu = option.gpu
        cannot_be_rented = not gpu.can_be_rented(option.count)
        slow_link = gpu.is_slow_together(option.count)
        tier = sum(gpu.nominal_gb > size for size in MEMORY_TIERS_GB)
        misfits, *others = _drawbacks(option)
        # At list prices, since a price that the author gave is the same for every type.
        cost = option.forecast.replicas_for(demand.mean) * (gpu.price_per_hour or 0)
        return misfits, cannot_be_rented, *others, slow_link, option.count, tier, cost

    return sorted((gpu_option(model, demand, terms, gpu) for gpu in gpus), key=rank)


def _drawbacks(option: GPUOption) -> tuple[bool, bool, bool]:
    return not option.fit.fits, option.forecast.miss is not None, not option.fit.has_room_to_spare
