import pytest

from e2e.harness.load import LoadClient
from e2e.scenarios.steps import QUICK, finish_without_loss, server, tier, wait_for_answers

DIRECT = {"routing": "Direct", "runtime": "vLLM"}
GRPC = {"url": "grpc://model:9000", "port": 9000, "signals": {"port": 8080}}


def standin_server(*, drains, grpc):
    settings = {"DRAINS": int(drains), "GRPC_PORT": 9000 * grpc}
    return server(
        env=[{"name": name, "value": str(value)} for name, value in settings.items()],
        # The stand-in ignores it. It tells infershift that this vLLM finishes its requests.
        args=["--shutdown-timeout=600"] * drains,
        readinessProbe={"httpGet": {"path": "/health", "port": 8080}, "periodSeconds": 2},
    )


def move(workload, client, mode):
    left = "gpu" if mode == "CPU" else "cpu"
    workload.edit({"placement": {"mode": mode}})
    workload.wait_for(placement=mode, move=None, timeout=180, **{left: "0/0"})
    prefix = f"model-{mode.lower()}"
    workload.wait(f"an answer from {prefix}", lambda: client.report().last_pod.startswith(prefix))


def test_it_moves_on_the_servers_histograms_and_back(cluster, workload, start):
    client = start(
        keep_alive=False,
        **DIRECT,
        latency={"p95": "2500ms"},
        placement=QUICK,
        admission={"requestTimeout": "30s"},
        cpu=tier(token_seconds=0.08, slots=2, maxReplicas=1),
        gpu=tier(token_seconds=0.02, slots=8, maxReplicas=1),
    )
    assert workload.pods("gateway") == []
    with LoadClient(cluster, workload.namespace, workload.url) as keeping_alive:
        client.set(rate=0.5, stream=True)
        keeping_alive.set(rate=0.3)
        wait_for_answers(workload, client, 4)
        client.set(callers=9, stream=True)
        workload.wait_for(placement="GPU", cpu="0/0", move=None, reason="LatencyOverLimit")
        workload.wait("the keep-alive client to follow", lambda: "gpu" in keeping_alive.report().last_pod)
        # The one request that can race the old server's exit.
        assert keeping_alive.finish().failed <= 1

    client.set(rate=0.3, stream=True)
    workload.wait_for(placement="CPU", gpu="0/0", move=None, reason="CheaperOnCPU", timeout=150)
    finish_without_loss(client)


def test_a_grpc_channel_follows_a_move(workload, start):
    client = start(
        **DIRECT,
        **GRPC,
        template=standin_server(drains=True, grpc=True),
        placement={"mode": "CPU"},
        cpu=tier(maxReplicas=1),
        gpu=tier(maxReplicas=1),
    )
    client.set(callers=3)
    wait_for_answers(workload, client)
    move(workload, client, "GPU")
    assert workload.status()["observed"]["requestsPerSecond"] > 0
    finish_without_loss(client)


@pytest.mark.measurement
@pytest.mark.parametrize("drains", [True, False], ids=["drains", "dies"])
@pytest.mark.parametrize("caller", ["fresh", "paced", "busy", "grpc"])
def test_what_callers_lose_in_three_moves(workload, start, caller, drains):
    client = start(
        keep_alive=caller != "fresh",
        **DIRECT,
        **(GRPC if caller == "grpc" else {}),
        template=standin_server(drains=drains, grpc=caller == "grpc"),
        placement={"mode": "CPU"},
        cpu=tier(maxReplicas=1),
        gpu=tier(maxReplicas=1),
    )
    client.set(**({"rate": 1} if caller == "paced" else {"callers": 4}))
    wait_for_answers(workload, client, 3)
    for mode in ("GPU", "CPU", "GPU"):
        move(workload, client, mode)
    report = client.finish()
    print(f"{caller}, {'drains' if drains else 'dies'}: lost {report.failed} of {report.sent}", report.errors)
    assert report.failed <= (0 if caller == "fresh" else 3 * 8)
