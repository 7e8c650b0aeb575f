import json

import pytest

from infershift.manifests.install import NetworkPeers
from infershift.manifests.network import network_policies
from infershift.runtimes.table import RUNTIMES
from tests.controller.support import server
from tests.manifests.test_model_pod import pod, workload


def drain_of(rendered):
    return json.loads(rendered["initContainers"][-1]["command"][-1])


def test_vllm_gets_probes_shared_memory_and_a_drain_on_its_gauges():
    rendered = pod("gpu-default", runtime="vLLM")
    container = rendered["containers"][0]
    for probe in ("readinessProbe", "startupProbe", "livenessProbe"):
        assert container[probe]["httpGet"] == {"path": "/health", "port": 8000}
    assert container["volumeMounts"][0]["mountPath"] == "/dev/shm"
    assert rendered["volumes"][0]["emptyDir"] == {"medium": "Memory"}
    assert drain_of(rendered)["gauges"] == ["vllm:num_requests_waiting", "vllm:num_requests_running"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_what_the_author_sets_stays(runtime):
    own = {
        "readinessProbe": {"tcpSocket": {"port": 1}},
        "volumeMounts": [{"name": "mine", "mountPath": "/dev/shm"}],
    }
    env = [{"name": "OLLAMA_KEEP_ALIVE", "value": "1h"}]
    rendered = pod("gpu-default", runtime=runtime, template=server(env=env, **own))
    container = rendered["containers"][0]
    assert container | own == container and "livenessProbe" not in container and "volumes" not in rendered
    assert [each for each in container["env"] if each["name"] == "OLLAMA_KEEP_ALIVE"] == env


@pytest.mark.parametrize(
    ("args", "finishes"),
    [
        ([], 0),
        (["--shutdown-timeout", "0"], 0),
        (["--shutdown-timeout=60"], 60),
        (["-c", "vllm serve m --shutdown-timeout 45"], 45),
    ],
)
def test_vllm_finishes_its_requests_only_when_told_to(args, finishes):
    assert drain_of(pod("gpu-default", runtime="vLLM", gpu={"args": args}))["finishing_seconds"] == finishes


def test_tritons_probes_stay_on_http_when_it_serves_grpc():
    rendered = pod("gpu-default", runtime="Triton", routing="Direct", port=8001)
    assert rendered["containers"][0]["readinessProbe"]["httpGet"]["port"] == 8000
    assert (drain_of(rendered)["port"], drain_of(rendered)["metrics_port"]) == (8001, 8002)


def test_a_worker_keeps_its_hook_and_gets_time_for_a_job_and_nothing_else():
    hook = {"preStop": {"exec": {"command": ["stop"]}}}
    rendered = pod("cpu", routing="None", admission={"requestTimeout": "1h"}, template=server(lifecycle=hook))
    assert rendered["terminationGracePeriodSeconds"] == 3660 and "initContainers" not in rendered
    assert (
        rendered["containers"][0]["lifecycle"] == hook and "readinessProbe" not in rendered["containers"][0]
    )


def test_direct_opens_the_model_pods_to_callers_and_to_the_operator():
    operator, callers = [{"podSelector": {"matchLabels": {"a": "b"}}}], [{"podSelector": {}}]
    peers = NetworkPeers(
        operator=operator, api_server=[], api_server_ports=[], callers=callers, monitoring=[]
    )
    (policy,) = network_policies(workload(routing="Direct", runtime="Triton"), peers, gateway=False)
    assert policy["spec"]["ingress"][1:] == [
        {"from": callers, "ports": [{"port": 8000, "protocol": "TCP"}]},
        {"from": operator, "ports": [{"port": 8002, "protocol": "TCP"}]},
    ]
