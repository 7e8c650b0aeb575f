"""Why a move in progress should be undone: it is going wrong, or its reason has gone."""

from infershift.policy import words
from infershift.policy.decision import Reason
from infershift.policy.disruption import dependable
from infershift.policy.evidence import cpu_is_enough, gpu_is_cheaper, gpu_is_no_faster
from infershift.policy.memory import Move, Step
from infershift.policy.pools import pool_is_cheaper
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec
from infershift.policy.verdict import judge
from infershift.routing.snapshot import Counts

SHIFT_DEADLINE = 120.0
# From the trial's last request, since sparse traffic brings them slowly.
_TRIAL_DEADLINE = 900.0
_LONGEST_TRIAL = 3 * 3600.0
_LEAST_FAILURES = 3


def no_longer_allowed(situation: Situation, target: TargetSpec) -> str:
    other_pool = target.is_gpu and situation.gpu is not None
    subject = situation.spec.pinned_by or "the spec"
    return f"{subject} no longer allows {target.place if other_pool else target.tier}"


def is_only_for_cost(situation: Situation, move: Move) -> bool:
    """A move to GPU that began for cost is needed all the same if CPU has missed the limits since."""
    misses = situation.traffic is not None and judge(situation.spec, situation.traffic).met is False
    return move.reason is Reason.CHEAPER_ON_GPU and not misses


def failing_requests(situation: Situation, move: Move, destination: TargetSpec) -> str | None:
    proven, traffic, tier = situation.memory.proven, situation.traffic, destination.tier
    # A wrong model name or path on one tier shows as client errors.
    if (
        not move.declines_are_usual
        and proven.declined >= _LEAST_FAILURES
        and 2 * proven.declined > proven.total
    ):
        return f"{proven.declined} of {proven.total} requests on {tier} got a 3xx or 4xx status"
    # The patient lane is not counted by target, so it is the witness only where there is no other.
    patient = traffic.patient.counts if traffic and not proven.total else Counts()
    takes_requests = move.step is not Step.STARTING or not situation.is_return(move)
    most_fail = patient.errors >= _LEAST_FAILURES and 2 * patient.errors > patient.total
    if (
        most_fail
        and takes_requests
        and situation.replicas(destination).ready
        and traffic
        and not traffic.rate
    ):
        return f"{patient.errors} of {patient.total} patient requests failed once {tier} took them"
    # A GPU inherits the backlog that called for it, and errors may be the requests' own. So it is only
    # blamed if most requests fail there, and so is a CPU that is known to be no worse.
    if (destination.is_gpu and not situation.is_return(move)) or gpu_is_no_faster(situation):
        failed = proven.errors >= _LEAST_FAILURES and 2 * proven.errors > proven.total
        return f"{proven.errors} of {proven.total} requests on {tier} failed" if failed else None

    late = 0
    if move.step is Step.SHIFTING and traffic:
        late = min(traffic.overdue, traffic.waiting + traffic.in_flight.get(destination.name, 0))
    missed, total = proven.missed + late, proven.total + late
    if missed >= _LEAST_FAILURES and missed > 2 * situation.spec.miss_budget * total:
        return f"{missed} of {total} requests on {tier} missed the limits"
    if proven.unsure >= _LEAST_FAILURES and missed + proven.unsure > 2 * situation.spec.miss_budget * total:
        doubt = f": {traffic.doubt}" if traffic and traffic.doubt else ""
        return f"{proven.unsure} of {total} requests on {tier} may have missed the limits{doubt}"
    return None


def missed_deadline(situation: Situation, move: Move, destination: TargetSpec) -> str | None:
    # Replicas that come and go send a move back a step, so the whole of it has a deadline too.
    whole = 2 * destination.start_timeout + SHIFT_DEADLINE + _LONGEST_TRIAL * situation.is_return(move)
    if situation.now - move.began > whole:
        return f"the move did not finish within {words.duration(whole)}"
    lag = situation.traffic.lag if situation.traffic else 0.0
    deadline = {Step.TRIAL: _TRIAL_DEADLINE, Step.SHIFTING: SHIFT_DEADLINE + lag}.get(
        move.step, destination.start_timeout
    )
    if situation.now - move.since <= deadline:
        return None
    replicas = situation.replicas(destination)
    cause = f" ({replicas.blocker.message})" if replicas.blocker else ""
    return (
        f"the step {move.step} did not finish within {words.duration(deadline)}, with {replicas.ready} of "
        f"{words.replicas(situation.scale(destination).replicas, destination.tier)} ready{cause}"
    )


def second_thoughts(
    situation: Situation, move: Move, source: TargetSpec, destination: TargetSpec
) -> str | None:
    traffic = situation.traffic
    if traffic is None or not situation.rate_is_known:
        return None
    load = words.rate(traffic.rate)
    if not destination.is_gpu:
        if not cpu_is_enough(situation, destination, source, traffic, margin=False):
            return f"at {load}, CPU would not keep the limits for less than GPU"
    elif source.is_gpu:
        if situation.is_return(move) and not pool_is_cheaper(situation, source, destination, margin=False):
            return f"at {load}, {destination.place} would not keep the limits for less than {source.place}"
        recovered = dependable(situation, source) >= situation.scale(source).replicas
        if move.reason is Reason.POOL_UNAVAILABLE and recovered and not situation.replicas(destination).ready:
            return f"{source.place} has its replicas after all"
    elif move.step is Step.STARTING:
        if is_only_for_cost(situation, move) and situation.is_measured(destination):
            if not gpu_is_cheaper(situation, source, destination, margin=False):
                return f"at {load}, GPU as measured would not cost less than CPU"
        elif situation.is_measured(source) and not situation.replicas(source).blocked:
            enough = cpu_is_enough(situation, source, destination, traffic)
            if enough and (
                gpu_is_no_faster(situation)
                or situation.lasted("cpu is enough") >= situation.spec.demote_after
            ):
                return enough.message
    return None
