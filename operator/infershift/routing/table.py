"""What the operator tells the gateways, through `status.routing`.

Gateways outlive an operator upgrade for a moment, so a reader ignores keys that it does not know.
"""

from dataclasses import asdict, dataclass, fields
from typing import Any, TypeVar

from infershift import names


@dataclass(frozen=True, slots=True)
class Limits:
    """Seconds; None where there is no limit."""

    latency: float | None = None
    first_token: float | None = None
    per_token: float | None = None

    def overdue(self, elapsed: float, answering: bool = False) -> bool:
        """Whether an unfinished request has missed a limit already."""
        if self.latency is not None and elapsed > self.latency:
            return True
        return not answering and self.first_token is not None and elapsed > self.first_token


@dataclass(frozen=True, slots=True)
class Route:
    target: str
    concurrency: int
    # 1 serves. A fraction is a trial. 0 stands by, for when no other target has a replica.
    share: float
    # It stands by with replicas that are kept anyway, for patient requests and those that ask for it.
    spare: bool = False

    @property
    def is_gpu(self) -> bool:
        return self.target != names.CPU


@dataclass(frozen=True, slots=True)
class ExistingPods:
    """How to find the pods of an existing Deployment, which carry none of our labels."""

    target: str
    deployment: str
    selector: str
    port: int


@dataclass(frozen=True, slots=True)
class RoutingTable:
    revision: int = 0
    # In order of preference.
    routes: tuple[Route, ...] = ()
    limits: Limits = Limits()
    # The budget of one request. 0 is no limit.
    max_input_tokens: int = 0
    max_output_tokens: int = 0
    max_items: int = 0
    over_budget: str = "Reject"
    honors_gpu_header: bool = False
    patient_limit: float = 300.0
    max_queue_depth: int = 10_000
    queue_timeout: float = 600.0
    request_timeout: float = 600.0
    existing: tuple[ExistingPods, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "routes": [asdict(route) for route in self.routes],
            "existing": [asdict(pods) for pods in self.existing],
            "limits": {name: limit for name, limit in asdict(self.limits).items() if limit is not None},
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "RoutingTable":
        routes = tuple(_build(Route, route) for route in data["routes"])
        existing = tuple(_build(ExistingPods, pods) for pods in data.get("existing", ()))
        limits = _build(Limits, data["limits"])
        return _build(cls, data | {"routes": routes, "limits": limits, "existing": existing})

    @property
    def gpu_may_be_asked_for(self) -> bool:
        return self.honors_gpu_header or self.over_budget == "PreferGPU"

    def longest_wait(self, *, patient: bool) -> float:
        return patient_timeout(self.queue_timeout, self.patient_limit) if patient else self.queue_timeout


def patient_timeout(queue_timeout: float, patient_limit: float) -> float:
    return max(queue_timeout, 2 * patient_limit)


_Record = TypeVar("_Record", Limits, Route, ExistingPods, RoutingTable)


def _build(kind: type[_Record], data: dict[str, Any]) -> _Record:
    return kind(**{field.name: data[field.name] for field in fields(kind) if field.name in data})
