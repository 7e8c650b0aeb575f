"""The API server's checks that span several fields of the spec."""

from infershift.api.fields import rule

_SERVER = "self.template.spec.containers[0]"
_NO_SERVER = (
    "!has(self.template) || !has(self.template.spec) || !has(self.template.spec.containers)"
    " || size(self.template.spec.containers) == 0"
)
_WORKERS = "self.routing == 'None'"


def _every_tier_has(*fields: str) -> str:
    """One of the fields, that is."""
    return " && ".join(
        f"(!has(self.{tier}) || {' || '.join(f'has(self.{tier}.{field})' for field in fields)})"
        for tier in ("cpu", "gpu")
    )


_NO_PODS = f"self.placement.mode == 'Recommend' || ({_every_tier_has('deploymentRef')})"
_BUDGETS = ("maxInputTokens", "maxOutputTokens", "maxItems")
_HAS_BUDGET = " || ".join(f"has(self.admission.{field})" for field in _BUDGETS)
_NEEDS_GATEWAY = "needs `routing: Gateway`, since only the gateway sees requests"

SPEC_RULES = (
    rule("has(self.cpu) || has(self.gpu)", "give a cpu tier, a gpu tier or both; `cpu: {}` is enough"),
    rule("self.placement.mode != 'CPU' || has(self.cpu)", "CPU needs spec.cpu", ".placement.mode"),
    rule("self.placement.mode != 'GPU' || has(self.gpu)", "GPU needs spec.gpu", ".placement.mode"),
    rule(
        f"{_NO_PODS} || !({_NO_SERVER})",
        "needs a container, unless every tier has a deploymentRef; the first is the server",
        ".template.spec.containers",
    ),
    rule(
        f"{_NO_SERVER} || {_WORKERS} || has(self.port)"
        f" || (has({_SERVER}.ports) && size({_SERVER}.ports) == 1)",
        "is required unless the server declares exactly one port",
        ".port",
    ),
    rule(
        f"{_NO_SERVER} || {_NO_PODS} || has({_SERVER}.image)"
        f" || ({_every_tier_has('image', 'deploymentRef')})",
        "the server needs an image, here or in every tier",
        ".template.spec.containers",
    ),
    rule(
        f"{_NO_SERVER} || {_WORKERS} || !has({_SERVER}.lifecycle) || !has({_SERVER}.lifecycle.preStop)",
        "remove the server's lifecycle.preStop: infershift sets that hook to drain it",
        ".template.spec.containers",
    ),
    rule(
        "!has(self.cpu) || !has(self.gpu) || !has(self.cpu.deploymentRef) || !has(self.gpu.deploymentRef)"
        " || self.cpu.deploymentRef.name != self.gpu.deploymentRef.name",
        "the two tiers cannot share a Deployment",
        ".gpu.deploymentRef",
    ),
    rule(
        f"({_WORKERS}) == has(self.signals.queue)",
        "goes with `routing: None`, and that needs it: name one of the chart's queueSources",
        ".signals.queue",
    ),
    rule(
        f"!({_WORKERS}) || !(has(self.latency.timeToFirstToken) || has(self.latency.timePerOutputToken)"
        " || (has(self.latency.tolerance) && self.latency.tolerance == 'Interactive'))",
        "a job queue has no tokens: give p95, which is read as the time to drain the backlog",
        ".latency",
    ),
    rule(
        "self.routing != 'Direct' || !has(self.placement.idleAfter) || self.placement.idleAfter == 'Never'",
        "with `routing: Direct` nothing could hold a request or wake the workload; use `routing: Gateway`",
        ".placement.idleAfter",
    ),
    rule(
        "!has(self.schedules) || self.schedules.all(each, !has(each.placement)"
        " || (each.placement == 'CPU' ? has(self.cpu) : has(self.gpu)))",
        "a schedule pins a tier that the spec does not have",
        ".schedules",
    ),
    rule(
        f"!has(self.schedules) || {_WORKERS} || self.schedules.all(each, !each.finishBacklog)",
        "finishBacklog is for a job queue, and needs `routing: None`",
        ".schedules",
    ),
    *(
        rule(
            f"self.routing == 'Gateway' || !has(self.admission.{field})",
            _NEEDS_GATEWAY,
            f".admission.{field}",
        )
        for field in (*_BUDGETS, "patientLimit")
    ),
    rule(
        "self.admission.gpuHeader != 'Honor' || (self.routing == 'Gateway' && has(self.gpu))",
        "Honor needs spec.gpu and `routing: Gateway`",
        ".admission.gpuHeader",
    ),
    rule(
        "self.admission.overBudget != 'Shorten' || has(self.admission.maxOutputTokens)",
        "Shorten needs admission.maxOutputTokens",
        ".admission.overBudget",
    ),
    rule(
        f"self.admission.overBudget != 'PreferGPU' || (has(self.gpu) && ({_HAS_BUDGET}))",
        "PreferGPU needs spec.gpu, and maxInputTokens, maxOutputTokens or maxItems",
        ".admission.overBudget",
    ),
)
