"""From what a user wrote to a checked Workload, and to the operator's first decision on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import click
from pydantic import ValidationError

from infershift import names
from infershift.api.crd import custom_resource_definition
from infershift.api.spec import WorkloadSpec
from infershift.api.workload import InvalidSpecError, Workload
from infershift.cli.documents import Document, FieldPath, read_documents
from infershift.cli.files import label_of
from infershift.cli.schema_check import Fault, Schema, admit
from infershift.policy.decide import decide
from infershift.policy.decision import Decision
from infershift.policy.memory import Memory
from infershift.policy.observation import Observation
from infershift.policy.spec import PolicySpec

_MOST_FAULTS_SHOWN = 20


def workload_documents(path: str) -> list[Document]:
    documents = read_documents(path)
    found = [document for document in documents if document.body["kind"] == names.KIND]
    if not found:
        kinds = ", ".join(sorted({document.body["kind"] for document in documents}))
        raise click.ClickException(f"{label_of(path)}: holds no {names.KIND}{kinds and f', only {kinds}'}")
    return found


def faults_of(body: dict[str, Any]) -> tuple[dict[str, Any], list[Fault]]:
    """The object as the API server would store it, and why it would refuse to."""
    faults: list[Fault] = []
    if body.get("apiVersion") != names.API_VERSION:
        faults.append(Fault(("apiVersion",), f"must be {names.API_VERSION}"))
    # What `kubectl get -o yaml` adds is ignored, as it is by `kubectl apply`.
    stored = admit({key: value for key, value in body.items() if key != "status"}, _schema(), faults)
    if not faults:
        try:
            WorkloadSpec.model_validate(stored["spec"])
        except ValidationError as error:
            faults += (Fault(("spec", *fault["loc"]), fault["msg"]) for fault in error.errors())
    return stored, faults


def load_workload(body: dict[str, Any], describe: Callable[[Fault], str]) -> Workload:
    stored, faults = faults_of(body)
    if faults:
        raise click.ClickException("\n".join(map(describe, faults[:_MOST_FAULTS_SHOWN])))
    return Workload.parse(stored | {"metadata": stored["metadata"] | {"uid": "", "generation": 1}})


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


@cache
def _schema() -> Schema:
    schema: Schema = custom_resource_definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    text = {"type": "string"}
    metadata = {
        "type": "object",
        "required": ["name"],
        "properties": {"name": text, "namespace": text | {"default": "default"}},
        "x-kubernetes-preserve-unknown-fields": True,
    }
    fields = {"apiVersion": text, "kind": text, "metadata": metadata, "spec": schema["properties"]["spec"]}
    return schema | {"properties": fields, "required": ["metadata", "spec"]}
