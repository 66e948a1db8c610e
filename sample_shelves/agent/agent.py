"""A small agent that triages a shop's bug reports. Its tools act on files in memory."""

import json
import os
import sys
import time
import urllib.request
from pathlib import Path

TONE = (Path(__file__).parent / "prompts" / "tone.md").read_text("utf-8")
SKILL = (Path(__file__).parents[1] / "skills" / "triage" / "SKILL.md").read_text("utf-8")
FILES = {
    "calc.py": "def refund(paid, returned):\n    return paid + returned\n",
    "cart.py": "def total(items):\n    return sum(item.price for item in items)\n",
    "build.log": "".join(f"worker {n % 4}: compiled module {n} of 500\n" for n in range(500)),
}


def system_prompt() -> str:
    return (
        "You are a triage bot for the checkout repository.\n"
        f"Time: {time.strftime('%H:%M')}\n"
        "Read an issue before you label it, and fix what is small.\n\n"
        f"{TONE}{SKILL.split('---')[2]}"
    )


def read_issue(number: int) -> str:
    """Read one issue, with its comments."""
    return f"#{number}: " + "A customer says that the refund for a returned mug is wrong. " * 14


def label_issue(number: int, label: str) -> str:
    """Put a label on an issue."""
    return f"#{number} is labelled {label}"


def read_file(path: str) -> str:
    """Read a whole file of the repository."""
    return FILES[path]


def edit_file(path: str, old: str, new: str) -> str:
    """Replace some text in a file."""
    if old not in FILES[path]:
        raise ValueError("no match")
    FILES[path] = FILES[path].replace(old, new)
    return "edited"


def run_tests() -> str:
    """Run the repository's tests."""
    return "12 passed" if "paid - returned" in FILES["calc.py"] else "test_refund failed"


def explore(task: str) -> str:
    """Give a question about the code to a sub-agent."""
    return run(task, lambda: "You search code, and report what you find.", [read_file])


def definition(tool) -> dict:
    kinds = {str: "string", int: "integer"}
    arguments = {n: {"type": kinds[k]} for n, k in tool.__annotations__.items() if n != "return"}
    schema = {"type": "object", "properties": arguments, "required": list(arguments)}
    return {"name": tool.__name__, "description": tool.__doc__, "input_schema": schema}


def ask(body: dict) -> list[dict]:
    url = os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com") + "/v1/messages"
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
    headers["content-type"] = "application/json"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)["content"]


def run(task: str, system, tools: list) -> str:
    by_name = {tool.__name__: tool for tool in tools}
    body = {
        "model": "claude-sonnet-4-5",
        "max_tokens": 1024,
        "cache_control": {"type": "ephemeral"},
    }
    body |= {"tools": list(map(definition, tools)), "messages": [{"role": "user", "content": task}]}
    while True:
        content, results = ask(body | {"system": system()}), []
        for call in (block for block in content if block["type"] == "tool_use"):
            results.append({"type": "tool_result", "tool_use_id": call["id"]})
            try:
                results[-1]["content"] = by_name[call["name"]](**call["input"])
            except (KeyError, TypeError, ValueError) as error:
                results[-1] |= {"content": str(error), "is_error": True}
        if not results:
            return content[-1]["text"]
        body["messages"].append({"role": "assistant", "content": content})
        body["messages"].append({"role": "user", "content": results})


if __name__ == "__main__":
    every_tool = [read_issue, label_issue, read_file, edit_file, run_tests, explore]
    print(run(" ".join(sys.argv[1:]) or "Triage the open issues.", system_prompt, every_tool))
