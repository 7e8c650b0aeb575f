"""How many replicas a target that serves should have. It grows in one step, and shrinks after a wait."""

import math
from dataclasses import dataclass

from infershift.policy import words
from infershift.policy.decision import Reason
from infershift.policy.diagnosis import gateway_is_saturated
from infershift.policy.observation import Traffic
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec

# Spare replicas are kept for as long as a new one would take to start, within these bounds.
_LEAST_SHRINK_WAIT = 30.0
_MOST_SHRINK_WAIT = 300.0
_SHRINK_MARGIN = 1.1
# Needing one more this soon after a shrink, with no more load, shows that the shrink was wrong.
_REGRET_SECONDS = 1800.0
_SAME_LOAD = 1.25
_LESSON_SECONDS = 3600.0
# Near the maximum the wish for more comes and goes, and its condition should not.
_CAPPED_SECONDS = 60.0
# Longer than misses from before the last replica was ready stay in the window.
_SHEDDING_SECONDS = 40.0
_FEW_ANSWERS = 3


@dataclass(frozen=True, slots=True)
class _Need:
    replicas: int
    reason: Reason
    evidence: str


@dataclass(frozen=True, slots=True)
class Load:
    """The part of the traffic that a target must carry: all of it, less what another target takes."""

    traffic: Traffic
    rate_elsewhere: float = 0.0
    demand_elsewhere: int = 0
    cautious: bool = False

    @property
    def demand(self) -> int:
        return max(0, self.traffic.demand - self.demand_elsewhere)


def queue_allowance(situation: Situation, target: TargetSpec, *, catching_up: bool = False) -> float:
    """Waiting requests that one replica may have."""
    if target.target_queue_depth is not None:
        return target.target_queue_depth
    capacity = situation.capacity(target)
    if capacity is None and catching_up:
        # With next to no answers after this long at work, a replica can be no faster than this.
        working = situation.traffic is not None and situation.traffic.in_flight.get(target.name)
        if not working or not (elapsed := situation.lasted(f"{target.name} works unmeasured")):
            return math.inf
        patience = min(situation.spec.patience, situation.spec.deadline - situation.now)
        fastest = (target.concurrency + _FEW_ANSWERS) / elapsed
        return max(target.concurrency, fastest * max(patience, situation.start_seconds(target)))
    if capacity is None:
        return target.concurrency
    slack, start = capacity.slack, situation.start_seconds(target)
    if situation.spec.routing == "None" and situation.traffic:
        # A backlog often comes all at once, so it has only what is left of its oldest job's time.
        traffic = situation.traffic
        spent = start + 2 * traffic.lag
        slack = max(slack / 10, slack - traffic.backlog_seconds - spent)
        slack = min(slack, situation.spec.deadline - situation.now - spent - capacity.speed.alone)
    # A replica asked for now would come too late for a backlog that the others clear before it starts.
    seconds = max(slack, start) if catching_up else slack
    return max(1.0, capacity.per_replica * seconds)


def grow(situation: Situation, target: TargetSpec, load: Load) -> None:
    scale, replicas, traffic = situation.scale(target), situation.replicas(target), load.traffic
    tolerable = traffic.waiting <= replicas.ready * queue_allowance(situation, target)
    scale.catching_up = replicas.ready < scale.replicas or (scale.catching_up and not tolerable)

    need = _shortage(situation, target, load, tolerable) or _shedding(situation, target, traffic)
    if target.is_gpu and gateway_is_saturated(traffic):
        need = None
    if need and need.replicas > target.max_replicas:
        beyond = f"that needs {need.replicas} on {target.tier}, and maxReplicas is {target.max_replicas}"
        scale.capped = f"{need.evidence}; {beyond}", situation.now + _CAPPED_SECONDS
    if need and scale.replicas < target.max_replicas:
        regretted = scale.shrunk_at is not None and situation.now - scale.shrunk_at < _REGRET_SECONDS
        if (
            regretted
            and need.replicas == scale.replicas + 1
            and traffic.rate <= _SAME_LOAD * scale.rate_at_shrink
        ):
            scale.too_few = (scale.replicas, scale.rate_at_shrink, situation.now + _LESSON_SECONDS)
        situation.resize(target, min(need.replicas, target.max_replicas), need.reason, need.evidence)
        scale.catching_up, scale.needs = True, ()
    if scale.capped and situation.now < scale.capped[1] and scale.replicas == target.max_replicas:
        situation.block(Reason.AT_MAX_REPLICAS, scale.capped[0])


def _shortage(situation: Situation, target: TargetSpec, load: Load, tolerable: bool) -> _Need | None:
    scale, traffic = situation.scale(target), load.traffic
    allowance = queue_allowance(situation, target, catching_up=scale.catching_up)
    capacity = situation.capacity(target, cautious=load.cautious)
    rate = max(0.0, situation.expected_rate(target, errors=-1) - load.rate_elsewhere)
    # A job queue's rate is that of its own workers, so only its backlog can call for more.
    for_rate = capacity.replicas_for(rate) if capacity and situation.spec.routing != "None" else 0
    # A fixed number of callers keeps any number of replicas busy, so a queue that holds is no reason to grow.
    if capacity and traffic.waiting and tolerable and rate <= 1.1 * scale.replicas * capacity.per_replica:
        for_rate = 0
    # Nor is a slowdown that was only guessed, until something goes wrong.
    if (
        capacity
        and capacity.speed.is_pessimistic_guess
        and not load.cautious
        and tolerable
        and not (traffic.recent.missed or traffic.patient.waiting)
    ):
        for_rate = 0
    if max(load.demand / (target.concurrency + allowance), for_rate) <= scale.replicas:
        return None

    # It is no blip, so the latest reading counts in full.
    demand = max(load.demand, traffic.waiting + sum(traffic.in_flight.values()) - load.demand_elsewhere)
    for_queue = math.ceil(demand / (target.concurrency + allowance))
    if capacity and for_rate > for_queue:
        patient = traffic.patient
        backlog = f"{patient.waiting} patient ones need {words.rate(patient.rate_needed)}, "
        evidence = (
            f"{words.rate(traffic.rate)} arrive, {traffic.waiting} wait, {backlog if patient.waiting else ''}"
            f"and one replica finishes at most {words.rate(capacity.per_replica)}"
        )
        return _Need(for_rate, Reason.ARRIVAL_RATE, evidence)
    evidence = (
        f"{demand} requests are waiting or in flight, "
        f"against {target.concurrency} in flight and {allowance:.0f} waiting for each replica"
    )
    return _Need(for_queue, Reason.QUEUE_DEPTH, evidence)


def _shedding(situation: Situation, target: TargetSpec, traffic: Traffic) -> _Need | None:
    """When callers give up, the queue stops growing and only quick requests finish. Both hide the need."""
    replicas, recent = situation.scale(target).replicas, traffic.recent
    if (
        situation.replicas(target).ready < replicas
        or not traffic.waiting
        or 2 * recent.dropped <= recent.total
    ):
        return None
    if situation.lasted(f"{target.name} sheds on {replicas}") < _SHEDDING_SECONDS:
        return None
    evidence = (
        f"{recent.dropped} of {recent.total} requests were given up or refused, and {traffic.waiting} wait"
    )
    return _Need(2 * replicas, Reason.QUEUE_DEPTH, evidence)


def shrink(situation: Situation, target: TargetSpec, load: Load) -> float | None:
    """Returns when spare replicas will go, if there are any."""
    scale, traffic = situation.scale(target), load.traffic
    capacity = situation.capacity(target, cautious=load.cautious)
    # With no arrival at all, the error alone would keep replicas for slow requests.
    expected = situation.expected_rate(target, errors=2) if traffic.rate else 0.0
    rate = max(0.0, _SHRINK_MARGIN * expected - load.rate_elsewhere)
    # Where the queue cannot be turned into time, none is planned for.
    queue = queue_allowance(situation, target) / 2 if traffic.counted else 0.0
    if situation.spec.routing == "None":
        for_work = math.ceil(traffic.in_flight.get(target.name, 0) / target.concurrency)
    else:
        for_work = capacity.replicas_for(rate) if capacity else 0
    least = situation.least(target) if target is situation.home else target.floor
    need = max(1, least, for_work, math.ceil(load.demand / (target.concurrency + queue)))
    if 2 * traffic.recent.dropped > traffic.recent.total and traffic.waiting:
        need = scale.replicas
    if scale.too_few:
        too_few, at_rate, until = scale.too_few
        if traffic.rate > _SAME_LOAD * at_rate:
            # The load had risen after all, and the queue showed it before the rate did.
            scale.too_few = None
        elif situation.now < until and traffic.rate * _SAME_LOAD > at_rate:
            need = max(need, too_few + 1)
    if need >= scale.replicas or not (traffic.complete and traffic.settled) or not scale.needs:
        scale.needs = ((scale.replicas, situation.now),)
        return None

    wait = min(_MOST_SHRINK_WAIT, max(_LEAST_SHRINK_WAIT, 2 * traffic.lag, situation.start_seconds(target)))
    larger = ((count, at) for count, at in scale.needs if count > need and situation.now - at < wait)
    scale.needs = (*larger, (need, situation.now))
    peak, needed_at = scale.needs[0]
    if peak >= scale.replicas:
        return needed_at + wait
    message = (
        f"traffic has needed no more than {words.replicas(peak, target.tier)} for {words.duration(wait)}, "
        f"and is now {words.rate(traffic.rate)} with {traffic.waiting} waiting"
    )
    situation.resize(target, peak, Reason.SPARE_CAPACITY, message)
    scale.shrunk_at, scale.rate_at_shrink = situation.now, traffic.rate
    return None
