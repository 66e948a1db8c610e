"""An MCP server of the handshake era on loopback HTTP, with SSE, sessions and OAuth on request."""

import contextlib
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, body=None, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)

    def stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for name, data in events:
            self.wfile.write(f"event: {name}\ndata: {data}\n\n".encode())

    def do_GET(self):
        url, query = self.server.url, parse_qs(urlsplit(self.path).query)
        if self.path == "/sse":
            self.server.events.put(("endpoint", "/messages"))
            self.stream(iter(self.server.events.get, None))
        elif self.server.kind == "oauth" and "protected-resource" in self.path:
            self.reply(200, {"resource": f"{url}/mcp", "authorization_servers": [url]})
        elif self.server.kind == "oauth" and "authorization-server" in self.path:
            ends = {
                f"{name}_endpoint": f"{url}/{name}"
                for name in ("authorization", "token", "registration")
            }
            self.reply(
                200,
                {
                    "issuer": url,
                    "response_types_supported": ["code"],
                    "code_challenge_methods_supported": ["S256"],
                    **ends,
                },
            )
        elif self.path.startswith("/authorization"):
            self.server.sign_ins += 1
            self.server.asked = query
            back = urlencode({"code": "c", "state": query["state"][0]})
            self.reply(302, Location=f"{query['redirect_uri'][0]}?{back}")
        else:
            self.reply(405 if self.path == "/mcp" else 404)

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/token":
            server.credentials = f"{body} {self.headers['Authorization']}"
            self.reply(
                200, {"access_token": server.token, "token_type": "Bearer", "refresh_token": "r"}
            )
        elif self.path == "/registration":
            self.reply(201, json.loads(body) | {"client_id": "id"})
        elif self.path not in ("/mcp", "/messages"):
            self.reply(405)
        elif (
            server.kind in ("oauth", "locked")
            and self.headers["Authorization"] != f"Bearer {server.token}"
        ):
            self.reply(401, WWW_Authenticate="Bearer")
        elif self.headers["Mcp-Session-Id"] not in (None, str(server.session)):
            self.reply(404)
        else:
            self.answer(json.loads(body))

    def answer(self, request):
        server, args = self.server, (request.get("params") or {}).get("arguments", {})
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "serverInfo": {"name": "w", "version": "1"},
                "capabilities": {"tools": {}, "prompts": {}},
            },
            "tools/list": {
                "tools": [
                    {"name": "act", "description": "Acts.", "inputSchema": {"type": "object"}}
                ]
            },
            "prompts/list": {"prompts": [{"name": "greet"}]},
            "tools/call": {"content": [{"type": "text", "text": "x" * args.get("size", 1)}]},
        }
        method = request["method"]
        outcome = (
            {"result": results[method]}
            if method in results
            else {"error": {"code": -32601, "message": "no"}}
        )
        message = {"jsonrpc": "2.0", "id": request.get("id"), **outcome}
        server.acts += method == "tools/call"
        if "id" not in request or self.path == "/messages":
            self.reply(202)
            if "id" in request:
                server.events.put(("message", json.dumps(message)))
        elif "status" in args:
            self.reply(args["status"], Location="/mcp")
        elif "size" in args:
            self.stream([("message", json.dumps(message))])
        else:
            self.reply(200, message, Mcp_Session_Id=server.session)


@contextlib.contextmanager
def serving(kind=""):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.kind, server.events = (
            f"http://127.0.0.1:{server.server_port}",
            kind,
            queue.Queue(),
        )
        server.token = "t0ken"
        server.session = server.acts = server.sign_ins = 0
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.events.put(None)
            server.shutdown()
