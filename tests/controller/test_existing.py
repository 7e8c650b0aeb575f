"""Deployments that a workload only refers to. There is no kubelet, so no signal ever arrives."""

import time

import pytest

from tests.controller.support import SERVER, events, run_pods, set_pod_status, spec

pytestmark = pytest.mark.usefixtures("operator")

LABELS = {"app": "vllm"}
OPT_IN = "infershift.dev/scaled-by=model"
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "vllm"}
HPA = {
    "apiVersion": "autoscaling/v2",
    "kind": "HorizontalPodAutoscaler",
    "metadata": {"name": "theirs"},
    "spec": {"scaleTargetRef": TARGET, "maxReplicas": 12},
}
# Only the name of KEDA's resource. KEDA itself does not run.
SCALED_OBJECTS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "scaledobjects.keda.sh"},
    "spec": {
        "group": "keda.sh",
        "scope": "Namespaced",
        "names": {"kind": "ScaledObject", "plural": "scaledobjects"},
        "versions": [
            {
                "name": "v1alpha1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                },
            }
        ],
    },
}


def deployment(replicas=2, **server):
    template = {"metadata": {"labels": LABELS}, "spec": {"containers": [SERVER | server]}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "vllm"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": LABELS}, "template": template},
    }


def referring(gpu=(), **changes):
    tiers = {"template": None, "cpu": None, "gpu": {"deploymentRef": {"name": "vllm"}, **dict(gpu)}}
    return spec(**{"routing": "Direct", "runtime": "vLLM"} | tiers | changes)


def replicas(workload):
    return workload.get("deployment", "vllm")["spec"]["replicas"]


def stays(workload, count):
    time.sleep(1.5)
    assert replicas(workload) == count


def test_it_is_scaled_only_once_it_exists_opts_in_and_has_no_rival(workload):
    workload.apply(referring(gpu={"minReplicas": 3}))
    workload.wait_for_condition("Ready", "False", "DeploymentNotFound")
    workload.create(deployment())
    assert OPT_IN in workload.wait_for_condition("Blocked", "True", "NotHandedOver")
    workload.create(HPA)
    assert "HorizontalPodAutoscaler theirs" in workload.wait_for_condition(
        "Blocked", "True", "RivalAutoscaler"
    )
    workload.kubectl("label", "deployment", "vllm", OPT_IN)
    stays(workload, 2)
    before = workload.get("deployment", "vllm")

    workload.kubectl("delete", "hpa", "theirs")
    workload.wait("3 replicas", lambda: replicas(workload) == 3)
    assert workload.status()["targets"][0]["maxReplicas"] == 12
    service = workload.get("service", "model")["spec"]
    assert (service["selector"], service["ports"][0]["targetPort"]) == (LABELS, 8080)

    workload.kubectl("delete", "iw", "model")
    workload.wait("the Service to go", lambda: not workload.kubectl("get", "service", "-oname"))
    after = workload.get("deployment", "vllm")
    assert after["spec"] == before["spec"] | {"replicas": 3}
    assert all(
        after["metadata"].get(key) == before["metadata"].get(key) for key in ("labels", "ownerReferences")
    )


def test_a_scaled_object_is_a_rival_until_it_is_paused(workload):
    workload.create(deployment())
    workload.kubectl("label", "deployment", "vllm", OPT_IN)
    workload.apply(referring())
    workload.wait_for_condition("Blocked", "False")
    # KEDA is installed after the operator began to look for it.
    workload.create(SCALED_OBJECTS)
    workload.kubectl("wait", "--for=condition=Established", "crd/scaledobjects.keda.sh")
    scaled = {"metadata": {"name": "theirs"}, "spec": {"scaleTargetRef": {"name": "vllm"}}}
    workload.create({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject"} | scaled)
    assert "ScaledObject theirs" in workload.wait_for_condition("Blocked", "True", "RivalAutoscaler")
    workload.edit({"gpu": {"minReplicas": 3}})
    stays(workload, 2)
    workload.kubectl("annotate", "scaledobject", "theirs", "autoscaling.keda.sh/paused=true")
    workload.wait("3 replicas", lambda: replicas(workload) == 3)


def test_a_rival_writer_is_named_and_the_workloads_spec_is_never_written(workload):
    workload.create(deployment())
    workload.kubectl("label", "deployment", "vllm", OPT_IN)
    workload.apply(referring(gpu={"minReplicas": 3}))
    workload.wait("3 replicas", lambda: replicas(workload) == 3)
    workload.create(deployment(replicas=1))
    workload.apply(referring(gpu={"minReplicas": 3}))
    message = workload.wait_for_condition("Blocked", "True", "RivalWriter")
    assert "kubectl-client-side-apply changed the replicas of Deployment vllm from 3 to 1" in message
    workload.wait("3 replicas again", lambda: replicas(workload) == 3)
    assert workload.get("iw", "model")["metadata"]["generation"] == 1


def test_many_replicas_are_kept_while_there_are_no_signals_also_across_a_restart(workload, operator):
    workload.create(deployment(replicas=8))
    workload.kubectl("label", "deployment", "vllm", OPT_IN)
    workload.apply(referring())
    workload.wait_for(placement="GPU", gpu="0/8")
    operator.restart()
    stays(workload, 8)


@pytest.mark.parametrize(
    ("server", "changes", "status", "reason"),
    [
        ({}, {}, "False", "NoDrain"),
        ({"args": ["--shutdown-timeout=20"]}, {}, "True", None),
        ({"lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "sleep 5"]}}}}, {}, "False", "NoDrain"),
        ({}, {"runtime": "TGI", "latency": {"p95": "1m"}}, "False", "ShortGracePeriod"),
    ],
)
def test_pods_that_cannot_drain_are_reported(workload, server, changes, status, reason):
    workload.create(deployment(**server))
    workload.apply(referring(**changes))
    workload.wait_for_condition("CanDrain", status, reason)


def test_recommend_needs_no_label_and_creates_and_changes_nothing(workload):
    workload.create(deployment(), HPA)
    workload.apply(
        referring(gpu={"minReplicas": 3}, placement={"mode": "Recommend"}, cpu={}, routing="Gateway")
    )
    workload.wait_for_condition("Ready", "True", "Watching")
    stays(workload, 2)
    kinds = "deployments,services,serviceaccounts,rolebindings,pdb,networkpolicies"
    assert workload.kubectl("get", kinds, "-oname").split() == [
        "deployment.apps/vllm",
        "serviceaccount/default",
    ]
    assert workload.condition("Blocked")["status"] == "False"
    assert "RivalAutoscaler" not in events(workload)


def test_recommend_with_nothing_to_watch_says_so(workload):
    workload.apply(spec(placement={"mode": "Recommend"}))
    assert "deploymentRef" in workload.wait_for_condition("Ready", "False", "NothingToWatch")
    assert not workload.kubectl("get", "deployments", "-oname")


def test_another_workloads_deployment_cannot_be_taken_even_with_the_label(workload):
    other = {
        "apiVersion": "infershift.dev/v1alpha1",
        "kind": "InferenceWorkload",
        "metadata": {"name": "other"},
    }
    workload.create(other | {"spec": spec(gpu=None)})
    workload.wait("its Deployment", lambda: workload.get("deployment", "other-cpu", "--ignore-not-found"))
    workload.kubectl("label", "deployment", "other-cpu", OPT_IN)
    workload.apply(referring(gpu={"deploymentRef": {"name": "other-cpu"}}))
    assert "InferenceWorkload other" in workload.wait_for_condition("Blocked", "True", "NotHandedOver")


def test_a_change_of_routing_never_points_the_service_at_nothing(workload):
    def points_at():
        return workload.get("service", "model")["spec"]["selector"]["infershift.dev/component"]

    workload.apply(spec(routing="Direct", runtime="vLLM"))
    run_pods(workload, "cpu")
    workload.wait_for_condition("Ready", "True")
    template = workload.deployment("cpu")["spec"]["template"]
    assert (points_at(), workload.deployment("gateway")) == ("cpu", {})

    workload.edit({"routing": "Gateway"})
    workload.wait("the gateways", lambda: workload.pods("gateway"))
    assert points_at() == "cpu"
    run_pods(workload, "gateway", 2)
    workload.wait("the Service to follow", lambda: points_at() == "gateway")
    assert workload.deployment("cpu")["spec"]["template"] == template


def test_a_tiers_own_deployment_keeps_serving_until_the_existing_one_can(workload):
    workload.apply(spec(routing="Direct", cpu=None))
    run_pods(workload, "gpu-default")
    workload.wait_for_condition("Ready", "True")
    workload.apply(referring())
    workload.wait_for_condition("Blocked", "True", "DeploymentNotFound")
    time.sleep(1)
    assert workload.deployment("gpu-default")["spec"]["replicas"] == 1

    workload.create(deployment(replicas=1))
    workload.wait("its pod", lambda: workload.get("pods", "--selector=app=vllm")["items"])
    (pod,) = workload.get("pods", "--selector=app=vllm")["items"]
    set_pod_status(
        workload, pod["metadata"]["name"], phase="Running", conditions=[{"type": "Ready", "status": "True"}]
    )
    workload.wait("its own to go", lambda: not workload.deployment("gpu-default"))
    assert workload.get("service", "model")["spec"]["selector"] == LABELS


def test_workers_get_no_service_and_a_source_that_is_not_theirs_is_refused(workload):
    workload.apply(spec(routing="None", signals={"queue": "theirs"}, gpu=None))
    assert workload.namespace in workload.wait_for_condition(
        "SignalsHealthy", "False", "QueueSourceUnavailable"
    )
    assert not workload.kubectl("get", "services", "-oname")
    assert workload.deployment("cpu")["spec"]["replicas"] == 1
