"""Debian's Prometheus, on loopback or in the cluster."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import urlencode

from e2e.harness import debian_programs, images, pod_monitors
from e2e.harness.cluster import Cluster
from e2e.harness.processes import free_ports, wait_until
from e2e.harness.release import RESTRICTED, restricted_namespace
from e2e.harness.servers import Servers
from e2e.harness.workload import Object

NAMESPACE = "monitoring"
URL = f"http://prometheus.{NAMESPACE}.svc:9090"

_PROXY = f"/api/v1/namespaces/{NAMESPACE}/services/prometheus:9090/proxy"
_PODS_FILE = "/data/pods.json"

# An address such as "127.0.0.1:8000", and the labels that its samples get.
Target = tuple[str, Mapping[str, str]]


class LocalPrometheus:
    """Keeps its address and its samples across a stop and a start."""

    def __init__(self, folder: Path, scheme: str) -> None:
        self._folder = folder
        self._address = f"127.0.0.1:{free_ports(1)[0]}"
        self._servers = Servers(folder)
        self.url = f"{scheme}://{self._address}"

    def start(self) -> None:
        """Returns once it answers queries. Scrapes begin up to 5 s later, which no flag can shorten."""
        self.stop()
        self._servers.start(
            "prometheus",
            debian_programs.path("prometheus"),
            f"--config.file={self._folder / 'prometheus.json'}",
            f"--web.config.file={self._folder / 'web.json'}",
            f"--web.listen-address={self._address}",
            f"--storage.tsdb.path={self._folder / 'data'}",
        )
        wait_until(self._is_ready, "Prometheus to start")

    def stop(self) -> None:
        self._servers.close()

    def _is_ready(self) -> bool:
        self._servers.require_running()
        # The log, because /-/ready may want a certificate or a password.
        return "Server is ready to receive web requests" in (self._folder / "prometheus.log").read_text()


@contextmanager
def local_prometheus(
    folder: Path,
    targets: Sequence[Target],
    *,
    interval: str = "1s",
    web_config: Mapping[str, Any] | None = None,
) -> Iterator[LocalPrometheus]:
    """`web_config` is the content of --web.config.file, for TLS and basic auth."""
    groups = [{"targets": [address], "labels": dict(labels)} for address, labels in targets]
    config = {
        "global": {"scrape_interval": interval},
        "scrape_configs": [{"job_name": "local", "static_configs": groups}],
    }
    web = dict(web_config or {})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "prometheus.json").write_text(json.dumps(config))
    (folder / "web.json").write_text(json.dumps(web))
    prometheus = LocalPrometheus(folder, "https" if "tls_server_config" in web else "http")
    try:
        prometheus.start()
        yield prometheus
    finally:
        prometheus.stop()


def install_prometheus(cluster: Cluster) -> None:
    """Scrapes what the chart's PodMonitors select, and pods with prometheus.io annotations.

    A second call changes nothing. A new pod is first scraped up to about 12 s after it gets its address.
    """
    monitors = [*pod_monitors.chart_monitors(), pod_monitors.annotated_pods_monitor()]
    config = {
        "global": {"scrape_interval": "2s"},
        "scrape_configs": [pod_monitors.scrape_job(monitor, _PODS_FILE) for monitor in monitors],
    }
    fields = {
        "namespace": NAMESPACE,
        "image": images.prometheus(cluster),
        "node": cluster.cpu_nodes[0],
        "configuration": json.dumps(config),
        "pods_file": _PODS_FILE,
        "restricted": RESTRICTED,
    }
    template = Template(Path(__file__).with_suffix(".yaml").read_text())
    manifest = template.substitute({name: json.dumps(value) for name, value in fields.items()})
    restricted_namespace(cluster, NAMESPACE)
    cluster.kubectl("apply", "--namespace", NAMESPACE, "--filename=-", stdin=manifest)
    cluster.kubectl("rollout", "status", "deployment/prometheus", "--namespace", NAMESPACE, "--timeout=120s")
    wait_until(lambda: query(cluster, "vector(1)"), "Prometheus to answer")


def query(cluster: Cluster, promql: str) -> list[Object]:
    """Returns an instant query's series, each as {"metric": labels, "value": [time, text]}."""
    answer = cluster.kubectl("get", "--raw", f"{_PROXY}/api/v1/query?{urlencode({'query': promql})}")
    return list(json.loads(answer)["data"]["result"])
