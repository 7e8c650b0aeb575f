"""NetworkPolicies that open a workload's own hops in a default-deny namespace."""

from infershift import names
from infershift.api.workload import Workload
from infershift.kube.objects import NETWORK_POLICY, Object, pod_labels
from infershift.manifests.common import child, selector
from infershift.manifests.install import NetworkPeers


def network_policies(workload: Workload, peers: NetworkPeers, *, gateway: bool) -> list[Object]:
    """Pods of existing Deployments are left to their own policies."""
    gateways = {"matchLabels": selector(workload, names.GATEWAY)}
    own_pods = {"matchLabels": {names.WORKLOAD_LABEL: workload.name}}
    not_gateway = {"key": names.COMPONENT_LABEL, "operator": "NotIn", "values": [names.GATEWAY]}
    existing = [{"podSelector": {"matchLabels": pod_labels(spec)}} for spec in workload.existing.values()]
    gateway_policy = {
        "podSelector": gateways,
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [
            *_allow("from", peers.callers, names.GATEWAY_PORT),
            *_allow("from", [{"podSelector": gateways}], names.GATEWAY_PEER_PORT, names.GATEWAY_ADMIN_PORT),
            *_allow("from", peers.operator + peers.monitoring, names.GATEWAY_ADMIN_PORT),
        ],
        "egress": [
            *_allow("to", [{"podSelector": own_pods}, *existing]),
            *_allow("to", peers.api_server, *peers.api_server_ports),
        ],
    }
    direct = []
    if workload.spec.routing == "Direct":
        ports, metrics_ports = (
            sorted(set(filter(None, map(port_of, workload.tiers))))
            for port_of in (workload.port_of, workload.metrics_port_of)
        )
        direct = [*_allow("from", peers.callers, *ports), *_allow("from", peers.operator, *metrics_ports)]
    model_policy = {
        "podSelector": own_pods | {"matchExpressions": [not_gateway]},
        "policyTypes": ["Ingress"],
        "ingress": _allow("from", [{"podSelector": gateways}, *peers.monitoring]) + direct,
    }
    return [
        *([child(NETWORK_POLICY, workload, names.GATEWAY, spec=gateway_policy)] if gateway else []),
        child(NETWORK_POLICY, workload, "models", spec=model_policy),
    ]


def _allow(direction: str, peers: list[Object], *ports: int) -> list[Object]:
    """A rule with no peers would allow everyone, so none is made."""
    only_ports = {"ports": [{"port": port, "protocol": "TCP"} for port in ports]} if ports else {}
    return [{direction: peers} | only_ports] if peers else []
