"""Running programs, waiting for them, and failing with a message that a person can act on."""

import itertools
import shlex
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType

Argument = str | Path


class HarnessError(Exception):
    """A failure whose message says all there is to say, so commands print it without a traceback."""


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP. Unlike Ctrl-C, it may not have reached this process's children."""


class CommandError(HarnessError):
    def __init__(self, result: subprocess.CompletedProcess[str]) -> None:
        self.returncode = result.returncode
        self.stdout = result.stdout
        self.stderr = result.stderr
        output = f"{result.stdout[-2000:]}{result.stderr}".strip()
        super().__init__(f"`{_short(result.args)}` exited with {result.returncode}:\n{output}")


def _short(argv: list[str]) -> str:
    """The command line without the wrapper that sets its environment."""
    if "env" in argv[:4]:
        argv = list(itertools.dropwhile(lambda word: "=" in word, argv[argv.index("env") + 1 :]))
    return shlex.join(argv)


def run(
    *argv: Argument,
    stdin: str | None = None,
    check: bool = True,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> str:
    """Runs a program to its end and returns its standard output."""
    result = subprocess.run(
        [str(word) for word in argv], input=stdin or "", capture_output=True, text=True, env=env, cwd=cwd
    )
    if check and result.returncode:
        raise CommandError(result)
    return result.stdout


def succeeds(*argv: Argument) -> bool:
    try:
        run(*argv)
    except (CommandError, FileNotFoundError):
        return False
    return True


def wait_until(condition: Callable[[], object], what: str, timeout: float = 90) -> None:
    """Polls until the condition is true. A command that fails inside it means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        last_failure = ""
        try:
            if condition():
                return
        except CommandError as error:
            last_failure = f": {error}"
        if time.monotonic() > deadline:
            raise HarnessError(f"waited {timeout:g} s for {what}{last_failure}")
        time.sleep(0.25)


@contextmanager
def background(
    *argv: Argument, log: Path, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Keeps a server running for the block. Its data is disposable, so it gets no graceful stop."""
    with log.open("wb") as output:
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def stopped_early(log: Path) -> HarnessError:
    last_lines = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
    return HarnessError(f"{log.stem} stopped; its log ends with:\n{last_lines}")


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


@contextmanager
def _handling(handler: Callable[[int, FrameType | None], None], *signals: signal.Signals) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in signals:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Treats SIGTERM and SIGHUP like Ctrl-C, so that `finally` blocks run."""

    def interrupt(*_: object) -> None:
        raise Terminated

    with _handling(interrupt, signal.SIGTERM, signal.SIGHUP):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Lets a clean-up finish despite a second Ctrl-C."""
    with _handling(lambda *_: None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        yield
