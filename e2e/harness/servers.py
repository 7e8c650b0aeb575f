"""A set of servers that stop together, each with its log in one folder."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from subprocess import Popen

from e2e.harness import tools
from e2e.harness.processes import Argument, background, stopped_early


class Servers(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self.by_log: dict[Path, Popen[bytes]] = {}

    def start(self, name: str, *argv: Argument) -> None:
        log = self._folder / f"{name}.log"
        self.by_log[log] = self.enter_context(background(*argv, log=log))

    def start_tool(self, program: str, flags: Mapping[str, object]) -> None:
        self.start(program, tools.path(program), *(f"--{flag}={value}" for flag, value in flags.items()))

    def require_running(self) -> None:
        for log, server in self.by_log.items():
            if server.poll() is not None:
                raise stopped_early(log)
