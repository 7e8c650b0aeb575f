"""The chart's `prometheus` and `queueSources` values."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from infershift.api.fields import Model
from infershift.api.signals import MetricName

LabelName = Annotated[str, Field(pattern="^[a-zA-Z_][a-zA-Z0-9_]*$")]


class QueueSeries(Model):
    metric: MetricName
    labels: dict[LabelName, str] = Field(default_factory=dict)


class QueueSource(Model):
    namespaces: list[str]
    depth: QueueSeries
    in_progress: QueueSeries | None = None
    finished: QueueSeries | None = None

    @property
    def by_role(self) -> dict[str, QueueSeries]:
        series = {"depth": self.depth, "inProgress": self.in_progress, "finished": self.finished}
        return {role: each for role, each in series.items() if each}


class PrometheusSettings(Model):
    url: str = Field(pattern="^https?://")
    headers: dict[str, str] = Field(default_factory=dict)
    timeout_seconds: float = Field(10, gt=0)
    poll_seconds: float = Field(5, gt=0)
    max_sample_age_seconds: float = Field(90, gt=0)
    namespace_label: LabelName = "namespace"
    pod_label: LabelName = "pod"
    ca_file: Path | None = None
    token_file: Path | None = None
    username_file: Path | None = None
    password_file: Path | None = None
    queues: dict[str, QueueSource] = Field(default_factory=dict)
