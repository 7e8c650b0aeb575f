"""Applies the windows that are open, or about to be, to the spec that the rest of a decision reads."""

import math
from dataclasses import replace

from infershift.policy import words
from infershift.policy.decision import Reason
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec, Window

# A start varies, and a move has steps after it.
_START_MARGIN = 1.25
_MOVE_SECONDS = 60.0


def follow_schedules(situation: Situation) -> None:
    spec, stored = situation.spec, situation.stored
    if not spec.windows and not stored.windows:
        return
    active = [window for window in spec.windows if _is_active(situation, window)]
    current = {window.name: window.opens_at for window in active}
    tier = spec.targets[stored.home].tier if stored.home in spec.targets else "None"
    for name in sorted(stored.windows.keys() - current.keys()):
        situation.record(tier, tier, Reason.SCHEDULE_CLOSED, f"schedule {name} has closed")
    for window in active:
        if window.name not in stored.windows:
            situation.record(tier, tier, Reason.SCHEDULE_OPENED, _announcement(window, situation.now))
    stored.windows = current

    pins = (
        window
        for window in sorted(active, key=lambda window: window.opens_at > situation.now)
        if window.placement and _targets(situation, window) and not _is_superseded(situation, window, active)
    )
    if pin := next(pins, None):
        targets = {
            name: replace(target, allowed=target.allowed and target.tier == pin.placement)
            for name, target in spec.targets.items()
        }
        spec = replace(spec, targets=targets, pinned_by=f"schedule {pin.name}")
    least = max((window.min_replicas for window in active), default=0)
    ends = (window.closes_at for window in active if window.finish_backlog)
    situation.narrow(
        replace(
            spec,
            least_replicas=least,
            idle_after=math.inf if least else spec.idle_after,
            deadline=min(ends, default=math.inf),
        )
    )


def _targets(situation: Situation, window: Window) -> list[TargetSpec]:
    targets = situation.spec.targets.values()
    return [target for target in targets if target.allowed and window.placement in (None, target.tier)]


def _is_superseded(situation: Situation, window: Window, active: list[Window]) -> bool:
    """One that is warming up takes over from one that closes before it opens, unless that has jobs left."""
    traffic = situation.traffic
    if window.finish_backlog and (traffic is None or traffic.waiting or traffic.in_flight):
        return False
    return any(other.placement and other.opens_at >= window.closes_at for other in active)


def _is_active(situation: Situation, window: Window) -> bool:
    if situation.now >= window.closes_at:
        return False
    # The lead is learned, and a quick start must not end the warming up that caused it.
    if situation.now >= window.opens_at or situation.stored.windows.get(window.name) == window.opens_at:
        return True
    slowest = max(map(situation.start_seconds, _targets(situation, window)), default=0.0)
    return situation.now >= window.opens_at - _START_MARGIN * slowest - _MOVE_SECONDS


def _announcement(window: Window, now: float) -> str:
    when = (
        f"opens in {words.duration(round(window.opens_at - now))}" if now + 1 < window.opens_at else "is open"
    )
    wishes = (
        f"pins {window.placement}" if window.placement else "",
        f"keeps at least {words.replicas(window.min_replicas, 'ready')}" if window.min_replicas else "",
        "needs the backlog finished by its end" if window.finish_backlog else "",
    )
    return ", and ".join(filter(None, (f"schedule {window.name} {when}", *wishes)))
