"""Each bad signal is named, and removes no capacity, from either source."""

import asyncio
import re
import time
from dataclasses import replace

import pytest
from aiohttp import web

from infershift.policy.decide import decide
from infershift.policy.observation import Observation, Replicas
from infershift.sources import scraping
from infershift.web import app_runner
from tests.metering.support import vllm
from tests.policy.support import CPU, GPU, memory_at, spec_of
from tests.sources.conftest import is_complete, listen_until

GOOD = vllm([1] * 5)
SIGNALS = {
    "waiting": "vllm:num_requests_waiting",
    "running": "vllm:num_requests_running",
    "answered": "vllm:request_success_total",
    "latency": "vllm:e2e_request_latency_seconds_bucket",
}
SPEC = spec_of(replace(CPU, max_replicas=12), GPU, routing="Direct")


def spoiled(name, value):
    return re.sub(rf"^({name}\{{.*\}}) .*$", rf"\1 {value}", GOOD, flags=re.M)


def without(name, text=GOOD):
    return re.sub(rf"^{name}.*\n", "", text, flags=re.M)


# What the pod answers, and then the reason and some words of the fault from the pod and from Prometheus.
MISSING = ("MetricsMissing", "vllm:num_requests_waiting")
CASES = {
    "empty": ("", MISSING, MISSING),
    **{
        f"{signal} is {value}": (spoiled(name, value), *[("MetricsInvalid", name)] * 2)
        for signal, name in SIGNALS.items()
        for value in ("NaN", "+Inf", "-Inf", "-3")
    },
    "no latency": (without("vllm:e2e"), *[("MetricsMissing", "vllm:e2e_request_latency_seconds")] * 2),
    "not metrics": ('vllm:num_requests_waiting{a="} 1', ("MetricsInvalid", "text format"), MISSING),
    "HTTP 400": (400, ("ScrapeFailed", "HTTP 400"), MISSING),
    "redirect": (302, ("ScrapeFailed", "HTTP 302"), MISSING),
    "timeout": (None, ("ScrapeTimedOut", "no whole answer"), MISSING),
    "huge": (GOOD + f"# {'x' * 1000}\n" * 4300, ("ScrapeTooLarge", "4 MiB"), None),
    "endless labels": (
        GOOD + "".join(f'vllm:num_requests_waiting{{a="{number}"}} 0\n' for number in range(2500)),
        ("ScrapeTooLarge", "too many series"),
        None,
    ),
    "endless edges": (
        GOOD + "".join(f'{SIGNALS["latency"]}{{le="{200 + edge}"}} 5\n' for edge in range(2500)),
        *[("ScrapeTooLarge", "too many series")] * 2,
    ),
}


class Exporter:
    def __init__(self):
        self.answer = GOOD
        self.runner = app_runner(web.get("/metrics", self.respond))

    async def respond(self, _):
        if self.answer is None:
            await asyncio.sleep(3)
        if isinstance(self.answer, int):
            return web.Response(status=self.answer, headers={"Location": "/elsewhere"})
        return web.Response(text=self.answer)


def replicas_after_15_minutes(traffic):
    observation = Observation(traffic, {"cpu": Replicas(live=8, ready=8)})
    memory, counts = memory_at("cpu"), []
    for now in range(0, 900, 10):
        decision, memory = decide(SPEC, observation, memory, now)
        counts.append(decision.plans["cpu"].replicas)
        assert memory.stored.move is None
    return counts


async def test_a_pod_that_goes_bad_beside_a_healthy_one(lab, monkeypatch, subtests):
    monkeypatch.setattr(scraping, "_TIMEOUT", scraping.aiohttp.ClientTimeout(total=2))
    healthy = await lab.add_pod(Exporter().runner)
    exporters = {case: Exporter() for case in CASES}
    pods = {case: await lab.add_pod(exporter.runner) for case, exporter in exporters.items()}
    context = lab.context(lab.start_prometheus().url)
    listeners = {
        (case, source): (lab.listener(context, source, {"cpu": [healthy, pods[case]]}), expected)
        for case, (_, *faults) in CASES.items()
        for source, expected in zip(("Pods", "Prometheus"), faults, strict=True)
        if expected
    }
    everyone = [listener for listener, _ in listeners.values()]
    await listen_until(everyone, is_complete)
    assert replicas_after_15_minutes(everyone[0].heard.traffic)[-1] == 1

    for case, exporter in exporters.items():
        exporter.answer = CASES[case][0]
    await listen_until(everyone, lambda heard: heard.fault)
    for (case, source), (listener, (reason, words)) in listeners.items():
        with subtests.test(case, source=source):
            fault = listener.heard.fault
            assert (fault.reason, words in fault.message) == (reason, True), fault
            assert "1 of 2 pods are affected" in fault.message
            assert min(replicas_after_15_minutes(listener.heard.traffic)) == 8

    # The queue is still good where the latency is not, and may add capacity.
    exporters["no latency"].answer = without("vllm:e2e", vllm([1] * 5, waiting=20, running=1))
    growing = [listeners["no latency", source][0] for source in ("Pods", "Prometheus")]
    await listen_until(growing, lambda heard: heard.traffic and heard.traffic.demand == 21)
    for listener in growing:
        assert listener.heard.fault and replicas_after_15_minutes(listener.heard.traffic)[0] > 8

    for exporter in exporters.values():
        exporter.answer = GOOD
    await listen_until(everyone, lambda heard: is_complete(heard) and not heard.fault)
    assert all(listener.heard.traffic.recent.total == 0 for listener in everyone)


async def test_stale_samples_and_a_prometheus_that_goes_away(lab):
    stamping, plain, unused = Exporter(), Exporter(), Exporter()
    stamped_at = int(time.time() * 1000)
    # Series with the exporter's own timestamps linger for five minutes.
    stamping.answer = re.sub(r"^(vllm.*)$", rf"\1 {stamped_at}", GOOD, flags=re.M)
    unused.answer = ""
    pods = [await lab.add_pod(exporter.runner) for exporter in (stamping, plain, unused)]
    context = lab.context(lab.start_prometheus().url, max_sample_age_seconds=4)
    stale, good = (lab.listener(context, "Prometheus", {"cpu": [pod]}) for pod in pods[:2])
    unused_tgi = lab.listener(context, "Prometheus", {"cpu": [pods[2]]}, runtime="TGI")
    await listen_until([good, unused_tgi], is_complete)
    await listen_until([stale], lambda heard: heard.fault and heard.fault.reason == "MetricsStale")
    assert min(replicas_after_15_minutes(stale.heard.traffic)) == 8

    lab.server.stop()
    await listen_until([good], lambda heard: heard.fault)
    assert good.heard.fault.reason == "PrometheusUnreachable"
    assert min(replicas_after_15_minutes(good.heard.traffic)) == 8


@pytest.mark.parametrize(
    ("answer", "reason", "words"),
    [
        ({"status": 400, "text": "namespace=~other-team"}, "PrometheusError", "HTTP 400"),
        ({"status": 503}, "PrometheusError", "HTTP 503"),
        ({"status": 302, "headers": {"Location": "/login"}}, "PrometheusError", "HTTP 302"),
        ({"text": "<html>"}, "PrometheusError", "not a query's result"),
        ({"text": '{"data": {"result": [1]}}'}, "PrometheusError", "not a query's result"),
        ({"body": b" " * 2**21}, "ScrapeTooLarge", "over 1 MiB"),
        (None, "PrometheusTimedOut", "no whole answer in 0.5s"),
    ],
    ids=["400", "503", "redirect", "html", "shape", "huge", "timeout"],
)
async def test_a_stand_in_for_prometheus_that_fails(lab, monkeypatch, answer, reason, words):
    async def query(_):
        await asyncio.sleep(0 if answer else 1)
        return web.Response(**answer or {})

    monkeypatch.setattr("infershift.sources.querying.MAX_BYTES", 2**20)
    pod = await lab.add_pod(app_runner(web.post("/api/v1/query", query)))
    context = lab.context(f"http://{lab.targets[0][0]}", timeout_seconds=0.5)
    listener = lab.listener(context, "Prometheus", {"cpu": [pod]})
    await listen_until([listener], lambda heard: heard.fault)
    fault = listener.heard.fault
    assert (fault.reason, words in fault.message, listener.heard.traffic) == (reason, True, None), fault
    assert "other-team" not in fault.message


async def test_a_pod_on_its_nodes_network_is_not_called(lab):
    pod = await lab.add_pod(Exporter().runner)
    pod["spec"]["hostNetwork"] = True
    listener = lab.listener(lab.context("http://127.0.0.1"), "Pods", {"cpu": [pod]})
    await listener.listen()
    assert listener.heard.traffic is None and "node's network" in listener.heard.fault.message
