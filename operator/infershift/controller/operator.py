"""The kopf wiring. Its one handler only passes workloads on, so kopf adds no finalizer or annotation."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import kopf

from infershift import names
from infershift.controller.applier import CHILD_KINDS
from infershift.controller.cache import Cache
from infershift.controller.context import Context
from infershift.controller.fleet import Fleet
from infershift.controller.health import health_runner
from infershift.controller.metrics import Metrics
from infershift.kube.client import API_FAILURES, Kube
from infershift.kube.objects import WORKLOAD
from infershift.kube.official import connect
from infershift.kube.watches import Watches
from infershift.manifests.install import Install
from infershift.signals.gateways import pod_session
from infershift.sources.prometheus import Prometheus
from infershift.sources.settings import PrometheusSettings
from infershift.web import listening

logger = logging.getLogger(__name__)


async def run_operator(
    install: Install,
    settings: PrometheusSettings | None,
    namespaces: Sequence[str],
    host: str | None,
    port: int,
) -> None:
    # It would log a line for every status write.
    logging.getLogger("kopf.objects").setLevel(logging.WARNING)
    async with connect() as kube, pod_session() as session, asyncio.TaskGroup() as tasks:
        cache, prometheus = Cache(kube, CHILD_KINDS, namespaces), Prometheus(settings) if settings else None
        context = Context(kube, cache, Watches(kube), session, prometheus, install, Metrics())
        fleet, started = Fleet(context), asyncio.Event()
        watches = [tasks.create_task(mirror.run()) for mirror in cache.mirrors]
        watches.append(tasks.create_task(context.watches.run()))
        async with listening(health_runner(context, fleet, started), host, port):
            # A loop that began before this would take replicas that it had not yet heard of for missing.
            await context.cache.synced()
            watches.append(tasks.create_task(cache.pools.tidy(cache.gpus_held)))
            await _resource_served(kube)
            await kopf.operator(
                registry=_registry(fleet),
                settings=_settings(),
                standalone=True,
                # kopf would otherwise look up a user name, which the image's user does not have.
                identity=cast(Any, "infershift"),
                clusterwide=not namespaces,
                namespaces=namespaces,
                ready_flag=started,
            )
        fleet.stop()
        for watch in watches:
            watch.cancel()


def _registry(fleet: Fleet) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()
    kopf.on.login(registry=registry)(kopf.login_via_client)

    @kopf.on.event(names.GROUP, names.VERSION, names.PLURAL, registry=registry)
    async def on_workload(event: kopf.RawEvent, **_: Any) -> None:
        fleet.on_workload(dict(event["object"]), exists=event["type"] != "DELETED")

    @kopf.on.cleanup(registry=registry)
    async def on_exit(**_: Any) -> None:
        fleet.stop()

    return registry


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    # Scanning would need rights to every CRD and namespace.
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    return settings


async def _resource_served(kube: Kube) -> None:
    """Without scanning, kopf looks for the resource once."""
    while True:
        with suppress(*API_FAILURES):
            if await kube.find(WORKLOAD.root):
                return
        logger.warning("waiting for the CustomResourceDefinition %s.%s", names.PLURAL, names.GROUP)
        await asyncio.sleep(2)
