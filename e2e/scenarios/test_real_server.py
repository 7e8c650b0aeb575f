import yaml

from e2e.demo import EXAMPLE
from e2e.harness import images
from e2e.harness.load import LoadClient
from e2e.scenarios.steps import finish_without_loss, wait_for_answers


def example(cluster):
    spec = yaml.safe_load(EXAMPLE.read_text())["spec"]
    spec["template"]["spec"]["containers"][0]["image"] = images.llama(cluster)
    # It opens its port before the model is loaded, which the default probes must see through.
    del spec["template"]["spec"]["containers"][0]["readinessProbe"]
    return spec


def test_llama_server_loses_nothing_in_a_move(cluster, workload):
    """It drops its work on SIGTERM, and closes each connection after a stream without saying so."""
    spec = example(cluster)
    spec["placement"], spec["gpu"]["maxReplicas"] = {"mode": "CPU"}, 1
    workload.apply(spec)
    with LoadClient(cluster, workload.namespace, workload.url) as client:
        workload.wait_for_condition("Ready", "True", timeout=120)
        client.set(callers=3, max_tokens=2, stream=True)
        wait_for_answers(workload, client, 20)
        workload.edit({"placement": {"mode": "GPU"}})
        workload.wait_for(placement="GPU", cpu="0/0", move=None)
        wait_for_answers(workload, client, 40)
        report = finish_without_loss(client)
    assert set(report.by_target) == {"cpu", "gpu-default"} and report.last_answer.strip()
    assert workload.status()["observed"]["timePerOutputToken"]


def test_llama_server_is_scaled_on_its_own_metrics_and_drained_without_a_gateway(cluster, workload):
    spec = example(cluster) | {"runtime": "LlamaCpp", "routing": "Direct", "gpu": None}
    spec["cpu"] |= {"maxReplicas": 2, "targetQueueDepth": 1}
    workload.apply(spec)
    with LoadClient(cluster, workload.namespace, workload.url, keep_alive=False) as client:
        workload.wait_for_condition("Ready", "True", timeout=120)
        client.set(callers=3, max_tokens=4, stream=True)
        workload.wait_for(cpu="2/2")
        assert "p95 cannot be judged" in workload.wait_for_condition(
            "LimitsMet", "Unknown", "SignalNotOffered"
        )
        workload.edit({"cpu": {"maxReplicas": 1}})
        workload.wait("a pod to go", lambda: len(workload.pods("cpu")) == 1)
        wait_for_answers(workload, client, 3)
        finish_without_loss(client)
