"""What every workload's loop shares."""

from dataclasses import dataclass

import aiohttp

from infershift.controller.cache import Cache
from infershift.controller.metrics import Metrics
from infershift.kube.client import Kube
from infershift.kube.watches import Watches
from infershift.manifests.install import Install
from infershift.sources.prometheus import Prometheus


@dataclass(frozen=True)
class Context:
    kube: Kube
    cache: Cache
    watches: Watches
    pod_session: aiohttp.ClientSession
    prometheus: Prometheus | None
    install: Install
    metrics: Metrics
