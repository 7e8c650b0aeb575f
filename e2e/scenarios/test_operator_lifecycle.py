import pytest

from e2e.harness import images
from e2e.harness.release import NAMESPACE, RELEASE, install_chart
from e2e.scenarios.steps import (
    CHART_OPTIONS,
    finish_without_loss,
    tier,
    wait_for_answers,
    wait_until_replaced,
)


@pytest.mark.exclusive
def test_serving_outlives_an_uninstall_and_a_new_version_restarts_no_model_pod(cluster, workload, start):
    client = start(cpu=tier(minReplicas=2, maxReplicas=2))
    workload.wait_for(cpu="2/2")
    client.set(callers=4, stream=True)
    decisions = workload.status()["decisions"]
    try:
        cluster.helm("uninstall", RELEASE, "--namespace", NAMESPACE, "--wait")
        first = workload.pod_names("cpu")
        workload.kubectl("delete", "pod", *first, "--wait=false")
        wait_until_replaced(workload, "cpu", first)
        second = workload.pod_names("cpu")
        workload.wait("the new pods to answer", lambda: set(second) <= set(client.report().by_pod))
        gateways = workload.pod_names("gateway")
    finally:
        install_chart(cluster, images.alias(cluster, images.operator(cluster), "next"), *CHART_OPTIONS)

    client.burst(2, max_tokens=300, stream=True)
    wait_until_replaced(workload, "gateway", gateways)
    wait_for_answers(workload, client)
    assert workload.pod_names("cpu") == second
    assert workload.status()["decisions"] == decisions
    finish_without_loss(client)


def test_deletion_leaves_nothing_behind(workload, start):
    kinds = "all,pdb,serviceaccounts,rolebindings,endpointslices,configmaps,networkpolicies"
    client = start(cpu=tier(), gpu=tier(minReplicas=1))
    client.burst(2, max_tokens=150, stream=True)
    workload.wait("the streams to begin", lambda: workload.status()["observed"]["inFlight"] == 2)

    workload.kubectl("delete", "iw", workload.name)
    finish_without_loss(client)
    expected = {f"pod/{client.name}", "serviceaccount/default", "configmap/kube-root-ca.crt"}
    workload.wait(
        "nothing to be left", lambda: set(workload.kubectl("get", kinds, "-oname").split()) == expected
    )
