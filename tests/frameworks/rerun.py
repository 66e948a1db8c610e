"""Runs an agent once for each version of its files, against a scripted provider.

It reads a list of steps as JSON, and prints what each step sent. A step has `files` to write into
the current folder, and a `command`. With no command, `agent.py` runs in this process, so that its
framework is imported only once.
"""

import json
import os
import runpy
import subprocess
import sys
import traceback
from pathlib import Path

from shelfscope.prompts.response import Tokens, reply
from tests.proxy.provider import KEY, pointed_at, scripted


def answer(received):
    """Call one tool that reads a document, and then finish."""
    text, tokens = received.raw.decode(), Tokens(10, 2)
    if not any(kind in text for kind in ('"tool_result"', "tool_call_id", "function_call_output")):
        if "read_policy" in text:
            return reply("", [("read_policy", {"topic": "damage"})], tokens)
        return reply("", [("Skill", {"skill": "glaze"})], tokens)
    if "final_result" in text:
        return reply("", [("final_result", {"text": "Done."})], tokens)
    return reply('{"summary": "Done."}', (), tokens)


def run(command):
    if command:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        return {"status": done.returncode, "out": done.stdout, "err": done.stderr}
    try:
        runpy.run_path("agent.py", run_name="__main__")
    except Exception:
        return {"status": 1, "out": "", "err": traceback.format_exc()}
    return {"status": 0, "out": "", "err": ""}


def main():
    seen, results = [], []
    with scripted(answer, seen) as url:
        os.environ.update(pointed_at(url), ANTHROPIC_API_KEY=KEY, OPENAI_API_KEY=KEY)
        for step in json.load(sys.stdin):
            for name, text in step["files"].items():
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_bytes(text.encode())
            seen.clear()
            result = run(step["command"])
            results.append(result | {"bodies": [received.body for received in seen]})
    print(json.dumps(results))


if __name__ == "__main__":
    main()
