"""The cases, and the load for one of them, from wrk."""

from dataclasses import dataclass
from pathlib import Path

import orjson

from e2e.harness import conda
from e2e.harness.processes import HarnessError, run

_SENTENCE = "The invoice from March was paid twice, and the customer asks for a refund. "
_SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("{body}"):read("*a")
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Authorization"] = "Bearer {manner}"
function done(summary, latency)
    local e = summary.errors
    local failed = e.connect + e.read + e.write + e.status + e.timeout
    print(summary.requests, summary.duration, latency:percentile(50), failed)
end
"""


@dataclass(frozen=True)
class Case:
    prompt_bytes: int
    # How the backend answers: "plain", "streamed" (20 events, with no pause) or "paced" (50 in a second).
    manner: str
    connections: int = 32


CASES = {
    "small": Case(150, "plain"),
    "100kb": Case(100_000, "plain"),
    "small-streamed": Case(150, "streamed"),
    "100kb-streamed": Case(100_000, "streamed"),
    "500-streams": Case(150, "paced", connections=500),
}


@dataclass(frozen=True)
class Reading:
    requests_per_s: float
    p50_ms: float


def send(case: Case, port: int, connections: int, seconds: int, scratch: Path) -> Reading:
    message = {"role": "user", "content": _SENTENCE * (case.prompt_bytes // len(_SENTENCE))}
    request = {"model": "standin", "messages": [message], "max_tokens": 64, "stream": case.manner != "plain"}
    body, script = scratch / "body.json", scratch / "load.lua"
    body.write_bytes(orjson.dumps(request))
    script.write_text(_SCRIPT.format(body=body, manner=case.manner))
    output = run(
        conda.environment("wrk", ["wrk ==4.2.0"]) / "bin" / "wrk",
        *("--threads=1", f"--connections={connections}", f"--duration={seconds}s", "--timeout=10s"),
        f"--script={script}",
        f"http://127.0.0.1:{port}/v1/chat/completions",
    )
    requests, microseconds, p50, failed = map(float, output.splitlines()[-1].split())
    if failed or not requests:
        raise HarnessError(f"{failed:.0f} requests failed, so the figures would mean nothing:\n{output}")
    return Reading(requests / microseconds * 1e6, p50 / 1000)
