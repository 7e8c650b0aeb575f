"""What is known about a model, and about the requests that it is expected to get."""

from dataclasses import dataclass
from typing import Literal

Task = Literal[
    "TextGeneration", "Embedding", "Classification", "ImageGeneration", "VideoGeneration", "VectorSearch"
]
Precision = Literal["FP32", "BF16", "FP16", "FP8", "INT8", "FP4", "INT4"]

# The 4-bit formats add a scale for each group of 32 (FP4) or 128 (INT4) weights.
BYTES: dict[Precision, float] = {
    "FP32": 4,
    "BF16": 2,
    "FP16": 2,
    "FP8": 1,
    "INT8": 1,
    "FP4": 4.25 / 8,
    "INT4": 4.2 / 8,
}
USUAL_CONTEXT_TOKENS = 4096


@dataclass(frozen=True, slots=True)
class Shape:
    """What sets the size of the KV cache."""

    layers: int
    kv_heads: int
    head_size: int
    vocabulary: int


@dataclass(frozen=True, slots=True)
class ModelFacts:
    task: Task = "TextGeneration"
    parameters: int = 0
    precision: Precision = "FP16"
    context_tokens: int = USUAL_CONTEXT_TOKENS
    shape: Shape | None = None
    kv_precision: Precision | None = None
    # Those that one token passes through. Fewer than all in a mixture of experts.
    active_parameters: int | None = None
    # Those that stay at 16 bits in a quantized model.
    unquantized_parameters: int = 0
    # Images and video.
    width: int = 512
    height: int = 512
    frames: int = 1
    steps: int = 30
    batch_size: int = 1
    # An index: the model itself for VectorSearch, and otherwise one that is kept beside it on CPU.
    vectors: int = 0
    dimensions: int = 0
    name: str = ""

    @property
    def generates_text(self) -> bool:
        return self.task == "TextGeneration"

    @property
    def is_diffusion(self) -> bool:
        return self.task in ("ImageGeneration", "VideoGeneration")


@dataclass(frozen=True, slots=True)
class Demand:
    """Times are seconds. What is None was not stated, and a guess at it is no evidence for a GPU."""

    rate: float | None = None
    peak_rate: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # Time in each request that goes to outside calls.
    upstream: float = 0.0
    latency: float | None = None
    first_token: float | None = None
    per_token: float | None = None
    interactive: bool = False

    @property
    def mean(self) -> float:
        return (self.peak_rate or 0.0) if self.rate is None else self.rate

    @property
    def peak(self) -> float:
        return max(self.peak_rate or 0.0, self.mean)

    @property
    def tokens_in(self) -> int:
        return self.input_tokens or 256

    @property
    def tokens_out(self) -> int:
        return self.output_tokens or 128
