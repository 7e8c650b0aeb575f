"""Around drains and rollouts: surge first, bridge through CPU, and give way when there is no room."""

from infershift.policy import words
from infershift.policy.connections import must_shed_callers
from infershift.policy.decision import Plan, Reason
from infershift.policy.memory import Step
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec

# Long enough for a node autoscaler to announce a node.
_GIVE_WAY_SECONDS = 20.0
_RECENT_TRAFFIC_SECONDS = 60.0


def dependable(situation: Situation, target: TargetSpec) -> int:
    """Ready replicas that are not about to be evicted, replaced in place or given up to others."""
    replicas = situation.replicas(target)
    swapping = bool(replicas.outdated and replicas.blocker and replicas.blocker.fits_in_place)
    count = max(0, replicas.ready - replicas.doomed - swapping)
    return count if replicas.entitled is None else min(count, replicas.entitled)


def needs_bridge(situation: Situation) -> bool:
    """Whether CPU should serve beside a GPU tier that is short of replicas."""
    home, traffic = situation.home, situation.traffic
    if not home.is_gpu or situation.cpu is None or situation.stored.idle:
        return False
    # It goes on while another pool starts.
    move = situation.move
    if move and (move.destination == situation.cpu.name or move.step is Step.SHIFTING):
        return False
    wanted = situation.scale(home).replicas
    # A Service points at one tier, so there CPU only stands in for a GPU tier that has nothing left.
    if dependable(situation, home) >= (min(1, wanted) if situation.spec.one_tier_at_a_time else wanted):
        return False
    replicas = situation.replicas(home)
    in_use = (
        traffic is not None
        and traffic.recent.total + traffic.demand > 0
        and traffic.idle_seconds < _RECENT_TRAFFIC_SECONDS
    )
    return situation.memory.bridging or bool(replicas.blocked) or (in_use and not replicas.ready)


def plan_for(situation: Situation, target: TargetSpec, shrinks_at: float | None) -> Plan:
    replicas, scale = situation.replicas(target), situation.scale(target)
    giving_way = _gives_way(situation, target)

    surge = min(replicas.doomed, scale.replicas) if replicas.ready - replicas.doomed < scale.replicas else 0
    if surge and replicas.live < scale.replicas + surge and not situation.lasted(f"{target.name} surges"):
        leaving = words.replicas(surge, target.tier)
        message = f"{leaving} must leave a node that is being emptied, so replacements start first"
        situation.record(
            f"{target.name}={scale.replicas}",
            f"{target.name}={scale.replicas + surge}",
            Reason.NODE_DRAINING,
            message,
        )

    if not replicas.outdated:
        scale.keep_ready = None
    elif scale.keep_ready is None and giving_way and replicas.blocker and replicas.blocker.fits_in_place:
        scale.keep_ready = max(0, min(replicas.ready, scale.replicas) - 1)
        if situation.memory.bridging:
            meanwhile = "CPU serves meanwhile"
        else:
            meanwhile = (
                f"{scale.keep_ready} keep serving"
                if scale.keep_ready
                else "the gateway holds requests meanwhile"
            )
        size = f"{target.name}={scale.replicas}"
        message = (
            f"there is no room for an extra {target.tier} replica, so each is replaced in place; {meanwhile}"
        )
        situation.record(size, size, Reason.REPLACING_IN_PLACE, message)

    wanted = 0 if must_shed_callers(situation, target) else scale.replicas + surge
    if replicas.entitled is not None and giving_way:
        wanted = _made_way(situation, target, wanted, replicas.entitled)
    return Plan(
        replicas=wanted,
        max_unavailable=0 if scale.keep_ready is None else max(1, wanted - scale.keep_ready),
        # Replicas that cannot start would otherwise use up the budget, and block a drain for good.
        disruptions=1 + (replicas.blocked if giving_way else 0),
        shrinks_at=shrinks_at,
    )


def _made_way(situation: Situation, target: TargetSpec, wanted: int, entitled: int) -> int:
    """The replicas are asked for again once their pods have gone, and then wait their turn."""
    replicas = situation.replicas(target)
    others = (each for each in situation.spec.targets.values() if each is not target)
    is_all_there_is = replicas.ready and not any(situation.replicas(each).ready for each in others)
    kept = min(wanted, max(entitled, int(is_all_there_is)))
    if kept < replicas.live and replicas.blocker:
        sizes = (f"{target.name}={count}" for count in (replicas.live, kept))
        situation.record(next(sizes), next(sizes), Reason.MAKING_WAY, replicas.blocker.message)
    return kept


def _gives_way(situation: Situation, target: TargetSpec) -> bool:
    blocker = situation.replicas(target).blocker
    if blocker is None:
        return False
    waited = situation.lasted(f"{target.name} is blocked")
    bridge = (
        situation.replicas(situation.cpu)
        if situation.cpu and situation.memory.bridging and target.is_gpu
        else None
    )
    help_is_coming = blocker.node_coming or (bridge is not None and not bridge.ready and not bridge.blocked)
    if situation.replicas(target).entitled is not None:
        # Replicas that work are given up only once whatever stands in is there in full.
        others = [each for each in situation.spec.targets.values() if each is not target]
        help_is_coming = any(
            situation.replicas(each).ready < situation.scale(each).replicas
            and not situation.replicas(each).blocker
            for each in others
        )
    return waited >= (target.start_timeout if help_is_coming else _GIVE_WAY_SECONDS)
