"""What a plan assumed, and what its reader could do better."""

from collections.abc import Iterator

from infershift.api.workload import Workload
from infershift.controller.expectations import demand_of
from infershift.policy import words
from infershift.policy.spec import TargetSpec
from infershift.sizing.fit import gib
from infershift.sizing.forecast import Forecast, missed_limit
from infershift.sizing.gpu_choice import GPUOption
from infershift.sizing.memory import GIB, index_bytes
from infershift.sizing.model import BYTES, Demand, ModelFacts

# Proxies and clients commonly give up on a request after this long.
_LONGEST_WAIT_SECONDS = 60.0
_HOT_SHARE = 0.1


def notes_on(
    workload: Workload, model: ModelFacts, home: TargetSpec, own: Forecast, gpu: GPUOption | None
) -> list[str]:
    demand = demand_of(workload)
    notes = [*_assumptions(model, demand), *_shortfalls(demand, home, own), *_on_vectors(model, home, gpu)]
    if model.is_diffusion and own.alone.total > _LONGEST_WAIT_SECONDS and workload.spec.routing != "None":
        notes.append("Requests this long belong behind a job queue (routing: None).")
    if gpu and not home.is_gpu and (cost := gpu.forecast.cost_for(demand.mean)) < own.cost_for(demand.mean):
        notes.append(
            f"{gpu.forecast.offer.hardware.name} may carry this traffic for less ({words.price(cost)}). "
            "The operator moves there once measurements agree; placement.mode GPU starts there."
        )
    return notes


def _assumptions(model: ModelFacts, demand: Demand) -> Iterator[str]:
    if demand.rate is None and demand.peak_rate is None:
        yield "No rate is given, so this is the cost of one replica."
    if model.generates_text and not (demand.input_tokens and demand.output_tokens):
        yield f"Requests are taken to have {demand.tokens_in:,} tokens in and {demand.tokens_out:,} out."
    elif model.task in ("Embedding", "Classification") and not demand.input_tokens:
        yield f"Requests are taken to have {demand.tokens_in:,} tokens."
    tokens = (demand.input_tokens or 0) + (demand.output_tokens or 0)
    if model.generates_text and tokens > model.context_tokens:
        yield f"A usual request has {tokens:,} tokens, more than the context of {model.context_tokens:,}."


def _shortfalls(demand: Demand, home: TargetSpec, own: Forecast) -> Iterator[str]:
    if miss := missed_limit(demand, own.alone):
        yield (
            f"On {own.offer.hardware.name}, {miss.what} would take {words.duration(miss.seconds)}, "
            "too long for its "
            f"{words.duration(miss.limit)} limit. Shorter requests or a smaller model would help."
        )
    if (needed := own.replicas_for(demand.peak)) > home.max_replicas:
        yield f"It needs {words.replicas(needed, home.tier)}, and maxReplicas is {home.max_replicas}."
    if demand.upstream > own.alone.total and needed > 1:
        yield "Requests mostly wait on outside calls, so a higher concurrency would save replicas."
    if not home.is_gpu and demand.peak * own.alone.total > 1:
        yield "Requests will overlap on CPU, so set admission limits (spec.admission)."


def _on_vectors(model: ModelFacts, home: TargetSpec, gpu: GPUOption | None) -> Iterator[str]:
    if not model.vectors:
        return
    size = index_bytes(model) / GIB
    if model.task != "VectorSearch":
        yield f"The index takes another {gib(size)}. Keep it on CPU, in a workload of its own."
    elif not home.is_gpu:
        yield f"Only the hottest {_HOT_SHARE:.0%} of the index ({gib(_HOT_SHARE * size)}) may repay a GPU."
    elif gpu and gpu.count > 1 and BYTES[model.precision] > BYTES["INT8"]:
        yield f"Compressed to INT8, the index would take {gib(size / BYTES[model.precision])} and fewer GPUs."
