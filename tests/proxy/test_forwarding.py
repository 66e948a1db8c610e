import asyncio
import gzip
import http.client
import http.server
import json
import os
import socket
import ssl
import threading
from urllib.parse import urlsplit

import brotli
import pytest
import trustme
from aiohttp import web

from shelfscope.prompts.response import Tokens, reply
from shelfscope.prompts.wire import anthropic, write_response
from shelfscope.proxy.upstreams import ANTHROPIC, Upstreams
from shelfscope.runs.bodies import zstd
from tests.helpers import eventually
from tests.proxy.provider import KEY, Recorder, post, question, scripted, serving
from tests.sdks import ASK

ANSWER = reply("Weighing.", [("weigh", {"item": "clay"})], Tokens(10, 4, 90))
STREAM = write_response(anthropic, ANSWER, True)[1]


def test_every_sdk_streamed_or_not_gets_its_answer_and_is_recorded(ws, cli):
    seen = []
    with scripted(lambda received: ANSWER, seen) as url, Recorder(ws, url) as recorder:
        for name, ask in ASK.items():
            base = recorder.urls.get(f"{name.upper()}_BASE_URL", recorder.openai)
            base = recorder.gemini if name == "gemini" else base.removesuffix("/v1")
            for is_streamed in (False, True):
                assert ask(base, is_streamed) == (
                    "Weighing.",
                    [("weigh", {"item": "clay"})],
                    100,
                    4,
                )
    assert "recorded 8 turns in 8 runs, 800 tokens in and 32 out" in recorder.err
    runs = cli("runs", ws, "--json").json
    assert [(run["turns"], run["calls"]) for run in runs] == [(1, 1)] * 8
    raw = [cli("show", run["run"], ws, "--turn", 0, "--raw").out.encode() for run in runs]
    assert raw[::-1] == [received.raw for received in seen]
    file = runs[0]["file"]
    assert os.stat(file).st_mode & 0o777 == 0o600
    with open(file, encoding="utf-8") as opened:
        assert KEY not in opened.read() + recorder.err


def test_headers_status_and_unknown_paths_pass_unchanged(ws):
    seen = []

    async def odd(http):
        seen.append((http.method, http.raw_path, list(http.headers.items()), await http.read()))
        headers = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Location", "/elsewhere")]
        return web.Response(status=307, body=b"\xff\x00", headers=headers)

    with serving(odd) as url, Recorder(ws, f"{url}/gateway") as recorder:
        for base in (f"{url}/gateway", recorder.anthropic):
            parts = urlsplit(base)
            client = http.client.HTTPConnection(parts.netloc)
            client.request("PUT", f"{parts.path}/a%2Fb//c?x=%20&x=2", b"\x80", {"X-Odd": "1"})
            response = client.getresponse()
            assert (response.status, response.read()) == (307, b"\xff\x00")
            assert response.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
            client.close()
        assert post(recorder.anthropic.replace("/anthropic/", "/other/"), {})[0] == 404
    assert len(seen) == 2 and seen[0] == seen[1]
    assert "0 turns and 1 other request" in recorder.err


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("br", brotli.compress), ("zstd", zstd.compress)],
)
def test_compressed_bodies_pass_as_they_are_and_are_stored_decoded(ws, cli, encoding, compress):
    sent, answer = compress(json.dumps(question()).encode()), compress(STREAM)

    async def provider(http):
        assert await http.read() == sent
        return web.Response(body=answer, headers={"Content-Encoding": encoding})

    with serving(provider) as url, Recorder(ws, url) as recorder:
        assert (
            post(f"{recorder.anthropic}/v1/messages", sent, content_encoding=encoding)[2] == answer
        )
    (run,) = cli("runs", ws, "--json").json
    assert (run["about"], run["calls"]) == ("Hello there.", 1)


def test_a_stream_is_passed_on_as_it_arrives_and_leaving_cancels_it(ws, cli):
    cancelled = threading.Event()

    async def slow(http):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)
        await response.write(STREAM[: STREAM.index(b"\n\n") + 2])
        try:
            await asyncio.Future()
        finally:
            cancelled.set()

    with serving(slow) as url, Recorder(ws, url) as recorder:
        parts = urlsplit(recorder.anthropic)
        client = http.client.HTTPConnection(parts.netloc)
        client.request("POST", f"{parts.path}/v1/messages", json.dumps(question()))
        response = client.getresponse()
        assert response.readline() == b"event: message_start\n"
        response.close()
        client.close()
        assert cancelled.wait(30)
    (run,) = cli("runs", ws, "--json").json
    (turn,) = cli("show", run["run"], ws, "--json").json["turns"]
    assert "the agent closed the connection" in turn["error"]
    assert 0 < turn["first_byte_ms"] <= turn["duration_ms"]


def test_a_broken_stream_breaks_for_the_client_and_nothing_is_retried(ws):
    methods = []

    async def broken(http):
        methods.append(http.method)
        if http.method == "POST":
            response = web.StreamResponse()
            await response.prepare(http)
            await response.write(STREAM[:100])
        http.transport.close()
        return web.Response()

    with serving(broken) as url, Recorder(ws, url) as recorder:
        with pytest.raises(http.client.IncompleteRead):
            post(f"{recorder.anthropic}/v1/messages", question())
        client = http.client.HTTPConnection(urlsplit(recorder.openai).netloc)
        client.request("GET", f"{urlsplit(recorder.openai).path}/models")
        assert client.getresponse().status == 502
        client.close()
    assert methods == ["POST", "GET"]
    assert "the provider's connection broke" in recorder.err


def test_no_credential_is_stored_or_printed_even_if_an_error_quotes_it(ws, cli):
    async def refuse(http):
        message = f"wrong: {http.query['key']} and {http.headers['authorization'][7:]}"
        return web.json_response({"error": {"message": message}}, status=401)

    path, body = "/v1beta/models/m:generateContent?key=first-secret", {"contents": []}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        with serving(refuse) as url, Recorder(ws, url, "--out", "r.jsonl", env=dead) as recorder:
            answer = post(recorder.gemini + path, body, authorization="Bearer second-secret")[2]
            status, _, ours = post(recorder.anthropic + path, body)
    assert b"first-secret and second-secret" in answer
    assert status == 502 and b"no response from 127.0.0.1" in ours
    runs = cli("runs", ws, "--json").json
    shown = "".join(cli("show", run["run"], ws).out for run in runs)
    assert "wrong: ‹hidden› and ‹hidden›" in shown
    assert "-secret" not in shown + recorder.err + (ws / "r.jsonl").read_text() + ours.decode()


def test_the_users_proxy_is_used_unless_the_upstream_is_exempt(ws):
    targets = []

    async def proxy(http):
        targets.append(str(http.url))
        return web.json_response({})

    with serving(proxy) as proxy_url, scripted() as url:
        for exempt in ("", "127.0.0.1"):
            with Recorder(ws, url, env={"HTTP_PROXY": proxy_url, "NO_PROXY": exempt}) as recorder:
                post(f"{recorder.anthropic}/v1/messages", question())
    assert targets == [f"{url}/v1/messages"]


def test_traffic_goes_on_when_the_disk_is_full_or_a_body_is_not_json(ws):
    with scripted() as url:
        with Recorder(ws, url, "--out", "/dev/full") as full:
            assert post(f"{full.anthropic}/v1/messages", question())[0] == 200
        with Recorder(ws, url) as odd:
            assert post(f"{odd.anthropic}/v1/messages", b"not json")[0] == 400
    assert "1 request could not be recorded: /dev/full: No space left" in full.err
    assert "the request's body is not a JSON object" in odd.err


def test_after_kill_9_every_finished_turn_is_there(ws, cli):
    with scripted() as url, Recorder(ws, url) as recorder:
        for n in range(5):
            post(f"{recorder.anthropic}/v1/messages", question(f"Question {n}"))
        recorder.process.kill()
        eventually(lambda: recorder.process.poll() is not None)
    assert sum(run["turns"] for run in cli("runs", ws, "--json").json) == 5


def test_only_the_fixed_upstreams_are_reached():
    upstreams = Upstreams("http://here")
    assert upstreams.add("a", ANTHROPIC, "A") == "http://here/a"
    assert upstreams.add("a", "https://b.test/v1/?v=1", "B") == "http://here/a-2/v1?v=1"
    upstreams.add("c", "https://c.test/v1", "C", ("account", "https://d.test/api"))
    for path in ("/a@evil.test/", "//evil.test/a/", "http://evil.test/a/x", "/", "/a.evil.test"):
        assert upstreams.resolve(path, set()) is None
    assert upstreams.resolve("/a/messages", set()).address == f"{ANTHROPIC}/v1/messages"
    assert upstreams.resolve("/c/v1/responses", set()).address == "https://c.test/v1/responses"
    assert upstreams.resolve("/c/v1/responses", {"account"}) == (
        "https://d.test/api/responses",
        "https://d.test/api",
    )


def test_an_upstream_with_a_private_certificate_needs_the_users_ca_setting(ws):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ws / "ca.pem")
    # This server answers every POST with 501.
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}"
        for file, status, words in (("", 502, b"certificate"), ("ca.pem", 501, b"Unsupported")):
            with Recorder(ws, url, env={"NODE_EXTRA_CA_CERTS": file}) as recorder:
                got, _, body = post(f"{recorder.anthropic}/v1/messages", b"")
                assert got == status and words in body
        server.shutdown()
