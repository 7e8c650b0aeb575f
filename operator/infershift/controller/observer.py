"""Gathers what one workload's policy needs to know."""

import time
from collections import defaultdict
from dataclasses import dataclass, replace

from infershift import names
from infershift.api.workload import Workload
from infershift.controller.cache import Holdings, Key
from infershift.controller.children import live_deployments
from infershift.controller.clues import ClueFinder
from infershift.controller.context import Context
from infershift.controller.translate import with_departing
from infershift.kube.objects import DEPLOYMENT
from infershift.policy.observation import Blocker, Observation, Replicas
from infershift.policy.spec import PolicySpec
from infershift.routing.table import RoutingTable
from infershift.signals.blockers import Surroundings
from infershift.signals.gateways import Fault, GatewayPoller, GatewayReport
from infershift.signals.pods import PodCensus
from infershift.signals.streak import Streak
from infershift.signals.window import Window

_GATEWAY_START_TIMEOUT = 300.0
_ENDPOINT_SECONDS = 3.0
_SETTLE_SECONDS = 5.0
# A pod can be unschedulable for a moment on its way, as in a swap or before a node is announced.
_STRANDED_SECONDS = 20.0


@dataclass(frozen=True)
class Sight:
    # The spec's targets, and those that have left it but still have pods.
    spec: PolicySpec
    observation: Observation
    gateways: Replicas
    report: GatewayReport
    rolling_out: tuple[str, ...]
    # The Deployment controller has seen every change, or has had time to.
    settled: bool
    # A gateway has been ready for long enough that nodes send the Service's traffic to it.
    routable: bool
    # For a while now, no replica has been ready or on its way.
    stranded: bool


class Observer:
    def __init__(self, context: Context, holdings: Holdings) -> None:
        self._context = context
        self._holdings = holdings
        self._poller = GatewayPoller(context.gateway_session)
        self._window = Window()
        self._censuses: defaultdict[str, PodCensus] = defaultdict(PodCensus)
        self._finders: defaultdict[str, ClueFinder] = defaultdict(lambda: ClueFinder(context.kube))
        self._fingerprints: dict[str, str] = {}
        self._gateway_ready = Streak()
        self._stranded = Streak()
        self._unsettled = Streak()

    async def look(
        self, workload: Workload, spec: PolicySpec, table: RoutingTable, faults: dict[Key, Fault]
    ) -> Sight:
        holdings, cache, now = self._holdings, self._context.cache, time.time()
        report = await self._poller.poll(holdings.pods_of(names.GATEWAY), now)
        deployments = live_deployments(workload, holdings)
        departing = {
            target: live["spec"]["replicas"]
            for target, live in deployments.items()
            if target not in (*spec.targets, names.GATEWAY)
            and (live["spec"]["replicas"] or holdings.pods_of(target))
        }
        spec = with_departing(spec, departing, table)

        around = Surroundings(cache.draining_nodes, cache.allocatable, report.unreachable, now)
        timeouts = {name: target.start_timeout for name, target in spec.targets.items()}
        replicas: dict[str, Replicas] = {}
        for component, start_timeout in (timeouts | {names.GATEWAY: _GATEWAY_START_TIMEOUT}).items():
            pods = holdings.pods_of(component)
            clues = await self._finders[component].find(pods, list(holdings.pods.values()), now)
            found = self._censuses[component].take(
                deployments.get(component), pods, clues, start_timeout, around
            )
            fault = faults.get((DEPLOYMENT, workload.child_name(component)))
            if fault and component not in deployments:
                found = replace(found, blocked=1, blocker=Blocker(fault.reason, fault.message))
            replicas[component] = found
        gateways = replicas.pop(names.GATEWAY)

        fingerprints = {name: target.fingerprint for name, target in spec.targets.items()}
        measurable = [
            name
            for name, found in replicas.items()
            if found.ready and not found.outdated and self._fingerprints.get(name) == fingerprints[name]
        ]
        self._fingerprints = fingerprints
        # With a watch down, the pods that we know of may be long gone.
        complete = report.complete and cache.healthy
        traffic = self._window.update(report.snapshots, measurable, time.monotonic(), complete=complete)
        rolling_out = tuple(
            component for component, found in (replicas | {names.GATEWAY: gateways}).items() if found.outdated
        )
        behind = any(
            live.get("status", {}).get("observedGeneration", 0) < live["metadata"]["generation"]
            for live in deployments.values()
        )
        settled = self._unsettled.lasted(behind, now) > _SETTLE_SECONDS or not behind
        routable = self._gateway_ready.lasted(gateways.ready > 0, now) >= _ENDPOINT_SECONDS
        hope = any(
            found.ready
            or found.starting
            or found.terminating
            or (found.blocker and found.blocker.node_coming)
            for found in replicas.values()
        )
        stranded = (
            self._stranded.lasted(not hope and any(found.blocked for found in replicas.values()), now)
            >= _STRANDED_SECONDS
        )
        observation = Observation(traffic, replicas, report.follows(table.revision))
        return Sight(spec, observation, gateways, report, rolling_out, settled, routable, stranded)
