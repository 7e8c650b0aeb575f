"""The Ready condition: whether the workload can serve."""

from infershift.api.workload import Workload
from infershift.controller.cache import Key
from infershift.controller.observer import Sight
from infershift.kube.objects import SERVICE
from infershift.metering.rows import Fault
from infershift.policy import words
from infershift.policy.decision import Decision
from infershift.policy.observation import Blocker

# Whether it is ready, the reason and the message.
Readiness = tuple[bool, str, str]


def readiness(
    workload: Workload, sight: Sight, decision: Decision, faults: dict[Key, Fault], was_ready: bool
) -> Readiness:
    replicas, routing = sight.observation.replicas, workload.spec.routing
    ready = sum(found.ready for found in replicas.values())
    missing = next((found.objection for found in sight.existing.values() if not found.deployment), None)
    if workload.only_recommends:
        running = any(found.live for found in replicas.values())
        if sight.behind_gateway and not running:
            message = (
                "It is at zero, and Recommend starts nothing for its callers. Set placement.mode to Auto."
            )
            return False, "NothingRunning", message
        if running or (sight.existing and not missing):
            return True, "Watching", "placement.mode is Recommend, so nothing is created or changed."
        nothing = Fault("NothingToWatch", "Recommend creates nothing. Give a tier a deploymentRef to watch.")
        return _not_ready(missing or nothing, "")

    if service_fault := faults.get((SERVICE, workload.service_name)):
        return _not_ready(service_fault, "")
    routable = was_ready or sight.routable
    if routing == "Gateway" and not (sight.gateways.ready and routable):
        cause = sight.gateways.blocker or next(iter(faults.values()), None) or sight.report.fault
        return _not_ready(cause, "No gateway is ready yet.")
    work = "jobs" if routing == "None" else "requests"
    if ready and (routable or routing == "None"):
        return True, "Serving", f"{words.replicas(ready, 'ready')} can take {work}."
    holder = "queue" if routing == "None" else "gateway"
    if routing != "Direct" and not missing:
        if decision.placement == "Idle":
            return True, "Idle", f"At zero replicas. The {holder} holds {work} while one starts."
        if was_ready and not sight.stranded:
            return True, "Holding", f"The {holder} holds {work} while a replica starts."
    wanted = [replicas[target] for target, plan in decision.plans.items() if plan.replicas]
    blocker = next((found.blocker for found in wanted if found.blocker), None)
    return _not_ready(missing or blocker, "No replica is ready yet.")


def _not_ready(cause: Blocker | Fault | None, otherwise: str) -> Readiness:
    return (False, cause.reason, cause.message) if cause else (False, "Starting", otherwise)
