"""The stand-in's slots and speed, and its metrics under vLLM's names and default bucket edges."""

import asyncio
import time
from collections.abc import AsyncGenerator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

DEFAULT_MAX_TOKENS = 10

_LABELS = {"model_name": "standin", "engine": "0"}
_REQUEST_EDGES = "0.3 0.5 0.8 1 1.5 2 2.5 5 10 15 20 30 40 50 60 120 240 480 960 1920 7680"
_FIRST_TOKEN_EDGES = ".001 .005 .01 .02 .04 .06 .08 .1 .25 .5 .75 1 2.5 5 7.5 10 20 40 80 160 640 2560"
_TOKEN_EDGES = ".01 .025 .05 .075 .1 .15 .2 .3 .4 .5 .75 1 2.5 5 7.5 10 20 40 80"


class GenerationError(Exception):
    pass


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.waiting = self._gauge("num_requests_waiting", "Requests that wait for a slot.")
        self.running = self._gauge("num_requests_running", "Requests that hold a slot.")
        self.latency = self._histogram("e2e_request_latency_seconds", _REQUEST_EDGES)
        self.queue_time = self._histogram("request_queue_time_seconds", _REQUEST_EDGES)
        self.first_token = self._histogram("time_to_first_token_seconds", _FIRST_TOKEN_EDGES)
        self.per_token = self._histogram("request_time_per_output_token_seconds", _TOKEN_EDGES)
        finished = Counter(
            "vllm:request_success",
            "Requests that ended, errors included.",
            [*_LABELS, "finished_reason"],
            registry=self.registry,
        )
        self.finished = {
            reason: finished.labels(**_LABELS, finished_reason=reason)
            for reason in ("stop", "length", "abort", "error")
        }

    def _gauge(self, name: str, description: str) -> Gauge:
        return Gauge(f"vllm:{name}", description, list(_LABELS), registry=self.registry).labels(**_LABELS)

    def _histogram(self, name: str, edges: str) -> Histogram:
        family = Histogram(
            f"vllm:{name}", "In seconds.", list(_LABELS), registry=self.registry, buckets=edges.split()
        )
        return family.labels(**_LABELS)


class Engine:
    def __init__(self, slots: int, first_token_seconds: float, token_seconds: float) -> None:
        self.metrics = Metrics()
        self._slots = asyncio.Semaphore(slots)
        self._first_token_seconds = first_token_seconds
        self._token_seconds = token_seconds

    async def generate(self, count: int, fail: bool = False) -> AsyncGenerator[str, None]:
        """As in vLLM, a request whose caller leaves records neither a latency nor a finish reason."""
        metrics = self.metrics
        arrived = time.monotonic()
        with metrics.waiting.track_inprogress():
            await self._slots.acquire()
        try:
            with metrics.running.track_inprogress():
                began = time.monotonic()
                await asyncio.sleep(self._first_token_seconds)
                first = time.monotonic()
                if fail:
                    self._record("error", arrived, began)
                    raise GenerationError("the request asked to fail")
                metrics.first_token.observe(first - arrived)
                # Deadlines, so that a busy host's late wake-ups do not add up over an answer.
                first_due = began + self._first_token_seconds
                for index in range(count):
                    await asyncio.sleep(first_due + index * self._token_seconds - time.monotonic())
                    yield f"token{index} "
                metrics.per_token.observe((time.monotonic() - first) / (count - 1) if count > 1 else 0)
                self._record("length", arrived, began)
        finally:
            self._slots.release()

    def _record(self, reason: str, arrived: float, began: float) -> None:
        self.metrics.queue_time.observe(began - arrived)
        self.metrics.latency.observe(time.monotonic() - arrived)
        self.metrics.finished[reason].inc()
