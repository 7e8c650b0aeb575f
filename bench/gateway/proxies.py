"""The command line of each proxy. Peers are installed on first use."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from e2e.harness import cache
from e2e.harness.processes import Argument, HarnessError, free_ports, run

_VLLM_ROUTER = "vllm-router==0.2.0"
_HAPROXY_CONFIG = """
global
    nbthread 1
    maxconn 2000
defaults
    mode http
    timeout connect 2s
    timeout client 60s
    timeout server 60s
listen models
    bind 127.0.0.1:{port}
    server backend 127.0.0.1:{backend_port}
"""

# Takes the port to listen on, the backend's port, and a scratch folder.
Command = Callable[[int, int, Path], list[Argument]]


def _module(name: str) -> Command:
    return lambda port, backend_port, _: [sys.executable, "-m", name, str(port), str(backend_port)]


def _haproxy(port: int, backend_port: int, scratch: Path) -> list[Argument]:
    if not shutil.which("haproxy"):
        if os.geteuid() != 0 or not shutil.which("apt-get"):
            raise HarnessError("install haproxy, or leave it out: ARGS='--proxy infershift --proxy bare'")
        run("apt-get", "update", check=False)
        run("apt-get", "install", "--yes", "haproxy", env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})
    config = scratch / "haproxy.cfg"
    config.write_text(_HAPROXY_CONFIG.format(port=port, backend_port=backend_port))
    return ["haproxy", "-db", "-f", config]


def _vllm_router(port: int, backend_port: int, _: Path) -> list[Argument]:
    def install(folder: Path) -> None:
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin" / "pip", "install", _VLLM_ROUTER)

    flags = {
        "host": "127.0.0.1",
        "port": port,
        "worker-urls": f"http://127.0.0.1:{backend_port}",
        "policy": "round_robin",
        "log-level": "warning",
        "worker-startup-check-interval": 1,
        "prometheus-host": "127.0.0.1",
        "prometheus-port": free_ports(1)[0],
    }
    folder = cache.folder(f"tools/vllm-router-{cache.key(_VLLM_ROUTER)}", install)
    return [folder / "bin" / "vllm-router", *(f"--{flag}={value}" for flag, value in flags.items())]


PROXIES: dict[str, Command] = {
    "infershift": _module("bench.gateway.ours"),
    "bare": _module("bench.gateway.bare"),
    "haproxy": _haproxy,
    "vllm-router": _vllm_router,
}
