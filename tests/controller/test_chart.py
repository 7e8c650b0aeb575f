import json
import time

import pytest

from e2e.harness.cache import CHECKOUT
from e2e.harness.processes import CommandError
from e2e.harness.release import CHART, NAMESPACE, RELEASE, install_chart
from e2e.harness.workload import Workload
from tests.controller.support import IMAGE, Operator, run_pods, spec

OPERATOR = f"system:serviceaccount:{NAMESPACE}:{RELEASE}"


@pytest.fixture
def reinstalled(plane):
    yield
    install_chart(plane, IMAGE)


def can(plane, user, *request):
    return plane.kubectl("auth", "can-i", f"--as={user}", *request, check=False).startswith("yes")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("watchNamespace={a}", "watchNamespace"),
        ("logLevel=loud", "logLevel"),
        ("networkPolicy.enabled=true", "networkPolicy.apiServerCIDRs is required"),
    ],
)
def test_a_bad_value_fails_the_install(plane, value, message):
    with pytest.raises(CommandError, match=message):
        plane.helm("template", RELEASE, CHART, "--set", value)


def test_the_operators_pod_passes_restricted(plane):
    Workload(plane, NAMESPACE).wait(
        "its pod", lambda: plane.kubectl("get", "pods", "--namespace", NAMESPACE, "-oname")
    )
    assert "restricted" in plane.kubectl("get", "namespace", NAMESPACE, "--show-labels")


@pytest.mark.parametrize(
    "request_",
    [
        "get secrets",
        "list configmaps",
        "patch inferenceworkloads",
        "create pods",
        "patch nodes",
        "bind clusterroles/admin",
    ],
)
def test_the_operator_has_no_rights_that_it_does_not_need(plane, request_):
    assert can(plane, OPERATOR, "patch", "deployments")
    assert not can(plane, OPERATOR, *request_.split())


def test_the_plain_install_is_accepted(plane):
    manifest = CHECKOUT / "manifests/install.yaml"
    assert "deployment.apps/infershift" in plane.kubectl("apply", "--dry-run=server", "--filename", manifest)


@pytest.mark.usefixtures("reinstalled")
def test_listed_namespaces_are_all_that_it_can_touch(plane, workload):
    install_chart(plane, IMAGE, "--set", f"watchNamespaces={{{workload.namespace},{NAMESPACE}}}")
    outside = Workload(plane, "default", "outside")
    with Operator(plane):
        outside.apply(spec())
        workload.apply(spec())
        run_pods(workload, "gateway", 2)
    assert outside.status() == {"observedGeneration": -1}
    assert not can(plane, OPERATOR, "list", "pods", "--namespace=default")
    outside.kubectl("delete", "iw", outside.name)

    gateway = f"system:serviceaccount:{workload.namespace}:model-gateway"
    assert can(plane, gateway, "watch", "pods", f"--namespace={workload.namespace}")
    assert not can(plane, gateway, "watch", "pods", "--namespace=default")


@pytest.mark.usefixtures("reinstalled")
def test_network_policies_come_and_go_with_their_value(plane, workload):
    values = {"enabled": True, "apiServerCIDRs": ["127.0.0.1/32"]}
    install_chart(plane, IMAGE, "--set-json", f"networkPolicy={json.dumps(values)}")
    assert plane.kubectl("get", "networkpolicy", RELEASE, "--namespace", NAMESPACE)
    workload.apply(spec())
    with Operator(plane) as operator:
        workload.wait("the policies", lambda: len(workload.get("networkpolicies")["items"]) == 2)
        policy = workload.get("networkpolicy", "model-gateway")["spec"]
        assert all(rule["from"] for rule in policy["ingress"])
        assert policy["egress"][1]["to"] == [{"ipBlock": {"cidr": "127.0.0.1/32"}}]
        install_chart(plane, IMAGE)
        operator.restart()
        workload.wait("their removal", lambda: not workload.get("networkpolicies")["items"])


@pytest.mark.usefixtures("reinstalled")
def test_an_uninstall_keeps_workloads_and_a_new_version_keeps_their_pods(plane, workload):
    def images(component):
        pod = workload.deployment(component)["spec"]["template"]["spec"]
        return {container["image"] for container in pod["containers"] + pod.get("initContainers", [])}

    with Operator(plane):
        workload.apply(spec())
        run_pods(workload, "gateway", 2)
    before = workload.deployment("cpu")["spec"]
    plane.helm("uninstall", RELEASE, "--namespace", NAMESPACE)
    assert workload.status()["placement"] == "CPU"

    install_chart(plane, "example.com/infershift:2")
    with Operator(plane):
        workload.wait("new gateways", lambda: images("gateway") == {"example.com/infershift:2"})
        workload.kubectl("set", "env", "deployment/model-cpu", "ADDED=1")
        workload.wait("the old template", lambda: workload.deployment("cpu")["spec"] == before)
        time.sleep(1)
    assert IMAGE in images("cpu")
    assert "example.com/infershift:2" in images("gpu-default")
