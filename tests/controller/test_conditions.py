import json

import pytest

from e2e.harness.workload import Workload
from tests.controller.support import events, run_pods, server, set_pod_status, spec

pytestmark = pytest.mark.usefixtures("operator")

FOREIGN = {
    "Service": {"metadata": {"name": "model"}, "spec": {"ports": [{"port": 1}]}},
    "ServiceAccount": {"metadata": {"name": "model-gateway"}},
}


def become_ready(workload):
    run_pods(workload, "gateway", 2)
    run_pods(workload, "cpu")
    workload.kubectl("wait", "--for=condition=Ready", f"iw/{workload.name}", "--timeout=60s")


def test_ready_the_columns_the_decision_and_its_event(workload, operator):
    workload.apply(spec())
    workload.wait_for_condition("Ready", "False", "Starting")
    assert workload.condition("Reconciling")["status"] == "True"
    become_ready(workload)

    heading, row = (line.split() for line in workload.kubectl("get", "iw").splitlines())
    assert heading == ["NAME", "PLACEMENT", "CPU", "GPU", "P95", "GOODPUT", "QUEUE", "READY", "REASON", "AGE"]
    assert row[:-1] == ["model", "CPU", "1/1", "0/0", "True", "FirstPlacement"]
    assert workload.status()["decisions"][0]["message"] in events(workload)["FirstPlacement"]
    assert (
        f'infershift_condition{{namespace="{workload.namespace}",type="Ready",workload="model"}} 1.0'
        in operator.get("/metrics")
    )
    assert any(
        json.loads(line).get("reason") == "FirstPlacement" for line in operator.log.read_text().splitlines()
    )


@pytest.mark.parametrize("kind", FOREIGN)
def test_someone_elses_object_is_named_and_left_alone(workload, kind):
    workload.create({"apiVersion": "v1", "kind": kind} | FOREIGN[kind])
    name = FOREIGN[kind]["metadata"]["name"]
    before = workload.get(kind, name)
    workload.apply(spec())
    assert f"{kind} {name} exists" in workload.wait_for_condition("Stalled", "True", "NameClash")
    assert workload.condition("Ready")["reason"] in ("NameClash", "Starting")
    assert workload.get(kind, name) == before
    assert bool(workload.get("rolebindings")["items"]) == (kind != "ServiceAccount")

    workload.kubectl("delete", kind, name)
    workload.wait_for_condition("Stalled", "False")
    become_ready(workload)


def test_a_quota_is_named_while_cpu_keeps_serving(workload):
    quota = {"metadata": {"name": "gpus"}, "spec": {"hard": {"requests.nvidia.com/gpu": "0"}}}
    workload.create({"apiVersion": "v1", "kind": "ResourceQuota"} | quota)
    workload.apply(spec())
    become_ready(workload)
    workload.edit({"placement": {"mode": "GPU"}})
    assert "exceeded quota: gpus" in workload.wait_for_condition("Blocked", "True", "QuotaExceeded")
    assert (workload.status()["replicas"], workload.condition("Ready")["status"]) == (
        {"cpu": "1/1", "gpu": "0/1"},
        "True",
    )
    workload.wait("the Event", lambda: "QuotaExceeded" in events(workload))


def test_pod_security_is_named_while_the_old_pods_keep_serving(workload):
    workload.apply(spec())
    become_ready(workload)
    workload.edit({"cpu": {"template": server(securityContext={"allowPrivilegeEscalation": True})}})
    assert "allowPrivilegeEscalation" in workload.wait_for_condition("Blocked", "True", "PodSecurity")
    assert workload.condition("Ready")["status"] == "True"


@pytest.mark.parametrize(
    ("edit", "reason", "cause"),
    [
        (
            {"template": server(volumeMounts=[{"name": "absent", "mountPath": "/m"}])},
            "ObjectRefused",
            "absent",
        ),
        ({"template": server(comand=["serve"])}, "ObjectRefused", "comand"),
        ({"resources": {"limits": {"nvidia.com/mig-1g.5gb": 1}}}, "InvalidSpec", "nvidia.com/mig-1g.5gb"),
    ],
)
def test_a_bad_edit_is_named_stalls_no_other_workload_and_can_be_undone(plane, workload, edit, reason, cause):
    workload.apply(spec())
    become_ready(workload)
    template = workload.deployment("cpu")["spec"]["template"]
    workload.edit({"cpu": edit})
    assert cause in workload.wait_for_condition("Stalled", "True", reason)
    assert (workload.deployment("cpu")["spec"]["template"], workload.condition("Ready")["status"]) == (
        template,
        "True",
    )

    neighbour = Workload(plane, workload.namespace, "neighbour")
    neighbour.apply(spec())
    neighbour.wait_for(placement="CPU")
    workload.edit({"cpu": dict.fromkeys(edit)})
    workload.wait_for_condition("Stalled", "False")


def test_a_refused_template_does_not_stop_scaling(workload):
    workload.apply(spec())
    become_ready(workload)
    workload.edit({"cpu": {"minReplicas": 2, "template": server(comand=["serve"])}})
    workload.wait("two replicas", lambda: workload.deployment("cpu")["spec"]["replicas"] == 2)
    workload.wait_for_condition("Stalled", "True", "ObjectRefused")


def test_a_node_on_its_way_is_told_from_none(workload):
    workload.apply(spec(cpu=None))
    workload.wait("the pod", lambda: workload.pods("gpu-default"))
    pod = workload.pods("gpu-default")[0]["metadata"]
    unschedulable = {"type": "PodScheduled", "status": "False", "message": "1 Insufficient nvidia.com/gpu."}
    set_pod_status(workload, pod["name"], conditions=[unschedulable])
    workload.wait_for_condition("Blocked", "True", "Unschedulable")

    about = {"kind": "Pod"} | {key: pod[key] for key in ("name", "namespace", "uid")}
    workload.create(
        {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": "up"},
            "involvedObject": about,
            "reason": "TriggeredScaleUp",
        }
    )
    workload.wait_for_condition("Blocked", "True", "WaitingForNode")


def test_a_gateway_that_the_operator_cannot_reach_is_named(workload):
    workload.apply(spec())
    become_ready(workload)
    address = "127.0.78.1"
    set_pod_status(workload, workload.pod_names("gateway")[0], podIP=address, podIPs=[{"ip": address}])
    assert "NetworkPolicies" in workload.wait_for_condition("Connected", "False", "GatewayUnreachable")
    assert "observed" not in workload.status()
