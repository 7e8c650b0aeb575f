"""Each pool has a resource name of its own, so that other scenarios keep their plain nvidia.com/gpu."""

import pytest

from e2e.harness.workload import Workload
from e2e.scenarios.steps import finish_without_loss, standin, tier, wait_for_answers

INTERACTIVE = {"tolerance": "Interactive", "p95": "10s"}


@pytest.fixture
def add_pool(cluster, workload):
    added = []

    def add_pool(name, gpus, node=cluster.gpu_node, **fields):
        resource = f"example.com/{name}"
        cluster.set_gpus(gpus, resource, node)
        spec = {
            "resourceName": resource,
            "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
            "pendingTimeout": "3s",
        }
        header = {"apiVersion": "infershift.dev/v1alpha1", "kind": "GPUPool", "metadata": {"name": name}}
        workload.create(header | {"spec": spec | fields})
        added.append(name)
        return {"name": name}

    yield add_pool
    cluster.kubectl("delete", "gpupool", *added)


def heartbeat(cluster):
    lease = ("lease", cluster.gpu_node, "--namespace=kube-node-lease")
    return cluster.kubectl("get", *lease, "--output=jsonpath={.spec.renewTime}")


def answers_from(workload, client, target, timeout=90):
    before = client.report().by_target.get(target, 0)
    workload.wait(
        f"answers from {target}", lambda: client.report().by_target.get(target, 0) > before + 2, timeout
    )


def test_a_full_pool_falls_back_to_the_next_and_then_to_cpu(cluster, workload, start, add_pool):
    pools = [add_pool("full", 0, costPerHour=0.5), add_pool("next", 1, costPerHour=1)]
    client = start(latency=INTERACTIVE, cpu=tier(), gpu=tier(pools=pools, maxReplicas=1))
    client.set(rate=2, stream=True)
    workload.wait_for(placement="GPU", gpu="1/1", cpu="0/0", move=None, reason="PoolUnavailable")
    answers_from(workload, client, "gpu-next")
    assert workload.status()["cost"]["prices"]["gpu-next"] == "GPUPool next"

    cluster.set_gpus(0, "example.com/next")
    workload.kubectl("delete", "pod", *workload.pod_names("gpu-next"), "--wait=false")
    answers_from(workload, client, "cpu")
    workload.wait(
        "the pool to say so", lambda: workload.get("gpupool", "next")["status"]["availability"] == "NoNode"
    )
    finish_without_loss(client)


def test_two_workloads_compete_for_one_gpu(cluster, workload, start, add_pool, standin_image):
    gpu = tier(pools=[add_pool("one", 2, maxGPUs=1)], maxReplicas=1)
    client = start(latency=INTERACTIVE, cpu=tier(), gpu=gpu)
    client.set(rate=2, stream=True)
    answers_from(workload, client, "gpu-one")

    needy = Workload(cluster, workload.namespace, "needy")
    needy.apply({"latency": INTERACTIVE, "template": standin(standin_image), "gpu": gpu})

    def has_the_gpu():
        pods = workload.get("pods", "--selector=infershift.dev/component=gpu-one")["items"]
        assert sum("nodeName" in pod["spec"] and pod["status"]["phase"] != "Succeeded" for pod in pods) <= 1
        return needy.status().get("replicas", {}).get("gpu") == "1/1"

    needy.wait("the GPU to change hands", has_the_gpu)
    assert "that CPU cannot serve" in workload.wait_for_condition("Blocked", "True", "PoolFull")
    assert (workload.status()["placement"], "MakingWay" in workload.reasons()) == ("CPU", True)

    needy.kubectl("delete", "iw", "needy")
    answers_from(workload, client, "gpu-one")
    finish_without_loss(client)


@pytest.mark.exclusive
def test_a_cordoned_node_and_then_a_lost_one(cluster, workload, start, add_pool):
    safe, cordoned = cluster.cpu_nodes
    pools = [
        add_pool("first", 1, cordoned, costPerHour=0.5),
        add_pool("spot", 1, costPerHour=1, spot=True),
        add_pool("last", 1, safe, costPerHour=2),
    ]
    client = start(latency=INTERACTIVE, cpu=tier(), gpu=tier(pools=pools, maxReplicas=1, slots=2))
    client.set(rate=2, stream=True)
    answers_from(workload, client, "gpu-first")
    cluster.kubectl("cordon", cordoned)
    workload.wait("the first pool to be left", lambda: not workload.pods("gpu-first"))
    answers_from(workload, client, "gpu-spot")
    assert client.report().failed == 0

    cluster.set_reachable(cluster.gpu_node, False)
    try:
        answers_from(workload, client, "gpu-last", timeout=120)
        wait_for_answers(workload, client)
        report = client.finish(timeout=60)
    finally:
        silent_since = heartbeat(cluster)
        cluster.set_reachable(cluster.gpu_node, True)
        workload.wait("the node to report again", lambda: heartbeat(cluster) != silent_since)
        cluster.kubectl("wait", "node", cluster.gpu_node, "--for=condition=Ready", "--timeout=120s")
    print(report)
    # Only what was sent to the node before its loss was noticed.
    assert report.failed <= 4 and report.succeeded == report.sent - report.failed
