"""The existing Deployments that a workload refers to. Their replica count is all that is ever written."""

import time
from dataclasses import dataclass, field, replace

from infershift.api.workload import Workload
from infershift.controller.applier import is_owned
from infershift.controller.cache import Key
from infershift.controller.context import Context
from infershift.kube.client import FIELD_MANAGER, ApiError
from infershift.kube.objects import (
    AUTOSCALER,
    DEPLOYMENT,
    POD,
    SCALED_OBJECT,
    SERVICE,
    Object,
    is_pod_of,
    is_terminating,
    label_selector,
    name_of,
    pod_labels,
)
from infershift.metering.rows import Fault
from infershift.policy.decision import Plan
from infershift.signals.ownership import autoscalers_of, drain_risk, objection, replicas_writer

_RIVAL_REPORT_SECONDS = 300.0
# How long an answer is taken to last where only its tokens have limits.
_STREAM_SECONDS = 120.0


@dataclass(frozen=True)
class Existing:
    deployment: Object | None
    pods: list[Object] = field(default_factory=list)
    # Why it may not be scaled.
    objection: Fault | None = None
    drain_risk: Fault | None = None
    set_by_others: bool = False
    # The most replicas that anyone else has given or allowed it.
    most_replicas: int = 0
    other_services: tuple[str, ...] = ()


class ExistingDeployments:
    def __init__(self, context: Context, most_replicas: dict[str, int]) -> None:
        self._context = context
        self._most = most_replicas
        # By Deployment uid: its generation and replicas when we last set or accepted them.
        self._ours: dict[str, tuple[int, int]] = {}
        self._rival: tuple[Fault, float] | None = None

    @property
    def rival_writer(self) -> Fault | None:
        return self._rival[0] if self._rival and time.monotonic() < self._rival[1] else None

    async def look(self, workload: Workload) -> dict[str, Existing]:
        return {
            target: await self._look(workload, target, name) for target, name in workload.references.items()
        }

    async def scale(
        self, workload: Workload, found: dict[str, Existing], plans: dict[str, Plan]
    ) -> dict[Key, Fault]:
        faults = {}
        for target, existing in found.items():
            live, replicas = existing.deployment, plans[target].replicas
            if live is None or existing.objection:
                continue
            metadata = live["metadata"]
            generation, ours = metadata["generation"], self._ours.get(metadata["uid"])
            # The watch has yet to show our last write.
            if ours and generation < ours[0]:
                continue
            if replicas != live["spec"]["replicas"]:
                # With the version, the write fails if the opt-in label has gone since it was seen.
                scale = {
                    "metadata": {"resourceVersion": metadata["resourceVersion"]},
                    "spec": {"replicas": replicas},
                }
                try:
                    await self._context.kube.merge(
                        f"{DEPLOYMENT.path(workload.namespace, name_of(live))}/scale", scale
                    )
                except ApiError as error:
                    if error.status not in (400, 403, 422):
                        raise
                    message = f"The API server refused to scale Deployment {name_of(live)}: {error}"
                    faults[DEPLOYMENT, name_of(live)] = Fault("ObjectRefused", message)
                    continue
                generation += 1
            self._ours[metadata["uid"]] = generation, replicas
        return faults

    async def _look(self, workload: Workload, target: str, name: str) -> Existing:
        watches, namespace = self._context.watches, workload.namespace
        listed = await watches.list(DEPLOYMENT.path(namespace), fieldSelector=f"metadata.name={name}")
        live = next((each for each in listed if not is_terminating(each)), None)
        if live is None:
            return Existing(None, [], Fault("DeploymentNotFound", f"There is no Deployment {name} here."))
        pods = await watches.list(POD.path(namespace), labelSelector=label_selector(pod_labels(live["spec"])))
        hpas = autoscalers_of(name, await watches.list(AUTOSCALER.path(namespace)))
        scaled = autoscalers_of(name, await watches.list(SCALED_OBJECT.path(namespace), optional=True))
        refusal = objection(workload.name, live, hpas, scaled) or _unknown_port(workload, target, live)

        uid, replicas = live["metadata"]["uid"], live["spec"]["replicas"]
        if refusal or workload.only_recommends or workload.spec.suspend:
            self._ours.pop(uid, None)
        ours = self._ours.get(uid)
        overwritten = bool(ours and live["metadata"]["generation"] >= ours[0] and replicas != ours[1])
        if ours and overwritten:
            self._note_rival(live, ours[1])
        allowed = [
            *(hpa["spec"]["maxReplicas"] for hpa in hpas),
            *(each["spec"].get("maxReplicaCount", 0) for each in scaled),
            replicas if replicas_writer(live) != FIELD_MANAGER else 0,
        ]
        most = self._most[target] = max(self._most.get(target, 0), *allowed)
        own_pods = [pod for pod in pods if is_pod_of(pod, name)]
        worker = workload.spec.routing == "None"
        longest = min(workload.request_timeout, workload.limits.latency or _STREAM_SECONDS)
        risk = drain_risk(live, workload.runtime, longest, worker=worker)
        set_by_others = overwritten or (not ours and not workload.only_recommends)
        return Existing(
            live, own_pods, refusal, risk, set_by_others, most, await self._other_services(workload, live)
        )

    async def _other_services(self, workload: Workload, live: Object) -> tuple[str, ...]:
        if workload.spec.routing != "Gateway":
            return ()
        labels = live["spec"]["template"]["metadata"].get("labels", {})
        return tuple(
            name_of(service)
            for service in await self._context.watches.list(SERVICE.path(workload.namespace))
            if (selector := service["spec"].get("selector"))
            and selector.items() <= labels.items()
            and not is_owned(service, workload.uid)
        )

    def _note_rival(self, live: Object, ours: int) -> None:
        message = (
            f"The field manager {replicas_writer(live) or 'of another tool'} changed the replicas of "
            f"Deployment {name_of(live)} from {ours} to {live['spec']['replicas']}. "
            "If that is a GitOps tool, have it ignore spec.replicas."
        )
        self._rival = Fault("RivalWriter", message), time.monotonic() + _RIVAL_REPORT_SECONDS


def with_existing(workload: Workload, found: dict[str, Existing]) -> Workload:
    """The same object if nothing but their replica counts has changed."""
    specs = {
        target: {key: existing.deployment["spec"][key] for key in ("selector", "template")}
        for target, existing in found.items()
        if existing.deployment
    }
    return workload if specs == workload.existing else replace(workload, existing=specs)


def _unknown_port(workload: Workload, target: str, live: Object) -> Fault | None:
    if workload.spec.routing == "None" or replace(workload, existing={target: live["spec"]}).port_of(target):
        return None
    message = f"The server of Deployment {name_of(live)} does not declare exactly one port. Set spec.port."
    return Fault("PortUnknown", message)
