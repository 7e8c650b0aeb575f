"""The commands. Each imports what it runs, so that `--help` is quick and a gateway stays small."""

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

import click

from infershift import __version__
from infershift.cli.init import init
from infershift.cli.plan import plan
from infershift.cli.render import render

if TYPE_CHECKING:
    from pydantic import BaseModel

_Settings = TypeVar("_Settings", bound="BaseModel")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="infershift")
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"]),
    default="info",
    envvar="INFERSHIFT_LOG_LEVEL",
)
def main(log_level: str) -> None:
    """Run each model on the cheapest hardware that keeps its latency promise."""
    from infershift.logs import configure_logging

    configure_logging(log_level)


for command in (init, plan, render):
    main.add_command(command)


@main.command()
@click.option("--image", required=True, help="The infershift image, for gateways and drain sidecars.")
@click.option(
    "--image-pull-policy", type=click.Choice(["Always", "IfNotPresent", "Never"]), default="IfNotPresent"
)
@click.option(
    "--image-pull-secret", multiple=True, help="A Secret, in each workload's namespace, for that image."
)
@click.option("-n", "--namespace", multiple=True, help="A namespace to manage. Unset, all of them.")
@click.option("--gateway-role", default="infershift-gateway", help="The ClusterRole to bind gateways to.")
@click.option(
    "--network-policy", metavar="JSON", help="Create NetworkPolicies with these peers, as the chart does."
)
@click.option(
    "--prometheus", metavar="JSON", help="Prometheus and the queue sources, as the chart gives them."
)
@click.option("--require-gpu-pool", is_flag=True, help="Give no GPU to a workload without a GPUPool.")
@click.option("--host", help="The address for /healthz, /readyz and /metrics. Unset, all of them.")
@click.option("--port", default=8080)
def operator(
    image: str,
    image_pull_policy: str,
    image_pull_secret: tuple[str, ...],
    namespace: tuple[str, ...],
    gateway_role: str,
    network_policy: str | None,
    prometheus: str | None,
    require_gpu_pool: bool,
    host: str | None,
    port: int,
) -> None:
    """Run the operator."""
    from infershift.controller.operator import run_operator
    from infershift.manifests.install import Install, NetworkPeers
    from infershift.sources.settings import PrometheusSettings

    peers = _from_json(NetworkPeers, network_policy, "--network-policy")
    settings = _from_json(PrometheusSettings, prometheus, "--prometheus")
    install = Install(image, image_pull_policy, image_pull_secret, gateway_role, peers, require_gpu_pool)
    _run(run_operator(install, settings, namespace, host, port))


@main.command()
@click.option("--workload", required=True, help="The InferenceWorkload to serve.")
@click.option("-n", "--namespace", required=True, envvar="POD_NAMESPACE")
@click.option("--pod-name", required=True, envvar="POD_NAME", help="This gateway's own pod.")
@click.option("--host", help="The address to listen on. Unset, all of them.")
def gateway(workload: str, namespace: str, pod_name: str, host: str | None) -> None:
    """Run one workload's gateway. The operator starts these."""
    from infershift.gateway.server import run_gateway

    _run(run_gateway(namespace, workload, pod_name, host))


def _from_json(model: type[_Settings], text: str | None, option: str) -> _Settings | None:
    from pydantic import ValidationError

    try:
        return model.model_validate_json(text) if text else None
    except ValidationError as error:
        raise click.BadParameter(str(error), param_hint=option) from None


def _run(process: Coroutine[Any, Any, None]) -> None:
    import uvloop

    from infershift.kube.client import NoClusterError

    try:
        uvloop.run(process)
    except NoClusterError as error:
        raise click.ClickException(f"found no cluster to connect to; {error}") from None
