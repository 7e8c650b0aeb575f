"""Runs the commands in this process."""

import json
import shlex

from click.testing import CliRunner

from infershift.cli.main import main

MANIFEST = """\
apiVersion: infershift.dev/v1alpha1
kind: InferenceWorkload
metadata: {name: tagger}
spec:
  latency: {p95: 10s}
  traffic: {requestsPerSecond: 2, inputTokens: 200, outputTokens: 20}
  model: {parameters: 0.5B}
  template:
    spec:
      containers:
        - name: server
          image: example.com/tagger:1
          ports: [{containerPort: 8080}]
  cpu:
    resources: {requests: {cpu: 2, memory: 4Gi}}
  gpu: {}
"""


def invoke(line, stdin=None):
    # Without the group, whose logging set-up would outlive the test.
    name, *arguments = shlex.split(line)
    return CliRunner().invoke(main.commands[name], arguments, input=stdin, catch_exceptions=False)


def output(line, stdin=None):
    result = invoke(line, stdin)
    assert result.exit_code == 0, result.output
    return result.stdout


def error(line, stdin=None):
    result = invoke(line, stdin)
    assert result.exit_code and not result.stdout
    return result.stderr


def plan(flags, stdin=None):
    return json.loads(output(f"plan {flags} -o json", stdin))


def config(model_type, hidden, feed_forward, layers, heads, kv_heads, vocabulary, **others):
    """A config.json with a model's published shape."""
    shape = {
        "model_type": model_type,
        "hidden_size": hidden,
        "intermediate_size": feed_forward,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "vocab_size": vocabulary,
        "hidden_act": "silu",
        "torch_dtype": "bfloat16",
    }
    return {key: value for key, value in (shape | others).items() if value is not None}


LLAMA_7B = config("llama", 4096, 11008, 32, 32, 32, 32000)
LLAMA_8B = config("llama", 4096, 14336, 32, 32, 8, 128256)
LLAMA_13B = config("llama", 5120, 13824, 40, 40, 40, 32000)
LLAMA_70B = config("llama", 8192, 28672, 80, 64, 8, 128256)
QWEN_7B = config("qwen2", 3584, 18944, 28, 28, 4, 152064)
MIXTRAL = config("mixtral", 4096, 14336, 32, 32, 8, 32000, num_local_experts=8, num_experts_per_tok=2)
