"""The cluster as last seen, filed by workload."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from infershift import names
from infershift.controller.pool_ledger import PoolLedger
from infershift.kube.client import Kube
from infershift.kube.mirror import Mirror
from infershift.kube.objects import NODE, NODE_LOST_TAINTS, POD, Kind, Object, label, name_of
from infershift.signals.pods import drain_taint
from infershift.signals.pool_use import contenders, gpus_of, is_gated

Key = tuple[Kind, str]


@dataclass
class Holdings:
    """Everything that carries one workload's label."""

    children: dict[Key, Object] = field(default_factory=dict)
    pods: dict[str, Object] = field(default_factory=dict)
    # Goes up whenever a child changes.
    version: int = 0
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    watched: bool = False

    def pods_of(self, component: str) -> list[Object]:
        return [pod for pod in self.pods.values() if label(pod, names.COMPONENT_LABEL) == component]

    def put(self, kind: Kind, obj: Object) -> None:
        # The answer to our own write can be ahead of the watch.
        known = self.children.get((kind, name_of(obj)))
        if known is None or _version(obj) > _version(known):
            self.children[kind, name_of(obj)] = obj
            self.version += 1

    def drop(self, kind: Kind, obj: Object) -> None:
        known = self.children.get((kind, name_of(obj)))
        if known and known["metadata"]["uid"] == obj["metadata"]["uid"]:
            del self.children[kind, name_of(obj)]
            self.version += 1


class Cache:
    def __init__(self, kube: Kube, kinds: Sequence[Kind], namespaces: Sequence[str]) -> None:
        self.draining_nodes: dict[str, str] = {}
        self.allocatable: dict[str, Object] = {}
        self.lost_nodes: set[str] = set()
        self.pools = PoolLedger(kube)
        self._namespaces = namespaces
        self._holdings: dict[tuple[str, str], Holdings] = {}
        self._filed_under: dict[str, tuple[str, str]] = {}
        self.mirrors = [Mirror(kube, NODE.path(), self._on_node), self.pools.mirror] + [
            Mirror(
                kube, kind.path(namespace), partial(self._on_object, kind), labelSelector=names.WORKLOAD_LABEL
            )
            for kind in (POD, *kinds)
            for namespace in namespaces or [""]
        ]

    async def synced(self) -> None:
        for mirror in self.mirrors:
            await mirror.synced.wait()

    @property
    def healthy(self) -> bool:
        return all(mirror.healthy for mirror in self.mirrors)

    def watch(self, namespace: str, workload: str) -> Holdings:
        holdings = self._holdings.setdefault((namespace, workload), Holdings())
        holdings.watched = True
        return holdings

    def unwatch(self, namespace: str, workload: str) -> None:
        self._holdings[namespace, workload].watched = False
        self._tidy((namespace, workload))

    def gpus_held(self, pool: str, namespace: str, workload: str) -> int | None:
        """None if that is not known: another release may manage other namespaces."""
        if not self.healthy or (self._namespaces and namespace not in self._namespaces):
            return None
        holdings = self._holdings.get((namespace, workload), Holdings())
        pods = contenders(holdings.pods_of(names.target_of(pool)), self.lost_nodes)
        return gpus_of((pod for pod in pods if not is_gated(pod)), self.pools.specs[pool].resource_name)

    def _on_node(self, node: Object, exists: bool) -> None:
        taints = node["spec"].get("taints", ()) if exists else ()
        # A new node is not ready either, so only silence counts.
        if any(taint["key"] == NODE_LOST_TAINTS[0] for taint in taints):
            self.lost_nodes.add(name_of(node))
        else:
            self.lost_nodes.discard(name_of(node))
        if exists:
            self.allocatable[name_of(node)] = node.get("status", {}).get("allocatable", {})
        else:
            self.allocatable.pop(name_of(node), None)
        taint = drain_taint(node) if exists else None
        if taint == self.draining_nodes.get(name_of(node)):
            return
        if taint:
            self.draining_nodes[name_of(node)] = taint
        else:
            del self.draining_nodes[name_of(node)]
        for holdings in self._holdings.values():
            holdings.changed.set()

    def _on_object(self, kind: Kind, obj: Object, exists: bool) -> None:
        uid = obj["metadata"]["uid"]
        place = (obj["metadata"]["namespace"], label(obj, names.WORKLOAD_LABEL))
        before = self._filed_under.pop(uid, place)
        if (not exists or before != place) and (holdings := self._holdings.get(before)):
            holdings.pods.pop(uid, None)
            holdings.drop(kind, obj)
            holdings.changed.set()
            self._tidy(before)
        if exists:
            self._filed_under[uid] = place
            holdings = self._holdings.setdefault(place, Holdings())
            if kind is POD:
                obj["metadata"].pop("managedFields", None)
                holdings.pods[uid] = obj
            else:
                holdings.put(kind, obj)
            holdings.changed.set()

    def _tidy(self, place: tuple[str, str]) -> None:
        holdings = self._holdings[place]
        if not (holdings.watched or holdings.children or holdings.pods):
            del self._holdings[place]


def _version(obj: Object) -> int:
    return int(obj["metadata"]["resourceVersion"])
