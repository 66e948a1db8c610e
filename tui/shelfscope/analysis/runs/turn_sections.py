"""The prompts of all the turns of a run, as numbers of sections that are each made only once."""

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from shelfscope.analysis.runs.turn_context import TurnContexts, call_label, system_length
from shelfscope.base.sequences import shared_length
from shelfscope.prompts.context import Context, Part
from shelfscope.prompts.output_schema import output_schema
from shelfscope.prompts.request import Block, Request, SentTool
from shelfscope.prompts.sections import Section, sections
from shelfscope.runs.model import RecordedRequest


class NumberedPrompt(NamedTuple):
    """One turn's prompt. Sections are numbered from 0, in the order that they were made."""

    # The tools and the system prompt.
    standing: list[int]
    conversation: list[int]
    notes: tuple[str, ...]


class TurnSections:
    """Traces a tool or a block the first time that a request has it. Give it the turns in order."""

    def __init__(self, contexts: TurnContexts) -> None:
        self._new: list[Section] = []
        self._contexts = contexts
        # The number of each section, by a tool's definition or by a block's content and label.
        self._numbers: dict[Hashable, int] = {}
        # The conversation of the turn before, as blocks and as numbers.
        self._said: tuple[Block, ...] = ()
        self._conversation: list[int] = []
        # The index in `_said` of each block that has a section. One with no text has none.
        self._places: list[int] = []
        self._notes_on_sources: dict[str, None] = {}

    def of(self, turn: int, recorded: RecordedRequest) -> NumberedPrompt:
        """The turn's prompt. Call `take_new` afterwards, for the sections that it added."""
        request, blocks = recorded.request, recorded.request.blocks
        start = system_length(blocks)
        said = blocks[start:]
        kept = shared_length(self._said, said)
        system_places = [n for n in range(start) if blocks[n].text]
        new_places = [n for n in range(kept, len(said)) if said[n].text]
        places = system_places + [start + n for n in new_places]
        workspace = self._contexts.run.workspace
        labelled = [(blocks[n], call_label(blocks, n, workspace)) for n in places]

        self._add(turn, recorded, labelled)
        numbers = [self._numbers[block.content, label] for block, label in labelled]
        standing = [self._numbers[tool.text] for tool in request.tools]
        if schema := output_schema(request):
            standing.append(self._numbers[schema.text])
        standing += numbers[: len(system_places)]
        sections_kept = bisect_left(self._places, kept)
        self._said = said
        self._places = self._places[:sections_kept] + new_places
        self._conversation = self._conversation[:sections_kept] + numbers[len(system_places) :]

        notes, _ = self._contexts.notes_on_record(turn, recorded)
        return NumberedPrompt(standing, self._conversation, (*notes, *self._notes_on_sources))

    def take_new(self) -> list[Section]:
        """The sections that were made since this was last called."""
        new, self._new = self._new, []
        return new

    def _add(
        self, turn: int, recorded: RecordedRequest, labelled: Sequence[tuple[Block, str]]
    ) -> None:
        """Makes a section of each tool and each of these blocks that has none yet."""
        request = recorded.request
        tools: dict[Hashable, SentTool] = {
            tool.text: tool for tool in request.tools if tool.text not in self._numbers
        }
        blocks: dict[Hashable, tuple[Block, str]] = {
            (block.content, label): (block, label)
            for block, label in labelled
            if (block.content, label) not in self._numbers
        }
        schema = output_schema(request)
        schemas = [schema.text] if schema and schema.text not in self._numbers else []
        if not (tools or blocks or schemas):
            return
        new_blocks = tuple(block for block, _ in blocks.values())
        settings = request.settings if schemas else {}
        new = Request(new_blocks, tuple(tools.values()), request.model, settings)
        context = self._contexts.traced(turn, new)
        self._notes_on_sources |= dict.fromkeys(context.notes)

        for key, part in zip([*tools, *schemas], context.parts, strict=False):
            self._keep(key, context, [part])
        parts_by_block: dict[int | None, list[Part]] = {}
        for part in context.parts:
            parts_by_block.setdefault(part.block, []).append(part)
        for n, (key, (_, label)) in enumerate(blocks.items()):
            self._keep(key, context, [part._replace(call=label) for part in parts_by_block[n]])

    def _keep(self, key: Hashable, context: Context, parts: Sequence[Part]) -> None:
        self._numbers[key] = len(self._numbers)
        self._new.append(sections(context._replace(parts=tuple(parts)))[0])
