"""The three steps of docs/migrating.md, and the way back."""

from e2e.harness.load import LoadClient
from e2e.scenarios.steps import QUICK, finish_without_loss, standin, tier, wait_for_answers

LABELS = {"app": "vllm"}
SCRAPED = {"prometheus.io/scrape": "true", "prometheus.io/port": "8080"}


def existing_objects(image):
    settings = [*tier(token_seconds=0.05, slots=2)["env"], {"name": "DRAINS", "value": "1"}]
    template = standin(
        image,
        env=settings,
        args=["--shutdown-timeout", "30"],
        readinessProbe={"httpGet": {"path": "/health", "port": 8080}, "periodSeconds": 2},
        lifecycle={"preStop": {"sleep": {"seconds": 5}}},
    )
    deployment = {
        "replicas": 2,
        "selector": {"matchLabels": LABELS},
        "template": template | {"metadata": {"labels": LABELS, "annotations": SCRAPED}},
    }
    autoscaler = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "vllm"},
        "minReplicas": 2,
        "maxReplicas": 3,
    }
    specs = {
        ("apps/v1", "Deployment"): deployment,
        ("v1", "Service"): {"selector": LABELS, "ports": [{"port": 8080}]},
        ("autoscaling/v2", "HorizontalPodAutoscaler"): autoscaler,
    }
    return [
        {"apiVersion": version, "kind": kind, "metadata": {"name": "vllm"}, "spec": spec}
        for (version, kind), spec in specs.items()
    ]


def test_from_advice_to_scaling_to_placement_and_back(cluster, workload, standin_image):
    def deployment():
        return workload.get("deployment", "vllm")

    workload.create(*existing_objects(standin_image))
    template = deployment()["spec"]["template"]
    workload.apply(
        {
            "latency": {"p95": "5s"},
            "runtime": "vLLM",
            "routing": "Direct",
            "signals": {"source": "Prometheus"},
            "placement": QUICK | {"mode": "Recommend"},
            "gpu": {"deploymentRef": {"name": "vllm"}, "minReplicas": 0, "targetQueueDepth": 4},
            "cpu": {},
        }
    )
    with LoadClient(cluster, workload.namespace, "http://vllm:8080/v1", keep_alive=False) as old_callers:
        workload.kubectl("rollout", "status", "deployment/vllm")
        workload.wait_for_condition("Ready", "True", "Watching")
        # By now the nodes, too, know of the pods behind the old Service.
        workload.wait("advice", lambda: "recommendation" in workload.status())
        old_callers.set(rate=2)
        workload.wait("the rate", lambda: workload.status()["observed"]["requestsPerSecond"] > 0)
        assert workload.status()["recommendation"]["currentCostPerHour"] == 1.4
        assert workload.kubectl("get", "all", "--selector=infershift.dev/workload", "-oname") == ""

        workload.edit(
            {"placement": {"mode": "Auto"}, "cpu": None, "gpu": {"minReplicas": None, "maxReplicas": 3}}
        )
        assert "HorizontalPodAutoscaler vllm" in workload.wait_for_condition(
            "Blocked", "True", "RivalAutoscaler"
        )
        workload.kubectl("delete", "hpa", "vllm")
        workload.kubectl("label", "deployment", "vllm", f"infershift.dev/scaled-by={workload.name}")
        old_callers.set(callers=24)
        workload.wait_for(gpu="3/3")

        old_callers.set(rate=2)
        workload.edit({"routing": "Gateway"})
        workload.wait_for_condition("SignalsHealthy", "False", "GatewayBypassed")
        finish_without_loss(old_callers)

    with LoadClient(cluster, workload.namespace, workload.url, keep_alive=False) as callers:
        callers.set(rate=2)
        workload.wait("the gateway to use the pods", lambda: callers.report().by_target.get("gpu-default"))
        workload.edit({"template": standin(standin_image), "cpu": tier(), "placement": {"mode": "CPU"}})
        workload.wait_for(placement="CPU", gpu="1/1", move=None, timeout=120)

        workload.edit({"routing": "Direct", "placement": {"mode": "GPU"}})
        workload.wait_for(placement="GPU", cpu="0/0", move=None, timeout=120)
        workload.wait("the gateways to go", lambda: not workload.pods("gateway"))
        workload.kubectl("delete", "iw", workload.name, "--cascade=orphan")
        wait_for_answers(workload, callers, 4)
        finish_without_loss(callers)
    assert (deployment()["spec"]["replicas"], deployment()["spec"]["template"]) == (1, template)
