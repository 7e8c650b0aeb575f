"""Real servers on loopback, and a real Prometheus that scrapes them."""

import asyncio
import itertools
import time
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from e2e.harness.processes import free_ports
from e2e.harness.prometheus import local_prometheus
from infershift.controller.feeds.base import Scene
from infershift.controller.feeds.servers import ServerFeed
from infershift.controller.translate import policy_spec
from infershift.policy.observation import Replicas
from infershift.signals.gateways import pod_session
from infershift.sources.prometheus import Prometheus
from infershift.sources.settings import PrometheusSettings
from infershift.web import listening
from tests.manifests.test_model_pod import workload as parsed


class Lab:
    def __init__(self, stack, session, folder):
        self.session = session
        self.port = free_ports(1)[0]
        self.targets = []
        self._stack, self._folder = stack, folder
        self._numbers = itertools.count(1)

    async def add_pod(self, runner, namespace="n"):
        number = next(self._numbers)
        name, host = f"w-cpu-{number}", f"127.0.78.{number}"
        await self._stack.enter_async_context(listening(runner, host, self.port))
        self.targets.append((f"{host}:{self.port}", {"namespace": namespace, "pod": name}))
        return {
            "metadata": {"name": name},
            "spec": {"containers": [{"name": "server"}]},
            "status": {"podIP": host, "conditions": [{"type": "Ready", "status": "True"}]},
        }

    def start_prometheus(self, **options):
        self.server = self._stack.enter_context(
            local_prometheus(self._folder, self.targets, interval="500ms", **options)
        )
        return self.server

    def context(self, url, **settings):
        prometheus = Prometheus(PrometheusSettings(url=url, **{"poll_seconds": 0.2} | settings))
        return SimpleNamespace(pod_session=self.session, prometheus=prometheus)

    def listener(self, context, source, pods, feed=ServerFeed, **spec):
        spec = {
            "routing": "Direct",
            "runtime": "vLLM",
            "port": self.port,
            "signals": {"source": source},
        } | spec
        workload = parsed(**spec)
        return Listener(feed(context, workload), policy_spec(workload, behind_gateway=False), pods)


class Listener:
    def __init__(self, feed, spec, pods):
        self.heard, self.other_services = None, ()
        self._feed, self._spec, self._pods = feed, spec, pods

    async def listen(self):
        self.report = await self._feed.fetch(self._pods)
        self.heard = self._feed.hear(Scene(self._spec, {"cpu": Replicas(1, 1)}, ["cpu"], self.other_services))


async def listen_until(listeners, holds, seconds=60):
    """Until it holds for every listener at once."""
    deadline = time.monotonic() + seconds
    while True:
        await asyncio.gather(*(listener.listen() for listener in listeners))
        pending = [listener.heard for listener in listeners if not holds(listener.heard)]
        if not pending:
            return
        assert time.monotonic() < deadline, pending
        await asyncio.sleep(0.2)


def is_complete(heard):
    return heard.traffic is not None and heard.traffic.complete and heard.traffic.settled


@pytest.fixture
async def lab(tmp_path):
    async with AsyncExitStack() as stack, pod_session() as session:
        yield Lab(stack, session, tmp_path)
