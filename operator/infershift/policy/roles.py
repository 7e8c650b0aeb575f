"""Sizes a target for its part: the home, a move's destination, a bridge, or none."""

import math

from infershift.policy import words
from infershift.policy.decision import Reason
from infershift.policy.disruption import dependable
from infershift.policy.memory import Step
from infershift.policy.scaling import Load, grow, queue_allowance, shrink
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec


def size_target(situation: Situation, target: TargetSpec, routes_confirmed: bool) -> float | None:
    """Returns when spare replicas will go, if there are any."""
    scale, move, traffic = situation.scale(target), situation.move, situation.traffic
    if not target.scalable:
        return None
    bounded = min(max(scale.replicas, target.floor), target.max_replicas)
    bounds = f"minReplicas is {target.floor} and maxReplicas is {target.max_replicas}"
    situation.resize(target, bounded, Reason.REPLICA_BOUNDS, bounds)

    home = situation.home
    arriving = move is not None and move.destination == target.name
    bridging = situation.memory.bridging and target is situation.cpu
    if situation.stored.idle or not (target is home or arriving or bridging):
        scale.needs = ()
        _release(situation, target, routes_confirmed)
        return None
    if not scale.replicas:
        if bridging:
            short = (
                f"{dependable(situation, home)} of {words.replicas(situation.scale(home).replicas, 'GPU')}"
            )
            situation.resize(target, 1, Reason.BRIDGING, f"only {short} can be counted on, so CPU serves too")
        elif (
            move
            and home.is_gpu
            and target.is_gpu
            and not (situation.is_return(move) and situation.spec.can_share)
        ):
            count = min(max(1, situation.scale(home).replicas), target.max_replicas)
            situation.resize(target, count, Reason.PREPARING, f"{target.place} is to replace {home.place}")
        else:
            situation.resize(target, 1, Reason.PREPARING, f"{target.tier} needs a replica to serve from")
    if not bridging and scale.replicas < situation.least(target):
        message = f"a schedule keeps at least {words.replicas(situation.least(target), target.tier)}"
        situation.resize(target, situation.least(target), Reason.SCHEDULE_OPENED, message)
    if traffic is None or not situation.spec.sees_load:
        scale.needs = ()
        return None

    if bridging:
        gpus, capacity = dependable(situation, home), situation.capacity(home)
        demand = math.ceil(gpus * (home.concurrency + queue_allowance(situation, home)))
        load = Load(traffic, gpus * 0.8 * capacity.per_replica if capacity else 0.0, demand)
    else:
        load = Load(traffic, cautious=move is not None and arriving and situation.is_return(move))
    if move is None or bridging:
        grow(situation, target, load)
        return shrink(situation, target, load)
    scale.needs = ()
    destination = situation.spec.targets[move.destination]
    if arriving:
        if move.step is not Step.TRIAL:
            grow(situation, target, load)
    elif situation.is_return(move) or not situation.replicas(destination).ready:
        grow(situation, target, load)
    return None


def _release(situation: Situation, target: TargetSpec, routes_confirmed: bool) -> None:
    scale, traffic = situation.scale(target), situation.traffic
    if traffic is None or not situation.rate_is_known:
        return
    # A target that stands by is all there is while the home has no replica.
    replaced = routes_confirmed and situation.replicas(situation.home).ready
    in_flight = traffic.in_flight.get(target.name, 0)
    if (
        in_flight
        and not target.drains
        and situation.lasted(f"{target.name} finishes") < situation.spec.request_timeout
    ):
        return
    # Without a gateway, a tier gets work until its pods stop: from open connections, or from the queue.
    keep = max(target.floor, in_flight if situation.spec.has_gateway else 0)
    if keep < scale.replicas and (replaced or not situation.replicas(target).ready):
        situation.resize(
            target, keep, Reason.RELEASED, f"{target.tier} takes no traffic and has {in_flight} in flight"
        )
