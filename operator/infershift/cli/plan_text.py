"""A plan, for a person to read."""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from infershift.cli.planning import Report
from infershift.policy import words
from infershift.sizing.fit import gib

_LABEL_WIDTH, _LINE_WIDTH = 12, 100
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "gpu": ("GPU", str),
    "count": ("COUNT", str),
    "memoryGB": ("MEMORY", "{} GB".format),
    "kvCacheTokens": ("KV TOKENS", "{:,}".format),
    "requestSeconds": ("REQUEST", words.duration),
    "keepsLimits": ("LIMITS", lambda kept: "kept" if kept else "missed"),
    "replicas": ("REPLICAS", str),
    "perHour": ("COST", words.price),
}


def plan_text(report: Report) -> str:
    title = report.get("job") or report["name"]
    lines = [
        f"{title}: every figure is an estimate, at list prices of {report['pricesDated']} unless set",
        "",
    ]
    for label, text in _facts(report):
        lines += textwrap.wrap(
            text, _LINE_WIDTH, initial_indent=label.ljust(_LABEL_WIDTH), subsequent_indent=" " * _LABEL_WIDTH
        )
    if report.get("gpus"):
        lines += ["", "GPU types that fit, in order of choice:", *_table(report["gpus"])]
    return "\n".join(lines)


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    pool = f", in pool {report['pool']}" if report.get("pool") else ""
    yield "Placement", f"{report['placement']}{pool}. {report['reason']}"
    hardware, memory = report.get("hardware"), report["memory"]
    if "job" in report:
        yield "Hardware", f"{hardware}"
        yield "Memory", f"{gib(memory['neededGiB'])}: {memory['summary']}"
        return
    peak = report.get("peakReplicas", 0)
    at_peak = f"; {peak} needed at the peak" if peak > report["replicas"] else ""
    yield "Replicas", f"{report['replicas']}{f', each on {hardware}' if hardware else ''}{at_peak}"
    if hardware:
        yield from _memory(memory)
        yield "Speed", _speed(report["speed"])
    yield from _cost(report["cost"])
    if (rate := report.get("gpuCheaperAboveRequestsPerSecond")) is not None:
        yield (
            "Break-even",
            f"GPU costs less than CPU {f'above {rate:.3g} requests/s' if rate else 'at any rate'}",
        )
    for note in report["notes"]:
        yield "Note", note


def _memory(memory: Report) -> Iterator[tuple[str, str]]:
    available = f" of {gib(memory['availableGiB'])}" if memory["availableGiB"] else ""
    each = "each of " if memory["weightsGiB"] != memory["totalWeightsGiB"] else ""
    yield "Memory", f"{gib(memory['neededGiB'])}{available} on {each}{memory['device']}: {memory['summary']}"
    if memory["kvCacheTokens"]:
        yield "KV cache", f"room for {memory['kvCacheTokens']:,} tokens"


def _speed(speed: Report) -> str:
    alone = f"{words.duration(speed['requestSeconds'])} for a request alone"
    if speed["perTokenSeconds"]:
        first, each = words.duration(speed["firstTokenSeconds"]), words.duration(speed["perTokenSeconds"])
        alone += f" ({first} to the first token, then {each} each)"
    rate = speed["requestsPerSecondPerReplica"]
    return f"{alone}; a replica takes {rate:.3g} requests/s, {speed['concurrency']} at a time"


def _cost(cost: Report | None) -> Iterator[tuple[str, str]]:
    if cost is None:
        yield "Cost", "unknown, as this GPU has no list price; set gpu.costPerHour"
        return
    monthly = cost["monthly"]
    if "total" not in monthly:
        yield "Cost", f"${monthly['compute']:,.0f} a month for compute"
        return
    parts = ", ".join(f"{part} ${monthly[part]:,.2f}" for part in ("compute", "storage", "network"))
    yield "Cost", f"${monthly['total']:,.0f} a month for {cost['replicas']} always on: {parts}"
    expected = "" if cost["perUnit"] is None else f"{_dollars(cost['perUnit'])} at this traffic, and "
    yield "", f"per {cost['unit']}: {expected}{_dollars(cost['perUnitWhenBusy'])} when kept busy"


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.6f}".rstrip("0").rstrip(".")


def _table(rows: list[Report]) -> list[str]:
    columns = [
        [heading, *("-" if row[key] is None else show(row[key]) for row in rows)]
        for key, (heading, show) in _COLUMNS.items()
        if any(row.get(key) is not None for row in rows)
    ]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return ["   ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
