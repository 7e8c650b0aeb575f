"""Builds a spec from flags and a model's config, and sizes its tiers."""

import json
import re
from typing import Any

import click

from infershift import names
from infershift.api.tiers import CPUTier, GPUTier
from infershift.api.workload import Workload
from infershift.cli.files import label_of, read_file
from infershift.cli.model_config import ModelConfigError, model_fields
from infershift.cli.schema_check import Fault
from infershift.cli.spec_options import SPEC_FLAGS
from infershift.cli.workloads import load_workload
from infershift.controller.expectations import demand_of
from infershift.manifests.patch import merge
from infershift.sizing.catalogue import GPU, GPUS
from infershift.sizing.cpu_choice import CPUOption, cpu_option
from infershift.sizing.gpu_choice import GPUOption, GPUTerms, gpu_options
from infershift.sizing.model import USUAL_CONTEXT_TOKENS, ModelFacts

Spec = dict[str, Any]

_MOST_REPLICAS = 1000
# Not the 7B of 8x7B, nor the 3B of 30B-A3B, nor the 17B of 17B-16E: those count only some experts.
_SIZE_IN_A_NAME = re.compile(r"(?<![a-z0-9.])(\d+(?:\.\d+)?[bm])(?![a-z0-9]|-\d+e\b)", re.IGNORECASE)


def spec_from_flags(flags: dict[str, Any]) -> Spec:
    """Only the fields that were given."""
    spec: Spec = {}
    for each in SPEC_FLAGS:
        if flags[each.parameter] is not None:
            section, field = each.field.split(".")
            spec.setdefault(section, {})[field] = flags[each.parameter]
    if flags["model_config"] is not None:
        stated = spec.get("model", {})
        spec["model"] = _read_model_config(flags["model_config"], stated) | stated
    return spec


def complete(spec: Spec) -> Spec:
    """Adds what a manifest would have had to say."""
    model = dict(spec.get("model", {}))
    if "parameters" not in model and (size := _SIZE_IN_A_NAME.search(model.get("name", ""))):
        model["parameters"] = size[1].upper()
    if "vectors" in model and not model.keys() & {"parameters", "task", "name"}:
        model["task"] = "VectorSearch"
    return {"latency": {"tolerance": "Seconds"}} | spec | ({"model": model} if model else {})


def manifest_of(name: str, spec: Spec) -> dict[str, Any]:
    return {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": {"name": name}, "spec": spec}


def load_draft(spec: Spec, name: str = "model") -> Workload:
    """With both tiers and a server that is never run, where the spec has none."""
    server = {"name": "server", "image": "none", "ports": [{"containerPort": 80}]}
    skeleton = {"template": {"spec": {"containers": [server]}}, "cpu": {}, "gpu": {}}
    return load_workload(manifest_of(name, spec if "template" in spec else skeleton | spec), describe_flag)


def describe_flag(fault: Fault) -> str:
    flag = next((each.flag for each in SPEC_FLAGS if f"spec.{each.field}" == fault.field), fault.field)
    return f"{flag}: {fault.message}" if flag else fault.message


def described_model(workload: Workload) -> ModelFacts | None:
    return workload.spec.model.facts() if workload.spec.model else None


def size_tiers(
    spec: Spec, gpu: GPU | None, utilization: float, gpu_concurrency: int = GPUTier.usual_concurrency
) -> tuple[Spec, CPUOption, GPUOption] | None:
    """Adds both tiers. None if the model is not described."""
    workload = load_draft(spec)
    model, demand = described_model(workload), demand_of(workload)
    if model is None:
        return None
    on_cpu, on_gpu = (
        (model.batch_size,) * 2 if model.is_diffusion else (CPUTier.usual_concurrency, gpu_concurrency)
    )
    count = spec.get("gpu", {}).get("count")
    terms = GPUTerms(on_gpu, GPUTier.usual_max_replicas, count=count, utilization=utilization)
    best = gpu_options(model, demand, terms, [gpu] if gpu else GPUS)[0]
    price = best.forecast.offer.price_per_hour
    cpu = cpu_option(model, demand, on_cpu, CPUTier.usual_max_replicas, price)
    tiers: Spec = {
        "cpu": {
            "concurrency": on_cpu,
            "resources": {"requests": {"cpu": cpu.cores, "memory": f"{cpu.memory_gib}Gi"}},
        },
        "gpu": {"count": best.count, "concurrency": on_gpu}
        | ({"costPerHour": round(price, 4)} if price else {}),
    }
    if (needed := best.forecast.replicas_for(demand.peak)) > GPUTier.usual_max_replicas:
        tiers["gpu"]["maxReplicas"] = min(needed, _MOST_REPLICAS)
    return merge(spec, tiers), cpu, best


def _read_model_config(path: str, stated: Spec) -> Spec:
    try:
        written = json.loads(read_file(path))
        if not isinstance(written, dict):
            raise ModelConfigError("not a config.json, which holds one JSON object")
        fields, longest = model_fields(written, stated.get("precision"))
    except (ValueError, RecursionError) as error:
        raise click.ClickException(f"{label_of(path)}: not valid JSON: {error}") from None
    except ModelConfigError as error:
        raise click.ClickException(f"{label_of(path)}: {error}") from None
    return fields | {"contextTokens": min(longest or USUAL_CONTEXT_TOKENS, USUAL_CONTEXT_TOKENS)}
