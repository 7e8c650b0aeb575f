"""A workload's conditions. Ready, Reconciling and Stalled follow kstatus."""

from collections.abc import Iterable
from typing import Literal

from infershift.api.status import Condition
from infershift.api.workload import Workload
from infershift.controller.cache import Key
from infershift.controller.observer import Sight
from infershift.kube.objects import SERVICE, format_time
from infershift.policy import words
from infershift.policy.decision import Decision, Why
from infershift.policy.observation import Blocker
from infershift.policy.situation import sentence
from infershift.policy.verdict import judge
from infershift.signals.gateways import Fault

Truth = Literal["True", "False", "Unknown"]
_MAX_MESSAGE = 1000


def state(kind: str, status: Truth, reason: str, message: str) -> Condition:
    return Condition(type=kind, status=status, reason=reason, message=message[:_MAX_MESSAGE])


def stamped(
    conditions: Iterable[Condition], previous: list[Condition], generation: int, now: float
) -> list[Condition]:
    """Lays conditions over the previous ones, keeping the time of each whose status has not changed."""
    merged = {condition.type: condition for condition in previous}
    for condition in conditions:
        before = merged.get(condition.type)
        since = (
            before.last_transition_time if before and before.status == condition.status else format_time(now)
        )
        merged[condition.type] = condition.model_copy(
            update={"last_transition_time": since, "observed_generation": generation}
        )
    return list(merged.values())


def assess(
    workload: Workload, sight: Sight, decision: Decision, faults: dict[Key, Fault], was_ready: bool
) -> list[Condition]:
    fault = next(iter(faults.values()), None)
    ready = _ready(sight, decision, faults.get((SERVICE, workload.service_name)), fault, was_ready)
    stalled = (
        state("Stalled", "True", fault.reason, fault.message)
        if fault
        else state("Stalled", "False", "Applied", "Every object is applied.")
    )
    return [
        ready,
        limits_met(sight),
        connected(sight),
        _blocked(sight, decision, fault),
        _reconciling(sight, ready, stalled=fault is not None),
        stalled,
    ]


def limits_met(sight: Sight) -> Condition:
    traffic = sight.observation.traffic
    if traffic is None:
        return state("LimitsMet", "Unknown", "NoSignals", "No gateway has reported.")
    verdict = judge(sight.spec, traffic)
    truth: Truth = "Unknown" if verdict.met is None else "True" if verdict.met else "False"
    return state("LimitsMet", truth, verdict.reason, sentence(verdict.clause))


def connected(sight: Sight) -> Condition:
    if fault := sight.report.fault:
        consequence = "" if sight.report.complete else " No capacity is removed meanwhile."
        return state("Connected", "False", fault.reason, fault.message + consequence)
    if not sight.report.ready:
        return state("Connected", "Unknown", "NoGateway", "No gateway is ready.")
    return state(
        "Connected", "True", "AllHopsOpen", "The operator reaches the gateways, and they reach their pods."
    )


def _ready(
    sight: Sight, decision: Decision, service_fault: Fault | None, fault: Fault | None, was_ready: bool
) -> Condition:
    replicas = sight.observation.replicas
    if service_fault:
        return state("Ready", "False", service_fault.reason, service_fault.message)
    if not sight.gateways.ready or not (was_ready or sight.routable):
        cause = sight.gateways.blocker or fault or sight.report.fault
        return _not_ready(cause, "No gateway is ready yet.")
    if ready := sum(found.ready for found in replicas.values()):
        return state("Ready", "True", "Serving", f"{words.replicas(ready, 'ready')} can take requests.")
    if decision.placement == "Idle":
        return state(
            "Ready", "True", "Idle", "At zero replicas. The gateway holds requests while one starts."
        )
    wanted = [replicas[target] for target, plan in decision.plans.items() if plan.replicas]
    if was_ready and not sight.stranded:
        return state("Ready", "True", "Holding", "The gateway holds requests while a replica starts.")
    return _not_ready(
        next((found.blocker for found in wanted if found.blocker), None), "No replica is ready yet."
    )


def _not_ready(cause: Blocker | Fault | None, otherwise: str) -> Condition:
    return (
        state("Ready", "False", cause.reason, _text(cause))
        if cause
        else state("Ready", "False", "Starting", otherwise)
    )


def _blocked(sight: Sight, decision: Decision, fault: Fault | None) -> Condition:
    blockers = [
        found.blocker for found in (*sight.observation.replicas.values(), sight.gateways) if found.blocker
    ]
    causes = [cause for cause in (fault, *blockers, *decision.holds) if cause]
    if not causes:
        return state("Blocked", "False", "NothingInTheWay", "Nothing is in the way.")
    messages = dict.fromkeys(map(_text, causes))
    return state("Blocked", "True", causes[0].reason, " ".join(messages))


def _reconciling(sight: Sight, ready: Condition, *, stalled: bool) -> Condition:
    """About the spec only. Scaling and moving are the workload's normal life."""
    if stalled:
        return state("Reconciling", "False", "Stalled", "See the Stalled condition.")
    if sight.rolling_out:
        return state(
            "Reconciling", "True", "RollingOut", f"Pods are being replaced: {', '.join(sight.rolling_out)}."
        )
    if ready.status != "True":
        return state("Reconciling", "True", ready.reason, ready.message)
    return state("Reconciling", "False", "UpToDate", "The pods match the spec.")


def _text(cause: Blocker | Fault | Why) -> str:
    return sentence(cause.message.rstrip(". "))
