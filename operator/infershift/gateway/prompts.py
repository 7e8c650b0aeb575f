"""Where each OpenAI-style endpoint keeps its input, and how much of that there is."""

from dataclasses import dataclass
from typing import Any

from infershift.gateway.documents import MAX_DEPTH, Document, too_deep
from infershift.gateway.estimate import estimate_tokens

# The marks that a chat template puts around a message, beside its role.
_TOKENS_PER_MESSAGE = 3
# Short texts are estimated together, which is quicker. A long one is not worth copying.
_JOINED_UP_TO = 2**14
# What these cost depends on the model's encoder, and not on their length as text.
_MEDIA = frozenset(
    {"image", "image_url", "input_image", "image_embeds", "audio", "audio_url", "input_audio"}
    | {"video", "video_url", "input_video", "file", "input_file"}
)
# llama-server reads its own name for the limit first.
_OUTPUT_FIELDS = ("max_tokens", "max_completion_tokens", "n_predict")


@dataclass(frozen=True, slots=True)
class Endpoint:
    # Fields whose text the model reads. The first is named in errors.
    inputs: tuple[str, ...]
    # Fields that may hold a list of separate inputs or passages.
    lists: tuple[str, ...] = ()
    # Fields that limit the output. The first is set when the caller names none.
    outputs: tuple[str, ...] = ()
    # How many of those every server reads.
    honoured: int = 1
    # A field that the model reads again with each item.
    repeated: str | None = None


_RERANK = Endpoint(("documents", "texts"), lists=("documents", "texts"), repeated="query")
# By the end of the path, so that any prefix works. The longer of two alike comes first.
_ENDPOINTS = {
    "/chat/completions": Endpoint(
        ("messages", "tools", "functions", "documents"),
        lists=("documents",),
        outputs=_OUTPUT_FIELDS,
        honoured=2,
    ),
    "/completions": Endpoint(("prompt", "suffix"), lists=("prompt",), outputs=_OUTPUT_FIELDS),
    "/responses": Endpoint(("input", "instructions", "tools"), outputs=("max_output_tokens",)),
    "/embeddings": Endpoint(("input", "messages", "content"), lists=("input", "content")),
    "/rerank": _RERANK,
    "/reranking": _RERANK,
}


def endpoint_at(path: str) -> Endpoint | None:
    path = path.rstrip("/")
    for ending, endpoint in _ENDPOINTS.items():
        if path.endswith(ending):
            return endpoint
    return None


def count_items(endpoint: Endpoint, document: Document) -> int:
    items = 0
    for name in endpoint.lists:
        value = document.get(name)
        # A list of numbers is one input, already in tokens.
        if isinstance(value, list) and value and not isinstance(value[0], int):
            items += len(value)
    return max(1, items)


def count_tokens(endpoint: Endpoint, document: Document, items: int) -> int:
    tokens = 0.0
    for name in endpoint.inputs:
        if name in document:
            tokens += _tokens_in(document[name], with_keys=name in ("tools", "functions"))
    if isinstance(messages := document.get("messages"), list):
        tokens += _TOKENS_PER_MESSAGE * len(messages)
    if endpoint.repeated:
        tokens += items * _tokens_in(document.get(endpoint.repeated), with_keys=False)
    return round(tokens)


def _tokens_in(value: Any, *, with_keys: bool) -> float:
    """`with_keys` is for a schema, which the model is shown as JSON."""
    texts: list[str] = []
    others, level = 0.0, [value]
    for _ in range(MAX_DEPTH):
        inner: list[Any] = []
        for item in level:
            if isinstance(item, str):
                if len(item) < _JOINED_UP_TO:
                    texts.append(item)
                else:
                    others += estimate_tokens(item)
            elif isinstance(item, list):
                inner += item
            elif not isinstance(item, dict):
                others += item is not None
            elif with_keys:
                texts += (f'"{key}": ' for key in item)
                inner += item.values()
            elif isinstance(kind := item.get("type"), str) and kind in _MEDIA:
                inner += (item.get("text"), item.get("content"))
            elif _MEDIA.isdisjoint(item):
                inner += item.values()
            else:
                inner += (part for key, part in item.items() if key not in _MEDIA)
        if not inner:
            return others + estimate_tokens("".join(texts))
        level = inner
    raise too_deep()
