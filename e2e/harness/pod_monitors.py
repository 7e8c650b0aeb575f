"""Turns the chart's PodMonitors into scrape jobs as the Prometheus Operator does, for the fields they use."""

import re

import yaml

from e2e.harness import tools
from e2e.harness.processes import run
from e2e.harness.release import CHART, NAMESPACE, RELEASE
from e2e.harness.workload import Object

_META = "__meta_kubernetes"
_RULE_FIELDS = {"sourceLabels": "source_labels", "targetLabel": "target_label"}


def chart_monitors(*options: str) -> list[Object]:
    rendered = run(
        *(tools.path("helm"), "template", RELEASE, CHART, "--namespace", NAMESPACE),
        *("--show-only=templates/podmonitors.yaml", "--set=podMonitors.enabled=true", *options),
    )
    return list(filter(None, yaml.safe_load_all(rendered)))


def annotated_pods_monitor() -> Object:
    """For pods with prometheus.io annotations that the chart's monitors leave alone."""
    annotation = f"{_META}_pod_annotation"
    rules = [
        {"action": "keep", "sourceLabels": [f"{annotation}_prometheus_io_scrape"], "regex": "true"},
        {"action": "drop", "sourceLabels": [f"{annotation}_infershift_dev_metrics_port"], "regex": ".+"},
        {
            "sourceLabels": [f"{_META}_pod_ip", f"{annotation}_prometheus_io_port"],
            "separator": ":",
            "targetLabel": "__address__",
        },
        {"action": "labeldrop", "regex": "container"},
    ]
    return {
        "metadata": {"namespace": NAMESPACE, "name": "annotated"},
        "spec": {
            "namespaceSelector": {"any": True},
            "selector": {},
            "podMetricsEndpoints": [{"relabelings": rules}],
        },
    }


def scrape_job(monitor: Object, pods_file: str) -> Object:
    """`pods_file` is what pod_discovery writes. The interval is left to Prometheus's global one."""
    metadata, spec = monitor["metadata"], monitor["spec"]
    (endpoint,) = spec["podMetricsEndpoints"]
    rules: list[Object] = [
        {"action": "drop", "source_labels": [f"{_META}_pod_phase"], "regex": "Failed|Succeeded"}
    ]
    namespaces = spec.get("namespaceSelector", {})
    if not namespaces.get("any"):
        rules.append(_keep("namespace", "|".join(namespaces.get("matchNames", [metadata["namespace"]]))))
    rules += [
        _keep(f"pod_label_{key}", value) for key, value in spec["selector"].get("matchLabels", {}).items()
    ]
    for expression in spec["selector"].get("matchExpressions", []):
        if expression["operator"] != "Exists":
            raise NotImplementedError(f"the selector operator {expression['operator']}")
        rules.append(_keep(f"pod_labelpresent_{expression['key']}", "true"))
    if "port" in endpoint:
        rules.append(_keep("pod_container_port_name", endpoint["port"]))
    standard = {"namespace": "namespace", "pod": "pod_name", "container": "pod_container_name"}
    rules += [{"source_labels": [f"{_META}_{source}"], "target_label": to} for to, source in standard.items()]
    rules += [
        {_RULE_FIELDS.get(field, field): value for field, value in rule.items()}
        for rule in endpoint.get("relabelings", [])
    ]
    return {
        "job_name": f"{metadata['namespace']}/{metadata['name']}",
        "file_sd_configs": [{"files": [pods_file]}],
        "honor_labels": endpoint.get("honorLabels", False),
        "sample_limit": spec.get("sampleLimit", 0),
        "relabel_configs": rules,
    }


def _keep(label: str, regex: str) -> Object:
    return {"action": "keep", "source_labels": [re.sub(r"\W", "_", f"{_META}_{label}")], "regex": regex}
