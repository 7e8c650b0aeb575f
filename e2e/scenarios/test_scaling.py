import time

from e2e.scenarios.steps import finish_without_loss, tier, wait_for_answers


def test_a_load_step_scales_out_and_the_idle_replicas_go_first(workload, start):
    client = start(cpu=tier(token_seconds=0.1, slots=2, maxReplicas=3, targetQueueDepth=4))
    client.set(callers=1, stream=True)
    wait_for_answers(workload, client, 3)

    client.set(callers=18, stream=True)
    stepped = time.monotonic()
    workload.wait("three replicas", lambda: workload.deployment("cpu")["spec"]["replicas"] == 3)
    print(f"the step became a replica change in {time.monotonic() - stepped:.1f}s")
    workload.wait_for(cpu="3/3")
    assert [decision["to"] for decision in workload.status()["decisions"]] == ["CPU", "cpu=3"]
    workload.wait("all three to answer", lambda: len(client.report().by_pod) == 3)

    before = client.finish().by_pod
    client.burst(1, max_tokens=550, stream=True)
    workload.wait("one pod to be left", lambda: len(workload.pods("cpu")) == 1)
    assert client.report().in_flight == 1
    after = finish_without_loss(client).by_pod
    assert [pod for pod in after if after[pod] > before[pod]] == workload.pod_names("cpu")


def test_it_goes_to_zero_and_wakes_with_requests_held(workload, start):
    client = start(placement={"idleAfter": "5s"}, gpu=tier(start_seconds=4))
    workload.wait_for(placement="Idle", gpu="0/0")
    workload.wait("no pods", lambda: not workload.pods("gpu-default"))
    assert workload.condition("Ready")["status"] == "True"
    ready_since = workload.condition("Ready")["lastTransitionTime"]

    client.burst(6, stream=True)
    workload.wait_for(placement="GPU", reason="TrafficArrived")
    report = finish_without_loss(client)
    assert report.slowest_seconds > 4 and report.by_target == {"gpu-default": 6}
    assert workload.condition("Ready")["lastTransitionTime"] == ready_since
    workload.wait_for(placement="Idle")
