"""One decision: learn, choose the placement, route, then size each target for its part."""

from infershift.policy.decision import Decision, Placement
from infershift.policy.disruption import needs_bridge, plan_for
from infershift.policy.idling import consider_idling, consider_waking
from infershift.policy.learning import learn
from infershift.policy.memory import Memory, Step
from infershift.policy.moves import advance_move
from infershift.policy.observation import Observation
from infershift.policy.placement import consider_moving, place_first
from infershift.policy.pools import choose_pool
from infershift.policy.roles import size_target
from infershift.policy.schedules import follow_schedules
from infershift.policy.situation import Situation
from infershift.policy.spec import PolicySpec, TargetSpec
from infershift.routing.table import Route

# A trial's share, by the least rate that it is for. With less traffic a small share would take too long.
_TRIAL_SHARES = ((4.0, 0.05), (0.1, 0.25), (0.0, 0.5))


def decide(spec: PolicySpec, observation: Observation, memory: Memory, now: float) -> tuple[Decision, Memory]:
    situation = Situation(spec, observation, memory, now)
    learn(situation)
    follow_schedules(situation)
    choose_pool(situation)
    _place(situation)
    spec = situation.spec
    situation.memory.bridging = needs_bridge(situation)

    routes = situation.memory.routes = _routes(situation, memory.routes)
    confirmed = observation.routes_confirmed and routes == memory.routes
    shrinks_at = {name: size_target(situation, target, confirmed) for name, target in spec.targets.items()}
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
    if not all(target.scalable for target in situation.spec.targets.values()):
        return
    if not situation.move and not situation.changes:
        consider_moving(situation)
    consider_idling(situation)


def _routes(situation: Situation, previous: tuple[Route, ...]) -> tuple[Route, ...]:
    home, move = situation.home.name, situation.move
    shares = {home: 1.0}
    one_tier = situation.spec.one_tier_at_a_time
    if move and move.step is Step.SHIFTING:
        shares = {move.destination: 1.0}
    elif move and move.step is Step.TRIAL:
        rate = situation.expected_rate(situation.home, errors=0)
        chosen = next((route.share for route in previous if 0 < route.share < 1), None)
        shares[move.destination] = chosen or next(share for least, share in _TRIAL_SHARES if rate >= least)
    elif move and not situation.is_return(move) and not one_tier:
        shares = {move.destination: 1.0, home: 1.0}
    if situation.memory.bridging and situation.cpu:
        shares = ({} if one_tier else shares) | {situation.cpu.name: 1.0}
    targets = situation.spec.targets
    order = [*shares, *(name for name in targets if name not in shares)]
    return tuple(
        Route(
            name,
            targets[name].concurrency,
            shares.get(name, 0.0),
            spare=name not in shares and _is_kept_anyway(situation, targets[name]),
        )
        for name in order
    )


def _is_kept_anyway(situation: Situation, target: TargetSpec) -> bool:
    """Only once it is down to its minimum, or the requests that it takes would keep it from getting there."""
    return target.allowed and 0 < situation.scale(target).replicas <= target.floor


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
    return serving[0].tier
