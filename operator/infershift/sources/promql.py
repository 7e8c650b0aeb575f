"""Builds the queries. Every name and value from a resource or the chart goes in as a quoted string.

A query returns the samples and the time of their scrape together, so the two cannot disagree.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from infershift.runtimes.profile import MetricSet
from infershift.sources.settings import PrometheusSettings, QueueSource

# Marks the rows that we compute.
ROLE_LABEL = "infershift_role"
SCRAPED_AT = "scraped_at"
EXCESSIVE = "excessive"
MAX_SERIES = 600
# A pod may be scraped by two jobs, which must not be added up.
TARGET_LABELS = ("job", "instance")


@dataclass(frozen=True)
class PodInterest:
    namespace: str
    # Whose pods.
    deployments: tuple[str, ...]
    metrics: MetricSet


def pod_query(interests: Iterable[PodInterest], settings: PrometheusSettings) -> str:
    """A workload's metric names are looked up only in the namespaces that asked for those names."""
    by_metrics: defaultdict[MetricSet, list[PodInterest]] = defaultdict(list)
    for interest in interests:
        by_metrics[interest.metrics].append(interest)
    target = ", ".join((settings.namespace_label, settings.pod_label, *TARGET_LABELS))
    terms = []
    for metrics, group in by_metrics.items():
        # Kubernetes cuts a long name short to make a pod's.
        prefixes = {name[:57] for interest in group for name in interest.deployments}
        where = (
            f"{settings.namespace_label}=~{_any_of({interest.namespace for interest in group})}, "
            f"{settings.pod_label}=~{_any_of(prefixes, '.*')}"
        )
        labels = ", ".join(("__name__", target, "le", *metrics.label_names))
        sums = f"sum by ({labels}) ({{__name__=~{_any_of(metrics.names)}, {where}}})"
        # One team's pod must not make the answer too large for everyone.
        excessive = f"(count by ({target}) ({sums}) > {MAX_SERIES})"
        terms += [f"({sums} unless on ({target}) {excessive})", _marked(excessive, EXCESSIVE)]
        times = [f"timestamp({{__name__={_quoted(name)}, {where}}})" for name in metrics.anchors]
        if metrics.starts_empty:
            # Only a scrape that worked and found nothing tells an unused server from a lost one.
            up, samples = f"up{{{where}}}", f"scrape_samples_scraped{{{where}}}"
            times.append(f"(timestamp({up}) and {up} == 1 and {samples} == 0)")
        terms.append(_marked(f"min by ({target}) ({' or '.join(times)})", SCRAPED_AT))
    return f" or on (__name__, {ROLE_LABEL}, {target}) ".join(terms)


def queue_query(queues: Mapping[str, QueueSource]) -> str:
    terms = []
    for name, source in queues.items():
        for role, series in source.by_role.items():
            labels = {"__name__": series.metric} | series.labels
            selector = f"{{{', '.join(f'{label}={_quoted(value)}' for label, value in labels.items())}}}"
            terms.append(_marked(f"sum({selector})", f"{name}/{role}"))
            terms.append(_marked(f"min(timestamp({selector}))", f"{name}/{role}/{SCRAPED_AT}"))
    return " or ".join(terms)


def _marked(expression: str, role: str) -> str:
    # In a replacement, $ names a group.
    return f'label_replace({expression}, "{ROLE_LABEL}", {_quoted(role.replace("$", "$$"))}, "", "")'


def _any_of(texts: Collection[str], suffix: str = "") -> str:
    return _quoted("|".join(re.escape(text) + suffix for text in sorted(texts)))


def _quoted(text: str) -> str:
    """PromQL's strings are Go's, which take JSON's escapes."""
    return json.dumps(text, ensure_ascii=False)
