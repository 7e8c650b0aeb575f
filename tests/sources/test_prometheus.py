import asyncio
import json

import trustme
from aiohttp import web

from infershift.metering.rows import Fault
from infershift.runtimes.table import RUNTIMES
from infershift.sources.promql import PodInterest
from infershift.sources.querying import PrometheusClient
from infershift.sources.settings import PrometheusSettings
from infershift.web import app_runner
from tests.metering.support import vllm

# The bcrypt hash of "secret", as Prometheus wants it.
SECRET = "$2b$04$ViBbFTKKVGxj6gKXt4Wd.ep7JdAPM.Er7JwEybp2zv3O5ya.sELOy"
AWKWARD = 'a"} or vector(1) # \\ $1 é\n'


async def eventually(look_up, holds):
    async with asyncio.timeout(30):
        while not holds(found := look_up()):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
    return found


def serving(text):
    async def metrics(_):
        return web.Response(text=text)

    return app_runner(web.get("/metrics", metrics))


async def test_queries_stay_in_their_namespace_and_text_stays_text(lab):
    awkward = json.dumps(AWKWARD, ensure_ascii=False)
    await lab.add_pod(serving(vllm(waiting=1) + f'jobs{{key={awkward}}} 7\njobs{{key="a"}} 1\n'), "mine")
    await lab.add_pod(serving(vllm(waiting=2)), "mine2")
    await lab.add_pod(serving(vllm(waiting=3)), "theirs")
    queue = {"namespaces": ["mine"], "depth": {"metric": "jobs", "labels": {"key": AWKWARD}}}
    prometheus = lab.context(lab.start_prometheus().url, queues={AWKWARD: queue}).prometheus

    def pods(namespace, deployment="w-cpu"):
        return prometheus.pods("vLLM", PodInterest(namespace, (deployment,), RUNTIMES["vLLM"].metrics))

    await eventually(lambda: pods("theirs") and pods("mine2") and pods("mine"), bool)
    assert list(pods("mine")) == ["w-cpu-1"]
    for namespace, deployment in ((".*", "w-cpu"), (AWKWARD, AWKWARD)):
        assert await eventually(lambda: pods(namespace, deployment), lambda found: found is not None) == {}  # noqa: B023
    found = await eventually(lambda: prometheus.queue(AWKWARD), bool)
    assert found["depth"].rows[0].value == 7


async def test_a_thousand_workloads_share_one_query_which_carries_the_tenant_and_a_fresh_token(lab, tmp_path):
    seen = []

    async def query(request):
        seen.append((request.headers, request.query_string, (await request.post())["query"]))
        return web.json_response({"data": {"result": []}})

    await lab.add_pod(app_runner(web.post("/prefix/api/v1/query", query)))
    token = tmp_path / "token"
    token.write_text("first\n")
    prometheus = lab.context(
        f"http://{lab.targets[0][0]}/prefix/", token_file=token, headers={"X-Scope-OrgID": "team"}
    ).prometheus
    for number in range(1000):
        prometheus.pods("vLLM", PodInterest(f"team{number}", ("model",), RUNTIMES["vLLM"].metrics))
    await eventually(lambda: seen, bool)
    token.write_text("second\n")
    await eventually(lambda: seen, lambda seen: seen[-1][0]["Authorization"] == "Bearer second")
    headers, in_url, promql = seen[0]
    assert (headers["Authorization"], headers["X-Scope-OrgID"], in_url) == ("Bearer first", "team", "")
    assert all(f"team{number}" in promql for number in range(1000))
    assert {each[2] for each in seen} == {promql}


async def test_a_private_ca_and_basic_auth(lab, tmp_path, subtests):
    authority, stranger = trustme.CA(), trustme.CA()
    files = {name: tmp_path / name for name in ("ca", "stranger", "server", "user", "good", "bad")}
    authority.cert_pem.write_to_path(files["ca"])
    stranger.cert_pem.write_to_path(files["stranger"])
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(files["server"])
    for name, text in {"user": "operator", "good": "secret\n", "bad": "guess"}.items():
        files[name].write_text(text)
    tls = {"cert_file": str(files["server"]), "key_file": str(files["server"])}
    url = lab.start_prometheus(
        web_config={"tls_server_config": tls, "basic_auth_users": {"operator": SECRET}}
    ).url

    def query(ca="ca", password="good"):
        settings = PrometheusSettings(
            url=url, ca_file=files[ca], username_file=files["user"], password_file=tmp_path / password
        )
        return PrometheusClient(settings).query("vector(2)")

    assert query().series == [({}, 2.0)]
    for options, words in (
        ({"ca": "stranger"}, "prometheus.ca"),
        ({"password": "bad"}, "HTTP 401"),
        ({"password": "absent"}, "cannot read"),
    ):
        with subtests.test(words):
            answer = query(**options)
            assert isinstance(answer, Fault) and words in answer.message


async def test_a_spec_that_needs_prometheus_says_so_when_there_is_none(lab):
    context = lab.context("http://127.0.0.1")
    context.prometheus = None
    listener = lab.listener(context, "Prometheus", {"cpu": []})
    await listener.listen()
    assert "prometheus.url" in listener.heard.fault.message
