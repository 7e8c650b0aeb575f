"""Reads the gateways' snapshots. A workload's author controls those pods, so nothing is taken on trust."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

import aiohttp
from pydantic import TypeAdapter, ValidationError

from infershift import names
from infershift.kube.objects import Object, address_of, is_ready, is_terminating, name_of, parse_time
from infershift.metering.rows import Fault
from infershift.routing.snapshot import Snapshot
from infershift.signals.streak import Streak
from infershift.web import origin

_SNAPSHOT = TypeAdapter(Snapshot)
_MAX_BYTES = 2**18
_MAX_GATEWAYS = 32
_TIMEOUT = aiohttp.ClientTimeout(total=2)
# A fault is reported once it has lasted this long, and a new gateway gets longer.
_FAULT_SECONDS = 5.0
_START_SECONDS = 30.0


@dataclass(frozen=True)
class GatewayReport:
    snapshots: dict[str, Snapshot] = field(default_factory=dict)
    ready: tuple[str, ...] = ()
    fault: Fault | None = None

    @property
    def complete(self) -> bool:
        return bool(self.ready) and all(
            name in self.snapshots and self.snapshots[name].watching for name in self.ready
        )

    @property
    def unreachable(self) -> set[str]:
        return {pod for snapshot in self.snapshots.values() for pod in snapshot.unreachable}

    def follows(self, revision: int) -> bool:
        return self.complete and all(self.snapshots[name].revision == revision for name in self.ready)

    @property
    def busy(self) -> dict[str, int]:
        return dict(sum((Counter(snapshot.busy) for snapshot in self.snapshots.values()), Counter[str]()))


def pod_session() -> aiohttp.ClientSession:
    """Separate from the API client, so that it has no credentials to send."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=_TIMEOUT,
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
    )


def readable(pods: list[Object]) -> list[Object]:
    pods = [pod for pod in pods if address_of(pod) and not pod["spec"].get("hostNetwork")]
    return sorted(pods, key=is_terminating)[:_MAX_GATEWAYS]


class GatewayPoller:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._seen: dict[str, int] = {}
        self._faulty = Streak()

    async def poll(self, pods: list[Object], now: float) -> GatewayReport:
        pods = readable(pods)
        answers = await asyncio.gather(*map(self._read, pods))
        return self.assess(pods, dict(zip(map(name_of, pods), answers, strict=True)), now)

    def assess(self, pods: list[Object], answers: dict[str, Snapshot | Fault], now: float) -> GatewayReport:
        snapshots = {name: answer for name, answer in answers.items() if isinstance(answer, Snapshot)}
        self._seen = {name: snapshot.sampled for name, snapshot in snapshots.items()}
        faults = (
            answer if isinstance(answer, Fault) else _fault_in(name_of(pod), answer)
            for pod in pods
            if (answer := answers.get(name_of(pod))) and (is_ready(pod) or _is_overdue(pod, now))
        )
        fault = next(filter(None, faults), None)
        lasting = self._faulty.lasted(fault is not None, now) >= _FAULT_SECONDS
        return GatewayReport(
            snapshots, tuple(name_of(pod) for pod in pods if is_ready(pod)), fault if lasting else None
        )

    async def _read(self, pod: Object) -> Snapshot | Fault:
        name = name_of(pod)
        url = f"{origin(address_of(pod), names.GATEWAY_ADMIN_PORT)}/snapshot?seen={self._seen.get(name, 0)}"
        try:
            async with self._session.get(url, allow_redirects=False) as response:
                if response.status != 200:
                    return Fault("BadSnapshot", f"Gateway {name} answered with HTTP {response.status}.")
                if response.content_length is None or response.content_length > _MAX_BYTES:
                    return Fault(
                        "BadSnapshot", f"Gateway {name} sent a snapshot of unknown or excessive size."
                    )
                return _SNAPSHOT.validate_json(await response.read())
        except ValidationError as error:
            # The answer's own text stays out of the status.
            return Fault(
                "BadSnapshot", f"Gateway {name} sent an invalid snapshot ({error.errors()[0]['type']})."
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            return Fault(
                "GatewayUnreachable",
                f"The operator cannot read gateway {name} on port {names.GATEWAY_ADMIN_PORT} "
                f"({type(error).__name__}). Check NetworkPolicies.",
            )


def _is_overdue(pod: Object, now: float) -> bool:
    running = pod["status"].get("phase") == "Running" and not is_terminating(pod)
    return running and now - parse_time(pod["metadata"]["creationTimestamp"]) > _START_SECONDS


def _fault_in(name: str, snapshot: Snapshot) -> Fault | None:
    if not snapshot.watching:
        return Fault(
            "ApiServerUnreachable",
            f"Gateway {name} cannot watch its pods and routes. Check NetworkPolicies and its RoleBinding.",
        )
    if snapshot.unreachable:
        return Fault(
            "PodUnreachable",
            f"Gateway {name} cannot connect to {len(snapshot.unreachable)} of the workload's ready pods. "
            f"Check spec.port, and that NetworkPolicies allow it and port {names.DRAIN_PORT} to model pods, "
            f"and ports {names.GATEWAY_PEER_PORT} and {names.GATEWAY_ADMIN_PORT} between gateways.",
        )
    return None
