import pytest

from infershift.api.workload import InvalidSpecError, Workload
from infershift.controller.translate import policy_spec
from infershift.manifests.install import Install
from infershift.manifests.model_pod import model_pod_template
from infershift.manifests.patch import merge
from infershift.routing.table import Limits

SERVER = {
    "name": "server",
    "image": "model:cuda",
    "args": ["a"],
    "ports": [{"containerPort": 8000}],
    "env": [
        {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"},
    ],
    "resources": {"requests": {"memory": "1Gi"}},
}


def workload(**spec):
    base = {"latency": {"p95": "10s"}, "template": {"spec": {"containers": [SERVER]}}, "cpu": {}, "gpu": {}}
    return Workload.parse(
        {"metadata": {"namespace": "n", "name": "w", "uid": "u", "generation": 1}, "spec": merge(base, spec)}
    )


def pod(target, **spec):
    return model_pod_template(workload(**spec), target, Install("infershift:1"))["spec"]


def test_a_cpu_pod_from_a_cuda_image_cannot_see_a_gpu():
    rendered = pod("cpu", template={"spec": {"initContainers": [{"name": "fetch", "image": "model:cuda"}]}})
    for container in (rendered["containers"][0], rendered["initContainers"][0]):
        assert {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"} in container["env"]
    assert "nvidia.com" not in str(rendered)


def test_a_gpu_pod_gets_the_resource_the_toleration_and_the_tiers_patch():
    patch = {"spec": {"nodeSelector": {"pool": "l4"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}}
    tier = {
        "count": 2,
        "args": ["b"],
        "env": [{"name": "A", "value": "1"}],
        "resources": {"requests": {"cpu": 0.5}},
        "template": patch,
    }
    rendered = pod("gpu-default", gpu=tier)
    server = rendered["containers"][0]
    assert server["resources"] == {
        "requests": {"memory": "1Gi", "cpu": 0.5, "nvidia.com/gpu": 2},
        "limits": {"nvidia.com/gpu": 2},
    }
    assert (server["args"], server["env"][0], rendered["nodeSelector"]) == (
        ["b"],
        {"name": "A", "value": "1"},
        {"pool": "l4"},
    )
    assert [toleration["key"] for toleration in rendered["tolerations"]] == ["spot", "nvidia.com/gpu"]


def test_every_container_outlasts_the_longest_request():
    rendered = pod(
        "cpu",
        admission={"requestTimeout": "20m"},
        template={"spec": {"containers": [{"name": "proxy", "image": "p"}]}},
    )
    assert rendered["terminationGracePeriodSeconds"] > 1200
    assert [container["lifecycle"]["preStop"]["httpGet"]["path"] for container in rendered["containers"]] == [
        "/drain"
    ] * 2


def test_the_sidecar_keeps_a_guaranteed_pod_guaranteed():
    amounts = {"cpu": "4", "memory": "1Gi"}
    resources = pod("cpu", cpu={"resources": {"requests": amounts, "limits": amounts}})["initContainers"][-1][
        "resources"
    ]
    assert resources["requests"] == resources["limits"]


def test_a_tolerance_fills_in_only_the_limits_that_are_not_given():
    latency = {"tolerance": "Interactive", "timeToFirstToken": "1m30s"}
    assert workload(latency=latency).limits == Limits(10, 90, 0.2)


def test_prices_follow_the_resources_unless_given():
    targets = policy_spec(
        workload(cpu={"resources": {"requests": {"cpu": "2500m"}}}, gpu={"costPerHour": 0})
    ).targets
    assert [target.cost_per_hour for target in targets.values()] == [pytest.approx(0.1), 0]


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"cpu": {"resources": {"limits": {"nvidia.com/mig-1g.5gb": 1}}}}, "spec.cpu.resources.limits"),
        ({"service": {"name": "w-cpu"}}, "spec.service.name"),
        (
            {
                "cpu": {
                    "template": {"spec": {"containers": [{"name": "server", "lifecycle": {"preStop": {}}}]}}
                }
            },
            "spec.cpu.template",
        ),
    ],
)
def test_faults_beyond_the_api_servers_checks_name_their_field(spec, field):
    with pytest.raises(InvalidSpecError, match=field):
        pod("cpu", **spec)
