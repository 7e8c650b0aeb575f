from typing import get_args

import pytest

from infershift.api.signals import Metrics
from infershift.api.spec import WorkloadSpec
from infershift.metering.gaps import unjudged_limits
from infershift.routing.table import Limits
from infershift.runtimes.table import RUNTIMES
from tests.metering.support import Watcher, histogram, vllm

TGI_EDGES = [0.0001 * 1.5**power for power in range(1, 36)]
CUSTOM = Metrics(
    waiting="app_waiting", running="app_running", latency="app_seconds", errors="app_errors_total"
)


def sglang(answers, failures):
    return (
        'sglang:num_queue_reqs{tp_rank="0"} 3\nsglang:num_running_reqs{tp_rank="0"} 2\n'
        f'sglang:http_responses_total{{endpoint="/generate",status_code="200"}} {len(answers)}\n'
        f'sglang:http_responses_total{{method="POST",status_code="500"}} {failures}\n'
        f'sglang:http_responses_total{{method="GET",status_code="503"}} {len(answers)}\n'
        f"sglang:num_aborted_requests_total {failures}\n"
        + histogram("sglang:e2e_request_latency_seconds", answers[::2], (1, 2, 10), 'is_streaming="true"')
        + histogram("sglang:e2e_request_latency_seconds", answers[1::2], (1, 2, 10), 'is_streaming="false"')
    )


def hugging_face(prefix, error):
    def scrape(answers, failures):
        kinds = (error, "overloaded", "validation")
        return (
            f"{prefix}_queue_size 3\ntgi_batch_current_size 2\n"
            + "".join(f'{prefix}_request_failure{{err="{kind}"}} {failures}\n' for kind in kinds)
            + histogram(f"{prefix}_request_duration", answers, TGI_EDGES)
        )

    return scrape


def custom(answers, failures):
    return f"app_waiting 3\napp_running 2\napp_errors_total {failures}\n" + histogram("app_seconds", answers)


@pytest.mark.parametrize(
    ("runtime", "scrape", "dropped"),
    [
        ("SGLang", sglang, 1),
        ("TGI", hugging_face("tgi", "generation"), 1),
        ("TEI", hugging_face("te", "inference"), 1),
        ("Generic", custom, 0),
    ],
)
def test_a_runtime_with_histograms_is_counted_alike(runtime, scrape, dropped):
    watcher = Watcher(runtime, CUSTOM.metric_set() if runtime == "Generic" else None, latency=10)
    watcher.see(scrape([0.5] * 7, 5))
    traffic = watcher.see(scrape([0.5] * 25 + [14] * 2, 6))
    counts = traffic.recent
    assert (counts.met, counts.late, counts.errors, counts.dropped, counts.unsure) == (18, 2, 1, dropped, 0)
    assert (traffic.waiting, traffic.complete, watcher.signals.fault) == (3, True, None)


def test_an_edge_that_cannot_be_typed_is_offered_to_three_digits_and_then_works():
    def verdict(limit):
        watcher = Watcher("TGI", latency=limit)
        watcher.see("")
        watcher.see(hugging_face("tgi", "generation")([1.0] * 20, 0))
        return watcher.verdict

    assert "this server's are fixed" in verdict(1.05).clause
    assert "set the limit to 748ms or 1.12s" in verdict(1.05).clause
    assert verdict(1.12).met is True


@pytest.mark.parametrize(("runtime", "is_idle"), [("TGI", True), ("TEI", True), ("vLLM", False)])
def test_an_empty_scrape_is_idleness_only_for_a_server_that_starts_empty(runtime, is_idle):
    watcher = Watcher(runtime)
    watcher.see("")
    assert watcher.see("").complete is is_idle


@pytest.mark.parametrize("text", [vllm([1], running=9), "<html>"])
def test_another_servers_answer_does_not_pass_for_an_unused_tgi(text):
    watcher = Watcher("TGI")
    watcher.see(text)
    assert watcher.see(text) is None and "tgi_" in watcher.signals.fault.message


def test_teis_queue_of_inputs_is_read_as_requests():
    watcher = Watcher("TEI", latency=1.12)
    for answers in range(10, 100, 10):
        latencies = histogram("te_request_duration", [0.6] * answers, TGI_EDGES)
        traffic = watcher.see(f"te_queue_size 160\nte_embed_count {32 * answers}\n{latencies}")
    assert (traffic.waiting, traffic.overdue, watcher.verdict.met) == (5, 0, True)


def test_long_requests_that_end_together_are_not_read_as_a_crowd():
    watcher, running = Watcher("Triton", latency=60), []
    for second in range(100):
        done = 4 * (second // 20)
        counters = f"nv_inference_request_success {done}\nnv_inference_request_duration_us {done * 20e6}"
        running.append(
            watcher.see(f"nv_inference_pending_request_count 0\n{counters}").in_flight.get("gpu", 0)
        )
    assert 2 <= min(running[40:]) <= max(running) <= 7 and not watcher.signals.slots


def test_triton_is_timed_by_its_sums_and_no_limit_is_claimed():
    def scrape(count):
        return "\n".join(
            f'nv_inference_{name}{{model="m",version="1"}} {value}'
            for name, value in {
                "pending_request_count": 1,
                "request_success": count,
                "request_duration_us": count * 500_000,
                "queue_duration_us": count * 100_000,
            }.items()
        )

    watcher = Watcher("Triton")
    watcher.see(scrape(0))
    traffic = watcher.see(scrape(20))
    assert (traffic.in_flight, traffic.recent.unsure, watcher.verdict.met) == ({"gpu": 8}, 20, None)
    sample = traffic.samples["gpu"][0]
    assert (sample.latency, sample.wait) == pytest.approx((0.5, 0.1))


def test_llama_server_gives_a_queue_and_idleness_but_no_rate():
    def scrape(deferred, processing, decodes):
        return (
            f"llamacpp:requests_deferred {deferred}\nllamacpp:requests_processing {processing}\n"
            f"llamacpp:n_decode_total {decodes}"
        )

    watcher = Watcher("LlamaCpp")
    for second in range(4):
        traffic = watcher.see(scrape(3, 2, second))
    assert (traffic.demand, traffic.counted, traffic.complete) == (5, False, True)
    assert watcher.signals.slots == {"gpu": (2, True)}
    # A request that came and went between two scrapes.
    assert watcher.see(scrape(0, 0, 9), seconds=30).idle_seconds == 0
    assert watcher.see(scrape(0, 0, 9), seconds=30).idle_seconds == 30


@pytest.mark.parametrize(
    ("runtime", "limits", "advice"),
    [
        ("vLLM", Limits(1, 1, 1), ""),
        ("TGI", Limits(1, None, 1), ""),
        ("TGI", Limits(1, 1), "no histogram of time to first token, so timeToFirstToken cannot be judged"),
        ("Triton", Limits(1), "no histogram of request latency, so p95 cannot be judged"),
        ("LlamaCpp", Limits(1), "`routing: Gateway` would measure"),
        ("Ollama", Limits(1), "reports no load and no latency"),
        ("Generic", Limits(1), "set spec.runtime or spec.signals.metrics"),
    ],
)
def test_a_signal_that_a_runtime_lacks_is_named(runtime, limits, advice):
    clause = unjudged_limits(runtime, RUNTIMES[runtime].metrics, limits, custom=False)
    assert advice in clause and bool(clause) == bool(advice)


def test_the_resource_offers_every_preset():
    assert get_args(WorkloadSpec.model_fields["runtime"].annotation) == tuple(RUNTIMES)
