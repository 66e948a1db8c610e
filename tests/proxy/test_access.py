"""Who may use the recorder's port, and what it does with a request that is too large to keep."""

import hashlib
import socket
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import psutil
import pytest
from aiohttp import web

from shelfscope.proxy.server import LoopbackServer
from tests.proxy.provider import Recorder, post, question, scripted, serving


def test_only_a_client_with_the_token_and_no_foreign_header_is_forwarded(ws):
    seen = []
    with scripted(seen=seen) as url, Recorder(ws, url, "--out", "r.jsonl") as recorder:
        address, parts = f"{recorder.anthropic}/v1/messages", urlsplit(recorder.anthropic)
        token = parts.path.split("/")[1]
        for foreign in ({"Host": "site.test"}, {"Origin": "https://site.test"}, {"Origin": "null"}):
            assert post(address, question(), **foreign)[0] == 403
        for wrong in ("", "/" + "0" * len(token)):
            assert post(address.replace(f"/{token}", wrong), question())[0] == 404
        assert seen == []
        assert post(address, question(), Host=f"localhost:{parts.port}")[0] == 200
    assert token not in (ws / "r.jsonl").read_text()


def test_a_chosen_port_keeps_its_address_by_a_private_secret(home):
    def url_at(port):
        with LoopbackServer(port) as server:
            return server.url

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    first = url_at(port)
    assert url_at(port) == first
    assert urlsplit(url_at(0)).path != urlsplit(url_at(0)).path
    (secret,) = (home / ".").rglob("port-secret")
    assert secret.stat().st_mode & 0o777 == 0o600
    secret.unlink()
    assert url_at(port) != first


@pytest.mark.parametrize("has_length", [True, False])
def test_a_request_over_the_limit_is_passed_on_whole_and_not_held(ws, has_length):
    count, size, sent, sizes = 200, 2**20, hashlib.sha256(), []

    async def provider(http):
        got = hashlib.sha256()
        async for chunk in http.content.iter_any():
            got.update(chunk)
        return web.Response(text=got.hexdigest())

    def chunks(process):
        for number in range(count):
            chunk = bytes([number]) * size
            sent.update(chunk)
            sizes.append(process.memory_info().rss)
            yield chunk

    with serving(provider) as url, Recorder(ws, url) as recorder:
        headers = {"Content-Length": str(count * size)} if has_length else {}
        body = chunks(psutil.Process(recorder.process.pid))
        with urlopen(Request(f"{recorder.anthropic}/v1/messages", body, headers)) as response:
            assert response.read().decode() == sent.hexdigest()
    assert max(sizes) - sizes[0] < (50 if has_length else 120) * size
    assert "1 request could not be recorded" in recorder.err and "64 MiB" in recorder.err
