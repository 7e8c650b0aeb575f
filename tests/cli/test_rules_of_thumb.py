"""Common kinds of workload land where practice puts them."""

import json

import pytest

from tests.cli.support import LLAMA_7B, LLAMA_13B, LLAMA_70B, plan

TAGGER = "--task Classification --parameters 110M --input-tokens 300"
EMBEDDER = "--task Embedding --parameters 335M --input-tokens 128"
SMALL = "--parameters 1.5B --precision INT4"
MEDIUM = "--parameters 3B --precision INT4"
PER_TOKEN = "--time-per-output-token 200ms"


def load(rate, tokens_in=None, tokens_out=None):
    tokens = f" --input-tokens {tokens_in} --output-tokens {tokens_out}" if tokens_in else ""
    return f"--requests-per-second {rate}{tokens}"


def chosen(report):
    """GPUs in a replica, and the size that each is sold as."""
    (row,) = (row for row in report["gpus"] if f"{row['count']} x {row['gpu']}" == report["hardware"])
    assert report["placement"] == "GPU"
    return row["count"], row["memoryGB"]


def plan_for(config, flags):
    return plan(f"--model-config - {flags}", json.dumps(config))


WORKLOADS = {
    "50,000 tickets tagged in a night": (f"{TAGGER} --tolerance Minutes {load(1.7)}", "CPU", "suits CPU"),
    "summaries in bulk": (f"{MEDIUM} --tolerance Hours {load(0.2, 2000, 300)}", "CPU", "default"),
    "scheduled content": (
        f"--parameters 8B --precision INT4 --tolerance Hours {load(0.02)}",
        "CPU",
        "default",
    ),
    "embeddings for retrieval": (f"{EMBEDDER} --p95 1s {load(20)}", "CPU", "default"),
    "embeddings in a flood": (f"{EMBEDDER} --p95 1s {load(800)}", "GPU", "maxReplicas"),
    "grounded answers": (f"{SMALL} --p95 20s {load(0.3, 2200, 320)}", "CPU", "default"),
    "extraction": (f"{MEDIUM} --tolerance Seconds {load(0.5, 800, 80)}", "CPU", "default"),
    "an internal copilot": (f"{MEDIUM} --tolerance Seconds {load(1, 500, 120)}", "CPU", "default"),
    "a chain of tools": (
        f"{MEDIUM} --p95 30s --upstream-time 20s {load(3, 500, 60)}",
        "CPU",
        "Outside calls",
    ),
    "an agent's helper": (
        f"--parameters 8B --precision INT4 --p95 15s {load(0.1, 600, 80)} --peak-requests-per-second 2",
        "CPU",
        "default",
    ),
    "long answers for many": (
        f"--parameters 8B --tolerance Minutes {load(5, 300, 1000)}",
        "GPU",
        "maxReplicas",
    ),
    "long answers from an unnamed model": (
        f"--tolerance Minutes {load(5, 300, 1000)}",
        "GPU",
        "Long answers",
    ),
    "streaming chat": ("--parameters 8B --tolerance Interactive", "GPU", "Interactive"),
    "a stream with its own limit": ("--parameters 3B --time-to-first-token 800ms", "GPU", "within 800ms"),
    "urgent reasoning": (
        f"--parameters 8B --p95 900ms {load(1, 400, 100)}",
        "GPU",
        "too long for its 900ms limit",
    ),
    "many callers at a strict limit": (f"--p95 300ms {load(200)}", "GPU", "within 300ms"),
    "thousands a second": (f"--task Embedding --parameters 22M --p95 5m {load(3000)}", "GPU", "batches"),
    "1B at a low rate": (f"--parameters 1B --p95 600ms {load(9)}", "CPU", "suits CPU"),
    "a sure saving": (f"{MEDIUM} --tolerance Minutes {load(2, 1000, 128)}", "GPU", "would cost"),
}


@pytest.mark.parametrize(("flags", "placement", "reason"), WORKLOADS.values(), ids=WORKLOADS)
def test_a_workload_starts_on_its_tier(flags, placement, reason):
    report = plan(flags)
    assert (report["placement"], reason in report["reason"]) == (placement, True), report["reason"]


def test_a_copilot_on_cpu_is_told_to_limit_admission():
    assert any("admission" in note for note in plan(WORKLOADS["an internal copilot"][0])["notes"])


@pytest.mark.parametrize(
    ("config", "flags", "memory_gb"),
    [
        (LLAMA_7B, f"--context-tokens 4096 {load(20)}", 24),
        (LLAMA_13B, f"--context-tokens 8192 {load(50)}", 48),
        (LLAMA_13B, f"--context-tokens 4096 --precision INT4 {load(20)}", 24),
    ],
)
def test_7b_to_13b_takes_one_mid_sized_gpu(config, flags, memory_gb):
    assert chosen(plan_for(config, f"{PER_TOKEN} {flags}")) == (1, memory_gb)


def test_a_busy_large_model_takes_several_gpus_and_a_split_one_a_fast_link():
    assert plan_for(LLAMA_13B, f"{PER_TOKEN} {load(60)}")["replicas"] > 1
    split = plan_for(LLAMA_70B, f"{PER_TOKEN} {load(60)}")
    assert chosen(split)[0] > 1
    assert any(linked in split["hardware"] for linked in ("A100", "H100"))


@pytest.mark.parametrize("model", ["--parameters 70B", "--model-config -"])
def test_70b_summaries_in_bulk_take_several_80_gb_gpus(model):
    count, memory_gb = chosen(
        plan(f"{model} --tolerance Hours {load(0.28, 3000, 400)}", json.dumps(LLAMA_70B))
    )
    assert (count > 1, memory_gb) == (True, 80)


def test_retrieval_beside_a_13b_model_keeps_its_vectors_on_cpu():
    flags = f"--vectors 100M --dimensions 768 --time-to-first-token 500ms {load(2, 2200, 320)}"
    report = plan_for(LLAMA_13B, flags)
    assert chosen(report) in {(1, 48), (1, 80)}
    assert any("143.1 GiB" in note and "CPU" in note for note in report["notes"])


def test_small_images_in_two_seconds_take_one_24_gb_gpu():
    assert chosen(plan("--task ImageGeneration --parameters 1B --batch-size 4 --p95 2s")) == (1, 24)


def test_large_video_takes_80_gb_behind_a_job_queue():
    report = plan("--task VideoGeneration --parameters 5B --width 1024 --height 1024 --frames 240 --p95 1h")
    assert chosen(report)[1] == 80
    assert any("job queue" in note for note in report["notes"])


def test_a_short_clip_takes_a_third_more_than_one_frame():
    video = "--task VideoGeneration --parameters 3.5B --gpu L40S --tolerance Hours"
    frame, clip = (plan(f"{video} --frames {frames}")["memory"]["neededGiB"] for frames in (1, 72))
    assert 1.3 <= clip / frame <= 1.4


def test_a_quiet_index_stays_on_cpu_with_advice_on_its_hot_part():
    report = plan(f"--vectors 10M --dimensions 768 --p95 200ms {load(5)}")
    assert report["placement"] == "CPU"
    assert any("hottest 10%" in note for note in report["notes"])


def test_a_fast_index_takes_gpus_by_its_size():
    assert chosen(plan("--vectors 10M --dimensions 768 --p95 10ms")) == (1, 24)
    large = plan("--vectors 100M --dimensions 768 --p95 50ms")
    count, memory_gb = chosen(large)
    assert count > 1 and 48 <= memory_gb <= 80
    assert any("Compressed" in note for note in large["notes"])


def test_an_index_is_built_on_a_gpu_that_is_then_given_back():
    report = plan("--job IndexBuild --vectors 10M --dimensions 768")
    assert chosen(report) == (1, 24)
    assert "only while it runs" in report["reason"]


@pytest.mark.parametrize(
    ("job", "size", "memory_gb"),
    [("LoRA", "7B", 24), ("LoRA", "13B", 48), ("QLoRA", "7B", 24), ("QLoRA", "65B", 48)],
)
def test_adapters_are_trained_on_one_mid_sized_gpu(job, size, memory_gb):
    assert chosen(plan(f"--job {job} --parameters {size}")) == (1, memory_gb)


def test_fully_training_70b_takes_up_to_16_gpus_of_80_gb():
    count, memory_gb = chosen(plan("--job FullFineTuning --parameters 70B"))
    assert (8 <= count <= 16, memory_gb) == (True, 80)
