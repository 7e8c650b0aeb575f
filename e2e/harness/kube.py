"""kubectl and helm, aimed at one API server and kept away from the user's own configuration."""

import os
from pathlib import Path

from e2e.harness import tools
from e2e.harness.processes import Argument, run


class KubeAccess:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"

    def command(self, *argv: Argument) -> list[str]:
        """Wraps a command line so that it reaches the cluster and finds the pinned kubectl and helm."""
        search_path = [str(tools.path(program).parent) for program in ("kubectl", "helm")]
        return [
            "env",
            f"PATH={os.pathsep.join([*search_path, *os.get_exec_path()])}",
            f"KUBECONFIG={self.kubeconfig}",
            f"KUBECACHEDIR={self.folder / 'kubectl-cache'}",
            *map(str, argv),
        ]

    def kubectl(self, *args: Argument, stdin: str | None = None, check: bool = True) -> str:
        """Returns standard output. With `check`, a failure raises CommandError, which carries stderr."""
        return run(*self.command("kubectl", *args), stdin=stdin, check=check)

    def helm(self, *args: Argument, stdin: str | None = None, check: bool = True) -> str:
        return run(*self.command("helm", *args), stdin=stdin, check=check)
