"""How long to wait before moving to a target again, after a move there did not hold."""

from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec

_FIRST_GPU_RETRY = 60.0
_LONGEST_GPU_RETRY = 1800.0
_LONGEST_CPU_RETRY = 6 * 3600.0
# A return has held once it has lasted this many times demoteAfter.
_RETURN_HOLDS = 6


def back_off(situation: Situation, target: TargetSpec) -> float:
    failures = situation.learned(target).failures
    first, longest = (
        (_FIRST_GPU_RETRY, _LONGEST_GPU_RETRY)
        if target.is_gpu
        else (situation.spec.demote_after, _LONGEST_CPU_RETRY)
    )
    wait = min(longest, first * 2.0 ** min(failures, 30))
    situation.remember(target, failures=failures + 1, retry_at=round(situation.now + wait))
    return wait


def note_arrival(situation: Situation, target: TargetSpec) -> None:
    if target.is_gpu:
        situation.remember(target, failures=0, retry_at=0.0)
    else:
        situation.remember(target, returned_at=round(situation.now))


def note_leaving_cpu(situation: Situation, cpu: TargetSpec) -> None:
    """Bursts that keep coming would otherwise each find the GPU just released."""
    returned_at = situation.learned(cpu).returned_at
    if returned_at is None:
        return
    if situation.now - returned_at < _RETURN_HOLDS * situation.spec.demote_after:
        situation.remember(cpu, returned_at=None, failures=max(2, situation.learned(cpu).failures))
        back_off(situation, cpu)
    else:
        situation.remember(cpu, returned_at=None, failures=0)
