"""How much memory a model takes on each device. The overheads of text generation are vLLM's."""

import math
from dataclasses import dataclass

from infershift.sizing.model import BYTES, ModelFacts, Shape

GIB = 2**30
# For the cache and the runtime, where the shape is unknown.
RULE_OF_THUMB = 0.25
# An index's lists or graph, and its ids.
_INDEX_OVERHEAD = 0.1

# vLLM finds its peak by sampling a full batch, at several copies of 32-bit logits for each sequence. With
# a small vocabulary the forward pass takes more than that.
_BYTES_A_LOGIT = 14
_BESIDE_LOGITS_GIB = 0.2
_FORWARD_PASS_GIB = 1.2
_LARGE_GPU_GIB = 70
_SEQUENCES_ON_LARGE_GPU, _SEQUENCES_ON_SMALL_GPU = 1024, 256
# Memory outside the tensor allocator. Several GPUs add buffers for talking to each other.
_CONTEXT_GIB, _LINKED_CONTEXT_GIB = 0.25, 2.1

# A diffusion model works on a latent of an eighth of the picture's width and height.
_PIXELS_A_LATENT = 64
# Chosen so that 3 s of video at 512x512 take a third more than one frame, on a model of 3 to 4B.
_VALUES_A_LATENT = 6000
# Turning one latent back into pixels: 2 GiB at 512x512.
_DECODER_BYTES_A_PIXEL = 8192


@dataclass(frozen=True, slots=True)
class Footprint:
    """GiB on each device."""

    weights: float
    overhead: float
    # For each token in the KV cache. Zero if there is none, or if its size is unknown.
    per_token: float = 0.0
    by_rule_of_thumb: bool = False

    def needed(self, tokens: int) -> float:
        return self.weights + self.overhead + tokens * self.per_token


def weight_bytes(model: ModelFacts) -> float:
    if model.task == "VectorSearch":
        return index_bytes(model)
    size, kept = BYTES[model.precision], min(model.unquantized_parameters, model.parameters)
    return (model.parameters - kept) * size + kept * max(size, BYTES["FP16"])


def index_bytes(model: ModelFacts) -> float:
    """Beside a model, whose precision says nothing about it, an index is taken to have 16 bits."""
    precision = model.precision if model.task == "VectorSearch" else "FP16"
    return model.vectors * model.dimensions * BYTES[precision]


def kv_bytes_per_token(model: ModelFacts, devices: int = 1) -> float:
    """On each device. Heads are shared out, and repeated where there are fewer heads than devices."""
    if model.shape is None or not model.generates_text:
        return 0.0
    shape = model.shape
    size = BYTES[model.kv_precision] if model.kv_precision else _activation_bytes(model)
    return 2 * shape.layers * math.ceil(shape.kv_heads / devices) * shape.head_size * size


def footprint(model: ModelFacts, devices: int = 1, gpu_gib: float | None = None) -> Footprint:
    """`gpu_gib` is None on CPU."""
    weights = weight_bytes(model) / devices / GIB
    runtime = 0.0 if gpu_gib is None else _CONTEXT_GIB if devices == 1 else _LINKED_CONTEXT_GIB
    if model.task == "VectorSearch":
        return Footprint(weights, runtime + _INDEX_OVERHEAD * weights)
    if model.is_diffusion:
        pixels = model.width * model.height
        latents = model.batch_size * model.frames * pixels / _PIXELS_A_LATENT
        working = latents * _VALUES_A_LATENT * _activation_bytes(model) / devices
        return Footprint(weights, runtime + (working + pixels * _DECODER_BYTES_A_PIXEL) / GIB)
    if model.shape is None or not model.generates_text:
        return Footprint(weights, max(runtime, RULE_OF_THUMB * weights), by_rule_of_thumb=True)
    activations = 0.0 if gpu_gib is None else _activations_gib(model.shape, gpu_gib)
    return Footprint(weights, runtime + activations, kv_bytes_per_token(model, devices) / GIB)


def _activation_bytes(model: ModelFacts) -> float:
    """Quantized weights still compute at 16 bits."""
    return max(BYTES[model.precision], BYTES["FP16"])


def _activations_gib(shape: Shape, gpu_gib: float) -> float:
    sequences = _SEQUENCES_ON_LARGE_GPU if gpu_gib >= _LARGE_GPU_GIB else _SEQUENCES_ON_SMALL_GPU
    return max(_FORWARD_PASS_GIB, _BESIDE_LOGITS_GIB + sequences * shape.vocabulary * _BYTES_A_LOGIT / GIB)
