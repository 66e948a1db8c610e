"""Writes recordings without a server, from conversations in Anthropic's format."""

import copy
import json

from shelfscope.prompts.response import Tokens, reply
from shelfscope.prompts.wire import format_of, read_response, write_response
from shelfscope.runs.exchange import Exchange
from shelfscope.runs.formats import reader_for
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter

START_MS = 1_790_000_000_000


def read(path):
    """The runs in a file, in the order that they start."""
    reader = reader_for([str(path)], [])
    reader.follow(str(path), lambda more: None)
    return reader.runs()


class Tape:
    def __init__(self, folder, name="run.jsonl", answerer=Answerer.PROVIDER):
        self.writer = RecordingWriter(
            str(folder), "agent.py", answerer, folder / name, is_redacted=False
        )
        self.path, self.clock = self.writer.path, START_MS

    def add(self, body, response, path="/v1/messages", **more):
        """Gives the response as a client would have read it, with its ids."""
        wire, self.clock = format_of(body, path), self.clock + 1000
        content_type, data = write_response(wire, response, False)
        status = response.error.status if response.error else 200
        exchange = Exchange(
            time_ms=self.clock, path=path, status=status, content_type=content_type, **more
        )
        exchange.first_byte_ms, exchange.duration_ms = 200, 500
        self.writer.add(exchange, json.dumps(body).encode(), data)
        # Inside an event loop, such as Playwright's, the writer does not wait for the disk.
        self.writer.flush()
        return read_response(wire, data, status)

    def chat(
        self, message, system="You are a potter.", tools=("weigh",), model="claude-sonnet-4-5"
    ):
        return Chat(self, message, system, tools, model)


class Chat:
    def __init__(self, tape, message, system, tools, model):
        self.tape, self.open_calls = tape, []
        self.body = {"model": model, "max_tokens": 99, "system": system}
        self.body["tools"] = [
            {"name": tool, "description": "", "input_schema": {"type": "object"}}
            if isinstance(tool, str)
            else tool
            for tool in tools
        ]
        self.body["messages"] = [{"role": "user", "content": message}]

    def turn(self, text="", calls=(), tokens=None, error=None, **more):
        response = reply(text, calls, tokens or Tokens(100, 10))._replace(error=error)
        answer = self.tape.add(copy.deepcopy(self.body), response, **more)
        content = [{"type": "text", "text": text}] if text else []
        for block, (name, args) in zip(answer.calls, calls, strict=False):
            content.append({"type": "tool_use", "id": block.call_id, "name": name, "input": args})
        if not error:
            self.body["messages"].append({"role": "assistant", "content": content})
            self.open_calls = [block.call_id for block in answer.calls]
        return self

    def results(self, *texts, is_error=False):
        pairs = zip(self.open_calls, texts, strict=True)
        return self.say(
            [
                {"type": "tool_result", "tool_use_id": id_, "content": text, "is_error": is_error}
                for id_, text in pairs
            ]
        )

    def say(self, content):
        self.body["messages"].append({"role": "user", "content": content})
        return self
