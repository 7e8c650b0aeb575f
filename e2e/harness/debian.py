"""The system packages that a cluster without Docker needs and conda-forge lacks."""

import os
import shutil
import sys

from e2e.harness import cache
from e2e.harness.processes import HarnessError, run

CNI_PLUGINS = "/usr/lib/cni"

_PROGRAM_BY_PACKAGE = {
    "buildah": "buildah",
    "busybox-static": "busybox",
    "conntrack": "conntrack",
    "containerd": "containerd",
    "containernetworking-plugins": f"{CNI_PLUGINS}/ptp",
    "iproute2": "ip",
    "iptables": "iptables",
    "runc": "runc",
    "util-linux": "unshare",
}


def install_missing() -> None:
    with cache.lock("apt"):
        missing = [package for package, program in _PROGRAM_BY_PACKAGE.items() if not _has(package, program)]
        if not missing:
            return
        if os.geteuid() != 0 or not shutil.which("apt-get"):
            raise HarnessError(
                f"start a Docker engine, or install these Debian packages: {' '.join(missing)}"
            )
        print(f"Installing {' '.join(missing)}", file=sys.stderr)
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        # One unreachable source fails the update, yet the packages may come from another.
        run("apt-get", "update", env=env, check=False)
        run("apt-get", "install", "--yes", "--no-install-recommends", *missing, env=env)


def _has(package: str, program: str) -> bool:
    found = shutil.which(program)
    if found and package == "busybox-static":
        # The other busybox package needs libraries that the images lack.
        return "=>" not in run("ldd", found, check=False)
    return found is not None
