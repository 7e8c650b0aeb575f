import asyncio

import aiohttp

from e2e.harness.processes import free_ports
from infershift.controller import fleet as fleet_module
from infershift.controller.cache import Cache
from infershift.controller.context import Context
from infershift.controller.fleet import Fleet
from infershift.controller.health import health_runner
from infershift.controller.metrics import Metrics
from infershift.controller.reconciler import Reconciler
from infershift.manifests.install import Install
from infershift.web import listening


async def test_the_probes_fail_when_a_loop_is_stuck(monkeypatch):
    async def hang(_):
        await asyncio.Event().wait()

    monkeypatch.setattr(Reconciler, "_reconcile", hang)
    context = Context(None, Cache(None, (), ()), None, None, None, Install("image"), Metrics())
    fleet, (port,) = Fleet(context), free_ports(1)
    fleet.on_workload({"metadata": {"namespace": "team", "name": "model", "uid": "1", "generation": 1}}, True)
    async with (
        listening(health_runner(context, fleet, asyncio.Event()), "127.0.0.1", port),
        aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http,
    ):
        assert [(await http.get(path)).status for path in ("/healthz", "/readyz")] == [200, 503]
        monkeypatch.setattr(fleet_module, "_STUCK_SECONDS", 0)
        response = await http.get("/healthz")
        assert (response.status, await response.text()) == (500, "stuck: team/model\n")
    fleet.stop()
