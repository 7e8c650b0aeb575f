"""Runs every case through every proxy. The proxy has one core; the load and the backend share another."""

import csv
import os
import re
import socket
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

import click

from bench.gateway.load import CASES, Case, send
from bench.gateway.proxies import PROXIES
from e2e.harness.cache import CHECKOUT
from e2e.harness.processes import Argument, HarnessError, background, free_ports, stopped_early, wait_until

_OUTPUT = CHECKOUT / "bench" / "out" / "gateway.csv"


@dataclass(frozen=True)
class Row:
    proxy: str
    case: str
    requests_per_s: float
    added_p50_ms: float
    rss_mb: float


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    @property
    def peak_rss_mb(self) -> float:
        kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]
        return int(kibibytes) * 1024 / 1e6


def _start(stack: ExitStack, argv: list[Argument], port: int, core: int, log: Path) -> Server:
    process = stack.enter_context(background("taskset", "--cpu-list", str(core), *argv, log=log))

    def listens() -> bool:
        if process.poll() is not None:
            raise stopped_early(log)
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listens, f"{log.stem} to listen")
    return Server(process.pid, port)


def _measure(name: str, servers: dict[str, Server], backend: Server, rounds: int, scratch: Path) -> list[Row]:
    """Proxies take turns, so that a disturbance falls on all of them."""
    case = CASES[name]
    rates, added = defaultdict[str, list[float]](list), defaultdict[str, list[float]](list)
    for _ in range(1 if case.manner == "paced" else rounds):
        _, direct_ms = _rate_and_p50(case, backend, scratch, rate_too=False)
        for proxy, server in servers.items():
            rate, p50_ms = _rate_and_p50(case, server, scratch)
            rates[proxy].append(rate)
            added[proxy].append(p50_ms - direct_ms)
    return [
        Row(
            proxy,
            name,
            round(median(rates[proxy])),
            round(median(added[proxy]), 3),
            round(server.peak_rss_mb, 1),
        )
        for proxy, server in servers.items()
    ]


def _rate_and_p50(case: Case, server: Server, scratch: Path, *, rate_too: bool = True) -> tuple[float, float]:
    if case.manner == "paced":
        reading = send(case, server.port, case.connections, 8, scratch)
        return reading.requests_per_s, reading.p50_ms
    # At full load the median would only show the queue, so the delay is taken from a lone caller.
    alone = send(case, server.port, 1, 1, scratch)
    loaded = send(case, server.port, case.connections, 2, scratch) if rate_too else alone
    return loaded.requests_per_s, alone.p50_ms


def _run(proxies: tuple[str, ...], cases: tuple[str, ...], rounds: int) -> list[Row]:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise HarnessError("this needs two cores: one for the proxy, and one for the load and the backend")
    os.sched_setaffinity(0, cores[:1])
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        backend_port, *ports = free_ports(1 + len(proxies))
        argv: list[Argument] = [sys.executable, "-m", "bench.gateway.backend", str(backend_port)]
        backend = _start(stack, argv, backend_port, cores[0], scratch / "backend.log")
        servers = {
            proxy: _start(
                stack, PROXIES[proxy](port, backend_port, scratch), port, cores[-1], scratch / f"{proxy}.log"
            )
            for proxy, port in zip(proxies, ports, strict=True)
        }
        rows = []
        click.echo(f"{'case':16}{'proxy':13}{'requests/s':>11}{'of bare':>9}{'added ms':>10}{'peak MB':>9}")
        for name in cases:
            measured = _measure(name, servers, backend, rounds, scratch)
            bare = next((row.requests_per_s for row in measured if row.proxy == "bare"), None)
            for row in measured:
                share = f"{row.requests_per_s / bare:.0%}" if bare else ""
                click.echo(
                    f"{name:16}{row.proxy:13}{row.requests_per_s:11}{share:>9}{row.added_p50_ms:10}{row.rss_mb:9}"
                )
            rows += measured
        return rows


@click.command(help=__doc__)
@click.option("--proxy", "proxies", type=click.Choice(list(PROXIES)), multiple=True, default=list(PROXIES))
@click.option("--case", "cases", type=click.Choice(list(CASES)), multiple=True, default=list(CASES))
@click.option("--rounds", type=click.IntRange(1), default=3, help="Each figure is the median of this many.")
def main(proxies: tuple[str, ...], cases: tuple[str, ...], rounds: int) -> None:
    try:
        rows = [asdict(row) for row in _run(proxies, cases, rounds)]
    except HarnessError as error:
        raise click.ClickException(str(error)) from None
    _OUTPUT.parent.mkdir(exist_ok=True)
    with _OUTPUT.open("w") as output:
        table = csv.DictWriter(output, list(rows[0]), lineterminator="\n")
        table.writeheader()
        table.writerows(rows)
    click.echo(f"Wrote {_OUTPUT.relative_to(CHECKOUT)}")


if __name__ == "__main__":
    main()
