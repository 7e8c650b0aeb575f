"""When a move begins: the spec demands it, or its evidence has held for long enough."""

from infershift.policy import words
from infershift.policy.backoff import back_off, note_leaving_cpu
from infershift.policy.decision import Reason, Why
from infershift.policy.diagnosis import cheaper_remedies, gateway_is_saturated, hardware_is_not_the_cause
from infershift.policy.evidence import (
    cpu_is_enough,
    falls_short,
    first_choice,
    gpu_carries_no_more,
    gpu_is_cheaper,
    gpu_is_no_faster,
    misses_deadline,
)
from infershift.policy.memory import Move, Step
from infershift.policy.objections import no_longer_allowed
from infershift.policy.observation import Traffic
from infershift.policy.pools import allowed_pools, next_pool, pool_is_cheaper, stronger_pool, unavailability
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec
from infershift.policy.verdict import Verdict, judge
from infershift.routing.snapshot import Counts


def place_first(situation: Situation) -> None:
    # If the status was lost but replicas still run, carry on from them.
    targets = situation.spec.targets.values()
    running = [target for target in targets if situation.replicas(target).ready] or [
        target for target in targets if target.existing and situation.replicas(target).live
    ]
    if running:
        target = max(running, key=lambda target: target.is_gpu)
        why, replicas = f"{target.tier} replicas are running already", 1
    else:
        target, why = first_choice(situation)
        replicas = min(target.first_replicas, target.max_replicas)
        if target.is_gpu and len(allowed_pools(situation)) > 1:
            why += f"; of the pools that it may use, {target.place} should cost least"
        if target.first_replicas > 1:
            why += f"; the expected traffic takes an estimated {target.first_replicas} replicas"
    situation.stored.home, situation.stored.move = target.name, None
    situation.stored.reason = Reason.FIRST_PLACEMENT
    situation.record("None", target.tier, Reason.FIRST_PLACEMENT, why)
    if target.scalable:
        situation.scale(target).replicas = max(replicas, target.floor, situation.scale(target).replicas)


def consider_moving(situation: Situation) -> None:
    home, traffic = situation.home, situation.traffic
    if not home.allowed:
        destination, _ = first_choice(situation)
        # A pool that is taken away is replaced by another, if there is one.
        destination = situation.gpu if home.is_gpu and situation.gpu else destination
        reason = Reason.SCHEDULE_OPENED if situation.spec.pinned_by else Reason.SPEC_CHANGED
        _begin(situation, destination, Why(reason, no_longer_allowed(situation, home)))
    elif home.is_gpu and (cause := unavailability(situation, home)) and (pool := next_pool(situation, home)):
        back_off(situation, home)
        _begin(situation, pool, Why(Reason.POOL_UNAVAILABLE, cause))
    elif traffic and traffic.complete and traffic.settled:
        verdict = judge(situation.spec, traffic)
        if verdict.reason is Reason.SERVER_ERRORS:
            situation.block(verdict.reason, f"{verdict.clause}; other hardware would not mend those")
        if saturated := gateway_is_saturated(traffic):
            situation.block(saturated.reason, saturated.message)
        if not home.is_gpu:
            shortfall = misses_deadline(situation, home, traffic) or falls_short(
                situation, home, traffic, verdict
            )
            _consider_gpu(situation, home, traffic, shortfall)
            return
        if situation.cpu and may_return(situation, traffic, verdict):
            _consider_cpu(situation, situation.cpu, home, traffic)
        if not situation.move and not situation.replicas(home).blocker and next_pool(situation, home):
            _consider_other_pools(situation, home, traffic, verdict)


def may_return(situation: Situation, traffic: Traffic, verdict: Verdict) -> bool:
    """Not while the limits cannot be judged, unless it is silent and an overloaded CPU would show."""
    in_doubt = situation.spec.unjudged or verdict.reason is Reason.BETWEEN_BUCKETS
    return not in_doubt or (situation.is_silent and traffic.counted)


def _consider_gpu(situation: Situation, cpu: TargetSpec, traffic: Traffic, shortfall: Why | None) -> None:
    gpu, wait = situation.gpu, situation.spec.promote_after
    if shortfall and (cause := hardware_is_not_the_cause(situation.spec, traffic)):
        if cause.reason is Reason.UPSTREAM_IS_SLOW:
            situation.block(cause.reason, f"{shortfall.message}; {cause.message}")
        return
    if gpu is None:
        if shortfall:
            situation.block(Reason.NO_FASTER_TIER, f"{shortfall.message}; the spec allows no GPU")
        return
    if shortfall and (futility := gpu_is_no_faster(situation)):
        situation.block(Reason.NO_FASTER_TIER, f"{shortfall.message}; {futility}")
    elif shortfall:
        # At low rates old misses linger in the window, so the move waits for a new one.
        still_missing = traffic.overdue or any(counts.missed for counts in traffic.finished.values())
        still_missing = still_missing or shortfall.reason is Reason.BACKLOG_DEADLINE
        if situation.lasted("cpu falls short") >= wait and still_missing:
            situation.remember(cpu, failed_at_rate=round(traffic.rate, 4))
            _begin_unless_backing_off(situation, gpu, shortfall, f"promoteAfter ({words.duration(wait)})")
            return
    saving = gpu_is_cheaper(situation, cpu, gpu)
    if saving and situation.lasted("gpu is cheaper") >= wait:
        _begin_unless_backing_off(situation, gpu, saving, f"promoteAfter ({words.duration(wait)})")


def _consider_cpu(situation: Situation, cpu: TargetSpec, gpu: TargetSpec, traffic: Traffic) -> None:
    wait = situation.spec.demote_after
    saving = cpu_is_enough(situation, cpu, gpu, traffic)
    if saving and situation.lasted("cpu is enough") >= wait:
        _begin_unless_backing_off(situation, cpu, saving, f"demoteAfter ({words.duration(wait)})")


def _consider_other_pools(situation: Situation, home: TargetSpec, traffic: Traffic, verdict: Verdict) -> None:
    spec = situation.spec
    shortfall = misses_deadline(situation, home, traffic) or falls_short(situation, home, traffic, verdict)
    if shortfall:
        # A pool that is merely too small says nothing against a stronger one.
        futile = gpu_is_no_faster(situation) and not gpu_carries_no_more(situation)
        pool = None if futile or hardware_is_not_the_cause(spec, traffic) else stronger_pool(situation, home)
        if pool and situation.lasted("the pool falls short") >= spec.promote_after:
            _begin_unless_backing_off(situation, pool, shortfall, words.duration(spec.promote_after))
        return
    pool, wait = next_pool(situation, home), max(spec.demote_after, home.billed_after)
    saving = pool and may_return(situation, traffic, verdict) and pool_is_cheaper(situation, home, pool)
    if pool and saving and situation.lasted(f"{pool.name} is cheaper") >= wait:
        _begin_unless_backing_off(situation, pool, saving, words.duration(wait))


def _begin_unless_backing_off(situation: Situation, destination: TargetSpec, why: Why, wait: str) -> None:
    remaining = situation.learned(destination).retry_at - situation.now
    if remaining > 0:
        situation.block(
            Reason.BACKING_OFF,
            f"{why.message}; the last move to {destination.tier} did not hold, "
            f"so the next waits {words.duration(max(1, round(remaining)))} more",
        )
    else:
        remedies = (
            cheaper_remedies(situation.spec) if destination.is_gpu and not situation.home.is_gpu else ""
        )
        _begin(situation, destination, Why(why.reason, f"{why.message}; that has held for {wait}{remedies}"))


def _begin(situation: Situation, destination: TargetSpec, why: Why) -> None:
    home = situation.home
    recent = situation.traffic.recent if situation.traffic else Counts()
    declines_are_usual = 4 * recent.declined > recent.total
    situation.stored.move = Move(
        home.name,
        destination.name,
        why.reason,
        Step.STARTING,
        situation.now,
        situation.now,
        declines_are_usual,
    )
    situation.memory.proven = Counts()
    situation.memory.bridging &= destination.is_gpu
    if not home.is_gpu:
        note_leaving_cpu(situation, home)
    situation.record_move(home, destination, why.reason, why.message)
