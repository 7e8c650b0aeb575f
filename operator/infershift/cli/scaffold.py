"""Writes the commented manifest that `init` prints."""

import math
import re
import textwrap

import click
import yaml

from infershift.cli.drafts import Spec, complete, described_model, load_draft, manifest_of, size_tiers
from infershift.cli.planning import refuse_misfit
from infershift.cli.starters import STARTERS, Starter
from infershift.runtimes.table import RUNTIMES
from infershift.sizing.catalogue import GPU, PRICES_DATED
from infershift.sizing.fit import USUAL_UTILIZATION
from infershift.sizing.memory import footprint
from infershift.sizing.model import USUAL_CONTEXT_TOKENS

_GENERIC_PORT = 8080
_COMMENTS = {
    "latency": "The promise: a tolerance (Interactive, Seconds, Minutes, Hours), or limits such as p95: 2s.",
    "traffic": "What you expect. It sets the first placement and size; measurements then replace it.",
    "model": "For the memory check and the first placement. It does not configure the server, so keep its "
    "precision and context in step with what the server loads.",
    "runtime": "Brings the server's metric names, probes and drain.",
    "template": "Common to both tiers. The first container is the server. "
    "A gated model needs HF_TOKEN in its env.",
    "cpu": "The CPU tier. Keep concurrency equal to the requests that the server runs at once.",
    "gpu": "The GPU tier. Each replica asks for `count` GPUs.",
}


def scaffold(stated: Spec, runtime: str, name: str | None, gpu: GPU | None, registry: str | None) -> str:
    starter, spec = STARTERS[runtime], complete(stated)
    model = spec["model"]
    if starter.tasks and model.setdefault("task", starter.tasks[0]) not in starter.tasks:
        raise click.UsageError(f"{runtime} is set up for {' or '.join(starter.tasks)}, not {model['task']}")
    spec, comments = _with_tiers(spec, starter, gpu)
    name = name or _name_from(model["name"])
    port = RUNTIMES[runtime].port or _GENERIC_PORT
    prefix = f"{registry.rstrip('/')}/" if registry else "REGISTRY/" if starter.registry else ""
    if starter.registry and not registry:
        comments["runtime"] += (
            f" Replace REGISTRY below with the host of {starter.registry}, or of your mirror."
        )
    comments["template"] += f" {starter.advice}"

    facts = described_model(load_draft(spec))
    context = model.get("contextTokens", USUAL_CONTEXT_TOKENS)
    for key, image in (("cpu", starter.cpu_image), ("gpu", starter.gpu_image)):
        if tier := spec.get(key):
            all_contexts = context * tier["concurrency"]
            cache_gib = max(1, math.ceil(footprint(facts).per_token * all_contexts)) if facts else 1
            fields = {"name": name, "model": model["name"], "port": port, "context": context}
            fields |= {"concurrency": tier["concurrency"], "all_contexts": all_contexts}
            fields |= {"gpus": tier.get("count"), "cache_gib": cache_gib}
            spec[key] = {
                "image": f"{prefix}{image}".format(**fields),
                **_launch(starter, key, fields),
                **tier,
            }
    spec |= {
        "runtime": runtime,
        "template": {"spec": {"containers": [_server(starter, model["name"], port)]}},
    }
    load_draft(spec, name)
    return _as_yaml(name, spec, comments)


def _with_tiers(spec: Spec, starter: Starter, gpu: GPU | None) -> tuple[Spec, dict[str, str]]:
    comments = dict(_COMMENTS)
    if sized := size_tiers(spec, gpu, USUAL_UTILIZATION, starter.gpu_concurrency):
        spec, on_cpu, on_gpu = sized
        facts = described_model(load_draft(spec))
        assert facts is not None
        refuse_misfit(facts, on_gpu, USUAL_UTILIZATION)
        comments["cpu"] += " Its resources are an estimate."
        comments["gpu"] += (
            f" Sized, by an estimate, for {on_gpu.forecast.offer.hardware.name}"
            f" at its list price of {PRICES_DATED}."
        )
        if on_cpu.forecast.miss and not on_gpu.forecast.miss:
            del spec["cpu"], comments["cpu"]
            comments["gpu"] += " There is no CPU tier, since it would miss the limits."
    else:
        comments["model"] += " Add parameters, such as 135M, to have them worked out."
        spec["cpu"] = {"concurrency": 4, "resources": {"requests": {"cpu": 2, "memory": "8Gi"}}}
        spec["gpu"] = {"count": 1, "concurrency": starter.gpu_concurrency} | spec.get("gpu", {})
    if starter.cpu_image is None and spec.pop("cpu", None):
        del comments["cpu"]
        comments["gpu"] += " There is no CPU tier, since this server has no published image for it."
    return spec, comments


def _launch(starter: Starter, tier: str, fields: Spec) -> Spec:
    words = f"{starter.args} {starter.gpu_args if tier == 'gpu' else ''}".split()
    env = starter.env | (starter.cpu_env if tier == "cpu" else {})
    launch = {
        "args": [word.format(**fields) for word in words],
        "env": [{"name": name, "value": value.format(**fields)} for name, value in env.items()],
    }
    return {key: value for key, value in launch.items() if value}


def _server(starter: Starter, model: str, port: int) -> Spec:
    server: Spec = {"name": "server", "ports": [{"containerPort": port}]}
    if starter.command:
        server["command"] = starter.command.split()
    if starter.after_start:
        server["lifecycle"] = {"postStart": {"exec": {"command": ["sh", "-c", starter.after_start, model]}}}
    return server


def _name_from(model: str) -> str:
    words = re.findall("[a-z0-9]+", model.rstrip("/").rpartition("/")[2].lower())
    name = "-".join(words)
    return (name if name[:1].isalpha() else f"model-{name}")[:40].rstrip("-")


def _as_yaml(name: str, spec: Spec, comments: dict[str, str]) -> str:
    head = manifest_of(name, spec)
    del head["spec"]
    lines = [
        "# `infershift plan -f FILE` estimates its cost, and `infershift render -f FILE` shows its objects.",
        yaml.safe_dump(head, sort_keys=False) + "spec:",
    ]
    for key, comment in comments.items():
        lines += textwrap.wrap(comment, 110, initial_indent="  # ", subsequent_indent="  # ")
        if key in spec:
            flow = None if key in ("cpu", "gpu", "template") else False
            section = yaml.safe_dump({key: spec[key]}, sort_keys=False, default_flow_style=flow, width=108)
            lines.append(textwrap.indent(section.rstrip(), "  "))
        elif key == "traffic":
            lines.append("  # traffic: {requestsPerSecond: 1, inputTokens: 256, outputTokens: 128}")
    return "\n".join(lines)
