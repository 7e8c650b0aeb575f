"""One decision: learn, choose the placement, route, then size each target for its part."""

import math

from infershift.policy import words
from infershift.policy.decision import Decision, Placement, Reason
from infershift.policy.disruption import dependable, needs_bridge, plan_for
from infershift.policy.idling import consider_idling, consider_waking
from infershift.policy.learning import learn
from infershift.policy.memory import Memory, Step
from infershift.policy.moves import advance_move, is_return
from infershift.policy.observation import Observation
from infershift.policy.placement import consider_moving, place_first
from infershift.policy.scaling import Load, grow, queue_allowance, shrink
from infershift.policy.situation import Situation
from infershift.policy.spec import PolicySpec, TargetSpec
from infershift.routing.table import Route

# A trial's share, by the least rate that it is for. With less traffic a small share would take too long.
_TRIAL_SHARES = ((4.0, 0.05), (0.1, 0.25), (0.0, 0.5))


def decide(spec: PolicySpec, observation: Observation, memory: Memory, now: float) -> tuple[Decision, Memory]:
    situation = Situation(spec, observation, memory, now)
    learn(situation)
    _place(situation)
    situation.memory.bridging = needs_bridge(situation)

    routes = situation.memory.routes = _routes(situation, memory.routes)
    confirmed = observation.routes_confirmed and routes == memory.routes
    shrinks_at = {name: _size(situation, target, confirmed) for name, target in spec.targets.items()}
    plans = {name: plan_for(situation, target, shrinks_at[name]) for name, target in spec.targets.items()}
    decision = Decision(
        _placement(situation), plans, routes, tuple(situation.changes), tuple(situation.holds)
    )
    return decision, situation.memory


def _place(situation: Situation) -> None:
    stored = situation.stored
    if stored.home not in situation.spec.targets:
        if stored.idle:
            stored.home = next(iter(situation.spec.targets))
        else:
            place_first(situation)
    if stored.idle:
        consider_waking(situation)
        return
    if stored.move:
        advance_move(situation, stored.move)
    if not situation.move and not situation.changes:
        consider_moving(situation)
    consider_idling(situation)


def _routes(situation: Situation, previous: tuple[Route, ...]) -> tuple[Route, ...]:
    home, move = situation.home.name, situation.move
    shares = {home: 1.0}
    if situation.memory.bridging and situation.cpu:
        shares[situation.cpu.name] = 1.0
    elif move and move.step is Step.SHIFTING:
        shares = {move.destination: 1.0}
    elif move and move.step is Step.TRIAL:
        rate = situation.expected_rate(situation.home, errors=0)
        chosen = next((route.share for route in previous if 0 < route.share < 1), None)
        shares[move.destination] = chosen or next(share for least, share in _TRIAL_SHARES if rate >= least)
    elif move and not is_return(situation, move):
        shares = {move.destination: 1.0, home: 1.0}
    targets = situation.spec.targets
    order = [*shares, *(name for name in targets if name not in shares)]
    return tuple(Route(name, targets[name].concurrency, shares.get(name, 0.0)) for name in order)


def _size(situation: Situation, target: TargetSpec, routes_confirmed: bool) -> float | None:
    scale, move, traffic = situation.scale(target), situation.move, situation.traffic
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
        else:
            situation.resize(target, 1, Reason.PREPARING, f"{target.tier} needs a replica to serve from")
    if traffic is None:
        scale.needs = ()
        return None

    if bridging:
        gpus, capacity = dependable(situation, home), situation.capacity(home)
        demand = math.ceil(gpus * (home.concurrency + queue_allowance(situation, home)))
        load = Load(traffic, gpus * 0.8 * capacity.per_replica if capacity else 0.0, demand)
    else:
        load = Load(traffic, cautious=move is not None and arriving and is_return(situation, move))
    if move is None:
        grow(situation, target, load)
        return shrink(situation, target, load)
    scale.needs = ()
    destination = situation.spec.targets[move.destination]
    if arriving:
        if move.step is not Step.TRIAL:
            grow(situation, target, load)
    elif is_return(situation, move) or not situation.replicas(destination).ready:
        grow(situation, target, load)
    return None


def _release(situation: Situation, target: TargetSpec, routes_confirmed: bool) -> None:
    scale, traffic = situation.scale(target), situation.traffic
    if scale.replicas <= target.floor or traffic is None or not situation.may_shrink:
        return
    # A target that stands by is all there is while the home has no replica.
    replaced = routes_confirmed and situation.replicas(situation.home).ready
    if not situation.replicas(target).ready or (replaced and not traffic.in_flight.get(target.name)):
        situation.resize(
            target, target.floor, Reason.RELEASED, f"{target.tier} takes no traffic and has none in flight"
        )


def _placement(situation: Situation) -> Placement:
    targets = situation.spec.targets
    if not any(scale.replicas for scale in situation.memory.scales.values()):
        return "Idle"
    running = [
        (targets[route.target], route.share)
        for route in situation.memory.routes
        if situation.replicas(targets[route.target]).ready and situation.scale(targets[route.target]).replicas
    ]
    serving = (
        [target for target, share in running if share]
        or [target for target, _ in running]
        or [situation.home]
    )
    if len({target.is_gpu for target in serving}) > 1:
        return "Hybrid"
    return "GPU" if serving[0].is_gpu else "CPU"
