"""Polls Prometheus for every workload at once: a query for each runtime in use, and one for all queues."""

import asyncio
import logging
import time
from collections import defaultdict
from dataclasses import dataclass, field

from infershift.metering.rows import Fault, Row, Scrape
from infershift.policy import words
from infershift.sources.promql import (
    EXCESSIVE,
    MAX_SERIES,
    ROLE_LABEL,
    SCRAPED_AT,
    TARGET_LABELS,
    PodInterest,
    pod_query,
    queue_query,
)
from infershift.sources.querying import PrometheusClient, Vector
from infershift.sources.settings import PrometheusSettings

logger = logging.getLogger(__name__)

# A workload that has not asked for this long is gone.
_LEASE_SECONDS = 60.0
_QUEUES = "queues"


@dataclass
class _Batch:
    # What was asked about, and when it was last wanted.
    wanted: dict[PodInterest | str, float] = field(default_factory=dict)
    asked: frozenset[PodInterest | str] = frozenset()
    fault: Fault | None = None
    # By namespace, then pod. Queues are under their name, then role.
    scrapes: dict[str, dict[str, Scrape]] = field(default_factory=dict)
    # Prometheus's clock, less ours.
    clock_offset: float = 0.0
    task: asyncio.Task[None] | None = None


class Prometheus:
    def __init__(self, settings: PrometheusSettings) -> None:
        self.settings = settings
        self._batches: defaultdict[str, _Batch] = defaultdict(_Batch)

    def pods(self, kind: str, interest: PodInterest) -> dict[str, Scrape | Fault] | Fault | None:
        """By pod. None until the first answer. Workloads of one `kind` share a query."""
        return self._look_up(kind, interest, interest.namespace, "Pod {}'s")

    def queue(self, name: str) -> dict[str, Scrape | Fault] | Fault | None:
        """By role, each with one row."""
        return self._look_up(_QUEUES, name, name, "The queue's {}")

    def _look_up(
        self, kind: str, wanted: PodInterest | str, key: str, subject: str
    ) -> dict[str, Scrape | Fault] | Fault | None:
        batch, now = self._batches[kind], time.monotonic()
        batch.wanted[wanted] = now
        if batch.task is None or batch.task.done():
            batch.task = asyncio.create_task(self._poll(batch))
        if batch.fault or wanted not in batch.asked:
            return batch.fault
        found: dict[str, Scrape | Fault] = {}
        for name, scrape in batch.scrapes.get(key, {}).items():
            if scrape.rows and scrape.rows[0].name == EXCESSIVE:
                found[name] = Fault(
                    "ScrapeTooLarge", f"Pod {name} has too many series to read: over {MAX_SERIES}."
                )
                continue
            age = now + batch.clock_offset - scrape.at
            message = (
                f"{subject.format(name)} latest sample in Prometheus is {words.duration(max(age, 0))} old."
            )
            found[name] = (
                scrape if age <= self.settings.max_sample_age_seconds else Fault("MetricsStale", message)
            )
        return found

    async def _poll(self, batch: _Batch) -> None:
        client = PrometheusClient(self.settings)
        while True:
            began = time.monotonic()
            batch.wanted = {key: at for key, at in batch.wanted.items() if began - at < _LEASE_SECONDS}
            if not batch.wanted:
                batch.asked, batch.scrapes, batch.fault = frozenset(), {}, None
                return
            asked = frozenset(batch.wanted)
            answer = await asyncio.to_thread(self._fetch, client, asked)
            if isinstance(answer, Fault):
                if answer != batch.fault:
                    logger.warning(answer.message)
                batch.fault = answer
            else:
                batch.scrapes, evaluated_at = answer
                batch.asked, batch.fault, batch.clock_offset = asked, None, evaluated_at - began
            await asyncio.sleep(max(0.1, began + self.settings.poll_seconds - time.monotonic()))

    def _fetch(
        self, client: PrometheusClient, asked: frozenset[PodInterest | str]
    ) -> tuple[dict[str, dict[str, Scrape]], float] | Fault:
        queues = {name: self.settings.queues[name] for name in asked if isinstance(name, str)}
        interests = (each for each in asked if isinstance(each, PodInterest))
        vector = client.query(queue_query(queues) if queues else pod_query(interests, self.settings))
        if isinstance(vector, Fault):
            return vector
        return _by_queue(vector) if queues else _by_pod(vector, self.settings), vector.evaluated_at


def _by_pod(vector: Vector, settings: PrometheusSettings) -> dict[str, dict[str, Scrape]]:
    identity = (settings.namespace_label, settings.pod_label, *TARGET_LABELS)
    rows: defaultdict[tuple[str, ...], list[Row]] = defaultdict(list)
    times: dict[tuple[str, ...], float] = {}
    for labels, value in vector.series:
        target = tuple(labels.pop(label, "") for label in identity)
        if labels.get(ROLE_LABEL) == SCRAPED_AT:
            times[target] = value
        elif labels.get(ROLE_LABEL) == EXCESSIVE:
            rows[target] = [Row(EXCESSIVE, {}, value)]
        else:
            rows[target].append(Row(labels.pop("__name__", ""), labels, value))
    scrapes: defaultdict[str, dict[str, Scrape]] = defaultdict(dict)
    # Of a pod's several targets, always the same one: the first by name that has any rows.
    for target in sorted(times, key=lambda target: (target not in rows, target)):
        scrapes[target[0]].setdefault(target[1], Scrape(times[target], rows.get(target, [])))
    return dict(scrapes)


def _by_queue(vector: Vector) -> dict[str, dict[str, Scrape]]:
    values = {labels.get(ROLE_LABEL, ""): value for labels, value in vector.series}
    scrapes: defaultdict[str, dict[str, Scrape]] = defaultdict(dict)
    for key, value in values.items():
        if (at := values.get(f"{key}/{SCRAPED_AT}")) is not None:
            queue, _, role = key.rpartition("/")
            scrapes[queue][role] = Scrape(at, [Row(role, {}, value)])
    return dict(scrapes)
