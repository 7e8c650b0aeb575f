"""`infershift plan`."""

import json
from typing import TYPE_CHECKING, Any, get_args

import click

from infershift.cli.spec_options import Number, spec_options
from infershift.sizing.catalogue import GPU
from infershift.sizing.cost import Tariff
from infershift.sizing.fit import USUAL_UTILIZATION
from infershift.sizing.jobs import Job

if TYPE_CHECKING:
    from infershift.api.workload import Workload
    from infershift.cli.documents import Document
    from infershift.cli.drafts import Spec

_PRICE = Number(0, 1000)


@click.command()
@click.option(
    "-f", "--filename", metavar="FILE", help="A manifest, or - for standard input. Flags override it."
)
@spec_options
@click.option(
    "--gpu-memory-utilization",
    "utilization",
    type=Number(0, 1, min_open=True),
    default=USUAL_UTILIZATION,
    help="The share of a GPU's memory that the server takes.",
)
@click.option(
    "--job", type=click.Choice(get_args(Job), case_sensitive=False), help="Size this in place of serving."
)
@click.option("--storage-price", type=_PRICE, default=0.08, help="Dollars for a GB of weights, for a month.")
@click.option("--network-price", type=_PRICE, default=0.09, help="Dollars for a GB of answers.")
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
def plan(
    filename: str | None,
    gpu: GPU | None,
    utilization: float,
    job: Job | None,
    storage_price: float,
    network_price: float,
    output: str,
    **flags: Any,
) -> None:
    """Estimate placement, memory and cost, with no cluster.

    \b
    infershift plan -f workload.yaml
    infershift plan --parameters 8B --tolerance Interactive --requests-per-second 5
    infershift plan --model-config config.json --gpu H100 -o json
    """
    from infershift.cli.drafts import described_model, spec_from_flags
    from infershift.cli.plan_text import plan_text
    from infershift.cli.planning import plan_job, plan_workload
    from infershift.cli.workloads import explaining, in_pools, read_manifests
    from infershift.sizing.model import ModelFacts

    stated, tariff, reports = spec_from_flags(flags), Tariff(storage_price, network_price), []
    if filename is None and not stated:
        raise click.UsageError("give a manifest (-f), or describe the model: --model-config or --parameters")
    documents, pools = ([], {}) if filename is None else read_manifests(filename)
    sources: list[Document | None] = [*documents] or [None]
    for document in sources:
        with explaining(document):
            workload = _from_file(document, stated) if document else _from_flags(stated, gpu, utilization)
            if job:
                reports.append(plan_job(job, described_model(workload) or ModelFacts(), gpu))
            else:
                # A GPU that is named takes the place of the file's pools.
                workload = in_pools(workload, pools) if document and not gpu else workload
                reports.append(plan_workload(workload, gpu, utilization, tariff))
    if output == "json":
        click.echo(json.dumps(reports[0] if len(reports) == 1 else {"items": reports}, indent=2))
    else:
        click.echo("\n\n".join(map(plan_text, reports)))


def _from_file(document: "Document", stated: "Spec") -> "Workload":
    from infershift.cli.drafts import describe_flag
    from infershift.cli.workloads import describe_in, load_workload
    from infershift.manifests.patch import merge

    workload = load_workload(document.body, describe_in(document))
    return load_workload(merge(document.body, {"spec": stated}), describe_flag) if stated else workload


def _from_flags(stated: "Spec", gpu: GPU | None, utilization: float) -> "Workload":
    from infershift.cli.drafts import complete, load_draft, size_tiers

    spec = complete(stated)
    if gpu and not stated.keys() & {"latency", "traffic"}:
        # With nothing to choose a tier by, the question is how the model does on this GPU.
        spec["placement"] = {"mode": "GPU"}
    sized = size_tiers(spec, gpu, utilization)
    return load_draft(sized[0] if sized else spec)
