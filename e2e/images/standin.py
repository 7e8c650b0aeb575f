"""A stand-in for a model server: OpenAI-style chat completions at a set speed, using almost no CPU."""

import asyncio
import json
import os
import signal
import socket
import time
import uuid
from collections.abc import AsyncIterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from aiohttp import web

DEFAULT_MAX_TOKENS = 10


@dataclass(frozen=True)
class Settings:
    """Each field is set by the environment variable of the same name in upper case."""

    host: str = "0.0.0.0"
    port: int = 8080
    start_seconds: float = 0.0
    slots: int = 4
    first_token_seconds: float = 0.05
    token_seconds: float = 0.01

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
        self._settings = settings
        self._slots = asyncio.Semaphore(settings.slots)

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
        async with self._slots:
            if body.get("stream"):
                return await _stream(request, self._tokens(count), envelope, usage)
            message = {"role": "assistant", "content": "".join([t async for t in self._tokens(count)])}
        choice = {"index": 0, "message": message, "finish_reason": "length"}
        return web.json_response(
            {**envelope, "object": "chat.completion", "choices": [choice], "usage": usage}
        )

    async def _tokens(self, count: int) -> AsyncIterator[str]:
        # Deadlines, so that a busy host's late wake-ups do not add up over an answer.
        first_due = time.monotonic() + self._settings.first_token_seconds
        for index in range(count):
            await asyncio.sleep(first_due + index * self._settings.token_seconds - time.monotonic())
            yield f"token{index} "


async def _stream(
    request: web.Request, tokens: AsyncIterator[str], envelope: dict[str, Any], usage: dict[str, int]
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})

    async def send(delta: dict[str, str], finish_reason: str | None = None, **extra: object) -> None:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        chunk = {**envelope, "object": "chat.completion.chunk", "choices": [choice], **extra}
        await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

    try:
        await response.prepare(request)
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


def create_app(settings: Settings) -> web.Application:
    app = web.Application()
    app.add_routes([web.get("/health", _health), web.post("/v1/chat/completions", Model(settings).complete)])
    app.on_response_prepare.append(_name_pod)
    return app


def main() -> None:
    # Real servers drop their work on SIGTERM, so a gentle stop here would hide a missing drain.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    settings = Settings.from_environment(os.environ)
    time.sleep(settings.start_seconds)
    web.run_app(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        handle_signals=False,
        handler_cancellation=True,
        access_log=None,
    )


if __name__ == "__main__":
    main()
