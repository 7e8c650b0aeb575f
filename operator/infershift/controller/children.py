"""Which objects a workload has, and the order in which they are applied."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from infershift import names
from infershift.api.workload import Workload
from infershift.controller.applier import Applier, is_owned, key_of
from infershift.controller.cache import Holdings, Key
from infershift.controller.context import Context
from infershift.kube.client import ApiError
from infershift.kube.objects import DEPLOYMENT, POD, SERVICE, Object, annotation, is_ready, label, name_of
from infershift.manifests import gateway, targets
from infershift.manifests.common import disruption_budget
from infershift.manifests.network import network_policies
from infershift.manifests.service import Backend, service
from infershift.metering.rows import Fault
from infershift.policy.decision import Plan
from infershift.signals.pods import is_doomed

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


def live_deployments(workload: Workload, holdings: Holdings) -> dict[str, Object]:
    """By component."""
    return {
        label(live, names.COMPONENT_LABEL): live
        for (kind, name), live in holdings.children.items()
        if kind is DEPLOYMENT
        and is_owned(live, workload.uid)
        and name == workload.child_name(label(live, names.COMPONENT_LABEL))
    }


@dataclass
class Children:
    """One round of applying."""

    context: Context
    workload: Workload
    holdings: Holdings
    applier: Applier
    faults: dict[Key, Fault] = field(default_factory=dict)
    # Targets whose existing Deployment has taken over. Until then, one of our own keeps serving.
    handed_over: Collection[str] = ()
    _wanted: set[Key] = field(default_factory=set)

    async def apply(
        self, plans: dict[str, Plan], backend: Backend | None, gateway_disruptions: int, busy: dict[str, int]
    ) -> dict[Key, Fault]:
        workload, install = self.workload, self.context.install
        # After a change of routing, the gateway stays for as long as the Service points at it.
        has_gateway = workload.spec.routing == "Gateway" or bool(backend and backend.is_gateway)
        if install.network_peers:
            for policy in network_policies(workload, install.network_peers, gateway=has_gateway):
                await self._ensure(policy)
        deployments = live_deployments(workload, self.holdings)
        for target, plan in plans.items():
            if target not in workload.references:
                await self._apply_target(target, plan, deployments.get(target), busy)
            elif target not in self.handed_over:
                self._wanted.update(
                    key for key in self.holdings.children if key[1] == workload.child_name(target)
                )
        if has_gateway:
            await self._apply_gateway(gateway_disruptions)
        port = workload.service_port
        if workload.spec.routing != "None" and not (
            backend and port and await self._ensure(service(workload, backend, port))
        ):
            # Callers keep the old Service until the new one works.
            self._wanted.update(key for key in self.holdings.children if key[0] is SERVICE)
        await self.applier.prune(workload, self._wanted)
        return self.faults

    async def _apply_gateway(self, disruptions: int) -> None:
        workload, install = self.workload, self.context.install
        dependants = (
            gateway.gateway_binding(workload, install),
            gateway.gateway_deployment(workload, install),
        )
        self._wanted.update(map(key_of, dependants))
        # Someone else's account of the same name must neither get the role nor lend its own rights.
        if await self._ensure(gateway.gateway_account(workload)):
            for dependant in dependants:
                await self._ensure(dependant)
        await self._ensure(disruption_budget(workload, names.GATEWAY, disruptions))

    async def _apply_target(self, target: str, plan: Plan, live: Object | None, busy: dict[str, int]) -> None:
        workload = self.workload
        if live and 0 < plan.replicas < live["spec"]["replicas"]:
            await self._mark_who_goes_first(target, busy)
        in_spec = target in workload.tiers
        applied = in_spec and await self._ensure(
            targets.target_deployment(workload, target, plan, self.context.install, live)
        )
        if live and not applied:
            await self._ensure(targets.rescaled_deployment(workload, target, plan, live))
        if in_spec and workload.spec.routing != "None":
            await self._ensure(targets.headless_service(workload, target))
        await self._ensure(disruption_budget(workload, target, plan.disruptions))

    async def _mark_who_goes_first(self, target: str, busy: dict[str, int]) -> None:
        for pod in filter(is_ready, self.holdings.pods_of(target)):
            cost = str(-1 if is_doomed(pod, self.context.cache.draining_nodes) else busy.get(name_of(pod), 0))
            if cost != (annotation(pod, _DELETION_COST) or "0"):
                # It is only a hint: whichever pod goes, it drains first.
                with suppress(ApiError):
                    path = POD.path(self.workload.namespace, name_of(pod))
                    await self.context.kube.merge(path, {"metadata": {"annotations": {_DELETION_COST: cost}}})

    async def _ensure(self, wanted: Object) -> bool:
        self._wanted.add(key_of(wanted))
        fault = await self.applier.ensure(self.workload, wanted)
        if fault:
            self.faults.setdefault(key_of(wanted), fault)
        return fault is None
