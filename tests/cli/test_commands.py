import json
import subprocess
import sys

import pytest
import yaml

from infershift.cli.drafts import load_draft
from infershift.cli.starters import STARTERS
from infershift.controller.translate import policy_spec
from infershift.runtimes.table import RUNTIMES
from tests.cli.support import LLAMA_70B, MANIFEST, error, output, plan


def rendered(manifest):
    objects = yaml.safe_load_all(output("render -f -", manifest))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def test_render_starts_the_replicas_that_plan_gives():
    busy = MANIFEST.replace("Second: 2", "Second: 6")
    objects, planned = rendered(busy), plan("-f -", busy)
    assert objects["Deployment", "tagger-cpu"]["spec"]["replicas"] == planned["replicas"] > 1
    assert objects["Deployment", "tagger-gpu-default"]["spec"]["replicas"] == 0
    assert {("Service", "tagger"), ("Deployment", "tagger-gateway")} <= objects.keys()


def test_render_leaves_arm_nodes_and_a_sandbox_as_written():
    pod = "runtimeClassName: gvisor\n      nodeSelector: {kubernetes.io/arch: arm64}\n      containers:"
    spec = rendered(MANIFEST.replace("containers:", pod))["Deployment", "tagger-cpu"]["spec"]["template"][
        "spec"
    ]
    assert (spec["runtimeClassName"], spec["nodeSelector"]) == ("gvisor", {"kubernetes.io/arch": "arm64"})


def test_flags_override_a_manifest():
    assert plan("-f -", MANIFEST)["placement"] == "CPU"
    assert plan("-f - --requests-per-second 500", MANIFEST)["placement"] == "GPU"


def test_each_workload_in_a_file_gets_a_plan():
    both = f"{MANIFEST}---\n{MANIFEST.replace('tagger', 'other')}"
    assert [each["name"] for each in plan("-f -", both)["items"]] == ["tagger", "other"]


def test_the_bill_adds_up():
    flags = "--parameters 8B --gpu L4 --tolerance Interactive --requests-per-second 1 --output-tokens 100"
    cost = plan(f"{flags} --storage-price 0.1 --network-price 0.5")["cost"]
    requests = 730 * 3600
    expected = {"compute": 0.7068 * 730, "storage": 16 * 0.1, "network": requests * 100 * 200 / 1e9 * 0.5}
    assert cost["monthly"] == pytest.approx(expected | {"total": sum(expected.values())}, abs=0.01)
    assert cost["perUnit"] == pytest.approx(sum(expected.values()) / (requests * 100 / 1e6), rel=1e-3)


def test_cpu_costs_less_just_below_the_break_even_and_more_just_above():
    rate = plan("-f -", MANIFEST)["gpuCheaperAboveRequestsPerSecond"]

    def compute(mode, share):
        pinned = f"{MANIFEST}  placement: {{mode: {mode}}}\n"
        return plan(f"-f - --requests-per-second {rate * share}", pinned)["cost"]["monthly"]["compute"]

    assert compute("CPU", 0.99) <= compute("GPU", 0.99)
    assert compute("CPU", 1.01) > compute("GPU", 1.01)


def test_the_text_marks_estimates_and_the_rule_of_thumb():
    text = " ".join(output("plan --parameters 13B --gpu L40S").split())
    assert "every figure is an estimate" in text
    assert "24.2 GiB of weights at FP16, and 6.1 GiB more by the 25% rule of thumb" in text


def test_a_model_that_cannot_fit_is_refused_with_what_would():
    message = error("plan --model-config - --gpu H100 --gpus 1", json.dumps(LLAMA_70B))
    assert "131.4 GiB of weights" in message
    assert "It would fit on 2 such GPUs, or at INT8." in message


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "give a manifest"),
        ("--parameters lots", "--parameters: must be a count"),
        ("--parameters 8B --p95 10", "--p95: must be a duration"),
        ("--parameters 8B --gpu RTX", "not one of T4"),
        ("--parameters 8B --gpus 0", "--gpus: must be at least 1"),
        ("--parameters 8B --requests-per-second nan", "--requests-per-second"),
        ("--parameters 8B --gpu-memory-utilization nan", "--gpu-memory-utilization"),
        ("--task VectorSearch", "needs vectors and dimensions"),
        ("--job IndexBuild --parameters 8B", "needs --vectors"),
        ("--job LoRA --parameters 1B --gpu T4", "no BF16"),
    ],
)
def test_a_bad_flag_is_named(flags, message):
    assert message in error(f"plan {flags}")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_init_writes_a_manifest_that_renders(runtime):
    manifest = output(f"init --model org/Tiny_1.0-135M --runtime {runtime.lower()}")
    server = rendered(manifest)["Deployment", "tiny-1-0-135m-gpu-default"]["spec"]["template"]["spec"]
    assert server["containers"][0]["image"].endswith(STARTERS[runtime].gpu_image.rpartition(":")[2])
    assert yaml.safe_load(manifest)["spec"]["model"]["parameters"] == "135M"
    assert manifest.count("\n  # ") >= 6


def test_init_splits_a_large_model_and_leaves_out_a_cpu_tier_that_is_too_slow():
    text = output("init chat --model big --model-config - --tolerance Interactive", json.dumps(LLAMA_70B))
    spec = yaml.safe_load(text)["spec"]
    assert "cpu" not in spec and spec["gpu"]["count"] > 1
    assert spec["gpu"]["args"][-2:] == ["--tensor-parallel-size", str(spec["gpu"]["count"])]


@pytest.mark.parametrize("name", ["Mixtral-8x7B", "Qwen1.5-MoE-A2.7B", "Llama-4-Scout-17B-16E", "bert-base"])
def test_init_takes_no_size_from_a_name_that_does_not_give_the_whole(name):
    assert "parameters" not in yaml.safe_load(output(f"init --model {name}"))["spec"]["model"]


def test_init_refuses_a_runtime_that_cannot_serve_the_task():
    assert "not TextGeneration" in error("init --model m --task TextGeneration --runtime TEI")


def test_help_loads_nothing_heavy():
    script = (
        "import sys, infershift.cli.main; print({'pydantic', 'kubernetes', 'yaml', 'cel'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def with_pools(manifest, **pools):
    header = "---\napiVersion: infershift.dev/v1alpha1\nkind: GPUPool\n"
    return manifest + "".join(
        f"{header}metadata: {{name: {name}}}\nspec: {spec}\n" for name, spec in pools.items()
    )


GPU_ONLY = MANIFEST.replace("0.5B", "13B") + "  placement: {mode: GPU}\n"
POOLS = {"small": "{gpuType: nvidia-l4}", "medium": "{gpuType: L40S}", "large": "{gpuType: H100}"}


def test_the_cheapest_pool_that_fits_is_taken_and_a_small_one_gets_no_deployment():
    manifest = with_pools(GPU_ONLY, **POOLS)
    assert plan("-f -", manifest)["pool"] == "medium"
    assert {name for kind, name in rendered(manifest) if kind == "Deployment" and "-gpu-" in name} == {
        "tagger-gpu-medium",
        "tagger-gpu-large",
    }


def test_a_pool_that_would_miss_the_limits_is_passed_over():
    assert plan("-f - --time-per-output-token 20ms", with_pools(GPU_ONLY, **POOLS))["pool"] == "large"


def test_a_pools_own_precision_decides_whether_the_model_fits_there():
    manifest = with_pools(
        GPU_ONLY.replace("gpu: {}", "gpu: {pools: [{name: slice}]}"), slice="{memory: 10Gi}"
    )
    assert "GPUPool slice: The model needs an estimated 30.3 GiB" in error("render -f -", manifest)
    quantized = manifest.replace("[{name: slice}]", "[{name: slice, model: {precision: INT4}}]")
    assert plan("-f -", quantized)["memory"]["weightsGiB"] == pytest.approx(6.4, abs=0.1)


def test_with_no_pool_only_what_no_known_gpu_holds_is_refused():
    assert rendered(GPU_ONLY.replace("13B", "70B"))
    assert "the largest known is assumed" in error("render -f -", GPU_ONLY.replace("13B", "405B"))


@pytest.mark.parametrize(("precision", "is_quantized"), [("FP16", False), ("INT4", True)])
def test_a_stated_precision_tells_the_policy_that_cpu_is_quantized(precision, is_quantized):
    workload = load_draft({"latency": {"p95": "1s"}, "model": {"parameters": "1B", "precision": precision}})
    assert policy_spec(workload).cpu_is_quantized is is_quantized
