"""Runs one query, through prometheus-api-client. It blocks, so it belongs in a thread."""

import time
from dataclasses import dataclass
from typing import Any

import requests
from prometheus_api_client.exceptions import PrometheusApiClientException
from prometheus_api_client.prometheus_connect import PrometheusConnect
from requests.adapters import Retry
from requests.auth import HTTPBasicAuth

from infershift.metering.rows import Fault
from infershift.sources.settings import PrometheusSettings

MAX_BYTES = 24 * 2**20


@dataclass(frozen=True)
class Vector:
    # Labels and a value, and when Prometheus evaluated them by its own clock.
    series: list[tuple[dict[str, str], float]]
    evaluated_at: float


class _RefusedError(Exception):
    def __init__(self, reason: str, message: str) -> None:
        self.fault = Fault(reason, message)


class _Session(requests.Session):
    """The library puts even a POST's query in the URL, which proxies cap, and reads any size of answer."""

    def request(self, method: str | bytes, url: str | bytes, *_: Any, **options: Any) -> requests.Response:
        deadline = time.monotonic() + options["timeout"]
        form = options.pop("params")
        with super().request(method, url, data=form, stream=True, allow_redirects=False, **options) as answer:
            body = bytearray()
            for chunk in answer.iter_content(2**16):
                body += chunk
                if len(body) > MAX_BYTES:
                    raise _RefusedError("ScrapeTooLarge", f"Its answer is over {MAX_BYTES // 2**20} MiB.")
                if time.monotonic() > deadline:
                    raise requests.Timeout
            answer._content = bytes(body)
        if answer.status_code != 200:
            raise _RefusedError("PrometheusError", _explain(answer))
        return answer


class PrometheusClient:
    def __init__(self, settings: PrometheusSettings) -> None:
        self._settings = settings
        session = _Session()
        # The environment's CA bundle would otherwise override the chart's.
        session.trust_env = False
        session.verify = str(settings.ca_file) if settings.ca_file else True
        session.auth = self._authorize
        self._connection = PrometheusConnect(
            settings.url.rstrip("/"),
            headers=settings.headers,
            retry=Retry(0, read=False),
            session=session,
            method="POST",
        )

    def query(self, promql: str) -> Vector | Fault:
        seconds = self._settings.timeout_seconds
        # Thanos would otherwise answer from the stores that are up, and a sum would be too low.
        options = {"timeout": f"{round(seconds * 1000)}ms", "partial_response": "false"}
        try:
            result = self._connection.custom_query(promql, options, seconds)  # type: ignore[arg-type]
            series = [(dict(each["metric"]), float(each["value"][1])) for each in result]
            return Vector(series, float(result[0]["value"][0]) if result else 0.0)
        except _RefusedError as error:
            return Fault(error.fault.reason, f"A query to Prometheus failed. {error.fault.message}")
        except requests.Timeout:
            return Fault("PrometheusTimedOut", f"Prometheus gave no whole answer in {seconds:g}s.")
        except requests.exceptions.SSLError:
            return Fault("PrometheusUnreachable", "Prometheus's certificate is refused. Check prometheus.ca.")
        except (PrometheusApiClientException, ValueError, LookupError, TypeError):
            return Fault("PrometheusError", "The answer is not a query's result. Check prometheus.url.")
        except OSError as error:
            cause = f"cannot read {error.filename}" if error.filename else type(error).__name__
            return Fault("PrometheusUnreachable", f"The operator cannot query Prometheus ({cause}).")

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """The files are read each time, since the kubelet rotates them."""
        settings = self._settings
        if settings.token_file:
            request.headers["Authorization"] = f"Bearer {settings.token_file.read_text().strip()}"
        elif settings.username_file and settings.password_file:
            files = (settings.username_file, settings.password_file)
            username, password = (file.read_bytes().rstrip(b"\r\n") for file in files)
            HTTPBasicAuth(username, password)(request)
        return request


def _explain(answer: requests.Response) -> str:
    """An error can quote the query, which names other teams' workloads, so only its kind is passed on."""
    hints = {
        400: "It refused the query",
        401: "Check prometheus.bearerToken, basicAuth and tenant",
        403: "Check prometheus.bearerToken, basicAuth and tenant",
        404: "Check prometheus.url",
        422: "It could not run the query, which may be over its limits",
    }
    hint = hints.get(answer.status_code)
    return f"It answered with HTTP {answer.status_code}." + (f" {hint}." if hint else "")
