"""The folder that keeps downloads and builds between runs."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

CHECKOUT = Path(__file__).resolve().parents[2]


def root() -> Path:
    return Path(os.environ.get("INFERSHIFT_CACHE") or CHECKOUT / ".cache").resolve()


def key(*inputs: object) -> str:
    """A short hash for a folder's name, so that changed inputs get a new folder."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:8]


def lock(name: str) -> FileLock:
    return FileLock(root() / "locks" / name)


def folder(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns the named folder, which the first of any concurrent callers fills."""
    target = root() / name
    # A marker, since conda programs record their path and so cannot be renamed into place.
    complete = target / ".complete"
    if not complete.exists():
        with lock(name):
            if not complete.exists():
                print(f"Preparing {target}", file=sys.stderr)
                shutil.rmtree(target, ignore_errors=True)
                target.mkdir(parents=True)
                fill(target)
                complete.touch()
    return target
