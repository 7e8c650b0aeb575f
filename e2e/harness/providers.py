"""Chooses the cluster that this machine can run."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from e2e.harness.cluster import Cluster
from e2e.harness.kind import KindCluster
from e2e.harness.namespaces.cluster import NamespaceCluster
from e2e.harness.processes import HarnessError, succeeds, termination_as_interrupt


def choose_cluster() -> Cluster:
    """Returns the cluster, which may be up or down."""
    if succeeds("docker", "version"):
        return KindCluster()
    if sys.platform == "linux" and os.geteuid() == 0:
        return NamespaceCluster()
    raise HarnessError("a cluster needs a running Docker engine, or root on Linux")


@contextmanager
def running_cluster() -> Iterator[Cluster]:
    """Starts a cluster for the block, or borrows one that is up and leaves it up."""
    cluster = choose_cluster()
    with termination_as_interrupt():
        started_here = cluster.up()
        try:
            yield cluster
        finally:
            if started_here:
                cluster.down()
