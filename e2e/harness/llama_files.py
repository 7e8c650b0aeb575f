"""The real model server and the model for the llama image."""

import fnmatch
import os
import shutil
import tempfile
from pathlib import Path

import huggingface_hub

from e2e.harness import cache, conda, tools
from e2e.harness.processes import HarnessError, background, free_ports, run, wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL_FILE = "smollm2-135m-instruct.gguf"

# conda-forge brings 900 MB of libraries. Of MKL, the single-threaded kernel for any processor is enough.
_UNUSED_LIBRARIES = ["libmkl_*", "libicu*", "libSPIRV*", "libglslang*", "libshaderc*", "libomptarget*"]
_USED_MKL = [f"libmkl_{part}.so*" for part in ("rt", "core", "def", "intel_lp64", "sequential")]


def server_folder() -> Path:
    """Returns a folder with bin/llama-server for Linux, and its libraries."""
    packages = conda.environment("llama-server", [tools.LLAMA_CPP], image_prefix="/opt/llama")

    def fill(folder: Path) -> None:
        libraries = [file for file in packages.glob("lib/*.so*") if _is_used(file.name)]
        for file in [packages / "bin" / "llama-server", *libraries]:
            target = folder / file.relative_to(packages)
            target.parent.mkdir(exist_ok=True)
            shutil.copy(file, target, follow_symlinks=False)

    return cache.folder(f"llama-server-{cache.key(packages.name, _UNUSED_LIBRARIES, _USED_MKL)}", fill)


def model_file() -> Path:
    """Returns the model as a GGUF file with 8-bit weights."""

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            gguf = _convert(_download(Path(scratch) / "download"), Path(scratch))
            run(tools.path("llama-quantize"), gguf, folder / MODEL_FILE, "Q8_0")

    return cache.folder(f"model-{cache.key(MODEL)}", fill) / MODEL_FILE


def _is_used(library: str) -> bool:
    def matches(patterns: list[str]) -> bool:
        return any(fnmatch.fnmatch(library, pattern) for pattern in patterns)

    return matches(_USED_MKL) or not matches(_UNUSED_LIBRARIES)


def _download(folder: Path) -> Path:
    files = ["model.safetensors", "config.json", "tokenizer*.json", "special_tokens_map.json"]
    try:
        huggingface_hub.snapshot_download(MODEL, local_dir=folder, allow_patterns=files)
    except OSError as error:
        raise HarnessError(f"cannot download {MODEL}: {' '.join(str(error).split())}") from None
    return folder


def _convert(safetensors: Path, scratch: Path) -> Path:
    """Converts with Ollama, since llama.cpp's own converter needs PyTorch."""
    ollama = tools.path("ollama")
    env = {
        **os.environ,
        "HOME": str(scratch),
        "OLLAMA_HOST": f"127.0.0.1:{free_ports(1)[0]}",
        "OLLAMA_MODELS": str(scratch / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    (safetensors / "Modelfile").write_text("FROM .\n")
    with background(ollama, "serve", log=scratch / "ollama.log", env=env):
        wait_until(lambda: run(ollama, "list", env=env), "the model converter to start")
        run(ollama, "create", "model", env=env, cwd=safetensors)
    blobs = (scratch / "models" / "blobs").iterdir()
    return next(blob for blob in blobs if _is_gguf(blob))


def _is_gguf(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(4) == b"GGUF"
