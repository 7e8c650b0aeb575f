"""Compares the sizing formulas with published measurements. docs/sizing.md says which, and the result."""

import csv
import json
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from infershift.api.model import ModelSpec
from infershift.cli.model_config import model_fields
from infershift.sizing.catalogue import find_gpu
from infershift.sizing.fit import fit_on_gpus
from infershift.sizing.hardware import Hardware, cpu_hardware, gpu_hardware
from infershift.sizing.model import Demand, ModelFacts, Precision, Shape
from infershift.sizing.speed import timing

# What is compared, the estimate, and the measurement.
Comparison = tuple[str, float, float]

_TARGETS = {"weights": 0.03, "KV-cache tokens": 0.05}
_BENCHMARKED = {
    "Llama-3.1-8B": ModelFacts(parameters=8_030_000_000, shape=Shape(32, 8, 128, 128_256)),
    "Qwen2.5-0.5B": ModelFacts(parameters=494_000_000, shape=Shape(24, 2, 64, 151_936)),
}
_BENCHMARK = Demand(input_tokens=256, output_tokens=128)


def compare_memory(folder: Path) -> Iterator[Comparison]:
    with (folder / "vllm-startups.csv").open() as file:
        rows = list(csv.DictReader(file))
    gpu = find_gpu("H100")
    assert gpu is not None
    for row in rows:
        name = row["model"].lower()
        (config,) = (
            path
            for path in folder.glob("*.json")
            if "-".join(path.stem.split("-")[:2]) in name and _same_size(path, name)
        )
        model = ModelSpec.model_validate(
            model_fields(json.loads(config.read_text()), _precision(row))[0]
        ).facts()
        assert model is not None
        model = replace(model, kv_precision="FP8" if row["kv_cache_dtype"] == "fp8" else None)
        fit = fit_on_gpus(model, int(row["tp"]), gpu.memory_gib, float(row["gpu_memory_utilization"]))
        yield "weights", fit.footprint.weights, float(row["weights_memory_gib"])
        yield "KV-cache tokens", fit.kv_cache_tokens or 0, float(row["kv_cache_tokens"])


def compare_speed(folder: Path) -> Iterator[Comparison]:
    for line in (folder / "README.md").read_text().splitlines():
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if model := _BENCHMARKED.get(cells[0]):
            tier, hardware = _hardware(instance=cells[1], device=cells[2])
            first_ms, each_ms, batch, loaded_ms, tokens_a_second = map(float, cells[4:9])
            alone, loaded = (timing(model, _BENCHMARK, hardware, size) for size in (1, batch))
            yield f"{tier} first token", 1000 * alone.first_token, first_ms
            yield f"{tier} per token", 1000 * alone.per_token, each_ms
            yield f"{tier} per token, loaded", 1000 * loaded.per_token, loaded_ms
            yield f"{tier} tokens/s, loaded", batch * _BENCHMARK.tokens_out / loaded.total, tokens_a_second


def _same_size(config: Path, model: str) -> bool:
    return all(word in model.split("-") for word in config.stem.split("-") if word.endswith("b"))


def _precision(row: dict[str, str]) -> Precision:
    if row["quantization"]:
        return "INT4" if "w4" in row["model"] else "INT8"
    return "FP32" if row["dtype"] == "torch.float32" else "FP16"


def _hardware(instance: str, device: str) -> tuple[str, Hardware]:
    if gpu := find_gpu(device):
        return "GPU", gpu_hardware(gpu, 1)
    # AWS counts four vCPUs to an xlarge, and Google ends a name with their number.
    aws = instance.endswith("xlarge")
    cores = (
        4 * int(instance.partition(".")[2].removesuffix("xlarge"))
        if aws
        else int(instance.rpartition("-")[2])
    )
    return "CPU", cpu_hardware(cores)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """FOLDER holds vllm-startups.csv, the models' configs, and a README.md with the table of speeds."""
    errors = defaultdict(list)
    for what, estimate, measured in (*compare_memory(folder), *compare_speed(folder)):
        errors[what].append(estimate / measured - 1)
    for what, found in errors.items():
        median = statistics.median(map(abs, found))
        click.echo(
            f"{what:24} {len(found):3} rows  median {median:6.1%}  {min(found):+7.1%} to {max(found):+.1%}"
        )
    if missed := [what for what, most in _TARGETS.items() if max(map(abs, errors[what])) > most]:
        raise click.ClickException(f"past the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
