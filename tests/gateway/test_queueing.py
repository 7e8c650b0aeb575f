import asyncio
import json
import socket
import threading

import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from infershift import names
from infershift.drain.direct import ModelServer
from infershift.drain.sidecar import DrainServer
from infershift.gateway import server
from infershift.routing.table import Limits, Route
from infershift.web import listening
from tests.gateway.conftest import Gate, answer, until


async def statuses(calls):
    return [response.status for response in await asyncio.gather(*calls)]


async def test_requests_are_held_in_order_until_there_is_a_replica(bench):
    bench.configure(routes=(Route("cpu", 1, 1.0),))
    calls = []
    for number in range(4):
        calls.append(bench.call(data=b"%d" % number))
        await until(lambda: bench.snapshot().waiting == len(calls))
    gate = Gate()
    gate.opened.set()
    await bench.add_server(gate)
    assert await statuses(calls) == [200] * 4
    assert gate.seen == [b"0", b"1", b"2", b"3"]


async def test_a_full_queue_and_a_long_wait_are_refused_and_count_as_misses(bench):
    bench.configure(max_queue_depth=1, queue_timeout=1)
    waiting = bench.call()
    await until(lambda: bench.snapshot().waiting)
    for response, code in ((await bench.call(), "queue_full"), (await waiting, "queue_timeout")):
        assert (response.status, response.headers["Retry-After"]) == (503, "1")
        assert json.loads(response.payload)["error"]["code"] == code
    assert (bench.snapshot().counts["none"].dropped, bench.snapshot().waiting) == (2, 0)


@pytest.mark.parametrize(("limit", "misses"), [(60, 0), (0.001, 3)], ids=["early", "late"])
async def test_callers_who_leave_free_their_place_and_miss_only_if_late(bench, limit, misses):
    bench.configure(limits=Limits(latency=limit))
    await bench.add_server(gate := Gate())
    await bench.add_gateway()
    calls = [bench.call(gateway=1) for _ in range(3)]
    await until(lambda: gate.active == 2 and bench.snapshot().waiting == 1)
    await asyncio.sleep(0.01)
    assert bench.snapshot().overdue == misses
    for call in calls:
        call.cancel()
    await until(lambda: not gate.active and not bench.gateways[0].proxy.open_requests)
    snapshot = bench.snapshot()
    assert (sum(counts.total for counts in snapshot.counts.values()), snapshot.in_flight) == (misses, {})


async def test_two_gateways_share_one_queue_and_count_each_request_once(bench):
    await bench.add_server(gate := Gate())
    await bench.add_gateway()
    calls = [bench.call(gateway=number % 2) for number in range(6)]
    await until(lambda: bench.snapshot(0).waiting == 4)
    gate.opened.set()
    assert await statuses(calls) == [200] * 6
    assert gate.peak == 2
    assert [bench.snapshot(number).arrivals for number in (0, 1)] == [3, 3]
    assert (bench.snapshot(0).counts["cpu"].met, bench.snapshot(1).counts) == (6, {})


async def test_a_terminating_owner_hands_its_queue_over_within_the_concurrency(bench):
    await bench.add_server(gate := Gate())
    old, _ = bench.gateways[0], await bench.add_gateway()
    calls = [bench.call(gateway=number % 2) for number in range(6)]
    await until(lambda: bench.snapshot(0).waiting == 4)
    bench.terminate(old.pod)
    await until(lambda: bench.snapshot(1).waiting == 4)
    await asyncio.sleep(0.3)
    gate.opened.set()
    assert await statuses(calls) == [200] * 6
    assert (gate.peak, len(gate.seen)) == (2, 6)


async def test_when_the_owner_dies_the_other_serves_at_once(bench):
    await bench.add_server(answer)
    await bench.add_gateway()
    await bench.gateways[0].close()
    assert (await bench.call(gateway=1)).status == 200
    assert bench.gateways[1].peers.unreachable == ["gateway-1"]


async def test_a_draining_gateway_finishes_its_requests_and_sends_callers_away(bench, monkeypatch):
    monkeypatch.setattr(server, "_PROPAGATION_SECONDS", 0.01)
    await bench.add_server(gate := Gate())
    call = bench.call()
    await until(lambda: gate.active)
    draining = asyncio.create_task(bench.gateways[0].drain())
    await asyncio.sleep(0.5)
    assert not draining.done()
    gate.opened.set()
    assert (await call).headers["Connection"] == "close"
    await asyncio.wait_for(draining, 20)


async def test_those_who_wait_are_told_when_the_workload_is_deleted(bench):
    call = bench.call()
    await until(lambda: bench.snapshot().waiting)
    bench.gateways[0].on_workload({"metadata": {}}, False)
    draining = asyncio.create_task(bench.gateways[0].drain())
    assert json.loads((await call).payload)["error"]["code"] == "workload_deleted"
    draining.cancel()


async def test_the_drain_hook_returns_only_when_the_pods_requests_are_done(bench, monkeypatch):
    monkeypatch.setattr("infershift.drain.sidecar._SETTLE_SECONDS", 0.3)
    pod = await bench.add_server(gate := Gate())
    address = (pod["status"]["podIP"], names.DRAIN_PORT)
    with DrainServer(socket.create_server(address), ModelServer(bench.port)) as sidecar:
        threading.Thread(target=sidecar.serve_forever, args=[0.01], daemon=True).start()
        await until(lambda: sidecar._holders)
        call = bench.call()
        await until(lambda: gate.active)
        bench.terminate(pod)
        hook = asyncio.ensure_future(bench.http.get("http://{}:{}/drain".format(*address)))
        later = bench.call()
        await asyncio.sleep(0.8)
        assert (hook.done(), bench.snapshot().waiting) == (False, 1)
        gate.opened.set()
        assert await statuses([call, hook]) == [200, 200]
        later.cancel()
        sidecar.shutdown()


async def test_unreadable_routes_leave_the_last_good_ones_in_use(bench):
    await bench.add_server(answer)
    bench.gateways[0].on_workload({"metadata": {}, "status": {"routing": {"routes": [{}]}}}, True)
    bench.gateways[0].on_workload({"metadata": {}}, False)
    assert (await bench.call()).status == 200


async def test_prometheus_metrics_are_by_target(bench):
    await bench.add_server(answer, "gpu")
    await bench.call()
    admin = f"http://{bench.gateways[0].pod['status']['podIP']}:{names.GATEWAY_ADMIN_PORT}"
    async with bench.http.get(f"{admin}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }
    assert values["infershift_gateway_requests_total", "met", "gpu"] == 1
    assert values["infershift_gateway_latency_seconds_count", "gpu"] == 1
    assert values["infershift_gateway_in_flight", "gpu"] == values["infershift_gateway_waiting",] == 0


async def test_the_default_probe_waits_out_a_server_that_is_loading(bench):
    statuses = [503, 503, 404]

    async def loading(_):
        return web.Response(status=statuses.pop(0))

    host = (await bench.add_server(None))["status"]["podIP"]

    async def probe():
        return (await bench.http.get(f"http://{host}:{names.DRAIN_PORT}/ready")).status

    with DrainServer(socket.create_server((host, names.DRAIN_PORT)), ModelServer(bench.port)) as sidecar:
        threading.Thread(target=sidecar.serve_forever, args=[0.01], daemon=True).start()
        assert await probe() == 503
        async with listening(web.ServerRunner(web.Server(loading)), host, bench.port):
            assert [await probe() for _ in range(4)] == [503, 503, 200, 200]
        assert await probe() == 503
        sidecar.shutdown()


async def test_a_stream_that_began_before_the_drain_leaves_its_connection_usable(bench):
    """Its headers promised keep-alive, so the caller may send the next request at once."""
    finish = asyncio.Event()

    async def stream(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await finish.wait()
        return response

    await bench.add_server(stream)
    reader, writer = await asyncio.open_connection(
        bench.gateways[0].pod["status"]["podIP"], names.GATEWAY_PORT
    )
    request = b"POST / HTTP/1.1\r\nHost: model\r\nContent-Length: 0\r\n\r\n"
    writer.write(request)
    assert b"close" not in await reader.readuntil(b"\r\n\r\n")
    bench.gateways[0].peers.leave()
    finish.set()
    await reader.readuntil(b"0\r\n\r\n")
    writer.write(request)
    assert b"Connection: close" in await reader.readuntil(b"\r\n\r\n")
    writer.close()
