import pytest

from e2e.harness import images
from e2e.harness.release import RESTRICTED
from e2e.scenarios.steps import finish_without_loss, tier, wait_for_answers, wait_until_replaced


def test_an_image_change_with_a_sidecar_and_several_ports(cluster, workload, start, standin_image):
    ports = [{"name": "debug", "containerPort": 7000}, {"name": "http", "containerPort": 8080}]
    sidecar = {
        "name": "helper",
        "image": standin_image,
        "env": [{"name": "PORT", "value": "9000"}],
        "ports": [{"name": "helper", "containerPort": 9000}],
        "securityContext": RESTRICTED,
    }
    client = start(
        port=8080,
        template={"spec": {"containers": [{"name": "server", "ports": ports}, sidecar]}},
        cpu=tier(token_seconds=0.1, minReplicas=2, maxReplicas=2),
    )
    workload.wait_for(cpu="2/2")
    old = workload.pod_names("cpu")
    client.set(callers=4, max_tokens=20, stream=True)
    client.burst(2, max_tokens=300, stream=True)

    # The name is refused before any registry is asked.
    workload.edit({"cpu": {"image": "Not A Valid Image"}})
    assert "Not A Valid Image" in workload.wait_for_condition("Blocked", "True", "ImagePullFailed")
    assert workload.condition("Ready")["status"] == "True"

    workload.edit({"cpu": {"image": images.alias(cluster, standin_image, "v2")}})
    wait_until_replaced(workload, "cpu", old)
    workload.wait_for_condition("Reconciling", "False")
    workload.wait_for_condition("Blocked", "False")
    wait_for_answers(workload, client)
    assert set(finish_without_loss(client).by_pod) == {*old, *workload.pod_names("cpu")}


@pytest.mark.exclusive
@pytest.mark.parametrize("tiers", [{"cpu": tier(token_seconds=0.3)}, {}], ids=["bridged", "held"])
def test_a_rollout_finishes_with_no_spare_gpu(cluster, workload, start, standin_image, tiers):
    cluster.set_gpus(1)
    client = start(latency={"tolerance": "Interactive"}, gpu=tier(start_seconds=4, maxReplicas=1), **tiers)
    workload.wait_for(placement="GPU", gpu="1/1", cpu="0/0")
    old = workload.pod_names("gpu-default")
    client.set(rate=1, stream=True)

    workload.edit({"gpu": {"image": images.alias(cluster, standin_image, "v2")}})
    wait_until_replaced(workload, "gpu-default", old)
    workload.wait_for(placement="GPU", gpu="1/1", cpu="0/0")
    wait_for_answers(workload, client, 3)
    swap = next(
        decision for decision in workload.status()["decisions"] if decision["reason"] == "ReplacingInPlace"
    )
    assert ("CPU serves" if tiers else "holds requests") in swap["message"]
    assert ("cpu" in finish_without_loss(client).by_target) == bool(tiers)
