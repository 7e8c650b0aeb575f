"""Requests that a server would run beyond the budget, though no usual field says so."""

import orjson
import pytest

from infershift.gateway.admission import admit
from infershift.gateway.refusals import RefusalError
from infershift.routing.table import RoutingTable

TABLE = RoutingTable(max_input_tokens=100, max_output_tokens=50)


def admitted(path, **body):
    return admit(TABLE, path, orjson.dumps(body), "", 2**20)


@pytest.mark.parametrize(
    ("path", "asked", "limit"),
    [
        ("/v1/chat/completions", {"n_predict": 7}, 7),
        ("/v1/chat/completions", {"n_predict": 7, "max_tokens": None}, 7),
        ("/v1/completions", {"max_completion_tokens": 9}, 9),
    ],
)
def test_a_limit_that_only_some_servers_read_is_repeated_in_the_usual_field(path, asked, limit):
    assert orjson.loads(admitted(path, prompt="a", **asked).body) == {
        "prompt": "a",
        **asked,
        "max_tokens": limit,
    }


@pytest.mark.parametrize("message", [{"type": "file", "content": "word " * 500}, {"content": " " * 50_000}])
def test_text_counts_however_it_is_dressed(message):
    with pytest.raises(RefusalError):
        admitted("/v1/chat/completions", messages=[message])


def test_an_image_with_no_type_is_not_text():
    part = {"image_url": {"url": "data:image/png;base64," + "A" * 9000}}
    assert admitted("/v1/chat/completions", messages=[{"content": [part]}]).input_tokens < 10
