"""The gateway's own way to the API server, against a stand-in with TLS."""

import ssl

import pytest
import trustme
from aiohttp import web

from e2e.harness.processes import free_ports
from infershift.kube import in_cluster
from infershift.kube.client import NoClusterError


@pytest.fixture
def port(monkeypatch, tmp_path):
    (port,) = free_ports(1)
    monkeypatch.setattr(in_cluster, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(port))
    return port


async def test_it_trusts_the_clusters_authority_and_follows_a_new_token(port, tmp_path):
    async def echo(request):
        return web.json_response({"token": request.headers["Authorization"], "query": dict(request.query)})

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    (tmp_path / "token").write_text("first")
    runner = web.ServerRunner(web.Server(echo))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=context).start()
    async with in_cluster.connect_gateway() as kube:
        query = {"labelSelector": "a/b=c,d in (e)"}
        assert await kube.get("/api", **query) == {"token": "Bearer first", "query": query}
        (tmp_path / "token").write_text("second\n")
        assert (await kube.get("/api"))["token"] == "Bearer second"
    await runner.cleanup()


async def test_a_pod_without_a_service_account_is_told_so(port):
    with pytest.raises(NoClusterError, match="cannot read the service account"):
        async with in_cluster.connect_gateway():
            pass
