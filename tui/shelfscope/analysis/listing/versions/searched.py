"""Finds the sources of prompts whose record remembers none, in today's files and in git."""

import contextlib
import os
from collections.abc import Sequence
from functools import partial

from shelfscope.analysis.edits.old_sources import read_source
from shelfscope.analysis.edits.texts import full_path, stored_path
from shelfscope.analysis.listing.versions.agents import PromptedRun
from shelfscope.analysis.listing.versions.pieces import opening_of
from shelfscope.analysis.listing.versions.sent import SentPrompt, Source, sent_keys
from shelfscope.base.encoding import decode
from shelfscope.base.errors import AxError
from shelfscope.base.findings import Unreadable
from shelfscope.prompts.blame.framing import blame
from shelfscope.prompts.edits.remembered import RememberedFile, digest_of
from shelfscope.prompts.edits.scanning import nodes_of
from shelfscope.prompts.request import Block, Request
from shelfscope.sources.gitrev import committed_contents

# A file's versions, oldest first, each after the time from which it held.
_History = list[tuple[float, RememberedFile]]


def add_searched_sources(runs: Sequence[PromptedRun], with_git: bool) -> list[RememberedFile]:
    """Fill in the sources of these similar prompts, and give every known version of those files."""
    folder = runs[0].folder
    paths = _files_behind([runs[0].prompt, runs[-1].prompt], folder)
    histories = [_history(stored_path(path, folder), folder, with_git) for path in paths]
    for each in runs:
        prompt, used = each.prompt, []
        standing = _standing_texts(prompt)
        keys_in = partial(sent_keys, standing=standing, messages=prompt.messages)
        for history in filter(None, histories):
            before = [file for since, file in history if since <= each.run.started]
            likeliest = before[-1] if before else history[0][1]
            keys = {file.digest: keys_in(file) for _, file in history}
            if found := sorted({key for own in keys.values() for key in own}):
                prompt.sources.append(Source(likeliest.file, likeliest.digest, found, True))
                used += [file for _, file in history]
        prompt.opening = "" if prompt.is_host else opening_of(used, prompt.system)
    return [file for history in histories for _, file in history]


def _standing_texts(prompt: SentPrompt) -> list[str]:
    """A host puts the user's instructions in a message."""
    return [prompt.system, *(prompt.messages if prompt.is_host else prompt.descriptions)]


def _files_behind(prompts: Sequence[SentPrompt], folder: str) -> list[str]:
    """The files that hold some of these prompts' text today."""
    if not os.path.isdir(folder):
        return []
    texts = dict.fromkeys("\n".join(_standing_texts(prompt)) for prompt in prompts)
    blocks = [Block("system", text) for text in texts]
    blocks += [Block("user", text) for text in prompts[-1].messages]
    parts, _ = blame(Request(tuple(blocks)), folder)
    return sorted({part.source for part in parts if part.source})


def _history(file: str, folder: str, with_git: bool) -> _History:
    path = full_path(file, folder)
    texts: list[tuple[float, str]] = []
    with contextlib.suppress(AxError, Unreadable):
        committed = committed_contents(path) if with_git else []
        texts += [(since, decode(content)) for since, content in committed]
    with contextlib.suppress(OSError, Unreadable):
        texts.append((os.path.getmtime(path), read_source(path) or ""))
    history = []
    for since, text in texts:
        with contextlib.suppress(Unreadable):
            nodes = tuple(nodes_of(file, text))
            history.append((since, RememberedFile(file, digest_of(text), nodes)))
    return history
