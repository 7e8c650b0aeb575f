"""What a stage that calls other workloads needs: pass the caller's headers on, and report its waits."""

import json
import signal
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

# These tie the stages' records together, and keep a patient request patient.
PASSED_ON = ("X-Infershift-Route", "X-Infershift-Lane", "X-Request-Id", "traceparent", "tracestate")


class Stage(BaseHTTPRequestHandler):
    """Takes a chat completion request, and answers with one that is not streamed."""

    def answer(self, question: str) -> dict[str, Any]:
        raise NotImplementedError

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Time reported as retrieval or tools is never taken as a reason to move this stage to a GPU."""
        began = time.monotonic()
        try:
            yield
        finally:
            self._timings.append(f"{name};dur={(time.monotonic() - began) * 1000:.2f}")

    def chat(self, workload: str, instruction: str, text: str, **options: Any) -> dict[str, Any]:
        messages = [{"role": "system", "content": instruction}, {"role": "user", "content": text}]
        request = urllib.request.Request(
            f"http://{workload}:8080/v1/chat/completions",
            json.dumps({"messages": messages, "temperature": 0, **options}).encode(),
            {name: self.headers[name] for name in PASSED_ON if name in self.headers}
            | {"Content-Type": "application/json"},
        )
        with self.phase("tools"), urllib.request.urlopen(request, timeout=600) as response:
            return dict(json.load(response))

    def fill_in(self, workload: str, instruction: str, text: str, fields: dict[str, Any]) -> dict[str, str]:
        """Has a model fill in a form. It is empty if the model ran out of tokens."""
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        form = {"type": "json_schema", "json_schema": {"name": "form", "schema": schema}}
        completion = self.chat(workload, instruction, text, response_format=form)
        with suppress(ValueError):
            return dict(json.loads(completion["choices"][0]["message"]["content"]))
        return {}

    def do_GET(self) -> None:
        self._reply(200 if self.path == "/health" else 404, b"{}")

    def do_POST(self) -> None:
        self._timings: list[str] = []
        try:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            question = request["messages"][-1]["content"]
            if request.get("stream") or not isinstance(question, str):
                raise TypeError
        except (ValueError, LookupError, TypeError):
            self._reply(400, _error("Send messages with text content, and do not ask for a stream."))
            return
        try:
            body = json.dumps(self.answer(question)).encode()
        except urllib.error.HTTPError as refusal:
            self._reply(refusal.code, refusal.read(), {"Retry-After": refusal.headers.get("Retry-After")})
        except OSError as error:
            self._reply(502, _error(f"The next stage did not answer: {error}"))
        else:
            self._reply(200, body, {"Server-Timing": ", ".join(self._timings)})

    def _reply(self, status: int, body: bytes, extra: dict[str, str | None] | None = None) -> None:
        self.send_response_only(status)
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        for name, value in (headers | (extra or {})).items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _error(message: str) -> bytes:
    return json.dumps({"error": {"message": message}}).encode()


def serve(stage: type[Stage]) -> None:
    # As process 1 it would otherwise ignore the signal. Its requests have been drained by then.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("", 8080), stage).serve_forever()
