"""Shares out a pool's cap. Workloads wish, and this grants."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Claim:
    """All in GPUs."""

    # Held, or granted and about to be.
    gpus: int
    wanted: int
    per_replica: int
    needs_gpu: bool
    priority: int


def entitlements(cap: int, claims: Sequence[Claim]) -> list[int]:
    """What each would have once all have made way. Equals do not, and the earlier of them go first."""
    shares = [0] * len(claims)

    def fill(indexes: Sequence[int], goals: Sequence[int]) -> None:
        for index in indexes:
            unit = claims[index].per_replica
            room = min(goals[index], claims[index].wanted) - shares[index]
            shares[index] += max(0, min(room, cap - sum(shares))) // unit * unit

    order = _in_order(claims)
    # The last replica of a workload that has nowhere else to go is never taken.
    fill(order, [min(claim.gpus, claim.per_replica) * claim.needs_gpu for claim in claims])
    for rank in sorted({_rank(claim) for claim in claims}):
        equals = [index for index in order if _rank(claims[index]) == rank]
        fill(equals, [claim.gpus for claim in claims])
        fill(equals, [claim.per_replica for claim in claims])
        fill(equals, [claim.wanted for claim in claims])
    return shares


def grant(cap: int, claims: Sequence[Claim], mine: int, held: int, pods: int) -> int:
    """The GPUs that claim number `mine` may hold now. `pods` counts surge, waiting and terminating ones."""
    shares, order = entitlements(cap, claims), _in_order(claims)
    free = cap - sum(claim.gpus for index, claim in enumerate(claims) if index != mine)
    owed = [max(0, shares[index] - claims[index].gpus) for index in order]
    place = order.index(mine)
    by_right = min(shares[mine], free - sum(owed[:place]))
    # Surge takes only what nobody is owed.
    spare = free - sum(owed) + owed[place]
    unit = claims[mine].per_replica
    return max(held, held + (min(pods, max(by_right, spare)) - held) // unit * unit)


def _rank(claim: Claim) -> tuple[bool, int]:
    return not claim.needs_gpu, -claim.priority


def _in_order(claims: Sequence[Claim]) -> list[int]:
    return sorted(range(len(claims)), key=lambda index: _rank(claims[index]))
