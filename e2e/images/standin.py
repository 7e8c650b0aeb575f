"""A stand-in for a model server: OpenAI-style chat completions at a set speed, using almost no CPU."""

import asyncio
import json
import os
import signal
import socket
import time
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from dataclasses import asdict, dataclass
from typing import Any, Self

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from e2e.images.standin_engine import DEFAULT_MAX_TOKENS, Engine, GenerationError

# How long a draining server waits for one more request on an idle connection, to close it with an answer.
LINGER_SECONDS = 1
# Longer than any test's grace period, so that the kubelet sets the limit.
DRAIN_SECONDS = 3600

_DRAINING = web.AppKey("draining", asyncio.Event)


@dataclass(frozen=True)
class Settings:
    """Each field is set by the environment variable of the same name in upper case."""

    host: str = "0.0.0.0"
    port: int = 8080
    start_seconds: float = 0.0
    slots: int = 4
    first_token_seconds: float = 0.05
    token_seconds: float = 0.01
    drains: int = 0  # 1 finishes its requests on SIGTERM.
    grpc_port: int = 0  # 0 serves no gRPC.

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        given = {
            name: type(default)(environment[name.upper()])
            for name, default in asdict(cls()).items()
            if name.upper() in environment
        }
        return cls(**given)


class Model:
    def __init__(self, settings: Settings) -> None:
        self.engine = Engine(settings.slots, settings.first_token_seconds, settings.token_seconds)

    async def complete(self, request: web.Request) -> web.StreamResponse:
        try:
            body = await request.json()
            count = int(body.get("max_tokens", DEFAULT_MAX_TOKENS))
            prompt_tokens = sum(len(str(message["content"]).split()) for message in body.get("messages", []))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            return web.json_response({"error": {"message": f"bad request: {error!r}"}}, status=400)
        envelope = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": body.get("model", "standin"),
        }
        usage = {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": count,
            "total_tokens": prompt_tokens + count,
        }
        try:
            async with aclosing(self.engine.generate(count, bool(body.get("fail")))) as tokens:
                if body.get("stream"):
                    return await _stream(request, tokens, envelope, usage)
                message = {"role": "assistant", "content": "".join([token async for token in tokens])}
        except GenerationError as error:
            return web.json_response({"error": {"message": str(error)}}, status=500)
        choice = {"index": 0, "message": message, "finish_reason": "length"}
        return web.json_response(
            {**envelope, "object": "chat.completion", "choices": [choice], "usage": usage}
        )


async def _stream(
    request: web.Request, tokens: AsyncIterator[str], envelope: dict[str, Any], usage: dict[str, int]
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})

    async def send(delta: dict[str, str], finish_reason: str | None = None, **extra: object) -> None:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        chunk = {**envelope, "object": "chat.completion.chunk", "choices": [choice], **extra}
        # Only now, so that a request that fails before its first token can still get a 500.
        await response.prepare(request)
        await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

    try:
        async for token in tokens:
            await send({"content": token})
        await send({}, "length", usage=usage)
        await response.write_eof(b"data: [DONE]\n\n")
    except ConnectionResetError:
        pass  # The caller left, which frees the slot.
    return response


async def _health(_: web.Request) -> web.Response:
    return web.json_response({"status": "ok"})


async def _name_pod(_: web.Request, response: web.StreamResponse) -> None:
    response.headers["X-Pod"] = socket.gethostname()


async def _close_if_draining(request: web.Request, response: web.StreamResponse) -> None:
    if request.app[_DRAINING].is_set():
        response.headers["Connection"] = "close"
        response.force_close()


def create_app(settings: Settings) -> web.Application:
    model = Model(settings)

    async def serve_grpc(app: web.Application) -> AsyncIterator[None]:
        from e2e.images.standin_grpc import serving  # Most pods do without grpc's time and memory.

        async with serving(
            model.engine, f"{settings.host}:{settings.grpc_port}", app[_DRAINING], DRAIN_SECONDS
        ):
            yield

    app = web.Application()
    app[_DRAINING] = asyncio.Event()
    app.router.add_get("/health", _health)
    app.router.add_get("/metrics", make_aiohttp_handler(model.engine.metrics.registry))
    app.router.add_post("/v1/chat/completions", model.complete)
    app.on_response_prepare.extend([_name_pod, _close_if_draining])
    if settings.grpc_port:
        app.cleanup_ctx.append(serve_grpc)
    return app


async def _serve(settings: Settings) -> None:
    app = create_app(settings)
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=DRAIN_SECONDS)
    await runner.setup()
    site = web.TCPSite(runner, settings.host, settings.port)
    await site.start()
    if settings.drains:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, app[_DRAINING].set)
    await app[_DRAINING].wait()
    await site.stop()
    await asyncio.sleep(LINGER_SECONDS)
    await runner.cleanup()


def main() -> None:
    # Many real servers drop their work on SIGTERM, so a gentle default would hide a missing drain.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    settings = Settings.from_environment(os.environ)
    time.sleep(settings.start_seconds)
    asyncio.run(_serve(settings))


if __name__ == "__main__":
    main()
