"""A page's prompts, stored so that the page grows only by what is new at each turn."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from shelfscope.analysis.runs.turn_context import TurnContexts
from shelfscope.analysis.runs.turn_sections import TurnSections
from shelfscope.base.jsontext import Record, compact
from shelfscope.base.sequences import shared_length
from shelfscope.prompts.output_schema import output_schema
from shelfscope.prompts.request import Request
from shelfscope.prompts.sections import Section

# A line of a section: its margin, or None if that is the same as the one above, and its text.
_Line = tuple[str | None, str]


class PagePrompts:
    """The `sections` and `prompts` of a page's data. scripts/prompt_store.js reads them.

    A prompt has two lists of sections' numbers, `standing` and `conversation`. Each item is a
    number, or a pair [start, end] that stands for that stretch of the same list one prompt earlier.
    A section with a `base` also has the first `head` and the last `tail` lines of that section.
    A prompt has `settings` only if they differ from those of the prompt before.
    """

    def __init__(self, shown: Callable[[str], str]) -> None:
        self.sections: list[Record] = []
        self.prompts: list[Record] = []
        self._shown = shown
        self._standing: Sequence[int] = []
        self._conversation: Sequence[int] = []
        self._settings = ""
        # The number and the lines of the latest whole system section with each count of lines.
        self._bases: dict[int, tuple[int, list[_Line]]] = {}

    def add_section(self, section: Section) -> None:
        """Sections are numbered in the order that they are added."""
        own = section.lines()
        sources = pairwise(["", *(line.margin(self._shown) for line in own)])
        lines: list[_Line] = [
            (None if source == above else source, line.text)
            for (above, source), line in zip(sources, own, strict=True)
        ]
        record: Record = {
            "title": section.title,
            "group": section.group,
            "size": f"≈{section.tokens:,} tokens",
        }
        if section.group == "system" and (shared := self._shared_with_base(lines)):
            record |= shared
            lines = lines[shared["head"] : len(lines) - shared["tail"]]
        margins = [margin for margin, _ in lines]
        record["text"] = "\n".join(text for _, text in lines)
        record["margin"] = margins if any(m is not None for m in margins) else []
        self.sections.append(record)

    def _shared_with_base(self, lines: list[_Line]) -> Record:
        """Which lines a system prompt shares with an earlier one. Empty if it is stored whole."""
        number, base = self._bases.get(len(lines), (0, []))
        # A secret is found by what stands around it. So the lines beside a change are stored with
        # it, and a text with a private key, which spans many lines, is stored whole.
        head = max(shared_length(base, lines) - 1, 0)
        tail = max(shared_length(base[::-1], lines[::-1]) - 1, 0)
        is_mostly_shared = len(lines) / 2 < head + tail < len(lines)
        if is_mostly_shared and not any("PRIVATE KEY" in text for _, text in lines):
            return {"base": number, "head": head, "tail": tail}
        self._bases[len(lines)] = len(self.sections), lines
        return {}

    def add_prompt(
        self,
        standing: Sequence[int],
        conversation: Sequence[int],
        notes: Sequence[str],
        settings: str = "",
    ) -> None:
        """Adds the next turn's prompt, as the numbers of its sections."""
        self.prompts.append(
            {
                "standing": _as_changes(self._standing, standing),
                "conversation": _as_changes(self._conversation, conversation),
                "notes": notes,
            }
        )
        if settings != self._settings:
            self.prompts[-1]["settings"] = settings
        self._standing, self._conversation, self._settings = standing, conversation, settings

    def to_json(self) -> Record:
        return {"sections": self.sections, "prompts": self.prompts}


def prompts_of_turns(
    contexts: TurnContexts, turns: Sequence[int], names_only_files: bool = False
) -> Record:
    """The `sections` and `prompts` of these turns of a run.

    With `names_only_files`, a line that is in no file has no margin.
    """
    numbered, prompts = TurnSections(contexts), PagePrompts(contexts.host_env.shown)
    for turn, recorded in contexts.whole_requests(turns):
        settings = _settings_text(recorded.request, contexts.run.turns[turn].model)
        prompts.add_prompt(*numbered.of(turn, recorded), settings)
        for section in numbered.take_new():
            prompts.add_section(section._replace(own="") if names_only_files else section)
    return prompts.to_json()


def _settings_text(request: Request, turns_model: str) -> str:
    """A line for each setting. An output schema is left out, because it has a section."""
    settings = {"model": request.model or turns_model, **request.settings}
    text = "\n".join(f"{key}: {compact(settings[key])}" for key in sorted(settings))
    schema = output_schema(request)
    return text.replace(schema.text, "…") if schema else text


def _as_changes(before: Sequence[int], now: Sequence[int]) -> list[int | list[int]]:
    """`now`, with a pair [start, end] in place of each stretch that `before` has too."""
    position = shared_length(before, now)
    items: list[int | list[int]] = [[0, position]] if position else []
    # Where each of the other numbers first stands in `before`.
    places = {before[n]: n for n in reversed(range(position, len(before)))}
    while position < len(now):
        start = places.get(now[position])
        length = 0 if start is None else shared_length(before[start:], now[position:])
        items.append(now[position] if start is None or length == 1 else [start, start + length])
        position += max(length, 1)
    return items
