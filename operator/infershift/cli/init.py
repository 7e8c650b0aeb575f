"""`infershift init`."""

from typing import Any

import click

from infershift.cli.spec_options import spec_options
from infershift.cli.starters import STARTERS
from infershift.sizing.catalogue import GPU


@click.command()
@click.argument("name", required=False)
@click.option("--runtime", type=click.Choice(list(STARTERS), case_sensitive=False), default="vLLM")
@click.option("--registry", metavar="HOST", help="Where to pull the server's images from.")
@spec_options
def init(name: str | None, runtime: str, registry: str | None, gpu: GPU | None, **flags: Any) -> None:
    """Print a commented manifest for a model and a runtime.

    NAME is the workload's. Unset, it comes from the model's.

    \b
    infershift init --model Qwen/Qwen2.5-0.5B-Instruct --runtime vLLM > workload.yaml
    """
    from infershift.cli.drafts import spec_from_flags
    from infershift.cli.scaffold import scaffold
    from infershift.cli.workloads import explaining

    if not flags["model"]:
        raise click.UsageError("give --model, such as Qwen/Qwen2.5-0.5B-Instruct")
    with explaining(None):
        click.echo(scaffold(spec_from_flags(flags), runtime, name, gpu, registry))
