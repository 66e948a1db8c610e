"""All that the model saw at one turn: foldable sections, with each line's source in the margin."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.cells import chop_cells
from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.panes.runs.edit_marks import LinesToday, has_edits
from shelfscope.app.widgets.picker import Picker
from shelfscope.base.text import count, first_line, visible
from shelfscope.prompts.sections import PromptLine, Section, cache_mark_text, section_margins

_TOOLS = -1
_EDITED = "edited"
CAUSE, SUSPECT = "◆ cause", "◇ suspect"
_MOST_MARGIN = 26
# A message longer than this starts folded, even if it is the newest.
_MOST_TOKENS_UNFOLDED = 1500

# A line of a prompt is known by its file and its number there, or else by its words.
LineKey = tuple[str, int] | str


def line_key(file: str | None, line: int | None, text: str) -> LineKey:
    """The key under which a search for a cause marks this line."""
    return (file, line) if file and line else text.strip()


class TurnPrompt(NamedTuple):
    """`earlier` has the lines of the system prompt at the turn before, if they are known."""

    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()
    earlier: frozenset[str] | None = None
    shown: Callable[[str], str] = str
    # When its source files were read.
    read_at_ns: int = 0

    @property
    def files(self) -> set[str]:
        """The files that its text came from."""
        return {part.source for section in self.sections for part in section.parts if part.source}


class PromptRow(NamedTuple):
    """One line on screen. It is its section's heading if `source` is None."""

    section: int
    number: int
    text: str
    source: PromptLine | None = None
    margin: str = ""
    right: str = ""
    # Whether the user has since changed this line or, for a heading, any line under it.
    is_edited: bool = False


def _wrapped(text: str, width: int) -> list[str]:
    """Much quicker than rich's wrapping, which a prompt of a megabyte would stall."""
    text = visible(text).expandtabs(4)
    pieces = re.findall(rf".{{1,{max(width, 1)}}}(?: |$)|.{{{max(width, 1)}}}", text)
    if not text.isascii():
        pieces = [line for piece in pieces for line in chop_cells(piece.rstrip(), max(width, 2))]
    return pieces or [""]


class PromptView(Picker[PromptRow]):
    """The system prompt and the newest messages start unfolded. A search unfolds what matches."""

    def __init__(self) -> None:
        super().__init__(self._draw_row, lambda row: row[:2], "prompt")
        self.prompt, self._query = TurnPrompt(), ""
        self._chosen_folds: dict[int, bool] = {}
        self._marks: Mapping[LineKey, str] = {}

    @property
    def _margin(self) -> int:
        return min(self.text_width // 4, _MOST_MARGIN)

    def take(self, prompt: TurnPrompt, query: str) -> None:
        self.prompt, self._query = prompt, query.lower()
        self.show([*self._rows()])

    def mark(self, marks: Mapping[LineKey, str]) -> None:
        """Put these words beside some lines, and dim the others. Go to the first such line."""
        if marks == self._marks:
            return
        self._marks = marks
        if CAUSE in marks.values():
            for n, section in enumerate(self.prompt.sections):
                if any(map(self._mark_of, section.lines())):
                    self._chosen_folds[n] = True
                    self._chosen_folds |= {_TOOLS: True} if section.group == "tools" else {}
        self.take(self.prompt, self._query)
        self.find(lambda row: row.source and self._mark_of(row.source))

    def _mark_of(self, line: PromptLine) -> str:
        key = line_key(line.file, line.line, line.text)
        return self._marks.get(key, "") if line.text.strip() else ""

    def on_resize(self) -> None:
        self.take(self.prompt, self._query)

    def forget_folds(self) -> None:
        self._chosen_folds.clear()

    def toggle(self) -> None:
        """Fold or unfold the section that the cursor is in."""
        if row := self.current:
            self._chosen_folds[row.section] = not self._is_open(row.section)
            self.take(self.prompt, self._query)
            self.find(lambda other: other.section == row.section)

    def toggle_all(self) -> None:
        every = range(_TOOLS, len(self.prompt.sections))
        self._chosen_folds = dict.fromkeys(every, not all(map(self._is_open, every)))
        self.take(self.prompt, self._query)

    def _is_open(self, n: int) -> bool:
        if n in self._chosen_folds or not 0 <= n < len(self.prompt.sections):
            return self._chosen_folds.get(n, False)
        section, is_last = self.prompt.sections[n], n == len(self.prompt.sections) - 1
        return section.group == "system" or (is_last and section.tokens < _MOST_TOKENS_UNFOLDED)

    def _rows(self) -> Iterator[PromptRow]:
        sections, query = self.prompt.sections, self._query
        tools = [section for section in sections if section.group == "tools"]
        if tools and not query:
            sign, size = "−" if self._is_open(_TOOLS) else "+", sum(tool.tokens for tool in tools)
            heading = f"{sign} {count(len(tools), 'tool')}"
            lifetimes = [tool.cache_mark for tool in tools if tool.cache_mark]
            if lifetimes and not self._is_open(_TOOLS):
                heading += f" · {cache_mark_text(lifetimes[-1])}"
            is_edited = not self._is_open(_TOOLS) and any(map(has_edits, tools))
            yield PromptRow(_TOOLS, 0, heading, right=f"≈{size:,}", is_edited=is_edited)
        for n, section in enumerate(sections):
            if query:
                if any(query in part.text.lower() for part in section.parts):
                    yield from self._section_rows(n, section, True)
            elif section.group != "tools" or self._is_open(_TOOLS):
                yield from self._section_rows(n, section, self._is_open(n))
        notes = [f"Only the lines with {query!r} are shown."] if query else self.prompt.notes
        for n, line in enumerate(x for note in notes for x in _wrapped(note, self.text_width - 1)):
            yield PromptRow(len(sections), n, line)

    def _section_rows(self, n: int, section: Section, is_open: bool) -> Iterator[PromptRow]:
        indent, first = "  " * (section.group == "tools"), section.parts[0]
        heading = f"{indent}{'−' if is_open else '+'} {section.title}"
        preview = (
            "" if is_open or first.call or first.is_definition else first_line(first.text[:300])
        )
        if first.is_definition and first.source:
            preview = PromptLine("", first.source, first.line).margin(self.prompt.shown)
        is_edited = has_edits(section) and (section.group == "tools" or not is_open)
        yield PromptRow(n, 0, heading, None, preview, f"≈{section.tokens:,}", is_edited)
        lines = [x for x in section.lines() if self._query in x.text.lower()] if is_open else []
        margins, number = section_margins(lines, self.prompt.shown), 0
        has_margin = any(margins)
        width = max(self.text_width - (self._margin + 3 if has_margin else 2) - 1, 8)
        earlier = self.prompt.earlier if section.group == "system" else None
        today = LinesToday(section)
        for line, margin in zip(lines, margins, strict=True):
            right = "changed" if earlier is not None and line.text not in earlier else ""
            is_edited = today.of(line).is_edited
            if is_edited:
                right = _EDITED
            if mark := self._mark_of(line):
                right = f"{mark} · {right}" if right else mark
            for text in _wrapped(line.text, width - len(right)):
                number += 1
                yield PromptRow(
                    n, number, text, line, (margin or " ") * has_margin, right, is_edited
                )
                margin = right = ""

    def _draw_row(self, row: PromptRow, width: int) -> Text:
        if row.section == len(self.prompt.sections):
            return styled.muted(row.text)
        if row.source is None:
            heading = styled.line(
                (row.text, f"bold {styled.ACCENT}"), styled.muted(f"  {row.margin}")
            )
            mark = styled.word(_EDITED, len(_EDITED) + 2) if row.is_edited else ""
            return styled.spread(heading, styled.line(mark, styled.muted(row.right)), width)
        colour = styled.WORDS[_EDITED] if row.is_edited else ""
        if self._marks and not colour:
            colour = "bold" if self._mark_of(row.source) else styled.MUTED
        text, most = styled.line((row.text.rstrip(), colour)), self._margin
        text.highlight_words([self._query] if self._query else [], "reverse", case_sensitive=False)
        lead = styled.line("  ")
        if row.margin:
            margin = row.margin if len(row.margin) <= most else "…" + row.margin[1 - most :]
            style = "green" if row.source.file else f"italic {styled.MUTED}"
            lead = styled.line(styled.padded(margin, most, style), styled.muted(" │ "))
        return styled.spread(lead + text, styled.line((row.right, "yellow")), width)

    @property
    def source(self) -> tuple[str, int] | None:
        """The file and line of the row under the cursor, where that line is today."""
        row = self.current
        if row is None or not 0 <= row.section < len(self.prompt.sections):
            return None
        section = self.prompt.sections[row.section]
        first = section.parts[0]
        line = row.source or PromptLine("", first.source, first.line)
        return (line.file, LinesToday(section).of(line).line) if line.file else None
