"""From what a user wrote to a checked Workload, and to the operator's first decision on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import click
from pydantic import ValidationError

from infershift import names
from infershift.api.crd import custom_resource_definitions
from infershift.api.fields import Model
from infershift.api.pool import PoolSpec
from infershift.api.spec import WorkloadSpec
from infershift.api.workload import InvalidSpecError, Workload
from infershift.cli.documents import Document, FieldPath, read_documents
from infershift.cli.files import label_of
from infershift.cli.schema_check import Fault, Schema, admit
from infershift.controller.pool_choice import with_pools
from infershift.controller.translate import policy_spec
from infershift.policy.decide import decide
from infershift.policy.decision import Decision
from infershift.policy.memory import Memory
from infershift.policy.observation import Observation
from infershift.policy.spec import PolicySpec

_MOST_FAULTS_SHOWN = 20
_SPECS: dict[str, type[Model]] = {names.KIND: WorkloadSpec, names.POOL_KIND: PoolSpec}


def read_manifests(path: str) -> tuple[list[Document], dict[str, PoolSpec]]:
    """The file's workloads, and by name its pools. Other kinds are passed over."""
    documents = read_documents(path)
    workloads = [document for document in documents if document.body["kind"] == names.KIND]
    if not workloads:
        kinds = ", ".join(sorted({document.body["kind"] for document in documents}))
        raise click.ClickException(f"{label_of(path)}: holds no {names.KIND}{kinds and f', only {kinds}'}")
    pools = (
        _admitted(each.body, describe_in(each)) for each in documents if each.body["kind"] == names.POOL_KIND
    )
    return workloads, {pool["metadata"]["name"]: PoolSpec.model_validate(pool["spec"]) for pool in pools}


def faults_of(body: dict[str, Any]) -> tuple[dict[str, Any], list[Fault]]:
    """A workload or a pool as the API server would store it, and why it would refuse to."""
    faults: list[Fault] = []
    if body.get("apiVersion") != names.API_VERSION:
        faults.append(Fault(("apiVersion",), f"must be {names.API_VERSION}"))
    # What `kubectl get -o yaml` adds is ignored, as it is by `kubectl apply`.
    written = {key: value for key, value in body.items() if key != "status"}
    stored = admit(written, _schemas()[body["kind"]], faults)
    if not faults:
        try:
            _SPECS[body["kind"]].model_validate(stored["spec"])
        except ValidationError as error:
            faults += (Fault(("spec", *fault["loc"]), fault["msg"]) for fault in error.errors())
    return stored, faults


def load_workload(body: dict[str, Any], describe: Callable[[Fault], str]) -> Workload:
    stored = _admitted(body, describe)
    return Workload.parse(stored | {"metadata": stored["metadata"] | {"uid": "", "generation": 1}})


def in_pools(workload: Workload, pools: dict[str, PoolSpec]) -> Workload:
    """A pool that it names and the file lacks is taken to be in the cluster, with plain settings."""
    named = [entry.name for entry in workload.spec.gpu.pools] if workload.spec.gpu else []
    if absent := [name for name in named if name not in pools]:
        click.echo(f"Warning: the file has no GPUPool {', '.join(absent)}; assuming plain GPUs.", err=True)
    workload, fault = with_pools(
        workload, dict.fromkeys(absent, PoolSpec()) | pools, None, default_allowed=True
    )
    if fault and not any(target.allowed for target in policy_spec(workload).targets.values()):
        raise InvalidSpecError(f"spec.gpu: {fault.message}")
    if fault:
        click.echo(f"Warning: {workload.name}: {fault.message}", err=True)
    return workload


def describe_in(document: Document) -> Callable[[Fault], str]:
    return lambda fault: ": ".join(filter(None, (document.locate(fault.path), fault.field, fault.message)))


@contextmanager
def explaining(document: Document | None) -> Iterator[None]:
    """Turns what would stall a workload in a cluster into an error that points at its manifest."""

    def where(path: FieldPath) -> str:
        return f"{document.locate(path)}: " if document else ""

    try:
        yield
    except InvalidSpecError as error:
        raise click.ClickException(
            f"{where(tuple(str(error).partition(':')[0].split('.')))}{error}"
        ) from None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        if document is None:
            raise
        # Most fields of a pod pass through the schema unchecked.
        advice = f"cannot handle this workload ({error!r}); check the types of the template's fields"
        raise click.ClickException(f"{where(('spec', 'template'))}{advice}") from None


def first_decision(spec: PolicySpec) -> Decision:
    return decide(spec, Observation(None, {}), Memory(), 0.0)[0]


def _admitted(body: dict[str, Any], describe: Callable[[Fault], str]) -> dict[str, Any]:
    stored, faults = faults_of(body)
    if faults:
        raise click.ClickException("\n".join(map(describe, faults[:_MOST_FAULTS_SHOWN])))
    return stored


@cache
def _schemas() -> dict[str, Schema]:
    """By kind, with the fields that the API server knows without being told."""
    text = {"type": "string"}
    metadata = {
        "type": "object",
        "required": ["name"],
        "properties": {"name": text, "namespace": text | {"default": "default"}},
        "x-kubernetes-preserve-unknown-fields": True,
    }
    schemas = {}
    for definition in custom_resource_definitions():
        schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        fields = {
            "apiVersion": text,
            "kind": text,
            "metadata": metadata,
            "spec": schema["properties"]["spec"],
        }
        required = ["metadata", *schema.get("required", ())]
        schemas[definition["spec"]["names"]["kind"]] = schema | {"properties": fields, "required": required}
    return schemas
