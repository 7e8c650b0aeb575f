"""What a placement costs, and the traffic at which the other would cost less."""

from dataclasses import dataclass

from infershift.sizing.forecast import Forecast
from infershift.sizing.memory import weight_bytes
from infershift.sizing.model import Demand, ModelFacts

HOURS_A_MONTH = 730
_MOST_REPLICAS = 10_000
# Sizes of an answer: a streamed token with its JSON, a compressed pixel, and a list of labels or hits.
_BYTES_A_TOKEN = 200
_BYTES_A_PIXEL = {"ImageGeneration": 1.5, "VideoGeneration": 0.02}
_BYTES_AN_EMBEDDING, _BYTES_A_SHORT_ANSWER = 16_000, 1000


@dataclass(frozen=True, slots=True)
class Tariff:
    """Dollars for a GB: stored for a month, and sent."""

    storage: float
    network: float


@dataclass(frozen=True, slots=True)
class Bill:
    """Dollars a month."""

    compute: float
    storage: float
    network: float
    unit: str
    # None with no traffic to share the bill.
    per_unit: float | None
    # If every replica were kept as busy as the limits allow.
    per_unit_when_busy: float

    @property
    def total(self) -> float:
        return self.compute + self.storage + self.network


def bill(model: ModelFacts, demand: Demand, forecast: Forecast, tariff: Tariff) -> Bill:
    unit, units_a_request = _unit(model, demand)

    def costs(rate: float, replicas: int) -> tuple[float, float, float]:
        return (
            replicas * forecast.offer.price_per_hour * HOURS_A_MONTH,
            replicas * weight_bytes(model) / 1e9 * tariff.storage,
            _requests_a_month(rate) * _answer_bytes(model, demand) / 1e9 * tariff.network,
        )

    def per_unit(rate: float, replicas: int) -> float:
        return sum(costs(rate, replicas)) / (_requests_a_month(rate) * units_a_request)

    rate, replicas = demand.mean, forecast.replicas_for(demand.mean)
    expected = per_unit(rate, replicas) if rate else None
    return Bill(*costs(rate, replicas), unit, expected, per_unit(forecast.rate_per_replica, 1))


def break_even_rate(cpu: Forecast, gpu: Forecast) -> float | None:
    """The requests a second past which GPU first costs less than CPU. None if it never does."""
    for replicas in range(_MOST_REPLICAS):
        # CPU's bill steps up just past what these replicas carry, so only there can the order change.
        rate = replicas * cpu.rate_per_replica
        just_past = rate + cpu.rate_per_replica / 1000
        if gpu.cost_for(just_past) < cpu.cost_for(just_past):
            return rate
    return None


def _requests_a_month(rate: float) -> float:
    return rate * 3600 * HOURS_A_MONTH


def _unit(model: ModelFacts, demand: Demand) -> tuple[str, float]:
    if model.generates_text:
        return "million output tokens", demand.tokens_out / 1e6
    if model.is_diffusion:
        return "image" if model.task == "ImageGeneration" else "video", 1
    return "thousand requests", 1e-3


def _answer_bytes(model: ModelFacts, demand: Demand) -> float:
    if model.generates_text:
        return demand.tokens_out * _BYTES_A_TOKEN
    if model.is_diffusion:
        return model.width * model.height * model.frames * _BYTES_A_PIXEL[model.task]
    return _BYTES_AN_EMBEDDING if model.task == "Embedding" else _BYTES_A_SHORT_ANSWER
