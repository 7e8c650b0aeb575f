"""Turns the models into CustomResourceDefinitions."""

from typing import Any

from pydantic import ConfigDict

from infershift import names
from infershift.api.fields import Model, rule, rules
from infershift.api.pool import GPUPool
from infershift.api.spec import SERVICE_NAME, WorkloadSpec
from infershift.api.status import WorkloadStatus

# Leaves room in a 63-character Service name for "-gpu-" and a pool's name.
_MAX_NAME_LENGTH = 40

_COLUMNS = [
    ("Placement", "string", ".status.placement", 0),
    ("CPU", "string", ".status.replicas.cpu", 0),
    ("GPU", "string", ".status.replicas.gpu", 0),
    ("P95", "string", ".status.observed.p95", 0),
    ("Goodput", "string", ".status.observed.goodput", 0),
    ("Queue", "integer", ".status.observed.queueDepth", 0),
    ("Ready", "string", '.status.conditions[?(@.type=="Ready")].status', 0),
    ("Reason", "string", ".status.reason", 0),
    ("Rate", "number", ".status.observed.requestsPerSecond", 1),
    ("Cost/h", "number", ".status.cost.perHour", 1),
    ("Move", "string", ".status.move.step", 1),
    ("Advice", "string", ".status.recommendation.message", 1),
    ("Endpoint", "string", ".status.endpoint", 1),
    ("Age", "date", ".metadata.creationTimestamp", 0),
]
_POOL_COLUMNS = [
    ("Type", "string", ".spec.gpuType", 0),
    ("In use", "integer", ".status.gpusInUse", 0),
    ("Max", "integer", ".spec.maxGPUs", 0),
    ("Availability", "string", ".status.availability", 0),
    ("Cost/h", "number", ".spec.costPerHour", 0),
    ("Spot", "boolean", ".spec.spot", 0),
    ("Age", "date", ".metadata.creationTimestamp", 0),
]


class InferenceWorkload(Model):
    """A model server with a latency promise. infershift runs it on CPU or GPU, scales it and says why."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                f"size(self.metadata.name) <= {_MAX_NAME_LENGTH}"
                f" && self.metadata.name.matches('{SERVICE_NAME}')",
                f"metadata.name also names a Service, so it must start with a letter, hold only lower-case "
                f"letters, digits and '-', and have at most {_MAX_NAME_LENGTH} characters",
            )
        )
    )

    spec: WorkloadSpec
    """What to run, and the promise to keep."""
    status: WorkloadStatus = WorkloadStatus()
    """Where it runs, how it is doing, and why."""


def custom_resource_definitions() -> list[dict[str, Any]]:
    workload = _schema(InferenceWorkload)
    # Until the operator has seen it, tools that read kstatus must not take it for done.
    workload["properties"]["status"]["default"] = {"observedGeneration": -1}
    return [
        _definition(names.KIND, names.PLURAL, "Namespaced", workload, _COLUMNS, shortNames=["iw"]),
        _definition(names.POOL_KIND, names.POOL_PLURAL, "Cluster", _schema(GPUPool), _POOL_COLUMNS),
    ]


def _schema(model: type[Model]) -> dict[str, Any]:
    source = model.model_json_schema()
    return _structural(source, source.pop("$defs"))


def _definition(
    kind: str,
    plural: str,
    scope: str,
    schema: dict[str, Any],
    columns: list[tuple[str, str, str, int]],
    **other_names: list[str],
) -> dict[str, Any]:
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "singular": kind.lower(), **other_names},
            "versions": [
                {
                    "name": names.VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": [
                        {"name": name, "type": shape, "jsonPath": path, "priority": priority}
                        for name, shape, path, priority in columns
                    ],
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def _structural(source: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Rewrites JSON Schema in the subset that Kubernetes accepts."""
    schema = {key: value for key, value in source.items() if key != "title"}
    if "anyOf" in schema:
        (only,) = (option for option in schema.pop("anyOf") if option.get("type") != "null")
        return _structural(only | schema, definitions)
    if "$ref" in schema:
        return _structural(definitions[schema.pop("$ref").rpartition("/")[2]] | schema, definitions)

    if isinstance(schema.get("default"), dict):
        schema["default"] = {}  # The server fills in the nested defaults.
    elif schema.get("default") in (None, ""):
        schema.pop("default", None)
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if schema.get("additionalProperties") is True:
        del schema["additionalProperties"]
        schema["x-kubernetes-preserve-unknown-fields"] = True
    for key in ("items", "additionalProperties"):
        if key in schema:
            schema[key] = _structural(schema[key], definitions)
    if "properties" in schema:
        schema["properties"] = {
            name: _structural(field, definitions) for name, field in schema["properties"].items()
        }
    return schema
