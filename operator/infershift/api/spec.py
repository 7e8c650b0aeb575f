"""What the author of an InferenceWorkload writes."""

from typing import Literal

from pydantic import ConfigDict, Field

from infershift.api.fields import Duration, DurationOrNever, Model, Port, StringMap, rule, rules
from infershift.api.model import MODEL_RULES, ModelSpec
from infershift.api.pod import CPUAmounts, PodTemplate
from infershift.api.schedule import Schedule
from infershift.api.signals import Signals
from infershift.api.spec_rules import SPEC_RULES
from infershift.api.tiers import CPUTier, GPUTier
from infershift.api.traffic import ExpectedTraffic

SERVICE_NAME = "^[a-z]([-a-z0-9]*[a-z0-9])?$"


class Latency(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "has(self.tolerance) || has(self.p95)"
                " || has(self.timeToFirstToken) || has(self.timePerOutputToken)",
                "give tolerance or a limit: p95, timeToFirstToken or timePerOutputToken",
            )
        )
    )

    tolerance: Literal["Interactive", "Seconds", "Minutes", "Hours"] | None = None
    """Fills in limits that are not given. Interactive: timeToFirstToken 1s and timePerOutputToken 200ms,
    and the workload starts on GPU. Seconds: p95 10s. Minutes: p95 5m. Hours: p95 1h."""
    p95: Duration | None = None
    """Limit, at the 95th percentile, on the time from a request's arrival to the end of its answer."""
    time_to_first_token: Duration | None = None
    """Limit, at the 95th percentile, on the time to the first bytes of a streamed answer. Without p95 it
    also applies to whole answers that are not streamed."""
    time_per_output_token: Duration | None = None
    """Limit, at the 95th percentile, on a streamed answer's mean time between events."""
    goodput_percent: float = Field(95, ge=1, le=99.99)
    """Least share of offered requests to answer without a server error and within every limit."""


class Service(Model):
    name: str | None = Field(None, pattern=SERVICE_NAME, max_length=63)
    """The Service's name. Unset, it is the workload's."""
    port: Port | None = None
    """The Service's port. Unset, it is the server's."""
    labels: StringMap = Field(default_factory=dict)
    """Labels for the Service."""
    annotations: StringMap = Field(default_factory=dict)
    """Annotations for the Service."""


class Placement(Model):
    mode: Literal["Auto", "CPU", "GPU", "Recommend"] = "Auto"
    """Auto chooses the tier from measurements. CPU or GPU pins it, and still scales it. Recommend reports
    what Auto would do and save, and creates and changes nothing."""
    promote_after: Duration = Field("30s", validate_default=True)
    """How long the evidence must hold before a move to GPU."""
    demote_after: Duration = Field("5m", validate_default=True)
    """How long the evidence must hold before a move back to CPU."""
    priority: int = Field(0, ge=-1000, le=1000)
    """Who gets the GPUs of a pool at its cap: workloads that CPU cannot serve, then the higher priority."""
    idle_after: DurationOrNever | None = None
    """Silence after which the workload goes to zero replicas, or Never. The gateway holds requests while
    it wakes. Unset, it goes to zero after 5m, and only if a cold start fits inside the limits."""
    mixing: Literal["Allow", "Never"] | None = None
    """Never sends new requests to one tier at a time, for tiers whose answers differ. Unset, it is Allow,
    except that an embedding model whose tiers differ in precision must choose."""


class Gateway(Model):
    replicas: int = Field(2, ge=1, le=10)
    """Gateway pods. They share one queue, so more add availability and not throughput."""
    template: PodTemplate[CPUAmounts] | None = None
    """A patch to the gateway's pod template. Its container is named `gateway`."""


class Admission(Model):
    max_input_tokens: int | None = Field(None, ge=1, le=100_000_000)
    """The most input in one chat, completion, embedding or rerank request, over all its messages or items.
    It is estimated from the text's characters, without the model's tokenizer."""
    max_output_tokens: int | None = Field(None, ge=1, le=100_000_000)
    """The most output that one request may ask for, over all its choices. A request that names no limit
    is given this one."""
    max_items: int | None = Field(None, ge=1, le=1_000_000)
    """The most inputs, prompts or passages in one request."""
    over_budget: Literal["Reject", "Shorten", "PreferGPU"] = "Reject"
    """For a request over one of those three. Reject answers with status 400. Shorten lowers its output
    limit and says so in a header; too much input is still rejected. PreferGPU serves it unchanged, on a GPU
    replica if one is free. Set gpu.minReplicas to have one while CPU serves."""
    patient_limit: Duration | None = None
    """The latency limit for requests with the header `X-Infershift-Lane: patient`, which use spare capacity.
    They may wait twice this long, or queueTimeout if that is longer. Unset, it is 5m or latency.p95,
    whichever is longer."""
    gpu_header: Literal["Ignore", "Honor"] = "Ignore"
    """Whether a request with the header `X-Infershift-Prefer: gpu` goes to a GPU replica if one is free.
    Set gpu.minReplicas to have one while CPU serves."""
    max_queue_depth: int = Field(10_000, ge=1, le=100_000)
    """Requests that may wait in each lane. Beyond that, one is refused at once with status 503."""
    queue_timeout: Duration | None = None
    """How long a request may wait for a replica, also during a cold start, before status 503. Unset, it
    is 10m or twice latency.p95, whichever is longer."""
    request_timeout: Duration | None = None
    """How long a replica may take over a request or a job, and so how long a pod may drain.
    Unset, it is 10m or twice latency.p95, whichever is longer."""


class WorkloadSpec(Model):
    model_config = ConfigDict(json_schema_extra=rules(*SPEC_RULES, *MODEL_RULES))

    latency: Latency
    """The promise to keep. Limits that are given apply together."""
    traffic: ExpectedTraffic | None = None
    """What you expect. It sets the first placement and size, and measurements then replace it."""
    model: ModelSpec | None = None
    """What is served, for the memory check and the first placement. It configures nothing in the server."""
    runtime: Literal["Generic", "vLLM", "SGLang", "TGI", "TEI", "LlamaCpp", "Triton", "Ollama"] = "Generic"
    """The model server. A preset brings its metric names, probes, shared memory and drain."""
    routing: Literal["Gateway", "Direct", "None"] = "Gateway"
    """Gateway queues HTTP requests in front of both tiers. Direct points the Service at one tier, for any
    TCP protocol. None is for workers that pull jobs from the queue in signals.queue."""
    signals: Signals = Signals()
    """Where the figures come from."""
    template: PodTemplate[CPUAmounts] | None = None
    """A pod template, common to the tiers that have no deploymentRef. The first container is the server.
    GPU resources are refused here."""
    port: Port | None = None
    """The port that serves. Required unless the server declares exactly one, or routing is None."""
    service: Service = Service()
    """The Service that callers use, whatever the placement."""
    cpu: CPUTier | None = None
    """The CPU tier, which exists only if this key does. Its pods cannot see a GPU."""
    gpu: GPUTier | None = None
    """The GPU tier, which exists only if this key does. It runs in a GPUPool. Where there is none, its
    pods ask for nvidia.com/gpu and tolerate the taint of that name."""
    placement: Placement = Placement()
    """When the workload moves between tiers and goes to zero."""
    schedules: list[Schedule] = Field(
        default_factory=list,
        max_length=16,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    )
    """Windows of time that pin a tier, raise the minimum or set a backlog's deadline. Where they overlap,
    the first pin and the highest minimum apply."""
    gateway: Gateway = Gateway()
    """The proxy that queues requests in front of both tiers."""
    admission: Admission = Admission()
    """Bounds on requests and on the gateway's queue."""
    suspend: bool = False
    """Stop acting and leave everything as it is. Running replicas keep serving."""
