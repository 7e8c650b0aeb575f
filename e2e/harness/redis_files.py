"""The real Redis for the redis image."""

import shutil
from pathlib import Path

from e2e.harness import cache, conda

_USED = ["bin/redis-server", "bin/redis-cli", "lib/libssl.so.3", "lib/libcrypto.so.3"]


def server_folder() -> Path:
    """Returns a folder with bin/redis-server and bin/redis-cli for Linux, and their libraries."""
    packages = conda.environment("redis", ["redis-server 7.4.*", "openssl 3.*"], image_prefix="/opt/redis")

    def fill(folder: Path) -> None:
        for name in _USED:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(packages / name, folder / name)

    return cache.folder(f"redis-{cache.key(packages.name, _USED)}", fill)
