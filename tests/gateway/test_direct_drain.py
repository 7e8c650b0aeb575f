"""The sidecar, with callers who reach the server directly."""

import asyncio
import socket
import threading
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web

from e2e.harness.processes import free_ports
from e2e.images.standin import Settings, create_app
from infershift.drain.direct import ModelServer
from infershift.drain.sidecar import DrainServer
from infershift.web import listening

VLLM = {
    "gauges": ["vllm:num_requests_waiting", "vllm:num_requests_running"],
    "finished": "vllm:e2e_request_latency_seconds_count",
}


@asynccontextmanager
async def sidecar_of(model):
    with DrainServer(socket.create_server(("127.0.0.1", 0)), model) as sidecar:
        threading.Thread(target=sidecar.serve_forever, args=[0.01], daemon=True).start()

        async def ask(path):
            url = f"http://127.0.0.1:{sidecar.socket.getsockname()[1]}{path}"
            async with aiohttp.request("GET", url) as response:
                return response.status

        yield lambda path: asyncio.create_task(ask(path))
        sidecar.shutdown()


@pytest.fixture
async def port(monkeypatch):
    monkeypatch.setattr("infershift.drain.sidecar._ENDPOINT_SECONDS", 0.2)
    (port,) = free_ports(1)
    runner = web.AppRunner(create_app(Settings(token_seconds=0.01)), shutdown_timeout=0.1)
    async with listening(runner, "127.0.0.1", port):
        yield port


async def call(session, port, tokens):
    async with session.post(
        f"http://127.0.0.1:{port}/v1/chat/completions", json={"max_tokens": tokens}
    ) as answer:
        await answer.read()


async def test_with_gauges_it_waits_for_the_request_and_not_for_the_connection(port):
    async with (
        sidecar_of(ModelServer(port, metrics_port=port, **VLLM)) as ask,
        aiohttp.ClientSession() as session,
    ):
        hook = ask("/drain")
        await call(session, port, 70)
        assert not hook.done()
        assert await asyncio.wait_for(hook, 10) == 200


async def test_without_gauges_it_waits_for_the_connection(port):
    async with sidecar_of(ModelServer(port)) as ask:
        async with aiohttp.ClientSession() as session:
            await call(session, port, 1)
            hook = ask("/drain")
            await asyncio.sleep(0.7)
            assert not hook.done()
        assert await asyncio.wait_for(hook, 10) == 200


@pytest.mark.parametrize(
    "model", [VLLM, {"finishing_seconds": 600}, {"finishing_seconds": 30}, {"longest_drain": 0.3}]
)
async def test_callers_who_never_pause_do_not_keep_the_pod_for_ever(port, model, monkeypatch):
    async def keep_calling():
        async with aiohttp.ClientSession() as session:
            while True:
                await call(session, port, 7)

    monkeypatch.setattr("infershift.drain.direct._FUTILE_SECONDS", 0.3)
    callers = [asyncio.create_task(keep_calling()) for _ in range(8)]
    async with sidecar_of(ModelServer(port, metrics_port=port, **model)) as ask:
        assert await asyncio.wait_for(ask("/drain"), 10) == 200
    for caller in callers:
        caller.cancel()


async def test_a_server_that_does_not_speak_http_is_ready_only_without_a_gateway():
    server = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
    async with server, sidecar_of(ModelServer(server.sockets[0].getsockname()[1])) as ask:
        assert (await ask("/ready"), await ask("/open")) == (503, 200)
