"""The presets of `spec.runtime`."""

from infershift.runtimes.profile import Histogram, MetricSet, Runtime, Series

_VLLM_FINISHED = "vllm:request_success_total"
_VLLM_BUCKETS = "--custom-histogram-buckets"
_MICROSECONDS = 1e-6
_NO_DEADLINE = 1e9

RUNTIMES = {
    "Generic": Runtime(),
    "vLLM": Runtime(
        MetricSet(
            waiting=Series("vllm:num_requests_waiting"),
            running=Series("vllm:num_requests_running"),
            latency=(Histogram("vllm:e2e_request_latency_seconds", setting=_VLLM_BUCKETS),),
            first_token=(Histogram("vllm:time_to_first_token_seconds", setting=_VLLM_BUCKETS),),
            per_token=(
                Histogram("vllm:request_time_per_output_token_seconds", setting=_VLLM_BUCKETS),
                Histogram("vllm:inter_token_latency_seconds", by_token=True, setting=_VLLM_BUCKETS),
                Histogram("vllm:time_per_output_token_seconds", by_token=True, setting=""),
            ),
            # Despite its name, this counter holds every ending.
            answered=Series(_VLLM_FINISHED, "finished_reason", "(?!error$|abort$).*"),
            errors=Series(_VLLM_FINISHED, "finished_reason", "error"),
            dropped=Series(_VLLM_FINISHED, "finished_reason", "abort"),
            refused=Series("vllm:admission_rejections_total"),
            queued_seconds=Series("vllm:request_queue_time_seconds_sum"),
            failures_are_timed=True,
        ),
        port=8000,
        metrics_switch="running without --disable-log-stats",
        ready_path="/health",
        live_path="/health",
        shared_memory=True,
        finishing_flag="--shutdown-timeout",
    ),
    "SGLang": Runtime(
        MetricSet(
            waiting=Series("sglang:num_queue_reqs"),
            running=Series("sglang:num_running_reqs"),
            latency=(
                Histogram("sglang:e2e_request_latency_seconds", setting="--bucket-e2e-request-latency"),
            ),
            first_token=(
                Histogram("sglang:time_to_first_token_seconds", setting="--bucket-time-to-first-token"),
            ),
            per_token=(
                Histogram(
                    "sglang:request_time_per_output_token_seconds", setting="--bucket-inter-token-latency"
                ),
                Histogram(
                    "sglang:inter_token_latency_seconds",
                    by_token=True,
                    setting="--bucket-inter-token-latency",
                ),
            ),
            # Its probes are counted too, and those are GETs.
            errors=Series("sglang:http_responses_total", "status_code", "5..", only=("method", "POST")),
            dropped=Series("sglang:num_aborted_requests_total"),
            queued_seconds=Series("sglang:queue_time_seconds_sum"),
        ),
        port=30000,
        metrics_switch="--enable-metrics",
        # Its /health runs a generation, which is too dear for a liveness probe.
        ready_path="/ready",
        shared_memory=True,
        finishing_seconds=_NO_DEADLINE,
    ),
    "TGI": Runtime(
        MetricSet(
            waiting=Series("tgi_queue_size"),
            running=Series("tgi_batch_current_size"),
            latency=(Histogram("tgi_request_duration", setting=""),),
            per_token=(Histogram("tgi_request_mean_time_per_token_duration", setting=""),),
            errors=Series("tgi_request_failure", "err", "generation|incomplete"),
            dropped=Series("tgi_request_failure", "err", "dropped"),
            refused=Series("tgi_request_failure", "err", "overloaded"),
            queued_seconds=Series("tgi_request_queue_duration_sum"),
            starts_empty=True,
        ),
        port=80,
        ready_path="/health",
        live_path="/health",
        shared_memory=True,
        finishing_seconds=90,
        finishing_flag="--graceful-termination-timeout",
    ),
    "TEI": Runtime(
        MetricSet(
            waiting=Series("te_queue_size"),
            inputs=(Series("te_embed_count"), Series("te_predict_count")),
            latency=(Histogram("te_request_duration", setting=""),),
            errors=Series("te_request_failure", "err", "inference|backend"),
            dropped=Series("te_request_failure", "err", "dropped"),
            refused=Series("te_request_failure", "err", "overloaded"),
            queued_seconds=Series("te_request_queue_duration_sum"),
            starts_empty=True,
        ),
        port=80,
        ready_path="/health",
        live_path="/health",
        finishing_seconds=_NO_DEADLINE,
    ),
    "LlamaCpp": Runtime(
        MetricSet(
            waiting=Series("llamacpp:requests_deferred"),
            running=Series("llamacpp:requests_processing"),
            activity=Series("llamacpp:n_decode_total"),
        ),
        port=8080,
        metrics_switch="--metrics",
        ready_path="/health",
        live_path="/health",
        env={"LLAMA_ARG_ENDPOINT_METRICS": "1", "LLAMA_ARG_HOST": "0.0.0.0", "LLAMA_ARG_PORT": "{port}"},
    ),
    "Triton": Runtime(
        MetricSet(
            waiting=Series("nv_inference_pending_request_count"),
            first_token=(
                Histogram("nv_inference_first_response_histogram_ms", 1e-3, setting="the model's config"),
            ),
            answered=Series("nv_inference_request_success"),
            seconds=Series("nv_inference_request_duration_us", scale=_MICROSECONDS),
            queued_seconds=Series("nv_inference_queue_duration_us", scale=_MICROSECONDS),
            # Older versions give no reason.
            errors=Series("nv_inference_request_failure", "reason", "BACKEND|"),
            dropped=Series("nv_inference_request_failure", "reason", "CANCELED"),
            refused=Series("nv_inference_request_failure", "reason", "REJECTED"),
        ),
        port=8000,
        grpc_port=8001,
        metrics_port=8002,
        metrics_switch="--metrics-config histogram_latencies=true for its histogram",
        ready_path="/v2/health/ready",
        live_path="/v2/health/live",
        shared_memory=True,
        finishing_seconds=30,
        finishing_flag="--exit-timeout-secs",
    ),
    "Ollama": Runtime(
        port=11434,
        ready_path="/api/version",
        live_path="/api/version",
        # It would unload the model after five idle minutes, and still pass for ready.
        env={"OLLAMA_HOST": "0.0.0.0:{port}", "OLLAMA_KEEP_ALIVE": "-1"},
    ),
}
