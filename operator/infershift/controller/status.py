"""Builds a workload's status from one pass."""

from infershift.api import status as api
from infershift.api.workload import Workload
from infershift.controller.observer import Sight
from infershift.controller.stored import dump_memory
from infershift.kube.objects import format_time
from infershift.policy import words
from infershift.policy.decision import Decision
from infershift.policy.diagnosis import diagnose
from infershift.policy.memory import Memory
from infershift.policy.observation import Traffic
from infershift.policy.spec import PolicySpec
from infershift.policy.verdict import goodput, patient_goodput
from infershift.routing.table import RoutingTable

_DECISIONS_KEPT = 20


def decided_status(
    previous: api.WorkloadStatus,
    workload: Workload,
    sight: Sight,
    decision: Decision,
    memory: Memory,
    table: RoutingTable,
    conditions: list[api.Condition],
    now: float,
) -> api.WorkloadStatus:
    stored, time = memory.stored, format_time(now)
    targets = [
        api.Target(
            name=name,
            replicas=plan.replicas,
            ready_replicas=sight.observation.replicas[name].ready,
            shrinks_at=format_time(plan.shrinks_at) if plan.shrinks_at else None,
            waiting_for=sight.observation.replicas[name].waiting_for,
            max_replicas=sight.spec.targets[name].max_replicas if name in sight.existing else None,
        )
        for name, plan in decision.plans.items()
    ]
    decisions = [
        api.Decision(
            time=time, from_=change.before, to=change.after, reason=change.reason, message=change.message
        )
        for change in decision.changes
    ]
    move = stored.move and api.Move(
        from_=stored.move.source,
        to=stored.move.destination,
        reason=stored.move.reason,
        step=stored.move.step,
        since=format_time(stored.move.since),
    )
    ready = next(condition for condition in conditions if condition.type == "Ready")
    why_here = move.reason if move else stored.reason
    return api.WorkloadStatus(
        observed_generation=previous.observed_generation,
        placement=decision.placement,
        reason=ready.reason if ready.status != "True" or workload.only_recommends else why_here,
        move=move,
        endpoint=_endpoint(workload, sight),
        observed=observed(sight.spec, sight.observation.traffic if sight.spec.sees_load else None, now),
        replicas=api.Replicas(cpu=_ratio(sight, targets, gpu=False), gpu=_ratio(sight, targets, gpu=True)),
        targets=targets,
        decisions=[*previous.decisions, *decisions][-_DECISIONS_KEPT:],
        conditions=conditions,
        routing=table.to_json(),
        memory=dump_memory(memory),
    )


def observed(spec: PolicySpec, traffic: Traffic | None, now: float) -> api.Observed | None:
    if traffic is None:
        return None
    share, patient_share = goodput(traffic), patient_goodput(traffic)
    return api.Observed(
        time=format_time(now),
        p95=_duration(traffic.p95.latency),
        time_to_first_token=_duration(traffic.p95.first_token),
        time_per_output_token=_duration(traffic.p95.per_token),
        goodput=None if share is None else f"{'<=' * bool(traffic.recent.unsure)}{words.percent(share)}",
        requests_per_second=round(traffic.rate, 2) if traffic.counted else None,
        queue_depth=traffic.waiting,
        in_flight=sum(traffic.in_flight.values()),
        patient_goodput=None if patient_share is None else words.percent(patient_share),
        patient_queue_depth=traffic.patient.waiting or None,
        bottleneck=diagnose(spec, traffic),
    )


def _endpoint(workload: Workload, sight: Sight) -> str | None:
    has_service = sight.behind_gateway or (workload.spec.routing == "Direct" and not workload.only_recommends)
    if not has_service or workload.service_port is None:
        return None
    scheme = "http://" if sight.behind_gateway else ""
    return f"{scheme}{workload.service_name}.{workload.namespace}.svc:{workload.service_port}"


def _duration(seconds: float | None) -> str | None:
    return None if seconds is None else words.duration(seconds)


def _ratio(sight: Sight, targets: list[api.Target], *, gpu: bool) -> str:
    tier = [target for target in targets if sight.spec.targets[target.name].is_gpu == gpu]
    return f"{sum(target.ready_replicas for target in tier)}/{sum(target.replicas for target in tier)}"
