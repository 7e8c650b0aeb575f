from dataclasses import replace

import pytest

from infershift.sizing.fit import cpu_misfit, fit_on_gpus, gpu_misfit
from infershift.sizing.memory import kv_bytes_per_token, weight_bytes
from infershift.sizing.model import ModelFacts, Shape

MODEL = ModelFacts(parameters=8_030_000_000, shape=Shape(32, 8, 128, 128_256), context_tokens=131_072)


@pytest.mark.parametrize(("precision", "gigabytes"), [("FP16", 26), ("INT8", 13), ("INT4", 6.8)])
def test_weights_are_parameters_times_bytes(precision, gigabytes):
    model = ModelFacts(parameters=13 * 10**9, precision=precision)
    assert weight_bytes(model) == pytest.approx(gigabytes * 1e9, rel=0.01)


def test_heads_are_repeated_once_there_are_more_gpus_than_heads():
    assert [kv_bytes_per_token(MODEL, gpus) for gpus in (1, 8, 16)] == [131_072, 16_384, 16_384]


def test_every_remedy_for_a_long_context_does_fit():
    message = gpu_misfit(MODEL, 1, 22.5)
    assert "16.0 GiB of KV cache for 131,072 tokens" in message
    assert message.endswith("on 2 such GPUs, or on 1 x A100-40GB, or with a context of 36,864 tokens.")
    assert gpu_misfit(MODEL, 2, 22.5) is None
    assert gpu_misfit(MODEL, 1, 40) is None
    assert gpu_misfit(replace(MODEL, context_tokens=36_864), 1, 22.5) is None


def test_a_model_beyond_every_gpu_is_told_so():
    assert "No known GPU" in gpu_misfit(ModelFacts(parameters=10**13), 1, 80)


def test_memory_that_is_already_full_holds_no_tokens():
    assert fit_on_gpus(MODEL, 1, 10, 0.9).kv_cache_tokens == 0


def test_a_cpu_refusal_names_the_memory_to_ask_for():
    model = ModelFacts(parameters=13 * 10**9, name="Thirteen")
    assert cpu_misfit(model, 16).startswith("Thirteen needs an estimated 30.3 GiB")
    assert cpu_misfit(model, 16).endswith("It would fit in 31Gi, or at INT8.")
    assert cpu_misfit(model, 31) is None
