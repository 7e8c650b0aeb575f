"""The images that tests run. Each function builds if it must, loads, and returns the reference."""

from pathlib import Path

from e2e.harness import llama_files
from e2e.harness.builders import DOCKERFILES, Builder
from e2e.harness.cache import CHECKOUT
from e2e.harness.cluster import Cluster

LLAMA_MODEL = f"/models/{llama_files.MODEL_FILE}"


def build_operator(builder: Builder) -> str:
    """Builds the product's image without loading it anywhere."""
    sources = _named(CHECKOUT, ".dockerignore", "pyproject.toml", "README.md", "LICENSE", "operator")
    return builder.build("infershift", CHECKOUT / "Dockerfile", sources)


def operator(cluster: Cluster) -> str:
    return _loaded(cluster, build_operator(cluster.builder))


def testbed(cluster: Cluster) -> str:
    """Runs the stand-in server by default, and the load client as `python -m e2e.images.client`."""
    sources = _named(DOCKERFILES, "standin.py", "standin_engine.py", "standin_grpc.py", "client.py")
    dockerfile = DOCKERFILES / "testbed.Dockerfile"
    return _loaded(cluster, cluster.builder.build("infershift-testbed", dockerfile, sources))


def llama(cluster: Cluster) -> str:
    """Runs llama-server, and holds a model at LLAMA_MODEL."""
    sources = {"server": llama_files.server_folder(), llama_files.MODEL_FILE: llama_files.model_file()}
    dockerfile = DOCKERFILES / "llama.Dockerfile"
    return _loaded(cluster, cluster.builder.build("infershift-llama", dockerfile, sources))


def alias(cluster: Cluster, reference: str, suffix: str) -> str:
    """Gives an image a second reference, for rolling out an image change."""
    # Keeping the hash in the tag keeps each reference tied to one content.
    new_reference = f"{reference}-{suffix}"
    cluster.builder.tag(reference, new_reference)
    return _loaded(cluster, new_reference)


def _named(folder: Path, *names: str) -> dict[str, Path]:
    return {name: folder / name for name in names}


def _loaded(cluster: Cluster, reference: str) -> str:
    cluster.load(reference)
    return reference
