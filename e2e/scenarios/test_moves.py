from e2e.scenarios.steps import QUICK, finish_without_loss, tier, wait_for_answers


def test_to_gpu_out_in_and_back_to_cpu(workload, start):
    client = start(
        latency={"p95": "3s"},
        placement=QUICK,
        cpu=tier(token_seconds=0.1, slots=2, maxReplicas=1),
        gpu=tier(token_seconds=0.04, slots=4, start_seconds=3, maxReplicas=3, targetQueueDepth=8),
    )
    client.set(rate=0.5, stream=True)
    wait_for_answers(workload, client, 3)
    assert workload.status()["placement"] == "CPU"

    # A stream that begins on CPU lasts until after the move.
    client.burst(1, max_tokens=400, stream=True)
    client.set(callers=8, stream=True)
    workload.wait_for(placement="GPU", cpu="0/0", move=None, reason="LatencyOverLimit")
    move = next(decision for decision in workload.status()["decisions"] if decision["to"] == "GPU")
    assert "over its 3s limit" in move["message"] and "promoteAfter (3s)" in move["message"]

    client.set(callers=34, stream=True)
    workload.wait_for(gpu="3/3")
    assert "QueueDepth" in workload.reasons()

    client.set(rate=4, stream=True)
    workload.wait_for(placement="GPU", gpu="1/1")
    workload.wait_for_condition("LimitsMet", "True")

    client.set(rate=0.4, stream=True)
    workload.wait_for(placement="CPU", gpu="0/0", move=None, reason="CheaperOnCPU", timeout=150)
    report = finish_without_loss(client)
    assert set(report.by_target) == {"cpu", "gpu-default"}
    assert workload.pods("gpu-default") == []
    events = workload.get("events", "--field-selector=involvedObject.kind=InferenceWorkload")["items"]
    assert {"LatencyOverLimit", "QueueDepth", "SpareCapacity", "CheaperOnCPU"} <= {
        event["reason"] for event in events
    }


def test_cpu_keeps_serving_while_the_gpu_pod_stays_pending(workload, start):
    client = start(
        latency={"p95": "1s"},
        placement=QUICK,
        cpu=tier(token_seconds=0.15, slots=2, maxReplicas=3),
        gpu=tier(count=16, startTimeout="35s"),
    )
    client.set(callers=2, stream=True)
    workload.wait(
        "the GPU pod's blocker",
        lambda: "Insufficient nvidia.com/gpu" in workload.condition("Blocked")["message"],
    )
    assert [pod["status"]["phase"] for pod in workload.pods("gpu-default")] == ["Pending"]
    assert (workload.status()["placement"], workload.condition("Ready")["status"]) == ("CPU", "True")

    client.set(callers=12, stream=True)
    workload.wait_for(cpu="3/3")
    workload.wait_for(move=None, gpu="0/0")
    assert "MoveFailed" in workload.reasons()
    assert set(finish_without_loss(client).by_target) == {"cpu"}
