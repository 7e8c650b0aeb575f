"""`spec.model`, and a tier's overrides of it."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema

from infershift.api.fields import Model, rule, rules
from infershift.sizing.model import USUAL_CONTEXT_TOKENS, ModelFacts, Precision, Shape, Task

_AMOUNT = "^([0-9]{1,15}([.][0-9]{1,3})?) ?([kKmMbBtT]|[eE][0-9]{1,2})?$"
_SUFFIXES = {"k": "e3", "m": "e6", "b": "e9", "t": "e12"}
_FRAMES_IN_A_SHORT_CLIP = 72


def _amount(written: object) -> object:
    if isinstance(written, str) and (found := re.match(_AMOUNT, written)):
        suffix = (found[3] or "").lower()
        return int(Decimal(found[1] + _SUFFIXES.get(suffix, suffix)))
    return written


# A bare 8 is far more likely to mean 8B than eight.
Amount = Annotated[
    int,
    Field(ge=1000, le=10**14),
    BeforeValidator(_amount),
    WithJsonSchema(
        {
            "x-kubernetes-int-or-string": True,
            "maxLength": 24,
            **rules(
                rule(
                    f"type(self) == int ? self >= 1000 : self.matches('{_AMOUNT}')",
                    "must be a count of at least 1000, such as 135M, 7.6B or 8000000000",
                )
            ),
        }
    ),
]
ContextTokens = Annotated[int, Field(ge=16, le=100_000_000)]
_Pixels = Annotated[int, Field(ge=16, le=16_384)]


class ModelOverrides(Model):
    precision: Precision | None = None
    """Replaces spec.model.precision."""
    context_tokens: ContextTokens | None = None
    """Replaces spec.model.contextTokens."""

    def over(self, base: "ModelOverrides | None") -> "ModelOverrides":
        return base.model_copy(update=self.model_dump(by_alias=False, exclude_none=True)) if base else self


class ModelSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "has(self.layers) == has(self.kvHeads) && has(self.layers) == has(self.headSize)",
                "give layers, kvHeads and headSize together, or none of them",
            ),
            rule("has(self.vectors) == has(self.dimensions)", "give vectors and dimensions together"),
            rule(
                "self.task != 'VectorSearch' || has(self.vectors)",
                "VectorSearch needs vectors and dimensions",
            ),
            rule(
                "has(self.parameters) || !has(self.layers)",
                "is needed beside the shape, to size the weights",
                ".parameters",
            ),
        )
    )

    name: str | None = Field(None, min_length=1, max_length=256)
    """What messages call the model. The server is told its model by its own arguments."""
    task: Task = "TextGeneration"
    """What the model does, which picks the formulas."""
    parameters: Amount | None = None
    """How many it has, such as 135M or 7.6B. Without this or vectors, nothing is estimated from the model."""
    precision: Precision = "FP16"
    """Of the weights, or of the vectors for VectorSearch."""
    context_tokens: ContextTokens = USUAL_CONTEXT_TOKENS
    """The longest request that the server is set up for, prompt and answer together."""
    layers: int | None = Field(None, ge=1, le=1024)
    """Layers with a KV cache. Without the shape, memory is the weights plus 25%."""
    kv_heads: int | None = Field(None, ge=1, le=1024)
    """Key and value heads in a layer."""
    head_size: int | None = Field(None, ge=1, le=16_384)
    """Values in a head."""
    vocabulary_size: int = Field(128_000, ge=1, le=10_000_000)
    """Tokens in the vocabulary, which sets the memory for sampling."""
    kv_cache_precision: Precision | None = None
    """Unset, it is 16 bits, or 32 for an FP32 model."""
    active_parameters: Amount | None = None
    """In a mixture of experts, those that one token passes through. Unset, it is all of them."""
    unquantized_parameters: Amount | None = None
    """Those that stay at 16 bits when the rest are quantized, such as the embeddings."""
    width: _Pixels = 512
    """Of an image or a video, in pixels."""
    height: _Pixels = 512
    """Of an image or a video, in pixels."""
    frames: int | None = Field(None, ge=1, le=100_000)
    """In a video. Unset, it is 72."""
    steps: int = Field(30, ge=1, le=1000)
    """Denoising steps for an image or a video."""
    batch_size: int = Field(1, ge=1, le=1024)
    """Images or videos that a replica makes at once."""
    vectors: Amount | None = None
    """In the index, such as 10M. With a task other than VectorSearch, the index is kept elsewhere, on CPU."""
    dimensions: int | None = Field(None, ge=1, le=65_536)
    """Of each vector."""

    def facts(self, overrides: ModelOverrides | None = None) -> ModelFacts | None:
        """None if too little is given to estimate anything."""
        if not (self.vectors if self.task == "VectorSearch" else self.parameters):
            return None
        overrides, shape = overrides or ModelOverrides(), None
        if self.layers and self.kv_heads and self.head_size:
            shape = Shape(self.layers, self.kv_heads, self.head_size, self.vocabulary_size)
        return ModelFacts(
            task=self.task,
            parameters=self.parameters or 0,
            precision=overrides.precision or self.precision,
            context_tokens=overrides.context_tokens or self.context_tokens,
            shape=shape,
            kv_precision=self.kv_cache_precision,
            active_parameters=self.active_parameters,
            unquantized_parameters=self.unquantized_parameters or 0,
            width=self.width,
            height=self.height,
            frames=(self.frames or _FRAMES_IN_A_SHORT_CLIP) if self.task == "VideoGeneration" else 1,
            steps=self.steps,
            batch_size=self.batch_size,
            vectors=self.vectors or 0,
            dimensions=self.dimensions or 0,
            name=self.name or "",
        )


def _precision_in(place: str, inherited: str = "self.model.precision") -> str:
    own = f"{place}.model.precision"
    return f"(has({place}.model) && has({own}) ? {own} : {inherited})"


_ON_GPU = _precision_in("self.gpu")

# Checks on the whole spec.
MODEL_RULES = (
    rule(
        "has(self.model) || !((has(self.cpu) && has(self.cpu.model))"
        " || (has(self.gpu) && (has(self.gpu.model)"
        " || (has(self.gpu.pools) && self.gpu.pools.exists(pool, has(pool.model))))))",
        "is needed for a tier's model to override",
        ".model",
    ),
    rule(
        "has(self.placement.mixing) || !has(self.model) || self.model.task != 'Embedding' || !has(self.gpu)"
        f" || ((!has(self.cpu) || {_precision_in('self.cpu')} == {_ON_GPU}) && (!has(self.gpu.pools)"
        f" || self.gpu.pools.all(pool, {_precision_in('pool', _ON_GPU)} == {_ON_GPU})))",
        "the tiers differ in precision, so the same text would get different vectors from each; "
        "set Allow to accept that, or Never to serve from one tier at a time",
        ".placement.mixing",
    ),
    rule(
        "self.routing != 'None' || !has(self.placement.mixing) || self.placement.mixing == 'Allow'",
        "workers take their own jobs, so both tiers work during a move; pin placement.mode in place of Never",
        ".placement.mixing",
    ),
)
