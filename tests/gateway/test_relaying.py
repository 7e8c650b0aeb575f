import asyncio
import gzip
import json

import aiohttp
import openai
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from e2e.images.standin import Model, Settings
from infershift.gateway.bodies import Bodies
from infershift.gateway.tokens import TokenCounter
from infershift.routing.table import Limits
from infershift.web import listening
from tests.gateway.conftest import Gate, answer, until

SSE = {"Content-Type": "text/event-stream"}


@pytest.mark.parametrize("through", [0, 1], ids=["owner", "forwarded"])
async def test_a_request_and_its_answer_arrive_as_sent(bench, through):
    body, seen = gzip.compress(bytes(range(256)) * 4000), {}

    async def echo(request):
        seen.update(path=request.raw_path, headers=request.headers, body=await request.content.read())
        headers = [
            ("Content-Encoding", "gzip"),
            ("Set-Cookie", "a=1"),
            ("Set-Cookie", "b=2"),
            ("Location", "/x"),
        ]
        return web.Response(status=307, body=body, headers=headers)

    await bench.add_server(echo)
    await bench.add_gateway()
    path = "//a%2Fb/../%C3%A9?q=a%20b&q=%2B"
    headers = {
        "Authorization": "Bearer " + "t" * 20_000,
        "Content-Encoding": "gzip",
        "X-Infershift-Forwarded": "9 9",
    }
    url = URL(bench.gateways[through].url + path, encoded=True)
    async with bench.http.put(
        url, data=body, headers=headers, allow_redirects=False, expect100=True
    ) as response:
        assert (response.status, await response.read()) == (307, body)
        assert response.headers.getall("Set-Cookie") == ["a=1", "b=2"]
        assert response.headers["X-Infershift-Target"] == "cpu"
    assert (seen["path"], seen["body"], seen["headers"]["Authorization"]) == (
        path,
        body,
        headers["Authorization"],
    )
    assert "X-Infershift-Forwarded" not in seen["headers"]
    assert seen["headers"]["X-Forwarded-For"].count("127.") == 1


async def test_head_and_empty_answers_keep_their_shape(bench):
    async def serve(request):
        return web.Response(status=204) if request.method == "DELETE" else web.Response(text="12345")

    await bench.add_server(serve)
    async with bench.http.head(bench.gateways[0].url) as response:
        assert (response.status, response.headers["Content-Length"]) == (200, "5")
    async with bench.http.delete(bench.gateways[0].url) as response:
        assert (response.status, await response.read()) == (204, b"")


@pytest.mark.parametrize("through", [0, 1], ids=["owner", "forwarded"])
async def test_each_event_of_a_stream_arrives_before_the_next_is_made(bench, through):
    received = asyncio.Semaphore(0)

    async def stream(request):
        response = web.StreamResponse(headers=SSE)
        await response.prepare(request)
        for number in range(3):
            await response.write(b"data: %d\n\n" % number)
            await received.acquire()
        return response

    await bench.add_server(stream)
    await bench.add_gateway()
    async with bench.http.post(bench.gateways[through].url) as response:
        for number in range(3):
            assert await response.content.readuntil(b"\n\n") == b"data: %d\n\n" % number
            received.release()


async def test_the_openai_client_streams_and_every_answer_is_measured(bench):
    pod = await bench.add_server(None)
    app = web.Application()
    app.router.add_post(
        "/v1/chat/completions", Model(Settings(first_token_seconds=0.02, token_seconds=0.02)).complete
    )
    bench.configure(limits=Limits(latency=60, first_token=30, per_token=0.001))
    async with (
        listening(web.AppRunner(app), pod["status"]["podIP"], bench.port),
        openai.AsyncOpenAI(base_url=f"{bench.gateways[0].url}/v1", api_key="unused", max_retries=0) as client,
    ):
        stream = await client.chat.completions.create(model="m", messages=[], max_tokens=20, stream=True)
        assert len([chunk async for chunk in stream]) == 21
        await client.chat.completions.create(model="m", messages=[], max_tokens=2)
    await until(lambda: bench.snapshot().sampled == 2)
    snapshot = bench.snapshot()
    streamed, whole = snapshot.samples
    assert streamed.per_token == pytest.approx((streamed.latency - streamed.first_token) / 19)
    assert (whole.first_token, whole.per_token) == (None, None)
    assert (snapshot.counts["cpu"].met, snapshot.counts["cpu"].over_per_token) == (1, 1)


@pytest.mark.parametrize("pause", [0, 0.02], ids=["in one piece", "in pieces"])
async def test_a_connection_is_not_reused_after_a_stream(bench, pause):
    async def like_llama_server(reader, writer):
        if not await reader.read(4096):
            return writer.close()
        writer.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
        )
        if pause:
            await asyncio.sleep(pause)
        writer.write(b"9\r\ndata: 1\n\n\r\n0\r\n\r\n")
        await reader.read(1)
        return writer.close()

    pod = await bench.add_server(None)
    async with await asyncio.start_server(like_llama_server, pod["status"]["podIP"], bench.port):
        assert [(await bench.call()).status for _ in range(4)] == [200] * 4


async def test_a_request_that_reached_no_server_goes_to_another(bench):
    closed = await bench.add_server(None)
    await bench.add_server(answer)
    assert [(await bench.call()).status for _ in range(4)] == [200] * 4
    assert bench.snapshot().counts["cpu"].total == 4
    assert [
        worker.replica.name for worker in bench.gateways[0].workers.by_replica.values() if worker.unreachable
    ] == [closed["metadata"]["name"]]


async def test_a_server_that_stops_listening_loses_no_request_and_comes_back(bench):
    pod = await bench.add_server(None)
    address = (pod["status"]["podIP"], bench.port)
    async with listening(web.ServerRunner(web.Server(answer)), *address):
        assert (await bench.call(headers={"Connection": "close"})).status == 200
    await asyncio.sleep(0.05)
    call = bench.call()
    await until(lambda: bench.snapshot().waiting)
    async with listening(web.ServerRunner(web.Server(answer)), *address):
        assert (await call).status == 200


async def test_an_offer_to_upgrade_to_http2_is_passed_over(bench):
    """Java's own client makes one by default."""
    await bench.add_server(gate := Gate())
    gate.opened.set()
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}
    assert [(await bench.call(data=b"prompt", headers=headers)).status for _ in range(2)] == [200, 200]
    assert gate.seen == [b"prompt"] * 2


async def test_a_request_that_may_have_run_is_not_sent_twice(bench):
    calls = []

    async def hang_up(request):
        calls.append(request.path)
        request.transport.close()
        return web.Response()

    await bench.add_server(hang_up)
    await bench.add_server(hang_up)
    response = await bench.call()
    assert (response.status, json.loads(response.payload)["error"]["code"]) == (502, "server_disconnected")
    assert len(calls) == bench.snapshot().counts["cpu"].errors == 1


@pytest.mark.parametrize("cause", ["errors", "dropped"])
async def test_a_stream_that_breaks_or_times_out_does_not_look_complete(bench, cause):
    async def stream(request):
        response = web.StreamResponse(headers=SSE)
        await response.prepare(request)
        await response.write(b"data: 1\n\n")
        await asyncio.sleep(0.05 if cause == "errors" else 60)
        request.transport.close()
        return response

    bench.configure(request_timeout=0.2 if cause == "dropped" else 60)
    await bench.add_server(stream)
    with pytest.raises(aiohttp.ClientPayloadError):
        await bench.call()
    assert getattr(bench.snapshot().counts["cpu"], cause) == 1


@pytest.mark.parametrize(
    ("status", "outcome"), [(200, "met"), (400, "met"), (429, "dropped"), (500, "errors")]
)
async def test_the_servers_status_decides_the_outcome(bench, status, outcome):
    async def serve(_):
        return web.Response(status=status)

    await bench.add_server(serve)
    assert (await bench.call()).status == status
    snapshot = bench.snapshot()
    assert (getattr(snapshot.counts["cpu"], outcome), snapshot.sampled) == (1, status == 200)


async def test_bodies_are_bounded_each_and_together(bench):
    bodies = bench.gateways[0].proxy.bodies = Bodies(max_body=1000, max_total=1500, stall_seconds=0.1)
    await bench.add_server(gate := Gate())

    async def chunks(*parts, then=0):
        for part in parts:
            yield part
        await asyncio.sleep(then)

    assert (await bench.call(data=b"x" * 1001)).status == 413
    assert (await bench.call(data=chunks(b"x" * 600, b"x" * 600))).status == 413
    assert (await bench.call(data=chunks(b"x", then=5))).status == 408
    held = bench.call(data=b"x" * 1000)
    await until(lambda: gate.active)
    assert (await bench.call(data=b"x" * 600)).status == 503
    gate.opened.set()
    assert ((await held).status, bodies.held) == (200, 0)


async def test_a_websocket_is_refused_clearly(bench):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await bench.http.ws_connect(bench.gateways[0].url)
    assert refusal.value.status == 501


@given(events=st.integers(1, 20), size=st.integers(1, 40), ending=st.sampled_from([b"\n\n", b"\r\n\r\n"]))
def test_events_are_counted_wherever_the_chunks_split(events, size, ending):
    stream = b": comment" + ending + (b'data: {"text": "data: x"}' + ending) * events
    counter = TokenCounter("text/event-stream")
    for start in range(0, len(stream), size):
        counter.feed(stream[start : start + size])
    assert counter.count == events
