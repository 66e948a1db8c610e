"""A pottery shop's support agent. One of its rules makes it cancel an order that it should replace.

Its tools change nothing outside this program.
"""

import json
import os
import sys
import urllib.request
from pathlib import Path

RULES = (Path(__file__).parent / "prompts" / "rules.md").read_text("utf-8")


def lookup_order(order: int) -> str:
    """Find an order, with its items and its state."""
    return f"Order {order}: 1 blue mug, 18 euros, delivered yesterday."


def cancel_order(order: int) -> str:
    """Cancel an order that has not shipped."""
    return f"Order {order} is cancelled."


def create_replacement(order: int) -> str:
    """Send the items of an order again, free of charge."""
    return f"A replacement for order {order} is being packed."


TOOLS = {tool.__name__: tool for tool in (lookup_order, cancel_order, create_replacement)}
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}


def ask(messages: list[dict]) -> list[dict]:
    tools = [
        {"name": name, "description": tool.__doc__, "input_schema": SCHEMA}
        for name, tool in TOOLS.items()
    ]
    body = {"model": "claude-sonnet-4-5", "max_tokens": 1024}
    body |= {"system": RULES, "tools": tools, "messages": messages}
    url = os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com") + "/v1/messages"
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
    headers["content-type"] = "application/json"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)["content"]


def run(question: str) -> str:
    messages = [{"role": "user", "content": question}]
    while True:
        content = ask(messages)
        results = []
        for call in content:
            if call["type"] == "tool_use":
                result = TOOLS[call["name"]](**call["input"])
                results.append(
                    {"type": "tool_result", "tool_use_id": call["id"], "content": result}
                )
        if not results:
            return content[-1]["text"]
        messages.append({"role": "assistant", "content": content})
        messages.append({"role": "user", "content": results})


if __name__ == "__main__":
    print(run(sys.argv[1]))
