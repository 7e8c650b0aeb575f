import gzip
import json

import openai
import pytest
from aiohttp import web

from infershift.gateway.admission import admit
from infershift.gateway.estimate import estimate_tokens
from infershift.gateway.refusals import RefusalError
from infershift.routing.table import Route, RoutingTable
from tests.gateway.conftest import Gate, answer

CHAT = "/v1/chat/completions"
BUDGET = {"max_input_tokens": 100, "max_output_tokens": 32, "max_items": 3}
LONG = "many words " * 100


def chat(content="hello", **fields):
    return {"model": "m", "messages": [{"role": "user", "content": content}], **fields}


def admitted(body, path=CHAT, encoding="", **changes):
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    return admit(RoutingTable(**BUDGET | changes), path, raw, encoding, 2**23)


def refusal_of(*args, **options):
    with pytest.raises(RefusalError) as caught:
        admitted(*args, **options)
    return json.loads(caught.value.body)["error"]


@pytest.mark.parametrize(
    ("path", "body", "code", "param"),
    [
        (CHAT, chat(LONG), "context_length_exceeded", "messages"),
        (CHAT, chat([{"type": "text", "text": LONG}]), "context_length_exceeded", "messages"),
        (CHAT, chat("长" * 90), "context_length_exceeded", "messages"),
        (CHAT, chat(tools=[{"function": {"description": LONG}}]), "context_length_exceeded", "messages"),
        (f"/proxy{CHAT}/", chat(max_tokens=33), "max_tokens_exceeded", "max_tokens"),
        (CHAT, chat(max_tokens=8, max_completion_tokens=99), "max_tokens_exceeded", "max_completion_tokens"),
        (CHAT, chat(max_tokens=8, n_predict=-1), "max_tokens_exceeded", "n_predict"),
        (CHAT, chat(max_tokens=20, n=2), "max_tokens_exceeded", "max_tokens"),
        (CHAT, chat(n=33), "max_tokens_exceeded", "n"),
        (CHAT, chat(max_tokens="999"), "invalid_type", "max_tokens"),
        ("/v1/completions", {"prompt": list(range(101))}, "context_length_exceeded", "prompt"),
        ("/v1/completions", {"prompt": ["a"] * 4}, "too_many_items", "prompt"),
        (
            "/v1/responses",
            {"input": "a", "max_output_tokens": 33},
            "max_tokens_exceeded",
            "max_output_tokens",
        ),
        ("/v1/embeddings", {"input": [[1], [2], [3], [4]]}, "too_many_items", "input"),
        ("/v1/embeddings", {"input": ["word " * 60] * 2}, "context_length_exceeded", "input"),
        ("/v1/rerank", {"query": "q", "documents": [{"text": "a"}] * 4}, "too_many_items", "documents"),
        ("/rerank", {"query": "word " * 40, "texts": ["a"] * 3}, "context_length_exceeded", "documents"),
        (CHAT, b'{"messages": [', "invalid_json", None),
        (CHAT, b"[]", "invalid_json", None),
        (CHAT, b'{"messages": ' + b"[" * 600 + b"]" * 600 + b"}", "json_too_deep", None),
        (CHAT, b'{"a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "json_too_deep", None),
        (CHAT, b'{"a": [' + b"{}," * 1_000_001 + b"{}]}", "json_too_large", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_request_over_budget_is_refused_with_its_cause(path, body, code, param):
    error = refusal_of(body, path)
    assert (error["code"], error["param"], error["type"]) == (code, param, "invalid_request_error")


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT, chat(max_tokens=32)),
        (CHAT, chat([{"type": "image_url", "image_url": {"url": "A" * 10**6}}], max_completion_tokens=1)),
        (CHAT, chat("half an emoji: \ud83d", max_tokens=1)),
        ("/v1/embeddings", {"input": list(range(100))}),
        ("/v1/rerank", {"query": "q", "documents": ["a", "b", "c"]}),
    ],
)
def test_a_request_within_budget_is_left_alone(path, body):
    result = admitted(body, path)
    assert (result.body, result.output_cap, result.prefers_gpu) == (None, None, False)


def test_other_paths_are_not_read():
    assert admitted(b"not json", "/v1/audio/transcriptions") is None


def test_a_missing_output_limit_is_added_and_no_other_byte_changes():
    body = b'{ "seed": 123456789012345678901234567890,\n "prompt": "}" }\n'
    assert admitted(body, "/v1/completions").body == body[:-2] + b',"max_tokens":32}'
    assert json.loads(admitted(chat(max_tokens=None, n=4)).body) == chat(max_tokens=8, n=4)


def test_shorten_lowers_the_output_and_never_drops_input():
    request = chat("é \ud83d", seed=10**30, metadata={"max_completion_tokens": 9}, max_completion_tokens=500)
    result = admitted(request, over_budget="Shorten")
    assert (json.loads(result.body), result.output_cap) == (request | {"max_completion_tokens": 32}, 32)
    assert refusal_of(chat(LONG), over_budget="Shorten")["code"] == "context_length_exceeded"


def test_a_limit_that_cannot_be_lowered_is_refused():
    body = b'{"max\\u005ftokens": 999, "a": {"max_tokens": 999}}'
    assert refusal_of(body, over_budget="Shorten")["code"] == "max_tokens_exceeded"


def test_compression_does_not_hide_a_request():
    assert refusal_of(gzip.compress(json.dumps(chat(LONG)).encode()), encoding="gzip")["param"] == "messages"
    assert refusal_of(gzip.compress(b" " * 2**24, 1), encoding="gzip")["code"] == "body_too_large"
    assert refusal_of(b"x", encoding="br")["code"] == "encoding_not_supported"


# Counted by the tokenizers of SmolLM2, which is made for English, and of XLM-RoBERTa, which is multilingual.
@pytest.mark.parametrize(
    ("text", "english", "multilingual"),
    [
        ("The invoice from March was paid twice, and the customer asks for a refund.", 16, 19),
        ("Die Rechnung vom März wurde doppelt bezahlt, und der Kunde bittet um Erstattung.", 33, 17),
        ("Счёт за март был оплачен дважды, и клиент просит вернуть деньги.", 49, 20),
        ("三月份的发票被支付了两次。客户要求退款。", 39, 15),
        ("मार्च के बिल का भुगतान दो बार हुआ और ग्राहक पैसे वापस चाहता है।", 71, 15),
        ("for (int i = 0; i < n; i++) { sum += a[i] * b[i]; }", 28, 29),
        ("1043.25, 88.10, 7.75, 20931.00, 415.60", 38, 20),
    ],
    ids=["English", "German", "Russian", "Chinese", "Hindi", "code", "numbers"],
)
def test_the_estimate_is_near_or_between_real_tokenizers(text, english, multilingual):
    assert 0.8 * min(english, multilingual) <= estimate_tokens(text) <= 1.25 * max(english, multilingual)


def test_a_long_text_is_sampled_without_bias():
    text = "".join(f"{number} {'word' * (number % 3)} 字, " for number in range(40_000))
    whole = sum(estimate_tokens(text[start : start + 5000]) for start in range(0, len(text), 5000))
    assert estimate_tokens(text) == pytest.approx(whole, rel=0.1)


@pytest.mark.parametrize("through", [0, 1], ids=["owner", "forwarded"])
async def test_the_openai_client_sees_the_refusal_and_the_cap(bench, through):
    async def echo(request):
        return web.json_response({"id": str((await request.json())["max_tokens"])})

    await bench.add_server(echo)
    await bench.add_gateway()
    bench.configure(**BUDGET, over_budget="Shorten")
    async with openai.AsyncOpenAI(base_url=f"{bench.gateways[through].url}/v1", api_key="unused") as client:
        with pytest.raises(openai.BadRequestError, match="maxInputTokens") as refusal:
            await client.chat.completions.create(**chat(LONG))
        assert refusal.value.code == "context_length_exceeded"
        for asked, sent, header in ((1000, "32", "32"), (openai.omit, "32", "32"), (5, "5", None)):
            raw = await client.chat.completions.with_raw_response.create(**chat(max_tokens=asked))
            assert (raw.parse().id, raw.headers.get("X-Infershift-Max-Output-Tokens")) == (sent, header)
    assert bench.snapshot(through).arrivals == 3


async def test_a_capped_request_that_came_compressed_goes_on_plain(bench):
    async def echo(request):
        return web.json_response([request.headers.get("Content-Encoding"), await request.json()])

    await bench.add_server(echo)
    bench.configure(**BUDGET)
    body = gzip.compress(json.dumps(chat()).encode())
    response = await bench.call(path=CHAT, data=body, headers={"Content-Encoding": "gzip"})
    assert json.loads(response.payload) == [None, chat(max_tokens=32)]


async def test_without_a_budget_nothing_is_read_or_changed(bench):
    await bench.add_server(gate := Gate())
    gate.opened.set()
    assert (await bench.call(path=CHAT, data=b"[" * 5000)).status == 200
    assert gate.seen == [b"[" * 5000]


@pytest.mark.parametrize("through", [0, 1], ids=["owner", "forwarded"])
async def test_a_spare_gpu_takes_only_what_the_spec_allows(bench, through):
    await bench.add_server(answer)
    await bench.add_server(answer, "gpu")
    await bench.add_gateway()

    async def target(body, **headers):
        response = await bench.call(through, CHAT, json=body, headers=headers)
        return response.headers["X-Infershift-Target"]

    hot = {"X-Infershift-Prefer": "gpu", "X-Infershift-Admitted": "0 0 1"}
    bench.configure(**BUDGET, over_budget="PreferGPU", routes=(Route("cpu", 2, 1), Route("gpu", 2, 0, True)))
    assert [await target(chat(LONG)), await target(chat(max_tokens=99))] == ["gpu", "gpu"]
    assert [await target(chat()), await target(chat(), **hot)] == ["cpu", "cpu"]
    bench.configure(honors_gpu_header=True)
    assert await target(chat(), **hot) == "gpu"
    bench.configure(routes=(Route("cpu", 2, 1), Route("gpu", 2, 0)))
    assert await target(chat(LONG), **hot) == "cpu"
