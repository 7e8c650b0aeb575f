"""Does offline what the API server does with a CRD: fills in defaults, and runs its checks and CEL rules."""

import difflib
import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any

import cel

from infershift.cli.documents import FieldPath

Schema = dict[str, Any]

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a map"),
    "array": ((list,), "a list"),
    "string": ((str,), "a string"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
}
_ESCAPES = {".": "__dot__", "/": "__slash__", "-": "__dash__"}
_compiled = cache(cel.compile)


@dataclass(frozen=True)
class Fault:
    path: FieldPath
    message: str

    @property
    def field(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).lstrip(".")


def admit(value: Any, schema: Schema, faults: list[Fault], path: FieldPath = ()) -> Any:
    """Returns the value as it would be stored, and adds what is wrong with it to `faults`."""
    if schema.get("type") != "number" and isinstance(value, float) and value.is_integer():
        value = int(value)
    before = len(faults)
    if problem := _problem(value, schema):
        faults.append(Fault(path, f"{problem}, not {json.dumps(value, ensure_ascii=False)[:60]}"))
    elif isinstance(value, dict):
        value = _admit_map(value, schema, faults, path)
    elif isinstance(value, list):
        value = [admit(item, schema.get("items", {}), faults, (*path, at)) for at, item in enumerate(value)]
        if len(faults) == before and (keys := schema.get("x-kubernetes-list-map-keys")):
            counts = Counter(", ".join(str(item.get(key)) for key in keys) for item in value)
            faults += (Fault(path, f"lists {name} more than once") for name in counts if counts[name] > 1)
    if len(faults) == before and (checks := schema.get("x-kubernetes-validations")):
        subject = cel.Context({"self": _escaped(value)})
        faults += (
            Fault((*path, *check.get("fieldPath", "").split(".")[1:]), check["message"])
            for check in checks
            if not _holds(check["rule"], subject)
        )
    return value


def _problem(value: Any, schema: Schema) -> str | None:
    if "enum" in schema and value not in schema["enum"]:
        return f"must be one of {', '.join(schema['enum'])}"
    if kind := _TYPES.get(schema.get("type", "")):
        if type(value) not in kind[0]:
            # A duration's rule shows how to write one.
            checks = schema.get("x-kubernetes-validations") if schema["type"] == "string" else None
            return str(checks[0]["message"]) if checks else f"must be {kind[1]}"
    elif schema.get("x-kubernetes-int-or-string") and type(value) not in (int, str):
        checks = schema.get("x-kubernetes-validations")
        return str(checks[0]["message"]) if checks else "must be a whole number or a string"
    if isinstance(value, str) and not re.search(schema.get("pattern", ""), value):
        return f"must match {schema['pattern']}"
    if type(value) in (int, float) and value < schema.get("minimum", value):
        return f"must be at least {schema['minimum']}"
    return None


def _admit_map(
    written: dict[str, Any], schema: Schema, faults: list[Fault], path: FieldPath
) -> dict[str, Any]:
    fields = schema.get("properties", {})
    defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
    stated = {name: value for name, value in written.items() if value is not None or name not in fields}
    faults += (
        Fault((*path, name), "is required") for name in schema.get("required", ()) if name not in stated
    )
    stored = {}
    for name, value in (defaults | stated).items():
        if field := fields.get(name) or schema.get("additionalProperties"):
            stored[name] = admit(value, field, faults, (*path, name))
        elif schema.get("x-kubernetes-preserve-unknown-fields") or not fields:
            stored[name] = value
        else:
            guess = "".join(f"; did you mean {near}?" for near in difflib.get_close_matches(name, fields, 1))
            faults.append(Fault((*path, name), f"unknown field{guess}"))
    return stored


def _holds(rule: str, subject: cel.Context) -> bool:
    try:
        return _compiled(rule).execute(subject) is True
    except (KeyError, OverflowError, RuntimeError, TypeError, ValueError):
        # The API server, too, refuses what a rule cannot be run on.
        return False


def _escaped(value: Any) -> Any:
    """Keys as Kubernetes spells them in CEL."""
    if isinstance(value, dict):
        return {
            re.sub("[./-]", lambda sign: _ESCAPES[sign[0]], key): _escaped(each)
            for key, each in value.items()
        }
    return [_escaped(item) for item in value] if isinstance(value, list) else value
