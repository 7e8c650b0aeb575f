"""Whether a model fits some memory, and if not, what would."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from infershift.sizing.catalogue import GPUS
from infershift.sizing.memory import RULE_OF_THUMB, Footprint, footprint
from infershift.sizing.model import BYTES, ModelFacts, Precision

# The share of a GPU that a server takes unless told otherwise, and the most that it can safely be given.
USUAL_UTILIZATION = 0.9
MOST_UTILIZATION = 0.95
# Attention heads must divide evenly among the GPUs.
GPU_COUNTS = (1, 2, 4, 8, 16)
# The driver keeps this much from programs: an H100 shows them 79.19 of its 79.65 GiB.
_DRIVER_GIB = 0.46
_SMALLER_PRECISIONS: tuple[Precision, ...] = ("FP16", "INT8", "INT4")
_LEAST_USEFUL_CONTEXT = 512


@dataclass(frozen=True, slots=True)
class Fit:
    """GiB on each device."""

    footprint: Footprint
    available: float
    context_tokens: int

    @property
    def needed(self) -> float:
        """With one request of the full context, without which a server does not start."""
        return self.footprint.needed(self.context_tokens)

    @property
    def fits(self) -> bool:
        return self.needed <= self.available

    @property
    def has_room_to_spare(self) -> bool:
        return self.footprint.needed(2 * self.context_tokens) <= self.available

    @property
    def kv_cache_tokens(self) -> int | None:
        """None if there is no cache, or if its size is unknown."""
        spare, per_token = self.available - self.footprint.needed(0), self.footprint.per_token
        return max(0, int(spare / per_token)) if per_token else None


def usable_gib(memory_gib: float) -> float:
    return max(0.0, memory_gib - _DRIVER_GIB)


def fit_on_gpus(model: ModelFacts, count: int, memory_gib: float, utilization: float) -> Fit:
    available = usable_gib(memory_gib) * utilization
    return Fit(footprint(model, count, memory_gib), available, model.context_tokens)


def fit_on_cpu(model: ModelFacts, memory_gib: float) -> Fit:
    return Fit(footprint(model), memory_gib, model.context_tokens)


def gpu_misfit(
    model: ModelFacts, count: int, memory_gib: float, utilization: float = MOST_UTILIZATION
) -> str | None:
    """None if the model fits `count` GPUs of this memory. Otherwise the numbers, and what would fit."""

    def fits(gpus: int, memory: float) -> bool:
        return fit_on_gpus(model, gpus, memory, utilization).fits

    fit = fit_on_gpus(model, count, memory_gib, utilization)
    if fit.fits:
        return None
    more = next((more for more in GPU_COUNTS if more > count and fits(more, memory_gib)), None)
    by_size = sorted(GPUS, key=lambda gpu: gpu.memory_gib)
    larger = (
        f"{gpus} x {gpu.name}"
        for gpus in sorted({count, *(gpus for gpus in GPU_COUNTS if gpus > count)})
        for gpu in by_size
        if gpus < (more or math.inf) and gpu.can_be_rented(gpus) and fits(gpus, gpu.memory_gib)
    )
    remedies = [
        more and f"on {more} such GPUs",
        *(f"on {choice}" for choice in [next(larger, None)] if choice),
        *_smaller_models(model, lambda smaller: fit_on_gpus(smaller, count, memory_gib, utilization)),
    ]
    where = "its GPU" if count == 1 else f"each of its {count} GPUs"
    offer = f"{gib(fit.available)} is usable ({utilization:.0%} of {gib(memory_gib)}, less the driver's)"
    return _refusal(model, fit, f"on {where}", offer, [remedy for remedy in remedies if remedy])


def cpu_misfit(model: ModelFacts, memory_gib: float) -> str | None:
    """None if the model fits this much memory. Otherwise the numbers, and what would fit."""
    fit = fit_on_cpu(model, memory_gib)
    if fit.fits:
        return None
    remedies = [
        f"in {int(fit.needed) + 1}Gi",
        *_smaller_models(model, lambda smaller: fit_on_cpu(smaller, memory_gib)),
    ]
    return _refusal(model, fit, "on CPU", f"the server has {gib(memory_gib)}", remedies)


def gib(amount: float) -> str:
    return f"{amount:,.1f} GiB" if amount >= 1 else f"{amount * 1024:.0f} MiB"


def breakdown(model: ModelFacts, fit: Fit) -> str:
    used = fit.footprint
    held = f"{gib(used.weights)} of {'vectors' if model.task == 'VectorSearch' else 'weights'}"
    if used.by_rule_of_thumb:
        unknown = ", as the shape is unknown" if model.generates_text else ""
        return (
            f"{held} at {model.precision}, and {gib(used.overhead)} more "
            f"by the {RULE_OF_THUMB:.0%} rule of thumb{unknown}"
        )
    parts = [f"{held} at {model.precision}"]
    if used.per_token:
        parts.append(
            f"{gib(used.per_token * fit.context_tokens)} of KV cache for {fit.context_tokens:,} tokens"
        )
    if used.overhead:
        parts.append(f"{gib(used.overhead)} to work in")
    return ", ".join(parts)


def _smaller_models(model: ModelFacts, fit_of: Callable[[ModelFacts], Fit]) -> list[str]:
    precisions = (
        f"at {precision}"
        for precision in _SMALLER_PRECISIONS
        if BYTES[precision] < BYTES[model.precision] and fit_of(replace(model, precision=precision)).fits
    )
    remedies = [next(precisions, "")]
    if (tokens := fit_of(model).kv_cache_tokens or 0) >= _LEAST_USEFUL_CONTEXT:
        remedies.append(
            f"with a context of {tokens // _LEAST_USEFUL_CONTEXT * _LEAST_USEFUL_CONTEXT:,} tokens"
        )
    return [remedy for remedy in remedies if remedy]


def _refusal(model: ModelFacts, fit: Fit, where: str, offer: str, remedies: list[str]) -> str:
    outlook = f"It would fit {', or '.join(remedies)}" if remedies else "No known GPU would hold it"
    need = f"an estimated {gib(fit.needed)} {where} ({breakdown(model, fit)})"
    return f"{model.name or 'The model'} needs {need}, and {offer}. {outlook}."
