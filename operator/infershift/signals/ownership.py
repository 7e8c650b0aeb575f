"""Whether an existing Deployment may be scaled, and whether that is safe for its requests."""

import math
import re
from collections.abc import Iterable

from infershift import names
from infershift.kube.objects import Object, annotation, label, name_of
from infershift.metering.rows import Fault
from infershift.policy import words
from infershift.runtimes.profile import Runtime

_KEDA_PAUSED = "autoscaling.keda.sh/paused"
_KEDA_HELD = "autoscaling.keda.sh/paused-replicas"
_USUAL_GRACE = 30


def autoscalers_of(deployment: str, autoscalers: Iterable[Object]) -> list[Object]:
    """HorizontalPodAutoscalers or ScaledObjects. KEDA lets the kind be left out."""
    references = ((each, each.get("spec", {}).get("scaleTargetRef", {})) for each in autoscalers)
    return [
        each
        for each, reference in references
        if reference.get("name") == deployment and (reference.get("kind") or "Deployment") == "Deployment"
    ]


def objection(workload: str, deployment: Object, hpas: list[Object], scaled: list[Object]) -> Fault | None:
    name = name_of(deployment)
    if owner := label(deployment, names.WORKLOAD_LABEL):
        return Fault("NotHandedOver", f"Deployment {name} belongs to InferenceWorkload {owner}.")
    active = [
        each for each in scaled if annotation(each, _KEDA_HELD) or annotation(each, _KEDA_PAUSED) != "true"
    ]
    rivals = [
        *(f"ScaledObject {name_of(each)}" for each in active),
        *(f"HorizontalPodAutoscaler {name_of(each)}" for each in hpas),
    ]
    if rivals:
        return Fault(
            "RivalAutoscaler",
            f"Deployment {name} is scaled by {' and '.join(rivals)}, so it is left alone. "
            f"Remove {'those' if len(rivals) > 1 else 'that'}, or use placement.mode Recommend.",
        )
    if label(deployment, names.OPT_IN_LABEL) != workload:
        return Fault(
            "NotHandedOver",
            f"Deployment {name} is left alone until it opts in: "
            f"kubectl label deployment {name} {names.OPT_IN_LABEL}={workload} --overwrite",
        )
    return None


def drain_risk(deployment: Object, runtime: Runtime, longest: float, *, worker: bool) -> Fault | None:
    """`longest` is how long a request may take within the limits."""
    pod = deployment["spec"]["template"]["spec"]
    server, subject = pod["containers"][0], f"Pods of Deployment {name_of(deployment)}"
    # What a worker does on SIGTERM cannot be seen. It is part of the contract.
    covered = _hook_seconds(server) + runtime.finishes_for(server)
    if not worker and covered < longest:
        flag = f", or raise {runtime.finishing_flag}" if runtime.finishing_flag else ""
        return Fault(
            "NoDrain",
            f"{subject} drop their requests {covered:g}s after they are told to stop, and one may take "
            f"{words.duration(longest)}. Give the server a preStop hook that outlasts them{flag}.",
        )
    grace = pod.get("terminationGracePeriodSeconds", _USUAL_GRACE)
    if grace < longest:
        return Fault(
            "ShortGracePeriod",
            f"{subject} are killed {grace}s after they are told to stop, and their work may take "
            f"{words.duration(longest)}. Raise terminationGracePeriodSeconds.",
        )
    return None


def _hook_seconds(server: Object) -> float:
    """A hook that is more than a sleep is taken to wait for as long as it must."""
    hook = server.get("lifecycle", {}).get("preStop")
    if hook is None:
        return 0.0
    if "sleep" in hook:
        return float(hook["sleep"].get("seconds", 0))
    command = " ".join(hook.get("exec", {}).get("command", ()))
    sleep = re.fullmatch(r"(\S+ -c )?\S*sleep ([0-9]{1,9})s?", command)
    return float(sleep[2]) if sleep else math.inf


def replicas_writer(deployment: Object) -> str | None:
    """The field manager that last changed the replica count."""
    entries = deployment["metadata"].get("managedFields", ())
    owners = (entry for entry in entries if "f:replicas" in entry.get("fieldsV1", {}).get("f:spec", {}))
    return next((entry["manager"] for entry in owners), None)
