"""How long a request takes among others. Reading weights is bound by bandwidth, the rest by arithmetic."""

from dataclasses import dataclass

from infershift.sizing.hardware import Hardware
from infershift.sizing.memory import kv_bytes_per_token, weight_bytes
from infershift.sizing.model import Demand, ModelFacts

# A multiplication and an addition.
_FLOPS_A_PARAMETER = 2
# Matrix instructions do not take 32-bit numbers.
_FP32_SLOWDOWN = 4
# A diffusion model's token is a patch of 16x16 pixels, and in video of four frames.
_PIXELS_A_TOKEN, _FRAMES_A_TOKEN = 256, 4
# The part of an inverted-file index that a search with good recall reads.
_SHARE_SEARCHED = 0.05
# Parsing, tokenizing and scheduling a request for text.
_INTAKE_SECONDS = 0.01


@dataclass(frozen=True, slots=True)
class Timing:
    """Seconds, with no queue and no outside calls."""

    total: float
    first_token: float
    per_token: float = 0.0


def timing(model: ModelFacts, demand: Demand, hardware: Hardware, batch: float = 1) -> Timing:
    """For each of `batch` requests that a replica works on at once."""
    if model.generates_text:
        return _generation(model, demand, hardware, batch)
    if model.task == "VectorSearch":
        seconds = batch * _SHARE_SEARCHED * weight_bytes(model) / hardware.bytes_per_second
    elif model.is_diffusion:
        tokens = model.width * model.height / _PIXELS_A_TOKEN * max(1, model.frames / _FRAMES_A_TOKEN)
        seconds = model.steps * _one_pass(model, hardware, batch * tokens)
    else:
        seconds = _one_pass(model, hardware, batch * demand.tokens_in)
    return Timing(seconds, seconds)


def _generation(model: ModelFacts, demand: Demand, hardware: Hardware, batch: float) -> Timing:
    prompt = _arithmetic(model, hardware, demand.tokens_in)
    cache = kv_bytes_per_token(model) * (demand.tokens_in + demand.tokens_out / 2)
    each = cache / hardware.bytes_per_second + hardware.sequence_seconds
    # The others' prompts are worked through between this request's tokens.
    per_token = _one_pass(model, hardware, batch) + (batch - 1) * (each + prompt / demand.tokens_out)
    first_token = _INTAKE_SECONDS + prompt + per_token
    return Timing(first_token + (demand.tokens_out - 1) * per_token, first_token, per_token)


def _one_pass(model: ModelFacts, hardware: Hardware, tokens: float) -> float:
    # Each token picks its own experts, so a batch soon reads them all.
    unused = 1 - min(1.0, (model.active_parameters or model.parameters) / model.parameters)
    reading = weight_bytes(model) * (1 - unused**tokens) / hardware.bytes_per_second
    return hardware.step_seconds + max(reading, _arithmetic(model, hardware, tokens))


def _arithmetic(model: ModelFacts, hardware: Hardware, tokens: float) -> float:
    seconds = _FLOPS_A_PARAMETER * (model.active_parameters or model.parameters) * tokens / hardware.flops
    return seconds * (_FP32_SLOWDOWN if model.precision == "FP32" else 1)
