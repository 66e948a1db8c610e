"""Stands in for `claude`, to test what surrounds a host. FAKE says how it behaves."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from uuid import uuid4

HOW = os.environ.get("FAKE", "")


def send(**body):
    headers = {"x-api-key": "sk-very-secret", "user-agent": "fake/9.9.9"}
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()


child = subprocess.Popen(["sleep", "300"], start_new_session=True)
with open(os.path.expanduser("~/pids"), "a") as file:
    print(os.getpid(), child.pid, file=file)
if HOW == "exit":
    sys.exit(f"\x1b[31mno licence for {os.environ['MY_TOKEN']}")
if HOW == "hang":
    print("thinking", flush=True)
    time.sleep(300)
send(messages=[{"role": "user", "content": "Give a title to:\nhello"}])
skills = "".join(
    f"* {file.parent.name} => {file.read_text().split('description: ')[1].splitlines()[0]}\n"
    for file in sorted(Path(".claude/skills").glob("[!_]*/SKILL.md"))
)
rules = Path("CLAUDE.md").read_text() if Path("CLAUDE.md").exists() else ""
blocks = [f"<new-framing id={uuid4()}>\n{rules}\n{skills}</new-framing>", "hello"]
content = [{"type": "text", "text": text} for text in blocks]
send(
    model="m",
    system="Be good.",
    tools=[{"name": "Bash"}],
    messages=[{"role": "user", "content": content}],
)
