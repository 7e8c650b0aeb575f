"""Going to zero, and waking."""

import math

from infershift.policy import words
from infershift.policy.decision import Reason
from infershift.policy.evidence import first_choice
from infershift.policy.situation import Situation

_DEFAULT_SILENCE = 300.0
# A replica that has just started, or that an operator has just found, gets a moment to be used.
_SETTLE_SECONDS = 30.0
# The next start may need a new node.
_START_MARGIN = 2.0
_BLIND_SECONDS = 10.0


def consider_idling(situation: Situation) -> None:
    traffic, home, silence = situation.traffic, situation.home, silence_needed(situation)
    if traffic is None or not traffic.complete:
        return
    if situation.replicas(home).ready:
        settled = situation.lasted("serving") >= min(silence, _SETTLE_SECONDS)
    else:
        settled = situation.lasted("not serving") >= home.start_timeout
    if not settled or traffic.idle_seconds < silence or traffic.arrived:
        return
    situation.stored.idle, situation.stored.reason, situation.stored.move = True, Reason.NO_TRAFFIC, None
    why = "idleAfter" if situation.spec.idle_after else "and a cold start fits inside the limits"
    situation.record(
        home.tier, "Idle", Reason.NO_TRAFFIC, f"no request for {words.duration(silence)} ({why})"
    )
    for target in situation.spec.targets.values():
        situation.scale(target).replicas = target.floor


def consider_waking(situation: Situation) -> None:
    traffic = situation.traffic
    if traffic and (traffic.arrived or traffic.waiting or traffic.in_flight or traffic.patient.waiting):
        count = max(traffic.arrived, traffic.waiting, traffic.patient.waiting, 1)
        reason, cause = Reason.TRAFFIC_ARRIVED, f"{count} request{'s' * (count > 1)} arrived"
    elif situation.spec.least_replicas:
        reason, cause = Reason.SCHEDULE_OPENED, "a schedule needs it to be ready"
    elif situation.spec.idle_after == math.inf or situation.home.floor:
        reason, cause = Reason.SPEC_CHANGED, "the spec no longer allows going to zero"
    elif not situation.may_shrink and situation.lasted("blind") >= _BLIND_SECONDS:
        reason = Reason.SIGNALS_LOST
        cause = (
            f"the signals have been missing for {words.duration(_BLIND_SECONDS)}, so requests may be waiting"
        )
    else:
        return
    target, why = first_choice(situation)
    situation.stored.idle, situation.stored.home, situation.stored.reason = False, target.name, reason
    situation.record("Idle", target.tier, reason, f"{cause}; {why}")
    scale = situation.scale(target)
    if target.scalable:
        scale.replicas, scale.catching_up = max(1, scale.replicas), True


def silence_needed(situation: Situation) -> float:
    # While it moves between pools, the minimum is the destination's.
    if situation.home.floor or (situation.home.is_gpu and situation.gpu and situation.gpu.floor):
        return math.inf
    if situation.spec.idle_after is not None:
        return situation.spec.idle_after
    target, _ = first_choice(situation)
    speed = situation.learned(target).speed
    strain = speed.tail_strain if speed else 0.0
    fits = _START_MARGIN * situation.start_seconds(target) <= situation.spec.patience * (1 - strain)
    return _DEFAULT_SILENCE if fits else math.inf
