"""A real etcd, API server and controller manager, with the chart installed by Helm.

There is no kubelet. The operator runs as a process, with the chart's own arguments and service account.
"""

import uuid

import pytest

from e2e.harness.control_plane import control_plane
from e2e.harness.release import install_chart, restricted_namespace
from e2e.harness.workload import Workload
from tests.controller.support import IMAGE, Operator


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("control-plane")) as plane:
        install_chart(plane, IMAGE)
        yield plane


@pytest.fixture(scope="module")
def operator(plane):
    with Operator(plane) as operator:
        yield operator


@pytest.fixture
def workload(plane):
    workload = Workload(plane, f"test-{uuid.uuid4().hex[:8]}")
    restricted_namespace(plane, workload.namespace)
    yield workload
    workload.kubectl("delete", "iw", "--all")
