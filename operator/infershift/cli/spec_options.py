"""The flags that stand for fields of the spec, which `plan` and `init` share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

import click

from infershift.sizing.catalogue import GPU, GPUS, find_gpu
from infershift.sizing.model import Precision, Task

_Command = TypeVar("_Command", bound=Callable[..., Any])


@dataclass(frozen=True)
class SpecFlag:
    flag: str
    field: str
    kind: click.ParamType[Any] | type
    help: str

    @property
    def parameter(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")


class Number(click.FloatRange):
    """Refuses `nan`, which is inside every range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = float(super().convert(value, param, ctx))
        return self.fail(f"{value} is not a number.", param, ctx) if math.isnan(number) else number


def _one_of(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


_PRECISION = _one_of(*get_args(Precision))
SPEC_FLAGS = (
    SpecFlag(
        "--model",
        "model.name",
        str,
        "Such as Qwen/Qwen2.5-7B-Instruct. A size in it is used if none is given.",
    ),
    SpecFlag(
        "--task", "model.task", _one_of(*get_args(Task)), "Unset, TextGeneration, or what the config says."
    ),
    SpecFlag("--parameters", "model.parameters", str, "Such as 135M or 7.6B."),
    SpecFlag(
        "--precision", "model.precision", _PRECISION, "Of the weights. Unset, FP16, or what the config says."
    ),
    SpecFlag("--kv-cache-precision", "model.kvCachePrecision", _PRECISION, "Unset, 16 bits."),
    SpecFlag("--context-tokens", "model.contextTokens", int, "The longest request. Unset, 4096."),
    SpecFlag("--width", "model.width", int, "Of an image or a video. Unset, 512."),
    SpecFlag("--height", "model.height", int, "Unset, 512."),
    SpecFlag("--frames", "model.frames", int, "In a video. Unset, 72."),
    SpecFlag("--steps", "model.steps", int, "Denoising steps. Unset, 30."),
    SpecFlag("--batch-size", "model.batchSize", int, "Images or videos made at once. Unset, 1."),
    SpecFlag("--vectors", "model.vectors", str, "In an index, such as 10M."),
    SpecFlag("--dimensions", "model.dimensions", int, "Of each vector."),
    SpecFlag(
        "--tolerance",
        "latency.tolerance",
        _one_of("Interactive", "Seconds", "Minutes", "Hours"),
        "With no limit given, Seconds.",
    ),
    SpecFlag("--p95", "latency.p95", str, "Limit on a whole answer, such as 500ms or 10s."),
    SpecFlag("--time-to-first-token", "latency.timeToFirstToken", str, "Limit, such as 1s."),
    SpecFlag("--time-per-output-token", "latency.timePerOutputToken", str, "Limit, such as 200ms."),
    SpecFlag("--requests-per-second", "traffic.requestsPerSecond", float, "The usual rate."),
    SpecFlag("--peak-requests-per-second", "traffic.peakRequestsPerSecond", float, "The highest rate."),
    SpecFlag("--input-tokens", "traffic.inputTokens", int, "In a usual request. Unset, 256 are assumed."),
    SpecFlag("--output-tokens", "traffic.outputTokens", int, "In a usual answer. Unset, 128 are assumed."),
    SpecFlag(
        "--upstream-time", "traffic.upstreamTime", str, "A request's wait on outside calls, such as 5s."
    ),
    SpecFlag("--gpus", "gpu.count", int, "GPUs for each replica. Unset, the fewest that fit."),
)


def spec_options(command: _Command) -> _Command:
    options = [
        click.option("--model-config", metavar="FILE", help="The model's Hugging Face config.json."),
        *(click.option(each.flag, each.parameter, type=each.kind, help=each.help) for each in SPEC_FLAGS),
        click.option(
            "--gpu", metavar="TYPE", callback=_known_gpu, help="Such as L4 or H100. Unset, it is chosen."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _known_gpu(_context: click.Context, _parameter: click.Parameter, name: str | None) -> GPU | None:
    gpu = None if name is None else find_gpu(name)
    if name is not None and gpu is None:
        raise click.BadParameter(f"{name!r} is not one of {', '.join(gpu.name for gpu in GPUS)}")
    return gpu
