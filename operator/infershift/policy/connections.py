"""Without a gateway, callers stay on a pod for as long as their connection does."""

from infershift.policy import words
from infershift.policy.decision import Reason
from infershift.policy.situation import Situation
from infershift.policy.spec import TargetSpec

_LINGER_SECONDS = 60.0
_REPORT_SECONDS = 120.0


def must_shed_callers(situation: Situation, target: TargetSpec) -> bool:
    """Whether to stop the pods that minReplicas keeps on a tier that was left. They are then started anew."""
    traffic, replicas, scale = situation.traffic, situation.replicas(target), situation.scale(target)
    serves = any(route.share for route in situation.memory.routes if route.target == target.name)
    if situation.spec.routing != "Direct" or traffic is None or serves or situation.move:
        return False
    if not replicas.ready or replicas.terminating or not situation.replicas(situation.home).ready:
        return False
    if situation.lasted(f"{target.name} stands by") < _LINGER_SECONDS + 2 * traffic.lag:
        return False
    is_called = bool(traffic.in_flight.get(target.name) or target.name in traffic.finished)
    cause = f"callers still reach {words.replicas(replicas.ready, target.tier)}, which the Service has left"
    if is_called and not target.existing:
        situation.record(
            f"{target.name}={scale.replicas}", f"{target.name}=0", Reason.OPEN_CONNECTIONS, cause
        )
        return True
    if is_called:
        scale.still_called_until = situation.now + _REPORT_SECONDS
    if situation.now < scale.still_called_until:
        situation.block(Reason.OPEN_CONNECTIONS, f"{cause}; restart those pods, or set minReplicas to 0")
    return False
