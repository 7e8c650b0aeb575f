"""Two ways to turn a Dockerfile into an image."""

import hashlib
import shutil
import ssl
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path

from e2e.harness import base_image, cache, debian
from e2e.harness.processes import Argument, run, succeeds

DOCKERFILES = cache.CHECKOUT / "e2e" / "images"

# Where each file or folder goes in the build context, and where it comes from.
Sources = Mapping[str, Path]


class Builder(ABC):
    def build(self, name: str, dockerfile: Path, sources: Sources) -> str:
        """Returns a reference whose tag is a hash of the inputs, and builds only if it is new."""
        return self._build_once(name, {"Dockerfile": dockerfile, **sources}, self._base())

    def _build_once(self, name: str, sources: Sources, base: str | None) -> str:
        reference = f"localhost/{name}:{_fingerprint(sources, base)}"
        with cache.lock(f"image-{name}"):
            if not self._has(reference):
                print(f"Building {reference}", file=sys.stderr)
                with tempfile.TemporaryDirectory(dir=cache.root()) as context:
                    _copy(sources, Path(context))
                    base_argument = [f"--build-arg=BASE={base}"] if base else []
                    self._build("--tag", reference, *base_argument, context)
        return reference

    @abstractmethod
    def tag(self, reference: str, new_reference: str) -> None: ...

    @abstractmethod
    def _base(self) -> str | None:
        """The image that replaces the Dockerfile's default base, if any does."""

    @abstractmethod
    def _has(self, reference: str) -> bool: ...

    @abstractmethod
    def _build(self, *args: Argument) -> None: ...


class Docker(Builder):
    def tag(self, reference: str, new_reference: str) -> None:
        run("docker", "tag", reference, new_reference)

    def _base(self) -> None:
        return None

    def _has(self, reference: str) -> bool:
        return succeeds("docker", "image", "inspect", reference)

    def _build(self, *args: Argument) -> None:
        run("docker", "build", *args)


class Buildah(Builder):
    """Needs neither a daemon nor an image registry, and keeps its images in the cache."""

    def tag(self, reference: str, new_reference: str) -> None:
        run(*self._command("tag", reference, new_reference))

    def export(self, reference: str, layout: Path) -> None:
        """Adds the image to an OCI layout."""
        run(*self._command("push", reference, f"oci:{layout}:{reference}"))

    def pause_image(self) -> str:
        sources = {"Dockerfile": DOCKERFILES / "pause.Dockerfile", "busybox": base_image.busybox()}
        return self._build_once("infershift-pause", sources, base=None)

    def _base(self) -> str:
        debian.install_missing()
        sources = {"Dockerfile": DOCKERFILES / "base.Dockerfile", "root": base_image.root_folder()}
        return self._build_once("infershift-base", sources, base=None)

    def _has(self, reference: str) -> bool:
        return succeeds(*self._command("inspect", "--type=image", reference))

    def _build(self, *args: Argument) -> None:
        # pip must trust what the host trusts, as behind a proxy. A mount leaves no trace in the image.
        host_bundle = ssl.get_default_verify_paths().cafile
        trust = [f"--volume={host_bundle}:{base_image.CA_BUNDLE}:ro"] if host_bundle else []
        run(*self._command("build", "--layers", "--isolation=chroot", "--pull-never", *trust, *args))

    def _command(self, *args: Argument) -> list[Argument]:
        store = cache.root() / "buildah"
        # In a mount namespace of its own, an interrupted build leaves no mount behind.
        return [
            "unshare",
            "--mount",
            "buildah",
            "--root",
            store / "images",
            "--runroot",
            store / "run",
            *args,
        ]


def _fingerprint(sources: Sources, base: str | None) -> str:
    digest = hashlib.sha256(repr(base).encode())
    for name, source in sorted(sources.items()):
        for part in _identity(source):
            digest.update(hashlib.sha256(name.encode() + b"\0" + part).digest())
    return digest.hexdigest()[:12]


def _identity(source: Path) -> Iterator[bytes]:
    if source.is_relative_to(cache.root()):
        # Cached folders are large, never change, and are named after their inputs.
        yield bytes(source.relative_to(cache.root()))
        return
    for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
        if file.is_file() and "__pycache__" not in file.parts:
            yield bytes(file.relative_to(source)) + b"\0" + file.read_bytes()


def _copy(sources: Sources, context: Path) -> None:
    for name, source in sources.items():
        if source.is_dir():
            shutil.copytree(
                source, context / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy2(source, context / name)
