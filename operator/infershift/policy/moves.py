"""The steps of a move. The source keeps its replicas until the destination has proved itself.

    Starting -> (Trial -> Starting) -> Shifting -> Draining

Every step has a deadline, and before Draining the way back is to route to the source again. A move that
the spec demands has nowhere to go back to, so it waits for as long as it takes.
"""

from dataclasses import replace

from infershift.policy import words
from infershift.policy.backoff import back_off, note_arrival
from infershift.policy.decision import Reason
from infershift.policy.disruption import dependable
from infershift.policy.evidence import gpu_is_cheaper
from infershift.policy.memory import Move, Step
from infershift.policy.objections import (
    SHIFT_DEADLINE,
    failing_requests,
    is_only_for_cost,
    missed_deadline,
    no_longer_allowed,
    second_thoughts,
)
from infershift.policy.pools import carries_more, next_pool, unavailability
from infershift.policy.scaling import queue_allowance
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec
from infershift.routing.snapshot import Counts

# How long CPU carries all the traffic before the GPU is let go.
_PROVING_SECONDS = 30.0
_OLD_REQUEST_SECONDS = 5.0
# Below this rate one replica is not measured first: if it were too few, that would show.
_SPARSE_RATE = 1 / 3


def advance_move(situation: Situation, move: Move) -> None:
    targets = situation.spec.targets
    source, destination = targets.get(move.source), targets.get(move.destination)
    if source is None or destination is None:
        situation.stored.move = None
    elif move.step is Step.DRAINING:
        _drain(situation, move, source)
    elif not destination.allowed:
        _undo(situation, destination, Reason.MOVE_CANCELLED, no_longer_allowed(situation, destination))
    else:
        finished = situation.traffic.finished.get(destination.name) if situation.traffic else None
        if finished:
            situation.memory.proven = situation.memory.proven.plus(finished)
        if _try_next_pool(situation, move, source, destination):
            return
        if source.allowed and _undo_if_wrong(situation, move, source, destination):
            return
        if move.step is Step.STARTING:
            _start(situation, move, source, destination)
        elif move.step is Step.SHIFTING:
            _shift(situation, move, source, destination)
        elif situation.is_measured(destination) or situation.is_silent or not source.allowed:
            _enter(situation, move, Step.STARTING)
        elif finished:
            situation.stored.move = replace(move, since=situation.now)


def _try_next_pool(situation: Situation, move: Move, source: TargetSpec, destination: TargetSpec) -> bool:
    """With no other pool to try, a move from CPU waits out its startTimeout."""
    replicas = situation.replicas(destination)
    if not destination.is_gpu or move.step is not Step.STARTING or replicas.ready or replicas.starting:
        return False
    cause = unavailability(situation, destination)
    other = next_pool(situation, source, destination) if cause and not situation.is_return(move) else None
    if other and is_only_for_cost(situation, move) and not gpu_is_cheaper(situation, source, other):
        other = None
    if not cause or not (other or (source.is_gpu and source.allowed)):
        return False
    retry = f"it is not tried again for {words.duration(back_off(situation, destination))}"
    if other:
        situation.stored.move = replace(
            move, destination=other.name, since=situation.now, began=situation.now
        )
        situation.record_move(destination, other, Reason.POOL_UNAVAILABLE, f"{cause}; {retry}")
    else:
        _undo(situation, destination, Reason.MOVE_FAILED, f"{cause}; {retry}")
    return True


def _undo_if_wrong(situation: Situation, move: Move, source: TargetSpec, destination: TargetSpec) -> bool:
    failing = failing_requests(situation, move, destination)
    if failing and move.step is Step.SHIFTING:
        # What was learned there promised better, so the next try starts with a trial.
        situation.remember(destination, speed=None)
    if failure := failing or missed_deadline(situation, move, destination):
        wait = words.duration(back_off(situation, destination))
        _undo(
            situation,
            destination,
            Reason.MOVE_FAILED,
            f"{failure}; staying on {_name_beside(source, destination)} for at least {wait}",
        )
    elif objection := second_thoughts(situation, move, source, destination):
        _undo(situation, destination, Reason.MOVE_CANCELLED, objection)
        # Evidence that comes and goes must not start a replica each time. A need for GPU cannot wait.
        if situation.is_return(move):
            back_off(situation, destination)
    return situation.stored.move is None


def _start(situation: Situation, move: Move, source: TargetSpec, destination: TargetSpec) -> None:
    traffic = situation.traffic
    if not situation.replicas(destination).ready or traffic is None or not situation.rate_is_known:
        return
    # A pool that has no replica is no reason to wait.
    empty = source.is_gpu and destination.is_gpu and not dependable(situation, source)
    if situation.spec.can_share and not (situation.is_measured(destination) or situation.is_silent or empty):
        if situation.is_return(move):
            _enter(situation, move, Step.TRIAL)
            return
        has_answered = situation.memory.proven.answered > situation.memory.proven.declined
        if traffic.rate >= _SPARSE_RATE or (source.allowed and not has_answered):
            return
    # The size is only settled a decision after the step began or the speed became known.
    if _ready_for_load(situation, move, destination) and situation.lasted("destination is ready") > 0:
        _enter(situation, move, Step.SHIFTING)


def _ready_for_load(situation: Situation, move: Move, destination: TargetSpec) -> bool:
    replicas = situation.replicas(destination)
    # Once on GPU, CPU makes up for replicas that cannot start.
    source = situation.spec.targets[move.source]
    no_better = source.is_gpu and source.allowed and not carries_more(situation, destination, source)
    excused = 0 if situation.is_return(move) or no_better else replicas.blocked
    return replicas.ready > 0 and replicas.ready + excused >= situation.scale(destination).replicas


def _shift(situation: Situation, move: Move, source: TargetSpec, destination: TargetSpec) -> None:
    traffic, ready = situation.traffic, situation.replicas(destination).ready
    if not _ready_for_load(situation, move, destination):
        _enter(situation, move, Step.STARTING)
        return
    if traffic is None or not traffic.complete or not situation.observation.routes_confirmed:
        return
    returning = situation.is_return(move)
    # Without a gateway, these are the first requests that a GPU gets.
    if returning or (source.allowed and not situation.spec.can_share):
        proof = min(_PROVING_SECONDS, situation.spec.demote_after) + traffic.lag
        queueing = returning and traffic.waiting > ready * queue_allowance(situation, destination) / 2
        shifted = situation.lasted("shifted")
        # Open connections can keep every request from a tier, and then it has proved nothing.
        untried = (
            returning
            and situation.spec.routing == "Direct"
            and not (situation.is_measured(destination) or situation.memory.proven.answered)
            and traffic.idle_seconds < shifted - 2 * traffic.lag - _OLD_REQUEST_SECONDS
        )
        if shifted < proof or untried or (queueing and move.reason is not Reason.GPU_DID_NOT_HELP):
            return
    message = (
        f"all new requests now go to {words.replicas(ready, destination.tier)}, "
        f"and {_name_beside(source, destination)} is released as it finishes its own"
    )
    situation.record_move(source, destination, Reason.MOVE_FINISHED, message)
    situation.stored.home, situation.stored.reason = destination.name, move.reason
    note_arrival(situation, destination)
    _enter(situation, move, Step.DRAINING)


def _drain(situation: Situation, move: Move, source: TargetSpec) -> None:
    left = situation.replicas(source)
    # Its pods are marked as terminating only a moment after the Deployment's count has dropped.
    released = max(left.live, left.ready) <= source.floor and not left.terminating
    overdue = situation.now - move.since > situation.spec.request_timeout + SHIFT_DEADLINE
    if released or overdue or situation.memory.bridging:
        situation.stored.move = None


def _name_beside(target: TargetSpec, other: TargetSpec) -> str:
    return target.place if other.is_gpu else target.tier


def _enter(situation: Situation, move: Move, step: Step) -> None:
    situation.stored.move = replace(move, step=step, since=situation.now)
    situation.memory.proven = Counts()


def _undo(situation: Situation, destination: TargetSpec, reason: Reason, message: str) -> None:
    situation.stored.move = None
    situation.record_move(destination, situation.home, reason, message)
