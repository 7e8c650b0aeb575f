import json

import pytest

from infershift.cli.model_config import model_fields
from tests.cli.support import LLAMA_8B, MIXTRAL, QWEN_7B, config, error, plan

GELU = {"hidden_act": "gelu_pytorch_tanh"}
LATENT = {"kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
DEEPSEEK_LITE = config("deepseek_v2", 2048, 10944, 27, 16, 16, 102400, **LATENT) | {
    "q_lora_rank": None,
    "n_routed_experts": 64,
    "n_shared_experts": 2,
    "num_experts_per_tok": 6,
    "moe_intermediate_size": 1408,
    "first_k_dense_replace": 1,
}
DEEPSEEK_V3 = config("deepseek_v3", 7168, 18432, 61, 128, 128, 129280, **LATENT) | {
    "q_lora_rank": 1536,
    "n_routed_experts": 256,
    "n_shared_experts": 1,
    "moe_intermediate_size": 2048,
    "first_k_dense_replace": 3,
}
QWEN_EXPERTS = config("qwen3_moe", 2048, 6144, 48, 32, 4, 151936, head_dim=128, num_experts=128) | {
    "num_experts_per_tok": 8,
    "moe_intermediate_size": 768,
}
QWEN_SHARED_EXPERT = config("qwen2_moe", 2048, 5632, 24, 16, 16, 151936, num_experts=60) | {
    "moe_intermediate_size": 1408,
    "shared_expert_intermediate_size": 5632,
}
GEMMA_WITH_VISION = {
    "text_config": config("gemma3_text", 2560, 10240, 34, None, None, None, hidden_act=None),
    "vision_config": {"hidden_size": 1152, "intermediate_size": 4304, "num_hidden_layers": 27},
}
LLAVA = {
    "text_config": {"model_type": "llama", "vocab_size": 32064},
    "vision_config": {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24},
}
GPT2 = {"model_type": "gpt2", "n_embd": 768, "n_layer": 12, "n_head": 12, "vocab_size": 50257}
BERT = config(
    "bert", 768, 3072, 12, 12, None, 30522, hidden_act="gelu", torch_dtype=None, max_position_embeddings=512
)


@pytest.mark.parametrize(
    ("written", "billions"),
    [
        (LLAMA_8B, 8.03),
        (LLAMA_8B | {"hidden_act": "SiLU"}, 8.03),
        (MIXTRAL, 46.7),
        (config("qwen3", 1024, 3072, 28, 16, 8, 151936, head_dim=128, tie_word_embeddings=True), 0.596),
        (config("gemma2", 3584, 14336, 42, 16, 8, 256000, head_dim=256, **GELU), 9.24),
        (config("phi3", 5120, 17920, 40, 40, 10, 100352), 14.66),
        (config("starcoder2", 3072, 12288, 30, 24, 2, 49152, **GELU), 3.03),
        (DEEPSEEK_LITE, 15.7),
        (DEEPSEEK_V3, 671),
        (QWEN_EXPERTS, 30.5),
        (QWEN_SHARED_EXPERT, 14.3),
        (GEMMA_WITH_VISION, 4.3),
        (LLAVA, 7.06),
        (GPT2, 0.124),
        (BERT, 0.1095),
    ],
)
def test_parameters_are_counted_to_their_published_number(written, billions):
    assert model_fields(written)[0]["parameters"] == pytest.approx(billions * 1e9, rel=0.01)


def test_only_the_chosen_experts_are_active():
    assert model_fields(MIXTRAL)[0]["activeParameters"] == pytest.approx(12.9e9, rel=0.02)


def test_latent_attention_caches_one_vector_for_each_layer():
    fields = model_fields(DEEPSEEK_LITE)[0]
    assert 2 * fields["kvHeads"] * fields["headSize"] == 512 + 64


def test_windowed_layers_are_padded_to_whole_groups():
    # 5 full layers, so the 29 windowed ones take six groups of 5.
    assert model_fields(GEMMA_WITH_VISION)[0]["layers"] == 35


@pytest.mark.parametrize(
    ("architecture", "task"),
    [("BertModel", "Embedding"), ("BertForSequenceClassification", "Classification")],
)
def test_an_encoder_has_no_cache(architecture, task):
    fields = model_fields(BERT | {"architectures": [architecture]})[0]
    assert (fields["task"], fields["precision"], "layers" in fields) == (task, "FP32", False)


def grouped(bits, kind):
    weights = {"num_bits": bits, "type": kind}
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": {"weights": weights}}}


@pytest.mark.parametrize(
    ("quantization", "precision"),
    [
        ({"quant_method": "awq", "bits": 4}, "INT4"),
        ({"quant_method": "bitsandbytes", "load_in_8bit": True}, "INT8"),
        ({"quant_method": "fp8"}, "FP8"),
        ({"quant_method": "mxfp4"}, "FP4"),
        (grouped(8, "float"), "FP8"),
        (grouped(4, "int"), "INT4"),
    ],
)
def test_quantization_is_read(quantization, precision):
    assert model_fields(LLAMA_8B | {"quantization_config": quantization})[0]["precision"] == precision


# What vLLM 0.19 reported on an H100, as published by llm-d-planner.
@pytest.mark.parametrize(
    ("written", "flags", "weights_gib", "tokens"),
    [
        (LLAMA_8B, "--gpus 1", 14.99, 476_000),
        (LLAMA_8B, "--gpus 1 --precision INT4", 5.38, 554_704),
        (QWEN_7B, "--gpus 1 --kv-cache-precision FP8", 14.25, 2_192_000),
        (QWEN_7B, "--gpus 4", 3.55, 5_043_280),
        (MIXTRAL, "--gpus 2", 43.51, 465_936),
    ],
)
def test_memory_matches_a_real_server(written, flags, weights_gib, tokens):
    flags = f"--model-config - --gpu H100 --gpu-memory-utilization 0.95 {flags}"
    memory = plan(flags, json.dumps(written))["memory"]
    assert memory["weightsGiB"] == pytest.approx(weights_gib, rel=0.03)
    assert memory["kvCacheTokens"] == pytest.approx(tokens, rel=0.05)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ("[1]", "one JSON object"),
        ("[" * 100_000, "not valid JSON"),
        ('{"_class_name": "UNet2DConditionModel"}', "hidden_size: Field required"),
        (json.dumps(LLAMA_8B | {"num_attention_heads": 0}), "num_attention_heads"),
        (json.dumps(LLAMA_8B | {"quantization_config": {"quant_method": "aqlm"}}), "--precision"),
        (json.dumps(LLAMA_8B | {"is_encoder_decoder": True}), "encoder-decoder"),
    ],
    ids=range(7),
)
def test_an_unusable_config_is_explained(text, cause):
    assert cause in error("plan --model-config -", text)
