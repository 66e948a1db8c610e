"""The demo's scripted model. It is no language model: it matches words, so that edits show."""

import re
from itertools import count

from shelfscope.catalog.search.terms import content, terms
from shelfscope.prompts.estimates import estimated_tokens
from shelfscope.prompts.response import Response, Tokens, reply
from shelfscope.proxy.addons.script import Received
from shelfscope.trials.samples import SAMPLES

MODEL = "scripted-model"
_ENTRY = re.compile(r"^- (skill )?([\w-]+)(?:: (.*))?$", re.MULTILINE)


class ScriptedModel:
    """Picks the listed entry that shares most words with the message.

    If none shares a word, one sample in five searches, and the others answer with no call.
    """

    def __init__(self) -> None:
        self._unmatched = count()

    def __call__(self, received: Received) -> Response:
        system, message, *later = received.request.blocks
        words = set(content(terms(message.text)))
        entries = _ENTRY.findall(later[-1].text if later else system.text)
        shared = [(len(words.intersection(terms(f"{e[1]} {e[2]}"))), e) for e in entries]
        score, (is_skill, name, _) = max(shared, key=lambda each: each[0], default=(0, ("",) * 3))
        if score or (later and name):
            call = ("read", {"path": name}) if is_skill else ("call", {"name": name, "args": {}})
            response = reply(f"{name} looks right for this.", [call])
        elif not later and next(self._unmatched) % SAMPLES == 0:
            response = reply(
                "Nothing listed fits. I will search.", [("describe", {"name": message.text})]
            )
        else:
            response = reply("I see no skill for that, so I will answer by myself.")
        return response._replace(tokens=Tokens(estimated_tokens(received.request), 30))
