"""The duties of the first process in a PID namespace."""

import os
from collections.abc import Mapping
from pathlib import Path
from subprocess import Popen
from typing import NoReturn

from e2e.harness.processes import HarnessError, stopped_early


def require_own_namespaces() -> None:
    """The hub and the nodes mount over system folders, which must never happen on the host."""
    if os.getpid() != 1:
        raise HarnessError("this is a part of the cluster; start the whole with `python -m e2e up`")


def supervise(servers_by_log: Mapping[Path, Popen[bytes]]) -> NoReturn:
    """Reaps orphans until a server ends, then fails, so that a broken cluster does not look whole."""
    logs = {server.pid: log for log, server in servers_by_log.items()}
    while True:
        pid, _ = os.wait()
        if pid in logs:
            raise stopped_early(logs[pid])
