"""Memory for one-off jobs, which infershift advises on and does not run."""

from dataclasses import dataclass, replace
from typing import Literal

from infershift.sizing.catalogue import GPU, GPUS, MEMORY_TIERS_GB
from infershift.sizing.fit import usable_gib
from infershift.sizing.memory import GIB, footprint
from infershift.sizing.model import BYTES, ModelFacts

Job = Literal["LoRA", "QLoRA", "FullFineTuning", "IndexBuild"]

# A 16-bit weight and gradient, a 32-bit copy of the weight, and Adam's two 32-bit moments.
_BYTES_A_TRAINED_PARAMETER = 16
_ADAPTER_SHARE = 0.005
# With gradient checkpointing and a small batch.
_ACTIVATIONS_GIB = 4.0
_FROZEN_BYTES = {"LoRA": BYTES["BF16"], "QLoRA": BYTES["INT4"]}
_COUNTS = (1, 2, 4, 8, *range(16, 1025, 8))


@dataclass(frozen=True, slots=True)
class JobSize:
    # Shared out among the GPUs, and needed on each of them besides.
    shared_gib: float
    each_gib: float
    formula: str
    # Each GPU that holds it, with how many it takes. Best first.
    choices: tuple[tuple[GPU, int], ...] = ()


def size_job(job: Job, model: ModelFacts, gpus: tuple[GPU, ...] = GPUS) -> JobSize:
    size = _memory(job, model)
    choices = []
    for gpu in gpus:
        room = usable_gib(gpu.memory_gib) - size.each_gib
        count = next((count for count in _COUNTS if count * room >= size.shared_gib), None)
        if count and (gpu.has_bf16 or job == "IndexBuild"):
            choices.append((gpu, count))
    return replace(size, choices=tuple(sorted(choices, key=_rank)))


def _memory(job: Job, model: ModelFacts) -> JobSize:
    if job == "IndexBuild":
        index = footprint(replace(model, task="VectorSearch"))
        return JobSize(index.needed(0), 1.0, "vectors x dimensions x bytes, plus 10%; and 1 GiB on each GPU")
    beside = f"and {_ACTIVATIONS_GIB:g} GiB of activations on each GPU"
    if job == "FullFineTuning":
        each_parameter = float(_BYTES_A_TRAINED_PARAMETER)
        formula = f"parameters x {each_parameter:g} bytes for weights, gradients and Adam; {beside}"
    else:
        each_parameter = _FROZEN_BYTES[job] + _ADAPTER_SHARE * _BYTES_A_TRAINED_PARAMETER
        formula = (
            f"parameters x ({_FROZEN_BYTES[job]:g} bytes frozen + {_ADAPTER_SHARE:.1%} in adapters"
            f" x {_BYTES_A_TRAINED_PARAMETER} bytes); {beside}"
        )
    return JobSize(model.parameters * each_parameter / GIB, _ACTIVATIONS_GIB, formula)


def _rank(choice: tuple[GPU, int]) -> tuple[object, ...]:
    gpu, count = choice
    is_scarce = not gpu.can_be_rented(count) or gpu.nominal_gb > MEMORY_TIERS_GB[-1]
    return is_scarce, gpu.is_slow_together(count), count, gpu.price_per_hour or 0
