"""What every workload's loop shares."""

from dataclasses import dataclass

import aiohttp

from infershift.controller.cache import Cache
from infershift.controller.metrics import Metrics
from infershift.kube.client import Kube
from infershift.manifests.install import Install


@dataclass(frozen=True)
class Context:
    kube: Kube
    cache: Cache
    gateway_session: aiohttp.ClientSession
    install: Install
    metrics: Metrics
