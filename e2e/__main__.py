"""`python -m e2e`: the test cluster and the pinned tools, for developers and for make."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import click

from e2e.harness import images, tools
from e2e.harness.processes import HarnessError, Terminated, termination_as_interrupt, uninterrupted
from e2e.harness.providers import choose_cluster, running_cluster

PASS_THROUGH = {"ignore_unknown_options": True, "allow_interspersed_args": False}
GRACE_SECONDS = 20


@click.group()
def commands() -> None:
    """Manage the test cluster: kind where Docker answers, and otherwise Linux namespaces."""


@commands.command()
def up() -> None:
    """Start a cluster and leave it up, for later runs to share."""
    cluster = choose_cluster()
    cluster.up()
    click.echo(f"The cluster is up. For its kubectl and helm: export PATH={cluster.launchers}:$PATH")


@commands.command()
def down() -> None:
    """Remove the cluster."""
    choose_cluster().down()


@commands.command("images")
@click.option("--llama", is_flag=True, help="Also the real model server, which takes large downloads.")
def load_images(llama: bool) -> None:
    """Build the images, load them on the running cluster, and print their references."""
    cluster = choose_cluster()
    if not cluster.is_up():
        raise HarnessError("no cluster is up; start one with `python -m e2e up`")
    for image in [images.operator, images.testbed, *([images.llama] if llama else [])]:
        click.echo(image(cluster))


@commands.command()
def build() -> None:
    """Build the operator's image, with no cluster, and print its reference."""
    click.echo(images.build_operator(choose_cluster().builder))


@commands.command(context_settings=PASS_THROUGH)
@click.argument("command", nargs=-1, required=True)
def run(command: tuple[str, ...]) -> None:
    """Run COMMAND with a cluster up, the images loaded, and the cluster's kubectl and helm on PATH."""
    with running_cluster() as cluster:
        images.operator(cluster)
        images.testbed(cluster)
        search_path = [str(cluster.launchers), str(Path(sys.executable).parent), *os.get_exec_path()]
        status = _run_in_foreground(command, {**os.environ, "PATH": os.pathsep.join(search_path)})
    sys.exit(status)


@commands.command(context_settings=PASS_THROUGH)
@click.argument("program")
@click.argument("arguments", nargs=-1)
def tool(program: str, arguments: tuple[str, ...]) -> None:
    """Run a pinned PROGRAM, such as helm, installing it first if need be."""
    os.execv(tools.path(program), [program, *arguments])


def _run_in_foreground(command: tuple[str, ...], env: dict[str, str]) -> int:
    try:
        process = subprocess.Popen(command, env=env)
    except OSError as error:
        raise HarnessError(f"cannot run {command[0]}: {error.strerror}") from None
    try:
        return process.wait()
    except KeyboardInterrupt as interrupt:
        if isinstance(interrupt, Terminated):
            process.send_signal(signal.SIGINT)
        with uninterrupted():
            try:
                process.wait(GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
        raise


if __name__ == "__main__":
    try:
        with termination_as_interrupt():
            commands(prog_name="python -m e2e")
    except HarnessError as error:
        sys.exit(f"error: {error}")
