import time

import pytest

from e2e.harness import redis_example
from e2e.harness.redis_example import redis_cli
from infershift.manifests.patch import merge


@pytest.mark.parametrize("workload", [(redis_example.NAMESPACE, redis_example.WORKLOAD)], indirect=True)
def test_redis_workers_drain_a_backlog_in_time_and_stop_only_when_done(cluster, workload):
    *others, example = redis_example.objects(cluster)
    workload.create(*others, merge(example, {"spec": {"placement": {"idleAfter": "4s"}}}))
    workload.wait_for(placement="Idle", cpu="0/0", timeout=150)

    def length(name):
        return int(redis_cli(workload, "llen", f"jobs:{name}"))

    # One worker would need twice the minute that the example allows.
    jobs = [f"job-{number} 2" for number in range(60)]
    redis_cli(workload, "lpush", "jobs:waiting", *jobs)
    began = time.monotonic()
    workload.wait("more workers", lambda: len(workload.pods("cpu")) >= 2)
    # A worker that is told to stop finishes its job.
    workload.kubectl("delete", "pod", workload.pod_names("cpu")[0], "--wait=false")
    workload.wait("the backlog to drain", lambda: length("done") == len(jobs), timeout=120)
    print(f"drained in {time.monotonic() - began:.0f} s")
    assert {"TrafficArrived", "QueueDepth"} <= set(workload.reasons())

    # The queue is empty for much longer than idleAfter, and only the second signal shows this job.
    redis_cli(workload, "lpush", "jobs:waiting", "long 15")
    while length("done") == len(jobs):
        assert workload.status()["placement"] == "CPU"
    workload.wait_for(placement="Idle", cpu="0/0")
    assert (length("waiting"), length("running")) == (0, 0)
    assert sorted(redis_cli(workload, "lrange", "jobs:done", "0", "-1").splitlines()) == sorted(
        [*jobs, "long 15"]
    )

    # At zero, a queue that can no longer be seen may be filling.
    workload.kubectl("scale", "deployment/redis", "--replicas=0")
    workload.wait("a worker, to be safe", lambda: "SignalsLost" in workload.reasons())
    assert "redis_key_size" in workload.wait_for_condition("SignalsHealthy", "False", "MetricsMissing")
