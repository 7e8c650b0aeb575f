"""How one kind of replica would do under the expected traffic."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

from infershift.sizing.fit import Fit
from infershift.sizing.hardware import Hardware
from infershift.sizing.model import Demand, ModelFacts
from infershift.sizing.speed import Timing, timing

# Requests come at random, so a replica that is busy all the time has a queue.
_BUSY_SHARE = 0.8
# Limits hold at the 95th percentile, so a usual request with no queue must stay well inside them.
_SHARE_OF_LIMIT = 0.8


@dataclass(frozen=True, slots=True)
class Offer:
    """A kind of replica that could be started."""

    hardware: Hardware
    price_per_hour: float
    concurrency: int
    max_replicas: int
    min_replicas: int = 0
    # None where the memory is not known.
    fit: Fit | None = None


@dataclass(frozen=True, slots=True)
class Miss:
    """A limit that a request would pass, or come too near to."""

    what: str
    seconds: float
    limit: float


@dataclass(frozen=True, slots=True)
class Forecast:
    offer: Offer
    alone: Timing
    miss: Miss | None
    # Requests a second that one replica can take, with a margin, and how many it then works on at once.
    rate_per_replica: float
    batch: int

    def replicas_for(self, rate: float) -> int:
        return max(1, self.offer.min_replicas, math.ceil(rate / self.rate_per_replica))

    def cost_for(self, rate: float) -> float:
        return self.replicas_for(rate) * self.offer.price_per_hour


def forecast(model: ModelFacts, demand: Demand, offer: Offer) -> Forecast:
    most = min(offer.concurrency, model.batch_size) if model.is_diffusion else offer.concurrency
    if offer.fit and (tokens := offer.fit.kv_cache_tokens):
        most = max(1, min(most, tokens // (demand.tokens_in + demand.tokens_out)))

    def misses(batch: int) -> bool:
        return missed_limit(demand, timing(model, demand, offer.hardware, batch)) is not None

    # Where no batch keeps the limits, the size is still the one that keeps up with the traffic.
    batch = bisect_left(range(1, most + 1), True, key=misses) or most
    seconds = timing(model, demand, offer.hardware, batch).total + demand.upstream
    # A guess at the request's length is no evidence that it is too slow.
    shortest = replace(demand, input_tokens=demand.input_tokens or 1, output_tokens=demand.output_tokens or 1)
    miss = missed_limit(demand, timing(model, shortest, offer.hardware))
    alone = timing(model, demand, offer.hardware)
    if miss and miss != missed_limit(demand, alone):
        miss = replace(miss, what=f"at its shortest, {miss.what}")
    return Forecast(offer, alone, miss, _BUSY_SHARE * batch / seconds, batch)


def missed_limit(demand: Demand, times: Timing) -> Miss | None:
    checks = (
        ("a token", times.per_token, demand.per_token),
        ("the first token", times.first_token + demand.upstream, demand.first_token),
        ("a request", times.total + demand.upstream, demand.latency),
    )
    return next(
        (Miss(what, took, limit) for what, took, limit in checks if limit and took > _SHARE_OF_LIMIT * limit),
        None,
    )
