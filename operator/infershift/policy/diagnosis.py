"""Where the time goes, and whether other hardware could change that."""

from typing import Literal

from infershift.policy import words
from infershift.policy.decision import Reason, Why
from infershift.policy.observation import Phases, Traffic
from infershift.policy.spec import LATE_SHARE, PolicySpec
from infershift.policy.verdict import judge

Bottleneck = Literal["None", "Queue", "Compute", "Orchestration", "Gateway"]

_SATURATED = 0.9
# A saturated gateway holds each slot a little longer, but not by this much.
_REPLICAS_ARE_BUSY_SECONDS = 1.0
# With this share of a request upstream, even a GPU that took no time would gain too little.
_MOSTLY_UPSTREAM = 0.7


def diagnose(spec: PolicySpec, traffic: Traffic) -> Bottleneck:
    if gateway_is_saturated(traffic):
        return "Gateway"
    verdict, slowest = judge(spec, traffic), traffic.slowest
    if verdict.met is not False or verdict.reason is Reason.SERVER_ERRORS:
        return "None"
    if _tokens_are_slow(traffic):
        return "Compute"
    if not _too_slow_unqueued(spec, slowest) and (slowest or traffic.waiting):
        return "Queue"
    return "Orchestration" if upstream_is_slow(spec, traffic) else "Compute"


def gateway_is_saturated(traffic: Traffic) -> Why | None:
    replicas_are_busy = traffic.slowest is None or traffic.slowest.service >= _REPLICAS_ARE_BUSY_SECONDS
    if traffic.gateway_load < _SATURATED or (traffic.waiting and replicas_are_busy):
        return None
    return Why(
        Reason.GATEWAY_SATURATED,
        f"the gateway is busy {words.percent(traffic.gateway_load)} of the time (threshold "
        f"{words.percent(_SATURATED)}) at {words.rate(traffic.rate)}, so no GPU is added; request a core "
        "for it in gateway.template, or use `routing: Direct`",
    )


def upstream_is_slow(spec: PolicySpec, traffic: Traffic) -> Why | None:
    slowest = traffic.slowest
    if slowest is None or not slowest.upstream or _tokens_are_slow(traffic):
        return None
    # Only the time that a limit covers counts.
    whole = slowest.service if spec.limits.latency or not slowest.first_token else slowest.first_token
    # An answer that is not streamed has no first token to be late with.
    answering = spec.limits.latency is not None and not traffic.recent.over_first_token
    if slowest.upstream < _MOSTLY_UPSTREAM * whole and not spec.limits.overdue(slowest.upstream, answering):
        return None
    # A queue is made by all requests, and not by the slowest.
    if not _too_slow_unqueued(spec, slowest) and slowest.upstream_share < _MOSTLY_UPSTREAM:
        return None
    return Why(
        Reason.UPSTREAM_IS_SLOW,
        f"the slowest requests spend {words.duration(slowest.upstream)} of their "
        f"{words.duration(slowest.service)} on retrieval and tools, which a GPU would not speed up",
    )


def hardware_is_not_the_cause(spec: PolicySpec, traffic: Traffic) -> Why | None:
    return gateway_is_saturated(traffic) or upstream_is_slow(spec, traffic)


def cheaper_remedies(spec: PolicySpec) -> str:
    """A clause for a move to GPU, or nothing if both remedies are in place."""
    untried = [
        remedy
        for remedy, in_place in (
            ("admission limits (maxInputTokens, maxOutputTokens)", spec.bounds_requests),
            ("a quantized model on CPU", spec.cpu_is_quantized),
        )
        if not in_place
    ]
    return f"; {' or '.join(untried)} might have been enough" if untried else ""


def _too_slow_unqueued(spec: PolicySpec, slowest: Phases | None) -> bool:
    limits = spec.limits
    return slowest is not None and (
        limits.overdue(slowest.service, answering=True) or limits.overdue(slowest.first_token)
    )


def _tokens_are_slow(traffic: Traffic) -> bool:
    return traffic.recent.over_per_token > LATE_SHARE * traffic.recent.answered
