import pytest

from tests.controller.support import spec

pytestmark = pytest.mark.usefixtures("operator")

CPU = {"resources": {"requests": {"cpu": 2, "memory": "4Gi"}}}


def test_a_model_that_cannot_fit_starts_no_pod_until_the_spec_is_mended(workload):
    described = {"model": {"parameters": "3B"}, "traffic": {"requestsPerSecond": 0.5, "outputTokens": 10}}
    workload.apply(spec(cpu=CPU, **described))
    assert "It would fit in 7Gi, or at INT8" in workload.wait_for_condition(
        "Stalled", "True", "ModelDoesNotFit"
    )
    assert workload.get("deployments")["items"] == []

    workload.apply(spec(cpu=CPU | {"model": {"precision": "INT4"}, "concurrency": 1}, **described))
    # 0.5 requests/s of 3.5s each, one at a time, on replicas that are 80% busy.
    workload.wait("three CPU pods", lambda: len(workload.pods("cpu")) == 3)
    assert "an estimated 3 replicas" in workload.status()["decisions"][0]["message"]
