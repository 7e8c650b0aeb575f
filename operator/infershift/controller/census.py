"""Counts the pods of each of a workload's Deployments, its own and existing ones alike."""

from collections import defaultdict
from dataclasses import replace

from infershift.controller.clues import ClueFinder
from infershift.controller.existing import Existing
from infershift.kube.client import Kube
from infershift.kube.objects import Object
from infershift.policy.observation import Replicas
from infershift.signals.blockers import Surroundings
from infershift.signals.pods import PodCensus


class Census:
    def __init__(self, kube: Kube) -> None:
        self._censuses: defaultdict[str, PodCensus] = defaultdict(PodCensus)
        self._finders: defaultdict[str, ClueFinder] = defaultdict(lambda: ClueFinder(kube))

    async def count(
        self,
        component: str,
        deployment: Object | None,
        pods: dict[str, list[Object]],
        start_timeout: float,
        around: Surroundings,
    ) -> Replicas:
        siblings = [pod for own in pods.values() for pod in own]
        clues = await self._finders[component].find(pods[component], siblings, around.now)
        return self._censuses[component].take(deployment, pods[component], clues, start_timeout, around)


def as_existing(found: Replicas, existing: Existing) -> Replicas:
    """Rollouts and evictions are its owner's affair: we choose neither a strategy nor which pod goes."""
    blocker = found.blocker and replace(found.blocker, fits_in_place=False)
    return replace(found, doomed=0, blocker=blocker, set_by_others=existing.set_by_others)
