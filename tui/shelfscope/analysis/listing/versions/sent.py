"""Reads the prompt that each run of a file started with, and what its record says of sources."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from shelfscope.analysis.edits.old_sources import time_of
from shelfscope.analysis.edits.texts import is_standing, parts_from, shape_of, texts_of
from shelfscope.analysis.listing.versions.pieces import is_template, opening_of, sent_pieces
from shelfscope.base.errors import AxError
from shelfscope.prompts.context import Part
from shelfscope.prompts.descriptions import descriptions_in
from shelfscope.prompts.edits.remembered import RememberedFile, squashed
from shelfscope.prompts.wire.values import loaded
from shelfscope.runs.formats import Group
from shelfscope.runs.model import Run
from shelfscope.runs.recordings.sources import SourceMemory
from shelfscope.sources.entries import PartKind


class Source(Struct):
    """A file that gave a prompt some text. `keys` are those of the pieces that it gave."""

    file: str
    digest: str
    keys: list[str]
    # Whether the run may have had another version of the file than this one.
    is_doubtful: bool = False
    # Whether it is the command's script, a module that it imports, or a file that they name.
    is_program: bool = False


class SentPrompt(Struct):
    """A run's first prompt. Of a host's, it has only the user's text, if that is known."""

    system: str
    # The descriptions of its tools and its output schema, and the user's messages.
    descriptions: list[str]
    messages: list[str]
    tools: list[str]
    is_host: bool
    is_remembered: bool = False
    sources: list[Source] = []
    # The name of the literal that the system prompt starts with, if that is known.
    opening: str = ""

    @property
    def is_inferred(self) -> bool:
        """Whether its record has no sources, or none for an agent's system prompt."""
        return not self.is_remembered or bool(self.system and not self.opening)

    def squashed(self) -> str:
        return joined([self.system, *self.descriptions, *self.messages])


class SentPrompts(Struct):
    """The prompts of one file's runs, by their ids, and each version of their source files."""

    prompts: dict[str, SentPrompt] = {}
    files: list[RememberedFile] = []


def joined(texts: Iterable[str]) -> str:
    """The texts, `squashed`, with a NUL on each side of each."""
    return "\0" + "\0".join(map(squashed, texts)) + "\0"


def read_prompts(file: str) -> SentPrompts:
    """The prompts in a recording, a log, a trace or a cassette. A damaged one is left out."""
    group = Group(file, ())
    group.read([file])
    found = SentPrompts()
    versions: dict[str, RememberedFile] = {}
    for run in group.runs:
        with contextlib.suppress(AxError):
            if prompt := _prompt_of(run, versions):
                found.prompts[run.id] = prompt
    found.files = list(versions.values())
    return found


def _prompt_of(run: Run, versions: dict[str, RememberedFile]) -> SentPrompt | None:
    """The run's prompt, if it is recorded. The versions that it used are added to `versions`."""
    recorded = next(iter(run.requests(run.turns[:1])), None)
    if recorded is None:
        return None
    texts = [
        text for text in texts_of(recorded.request) if is_standing(text) or text.role == "user"
    ]
    system = "\n".join(text.text for text in texts if text.role == "system")
    if not system and (recorded.stored is None or not texts):
        return None
    prompt = SentPrompt(
        system=system,
        descriptions=[
            description
            for text in texts
            if text.block is None and not run.host
            for _, description in descriptions_in(loaded(text.text), "")
        ],
        messages=[text.text for text in texts if text.role == "user"],
        tools=sorted(tool.name for tool in recorded.request.tools),
        is_host=bool(run.host),
    )
    if memory := run.sources_at(run.turns[0]):
        _add_sources(prompt, texts, memory, time_of(run, 0), versions)
    return prompt


def _add_sources(
    prompt: SentPrompt,
    texts: Sequence[Part],
    memory: SourceMemory,
    time_ms: float,
    versions: dict[str, RememberedFile],
) -> None:
    """Fill in what the recording remembers, unless it stopped before it traced the prompt."""
    # By the id of a version: its text in the standing prompt, and in what the user said.
    standing: dict[str, list[str]] = defaultdict(list)
    said: dict[str, list[str]] = defaultdict(list)
    for text in texts:
        trace = memory.trace(shape_of(text), time_ms)
        if trace is None and (is_standing(text) or prompt.is_host):
            return
        for part, span in parts_from(text, trace.spans if trace else (), "."):
            is_said = text.role == "user" and part.kind is PartKind.MESSAGE
            if text.block is not None:
                (said if is_said else standing)[span.version].append(part.text)
            elif not prompt.is_host:
                for each in span.descriptions:
                    standing[each.version] += prompt.descriptions
    used = []
    for version_id in sorted({*standing, *said} & memory.versions.keys()):
        version = memory.versions[version_id]
        if version_id not in versions:
            versions[version_id] = memory.file(version)
        file = versions[version_id]
        messages = [] if prompt.is_host else said[version_id]
        if keys := sent_keys(file, standing[version_id], messages):
            source = Source(file.file, file.digest, keys, version.is_late, version.is_program)
            prompt.sources.append(source)
            used.append(file)
    prompt.is_remembered = True
    if prompt.is_host:
        prompt.system = ""
        prompt.messages = [text for key, own in standing.items() if key for text in own]
    prompt.opening = opening_of(used, prompt.system)


def sent_keys(file: RememberedFile, standing: Sequence[str], messages: Sequence[str]) -> list[str]:
    """The keys of the file's pieces that were sent.

    Of a user's message only a template counts. Plain text there is an input, such as a question.
    """
    in_standing, in_messages = joined(dict.fromkeys(standing)), joined(messages)
    keys: set[str] = set()
    for literal in file.literals():
        keys.update(piece.key for piece in sent_pieces(literal, in_standing))
        if is_template(literal):
            keys.update(piece.key for piece in sent_pieces(literal, in_messages))
    return sorted(keys)
