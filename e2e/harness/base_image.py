"""The files of a small Python base image, for machines that cannot pull one."""

import shutil
from pathlib import Path

from e2e.harness import cache, conda
from e2e.harness.processes import run

PREFIX = "/usr/local"
CA_BUNDLE = f"{PREFIX}/ssl/cacert.pem"

_UNUSED = shutil.ignore_patterns("conda-meta", "*.a", "man", "terminfo", "idlelib", "tcl8*", "tk8*")


def busybox() -> Path:
    return Path(shutil.which("busybox") or "busybox")


def root_folder() -> Path:
    # Wheels such as grpcio expect the system to have the C++ library.
    python = conda.environment("python", ["python 3.13.*", "pip", "libstdcxx"], image_prefix=PREFIX)
    glibc = conda.environment("glibc", [f"sysroot_{conda.image_platform()} =={conda.IMAGE_GLIBC}"], "/")

    def fill(folder: Path) -> None:
        root = folder / "root"
        shutil.copytree(python, root / PREFIX.lstrip("/"), symlinks=True, ignore=_UNUSED)
        (root / "lib64").mkdir()
        for library in glibc.glob("*/sysroot/lib64/*.so.*"):
            shutil.copy(library, root / "lib64")
        (root / "lib").symlink_to("lib64")
        _add_shell(root)
        (root / "tmp").mkdir()
        (root / "tmp").chmod(0o1777)
        (root / "etc").mkdir()
        (root / "etc" / "passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        (root / "etc" / "group").write_text("root:x:0:\n")

    return (
        cache.folder(f"base-{cache.key(python.name, glibc.name, Path(__file__).read_text())}", fill) / "root"
    )


def _add_shell(root: Path) -> None:
    (root / "bin").mkdir()
    (root / "usr" / "bin").symlink_to("../bin")
    shutil.copy(busybox(), root / "bin")
    for program in set(run(busybox(), "--list").split()) - {"busybox"}:
        (root / "bin" / program).symlink_to("busybox")
