"""Lists pods for Prometheus's file discovery, since Debian builds it without Kubernetes discovery.

The targets and their labels follow that discovery's `pod` role, so relabeling rules work unchanged.
"""

import json
import os
import re
import signal
import ssl
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# Version 0 is served from the API server's cache.
PODS = "https://kubernetes.default.svc/api/v1/pods?resourceVersion=0"
POLL_SECONDS = 1


def targets(pod: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One for each declared port, and one for each container that declares none."""
    metadata, spec, address = pod["metadata"], pod["spec"], pod["status"].get("podIP")
    if not address:
        return
    shared = {
        "namespace": metadata["namespace"],
        "pod_name": metadata["name"],
        "pod_ip": address,
        "pod_phase": pod["status"]["phase"],
    }
    for kind in ("label", "annotation"):
        for key, value in metadata.get(f"{kind}s", {}).items():
            name = re.sub(r"\W", "_", key)
            shared |= {f"pod_{kind}_{name}": value, f"pod_{kind}present_{name}": "true"}
    for container in spec["containers"] + spec.get("initContainers", []):
        for port in container.get("ports") or [{}]:
            number = str(port.get("containerPort", ""))
            labels = shared | {
                "pod_container_name": container["name"],
                "pod_container_port_name": port.get("name", ""),
                "pod_container_port_number": number,
            }
            yield {
                "targets": [f"{address}:{number}" if number else address],
                "labels": {f"__meta_kubernetes_{name}": value for name, value in labels.items()},
            }


def _list_pods(tls: ssl.SSLContext) -> Any:
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"}
    with urllib.request.urlopen(
        urllib.request.Request(PODS, headers=headers), timeout=10, context=tls
    ) as body:
        return json.load(body)["items"]


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    output, written = Path(sys.argv[1]), None
    tls = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    while True:
        try:
            found = [target for pod in _list_pods(tls) for target in targets(pod)]
        except OSError as error:
            print(f"cannot list pods: {error}", file=sys.stderr)
        else:
            if found != written:
                # Renamed into place, so that Prometheus never reads half a file.
                draft = output.with_suffix(".draft")
                draft.write_text(json.dumps(found))
                draft.replace(output)
                written = found
        time.sleep(POLL_SECONDS)


if __name__ == "__main__":
    main()
