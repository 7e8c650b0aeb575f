import json

import yaml

from e2e.harness import images
from e2e.harness.cache import CHECKOUT

# Run in the front stage's pod, which is a caller like any other.
ASK = """
import json, sys, urllib.error, urllib.request
stage, question = sys.argv[1:]
body = json.dumps({"messages": [{"role": "user", "content": question}]}).encode()
headers = {"X-Infershift-Route": f"via-{stage}", "X-Request-Id": f"{stage}-{len(question)}"}
request = urllib.request.Request(f"http://{stage}:8080/v1/chat/completions", body, headers)
try:
    answer = urllib.request.urlopen(request)
except urllib.error.HTTPError as refusal:
    answer = refusal
print(answer.read().decode())
"""
QUESTION = "When are refunds paid?"


def test_the_pipeline_examples_answer_and_their_records_tie_together(cluster, workload, standin_image):
    """Both examples on real llama-servers, with one gateway each to spare the machine."""
    rendered = cluster.kubectl("kustomize", str(CHECKOUT / "manifests/examples/pipelines"))
    rendered = rendered.replace("llama-smollm2", images.llama(cluster))
    objects = list(yaml.safe_load_all(rendered.replace("python:3.13-slim", standin_image)))
    stages = [obj for obj in objects if obj["kind"] == "InferenceWorkload"]
    for stage in stages:
        stage["spec"]["gateway"] = {"replicas": 1}
    workload.create(*objects)
    workload.kubectl("wait", "--for=condition=Ready", "iw", "--all", "--timeout=180s")

    def ask(stage, question):
        command = ("python", "-c", ASK, stage, question)
        return json.loads(workload.kubectl("exec", "deployment/front-cpu", "-c", "server", "--", *command))

    def records(stage):
        lines = map(json.loads, workload.kubectl("logs", f"deployment/{stage}-gateway").splitlines())
        return [line for line in lines if line["message"] == "request" and line["status"] == 200]

    answers = {stage: ask(stage, QUESTION) for stage in ("front", "agent")}
    print(answers)
    assert all(answer["choices"][0]["message"]["content"].strip() for answer in answers.values())
    assert ask("front", "长" * 400)["error"]["code"] == "context_length_exceeded"

    workload.wait("the last record", lambda: records("agent"))
    for first, models, tier in (
        ("front", ("small", "medium"), "cpu"),
        ("agent", ("reasoner",), "gpu-default"),
    ):
        (outer,), inner = records(first), [record for model in models for record in records(model)]
        print(outer, *inner, sep="\n")
        assert [(record["route"], record["id"], record["tier"]) for record in inner] == [
            (f"via-{first}", outer["id"], tier)
        ] * 2
        assert all(0 < record["tokens_out"] <= 96 for record in inner)
        assert sum(record["total_ms"] for record in inner) <= outer["tools_ms"] <= outer["total_ms"]
        assert "refunds" not in workload.kubectl("logs", f"deployment/{first}-gateway")
