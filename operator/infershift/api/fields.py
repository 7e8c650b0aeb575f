"""The base model and the field types that the resource is built from."""

from typing import Annotated, Any

import durationpy
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        frozen=True,
    )


class OpenModel(Model):
    """Part of a Kubernetes type. We declare the fields that we check; the others pass through."""

    model_config = ConfigDict(extra="allow")

    def as_written(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, exclude_none=True)


def rule(expression: str, message: str, field: str | None = None) -> dict[str, str]:
    return {"rule": expression, "message": message} | ({"fieldPath": field} if field else {})


def rules(*checks: dict[str, str]) -> dict[str, Any]:
    """CEL checks, which the API server runs on `kubectl apply`."""
    return {"x-kubernetes-validations": list(checks)}


def _seconds(text: str) -> float:
    return float(durationpy.from_str(text).total_seconds())


def _string_schema(check: dict[str, str]) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "maxLength": 32, **rules(check)})


_IS_DURATION = (
    "self.matches('^([0-9]{1,6}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$')"
    " && duration(self) >= duration('1ms') && duration(self) <= duration('168h')"
)
_A_DURATION = "a duration from 1ms to 168h, such as 500ms, 10s or 1m30s"

Duration = Annotated[
    float, BeforeValidator(_seconds), _string_schema(rule(_IS_DURATION, f"must be {_A_DURATION}"))
]
DurationOrNever = Annotated[
    float,
    BeforeValidator(lambda text: float("inf") if text == "Never" else _seconds(text)),
    _string_schema(rule(f"self == 'Never' || ({_IS_DURATION})", f"must be Never or {_A_DURATION}")),
]

# Untyped, because int-or-string would refuse `cpu: 0.5`, which a Deployment accepts.
Quantity = Annotated[
    str | int | float,
    WithJsonSchema(
        {
            "x-kubernetes-preserve-unknown-fields": True,
            "pattern": r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$",
            "minimum": 0,
        }
    ),
]
Count = Annotated[int | str, WithJsonSchema({"x-kubernetes-int-or-string": True})]
Port = Annotated[int, Field(ge=1, le=65535)]
StringMap = Annotated[dict[str, str], Field(max_length=64)]
