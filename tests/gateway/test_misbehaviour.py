"""Callers and servers that stall, fail or speak something else."""

import asyncio
import json
import socket
import struct
import time

import aiohttp
import grpc
import pytest
from aiohttp import web

from infershift import names
from infershift.gateway import callers, ejection, load
from infershift.gateway.bodies import Bodies
from infershift.routing.table import Limits, Route
from tests.gateway.conftest import Gate, answer, until


async def raw(bench, request):
    address = bench.gateways[0].pod["status"]["podIP"]
    reader, writer = await asyncio.open_connection(address, names.GATEWAY_PORT)
    writer.write(request)
    return reader, writer


async def failing(_):
    return web.Response(status=500)


async def test_a_replica_that_keeps_failing_rests_and_is_tried_again(bench, monkeypatch):
    monkeypatch.setattr(ejection, "FIRST_REST_SECONDS", 3600)
    await bench.add_server(failing)
    await bench.add_server(answer)
    assert [(await bench.call()).status for _ in range(30)].count(500) == 5
    (resting,) = (worker for worker in bench.gateways[0].workers.by_replica.values() if worker.resting)
    monkeypatch.setattr(ejection, "FIRST_REST_SECONDS", 0.01)
    resting.set_resting(False)
    assert (await bench.call()).status == 500
    assert resting.rests == 2
    await until(lambda: resting.replica.available)


async def test_bad_prompts_do_not_send_traffic_to_a_tier_that_stands_by(bench):
    await bench.add_server(failing)
    await bench.add_server(answer, "gpu")
    assert {(await bench.call()).headers["X-Infershift-Target"] for _ in range(10)} == {"cpu"}


async def test_a_rest_ends_when_the_other_replica_goes(bench, monkeypatch):
    monkeypatch.setattr(ejection, "FIRST_REST_SECONDS", 3600)
    await bench.add_server(failing)
    other = await bench.add_server(answer)
    assert [(await bench.call()).status for _ in range(12)][-2:] == [200, 200]
    bench.terminate(other)
    assert (await bench.call()).status == 500


async def test_a_connection_is_not_reused_after_a_server_error(bench):
    ports = set()

    async def serve(request):
        ports.add(request.transport.get_extra_info("peername")[1])
        return web.Response(status=500)

    await bench.add_server(serve)
    assert [(await bench.call()).status for _ in range(3)] == [500] * len(ports)


@pytest.mark.parametrize(
    ("head", "tail"),
    [
        (b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: a\n\n", None),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", b"HTTP/1.1 500 Oops\r\n\r\n"),
    ],
    ids=["reset", "bad chunk"],
)
async def test_an_answer_that_breaks_off_cannot_pass_for_complete(bench, head, tail):
    async def serve(request):
        transport = request.transport
        transport.write(head)
        await asyncio.sleep(0.1)
        if tail:
            transport.write(tail)
        else:
            transport.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
        transport.close()
        await asyncio.sleep(60)

    await bench.add_server(serve)
    with pytest.raises(aiohttp.ClientPayloadError):
        await bench.call()
    assert bench.snapshot().counts["cpu"].errors == 1


async def test_a_bad_chunk_in_the_middle_of_a_body_is_refused_at_once(bench):
    reader, writer = await raw(
        bench, b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n"
    )
    await until(lambda: bench.gateways[0].proxy.open_requests)
    writer.write(b"not a size\r\n")
    assert (await asyncio.wait_for(reader.read(), 20)).startswith(b"HTTP/1.1 400")
    assert bench.gateways[0].proxy.bodies.held == 0
    writer.close()


async def test_replicas_stay_in_rotation_when_all_fail(bench):
    await bench.add_server(failing)
    await bench.add_server(failing)
    assert [(await bench.call()).status for _ in range(20)] == [500] * 20
    assert all(replica.available for replica in bench.gateways[0].workers.by_replica)


@pytest.mark.parametrize("method", ["GET", "PUT", "POST"])
async def test_a_connection_is_reused_and_no_method_is_repeated_when_it_breaks(bench, method):
    ports = []

    async def serve(request):
        ports.append(request.transport.get_extra_info("peername")[1])
        if len(ports) == 2:
            request.transport.close()
        return web.Response()

    await bench.add_server(serve)
    statuses = [(await bench.http.request(method, bench.gateways[0].url)).status for _ in range(2)]
    assert (statuses, ports) == ([200, 502], [ports[0]] * 2)


async def test_an_upload_and_a_large_binary_answer_arrive_whole(bench):
    audio = bytes(range(256)) * 40_000

    async def echo(request):
        await request.writer.write(b"HTTP/1.1 103 Early Hints\r\n\r\n")
        part = await (await request.clone(client_max_size=2**25).multipart()).next()
        return web.Response(body=await part.read(), headers={"X-Name": part.filename})

    async def chunks():
        yield audio

    await bench.add_server(echo)
    form = aiohttp.FormData()
    form.add_field("file", chunks(), filename="a.wav")
    response = await bench.call(data=form)
    assert (response.payload == audio, response.headers["X-Name"]) == (True, "a.wav")


async def test_header_bytes_that_are_not_utf8_arrive_as_sent(bench):
    seen = []

    async def serve(reader, writer):
        if head := await reader.read(4096):
            seen.append(head)
            writer.write(b"HTTP/1.0 200 Fine\r\nX-Name: caf\xe9\r\n\r\nuntil the end")
        writer.close()

    pod = await bench.add_server(None)
    async with await asyncio.start_server(serve, pod["status"]["podIP"], bench.port):
        reader, writer = await raw(bench, b"GET / HTTP/1.0\r\nX-Name: d\xe9j\xe0 \xc3\xa9\r\n\r\n")
        received = await reader.read()
    writer.close()
    assert b"X-Name: d\xe9j\xe0 \xc3\xa9\r\n" in seen[0]
    assert b"X-Name: caf\xe9\r\n" in received and received.endswith(b"until the end")


@pytest.mark.parametrize(
    ("header", "code"),
    [(b"Authorization: secret" + b"t" * 70_000, "header_too_large"), (b"Bearer secret", "invalid_http")],
    ids=["long", "malformed"],
)
async def test_a_bad_head_is_refused_and_not_logged(bench, caplog, header, code):
    reader, writer = await raw(bench, b"GET / HTTP/1.1\r\nHost: a\r\n" + header + b"\r\n\r\n")
    body = (await reader.read()).partition(b"\r\n\r\n")[2]
    writer.close()
    assert json.loads(body)["error"]["code"] == code
    assert "secret" not in caplog.text + body.decode()


async def test_stalled_headers_are_refused_and_an_idle_connection_is_kept(bench, monkeypatch):
    await bench.add_server(answer)
    request = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
    (idle, idler), (stalled, staller) = await raw(bench, request), await raw(bench, request[:-4])
    await idle.readuntil(b"\r\n\r\nok")
    monkeypatch.setattr(callers, "STALL_SECONDS", 0)
    assert b"headers_stalled" in await stalled.read()
    idler.write(request)
    assert b"200 OK" in await idle.readuntil(b"\r\n\r\nok")
    idler.close()
    staller.close()


@pytest.mark.parametrize("turns", range(4))
async def test_a_body_that_trails_its_headers_is_not_taken_for_a_stalled_request(bench, monkeypatch, turns):
    await bench.add_server(gate := Gate())
    reader, writer = await raw(bench, b"")
    await until(lambda: bench.gateways[0].public.connections)
    (connection,) = bench.gateways[0].public.connections
    connection.data_received(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\n")
    for _ in range(turns):
        await asyncio.sleep(0)
    connection.data_received(b"x")
    await until(lambda: gate.active)
    monkeypatch.setattr(callers, "STALL_SECONDS", 0)
    bench.gateways[0].public.close_stalled()
    gate.opened.set()
    assert b"200 OK" in await reader.readline()
    writer.close()


async def test_a_caller_who_stops_reading_loses_its_slot(bench, monkeypatch):
    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b"x" * 2**16)

    await bench.add_server(endless)
    _, writer = await raw(bench, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    await until(lambda: bench.snapshot().in_flight)
    monkeypatch.setattr(callers, "STALL_SECONDS", 0)
    await until(lambda: not bench.snapshot().in_flight)
    assert not bench.gateways[0].proxy.open_requests
    writer.close()


async def test_grpc_and_websocket_clients_are_pointed_to_direct_routing(bench):
    async with grpc.aio.insecure_channel(bench.gateways[0].url.removeprefix("http://")) as channel:
        with pytest.raises(grpc.aio.AioRpcError, match="routing: Direct") as refusal:
            await channel.unary_unary("/inference.Service/Infer")(b"", timeout=10)
    assert refusal.value.code() == grpc.StatusCode.UNIMPLEMENTED
    response = await bench.call(headers={"Connection": "Upgrade", "Upgrade": "websocket"})
    assert "routing: Direct" in json.loads(response.payload)["error"]["message"]


async def test_headers_count_towards_memory_and_patient_requests_get_half(bench):
    bodies = bench.gateways[0].proxy.bodies = Bodies(max_total=50_000)
    patient = {"X-Infershift-Lane": "patient", "Cookie": "c" * 10_000}
    first = bench.call(headers=patient)
    await until(lambda: bodies.held)
    assert (await bench.call(headers=patient)).status == 503
    urgent = bench.call(data=b"x" * 20_000)
    await until(lambda: bench.snapshot().waiting)
    await bench.add_server(answer)
    assert [(await first).status, (await urgent).status, bodies.held] == [200, 200, 0]


@pytest.mark.parametrize("bound", ["count", "nearly all bytes", "all bytes"])
async def test_in_a_full_queue_a_request_past_saving_gives_its_place_to_a_new_one(bench, bound):
    bench.configure(routes=(Route("cpu", 1, 1),), limits=Limits(latency=0.001))
    if bound == "count":
        bench.configure(max_queue_depth=1)
    else:
        bench.gateways[0].proxy.bodies = Bodies(max_total=20_000 if bound == "all bytes" else 35_000)
    overload = bench.gateways[0].queue.dispatcher.overload
    for _ in range(30):
        for _ in range(3):
            overload.note_arrival()
        overload.note_start(others_wait=True)
    old = bench.call(data=b"o" * 15_000)
    await until(lambda: bench.snapshot().overdue)
    if bound == "all bytes":
        assert (await bench.call(data=b"r" * 15_000)).status == 503
        await old
    new = bench.call(data=b"n" * 15_000)
    assert ((await old).status, (await old).headers["Retry-After"]) == (503, "1")
    await bench.add_server(gate := Gate())
    gate.opened.set()
    assert ((await new).status, gate.seen) == (200, [b"n" * 15_000])


async def test_a_patient_request_outwaits_the_queue_timeout_and_a_change_of_owner(bench):
    bench.configure(queue_timeout=0.05)
    await bench.add_gateway()
    call = bench.call(headers={"X-Infershift-Lane": "patient"})
    assert (await bench.call()).status == 503
    bench.terminate(bench.gateways[0].pod)
    await until(lambda: bench.snapshot(1).patient.waiting)
    await bench.add_server(answer)
    assert ((await call).status, bench.snapshot(1).patient.counts.met) == (200, 1)


def test_the_load_is_the_share_of_time_with_work(monkeypatch):
    clock = {"now": 0.0, "busy": 0.0}
    monkeypatch.setattr(load, "_busy_seconds", lambda: clock["busy"])
    monkeypatch.setattr(time, "monotonic", lambda: clock["now"])
    meter = load.LoadMeter()
    for share in (1.0, 0.25):
        for _ in range(30):
            clock.update(now=clock["now"] + 1, busy=clock["busy"] + share)
            meter.measure()
        assert meter.load == pytest.approx(share, abs=0.01)
