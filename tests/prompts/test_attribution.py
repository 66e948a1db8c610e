"""Tracing a request to files, with no host."""

import base64
import struct

from hypothesis import given
from hypothesis import strategies as st

from shelfscope.prompts.attribution import attribute
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.prompts.request import Block, Request
from shelfscope.prompts.wire import parse_request
from shelfscope.sources.entries import PartKind


def file(path, text):
    return Part(PartKind.INSTRUCTIONS, path, path, text)


def test_a_file_is_traced_without_a_host():
    system = Block("system", "You fire pots.\nAnswer in two lines.\nIt is noon.")
    parts = attribute(Request((system,)), [file("tone.md", "Answer in two lines.\n")])
    assert [(part.source, part.text.strip()) for part in parts] == [
        (None, "You fire pots."),
        ("tone.md", "Answer in two lines."),
        (None, "It is noon."),
    ]


@given(st.lists(st.text("ab \n"), max_size=3), st.lists(st.text("ab \n"), max_size=3))
def test_every_character_is_in_one_part(texts, contents):
    request = Request(tuple(Block("system", text) for text in texts))
    parts = attribute(request, [file(f"{n}.md", text) for n, text in enumerate(contents)])
    assert "".join(part.text for part in parts) == "".join(texts)


def test_an_image_is_billed_by_its_pixels():
    png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 1000, 750) + bytes(700_000)
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(png).decode()}
    message = {"role": "user", "content": [{"type": "image", "source": source}]}
    request = parse_request({"model": "claude", "max_tokens": 9, "messages": [message]})
    context = Context("agent", "agent", None, Evidence.RECORDED, attribute(request))
    assert 950 < context.tokens < 1050
