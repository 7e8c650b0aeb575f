"""Waits for requests that reach the server with no gateway in between.

Only the server can close a caller's connection. So this waits until none is open, or for a moment at which
the server's own gauges show no work.
"""

import socket
import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

_POLL_SECONDS = 0.05
# Callers who still send new requests after this long will not stop by themselves.
_FUTILE_SECONDS = 60.0
_ESTABLISHED = "01"
_MAX_BYTES = 4 * 2**20


class ModelServer(NamedTuple):
    port: int
    longest_drain: float = 600.0
    # For how long it goes on with its requests after SIGTERM.
    finishing_seconds: float = 0.0
    metrics_port: int = 0
    # Gauges that add up to its requests in progress, and a counter of those that it has finished.
    gauges: Sequence[str] = ()
    finished: str = ""


def wait_for_callers(server: ModelServer, host: str, gateways: Collection[str], *, held: bool) -> None:
    """`held` says that a gateway was sending it requests."""
    began = time.monotonic()
    due: float | None = None
    while _has_callers(server.port, gateways):
        waited, load = time.monotonic() - began, _load(server, host)
        if waited + server.finishing_seconds >= server.longest_drain:
            return
        if load is None and (held or (server.finishing_seconds and waited >= _FUTILE_SECONDS)):
            return
        if load is not None:
            in_progress, finished = load
            due = finished + in_progress if due is None else due
            if not in_progress or (waited >= _FUTILE_SECONDS and finished > due):
                return
        time.sleep(_POLL_SECONDS)


def _has_callers(port: int, gateways: Collection[str]) -> bool:
    ignored = {
        _tail(socket.inet_pton(socket.AF_INET6 if ":" in each else socket.AF_INET, each)) for each in gateways
    }
    for table in ("/proc/net/tcp", "/proc/net/tcp6")[: 1 + socket.has_dualstack_ipv6()]:
        with open(table) as lines:  # noqa: PTH123 - pathlib would cost every replica memory
            for _, local, remote, state, *_ in map(str.split, lines):
                if (
                    state == _ESTABLISHED
                    and local.endswith(f":{port:04X}")
                    and _address(remote) not in ignored
                ):
                    return True
    return False


def _address(entry: str) -> bytes:
    """The kernel prints it in 32-bit words, each in the machine's byte order."""
    digits = entry.partition(":")[0]
    words = (socket.ntohl(int(digits[at : at + 8], 16)) for at in range(0, len(digits), 8))
    return _tail(b"".join(word.to_bytes(4) for word in words))


def _tail(address: bytes) -> bytes:
    return address.removeprefix(bytes(10) + b"\xff\xff")


def _load(server: ModelServer, host: str) -> tuple[float, float] | None:
    """Requests in progress, and finished. None if the server does not say."""
    if not server.gauges:
        return None
    sums: dict[str, float] = {}
    try:
        with socket.create_connection((host, server.metrics_port), 5) as connection:
            # An answer to HTTP/1.0 is not chunked.
            connection.sendall(b"GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n")
            text = connection.makefile("rb").read(_MAX_BYTES).decode(errors="replace")
        for line in text.splitlines():
            name = line.partition("{")[0].partition(" ")[0]
            if name and name in (*server.gauges, server.finished):
                sums[name] = sums.get(name, 0.0) + float(line[len(name) :].rpartition("}")[2].split()[0])
        return sum(sums[gauge] for gauge in server.gauges), sums.get(server.finished, 0.0)
    except (OSError, ValueError, LookupError):
        return None
