"""The steps of a move. The source keeps its replicas until the destination has proved itself.

    Starting -> (Trial -> Starting) -> Shifting -> Draining

Every step has a deadline, and before Draining the way back is to route to the source again. A move that
the spec demands has nowhere to go back to, so it waits for as long as it takes.
"""

from dataclasses import replace

from infershift.policy import words
from infershift.policy.decision import Reason
from infershift.policy.evidence import cpu_is_enough, gpu_is_cheaper
from infershift.policy.memory import Move, Step
from infershift.policy.scaling import queue_allowance
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec

_TRIAL_DEADLINE = 900.0
_SHIFT_DEADLINE = 120.0
# How long CPU carries all the traffic before the GPU is let go.
_PROVING_SECONDS = 30.0
# With no request for this long, there is nothing to measure a destination on.
_SILENCE = 30.0
_LEAST_FAILURES = 3
_FIRST_RETRY = {"GPU": 60.0, "CPU": 300.0}
_LONGEST_RETRY = {"GPU": 1800.0, "CPU": 6 * 3600.0}


def advance_move(situation: Situation, move: Move) -> None:
    targets = situation.spec.targets
    source, destination = targets.get(move.source), targets.get(move.destination)
    if source is None or destination is None:
        situation.stored.move = None
    elif move.step is Step.DRAINING:
        _drain(situation, move, source)
    elif not destination.allowed:
        _cancel(situation, destination, f"the spec no longer allows {destination.tier}")
    elif source.allowed and (failure := _failure(situation, move, destination)):
        _fail(situation, destination, failure)
    elif source.allowed and (objection := _objection(situation, move, source, destination)):
        _cancel(situation, destination, objection)
        # Evidence that comes and goes must not start a replica each time. A need for GPU cannot wait.
        if not destination.is_gpu:
            _back_off(situation, destination)
    elif move.step is Step.SHIFTING:
        _shift(situation, move, source, destination)
    elif move.step is Step.TRIAL:
        if _measured(situation, destination) or _silent(situation) or not source.allowed:
            _enter(situation, move, Step.STARTING)
    else:
        _start(situation, move, destination)


def is_return(situation: Situation, move: Move) -> bool:
    """A move to CPU by choice, which must not cost the limits that GPU is keeping."""
    targets = situation.spec.targets
    return not targets[move.destination].is_gpu and targets[move.source].allowed


def _start(situation: Situation, move: Move, destination: TargetSpec) -> None:
    if not situation.replicas(destination).ready or not situation.may_shrink:
        return
    if not _measured(situation, destination) and not _silent(situation):
        if is_return(situation, move):
            _enter(situation, move, Step.TRIAL)
            return
        # Sparse traffic needs no measuring: if one replica were too few, it would show.
        if situation.traffic and situation.traffic.rate * _SILENCE >= 10:
            return
    # The size is only settled a decision after the step began or the speed became known.
    if _ready_for_load(situation, move, destination) and situation.lasted("destination is ready") > 0:
        _enter(situation, move, Step.SHIFTING)


def _ready_for_load(situation: Situation, move: Move, destination: TargetSpec) -> bool:
    replicas = situation.replicas(destination)
    # Once on GPU, CPU makes up for replicas that cannot start.
    excused = 0 if is_return(situation, move) else replicas.blocked
    return replicas.ready > 0 and replicas.ready + excused >= situation.scale(destination).replicas


def _shift(situation: Situation, move: Move, source: TargetSpec, destination: TargetSpec) -> None:
    proving = min(_PROVING_SECONDS, situation.spec.demote_after) if is_return(situation, move) else 0.0
    confirmed = situation.observation.routes_confirmed and situation.may_shrink
    if not _ready_for_load(situation, move, destination):
        _enter(situation, move, Step.STARTING)
    elif (
        confirmed
        and situation.lasted("shifted") >= proving
        and not _falling_behind(situation, move, destination)
    ):
        ready = words.replicas(situation.replicas(destination).ready, destination.tier)
        message = f"all new requests now go to {ready}, and {source.tier} is released as it finishes its own"
        situation.record(source.tier, destination.tier, Reason.MOVE_FINISHED, message)
        situation.stored.home, situation.stored.reason = destination.name, move.reason
        situation.remember(destination, failures=0, retry_at=0.0)
        _enter(situation, move, Step.DRAINING)


def _falling_behind(situation: Situation, move: Move, destination: TargetSpec) -> bool:
    allowed = situation.replicas(destination).ready * queue_allowance(situation, destination) / 2
    return (
        is_return(situation, move) and situation.traffic is not None and situation.traffic.waiting > allowed
    )


def _drain(situation: Situation, move: Move, source: TargetSpec) -> None:
    released = situation.replicas(source).live <= source.floor and not situation.replicas(source).terminating
    overdue = situation.now - move.since > situation.spec.request_timeout + _SHIFT_DEADLINE
    if released or overdue or situation.memory.bridging:
        situation.stored.move = None


def _failure(situation: Situation, move: Move, destination: TargetSpec) -> str | None:
    finished = situation.traffic.finished.get(destination.name) if situation.traffic else None
    total, wrong = situation.memory.proven
    if finished:
        # A GPU inherits the backlog that called for it, so only errors are its own fault.
        total += finished.total
        wrong += finished.errors if destination.is_gpu else finished.missed
        situation.memory.proven = total, wrong
    if move.step is Step.SHIFTING and not destination.is_gpu and situation.traffic:
        late = min(
            situation.traffic.overdue,
            situation.traffic.waiting + situation.traffic.in_flight.get(destination.name, 0),
        )
        total, wrong = total + late, wrong + late
    # Errors may be the requests' own. A GPU is blamed only if most of them fail there.
    tolerated = 0.5 if destination.is_gpu else 2 * situation.spec.miss_budget
    if wrong >= _LEAST_FAILURES and wrong > tolerated * total:
        # What was learned there promised better, so the next try starts with a trial.
        if move.step is Step.SHIFTING:
            situation.remember(destination, speed=None)
        how = "failed" if destination.is_gpu else "missed the limits"
        return f"{wrong} of {total} requests on {destination.tier} {how}"

    deadline = {Step.TRIAL: _TRIAL_DEADLINE, Step.SHIFTING: _SHIFT_DEADLINE}.get(
        move.step, destination.start_timeout
    )
    # Replicas that come and go send a move back a step, so the whole of it has a deadline too.
    whole = 2 * destination.start_timeout + _TRIAL_DEADLINE + _SHIFT_DEADLINE
    if situation.now - move.began > whole:
        return f"the move did not finish within {words.duration(whole)}"
    if situation.now - move.since <= deadline:
        return None
    replicas = situation.replicas(destination)
    cause = f" ({replicas.blocker.message})" if replicas.blocker else ""
    return (
        f"the step {move.step} did not finish within {words.duration(deadline)}, with {replicas.ready} of "
        f"{words.replicas(situation.scale(destination).replicas, destination.tier)} ready{cause}"
    )


def _objection(situation: Situation, move: Move, source: TargetSpec, destination: TargetSpec) -> str | None:
    """Why the move, checked against fresh figures, is no longer wanted."""
    traffic = situation.traffic
    if traffic is None or not traffic.complete:
        return None
    load = words.rate(traffic.rate)
    if not destination.is_gpu:
        if not cpu_is_enough(situation, destination, source, traffic, margin=False):
            return f"at {load}, CPU would not keep the limits for less than GPU"
    elif move.step is Step.STARTING:
        if move.reason is Reason.CHEAPER_ON_GPU and _measured(situation, destination):
            if not gpu_is_cheaper(situation, source, destination, margin=False):
                return f"at {load}, GPU as measured would not cost less than CPU"
        elif _measured(situation, source) and not situation.replicas(source).blocked:
            enough = cpu_is_enough(situation, source, destination, traffic)
            if enough and situation.lasted("cpu is enough") >= situation.spec.demote_after:
                return enough.message
    return None


def _measured(situation: Situation, target: TargetSpec) -> bool:
    speed = situation.learned(target).speed
    return speed is not None and speed.trusted


def _silent(situation: Situation) -> bool:
    silence = max(_SILENCE, situation.spec.demote_after)
    return situation.traffic is not None and situation.traffic.idle_seconds >= silence


def _enter(situation: Situation, move: Move, step: Step) -> None:
    situation.stored.move = replace(move, step=step, since=situation.now)
    situation.memory.proven = (0, 0)


def _cancel(situation: Situation, destination: TargetSpec, message: str) -> None:
    situation.stored.move = None
    situation.record(destination.tier, situation.home.tier, Reason.MOVE_CANCELLED, message)


def _back_off(situation: Situation, destination: TargetSpec) -> float:
    failures, tier = situation.learned(destination).failures, destination.tier
    wait = min(_LONGEST_RETRY[tier], _FIRST_RETRY[tier] * 2 ** min(failures, 16))
    situation.remember(destination, failures=failures + 1, retry_at=round(situation.now + wait))
    return float(wait)


def _fail(situation: Situation, destination: TargetSpec, message: str) -> None:
    wait = _back_off(situation, destination)
    situation.stored.move = None
    message = f"{message}; staying on {situation.home.tier} for at least {words.duration(wait)}"
    situation.record(destination.tier, situation.home.tier, Reason.MOVE_FAILED, message)
