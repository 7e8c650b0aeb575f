import asyncio
import json
import logging

import pytest
from aiohttp import web
from prometheus_client import generate_latest

from infershift.gateway.phases import MAX_ROUTES, upstream_timings
from infershift.metering.gateway_meter import GatewayMeter
from infershift.metering.rows import Row, Scrape
from tests.gateway.conftest import Gate, answer, until

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
USAGE = {"prompt_tokens": 7, "completion_tokens": 3}


@pytest.fixture
def records(capsys, caplog):
    """Waits for this many records, and returns them with everything that was logged."""
    caplog.set_level(logging.INFO, "infershift")
    lines = []

    async def records(count):
        await until(lambda: lines.extend(capsys.readouterr().out.splitlines()) or len(lines) >= count)
        return [json.loads(line) for line in lines], "".join(lines) + caplog.text

    return records


def rows(gateway):
    families = gateway.metrics.registry.collect()
    return [Row(sample.name, sample.labels, sample.value) for family in families for sample in family.samples]


async def retrieving(request):
    await asyncio.sleep(0.03)
    headers = {
        "Server-Timing": "retrieval;dur=20, tools;dur=5, total;dur=30",
        "X-Seen": request.headers.get("traceparent", ""),
    }
    return web.json_response({"text": 'secret answer "prompt_tokens": 99', "usage": USAGE}, headers=headers)


@pytest.mark.parametrize("through", [0, 1], ids=["owner", "forwarded"])
async def test_a_request_leaves_one_record_with_its_phases_and_no_secret(bench, records, through):
    await bench.add_server(retrieving)
    await bench.add_gateway()
    headers = {
        "Authorization": "Bearer secret",
        "X-Infershift-Route": "support/answer",
        "traceparent": f"00-{TRACE}-00f067aa0ba902b7-01",
    }
    response = await bench.call(through, "/secret?key=secret", data=b"secret prompt", headers=headers)
    (record,), everything = await records(1)
    assert "secret" not in everything
    assert (response.headers["X-Seen"], response.headers["X-Infershift-Request-Id"]) == (
        headers["traceparent"],
        record["id"],
    )
    expected = {"route": "support/answer", "trace": TRACE, "tier": "cpu", "lane": "urgent", "status": 200}
    expected |= {
        "tokens_in": 7,
        "tokens_out": 3,
        "tokens_estimated": False,
        "retrieval_ms": 20,
        "tools_ms": 5,
    }
    assert {key: record[key] for key in expected} == expected
    phases = ("acknowledgement", "queue_wait", "retrieval", "tools", "generation")
    assert sum(record[f"{phase}_ms"] for phase in phases) == pytest.approx(record["total_ms"], abs=0.1)
    assert bench.snapshot().samples[0].upstream == pytest.approx(0.025)


async def test_a_stream_a_refusal_and_a_caller_who_left_are_recorded(bench, records):
    gate = Gate()

    async def serve(request):
        if request.path == "/wait":
            return await gate(request)
        return web.Response(body=b"data: 1\n\ndata: 2\n\ndata: [DONE]\n\n", content_type="text/event-stream")

    await bench.add_server(serve)
    bench.configure(max_input_tokens=100)
    await bench.call(path="/v1/completions", json={"prompt": "four" * 10}, headers={"X-Request-Id": 'a"b'})
    await bench.call(headers={"X-Infershift-Route": 'bad "name"'})
    left = bench.call(path="/wait")
    await until(lambda: gate.active)
    left.cancel()
    (stream, refusal, gone), _ = await records(3)
    assert [stream[key] for key in ("id", "tokens_in", "tokens_out", "tokens_estimated")] == [
        'a"b',
        10,
        2,
        True,
    ]
    assert (refusal["status"], refusal["error"], refusal["route"]) == (400, "invalid_header", None)
    assert gone["status"] == 499


async def test_route_names_in_metrics_are_bounded(bench):
    await bench.add_server(answer)
    for number in range(MAX_ROUTES + 5):
        await bench.call(headers={"X-Infershift-Route": f"route-{number}"})
    totals = {
        row.labels["route"]: row.value
        for row in rows(bench.gateways[0])
        if row.name.endswith("phase_seconds_count") and row.labels["phase"] == "total"
    }
    assert (len(totals), totals["route-0"], totals["(other)"]) == (MAX_ROUTES + 1, 1, 5)
    assert b'phase_seconds_bucket{le="+Inf",phase="generation",route="route-0"} 1.0' in generate_latest(
        bench.gateways[0].metrics.registry
    )


async def test_an_operator_that_reads_prometheus_learns_the_lanes_phases_and_load(bench):
    gateway, meter = bench.gateways[0], GatewayMeter("gateway")
    patient = bench.call(headers={"X-Infershift-Lane": "patient"})
    await until(lambda: bench.snapshot().patient.waiting)
    before = meter.take(Scrape(0, rows(gateway)))
    assert (before.patient.waiting, before.waiting, before.arrivals) == (1, 0, 0)
    assert before.patient.rate_needed > 0
    await bench.add_server(retrieving)
    await asyncio.gather(patient, bench.call())
    gateway.meter.load = 0.95
    after = meter.take(Scrape(15, rows(gateway)))
    assert (after.patient.counts.met, after.counts["cpu"].met, after.load) == (1, 1, 0.95)
    assert after.samples[0].upstream == pytest.approx(0.025, rel=0.5)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("retrieval;dur=1500", {"retrieval": 1.5}),
        ('Tool;desc="a, retrieval;dur=9";dur=250, tools; dur="750"', {"tools": 1.0}),
        ("inference;dur=900, total;dur=1000, retrieval", {}),
        ("retrieval;dur=NaN, tools;dur=-5, tool;dur=1e999", {}),
    ],
)
def test_server_timing_is_read(header, expected):
    assert upstream_timings([header]) == expected
