"""Makes one workload's objects match what is wanted, and touches none that it does not own."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from infershift.api.workload import Workload
from infershift.controller.cache import Holdings, Key
from infershift.controller.hand_edits import rival_writers, with_edits_claimed
from infershift.kube.client import ApiError, Kube
from infershift.kube.objects import (
    BUDGET,
    DEPLOYMENT,
    NETWORK_POLICY,
    ROLE_BINDING,
    SERVICE,
    SERVICE_ACCOUNT,
    WORKLOAD,
    Kind,
    Object,
    is_terminating,
    name_of,
)
from infershift.metering.rows import Fault

CHILD_KINDS = (DEPLOYMENT, SERVICE, BUDGET, SERVICE_ACCOUNT, ROLE_BINDING, NETWORK_POLICY)
_BY_NAME = {kind.name: kind for kind in CHILD_KINDS}
_RETRY_SECONDS = 10.0


class WorkloadGoneError(Exception):
    pass


@dataclass(frozen=True)
class _Refusal:
    wanted: Object
    fault: Fault
    retry_at: float


def key_of(obj: Object) -> Key:
    return _BY_NAME[obj["kind"]], name_of(obj)


def is_owned(obj: Object, uid: str) -> bool:
    return any(
        owner["uid"] == uid and owner.get("controller")
        for owner in obj["metadata"].get("ownerReferences", ())
    )


class Applier:
    def __init__(self, kube: Kube, holdings: Holdings, on_edit_undone: Callable[[str], None]) -> None:
        self._kube = kube
        self._holdings = holdings
        self._on_edit_undone = on_edit_undone
        # What was last sent, and what the server made of it.
        self._applied: dict[Key, tuple[Object, list[object]]] = {}
        self._refused: dict[Key, _Refusal] = {}

    async def ensure(self, workload: Workload, wanted: Object) -> Fault | None:
        """Returns what keeps the object from being as wanted. Faults that pass by themselves are raised."""
        key = key_of(wanted)
        live = self._holdings.children.get(key)
        if live and self._applied.get(key) == (wanted, _essence(live, wanted)):
            return None
        refusal = self._refused.get(key)
        if refusal and refusal.wanted == wanted and time.monotonic() < refusal.retry_at:
            return refusal.fault
        try:
            fault = await self._apply(workload, key, wanted, live)
        except ApiError as error:
            # The server answers 500 to a field that the kind does not have.
            if error.status not in (400, 403, 413, 422) and "failed to create typed patch" not in str(error):
                raise
            reason = "QuotaExceeded" if "exceeded quota" in str(error) else "ObjectRefused"
            fault = Fault(reason, f"The API server refused {wanted['kind']} {key[1]}: {error}")
        if fault:
            self._refused[key] = _Refusal(wanted, fault, time.monotonic() + _RETRY_SECONDS)
        return fault

    async def prune(self, workload: Workload, keep: Collection[Key]) -> None:
        for (kind, name), live in list(self._holdings.children.items()):
            if (kind, name) not in keep and is_owned(live, workload.uid) and not is_terminating(live):
                try:
                    await self._kube.delete(kind.path(workload.namespace, name), live["metadata"]["uid"])
                except ApiError as error:
                    if error.status != 404:
                        raise
                self._holdings.drop(kind, live)
                self._applied.pop((kind, name), None)

    async def _apply(self, workload: Workload, key: Key, wanted: Object, live: Object | None) -> Fault | None:
        kind, name = key
        path = kind.path(workload.namespace, name)
        live = live or await self._kube.find(path)
        if live is None:
            await self._require_owner(workload)
        elif not is_owned(live, workload.uid):
            message = (
                f"{kind.name} {name} exists and does not belong to this workload. "
                "Remove it, or use another name."
            )
            return Fault("NameClash", message)
        else:
            await self._claim_edits(path, kind, live, wanted)

        # With the uid, the write cannot land on another object that has taken the name since.
        identity = {"uid": live["metadata"]["uid"]} if live else {}
        result = await self._kube.apply(path, wanted | {"metadata": wanted["metadata"] | identity})
        self._holdings.put(kind, result)
        self._applied[key] = wanted, _essence(result, wanted)
        return None

    async def _claim_edits(self, path: str, kind: Kind, live: Object, wanted: Object) -> None:
        if rivals := rival_writers(live):
            entries = with_edits_claimed(live | {"apiVersion": kind.api_version})
            version = live["metadata"]["resourceVersion"]
            await self._kube.merge(path, {"metadata": {"resourceVersion": version, "managedFields": entries}})
            self._on_edit_undone(
                f"Undid changes by {', '.join(rivals)} to {kind.name} {name_of(wanted)}. "
                "Edit the workload instead."
            )

    async def _require_owner(self, workload: Workload) -> None:
        """A child may be missing because its workload is being deleted, and the news has not come yet."""
        owner = await self._kube.find(WORKLOAD.path(workload.namespace, workload.name))
        if owner is None or owner["metadata"]["uid"] != workload.uid or is_terminating(owner):
            raise WorkloadGoneError


def _essence(live: Object, wanted: Object) -> list[object]:
    """The parts of a live object that an edit would change, and that its controller does not."""
    metadata = live["metadata"]
    return [
        metadata["uid"],
        metadata.get("ownerReferences"),
        *(
            metadata.get(part, {}).get(key)
            for part in ("labels", "annotations")
            for key in wanted["metadata"].get(part, ())
        ),
        *(live.get(part) for part in wanted if part not in ("apiVersion", "kind", "metadata")),
    ]
