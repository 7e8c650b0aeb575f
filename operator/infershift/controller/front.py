"""Chooses what a workload's Service points at."""

from infershift import names
from infershift.api.workload import Workload
from infershift.controller.applier import is_owned
from infershift.controller.cache import Holdings
from infershift.kube.objects import SERVICE
from infershift.manifests.service import Backend, backend_of, live_backend
from infershift.policy.observation import Replicas
from infershift.routing.table import Route


def current_backend(workload: Workload, holdings: Holdings) -> Backend | None:
    live = holdings.children.get((SERVICE, workload.service_name))
    return live_backend(live) if live and is_owned(live, workload.uid) else None


def choose_backend(
    workload: Workload, routes: tuple[Route, ...], replicas: dict[str, Replicas], current: Backend | None
) -> Backend | None:
    """`replicas` includes the gateways. The Service never leaves its pods for some that are not ready."""
    if workload.spec.routing == "None":
        return None
    components = [names.GATEWAY] if workload.spec.routing == "Gateway" else [route.target for route in routes]
    for component in components:
        if component in replicas and replicas[component].ready:
            # A tier that has left the spec keeps the traffic until the move is made.
            return backend_of(workload, component) or current
    return current or next(filter(None, (backend_of(workload, each) for each in components)), None)
