"""Behind the gateway, an existing Deployment shrinks only if it is known that nobody goes around it."""

import pytest

from infershift.controller.feeds.gateways import GatewayFeed
from tests.gateway.conftest import bench  # noqa: F401
from tests.sources.conftest import is_complete, listen_until
from tests.sources.test_bad_signals import Exporter

EXISTING = {"routing": "Gateway", "cpu": {"deploymentRef": {"name": "w-cpu"}}}


@pytest.fixture
async def listen(lab, bench):  # noqa: F811
    async def listen(exporter, runtime):
        pods = {
            "gateway": [bench.gateways[0].pod | {"spec": {}}],
            "cpu": [await lab.add_pod(exporter.runner)],
        }
        listener = lab.listener(
            lab.context("http://127.0.0.1"), "Pods", pods, GatewayFeed, runtime=runtime, **EXISTING
        )
        await listen_until([listener], is_complete)
        return listener

    return listen


async def test_not_while_its_own_metrics_cannot_be_read(listen):
    listener = await listen(exporter := Exporter(), "vLLM")
    exporter.answer = 500
    await listen_until([listener], lambda heard: heard.fault)
    assert (listener.heard.fault.reason, listener.heard.traffic.complete) == ("ScrapeFailed", False)


async def test_with_no_metrics_not_while_another_service_selects_it(listen):
    listener = await listen(Exporter(), "Generic")
    listener.other_services = ["theirs"]
    await listener.listen()
    assert "Service theirs" in listener.heard.fault.message and not listener.heard.traffic.complete
