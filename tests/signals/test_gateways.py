import orjson
import pytest
from aiohttp import web

from e2e.harness.processes import free_ports
from infershift import names
from infershift.signals.gateways import GatewayPoller, pod_session
from infershift.web import app_runner, listening
from tests.signals.test_window import QUIET

GOOD = orjson.dumps(QUIET)


def pod(name, address):
    return {
        "metadata": {"name": name, "creationTimestamp": "2027-01-01T00:00:00Z"},
        "spec": {},
        "status": {"podIP": address, "conditions": [{"type": "Ready", "status": "True"}]},
    }


async def poll_twice(monkeypatch, pods, **response):
    async def snapshot(_):
        return web.Response(**response)

    monkeypatch.setattr(names, "GATEWAY_ADMIN_PORT", free_ports(1)[0])
    async with (
        pod_session() as session,
        listening(app_runner(web.get("/snapshot", snapshot)), "127.0.0.1", names.GATEWAY_ADMIN_PORT),
    ):
        poller = GatewayPoller(session)
        assert (await poller.poll(pods, 100)).fault is None
        return await poller.poll(pods, 110)


@pytest.mark.parametrize(
    "response",
    [
        *(
            {"body": GOOD.replace(b'"idle_seconds":0', b'"idle_seconds":' + bad)}
            for bad in (b"NaN", b"Infinity", b"-1", b"1e30")
        ),
        {"body": b""},
        {"body": b"{}"},
        {"body": b"[" * 100_000},
        {"body": GOOD + b" " * 2**20},
        {"body": GOOD, "status": 500},
        {"status": 302, "headers": {"Location": "/snapshot"}},
    ],
    ids=["nan", "infinite", "negative", "absurd", "empty", "no fields", "deep", "huge", "error", "redirect"],
)
async def test_a_bad_snapshot_is_unknown_and_named(monkeypatch, response):
    report = await poll_twice(monkeypatch, [pod("a", "127.0.0.1")], **response)
    assert (report.snapshots, report.complete, report.fault.reason) == ({}, False, "BadSnapshot")


async def test_one_silent_gateway_makes_the_figures_incomplete(monkeypatch):
    report = await poll_twice(monkeypatch, [pod("a", "127.0.0.1"), pod("b", "127.0.0.2")], body=GOOD)
    assert (report.snapshots, report.complete, report.fault.reason) == (
        {"a": QUIET},
        False,
        "GatewayUnreachable",
    )
    assert not report.follows(QUIET.revision)


async def test_a_gateway_cut_off_from_the_api_server_is_named(monkeypatch):
    report = await poll_twice(monkeypatch, [pod("a", "127.0.0.1")], body=GOOD.replace(b"true", b"false"))
    assert (report.complete, report.fault.reason) == (False, "ApiServerUnreachable")
