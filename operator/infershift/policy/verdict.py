"""Whether recent traffic kept the promise. It rests on exact counts; percentiles are only quoted."""

from dataclasses import dataclass

from infershift.policy import words
from infershift.policy.decision import Reason
from infershift.policy.observation import Traffic
from infershift.policy.spec import LATE_SHARE, PolicySpec
from infershift.routing.snapshot import Counts

_LEAST_REQUESTS = 10


@dataclass(frozen=True, slots=True)
class Verdict:
    # None: too few requests, or figures too coarse, to judge by.
    met: bool | None
    reason: Reason
    clause: str


def goodput(traffic: Traffic) -> float | None:
    """At most this, if some answers may have been late."""
    return _share_met(traffic.recent, traffic.overdue)


def patient_goodput(traffic: Traffic) -> float | None:
    return _share_met(traffic.patient.counts, traffic.patient.overdue)


def _share_met(counts: Counts, overdue: int) -> float | None:
    offered = counts.total + overdue
    return counts.met / offered if offered else None


def judge(spec: PolicySpec, traffic: Traffic) -> Verdict:
    recent, limits = traffic.recent, spec.limits
    offered = recent.total + traffic.overdue
    if spec.unjudged and offered < _LEAST_REQUESTS:
        return Verdict(None, Reason.SIGNAL_NOT_OFFERED, spec.unjudged)
    if offered < _LEAST_REQUESTS:
        return Verdict(
            None, Reason.TOO_FEW_REQUESTS, f"fewer than {_LEAST_REQUESTS} recent requests to judge by"
        )

    share = recent.met / offered
    summary = f"goodput is {words.percent(share)} of {offered} requests (target {spec.goodput * 100:g}%)"
    under_target = share < spec.goodput - 1e-9
    if under_target and 2 * recent.errors > recent.missed + traffic.overdue:
        return Verdict(False, Reason.SERVER_ERRORS, f"{summary}, and {recent.errors} were server errors")
    for name, over, limit, p95 in (
        ("p95", recent.over_latency, limits.latency, traffic.p95.latency),
        ("p95 time to first token", recent.over_first_token, limits.first_token, traffic.p95.first_token),
        ("p95 time per token", recent.over_per_token, limits.per_token, traffic.p95.per_token),
    ):
        if limit and over > LATE_SHARE * recent.answered:
            value = f"{words.duration(p95)}, " if p95 and p95 > limit else ""
            count = f"{over} of {recent.answered} answers"
            clause = f"{name} is {value}over its {words.duration(limit)} limit ({count})"
            return Verdict(False, Reason.LATENCY_OVER_LIMIT, clause)
    # Under overload the gateway answers new requests first, so the late ones are those that still wait.
    if under_target and spec.has_gateway and min(traffic.overdue, traffic.waiting) > recent.missed:
        late = (
            f"latency is over its {words.duration(spec.patience)} limit for {traffic.overdue} open requests"
        )
        return Verdict(False, Reason.LATENCY_OVER_LIMIT, f"{late}, so {summary}")
    if under_target:
        return Verdict(False, Reason.GOODPUT_UNDER_TARGET, summary)
    if spec.unjudged:
        return Verdict(None, Reason.SIGNAL_NOT_OFFERED, spec.unjudged)
    could_miss = (
        recent.late + recent.unsure > LATE_SHARE * recent.answered
        or (recent.met - recent.unsure) / offered < spec.goodput - 1e-9
    )
    if recent.unsure and could_miss:
        clause = f"{recent.unsure} of {recent.answered} answers may be on either side of a limit"
        return Verdict(
            None, Reason.BETWEEN_BUCKETS, f"{clause}: {traffic.doubt}" if traffic.doubt else clause
        )
    return Verdict(True, Reason.WITHIN_LIMITS, summary)
