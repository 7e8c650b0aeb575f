"""The images that tests run. Each function builds if it must, loads, and returns the reference."""

from pathlib import Path

from e2e.harness import debian_programs, llama_files, redis_files
from e2e.harness.builders import DOCKERFILES, Builder, Sources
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
    return _test_image(cluster, "testbed", sources)


def llama(cluster: Cluster) -> str:
    """Runs llama-server, and holds a model at LLAMA_MODEL."""
    sources = {"server": llama_files.server_folder(), llama_files.MODEL_FILE: llama_files.model_file()}
    return _test_image(cluster, "llama", sources)


def prometheus(cluster: Cluster) -> str:
    """Runs Debian's Prometheus, and holds the script that finds its pods."""
    sources = {"prometheus": debian_programs.path("prometheus"), **_named(DOCKERFILES, "pod_discovery.py")}
    return _test_image(cluster, "prometheus", sources)


def redis(cluster: Cluster) -> str:
    """Runs Debian's redis_exporter, and has redis-server and redis-cli on its path."""
    exporter = debian_programs.path("prometheus-redis-exporter")
    return _test_image(cluster, "redis", {"redis": redis_files.server_folder(), "exporter": exporter})


def alias(cluster: Cluster, reference: str, suffix: str) -> str:
    """Gives an image a second reference, for rolling out an image change."""
    # Keeping the hash in the tag keeps each reference tied to one content.
    new_reference = f"{reference}-{suffix}"
    cluster.builder.tag(reference, new_reference)
    return _loaded(cluster, new_reference)


def _named(folder: Path, *names: str) -> dict[str, Path]:
    return {name: folder / name for name in names}


def _test_image(cluster: Cluster, name: str, sources: Sources) -> str:
    dockerfile = DOCKERFILES / f"{name}.Dockerfile"
    return _loaded(cluster, cluster.builder.build(f"infershift-{name}", dockerfile, sources))


def _loaded(cluster: Cluster, reference: str) -> str:
    cluster.load(reference)
    return reference
