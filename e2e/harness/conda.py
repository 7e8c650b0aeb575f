"""Installs conda-forge packages with nothing but Python."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler
from rattler import exceptions

from e2e.harness import cache
from e2e.harness.processes import HarnessError

IMAGE_GLIBC = "2.34"


def image_platform() -> rattler.Subdir:
    """Containers run Linux on the host's processor, whatever the host's system."""
    is_arm = str(rattler.Subdir.current()).endswith(("arm64", "aarch64"))
    return rattler.Subdir("linux-aarch64" if is_arm else "linux-64")


def environment(name: str, specs: Sequence[str], image_prefix: str | None = None) -> Path:
    """Returns a folder with the packages: for this host, or to be copied to `image_prefix` in an image."""

    def fill(prefix: Path) -> None:
        # A thread of its own, because the caller's may already run an event loop.
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(asyncio.run, _install(specs, prefix, image_prefix)).result()
            except (exceptions.GatewayError, exceptions.SolverError, exceptions.InstallerError) as error:
                reason = " ".join(str(error).split())
                raise HarnessError(f"cannot install {', '.join(specs)} from conda-forge: {reason}") from None

    return cache.folder(f"tools/{name}-{cache.key(list(specs), image_prefix)}", fill)


async def _install(specs: Sequence[str], prefix: Path, image_prefix: str | None) -> None:
    downloads = cache.root() / "conda"
    platform = image_platform() if image_prefix else rattler.Subdir.current()
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        platforms=[platform, "noarch"],
        virtual_packages=_image_system() if image_prefix else rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=downloads / "packages",
        platform=platform,
        alternative_target_prefix=image_prefix,
        show_progress=False,
    )


def _image_system() -> list[rattler.GenericVirtualPackage]:
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in {"__unix": "0", "__linux": "5.14", "__glibc": IMAGE_GLIBC}.items()
    ]
