"""Which GPU pool to use, and the case for leaving one for another."""

from dataclasses import replace

from infershift.policy import words
from infershift.policy.decision import Reason, Why
from infershift.policy.disruption import dependable
from infershift.policy.evidence import WORTH_MOVING
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec

# Where it is known that no GPU will come, the wait is only for that news to settle.
_HOPELESS_SECONDS = 20.0
_LOAD_MARGIN = 1.25


def choose_pool(situation: Situation) -> None:
    """Makes one pool the GPU tier of this decision. Only that one keeps minReplicas."""
    pools = allowed_pools(situation)
    if len(pools) < 2:
        return
    stored, move = situation.stored, situation.move
    held = [move.destination if move else None, None if stored.idle else stored.home]
    chosen = next((pool for name in held for pool in pools if pool.name == name), None)
    if chosen is None:
        # Replicas that stand by are not given up for a pool that is a little cheaper.
        chosen = min(pools, key=lambda pool: (not situation.replicas(pool).ready, _rank(situation, pool)))
    others = {pool.name: replace(pool, min_replicas=0) for pool in pools if pool is not chosen}
    situation.narrow(replace(situation.spec, targets=situation.spec.targets | others), gpu=chosen.name)


def allowed_pools(situation: Situation) -> list[TargetSpec]:
    return [target for target in situation.spec.targets.values() if target.is_gpu and target.allowed]


def next_pool(situation: Situation, *passed_over: TargetSpec) -> TargetSpec | None:
    """The best of the others that is not backing off."""
    names = {pool.name for pool in passed_over}
    # A pool that is known to miss the limits is better only than nothing.
    home = situation.home
    choosy = home.is_gpu and home.allowed and dependable(situation, home)
    candidates = (
        pool
        for pool in allowed_pools(situation)
        if pool.name not in names
        and situation.learned(pool).retry_at <= situation.now
        and not (choosy and _falls_short(situation, pool, 1.0))
    )
    return min(candidates, key=lambda pool: _rank(situation, pool), default=None)


def unavailability(situation: Situation, pool: TargetSpec) -> str | None:
    """Why the pool is given up on. A pod that is loading is not blocked, and gets its startTimeout."""
    blocker, wanted = situation.replicas(pool).blocker, situation.scale(pool).replicas
    if blocker is None or blocker.fits_in_place or dependable(situation, pool) >= wanted:
        return None
    deadline = pool.start_timeout if blocker.node_coming else pool.pending_timeout
    if blocker.hopeless:
        deadline = min(deadline, _HOPELESS_SECONDS)
    if situation.lasted(f"{pool.name} is short, and a node is coming: {blocker.node_coming}") < deadline:
        return None
    short = f"{dependable(situation, pool)} of {words.replicas(wanted, 'GPU')}"
    return f"{pool.place} has had {short} for {words.duration(deadline)} ({blocker.message.rstrip('.')})"


def pool_is_cheaper(
    situation: Situation, home: TargetSpec, other: TargetSpec, *, margin: bool = True
) -> Why | None:
    if _falls_short(situation, other, _LOAD_MARGIN if margin else 1.0):
        return None
    costs = [_need(situation, pool) * pool.cost_per_hour for pool in (other, home)]
    if costs[0] >= (WORTH_MOVING if margin else 1) * costs[1]:
        return None
    there, here = (
        f"{words.replicas(_need(situation, pool), 'GPU')} in {pool.place} at {words.price(cost)}"
        for pool, cost in zip((other, home), costs, strict=True)
    )
    verb = "would" if situation.is_measured(other) else "might"
    return Why(Reason.CHEAPER_POOL, f"the load {verb} take {there}, against {here}")


def stronger_pool(situation: Situation, home: TargetSpec) -> TargetSpec | None:
    """One that may keep limits that the home misses. Until it is measured, a dearer one is taken to."""
    weaker = (
        pool
        for pool in allowed_pools(situation)
        if _falls_short(situation, pool, 1.0)
        or not (situation.is_measured(pool) or pool.cost_per_hour > home.cost_per_hour)
    )
    return next_pool(situation, home, *weaker)


def carries_more(situation: Situation, pool: TargetSpec, other: TargetSpec) -> bool:
    """With the replicas that each has now. Until both are measured, replicas are taken to be alike."""
    ours, theirs = (
        situation.capacity(each) if situation.is_measured(each) else None for each in (pool, other)
    )
    if theirs and theirs.too_slow:
        return not (ours and ours.too_slow)
    ratio = ours.per_replica / theirs.per_replica if ours and theirs else 1.0
    return ratio * dependable(situation, pool) > dependable(situation, other)


def _rank(situation: Situation, pool: TargetSpec) -> tuple[float, bool, float]:
    wait = max(0.0, situation.learned(pool).retry_at - situation.now)
    is_slow = _falls_short(situation, pool, 1.0) or (pool.seems_slow and not situation.is_measured(pool))
    return wait, is_slow, _need(situation, pool) * pool.cost_per_hour


def _falls_short(situation: Situation, pool: TargetSpec, margin: float) -> bool:
    capacity = situation.capacity(pool) if situation.is_measured(pool) else None
    rate = margin * situation.expected_rate(pool, errors=0)
    return capacity is not None and not capacity.keeps_limits(rate, pool.max_replicas)


def _need(situation: Situation, pool: TargetSpec) -> int:
    """A pool that has not been measured is taken to be as good as the best that has."""
    measured = (
        [pool] if situation.is_measured(pool) else filter(situation.is_measured, allowed_pools(situation))
    )
    rate = situation.expected_rate(pool, errors=0)
    capacities = filter(None, map(situation.capacity, measured))
    needs = (capacity.replicas_for(rate) for capacity in capacities)
    return min(pool.max_replicas, min(needs, default=pool.first_replicas))
