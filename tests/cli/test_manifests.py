"""`-f`, as `plan` and `render` read it."""

import json
import textwrap

import pytest
import yaml

from e2e.harness.cache import CHECKOUT
from tests.cli.support import MANIFEST, error, output, plan

CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n"
SPELLINGS = {
    "CRLF and a byte-order mark": b"\xef\xbb\xbf" + MANIFEST.replace("\n", "\r\n").encode(),
    "UTF-16": MANIFEST.encode("utf-16"),
    "among other kinds": f"---\n{CONFIG_MAP}---\n{MANIFEST}---\n# nothing\n",
    "a list": "kind: List\nitems:\n-\n" + textwrap.indent(MANIFEST, "  "),
    "JSON": json.dumps(yaml.safe_load(MANIFEST), indent="\t"),
    "anchors": MANIFEST.replace("tagger}", "tagger, labels: &two {cpu: 2}}").replace("cpu: 2,", "<<: *two,"),
    "other numbers": MANIFEST.replace("0.5B", "500m").replace("10s", "9s1000ms").replace("200,", "200.0,"),
    "an exponent": MANIFEST.replace("0.5B", "5e8"),
    "from a cluster": MANIFEST + "status: {placement: GPU}\n",
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_a_file_reads_like_the_clean_one(text):
    assert plan("-f -", text) == plan("-f -", MANIFEST)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("latency", "latncy", ":5: spec.latncy: unknown field; did you mean latency?"),
        ("10s", "10", ":5: spec.latency.p95: must be a duration"),
        ("10s", "soon", ":5: spec.latency.p95: must be a duration"),
        ("0.5B", "8", ":7: spec.model.parameters: must be a count of at least 1000"),
        ("0.5B", "7.6", ":7: spec.model.parameters: must be a count of at least 1000"),
        ("0.5B", "0.5B, layers: 24", ":7: spec.model: give layers, kvHeads and headSize together"),
        ("Second: 2", "Second: -2", ":6: spec.traffic.requestsPerSecond: must be at least 0"),
        ("4Gi", "4GB", ":15: spec.cpu.resources.requests.memory: must match"),
        ("gpu: {}", "gpu: {count: 99}", ":16: spec.gpu.count: Input should be less than or equal to 16"),
        ("name: tagger", "name: 9lives", "metadata.name also names a Service"),
        ("{name: tagger}", "{}", ":3: metadata.name: is required"),
        ("v1alpha1", "v1", ":1: apiVersion: must be infershift.dev/v1alpha1"),
        ("  gpu: {}", "\tgpu: {}", ":16: not valid YAML"),
        ("kind: InferenceWorkload", "kind: Deployment", "holds no InferenceWorkload, only Deployment"),
        ("0.5B", "8B", ":14: spec.cpu: The model needs an estimated 18.6 GiB"),
        ("image:", "volumeMounts: 3\n          image:", "check the types of the template's fields"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    assert message in error("render -f -", MANIFEST.replace(old, new) + "  runtime: vLLM\n")


def test_what_would_take_too_long_is_refused(tmp_path):
    doubling = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    assert "limit of 1,000,000 values" in error("plan -f -", doubling)
    assert "limit of 64 levels" in error("plan -f -", "[" * 100 + "]" * 100)
    assert "limit of 16 MiB" in error("plan -f -", b"#" * (16 * 2**20 + 1))
    assert "No such file" in error(f"plan -f {tmp_path}/absent.yaml")


@pytest.mark.parametrize(
    "path", sorted((CHECKOUT / "manifests/examples").glob("*.yaml")), ids=lambda path: path.name
)
def test_every_example_can_be_planned_and_rendered(path):
    if "kind: InferenceWorkload" in path.read_text():
        assert "Placement" in output(f"plan -f {path}")
        assert json.loads(output(f"render -f {path} -o json"))["kind"] == "List"
    else:
        assert path.name in error(f"plan -f {path}")
