import json
import time

import pytest

from tests.controller.support import events, run_pods, spec

pytestmark = pytest.mark.usefixtures("operator")

KINDS = "deployments,services,pdb,serviceaccounts,rolebindings,networkpolicies"


def children(workload):
    listed = workload.get(KINDS, "--selector=infershift.dev/workload")["items"]
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in listed}


def serving(workload, **changes):
    workload.apply(spec(**changes))
    run_pods(workload, "gateway", 2)
    run_pods(workload, "cpu", changes.get("cpu", {}).get("minReplicas", 1))
    workload.wait_for_condition("Ready", "True")


def pod_spec(workload, component="cpu"):
    return workload.deployment(component)["spec"]["template"]["spec"]


def test_the_children_are_owned_and_go_with_the_workload(workload):
    workload.apply(spec())
    workload.kubectl("label", "iw", workload.name, "app.kubernetes.io/instance=tracked")
    components = ("model-cpu", "model-gpu-default", "model-gateway")
    expected = {f"{kind}/{name}" for kind in ("Deployment", "PodDisruptionBudget") for name in components}
    expected |= {"Service/model", "Service/model-cpu", "Service/model-gpu-default"}
    expected |= {"ServiceAccount/model-gateway", "RoleBinding/model-gateway"}
    workload.wait("the children", lambda: set(children(workload)) == expected)

    owner = workload.get("iw", workload.name)["metadata"]
    for child in children(workload).values():
        assert [reference["uid"] for reference in child["metadata"]["ownerReferences"]] == [owner["uid"]]
        assert "app.kubernetes.io/instance" not in child["metadata"]["labels"]
    assert [workload.deployment(name)["spec"]["replicas"] for name in ("cpu", "gpu-default", "gateway")] == [
        1,
        0,
        2,
    ]
    assert (owner["generation"], owner.get("finalizers"), len(owner["annotations"])) == (1, None, 1)

    workload.kubectl("delete", "iw", workload.name, "--cascade=foreground")
    assert children(workload) == {}


def test_hand_edits_are_put_right_and_reported(workload):
    serving(workload)
    before = children(workload)
    workload.kubectl("set", "image", "deployment/model-cpu", "server=example.com/other:1")
    workload.kubectl("set", "env", "deployment/model-cpu", "ADDED=1")
    workload.kubectl("scale", "deployment/model-gpu-default", "--replicas=3")
    workload.kubectl("rollout", "pause", "deployment/model-gateway")
    workload.kubectl(
        "patch",
        "service/model",
        "--patch",
        json.dumps({"spec": {"type": "NodePort", "selector": {"a": "b"}}}),
    )
    workload.kubectl("label", "service/model-cpu", "infershift.dev/workload-")
    workload.kubectl("delete", "pdb/model-cpu")

    def specs(objects):
        return {name: child.get("spec") for name, child in objects.items()}

    workload.wait("the edits to be undone", lambda: specs(children(workload)) == specs(before))
    assert "kubectl" in events(workload)["EditUndone"]


def test_a_rollout_restart_is_let_through(workload):
    serving(workload)
    workload.kubectl("rollout", "restart", "deployment/model-cpu")
    workload.wait_for_condition("Reconciling", "True", "RollingOut")
    time.sleep(2)
    assert "restartedAt" in str(workload.deployment("cpu")["spec"]["template"]["metadata"])


def test_a_spec_edit_keeps_the_replica_count(workload):
    serving(workload, cpu={"minReplicas": 4})
    workload.edit({"cpu": {"minReplicas": 0, "image": "example.com/model:2"}})
    workload.wait(
        "the new image", lambda: pod_spec(workload)["containers"][0]["image"] == "example.com/model:2"
    )
    assert workload.deployment("cpu")["spec"]["replicas"] == 4


def test_a_restart_rewrites_nothing(workload, operator):
    serving(workload, cpu={"minReplicas": 3})
    workload.edit({"cpu": {"minReplicas": 0}})
    workload.wait("the edit", lambda: workload.status()["observedGeneration"] == 2)
    workload.wait_for(cpu="3/3")
    time.sleep(1)
    before = children(workload) | {"status": workload.status()}
    operator.restart()
    workload.wait("some passes", lambda: "infershift_workloads 1.0" in operator.get("/metrics"))
    time.sleep(3)
    assert children(workload) | {"status": workload.status()} == before


def test_renaming_the_service_removes_the_old_one(workload):
    serving(workload)
    workload.edit({"service": {"name": "chat", "port": 80, "annotations": {"team": "a"}}})
    workload.wait(
        "the rename", lambda: {"Service/chat", "Service/model"} & set(children(workload)) == {"Service/chat"}
    )
    assert children(workload)["Service/chat"]["metadata"]["annotations"] == {"team": "a"}
    workload.wait_for(endpoint=f"http://chat.{workload.namespace}.svc:80")


def test_a_tier_that_leaves_the_spec_serves_until_the_other_can(workload):
    serving(workload)
    workload.edit({"cpu": None})
    workload.wait_for(gpu="0/1", reason="SpecChanged")
    assert workload.deployment("cpu")["spec"]["replicas"] == 1


def test_an_unused_tier_that_leaves_the_spec_is_removed(workload):
    serving(workload)
    workload.edit({"gpu": None})
    workload.wait("the removal", lambda: not [name for name in children(workload) if "gpu" in name])
    assert workload.deployment("cpu")["spec"]["replicas"] == 1


def test_a_suspended_workload_is_left_alone(workload):
    serving(workload)
    workload.edit({"suspend": True, "cpu": {"image": "example.com/model:2"}})
    workload.wait_for(reason="Suspended")
    workload.kubectl("scale", "deployment/model-cpu", "--replicas=3")
    time.sleep(2)
    assert pod_spec(workload)["containers"][0]["image"] == "example.com/model:1"

    workload.edit({"suspend": False})
    workload.wait(
        "the new image", lambda: pod_spec(workload)["containers"][0]["image"] == "example.com/model:2"
    )
    assert workload.deployment("cpu")["spec"]["replicas"] == 3
