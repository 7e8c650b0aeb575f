"""Programs taken out of Debian's packages, with no root and no change to the system."""

import shutil
import tempfile
from pathlib import Path

from e2e.harness import cache
from e2e.harness.processes import CommandError, HarnessError, run


def path(program: str) -> Path:
    """For a program that is named after its package and needs only the C library, as Go programs do."""

    def fill(folder: Path) -> None:
        if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
            raise HarnessError(
                f"this test runs Debian's {program} package, and needs apt-get and dpkg-deb to fetch it:"
                " use Debian or Ubuntu, or a container of either"
            )
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            files = Path(scratch) / "files"
            run("dpkg-deb", "--extract", _download(program, Path(scratch)), files)
            (files / "usr" / "bin" / program).rename(folder / program)

    return cache.folder(f"tools/debian-{program}", fill) / program


def _download(package: str, scratch: Path) -> Path:
    # An index of its own, since only root may refresh the system's.
    (scratch / "lists" / "partial").mkdir(parents=True)
    apt = ("apt-get", "-o", f"Dir::State::Lists={scratch / 'lists'}", "-o", f"Dir::Cache={scratch}")
    # One unreachable source fails the update, yet the package may come from another.
    run(*apt, "update", check=False)
    try:
        run(*apt, "download", package, cwd=scratch)
    except CommandError as error:
        raise HarnessError(f"cannot download Debian's {package} package: {error.stderr.strip()}") from None
    return next(scratch.glob("*.deb"))
