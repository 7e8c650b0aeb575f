import pytest
import yaml

from e2e.harness.cache import CHECKOUT
from e2e.harness.processes import CommandError
from e2e.harness.workload import Workload as Handle
from infershift.api.crd import custom_resource_definitions
from infershift.api.spec import WorkloadSpec
from infershift.api.workload import Workload
from infershift.cli.drafts import manifest_of
from infershift.cli.workloads import faults_of
from infershift.controller.translate import policy_spec
from tests.controller.support import SERVER, server, spec

GPU_LIMIT = {"limits": {"nvidia.com/gpu": 1}}
WINDOW = {"name": "s", "start": "0 8 * * *", "end": "0 18 * * *"}
REFERENCE = {"deploymentRef": {"name": "vllm"}}
WORKERS = {"routing": "None", "signals": {"queue": "jobs"}}
UNEVEN_EMBEDDINGS = {"model": {"task": "Embedding"}, "cpu": {"model": {"precision": "INT8"}}}
TWO_PORTS = server(ports=[{"containerPort": 9090}])


@pytest.fixture(scope="module")
def handle(plane):
    yield Handle(plane, "default")
    plane.kubectl("delete", "iw", "--all")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (spec(latency=None), "spec.latency: Required"),
        (spec() | {"latency": {}}, "spec.latency: .*give tolerance or a limit"),
        (spec(latency={"p95": "10"}), "spec.latency.p95: .*such as 500ms"),
        (spec(latency={"p95": "0s"}), "spec.latency.p95: .*from 1ms"),
        (spec(latency={"p95": "9999999999999h"}), "spec.latency.p95: .*to 168h"),
        (spec(latency={"tolerance": "Fast"}), "spec.latency.tolerance: .*Interactive"),
        (spec(latency={"goodputPercent": 101}), "spec.latency.goodputPercent"),
        (spec(latency={"p99": "1s"}), 'unknown field "spec.latency.p99"'),
        (spec(cpu=None, gpu=None), "give a cpu tier, a gpu tier or both"),
        (spec(gpu=None, placement={"mode": "GPU"}), "spec.placement.mode: .*needs spec.gpu"),
        (spec(cpu=None, placement={"mode": "CPU"}), "spec.placement.mode: .*needs spec.cpu"),
        (spec(placement={"idleAfter": "never"}), "spec.placement.idleAfter: .*Never or"),
        (spec(cpu={"minReplicas": 11}), "spec.cpu.minReplicas: .*maxReplicas"),
        (spec(gpu={"minReplicas": 3, "maxReplicas": 2}), "spec.gpu.minReplicas: .*maxReplicas"),
        (spec(gpu={"concurrency": 0}), "spec.gpu.concurrency"),
        (spec(gpu={"count": 2, "resources": GPU_LIMIT}), "spec.gpu.count: .*must equal"),
        (spec(cpu={"resources": GPU_LIMIT}), "spec.cpu.resources.limits.nvidia.com/gpu: .*spec.gpu.count"),
        (spec(cpu={"template": server(resources=GPU_LIMIT)}), "spec.cpu.template.*GPU resources are refused"),
        (
            spec(template=server(resources={"requests": {"amd.com/gpu": "1"}})),
            "spec.template.*GPU resources are refused",
        ),
        (spec(cpu={"resources": {"requests": {"memory": "2GB"}}}), "spec.cpu.resources.requests.memory"),
        (spec() | {"template": {}}, "spec.template.spec.containers: .*needs a container"),
        (spec(template=TWO_PORTS), "spec.port: .*exactly one port"),
        (spec(template=server(image=None), cpu={"image": "a"}), "the server needs an image"),
        (spec(template=server(lifecycle={"preStop": {"sleep": {"seconds": 5}}})), "lifecycle.preStop"),
        (
            spec(template={"spec": {"containers": [{"name": "infershift-drain"}]}}),
            r"containers\[1\].name: .*drain",
        ),
        (spec(port=8080, template=server(ports=[{"containerPort": 19099}])), "containerPort: .*drain"),
        (spec(template={"spec": {"securityContext": "none"}}), "spec.template.spec.securityContext"),
        (spec(service={"name": "Not_A_Name"}), "spec.service.name"),
        (spec(schedules=[WINDOW]), r"spec.schedules\[0\]: .*give placement"),
        (spec(schedules=[WINDOW | {"minReplicas": 1, "end": "6pm"}]), "end: .*five cron fields"),
        (spec(gpu=None, schedules=[WINDOW | {"placement": "GPU"}]), "spec.schedules: .*does not have"),
        (spec(schedules=[WINDOW | {"finishBacklog": True}]), "spec.schedules: .*routing: None"),
        (spec(gpu={"pools": [{"name": "a"}, {"name": "a"}]}), "spec.gpu.pools.*Duplicate"),
        (spec(gpu=REFERENCE | {"pools": [{"name": "a"}]}), "spec.gpu.pools: .*own nodes"),
        (spec(admission={"maxItems": 0}), "spec.admission.maxItems"),
        (spec(routing="Direct", admission={"maxInputTokens": 9}), "maxInputTokens: .*routing: Gateway"),
        (spec(routing="Direct", admission={"patientLimit": "1h"}), "patientLimit: .*routing: Gateway"),
        (spec(gpu=None, admission={"gpuHeader": "Honor"}), "spec.admission.gpuHeader: .*needs spec.gpu"),
        (spec(admission={"overBudget": "Shorten"}), "spec.admission.overBudget: .*needs admission.maxOutput"),
        (spec(admission={"overBudget": "PreferGPU"}), "spec.admission.overBudget: .*or maxItems"),
        (spec(runtime="vllm"), "spec.runtime: .*vLLM"),
        (spec(routing="None"), "spec.signals.queue: .*queueSources"),
        (spec(signals={"queue": "jobs"}), "spec.signals.queue: .*routing: None"),
        (spec(**WORKERS, latency={"timeToFirstToken": "1s"}), "spec.latency: .*time to drain"),
        (spec(routing="Direct", placement={"idleAfter": "5m"}), "spec.placement.idleAfter: .*wake"),
        (spec(signals={"metrics": {"errors": "e"}}), "spec.signals.metrics: .*at least one"),
        (spec(signals={"metrics": {"waiting": 'up{namespace="x"}'}}), "spec.signals.metrics.waiting"),
        (spec(model={"parameters": 8}), "spec.model.parameters: .*such as 135M"),
        (spec(model={"parameters": "8 billion"}), "spec.model.parameters: .*such as 135M"),
        (spec(model={"parameters": "8B", "layers": 32}), "spec.model: .*together"),
        (spec(model={"task": "VectorSearch"}), "spec.model: .*needs vectors"),
        (spec(cpu={"model": {"precision": "INT8"}}), "spec.model: .*override"),
        (spec(traffic={"requestsPerSecond": 2.5, "peakRequestsPerSecond": 1}), "spec.traffic.peak"),
        (spec(**UNEVEN_EMBEDDINGS), "spec.placement.mixing: .*differ in precision"),
        (
            spec(model={"task": "Embedding"}, gpu={"pools": [{"name": "a", "model": {"precision": "FP8"}}]}),
            "spec.placement.mixing: .*differ in precision",
        ),
        (spec(**WORKERS, placement={"mixing": "Never"}), "spec.placement.mixing: .*their own jobs"),
        (spec(gpu=REFERENCE | {"image": "a"}), "spec.gpu.deploymentRef: .*remove image"),
        (spec(gpu={"deploymentRef": {"name": "other/vllm"}}), "spec.gpu.deploymentRef.name"),
        (spec(gpu=REFERENCE, cpu=REFERENCE), "spec.gpu.deploymentRef: .*cannot share"),
        (spec(gpu=REFERENCE, template=None), "spec.template.spec.containers: .*needs a container"),
    ],
)
def test_kubectl_apply_refuses_a_bad_spec_and_names_the_field(handle, bad, message):
    with pytest.raises(CommandError, match=message):
        handle.apply(bad)
    assert faults_of(manifest_of("model", bad))[1], "the commands that need no cluster must refuse it too"


@pytest.mark.parametrize("name", ["1model", "a.b", "m" * 41])
def test_a_name_that_cannot_name_a_service_is_refused(plane, name):
    with pytest.raises(CommandError, match=r"metadata\.name also names a Service"):
        Handle(plane, "default", name).apply(spec())


@pytest.mark.parametrize(
    "good",
    [
        spec(),
        spec(gpu=None, latency={"p95": "1m30s", "timePerOutputToken": "0.5s", "goodputPercent": 99.5}),
        spec(cpu=None, placement={"mode": "GPU", "idleAfter": "Never"}) | {"latency": {"tolerance": "Hours"}},
        spec(cpu={"resources": {"requests": {"cpu": 0.5, "memory": 1000000, "hugepages-2Mi": "2Mi"}}}),
        spec(gpu={"resources": GPU_LIMIT}),
        spec(gpu={"count": 2, "resources": {"limits": {"nvidia.com/gpu": "2"}}}),
        spec(port=9090, template=TWO_PORTS),
        spec(**UNEVEN_EMBEDDINGS, placement={"mixing": "Never"}),
        spec(
            model={"parameters": 8_000_000_000},
            traffic={"requestsPerSecond": 0.5, "peakRequestsPerSecond": 2},
        ),
        spec(gpu=REFERENCE, cpu=None, template=None),
        spec(gpu=REFERENCE, template=None, placement={"mode": "Recommend"}),
        spec(**WORKERS) | {"template": {"spec": {"containers": [{"name": "w", "image": "a"}]}}},
        spec(cpu={"image": "a"}, gpu={"image": "b"})
        | {"template": {"spec": {"containers": [{"name": "s", "ports": SERVER["ports"]}]}}},
    ],
)
def test_the_api_server_and_the_operator_read_a_good_spec_alike(workload, good):
    workload.apply(good)
    assert faults_of(manifest_of("model", good))[1] == []
    assert Workload.parse(workload.get("iw", workload.name)).spec == WorkloadSpec.model_validate(good)


@pytest.mark.parametrize(
    "path",
    sorted(
        path
        for path in (CHECKOUT / "manifests/examples").rglob("*.yaml")
        if ".values" not in path.suffixes and path.stem != "kustomization"
    ),
    ids=lambda path: path.name,
)
def test_the_examples_are_accepted_and_can_be_rendered(workload, path):
    assert "created" in workload.kubectl("apply", "--filename", str(path))
    workload.kubectl("delete", "gpupools", "--all")
    for found in workload.get("iw")["items"]:
        parsed = Workload.parse(found)
        assert policy_spec(parsed).targets.keys() == parsed.tiers.keys()


def test_the_readmes_example_is_accepted(handle):
    example = (CHECKOUT / "README.md").read_text().split("```yaml\n")[1].split("```")[0]
    assert yaml.safe_load(example)["kind"] == "InferenceWorkload"
    assert "created" in handle.kubectl("create", "--dry-run=server", "--filename=-", stdin=example)


def test_every_field_is_explained(plane):
    def undescribed(schema, path):
        for name, field in schema.get("items", schema).get("properties", {}).items():
            if not field.get("description"):
                yield f"{path}.{name}"
            yield from undescribed(field, f"{path}.{name}")

    for definition in custom_resource_definitions():
        assert list(undescribed(definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "")) == []
    assert "before a move to GPU" in plane.kubectl("explain", "iw.spec.placement.promoteAfter")
