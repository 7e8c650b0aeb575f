"""Turns a Hugging Face `config.json` into the fields of `spec.model`, by counting the model's matrices."""

import math
import unicodedata
from collections import Counter
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, ValidationError, model_validator

from infershift.sizing.model import Precision, Task

_Size = Annotated[int, Field(ge=1, le=100_000_000)]
_Name = Annotated[str, AfterValidator(lambda text: unicodedata.normalize("NFKC", text).lower())]
_Number = Annotated[int, Field(ge=0, le=100_000)]

# A multimodal model's config leaves out what equals its text model's defaults.
_DEFAULTS: dict[str, dict[str, int]] = {
    "llama": {
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "vocab_size": 32000,
    },
    "gemma3_text": {
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "head_dim": 256,
        "vocab_size": 262_208,
    },
}
_DEFAULTS["mistral"] = _DEFAULTS["llama"] | {"intermediate_size": 14336, "num_key_value_heads": 8}
# Families whose output layer is a matrix of its own unless the config says otherwise.
_UNTIED = ("llama", "mistral", "mixtral", "qwen", "phi", "deepseek", "gpt_neox", "gpt_oss", "olmo", "glm")
# Families with three feed-forward matrices, whatever their activation is called.
_GATED = ("gemma", "modernbert", "pixtral")
_ENCODERS = ("bert", "mpnet", "electra")
_DTYPES: dict[str, Precision] = {"float32": "FP32", "float16": "FP16", "bfloat16": "BF16"}


class ModelConfigError(Exception):
    pass


def _spelt(*names: str, default: object = ...) -> Any:
    return Field(default, validation_alias=AliasChoices(*names))


class _Tower(BaseModel):
    """A stack of transformer layers."""

    model_type: _Name = ""
    hidden: _Size = _spelt("hidden_size", "n_embd", "n_embed", "dim", "d_model")
    layers: Annotated[int, Field(ge=1, le=1024)] = _spelt(
        "num_hidden_layers", "n_layer", "n_layers", "num_layers", "depth"
    )
    feed_forward: _Size | None = _spelt(
        "intermediate_size", "n_inner", "hidden_dim", "ffn_dim", "ffn_hidden_size", default=None
    )
    activation: _Name = _spelt(
        "hidden_act", "hidden_activation", "activation_function", "activation", default=""
    )

    @model_validator(mode="before")
    @classmethod
    def with_defaults(cls, written: dict[str, Any]) -> dict[str, Any]:
        stated = {key: value for key, value in written.items() if value is not None}
        return _DEFAULTS.get(str(stated.get("model_type")), {}) | stated

    @property
    def is_gated(self) -> bool:
        return self.model_type.startswith(_GATED) or any(
            word in self.activation for word in ("silu", "glu", "swi")
        )

    def feed_forward_parameters(self, width: int | None = None) -> int:
        return (3 if self.is_gated else 2) * self.hidden * (width or self.feed_forward or 4 * self.hidden)


class _TextModel(_Tower):
    heads: _Size = _spelt("num_attention_heads", "n_head", "n_heads")
    vocab_size: _Size
    num_key_value_heads: _Size | None = None
    multi_query: bool = False
    head_dim: _Size | None = None
    positions: _Size | None = _spelt("max_position_embeddings", "n_positions", "max_seq_len", default=None)
    tie_word_embeddings: bool | None = None
    layer_types: list[str] = []
    sliding_window_pattern: int | str | None = None
    # Latent attention, which caches one compressed vector for all heads.
    kv_lora_rank: _Number = 0
    q_lora_rank: _Number = 0
    qk_nope_head_dim: _Number = 0
    qk_rope_head_dim: _Number = 0
    v_head_dim: _Number = 0
    # A mixture of experts.
    experts: _Number = _spelt("num_local_experts", "num_experts", "n_routed_experts", default=0)
    experts_per_token: _Number = _spelt("num_experts_per_tok", "experts_per_token", default=1)
    moe_intermediate_size: _Size | None = None
    intermediate_size_mlp: _Size | None = None
    shared_width: _Number = _spelt("shared_expert_intermediate_size", "shared_intermediate_size", default=0)
    n_shared_experts: _Number = 0
    first_k_dense_replace: _Number = 0
    sparse_step: _Size = _spelt(
        "decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_freq", default=1
    )

    @property
    def is_gated(self) -> bool:
        """Families that state a width and leave the activation to its default are all like Llama."""
        return super().is_gated or (self.feed_forward is not None and not self.activation)

    @property
    def cache_shape(self) -> tuple[int, int]:
        """Heads, and their size."""
        if self.kv_lora_rank:
            return 1, (self.kv_lora_rank + self.qk_rope_head_dim) // 2
        heads = 1 if self.multi_query else self.num_key_value_heads or self.heads
        return heads, self.head_dim or self.hidden // self.heads

    @property
    def cache_layers(self) -> int:
        """vLLM caches windowed and full layers in groups of one size, and pads the last group of each."""
        kinds = Counter(kind for kind in self.layer_types if "attention" in kind and "linear" not in kind)
        period = self.sliding_window_pattern or (6 if self.model_type == "gemma3_text" else None)
        if not kinds and isinstance(period, int) and 1 < period <= self.layers:
            kinds = Counter(full=self.layers // period, windowed=self.layers - self.layers // period)
        if not kinds:
            return self.layers
        fewest, most = min(kinds.values()), max(kinds.values())
        group = most if most < 1.5 * fewest else fewest
        return sum(math.ceil(count / group) * group for count in kinds.values())

    def attention_parameters(self) -> int:
        if not self.kv_lora_rank:
            kv_heads, size = self.cache_shape
            return self.layers * 2 * self.hidden * size * (self.heads + kv_heads)
        queries = self.heads * (self.qk_nope_head_dim + self.qk_rope_head_dim)
        query = self.q_lora_rank * (self.hidden + queries) or self.hidden * queries
        compress = self.hidden * (self.kv_lora_rank + self.qk_rope_head_dim)
        expand = self.kv_lora_rank * self.heads * (self.qk_nope_head_dim + self.v_head_dim)
        return self.layers * (query + compress + expand + self.heads * self.v_head_dim * self.hidden)

    def all_feed_forward_parameters(self, experts: int) -> int:
        """With this many routed experts in each layer that has them."""
        sparse = max(0, self.layers - self.first_k_dense_replace) // self.sparse_step if self.experts else 0
        expert = self.feed_forward_parameters(self.moe_intermediate_size)
        shared = (self.n_shared_experts or self.model_type.startswith("llama4")) * expert
        if self.shared_width:
            shared = self.feed_forward_parameters(self.shared_width)
        dense = self.feed_forward_parameters(self.intermediate_size_mlp)
        return (self.layers - sparse) * dense + sparse * (
            experts * expert + shared + self.experts * self.hidden
        )

    def mxfp4_padding(self) -> int:
        """The kernels for this format round each expert's matrices up to whole tiles."""
        width = self.moe_intermediate_size or self.feed_forward or 0
        padded = math.ceil(self.hidden / 256) * 256 * math.ceil(width / 128) * 128
        return 3 * self.layers * self.experts * (padded - self.hidden * width)


class _Weights(BaseModel):
    num_bits: int | None = None
    type: str = "int"


class _Group(BaseModel):
    weights: _Weights | None = None


class _Quantization(BaseModel):
    quant_method: str = ""
    quant_algo: str | None = None
    bits: int | None = None
    load_in_4bit: bool = False
    load_in_8bit: bool = False
    config_groups: dict[str, _Group] = {}
    skipped: list[str] | None = _spelt("modules_to_not_convert", "ignore", "exclude_modules", default=None)

    @property
    def precision(self) -> Precision | None:
        method = f"{self.quant_method} {self.quant_algo or ''}".lower()
        grouped = next((group.weights for group in self.config_groups.values() if group.weights), _Weights())
        bits = self.bits or grouped.num_bits or 4 * self.load_in_4bit or 8 * self.load_in_8bit
        if "fp4" in method or (bits == 4 and grouped.type == "float"):
            return "FP4"
        if "fp8" in method or (bits == 8 and grouped.type == "float"):
            return "FP8"
        return "INT4" if bits == 4 else "INT8" if bits == 8 else None

    def skips_all_attention(self) -> bool:
        """A pattern names every layer's attention; a name with a number in it, only one layer's."""
        return any("self_attn" in name and not any(map(str.isdigit, name)) for name in self.skipped or ())


class _Config(BaseModel):
    architectures: list[str] | None = None
    dtype: str | None = _spelt("torch_dtype", "dtype", default=None)
    tie_word_embeddings: bool | None = None
    is_encoder_decoder: bool | None = None
    text_config: dict[str, Any] | None = _spelt("text_config", "llm_config", default=None)
    vision_config: dict[str, Any] | None = None
    quantization: _Quantization | None = _spelt("quantization_config", "compression_config", default=None)


def model_fields(
    written: dict[str, Any], precision: Precision | None = None
) -> tuple[dict[str, Any], int | None]:
    """Also returns the longest context that the model allows. `precision` replaces the config's."""
    try:
        config = _Config.model_validate(written)
        if config.is_encoder_decoder:
            raise ModelConfigError("an encoder-decoder's shape is not read; give --parameters in its place")
        text = _TextModel.model_validate(config.text_config or written)
        vision = _vision_parameters(config.vision_config)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise ModelConfigError(
            f"not a transformer's config.json ({faults}); give --task and --parameters in its place"
        ) from None

    task = _task(config, text)
    tied = next(
        (stated for stated in (text.tie_word_embeddings, config.tie_word_embeddings) if stated is not None),
        not text.model_type.startswith(_UNTIED),
    )
    table = text.vocab_size * text.hidden
    embeddings = table * (1 if tied or task != "TextGeneration" else 2)
    if _is_encoder(text):
        # Its learned positions, and its pooling layer.
        embeddings += ((text.positions or 0) + text.hidden) * text.hidden
    attention = text.attention_parameters()
    skipped = attention if config.quantization and config.quantization.skips_all_attention() else 0
    fields: dict[str, Any] = {
        "task": task,
        "parameters": embeddings + vision + attention + text.all_feed_forward_parameters(text.experts),
        "precision": precision or _precision(config, task),
        "unquantizedParameters": embeddings + vision + skipped,
    }
    if config.quantization and config.quantization.quant_method == "mxfp4":
        fields["parameters"] += text.mxfp4_padding()
    if text.experts:
        fields["activeParameters"] = (
            table + attention + text.all_feed_forward_parameters(text.experts_per_token)
        )
    if task == "TextGeneration":
        heads, size = text.cache_shape
        fields |= {
            "layers": text.cache_layers,
            "kvHeads": heads,
            "headSize": size,
            "vocabularySize": text.vocab_size,
        }
    return fields, text.positions


def _is_encoder(text: _TextModel) -> bool:
    return any(family in text.model_type for family in _ENCODERS)


def _task(config: _Config, text: _TextModel) -> Task:
    architecture = "".join(config.architectures or ())
    if "Classification" in architecture or "QuestionAnswering" in architecture:
        return "Classification"
    is_headless = architecture.endswith("Model") and not any(
        head in architecture for head in ("LMHead", "GLM", "Chat")
    )
    return "Embedding" if _is_encoder(text) or is_headless else "TextGeneration"


def _precision(config: _Config, task: Task) -> Precision:
    if config.quantization:
        if quantized := config.quantization.precision:
            return quantized
        raise ModelConfigError("its quantization_config is of an unknown kind; give the nearest --precision")
    stored = _DTYPES.get((config.dtype or "float32").removeprefix("torch."), "FP16")
    # Unless told otherwise, servers load a 32-bit language model at 16 bits.
    return "FP16" if stored == "FP32" and task == "TextGeneration" else stored


def _vision_parameters(written: dict[str, Any] | None) -> int:
    if not written:
        return 0
    # CLIP's and SigLIP's defaults. Where embed_dim is given too, hidden_size is the width of the output.
    width = written.get("embed_dim", written.get("hidden_size", 768))
    tower = _Tower.model_validate({"depth": 12} | written | {"hidden_size": width})
    return tower.layers * (4 * tower.hidden**2 + tower.feed_forward_parameters())
