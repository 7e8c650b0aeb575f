"""`infershift render`."""

import json

import click

from infershift import __version__


@click.command()
@click.option("-f", "--filename", metavar="FILE", required=True, help="A manifest, or - for standard input.")
@click.option("--image", default=f"infershift:{__version__}", help="For gateways and drain sidecars.")
@click.option("-o", "--output", type=click.Choice(["yaml", "json"]), default="yaml")
def render(filename: str, image: str, output: str) -> None:
    """Print the objects that a manifest would create, with no cluster."""
    import yaml

    from infershift.cli.dry_run import first_objects
    from infershift.cli.workloads import describe_in, explaining, in_pools, load_workload, read_manifests
    from infershift.manifests.install import Install

    documents, pools = read_manifests(filename)
    objects = []
    for document in documents:
        with explaining(document):
            workload = in_pools(load_workload(document.body, describe_in(document)), pools)
            created = first_objects(workload, Install(image))
        if not created:
            click.echo(f"{workload.name} creates no objects.", err=True)
        objects += created
    if output == "json":
        click.echo(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent=2))
    else:
        click.echo(yaml.dump_all(objects, Dumper=yaml.CSafeDumper, sort_keys=False), nl=False)
