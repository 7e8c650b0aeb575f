"""Gathers what one workload's policy needs to know."""

import time
from dataclasses import dataclass, replace

from infershift import names
from infershift.api.workload import Workload
from infershift.controller.cache import Holdings, Key
from infershift.controller.census import Census, as_existing
from infershift.controller.children import live_deployments
from infershift.controller.context import Context
from infershift.controller.existing import Existing
from infershift.controller.feeds.base import Heard, Scene
from infershift.controller.feeds.choice import FeedChoice
from infershift.controller.feeds.queues import queue_source
from infershift.controller.front import choose_backend, current_backend
from infershift.controller.gates import Gatekeeper
from infershift.controller.timetable import Timetable
from infershift.controller.translate import policy_spec, with_departing, with_findings
from infershift.kube.objects import DEPLOYMENT, Object
from infershift.metering.rows import Fault
from infershift.policy.memory import Stored
from infershift.policy.needs import needs_gpu
from infershift.policy.observation import Blocker, Observation, Replicas
from infershift.policy.spec import PolicySpec
from infershift.routing.table import RoutingTable
from infershift.signals.blockers import Surroundings
from infershift.signals.gateways import GatewayReport
from infershift.signals.streak import Streak

_GATEWAY_START_TIMEOUT = 300.0
_ENDPOINT_SECONDS = 3.0
_SETTLE_SECONDS = 5.0
_FAULT_SECONDS = 5.0
# A pod can be unschedulable for a moment on its way, as in a swap or before a node is announced.
_STRANDED_SECONDS = 20.0


@dataclass(frozen=True)
class Sight:
    # The spec's targets, and those that have left it but still have pods.
    spec: PolicySpec
    observation: Observation
    gateways: Replicas
    behind_gateway: bool
    report: GatewayReport
    existing: dict[str, Existing]
    # Where the figures come from, what has been wrong with them for a while, and each pod's requests.
    source: str
    signal_fault: Fault | None
    busy: dict[str, int]
    rolling_out: tuple[str, ...]
    # The Deployment controller has seen every change, or has had time to.
    settled: bool
    # Whatever takes the Service's traffic has been ready for long enough that nodes send it there.
    routable: bool
    # For a while now, no replica has been ready or on its way.
    stranded: bool


class Observer:
    def __init__(self, context: Context, holdings: Holdings) -> None:
        self._context = context
        self._holdings = holdings
        self._feeds = FeedChoice(context)
        self._census = Census(context.kube)
        self._gatekeeper = Gatekeeper(context)
        self._timetable = Timetable()
        self._translated: tuple[Workload, bool, PolicySpec] | None = None
        self._fingerprints: dict[str, str] = {}
        self._followed_revision = 0
        self._routable, self._stranded, self._unsettled = Streak(), Streak(), Streak()
        self._faulty, self._switched = Streak(), Streak()

    async def look(
        self,
        workload: Workload,
        existing: dict[str, Existing],
        table: RoutingTable,
        faults: dict[Key, Fault],
        stored: Stored,
    ) -> Sight:
        holdings, now = self._holdings, time.time()
        own = live_deployments(workload, holdings)
        behind_gateway = workload.spec.routing == "Gateway" and (
            not workload.only_recommends or names.GATEWAY in own
        )
        spec = self._spec_of(workload, behind_gateway)
        departing = {
            target: live["spec"]["replicas"]
            for target, live in own.items()
            if target not in (*spec.targets, names.GATEWAY)
            and (live["spec"]["replicas"] or holdings.pods_of(target))
        }
        if workload.spec.schedules:
            spec = replace(spec, windows=self._timetable.windows(workload, now))
        needy = needs_gpu(spec, stored)
        has_no_pool = workload.spec.gpu is not None and workload.pools == {}
        spec = with_departing(spec, departing, table, keep_gpus=needy and has_no_pool)
        pods = {
            component: existing[component].pods if component in existing else holdings.pods_of(component)
            for component in (*spec.targets, names.GATEWAY)
        }

        feed = self._feeds.feed(workload, behind_gateway=behind_gateway)
        report = await feed.fetch(pods)
        everything = await self._count(workload, spec, own, existing, pods, report, faults)
        rendered = {name: everything[name] for name in spec.targets if name not in (names.CPU, *existing)}
        everything |= await self._gatekeeper.admit_all(workload, holdings, rendered, needs_gpu=needy)
        replicas = {name: everything[name] for name in spec.targets}
        services = [name for found in existing.values() for name in found.other_services]
        heard = self._hear(feed.hear(Scene(spec, replicas, self._measurable(spec, replicas), services)))

        behind = any(
            live.get("status", {}).get("observedGeneration", 0) < live["metadata"]["generation"]
            for live in own.values()
        )
        front = [everything[names.GATEWAY]] if behind_gateway else replicas.values()
        lasting = self._faulty.lasted(heard.fault is not None, now) >= _FAULT_SECONDS
        return Sight(
            spec=with_findings(spec, workload, existing, heard.slots),
            observation=Observation(
                heard.traffic, replicas, self._follows(workload, table, everything, report)
            ),
            gateways=everything[names.GATEWAY],
            behind_gateway=behind_gateway,
            report=report,
            existing=existing,
            source=feed.source,
            signal_fault=report.fault or (heard.fault if lasting else None),
            busy=heard.busy,
            rolling_out=tuple(name for name, found in everything.items() if found.outdated),
            settled=self._unsettled.lasted(behind, now) > _SETTLE_SECONDS or not behind,
            routable=self._routable.lasted(any(found.ready for found in front), now) >= _ENDPOINT_SECONDS,
            stranded=self._stranded.lasted(_is_hopeless(replicas), now) >= _STRANDED_SECONDS,
        )

    def _spec_of(self, workload: Workload, behind_gateway: bool) -> PolicySpec:
        known = self._translated
        if known is None or known[0] is not workload or known[1] != behind_gateway:
            source = queue_source(self._context, workload)
            # Without a second signal, an empty queue may still have a job in progress.
            may_idle = workload.spec.routing != "None" or bool(source and source.in_progress)
            spec = policy_spec(workload, behind_gateway=behind_gateway, may_idle=may_idle)
            known = self._translated = workload, behind_gateway, spec
        return known[2]

    async def _count(
        self,
        workload: Workload,
        spec: PolicySpec,
        own: dict[str, Object],
        existing: dict[str, Existing],
        pods: dict[str, list[Object]],
        report: GatewayReport,
        faults: dict[Key, Fault],
    ) -> dict[str, Replicas]:
        cache = self._context.cache
        around = Surroundings(
            cache.draining_nodes, cache.allocatable, report.unreachable, time.time(), cache.lost_nodes
        )
        timeouts = {name: target.start_timeout for name, target in spec.targets.items()}
        replicas: dict[str, Replicas] = {}
        for component, start_timeout in (timeouts | {names.GATEWAY: _GATEWAY_START_TIMEOUT}).items():
            deployment = existing[component].deployment if component in existing else own.get(component)
            found = await self._census.count(component, deployment, pods, start_timeout, around)
            fault = faults.get((DEPLOYMENT, workload.child_name(component)))
            if component in existing:
                found = as_existing(found, existing[component])
            elif fault and deployment is None:
                found = replace(found, blocked=1, blocker=Blocker(fault.reason, fault.message))
            replicas[component] = found
        return replicas

    def _measurable(self, spec: PolicySpec, replicas: dict[str, Replicas]) -> list[str]:
        before = self._fingerprints
        self._fingerprints = {name: target.fingerprint for name, target in spec.targets.items()}
        return [
            name
            for name, found in replicas.items()
            if found.ready and not found.outdated and before.get(name) == self._fingerprints[name]
        ]

    def _hear(self, heard: Heard) -> Heard:
        # With a watch down, the pods that we know of may be long gone.
        if heard.traffic and not self._context.cache.healthy:
            return replace(heard, traffic=replace(heard.traffic, complete=False))
        return heard

    def _follows(
        self, workload: Workload, table: RoutingTable, replicas: dict[str, Replicas], report: GatewayReport
    ) -> bool:
        if workload.spec.routing == "None":
            return True
        current = current_backend(workload, self._holdings)
        pointed = current is not None and current == choose_backend(workload, table.routes, replicas, current)
        if workload.spec.routing == "Gateway":
            return report.follows(table.revision) and (current is None or current.is_gateway)
        unchanged, self._followed_revision = self._followed_revision == table.revision, table.revision
        return self._switched.lasted(pointed and unchanged, time.time()) >= _ENDPOINT_SECONDS


def _is_hopeless(replicas: dict[str, Replicas]) -> bool:
    hope = any(
        found.ready or found.starting or found.terminating or (found.blocker and found.blocker.node_coming)
        for found in replicas.values()
    )
    return not hope and any(found.blocked for found in replicas.values())
