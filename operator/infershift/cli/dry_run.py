"""Runs the operator's first pass against an empty cluster, and keeps what it would apply."""

import asyncio
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import cast

import orjson

from infershift.api.workload import Workload
from infershift.cli.workloads import first_decision
from infershift.controller.applier import Applier
from infershift.controller.cache import Holdings, Key
from infershift.controller.children import Children
from infershift.controller.context import Context
from infershift.controller.front import choose_backend
from infershift.controller.translate import policy_spec
from infershift.kube.objects import Object
from infershift.manifests.install import Install


@dataclass
class _Recorder:
    objects: list[Object] = field(default_factory=list)

    async def ensure(self, _workload: Workload, wanted: Object) -> None:
        # A copy, so that YAML needs no anchors. The owner has no uid until it exists.
        copy = orjson.loads(orjson.dumps(wanted))
        del copy["metadata"]["ownerReferences"]
        self.objects.append(copy)

    async def prune(self, _workload: Workload, _wanted: set[Key]) -> None:
        """An empty cluster has nothing to remove."""


def first_objects(workload: Workload, install: Install) -> list[Object]:
    if workload.only_recommends or workload.spec.suspend:
        return []
    decision, recorder = first_decision(policy_spec(workload)), _Recorder()
    # With nothing live, only the install is read from the context.
    context = cast(Context, SimpleNamespace(install=install))
    children = Children(context, workload, Holdings(), cast(Applier, recorder))
    backend = choose_backend(workload, decision.routes, {}, None)
    asyncio.run(children.apply(decision.plans, backend, 1, {}))
    return recorder.objects
