"""Real gateways and servers on loopback addresses. Pod events are handed over as a watch would."""

import asyncio
import itertools
from contextlib import AsyncExitStack
from dataclasses import replace

import aiohttp
import pytest
from aiohttp import web

from e2e.harness.processes import free_ports
from infershift import names
from infershift.gateway.server import serving
from infershift.routing.table import Limits, Route, RoutingTable
from infershift.web import listening


class Bench:
    def __init__(self, stack, http):
        self.http = http
        self.gateways = []
        self.port = free_ports(1)[0]
        self._stack = stack
        self._pods = {}
        self._hosts = (f"127.0.77.{number}" for number in itertools.count(1))
        self._table = RoutingTable(1, (Route("cpu", 2, 1.0), Route("gpu", 2, 0.0)), Limits(latency=60))

    async def add_gateway(self):
        """Returns its pod."""
        pod = self._pod("gateway")
        stop, started = asyncio.Event(), asyncio.get_running_loop().create_future()

        async def run():
            async with serving(pod["metadata"]["name"], pod["status"]["podIP"]) as (gateway, _):
                started.set_result(gateway)
                await stop.wait()

        async def close():
            stop.set()
            await task

        task = asyncio.create_task(run())
        self._stack.push_async_callback(close)
        gateway = await started
        gateway.pod, gateway.close = pod, close
        gateway.url = f"http://{pod['status']['podIP']}:{names.GATEWAY_PORT}"
        self.gateways.append(gateway)
        self.configure()
        for known in self._pods.values():
            gateway.on_pod(known, True)
        self.announce(pod)
        return gateway

    async def add_server(self, handler, target="cpu"):
        """Returns its pod. With no handler, nothing listens there."""
        pod = self._pod(target)
        if handler:
            server = web.Server(
                handler, handler_cancellation=True, auto_decompress=False, max_field_size=2**16
            )
            runner = web.ServerRunner(server, shutdown_timeout=0.1)
            await self._stack.enter_async_context(listening(runner, pod["status"]["podIP"], self.port))
        self.announce(pod)
        return pod

    def announce(self, pod):
        self._pods[pod["metadata"]["uid"]] = pod
        for gateway in self.gateways:
            gateway.on_pod(pod, True)

    def terminate(self, pod):
        self.announce(pod | {"metadata": pod["metadata"] | {"deletionTimestamp": "2027-01-01T01:00:00Z"}})

    def configure(self, **changes):
        self._table = replace(self._table, **changes)
        for gateway in self.gateways:
            gateway.on_workload({"metadata": {}, "status": {"routing": self._table.to_json()}}, True)

    def call(self, gateway=0, path="/", **options):
        async def call():
            async with self.http.post(self.gateways[gateway].url + path, **options) as response:
                response.payload = await response.read()
                return response

        return asyncio.create_task(call())

    def snapshot(self, gateway=0):
        return self.gateways[gateway].ledger.snapshot(asyncio.get_running_loop().time())

    def _pod(self, component):
        host = next(self._hosts)
        name = f"{component}-{host.rpartition('.')[2]}"
        return {
            "metadata": {
                "name": name,
                "uid": name,
                "creationTimestamp": f"2027-01-01T00:00:{len(self._pods):02}Z",
                "labels": {names.COMPONENT_LABEL: component},
                "annotations": {names.PORT_ANNOTATION: str(self.port)},
            },
            "status": {"podIP": host, "conditions": [{"type": "Ready", "status": "True"}]},
        }


class Gate:
    """A server that answers only when told to."""

    def __init__(self):
        self.seen = []
        self.active = self.peak = 0
        self.opened = asyncio.Event()

    async def __call__(self, request):
        self.seen.append(await request.read())
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            await self.opened.wait()
        finally:
            self.active -= 1
        return web.Response(text="ok")


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


async def answer(_):
    return web.Response(text="ok")


@pytest.fixture
async def bench(monkeypatch):
    ports = ("GATEWAY_PORT", "GATEWAY_PEER_PORT", "GATEWAY_ADMIN_PORT", "DRAIN_PORT")
    for name, port in zip(ports, free_ports(len(ports)), strict=True):
        monkeypatch.setattr(names, name, port)
    async with (
        AsyncExitStack() as stack,
        aiohttp.ClientSession(auto_decompress=False, timeout=aiohttp.ClientTimeout(total=30)) as http,
    ):
        bench = Bench(stack, http)
        await bench.add_gateway()
        yield bench
