"""A load client that calls a model as users do, through the official openai package, and counts."""

import asyncio
import math
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Coroutine
from dataclasses import asdict, dataclass, field
from typing import Any

import openai
from aiohttp import web
from openai.types.chat import ChatCompletion, ChatCompletionChunk

CONTROL_PORT = 8089
DEFAULT_PROMPT = "Tell me a long story about a lighthouse."
LIFETIME_SECONDS = 30 * 60
REQUEST_TIMEOUT_SECONDS = 280
WINDOW_SECONDS = 15
MAX_ERRORS = 20


@dataclass(frozen=True)
class Ask:
    prompt: str
    max_tokens: int
    stream: bool


@dataclass(frozen=True)
class Failure:
    time: float  # Seconds since the epoch.
    cause: str


@dataclass
class Report:
    sent: int = 0
    succeeded: int = 0
    failed: int = 0
    in_flight: int = 0
    cut_streams: int = 0  # Streams that began and did not finish. They count as failed too.
    by_target: dict[str, int] = field(default_factory=dict)  # Successes, by X-Infershift-Target.
    by_pod: dict[str, int] = field(default_factory=dict)  # Successes, by X-Pod.
    errors: list[Failure] = field(default_factory=list)  # The first MAX_ERRORS.
    slowest_seconds: float = 0.0
    p95_seconds: float | None = None  # Of the successes that ended in the last WINDOW_SECONDS.
    last_answer: str = ""


class UnfinishedAnswerError(Exception):
    pass


class Caller:
    """Sends single requests and keeps the score."""

    def __init__(self, url: str) -> None:
        # A retry would hide the very failures that this client is here to count.
        client = openai.AsyncOpenAI(
            base_url=url, api_key="unused", max_retries=0, timeout=REQUEST_TIMEOUT_SECONDS
        )
        self._completions = client.chat.completions.with_streaming_response
        self._report = Report()
        self._recent: deque[tuple[float, float]] = deque()

    async def call(self, ask: Ask) -> bool:
        report = self._report
        report.sent += 1
        report.in_flight += 1
        started = time.monotonic()
        stream_began = False
        try:
            async with self._completions.create(
                model="model",
                messages=[{"role": "user", "content": ask.prompt}],
                max_tokens=ask.max_tokens,
                stream=ask.stream,
            ) as response:
                stream_began = ask.stream
                report.last_answer = await _read(await response.parse())
        except Exception as error:
            report.failed += 1
            report.cut_streams += stream_began
            if len(report.errors) < MAX_ERRORS:
                report.errors.append(Failure(time.time(), _describe(error)))
            return False
        finally:
            seconds = time.monotonic() - started
            report.in_flight -= 1
            report.slowest_seconds = max(report.slowest_seconds, seconds)
        report.succeeded += 1
        self._recent.append((time.monotonic(), seconds))
        for counts, header in ((report.by_target, "X-Infershift-Target"), (report.by_pod, "X-Pod")):
            if name := response.headers.get(header):
                counts[name] = counts.get(name, 0) + 1
        return True

    def report(self) -> Report:
        while self._recent and self._recent[0][0] < time.monotonic() - WINDOW_SECONDS:
            self._recent.popleft()
        latencies = sorted(seconds for _, seconds in self._recent)
        self._report.p95_seconds = latencies[math.ceil(0.95 * len(latencies)) - 1] if latencies else None
        return self._report


async def _read(answer: ChatCompletion | openai.AsyncStream[ChatCompletionChunk]) -> str:
    if isinstance(answer, ChatCompletion):
        return answer.choices[0].message.content or ""
    choices = [choice async for chunk in answer for choice in chunk.choices]
    if not any(choice.finish_reason for choice in choices):
        raise UnfinishedAnswerError(f"the stream ended after {len(choices)} chunks with no finish_reason")
    return "".join(choice.delta.content or "" for choice in choices)


def _describe(error: BaseException) -> str:
    # The openai package reports every network fault as "Connection error", and chains the real one.
    return " <- ".join(f"{type(e).__name__}: {str(e)[:300]}" for e in (error, error.__cause__) if e)


class Load:
    """Decides when requests are sent. A change of load never abandons a request."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._tasks: set[asyncio.Task[Any]] = set()
        self._pacer: asyncio.Task[Any] | None = None
        self._last_paced = -math.inf
        self._ask = Ask(DEFAULT_PROMPT, 10, stream=False)
        self._callers_wanted = 0
        self._callers = 0

    def set(self, rate: float, callers: int, ask: Ask) -> None:
        self._ask, self._callers_wanted = ask, callers
        if self._pacer:
            self._pacer.cancel()
        self._pacer = self._spawn(self._pace(1 / rate)) if rate > 0 else None
        while self._callers < callers:
            self._callers += 1
            self._spawn(self._call_in_turn())

    def burst(self, count: int, ask: Ask) -> None:
        for _ in range(count):
            self._spawn(self._caller.call(ask))

    async def _pace(self, interval: float) -> None:
        # Counting from the last request keeps the rate true however often the load is set.
        due = max(time.monotonic(), self._last_paced + interval)
        while True:
            await asyncio.sleep(due - time.monotonic())
            self._last_paced = due
            self.burst(1, self._ask)
            due += interval

    async def _call_in_turn(self) -> None:
        while self._callers <= self._callers_wanted:
            if not await self._caller.call(self._ask):
                await asyncio.sleep(0.1)  # Instant refusals would otherwise spin.
        self._callers -= 1

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def create_app(url: str) -> web.Application:
    caller = Caller(url)
    load = Load(caller)

    async def report(_: web.Request) -> web.Response:
        return web.json_response(asdict(caller.report()))

    async def set_load(request: web.Request) -> web.Response:
        body = await request.json()
        load.set(body["rate"], body["callers"], Ask(**body["ask"]))
        return web.json_response({})

    async def burst(request: web.Request) -> web.Response:
        body = await request.json()
        load.burst(body["count"], Ask(**body["ask"]))
        return web.json_response({})

    app = web.Application()
    app.add_routes([web.get("/report", report), web.post("/load", set_load), web.post("/burst", burst)])
    return app


def main() -> None:
    # The alarm ends a client whose test died without removing it.
    for number in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, lambda *_: os._exit(0))
    signal.alarm(LIFETIME_SECONDS)
    web.run_app(create_app(sys.argv[1]), port=CONTROL_PORT, handle_signals=False, access_log=None)


if __name__ == "__main__":
    main()
