"""`make demo`: a real model moves from CPU to GPU and back, on a real cluster, under a client that counts."""

import sys
import time
import uuid
from collections.abc import Callable

import click
import yaml

from e2e.harness import images
from e2e.harness.cache import CHECKOUT
from e2e.harness.cluster import Cluster
from e2e.harness.load import LoadClient
from e2e.harness.processes import HarnessError, wait_until
from e2e.harness.providers import running_cluster
from e2e.harness.release import install_chart, restricted_namespace
from e2e.harness.workload import Object, Workload

EXAMPLE = CHECKOUT / "manifests/examples/smollm2.yaml"
NAMESPACE = f"demo-{uuid.uuid4().hex[:4]}"
# Answers are sized to take this long on CPU, so that the story is the same on fast and slow machines.
CPU_ANSWER_SECONDS = 0.9
TRIAL_TOKENS = 16
STAGE_TIMEOUT_SECONDS = 180
ROW = "{:>5}  {:<9} {:>4} {:>4} {:>8} {:>8} {:>6} {:>9} {:>7}"


class Screen:
    """Prints each decision as it is taken, and a line of figures whenever they change shape."""

    def __init__(self, workload: Workload, client: LoadClient) -> None:
        self._workload = workload
        self._client = client
        self._began = time.monotonic()
        self._decisions: list[Object] = []
        self._last_row: tuple[object, float] = (None, 0.0)

    def follow(self, heading: str, done: Callable[[Object], object], at_least: float = 10) -> None:
        announce(heading)
        click.secho(
            ROW.format(*["TIME", "PLACEMENT", "CPU", "GPU", "P95", "GOODPUT", "QUEUE", "ANSWERED", "FAILED"]),
            dim=True,
        )
        began = time.monotonic()
        while True:
            status = self._workload.status()
            self._show(status)
            elapsed = time.monotonic() - began
            if elapsed >= at_least and done(status):
                return
            if elapsed > STAGE_TIMEOUT_SECONDS:
                raise HarnessError(f"this stage did not end; the status is:\n{yaml.safe_dump(status)}")
            time.sleep(1)

    def _show(self, status: Object) -> None:
        for decision in status["decisions"]:
            if decision not in self._decisions:
                self._decisions.append(decision)
                click.secho(f"       {describe(decision)}", fg="yellow")
        shape, now = (status["placement"], status["replicas"]), time.monotonic()
        if shape == self._last_row[0] and now - self._last_row[1] < 8:
            return
        self._last_row = shape, now
        observed, report = status.get("observed", {}), self._client.report()
        figures = (observed.get(name, "-") for name in ("p95", "goodput", "queueDepth"))
        where = (status["placement"], status["replicas"]["cpu"], status["replicas"]["gpu"])
        click.echo(ROW.format(f"{now - self._began:.0f}s", *where, *figures, report.succeeded, report.failed))


def announce(text: str) -> None:
    click.secho(f"\n==> {text}", bold=True)


def describe(decision: Object) -> str:
    return f"{decision['from']} -> {decision['to']}  {decision['reason']}: {decision['message']}"


def deploy(cluster: Cluster) -> Workload:
    announce("Building the operator's image from the Dockerfile, and llama-server with SmolLM2-135M-Instruct")
    operator, server = images.operator(cluster), images.llama(cluster)
    images.testbed(cluster)
    announce("Installing the chart with Helm")
    install_chart(cluster, operator, "--wait")

    announce(f"Applying {EXAMPLE.relative_to(CHECKOUT)}, which promises a p95 of 4s")
    example = yaml.safe_load(EXAMPLE.read_text())
    example["spec"]["template"]["spec"]["containers"][0]["image"] = server
    restricted_namespace(cluster, NAMESPACE)
    workload = Workload(cluster, NAMESPACE, example["metadata"]["name"])
    workload.create(example)
    click.echo(
        workload.kubectl("wait", "--for=condition=Ready", f"iw/{workload.name}", "--timeout=3m"), nl=False
    )
    return workload


def size_answers(client: LoadClient) -> int:
    """The first answer pays for warming up, so the second is timed."""
    seconds = 0.0
    for answered in (1, 2):
        began = time.monotonic()
        client.burst(1, max_tokens=TRIAL_TOKENS, stream=True)
        wait_until(lambda answered=answered: client.report().succeeded == answered, "the model's answer")  # type: ignore[misc]
        seconds = time.monotonic() - began
    click.echo(f"The model says: {client.report().last_answer!r}")
    return max(2, min(200, round(TRIAL_TOKENS * CPU_ANSWER_SECONDS / seconds)))


def play(workload: Workload, client: LoadClient) -> None:
    tokens = size_answers(client)
    screen = Screen(workload, client)

    def settled(placement: str, gpus: str) -> Callable[[Object], bool]:
        return lambda status: (
            (status["placement"], status["replicas"]["gpu"], status.get("move")) == (placement, gpus, None)
        )

    def load(rate: float = 0, callers: int = 0) -> None:
        client.set(rate, callers=callers, max_tokens=tokens, stream=True)

    load(rate=0.25)
    screen.follow(
        f"Light traffic, in streamed answers of {tokens} tokens: CPU is enough", settled("CPU", "0/0"), 20
    )
    load(rate=2)
    screen.follow(
        "Traffic rises: CPU misses the p95",
        lambda status: status["placement"] == "GPU" and "move" not in status,
    )
    load(rate=0.8)
    screen.follow("Traffic eases: one GPU replica is enough", settled("GPU", "1/1"))
    load(callers=12)
    screen.follow("Twelve callers at once: the queue calls for a second", settled("GPU", "2/2"), 20)
    load(rate=0.8)
    screen.follow("Traffic falls: it scales in", settled("GPU", "1/1"))
    load(rate=0.1)
    screen.follow("Traffic is light again: back to CPU", settled("CPU", "0/0"))


def summarise(workload: Workload, client: LoadClient) -> int:
    report = client.finish()
    announce("kubectl get iw")
    click.echo(workload.kubectl("get", "iw"), nl=False)
    announce("The decisions, from its status")
    for decision in workload.status()["decisions"]:
        click.echo(f"{decision['time'][11:19]}  {describe(decision)}")
    announce("The client's own count")
    by_target = ", ".join(f"{count} on {target}" for target, count in report.by_target.items())
    click.echo(f"{report.sent} sent, {report.succeeded} answered ({by_target})")
    click.secho(
        f"{report.failed} failed, {report.cut_streams} streams cut", fg="red" if report.failed else "green"
    )
    for error in report.errors:
        click.echo(error.cause)
    return report.failed


def main() -> int:
    began = time.monotonic()
    announce("Starting a cluster of two CPU nodes and a GPU node")
    click.echo(
        "No GPU is used: the GPU node is labelled and tainted like one, and its pods get twice the CPU."
    )
    with running_cluster() as cluster:
        try:
            workload = deploy(cluster)
            with LoadClient(cluster, NAMESPACE, workload.url) as client:
                play(workload, client)
                failed = summarise(workload, client)
        finally:
            announce("Cleaning up")
            # In case the cluster was borrowed, and stays up.
            cluster.kubectl("delete", "namespace", NAMESPACE, "--wait=false", check=False)
    click.echo(f"Done in {time.monotonic() - began:.0f}s.")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HarnessError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
