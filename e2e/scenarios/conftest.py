"""Scenarios share one cluster and one release, and each gets a namespace that enforces `restricted`."""

import fcntl
import re
import uuid
from contextlib import ExitStack

import pytest
from filelock import FileLock

from e2e.harness import images
from e2e.harness.load import LoadClient
from e2e.harness.prometheus import install_prometheus
from e2e.harness.providers import running_cluster
from e2e.harness.release import NAMESPACE, RELEASE, install_chart, restricted_namespace
from e2e.harness.workload import Workload
from e2e.scenarios.steps import CHART_OPTIONS, standin
from infershift.manifests.patch import merge

SHARED_GPUS = 8


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("exclusive") is not None)


@pytest.fixture(scope="session")
def cluster():
    with running_cluster() as cluster:
        with FileLock(cluster.folder / "release.lock"):
            image = images.operator(cluster)
            installed = cluster.kubectl(
                "get", "deployment", RELEASE, "--namespace", NAMESPACE, "-oyaml", check=False
            )
            if f"image: {image}\n" not in installed:
                install_prometheus(cluster)
                install_chart(cluster, image, *CHART_OPTIONS)
                cluster.set_gpus(SHARED_GPUS)
        yield cluster


@pytest.fixture
def turn(request, cluster):
    """A scenario that changes nodes or the operator has the cluster to itself, and puts them back."""
    exclusive = request.node.get_closest_marker("exclusive")
    with (cluster.folder / "scenarios.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
        if exclusive:
            cluster.kubectl("uncordon", *cluster.nodes)
            cluster.set_gpus(SHARED_GPUS)


@pytest.fixture
def workload(request, cluster, turn):
    topic = re.sub("[^a-z0-9]+", "-", request.node.name.removeprefix("test_").lower())[:30].strip("-")
    namespace, name = getattr(request, "param", (f"{topic}-{uuid.uuid4().hex[:4]}", "model"))
    cluster.kubectl("wait", "--for=delete", f"namespace/{namespace}", "--timeout=300s", check=False)
    workload = Workload(cluster, namespace, name)
    restricted_namespace(cluster, workload.namespace)
    yield workload
    print(workload.kubectl("get", "events", "--field-selector=involvedObject.kind=InferenceWorkload"))
    workload.kubectl("delete", "iw,deployments", "--all")
    workload.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false", check=False)
    cluster.kubectl("delete", "namespace", workload.namespace, "--wait=false")


@pytest.fixture
def standin_image(cluster):
    return images.testbed(cluster)


@pytest.fixture
def start(cluster, workload, standin_image):
    """Applies a workload on the stand-in server, waits until it is ready, and returns a client."""
    with ExitStack() as clients:

        def start(url=workload.url, keep_alive=True, **spec):
            workload.apply(merge({"latency": {"p95": "10s"}, "template": standin(standin_image)}, spec))
            client = clients.enter_context(
                LoadClient(cluster, workload.namespace, url, keep_alive=keep_alive)
            )
            workload.kubectl("wait", "--for=condition=Ready", f"iw/{workload.name}", "--timeout=120s")
            return client

        yield start
