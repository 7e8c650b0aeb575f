import json
import time

import pytest
import yaml

from e2e.harness import redis_example, tools
from e2e.harness.cache import CHECKOUT
from e2e.harness.pod_monitors import chart_monitors
from e2e.harness.processes import CommandError, run
from e2e.harness.release import CHART, NAMESPACE, RELEASE, install_chart
from e2e.harness.workload import Workload
from tests.controller.support import IMAGE, Operator, run_pods, spec

OPERATOR = f"system:serviceaccount:{NAMESPACE}:{RELEASE}"
URL = "prometheus.url=https://prometheus.example.com"
QUEUE = "queueSources.jobs.namespaces={a},queueSources.jobs.depth.metric=depth"


@pytest.fixture
def reinstalled(plane):
    yield
    install_chart(plane, IMAGE)


def can(plane, user, *request):
    return plane.kubectl("auth", "can-i", f"--as={user}", *request, check=False).startswith("yes")


def rendered(template, *options):
    command = (tools.path("helm"), "template", RELEASE, CHART, "--namespace", NAMESPACE)
    return yaml.safe_load(run(*command, f"--show-only=templates/{template}.yaml", *options))


def option(deployment, name):
    arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    return next((word.partition("=")[2] for word in arguments if word.startswith(f"--{name}=")), None)


def mounted_files(deployment):
    """For each path, the kind, name and key that it comes from."""
    pod = deployment["spec"]["template"]["spec"]
    mounts = {mount["name"]: mount for mount in pod["containers"][0].get("volumeMounts", [])}
    assert all(mount["readOnly"] and "subPath" not in mount for mount in mounts.values())
    files = {}
    for volume in pod.get("volumes", []):
        kind, name = ("secret", "secretName") if "secret" in volume else ("configMap", "name")
        for item in volume[kind]["items"]:
            path = f"{mounts[volume['name']]['mountPath']}/{item['path']}"
            files[path] = f"{kind}/{volume[kind][name]}/{item['key']}"
    return files


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("watchNamespace={a}", "watchNamespace"),
        ("logLevel=loud", "logLevel"),
        ("networkPolicy.enabled=true", "networkPolicy.apiServerCIDRs is required"),
        ("prometheus.url=https://me:secret@example.com", "must not hold credentials"),
        ("prometheus.url=prometheus:9090", "must be an http:// or https:// address"),
        (f"{URL},prometheus.bearerToken.secret=a,prometheus.basicAuth.secret=b", "basicAuth, not both"),
        (f"{URL},prometheus.bearerToken.serviceAccount=true,prometheus.basicAuth.secret=b", "not both"),
        (f"{URL},prometheus.bearerToken.serviceAccount=true,prometheus.bearerToken.secret=b", "not both"),
        (f"{URL},prometheus.ca.configMap=a,prometheus.ca.secret=b", "ca.secret, not both"),
        ("prometheus.url=http://example.com,prometheus.bearerToken.serviceAccount=true", "needs an https"),
        (f"{URL},prometheus.podLabel=a-b", "podLabel"),
        (f"{URL},prometheus.pollSeconds=0", "pollSeconds"),
        (QUEUE, "queueSources needs prometheus.url"),
        (f"{URL},queueSources.jobs.depth.metric=depth", "namespaces"),
        (f"{URL},queueSources.jobs.namespaces={{a}}", "depth"),
        (f"{URL},{QUEUE},queueSources.jobs.finished.metric=sum(done)", "finished/metric"),
        (f"{URL},{QUEUE},queueSources.jobs.depth.labels.a!=b", "a!"),
    ],
)
def test_a_bad_value_fails_the_install(value, message):
    with pytest.raises(CommandError, match=message):
        rendered("deployment", "--set", value)


def test_prometheus_is_off_until_it_has_an_address():
    deployment = rendered("deployment", "--set=prometheus.basicAuth.secret=login")
    assert option(deployment, "prometheus") is None
    assert not mounted_files(deployment)


def test_the_operator_gets_the_prometheus_settings_and_the_queue_sources():
    values = yaml.safe_load(redis_example.VALUES.read_text())
    assert json.loads(option(rendered("deployment", "--values", redis_example.VALUES), "prometheus")) == {
        "url": values["prometheus"]["url"],
        "headers": {},
        "timeoutSeconds": 10,
        "pollSeconds": 5,
        "maxSampleAgeSeconds": 90,
        "namespaceLabel": "namespace",
        "podLabel": "pod",
        "queues": values["queueSources"],
    }


def test_the_kubelet_finds_nothing_to_expand_in_a_tenant():
    settings = option(rendered("deployment", f"--set={URL},prometheus.tenant=$(HOME)$$"), "prometheus")
    assert "$" not in settings
    assert json.loads(settings)["headers"] == {"X-Scope-OrgID": "$(HOME)$$"}


@pytest.mark.parametrize(
    ("values", "sources"),
    [
        (["ca.secret=trust"], {"caFile": "secret/trust/ca.crt"}),
        (
            ["ca.configMap=trust", "bearerToken.secret=login", "bearerToken.key=jwt"],
            {"caFile": "configMap/trust/ca.crt", "tokenFile": "secret/login/jwt"},
        ),
        (
            ["basicAuth.secret=login", "basicAuth.usernameKey=user"],
            {"usernameFile": "secret/login/user", "passwordFile": "secret/login/password"},
        ),
        (
            ["bearerToken.serviceAccount=true"],
            {"tokenFile": "/var/run/secrets/kubernetes.io/serviceaccount/token"},
        ),
    ],
)
def test_credentials_reach_the_operator_as_mounted_files(plane, values, sources):
    deployment = rendered("deployment", f"--set={URL}", *(f"--set=prometheus.{value}" for value in values))
    settings, files = json.loads(option(deployment, "prometheus")), mounted_files(deployment)
    assert {key: files.get(path, path) for key, path in settings.items() if key.endswith("File")} == sources
    plane.kubectl(
        "apply",
        "--dry-run=server",
        "--server-side",
        "--force-conflicts",
        "--warnings-as-errors",
        "--filename=-",
        stdin=json.dumps(deployment),
    )


def test_pod_monitors_follow_the_watched_namespaces():
    _, *everywhere = chart_monitors()
    assert [monitor["spec"]["namespaceSelector"] for monitor in everywhere] == [{"any": True}] * 2
    own, *watched = chart_monitors("--set=watchNamespaces={a,b},podMonitors.labels.release=stack")
    assert "namespaceSelector" not in own["spec"]
    assert [monitor["spec"]["namespaceSelector"] for monitor in watched] == [{"matchNames": ["a", "b"]}] * 2
    for monitor in (own, *watched):
        assert monitor["metadata"]["labels"]["release"] == "stack"
        assert monitor["spec"]["sampleLimit"] > 0


def test_the_operator_may_reach_prometheus_and_existing_deployments_only_when_told():
    def egress(*options):
        return rendered("networkpolicy", *enabled, *options)["spec"]["egress"]

    enabled = ["--set=networkPolicy.enabled=true,networkPolicy.apiServerCIDRs={127.0.0.1/32}"]
    peers = {
        name: [{"podSelector": {"matchLabels": {"app": name}}}]
        for name in ("prometheus", "existingDeployments")
    }
    told = [
        f"--set={URL}",
        *(f"--set-json=networkPolicy.{name}={json.dumps(to)}" for name, to in peers.items()),
    ]
    assert all(rule["to"] for rule in egress())
    *_, named, dns = egress(*told)
    assert named == {"to": peers["prometheus"] + peers["existingDeployments"]}
    assert {port["port"] for port in dns["ports"]} == {53}
    assert option(rendered("deployment", *enabled, *told), "network-policy") == option(
        rendered("deployment", *enabled), "network-policy"
    )


def test_the_operators_pod_passes_restricted(plane):
    Workload(plane, NAMESPACE).wait(
        "its pod", lambda: plane.kubectl("get", "pods", "--namespace", NAMESPACE, "-oname")
    )
    assert "restricted" in plane.kubectl("get", "namespace", NAMESPACE, "--show-labels")


@pytest.mark.parametrize(
    "request_",
    [
        "get secrets",
        "list configmaps",
        "patch inferenceworkloads",
        "create pods",
        "patch nodes",
        "bind clusterroles/admin",
        "patch horizontalpodautoscalers",
    ],
)
def test_the_operator_has_no_rights_that_it_does_not_need(plane, request_):
    assert can(plane, OPERATOR, "patch", "deployments")
    assert not can(plane, OPERATOR, *request_.split())


def test_the_operator_may_scale_a_deployment_and_see_its_rivals(plane):
    assert can(plane, OPERATOR, "patch", "deployments", "--subresource=scale")
    for rival in ("horizontalpodautoscalers.autoscaling", "scaledobjects.keda.sh"):
        # A review, because `can-i` loses the group of a resource that is not installed.
        resource, _, group = rival.partition(".")
        for verb in ("list", "watch"):
            review = {
                "apiVersion": "authorization.k8s.io/v1",
                "kind": "SubjectAccessReview",
                "spec": {
                    "user": OPERATOR,
                    "resourceAttributes": {"group": group, "resource": resource, "verb": verb},
                },
            }
            answer = plane.kubectl("create", "--filename=-", "-ojson", stdin=json.dumps(review))
            assert json.loads(answer)["status"]["allowed"], (rival, verb)


def test_the_plain_install_is_accepted(plane):
    manifest = CHECKOUT / "manifests/install.yaml"
    assert "deployment.apps/infershift" in plane.kubectl("apply", "--dry-run=server", "--filename", manifest)


@pytest.mark.usefixtures("reinstalled")
def test_listed_namespaces_are_all_that_it_can_touch(plane, workload):
    install_chart(plane, IMAGE, "--set", f"watchNamespaces={{{workload.namespace},{NAMESPACE}}}")
    outside = Workload(plane, "default", "outside")
    with Operator(plane):
        outside.apply(spec())
        workload.apply(spec())
        run_pods(workload, "gateway", 2)
    assert outside.status() == {"observedGeneration": -1}
    assert not can(plane, OPERATOR, "list", "pods", "--namespace=default")
    outside.kubectl("delete", "iw", outside.name)

    gateway = f"system:serviceaccount:{workload.namespace}:model-gateway"
    assert can(plane, gateway, "watch", "pods", f"--namespace={workload.namespace}")
    assert not can(plane, gateway, "watch", "pods", "--namespace=default")


@pytest.mark.usefixtures("reinstalled")
def test_network_policies_come_and_go_with_their_value(plane, workload):
    values = {"enabled": True, "apiServerCIDRs": ["127.0.0.1/32"]}
    install_chart(plane, IMAGE, "--set-json", f"networkPolicy={json.dumps(values)}")
    assert plane.kubectl("get", "networkpolicy", RELEASE, "--namespace", NAMESPACE)
    workload.apply(spec())
    with Operator(plane) as operator:
        workload.wait("the policies", lambda: len(workload.get("networkpolicies")["items"]) == 2)
        policy = workload.get("networkpolicy", "model-gateway")["spec"]
        assert all(rule["from"] for rule in policy["ingress"])
        assert policy["egress"][1]["to"] == [{"ipBlock": {"cidr": "127.0.0.1/32"}}]
        install_chart(plane, IMAGE)
        operator.restart()
        workload.wait("their removal", lambda: not workload.get("networkpolicies")["items"])


@pytest.mark.usefixtures("reinstalled")
def test_an_uninstall_keeps_workloads_and_a_new_version_keeps_their_pods(plane, workload):
    def images(component):
        pod = workload.deployment(component)["spec"]["template"]["spec"]
        return {container["image"] for container in pod["containers"] + pod.get("initContainers", [])}

    with Operator(plane):
        workload.apply(spec())
        run_pods(workload, "gateway", 2)
    before = workload.deployment("cpu")["spec"]
    plane.helm("uninstall", RELEASE, "--namespace", NAMESPACE)
    assert workload.status()["placement"] == "CPU"

    install_chart(plane, "example.com/infershift:2")
    with Operator(plane):
        workload.wait("new gateways", lambda: images("gateway") == {"example.com/infershift:2"})
        workload.kubectl("set", "env", "deployment/model-cpu", "ADDED=1")
        workload.wait("the old template", lambda: workload.deployment("cpu")["spec"] == before)
        time.sleep(1)
    assert IMAGE in images("cpu")
    assert "example.com/infershift:2" in images("gpu-default")
