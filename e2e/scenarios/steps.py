"""What several scenarios say."""

import json

from e2e.harness import redis_example
from e2e.harness.release import RESTRICTED

CHART_OPTIONS = ("--wait", "--values", str(redis_example.VALUES), "--set", "prometheus.pollSeconds=1")
QUICK = {"promoteAfter": "3s", "demoteAfter": "10s"}


def standin(image, **fields):
    """A pod template."""
    container = {
        "name": "server",
        "image": image,
        "ports": [{"containerPort": 8080}],
        "resources": {"requests": {"cpu": "10m"}},
        "securityContext": RESTRICTED,
    }
    return {"spec": {"containers": [container | fields]}}


def tier(token_seconds=0.05, slots=4, start_seconds=0, **fields):
    """A tier of stand-in servers, on which an answer of n tokens takes n * token_seconds."""
    settings = {
        "FIRST_TOKEN_SECONDS": token_seconds,
        "TOKEN_SECONDS": token_seconds,
        "SLOTS": slots,
        "START_SECONDS": start_seconds,
    }
    return {
        "env": [{"name": name, "value": str(value)} for name, value in settings.items()],
        "concurrency": slots,
        **fields,
    }


def server(**fields):
    return {"spec": {"containers": [{"name": "server", **fields}]}}


def finish_without_loss(client):
    report = client.finish()
    print(report)
    assert (report.failed, report.cut_streams) == (0, 0), report.errors
    assert report.succeeded == report.sent > 0, report
    return report


def wait_for_answers(workload, client, count=10):
    """Shows that it still serves after whatever came before."""
    goal = client.report().succeeded + count
    workload.wait(f"{count} more answers", lambda: client.report().succeeded >= goal)


def wait_until_replaced(workload, component, old, timeout=120):
    def replaced():
        pods = workload.pods(component)
        ready = all(
            status["ready"]
            for pod in pods
            for status in pod["status"].get("containerStatuses", [{"ready": False}])
        )
        return pods and ready and not {pod["metadata"]["name"] for pod in pods} & set(old)

    workload.wait(f"{old} to be replaced", replaced, timeout)


def evict(workload, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{workload.namespace}/pods/{pod}/eviction"
    workload.kubectl("create", "--raw", path, "--filename=-", stdin=json.dumps(eviction))
