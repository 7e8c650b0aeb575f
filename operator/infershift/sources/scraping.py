"""Reads /metrics from a workload's pods. Its author controls them, so time and size are capped."""

import asyncio
import re
import time
from collections.abc import Mapping
from functools import lru_cache

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from yarl import URL

from infershift.metering.rows import Fault, Row, Scrape
from infershift.runtimes.profile import MetricSet

MAX_BYTES = 4 * 2**20
_MAX_ROWS = 2000
_MAX_PARSED_BYTES = 2**18
_ANY_SERIES = re.compile(rb"\n[^#\s]")
# Parsing blocks every workload's loop, so one that is slow to parse is scraped less often.
_MOST_OF_THE_LOOP = 0.1
# llama-server answers only between two steps of its work.
_TIMEOUT = aiohttp.ClientTimeout(total=10)
_PERIOD_SECONDS = 0.9
# A pass waits no longer. A slower answer is taken by the next.
_WAIT_SECONDS = 0.5
# Prometheus's own, which lets a server that has several formats choose the text one.
_HEADERS = {"Accept": "text/plain;version=0.0.4", "Accept-Encoding": "identity", "Connection": "close"}


class PodScraper:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._latest: dict[str, Scrape | Fault] = {}
        self._parsing: dict[str, float] = {}
        self._tasks: dict[str, tuple[float, asyncio.Task[Scrape | Fault]]] = {}

    async def scrape(self, origins: Mapping[str, str], metrics: MetricSet) -> dict[str, Scrape | Fault]:
        """The latest answer of each pod that has given one."""
        now = time.monotonic()
        self._collect()
        self._tasks = {pod: entry for pod, entry in self._tasks.items() if pod in origins}
        self._parsing = {pod: seconds for pod, seconds in self._parsing.items() if pod in origins}
        period = max(_PERIOD_SECONDS, sum(self._parsing.values()) / _MOST_OF_THE_LOOP)
        started = []
        for pod, origin in origins.items():
            began, task = self._tasks.get(pod, (0.0, None))
            if task is None or (task.done() and now - began >= period):
                started.append(asyncio.create_task(self._read(pod, origin, metrics)))
                self._tasks[pod] = now, started[-1]
        if started:
            await asyncio.wait(started, timeout=_WAIT_SECONDS)
        self._collect()
        self._latest = {pod: answer for pod, answer in self._latest.items() if pod in origins}
        return self._latest

    def _collect(self) -> None:
        self._latest |= {pod: task.result() for pod, (_, task) in self._tasks.items() if task.done()}

    async def _read(self, pod: str, origin: str, metrics: MetricSet) -> Scrape | Fault:
        subject = f"/metrics on port {URL(origin).port} of pod {pod}"
        try:
            async with self._session.get(
                f"{origin}/metrics", headers=_HEADERS, timeout=_TIMEOUT, allow_redirects=False
            ) as response:
                if response.status != 200:
                    return Fault("ScrapeFailed", f"{subject} answered with HTTP {response.status}.")
                body = bytearray(b"\n")
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_BYTES:
                        return Fault("ScrapeTooLarge", f"{subject} is over {MAX_BYTES // 2**20} MiB.")
        except TimeoutError:
            return Fault("ScrapeTimedOut", f"{subject} gave no whole answer in {_TIMEOUT.total:g}s.")
        except aiohttp.ClientError as error:
            return Fault(
                "ScrapeFailed",
                f"{subject} cannot be read ({type(error).__name__}). "
                "Check spec.signals.port and NetworkPolicies.",
            )
        began = time.thread_time()
        rows = parse(body, metrics, subject)
        self._parsing[pod] = time.thread_time() - began
        return rows if isinstance(rows, Fault) else Scrape(time.time(), rows)


def parse(body: bytes | bytearray, metrics: MetricSet, subject: str) -> list[Row] | Fault:
    """`body` begins with a newline. The parser is slow, so it gets only the lines that matter."""
    lines = _wanted(metrics.names).findall(body)
    if len(lines) > _MAX_ROWS or sum(map(len, lines)) > _MAX_PARSED_BYTES:
        return Fault("ScrapeTooLarge", f"{subject} has too many series, or too long ones, to read.")
    # Some other server's metrics must not pass for those of one that has had no request.
    family = metrics.anchors[0].partition("_")[0] + "_"
    if metrics.starts_empty and _ANY_SERIES.search(body) and f"\n{family}".encode() not in body:
        return Fault("MetricsMissing", f"{subject} has no metric that begins with {family}.")
    try:
        families = text_string_to_metric_families(b"\n".join(lines).decode())
        return [Row(row.name, row.labels, float(row.value)) for family in families for row in family.samples]
    except (ValueError, IndexError, OverflowError):
        # The answer's own text stays out of the status.
        return Fault("MetricsInvalid", f"{subject} is not in the Prometheus text format.")


@lru_cache(maxsize=256)
def _wanted(names: frozenset[str]) -> re.Pattern[bytes]:
    return re.compile(rf"\n((?:{'|'.join(map(re.escape, sorted(names)))})[ \t{{][^\r\n]*)".encode())
