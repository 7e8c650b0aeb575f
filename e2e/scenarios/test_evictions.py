import pytest

from e2e.scenarios.steps import evict, finish_without_loss, tier, wait_for_answers, wait_until_replaced


def test_evicting_the_only_replica_and_each_gateway(workload, start):
    client = start(latency={"p95": "60s"}, cpu=tier(token_seconds=0.1, start_seconds=2, maxReplicas=1))
    client.set(callers=6, stream=True)
    wait_for_answers(workload, client)

    for component in ("cpu", "gateway", "gateway"):
        client.burst(1, max_tokens=120, stream=True)
        wait_for_answers(workload, client, 4)
        oldest = workload.pod_names(component)[0]
        workload.wait("the eviction to be allowed", lambda: allowed(workload, component))  # noqa: B023
        evict(workload, oldest)
        wait_until_replaced(workload, component, [oldest])
    wait_for_answers(workload, client)
    finish_without_loss(client)


def allowed(workload, component):
    return workload.get("pdb", f"{workload.name}-{component}")["status"]["disruptionsAllowed"]


@pytest.mark.exclusive
def test_a_cordon_starts_a_replacement_first_and_the_drain_completes(cluster, workload, start):
    safe, doomed = cluster.cpu_nodes
    preference = {
        "matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [doomed]}]
    }
    affinity = {
        "nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": preference}]
        }
    }
    client = start(template={"spec": {"affinity": affinity}}, cpu=tier(start_seconds=6, maxReplicas=1))
    (old,) = workload.pods("cpu")
    assert old["spec"]["nodeName"] == doomed
    client.set(rate=3, stream=True)

    cluster.kubectl("cordon", doomed)
    workload.wait("a replacement", lambda: len(workload.pods("cpu")) == 2)
    cluster.kubectl("drain", doomed, "--pod-selector=infershift.dev/workload", "--timeout=120s")
    assert [pod["spec"]["nodeName"] for pod in workload.pods("cpu")] == [safe]
    assert "NodeDraining" in workload.reasons()
    wait_for_answers(workload, client)
    # No request had to sit out the replacement's start.
    assert finish_without_loss(client).slowest_seconds < 6


@pytest.mark.exclusive
def test_draining_the_only_gpu_node_is_bridged_by_cpu(cluster, workload, start):
    gpu = tier(
        template={"spec": {"nodeSelector": {"nvidia.com/gpu.present": "true"}}}, minReplicas=2, maxReplicas=2
    )
    client = start(cpu=tier(), gpu=gpu)
    workload.wait_for(placement="GPU", gpu="2/2", cpu="0/0")
    client.set(rate=3, stream=True)

    cluster.kubectl("drain", cluster.gpu_node, "--pod-selector=infershift.dev/workload", "--timeout=150s")
    workload.wait_for(placement="CPU")
    assert workload.condition("Blocked")["reason"] == "Unschedulable"
    wait_for_answers(workload, client)

    cluster.kubectl("uncordon", cluster.gpu_node)
    workload.wait_for(placement="GPU", gpu="2/2", cpu="0/0")
    assert set(finish_without_loss(client).by_target) == {"cpu", "gpu-default"}
