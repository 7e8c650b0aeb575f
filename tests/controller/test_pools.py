"""There is no scheduler here, so a pod holds its GPUs from the moment that its gate opens."""

import time

import pytest

from e2e.harness.workload import Workload
from tests.controller.support import run_pods, spec

pytestmark = pytest.mark.usefixtures("operator")


@pytest.fixture
def add_pool(workload):
    def add_pool(name, **fields):
        header = {"apiVersion": "infershift.dev/v1alpha1", "kind": "GPUPool", "metadata": {"name": name}}
        workload.create(header | {"spec": fields})

    yield add_pool
    workload.kubectl("delete", "gpupools", "--all")


def admitted(workload, component):
    return [pod for pod in workload.pods(component) if not pod["spec"].get("schedulingGates")]


def pool_status(workload, name):
    return workload.get("gpupool", name).get("status", {})


def test_a_pod_gets_the_template_then_the_tier_then_the_pool(workload, add_pool):
    toleration = {"key": "sku", "operator": "Exists"}
    add_pool(
        "amd", resourceName="amd.com/gpu", nodeSelector={"kind": "amd"}, tolerations=[toleration], spot=True
    )
    own = {"spec": {"nodeSelector": {"kind": "mine", "zone": "a"}}}
    entry = {"name": "amd", "image": "rocm", "count": 2, "env": [{"name": "A", "value": "pool"}]}
    gpu = {"image": "cuda", "env": [{"name": "A", "value": "tier"}], "template": own, "pools": [entry]}
    workload.apply(spec(cpu=None, gpu=gpu | {"resources": {"limits": {"nvidia.com/gpu": 1}}}))
    workload.wait("its pod", lambda: workload.pods("gpu-amd"))
    pod = workload.pods("gpu-amd")[0]["spec"]
    server = pod["containers"][0]
    assert (server["image"], server["env"][0]["value"]) == ("rocm", "pool")
    assert server["resources"]["limits"] == {"amd.com/gpu": "2"}
    assert pod["nodeSelector"] == {"kind": "amd", "zone": "a"} and toleration in pod["tolerations"]
    assert {
        each["tolerationSeconds"] for each in pod["tolerations"] if each.get("effect") == "NoExecute"
    } == {15}
    workload.wait("its use to show", lambda: pool_status(workload, "amd").get("gpusInUse") == 2)


def test_which_pools_a_workload_may_use(workload, add_pool):
    add_pool("theirs", namespaces=["other"], costPerHour=0.1)
    add_pool("spot", spot=True, costPerHour=0.1)
    workload.apply(spec(cpu=None))
    assert "spec.gpu.pools" in workload.wait_for_condition("Stalled", "True", "NoGPUPool")
    assert not workload.kubectl("get", "deployments", "-oname")

    add_pool("t4", gpuType="T4")
    workload.wait_for_condition("Stalled", "False")
    workload.wait("its pod", lambda: workload.pods("gpu-t4"))
    assert "T4" in workload.status()["cost"]["prices"]["gpu-t4"]
    workload.edit({"gpu": {"pools": [{"name": "t4"}, {"name": "theirs"}]}})
    assert "named theirs" in workload.wait_for_condition("Blocked", "True", "NoGPUPool")


def test_what_runs_keeps_serving_when_its_pool_is_deleted(workload, add_pool):
    add_pool("only", maxGPUs=1)
    workload.apply(spec(cpu=None, gpu={"pools": [{"name": "only"}]}))
    workload.wait("its pod to be let in", lambda: admitted(workload, "gpu-only"))
    run_pods(workload, "gpu-only")
    pods = workload.pod_names("gpu-only")
    workload.kubectl("delete", "gpupool", "only")
    workload.wait_for_condition("Blocked", "True", "NoGPUPool")
    time.sleep(1)
    assert workload.pod_names("gpu-only") == pods
    workload.kubectl("delete", "pod", *pods)
    workload.wait("its replacement to be let in", lambda: admitted(workload, "gpu-only"))


def test_a_first_pool_takes_nothing_from_a_workload_and_lends_it_nothing(workload, add_pool):
    workload.apply(spec(cpu=None, gpu={"minReplicas": 2}))
    run_pods(workload, "gpu-default", 2)
    template = workload.deployment("gpu-default")["spec"]["template"]
    add_pool("theirs", namespaces=["other"])
    add_pool("other-kind", resourceName="example.com/chip", maxGPUs=0)
    time.sleep(1.5)
    workload.edit({"gpu": {"minReplicas": 3, "resources": {"limits": {"example.com/chip": 7}}}})
    workload.wait_for(gpu="2/3")
    assert workload.deployment("gpu-default")["spec"]["template"] == template


def test_the_last_gpu_stays_its_own_while_the_pod_is_replaced(plane, workload, add_pool):
    add_pool("two", maxGPUs=2)
    workload.apply(spec(cpu=None))
    workload.wait("its pod to be let in", lambda: admitted(workload, "gpu-two"))
    rival = Workload(plane, workload.namespace, "rival")
    rival.apply(spec(cpu=None, gpu={"minReplicas": 2}, placement={"priority": 1}))
    rival.wait_for_condition("Blocked", "True", "PoolFull")
    workload.kubectl("delete", "pod", *workload.pod_names("gpu-two"))
    workload.wait("its replacement to be let in", lambda: admitted(workload, "gpu-two"), timeout=20)
    assert len(admitted(rival, "gpu-two")) == 1


def test_the_cap_holds_for_surge_and_rivals_across_a_restart(plane, workload, add_pool, operator):
    add_pool("two", maxGPUs=2)
    workload.apply(spec(cpu=None, gpu={"minReplicas": 2}))
    workload.wait("both to be let in", lambda: len(admitted(workload, "gpu-two")) == 2)
    run_pods(workload, "gpu-two", 2)
    rival = Workload(plane, workload.namespace, "rival")
    rival.apply(spec(cpu=None))
    assert "pool two allows 2 GPUs" in rival.wait_for_condition("Blocked", "True", "PoolFull")
    workload.edit({"gpu": {"image": "next"}})
    assert "room to surge" in workload.wait_for_condition("Blocked", "True", "PoolFull")

    operator.restart()
    time.sleep(2)
    assert (len(admitted(workload, "gpu-two")), admitted(rival, "gpu-two")) == (2, [])
    status = pool_status(workload, "two")
    assert (status["gpusInUse"], status["availability"]) == (2, "Full")
    assert [(use["name"], use["gpus"]) for use in status["workloads"]] == [("model", 2), ("rival", 0)]

    workload.kubectl("delete", "iw", "model")
    rival.wait("its turn", lambda: admitted(rival, "gpu-two"))
    assert [use["name"] for use in pool_status(workload, "two")["workloads"]] == ["rival"]


def test_a_schedule_that_the_api_server_cannot_check_is_named(workload):
    window = {"name": "s", "start": "0 8 * * *", "end": "0 9 * * *", "minReplicas": 2}
    workload.apply(spec(schedules=[window | {"timeZone": "Berlin"}]))
    assert "spec.schedules.0.timeZone" in workload.wait_for_condition("Stalled", "True", "InvalidSpec")
    workload.apply(spec(schedules=[window | {"start": "* * * * *", "end": "0 0 29 2 *"}]))
    workload.wait_for(cpu="0/2")
    assert "ScheduleOpened" in workload.reasons()


def test_a_model_too_large_for_its_pool_starts_no_pod_until_a_larger_pool_comes(workload, add_pool):
    add_pool("small", gpuType="L4")
    workload.apply(spec(cpu=None, model={"parameters": "13B"}))
    assert "GPUPool small" in workload.wait_for_condition("Stalled", "True", "ModelDoesNotFit")
    assert workload.get("deployments")["items"] == []
    add_pool("large", gpuType="L40S")
    workload.wait("its pod", lambda: workload.pods("gpu-large"))
