"""Puts an image into each node's containerd."""

import json
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from e2e.harness.processes import Argument, run

SOCKET = "containerd.sock"


def import_image(layout: Path, reference: str, node_folders: list[Path]) -> None:
    """Sends only the layers that the nodes lack, which makes a small change quick to load."""
    images = json.loads((layout / "index.json").read_text())["manifests"]
    image = next(
        i for i in images if i.get("annotations", {}).get("org.opencontainers.image.ref.name") == reference
    )
    manifest = json.loads((layout / _blob(image["digest"])).read_text())
    needed = {part["digest"] for part in (image, manifest["config"], *manifest["layers"])}
    present = set.intersection(
        *(set(_ctr(node, "content", "list", "--quiet").split()) for node in node_folders)
    )

    with tempfile.TemporaryDirectory(dir=layout.parent) as scratch:
        index, archive = Path(scratch) / "index.json", Path(scratch) / "image.tar"
        named = {**image, "annotations": {"io.containerd.image.name": reference}}
        index.write_text(json.dumps({"schemaVersion": 2, "manifests": [named]}))
        with tarfile.open(archive, "w") as tar:
            tar.add(index, index.name)
            for name in ["oci-layout", *map(_blob, needed - present)]:
                tar.add(layout / name, name)
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda node: _ctr(node, "images", "import", archive), node_folders))


def _blob(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"


def _ctr(node_folder: Path, *args: Argument) -> str:
    return run("ctr", "--address", node_folder / SOCKET, "--namespace=k8s.io", *args)
