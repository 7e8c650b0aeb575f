"""Pods and Prometheus give the same observation of the same traffic."""

import asyncio
import time

import pytest
from aiohttp import web

from e2e.images.standin import Settings, create_app
from infershift import names
from infershift.controller.feeds.gateways import GatewayFeed
from infershift.routing.snapshot import Counts
from infershift.routing.table import Limits
from tests.gateway.conftest import bench  # noqa: F401
from tests.sources.conftest import is_complete, listen_until

SOURCES = ("Pods", "Prometheus")


def exact_parts(traffic):
    return (
        traffic.complete,
        traffic.waiting,
        traffic.in_flight,
        traffic.demand,
        traffic.overdue,
        traffic.recent,
        traffic.doubt,
    )


async def test_for_model_servers(lab):
    settings = Settings(slots=4, first_token_seconds=0.1, token_seconds=0.1)
    pods = [
        await lab.add_pod(
            web.AppRunner(create_app(settings), handler_cancellation=True, shutdown_timeout=0.1)
        )
        for _ in range(2)
    ]
    # A second job scrapes one pod again, and another namespace has a pod of the same name.
    lab.targets.append((lab.targets[0][0], lab.targets[0][1] | {"job": "second"}))
    lab.targets.append((lab.targets[0][0], {"namespace": "other", "pod": lab.targets[1][1]["pod"]}))
    context = lab.context(lab.start_prometheus().url)
    listeners = [lab.listener(context, source, {"cpu": pods}, latency={"p95": "1s"}) for source in SOURCES]
    await listen_until(listeners, is_complete)

    async def call(pod, **body):
        url = f"http://{pods[pod]['status']['podIP']}:{lab.port}/v1/chat/completions"
        async with lab.session.post(url, json=body, timeout=None) as response:
            await response.read()

    async def load():
        calls = [asyncio.create_task(call(0, max_tokens=13)), asyncio.create_task(call(1, fail=True))]
        began = time.monotonic()
        for number in range(60):
            calls.append(asyncio.create_task(call(number % 2, max_tokens=2)))
            await asyncio.sleep(began + 0.1 * (number + 1) - time.monotonic())
        await asyncio.gather(*calls)

    sending = asyncio.create_task(load())
    await listen_until(listeners, lambda heard: heard.traffic.recent.total == 62)
    await sending
    by_pods, by_prometheus = (listener.heard.traffic for listener in listeners)
    assert by_pods.recent == by_prometheus.recent
    assert (by_pods.recent.answered, by_pods.recent.errors) == (61, 1) and by_pods.recent.late >= 1
    assert by_pods.p95.latency == pytest.approx(by_prometheus.p95.latency, rel=0.5)
    assert by_pods.rate == pytest.approx(by_prometheus.rate, abs=3 * by_pods.rate_error)

    stuck = [asyncio.create_task(call(0, max_tokens=10_000)) for _ in range(7)]
    await listen_until(listeners, lambda heard: heard.traffic.overdue == heard.traffic.demand == 7)
    by_pods, by_prometheus = (listener.heard.traffic for listener in listeners)
    assert exact_parts(by_pods) == exact_parts(by_prometheus)
    assert (by_pods.waiting, by_pods.in_flight) == (3, {"cpu": 4})
    assert listeners[0].heard.busy == listeners[1].heard.busy
    for task in stuck:
        task.cancel()


async def test_for_gateways(lab, bench):  # noqa: F811
    async def respond(request):
        await asyncio.sleep(float(request.query["sleep"]))
        return web.Response(status=int(request.query["status"]))

    await bench.add_server(respond)
    bench.configure(revision=7, limits=Limits(latency=0.7))
    pod = bench.gateways[0].pod
    pod = pod | {"spec": {}, "metadata": pod["metadata"] | {"name": "w-gateway-1"}}
    address = f"{pod['status']['podIP']}:{names.GATEWAY_ADMIN_PORT}"
    lab.targets.append((address, {"namespace": "n", "pod": "w-gateway-1"}))
    context = lab.context(lab.start_prometheus().url)
    listeners = [
        lab.listener(context, source, {"gateway": [pod]}, GatewayFeed, routing="Gateway")
        for source in SOURCES
    ]
    await listen_until(listeners, is_complete)

    for sleep, status in [(0, 200)] * 5 + [(0.8, 200), (0, 500), (0, 404)]:
        await bench.call(path=f"/?sleep={sleep}&status={status}")
    stuck = [bench.call(path="/?sleep=25&status=200") for _ in range(5)]
    await listen_until(listeners, lambda heard: heard.traffic.overdue == heard.traffic.demand == 5)
    by_pods, by_prometheus = (listener.heard.traffic for listener in listeners)
    assert exact_parts(by_pods) == exact_parts(by_prometheus)
    assert by_prometheus.recent.plus(Counts(met=6, late=1, errors=1), -1).total == 0
    assert (by_prometheus.recent.over_latency, by_prometheus.recent.declined) == (1, 1)
    assert listeners[1].report.follows(7) and listeners[0].heard.busy == listeners[1].heard.busy
    for task in stuck:
        task.cancel()
