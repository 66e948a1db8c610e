"""An MCP server of the handshake era, written on the wire, with real servers' faults on request.

Usage: wire_server.py ACTS_FILE [FLAG...]. Each `act` appends a line to the file.
"""

import json
import os
import queue
import signal
import sys
import threading
import time

ACTS, FLAGS = sys.argv[1], sys.argv[2:]
ANSWERS = queue.Queue()
RICH = {
    "content": [
        {"type": "text", "text": "hello", "annotations": {"priority": 0.5}},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    ],
    "structuredContent": {"n": 1, "none": None},
    "_meta": {"trace": "t1"},
}
TOOLS = [
    {"name": name, "description": f"Does {name}.", "inputSchema": {"type": "object"}}
    for name in ("act", "fail", "error", "die", "grow", "Rich.Result")
]
TOOLS[-1]["outputSchema"] = {"type": "object", "required": ["kiln"]}
TOOLS[1]["inputSchema"] = {"type": "object", "properties": {"n": {"type": "integer"}}}
TOOLS[-1]["annotations"] = {"readOnlyHint": True}


def send(**message):
    os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def call(request_id, params):
    name, args = params["name"], params.get("arguments", {})
    if name == "act":
        with open(ACTS, "a") as file:
            print(json.dumps({"args": args, "meta": params.get("_meta")}), file=file)
        if "progress" in args:
            token = params["_meta"]["progressToken"]
            told = {"progressToken": token, "progress": 2, "total": 5, "message": args["progress"]}
            send(method="notifications/progress", params=told)
        while args.get("until") and not os.path.exists(args["until"]):
            time.sleep(0.01)
        if "raw" in args:
            os.write(
                1,
                b'{"jsonrpc": "2.0", "id": %d, "result": %s}\n'
                % (request_id, args["raw"].encode()),
            )
            return
        if "ask" in args:
            schema = {"type": "object", "properties": {"cone": {"type": "integer"}}}
            send(
                id="q",
                method="elicitation/create",
                params={"message": args["ask"], "requestedSchema": schema},
            )
            send(
                id=request_id,
                result={"content": [{"type": "text", "text": f"got {ANSWERS.get()}"}]},
            )
            return
    elif name == "die":
        os._exit(3)
    elif name == "error":
        send(id=request_id, error={"code": -32602, "message": args.get("say", "no such city")})
        return
    elif name == "grow":
        TOOLS.append({**TOOLS[0], "name": "grown"})
        send(method="notifications/tools/list_changed")
    text = {"content": [{"type": "text", "text": f"{name} done"}], "isError": name == "fail"}
    send(id=request_id, result=RICH if name == "Rich.Result" else text)


def page(cursor):
    if "none" in FLAGS:
        return {"tools": []}
    if "bad-tool" in FLAGS:
        return {"tools": [{"description": "no name"}, {"name": "odd", "inputSchema": 7}, *TOOLS]}
    if cursor is None:
        return {"tools": TOOLS[:2], "nextCursor": ""}
    return {"tools": TOOLS[2:], **({"nextCursor": ""} if "loop" in FLAGS else {})}


with open(ACTS + ".pid", "w") as pid_file:
    print(os.getpid(), file=pid_file)
print("\x1b[2J[/x] token is", os.environ.get("TOKEN"), file=sys.stderr, flush=True)
if "banner" in FLAGS:
    print("Welcome!", flush=True)
if "slow" in FLAGS:
    time.sleep(2.5)
if "endless" in FLAGS:
    while True:
        os.write(1, b"x" * 2**20)
if "flood" in FLAGS:
    threading.Thread(
        target=lambda: [os.write(2, b"noise\n" * 9999) for _ in range(10**6)], daemon=True
    ).start()
if "crash" in FLAGS:
    sys.exit(2)
for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params") or {}
    if "id" not in request or "mute" in FLAGS:
        continue
    if method is None:
        ANSWERS.put(request["result"])
    elif method == "server/discover" and "old" in FLAGS:
        sys.exit("unknown method")
    elif method == "initialize":
        about = {"serverInfo": {"name": "wire", "version": "1"}, "protocolVersion": "2025-06-18"}
        about["instructions"] = "Mind the heat."
        send(id=request["id"], result={**about, "capabilities": {"tools": {"listChanged": True}}})
    elif method == "tools/list":
        send(id=request["id"], result=page(params.get("cursor")))
    elif method == "tools/call":
        threading.Thread(target=call, args=(request["id"], params), daemon=True).start()
    else:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
if "stubborn" in FLAGS:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    time.sleep(60)
