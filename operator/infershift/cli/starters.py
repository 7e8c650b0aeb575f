"""How `init` starts each model server. Arguments are formatted with the fields of one tier."""

from dataclasses import dataclass, field

from infershift.sizing.model import Task

_TEXT: tuple[Task, ...] = ("TextGeneration",)
_TEXT_AND_ENCODERS: tuple[Task, ...] = ("TextGeneration", "Embedding", "Classification")
_GITHUB, _NVIDIA = "GitHub's container registry", "NVIDIA's NGC registry"


@dataclass(frozen=True)
class Starter:
    # None if no image is published for CPU.
    cpu_image: str | None
    gpu_image: str
    args: str = ""
    gpu_args: str = ""
    command: str = ""
    env: dict[str, str] = field(default_factory=dict)
    cpu_env: dict[str, str] = field(default_factory=dict)
    after_start: str = ""
    # Where the images are, if not on Docker Hub.
    registry: str = ""
    # Empty if it serves any.
    tasks: tuple[Task, ...] = ()
    gpu_concurrency: int = 32
    advice: str = ""


STARTERS = {
    "Generic": Starter(
        "example.com/{name}:1", "example.com/{name}:1-cuda", advice="Put in your own images and port."
    ),
    "vLLM": Starter(
        "vllm/vllm-openai-cpu:v0.31.0",
        "vllm/vllm-openai:v0.31.0",
        "--model {model} --max-model-len {context} --max-num-seqs {concurrency}",
        "--tensor-parallel-size {gpus}",
        cpu_env={"VLLM_CPU_KVCACHE_SPACE": "{cache_gib}"},
        tasks=_TEXT_AND_ENCODERS,
        advice="vLLM refuses a --max-model-len beyond the model's own.",
    ),
    "SGLang": Starter(
        None,
        "lmsysorg/sglang:latest",
        "--model-path {model} --host 0.0.0.0 --port {port} --enable-metrics --context-length {context}"
        " --max-running-requests {concurrency}",
        "--tp-size {gpus}",
        command="python3 -m sglang.launch_server",
        tasks=_TEXT,
    ),
    "TGI": Starter(
        "huggingface/text-generation-inference:3.3.5-intel-cpu",
        "huggingface/text-generation-inference:3.3.5",
        "--model-id {model} --max-total-tokens {context}",
        "--num-shard {gpus}",
        registry=_GITHUB,
        tasks=_TEXT,
    ),
    "TEI": Starter(
        "huggingface/text-embeddings-inference:cpu-1.9",
        "huggingface/text-embeddings-inference:1.9",
        "--model-id {model}",
        registry=_GITHUB,
        tasks=("Embedding", "Classification"),
        advice="The GPU tag is for an A100. Use turing-1.9 on T4, 86-1.9 on A10G, "
        "89-1.9 on L4, hopper-1.9 on H100.",
    ),
    # These two set aside a full context for every slot, so they get few.
    "LlamaCpp": Starter(
        "ggml-org/llama.cpp:server",
        "ggml-org/llama.cpp:server-cuda",
        "-hf {model} --parallel {concurrency} --ctx-size {all_contexts}",
        "--n-gpu-layers all",
        registry=_GITHUB,
        tasks=_TEXT,
        gpu_concurrency=4,
        advice="The model must be a GGUF repository.",
    ),
    "Ollama": Starter(
        "ollama/ollama:latest",
        "ollama/ollama:latest",
        env={"OLLAMA_CONTEXT_LENGTH": "{context}", "OLLAMA_NUM_PARALLEL": "{concurrency}"},
        after_start='until ollama pull "$0"; do sleep 2; done',
        tasks=("TextGeneration", "Embedding"),
        gpu_concurrency=4,
    ),
    "Triton": Starter(
        "nvidia/tritonserver:26.07-py3",
        "nvidia/tritonserver:26.07-py3",
        "--model-repository=/models",
        command="tritonserver",
        registry=_NVIDIA,
        advice="Mount your model repository at /models.",
    ),
}
