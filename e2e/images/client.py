"""A load client that calls a model as users do, through the official openai package or gRPC, and counts."""

import argparse
import asyncio
import json
import math
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Coroutine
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
    fail: bool = False  # Makes the stand-in answer with a server error.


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
    last_pod: str = ""  # Where the latest success came from.


class UnfinishedAnswerError(Exception):
    pass


@dataclass(frozen=True)
class Answer:
    text: str
    pod: str
    target: str = ""


class ChatApi:
    def __init__(self, url: str, keep_alive: bool) -> None:
        client = openai.AsyncOpenAI(
            base_url=url,
            api_key="unused",
            # A retry would hide the very failures that this client is here to count.
            max_retries=0,
            timeout=REQUEST_TIMEOUT_SECONDS,
            default_headers={} if keep_alive else {"Connection": "close"},
        )
        self._completions = client.chat.completions.with_streaming_response

    async def send(self, ask: Ask, on_headers: Callable[[], None]) -> Answer:
        async with self._completions.create(
            model="model",
            messages=[{"role": "user", "content": ask.prompt}],
            max_tokens=ask.max_tokens,
            stream=ask.stream,
            extra_body={"fail": True} if ask.fail else None,
        ) as response:
            on_headers()
            text = await _read(await response.parse())
        return Answer(
            text, response.headers.get("X-Pod", ""), response.headers.get("X-Infershift-Target", "")
        )


class GrpcApi:
    """Unary calls to the stand-in, over one channel that lasts as long as the client."""

    def __init__(self, address: str) -> None:
        import grpc  # Most clients do without its time and memory.

        from e2e.images.standin_grpc import METHOD

        self._channel = grpc.aio.insecure_channel(address, options=[("grpc.enable_retries", 0)])
        self._complete: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(METHOD)

    async def send(self, ask: Ask, on_headers: Callable[[], None]) -> Answer:
        pod = await self._complete(json.dumps(asdict(ask)).encode(), timeout=REQUEST_TIMEOUT_SECONDS)
        return Answer(text="", pod=pod.decode())


class Caller:
    """Sends single requests and keeps the score."""

    def __init__(self, url: str, keep_alive: bool) -> None:
        scheme, _, address = url.partition("://")
        self._api = GrpcApi(address) if scheme == "grpc" else ChatApi(url, keep_alive)
        self._report = Report()
        self._recent: deque[tuple[float, float]] = deque()

    async def call(self, ask: Ask) -> bool:
        report = self._report
        report.sent += 1
        report.in_flight += 1
        started = time.monotonic()
        began = asyncio.Event()
        try:
            answer = await self._api.send(ask, on_headers=began.set)
        except Exception as error:
            report.failed += 1
            report.cut_streams += ask.stream and began.is_set()
            if len(report.errors) < MAX_ERRORS:
                report.errors.append(Failure(time.time(), _describe(error)))
            return False
        finally:
            seconds = time.monotonic() - started
            report.in_flight -= 1
            report.slowest_seconds = max(report.slowest_seconds, seconds)
        report.succeeded += 1
        self._recent.append((time.monotonic(), seconds))
        report.last_answer, report.last_pod = answer.text, answer.pod
        for counts, name in ((report.by_target, answer.target), (report.by_pod, answer.pod)):
            if name:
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


async def create_app(url: str, keep_alive: bool = True) -> web.Application:
    """A coroutine, because a gRPC channel belongs to the event loop that it was made in."""
    caller = Caller(url, keep_alive)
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
    parser = argparse.ArgumentParser()
    parser.add_argument("url")
    parser.add_argument("--keep-alive", action=argparse.BooleanOptionalAction, default=True)
    app = create_app(**vars(parser.parse_args()))
    # The alarm ends a client whose test died without removing it.
    for number in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, lambda *_: os._exit(0))
    signal.alarm(LIFETIME_SECONDS)
    web.run_app(app, port=CONTROL_PORT, handle_signals=False, access_log=None)


if __name__ == "__main__":
    main()
