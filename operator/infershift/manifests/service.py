"""The Service that callers use, and what it points at."""

from dataclasses import dataclass

from infershift import names
from infershift.api.workload import Workload
from infershift.kube.objects import SERVICE, Object, pod_labels
from infershift.manifests.common import child, selector


@dataclass(frozen=True)
class Backend:
    selector: dict[str, str]
    port: int

    @property
    def is_gateway(self) -> bool:
        return self.selector.get(names.COMPONENT_LABEL) == names.GATEWAY


def backend_of(workload: Workload, component: str) -> Backend | None:
    """None for a target whose pods or port are not known."""
    if component == names.GATEWAY:
        return Backend(selector(workload, component), names.GATEWAY_PORT)
    port = workload.port_of(component) if component in workload.tiers else None
    if port is None:
        return None
    if component not in workload.references:
        return Backend(selector(workload, component), port)
    return Backend(pod_labels(workload.existing[component]), port) if component in workload.existing else None


def live_backend(service: Object) -> Backend | None:
    spec = service["spec"]
    ports = spec.get("ports")
    return Backend(spec["selector"], ports[0]["targetPort"]) if ports and spec.get("selector") else None


def service(workload: Workload, backend: Backend, port: int) -> Object:
    # The name stays when routing changes, since nodes would refuse connections for a moment if it did not.
    entry = {"name": "http", "port": port, "protocol": "TCP", "targetPort": backend.port}
    protocol = {} if backend.is_gateway else {"appProtocol": "tcp"}
    spec = {"type": "ClusterIP", "selector": backend.selector, "ports": [entry | protocol]}
    result = child(SERVICE, workload, names.GATEWAY, spec=spec)
    metadata, wishes = result["metadata"], workload.spec.service
    metadata |= {"name": workload.service_name, "labels": wishes.labels | metadata["labels"]}
    if wishes.annotations:
        metadata["annotations"] = wishes.annotations
    return result
