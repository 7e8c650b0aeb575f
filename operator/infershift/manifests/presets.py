"""What `spec.runtime` adds to a model pod. Whatever the author has set stays."""

from infershift import names
from infershift.api.workload import Workload
from infershift.drain.sidecar import OPEN_PATH, PROBE_SECONDS, READY_PATH
from infershift.kube.objects import Object

_SHARED_MEMORY = "/dev/shm"
_SHARED_MEMORY_VOLUME = "infershift-shm"
# A slow start is for startTimeout to report. A restart would only begin the download again.
_NEVER = 1_000_000


def default_probe_path(workload: Workload) -> str:
    """Without a gateway, the server need not speak HTTP."""
    return OPEN_PATH if workload.spec.routing == "Direct" else READY_PATH


def add_preset(pod: Object, workload: Workload, port: int | None) -> None:
    server, runtime = pod["containers"][0], workload.runtime
    mounts = server.get("volumeMounts", [])
    if runtime.shared_memory and all(mount.get("mountPath") != _SHARED_MEMORY for mount in mounts):
        server["volumeMounts"] = [*mounts, {"name": _SHARED_MEMORY_VOLUME, "mountPath": _SHARED_MEMORY}]
        volume = {"name": _SHARED_MEMORY_VOLUME, "emptyDir": {"medium": "Memory"}}
        pod["volumes"] = [*pod.get("volumes", ()), volume]
    if port is None:
        return

    own = {variable["name"] for variable in server.get("env", ())}
    added = [
        {"name": name, "value": value.format(port=port)}
        for name, value in runtime.env.items()
        if name not in own
    ]
    if added:
        server["env"] = [*server.get("env", ()), *added]

    # A preset's paths are on its HTTP port, which is another if the workload serves its gRPC.
    http_port = runtime.port if runtime.port and port == runtime.grpc_port else port
    if not runtime.ready_path:
        server.setdefault("readinessProbe", _probe(default_probe_path(workload), names.DRAIN_PORT, 2))
    elif "readinessProbe" not in server:
        # A busy server is slow to answer, and taking it out would only load the others.
        server["readinessProbe"] = _probe(runtime.ready_path, http_port, 2) | {"failureThreshold": 5}
        if runtime.live_path and not server.keys() & {"livenessProbe", "startupProbe"}:
            server["startupProbe"] = _probe(runtime.ready_path, http_port, 2) | {"failureThreshold": _NEVER}
            server["livenessProbe"] = _probe(runtime.live_path, http_port, 10) | {"failureThreshold": 12}


def _probe(path: str, port: int, period: int) -> Object:
    return {"httpGet": {"path": path, "port": port}, "periodSeconds": period, "timeoutSeconds": PROBE_SECONDS}
