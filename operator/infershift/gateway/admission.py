"""Holds a request to the workload's budget. With no budget, no body is read as JSON or changed."""

from dataclasses import dataclass

from infershift.gateway import documents
from infershift.gateway.documents import Document
from infershift.gateway.prompts import Endpoint, count_items, count_tokens, endpoint_at
from infershift.gateway.refusals import RefusalError
from infershift.routing.table import RoutingTable


@dataclass(slots=True)
class Admitted:
    input_tokens: int
    prefers_gpu: bool = False
    # If the gateway set the output limit: that limit, and the uncompressed body that holds it.
    output_cap: int | None = None
    body: bytes | None = None


def admit(table: RoutingTable, path: str, body: bytes, encoding: str, max_body: int) -> Admitted | None:
    """None if no budget applies to this path."""
    endpoint = endpoint_at(path)
    if endpoint is None or not (table.max_input_tokens or table.max_items or endpoint.outputs):
        return None
    text = body if encoding in ("", "identity") else documents.decompressed(body, encoding, max_body)
    document = documents.parse(text)
    items = count_items(endpoint, document)
    admitted = Admitted(count_tokens(endpoint, document, items))

    if 0 < table.max_items < items:
        message = f"The request has {items} items, over the limit of {table.max_items} (admission.maxItems)."
        _over_budget(table, admitted, RefusalError(400, "too_many_items", message, endpoint.lists[0]))
    if 0 < table.max_input_tokens < admitted.input_tokens:
        message = (
            f"The input is about {admitted.input_tokens} tokens, over the limit of {table.max_input_tokens} "
            "(admission.maxInputTokens). The count is an estimate from the text's characters."
        )
        _over_budget(
            table, admitted, RefusalError(400, "context_length_exceeded", message, endpoint.inputs[0])
        )
    if table.max_output_tokens and endpoint.outputs and document:
        _limit_output(table, endpoint, document, text, admitted)
    return admitted


def _over_budget(table: RoutingTable, admitted: Admitted, refusal: RefusalError) -> None:
    if table.over_budget != "PreferGPU":
        raise refusal
    admitted.prefers_gpu = True


def _limit_output(
    table: RoutingTable, endpoint: Endpoint, document: Document, text: bytes, admitted: Admitted
) -> None:
    most = table.max_output_tokens
    choices = max(1, _whole_number(document, "n") or 1, _whole_number(document, "best_of") or 1)
    if choices > most:
        message = f"{choices} choices cannot fit in {most} output tokens (admission.maxOutputTokens)."
        _over_budget(table, admitted, RefusalError(400, "max_tokens_exceeded", message, "n"))
    cap = max(1, most // choices)
    asked = {name: count for name in endpoint.outputs if (count := _whole_number(document, name)) is not None}
    # To llama-server and Ollama, a negative limit is none.
    over = [name for name, count in asked.items() if not 0 <= count <= cap]
    # Most servers ignore llama-server's name, and the newer name on /completions.
    is_limited = any(name in asked for name in endpoint.outputs[: endpoint.honoured])
    if is_limited and not over:
        return
    if over and table.over_budget != "Shorten":
        each = f" for each of {choices} choices" if choices > 1 else ""
        message = f"{over[0]} must be from 0 to {cap}{each} (admission.maxOutputTokens)."
        _over_budget(table, admitted, RefusalError(400, "max_tokens_exceeded", message, over[0]))
        return
    admitted.output_cap = cap if over else min((cap, *asked.values()))
    usual = endpoint.outputs[0]
    must_add = not is_limited and usual not in document
    lowered = over if is_limited or must_add else [*over, usual]
    if lowered:
        # The body is about to be parsed again, and may be large.
        document.clear()
    for name in lowered:
        text = documents.with_value(text, name, admitted.output_cap)
    admitted.body = documents.with_field(text, usual, admitted.output_cap) if must_add else text


def _whole_number(document: Document, name: str) -> int | None:
    value = document.get(name)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    raise RefusalError(400, "invalid_type", f"{name} must be a whole number.", name)
