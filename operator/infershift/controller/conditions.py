"""A workload's conditions. Ready, Reconciling and Stalled follow kstatus."""

from collections.abc import Iterable
from typing import Literal

from infershift.api.status import Condition
from infershift.api.workload import Workload
from infershift.controller.cache import Key
from infershift.controller.observer import Sight
from infershift.controller.readiness import readiness
from infershift.kube.objects import format_time
from infershift.metering.rows import Fault
from infershift.policy.decision import Decision, Why
from infershift.policy.observation import Blocker
from infershift.policy.situation import sentence
from infershift.policy.verdict import judge

Truth = Literal["True", "False", "Unknown"]
_MAX_MESSAGE = 1000


def state(kind: str, status: Truth, reason: str, message: str) -> Condition:
    return Condition(type=kind, status=status, reason=reason, message=message[:_MAX_MESSAGE])


def stamped(
    conditions: Iterable[Condition], previous: list[Condition], generation: int, now: float
) -> list[Condition]:
    """The last of each type, keeping the time of each whose status has not changed."""
    known = {condition.type: condition for condition in previous}
    merged = {}
    for condition in conditions:
        before = known.get(condition.type)
        since = (
            before.last_transition_time if before and before.status == condition.status else format_time(now)
        )
        merged[condition.type] = condition.model_copy(
            update={"last_transition_time": since, "observed_generation": generation}
        )
    return list(merged.values())


def assess(
    workload: Workload,
    sight: Sight,
    decision: Decision,
    faults: dict[Key, Fault],
    hindrances: list[Fault | None],
    was_ready: bool,
) -> list[Condition]:
    fault = next(iter(faults.values()), None)
    is_ready, reason, message = readiness(workload, sight, decision, faults, was_ready)
    ready = state("Ready", "True" if is_ready else "False", reason, sentence(message.rstrip(". ")))
    objections = [found.objection for found in sight.existing.values() if not workload.only_recommends]
    stalled = (
        state("Stalled", "True", fault.reason, fault.message)
        if fault
        else state("Stalled", "False", "Applied", "Every object is applied.")
    )
    return [
        ready,
        limits_met(sight),
        *([connected(sight)] if sight.behind_gateway else []),
        signals_healthy(workload, sight),
        *_can_drain(sight),
        _blocked(sight, decision, [fault, *objections, *hindrances]),
        _reconciling(sight, ready, stalled=fault is not None),
        stalled,
    ]


def limits_met(sight: Sight) -> Condition:
    traffic = sight.observation.traffic
    if traffic is None:
        return state("LimitsMet", "Unknown", "NoSignals", f"There are no figures from {sight.source}.")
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


def signals_healthy(workload: Workload, sight: Sight) -> Condition:
    traffic = sight.observation.traffic
    if fault := sight.signal_fault:
        healthy = traffic is not None and traffic.complete and sight.spec.sees_load
        consequence = "" if healthy else " No capacity is removed meanwhile."
        return state("SignalsHealthy", "False", fault.reason, fault.message + consequence)
    if traffic is None:
        return state("SignalsHealthy", "Unknown", "NoSignals", f"Waiting for figures from {sight.source}.")
    message = f"The figures come from {sight.source}."
    if workload.spec.routing == "None" and sight.spec.idle_after != workload.spec.placement.idle_after:
        message += " It has no inProgress series, so the last worker is never stopped."
    return state("SignalsHealthy", "True", "Reporting", message)


def _can_drain(sight: Sight) -> list[Condition]:
    found = [existing for existing in sight.existing.values() if existing.deployment]
    if risks := [existing.drain_risk for existing in found if existing.drain_risk]:
        return [state("CanDrain", "False", risks[0].reason, " ".join(risk.message for risk in risks))]
    message = "The existing pods have a way, and the time, to finish their work when scaled in."
    return [state("CanDrain", "True", "PodsFinishTheirWork", message)] if found else []


def _blocked(sight: Sight, decision: Decision, faults: list[Fault | None]) -> Condition:
    blockers = [
        found.blocker for found in (*sight.observation.replicas.values(), sight.gateways) if found.blocker
    ]
    causes = [cause for cause in (*faults, *blockers, *decision.holds) if cause]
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
