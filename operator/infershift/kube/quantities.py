"""What a pod asks for."""

from decimal import Decimal

from kubernetes.utils.quantity import parse_quantity

from infershift.kube.objects import Object


def requested(pod_spec: Object, resource: str) -> Decimal:
    """Over the pod's containers. A limit with no request counts as one, as it does for the scheduler."""
    total = Decimal(0)
    for container in pod_spec["containers"]:
        resources = container.get("resources", {})
        total += parse_quantity(
            (resources.get("limits", {}) | resources.get("requests", {})).get(resource, 0)
        )
    return total


def allowed(container: Object, resource: str) -> Decimal:
    """Its limit, or with none its request, which is all that it can count on."""
    resources = container.get("resources", {})
    return Decimal(
        parse_quantity((resources.get("requests", {}) | resources.get("limits", {})).get(resource, 0))
    )
