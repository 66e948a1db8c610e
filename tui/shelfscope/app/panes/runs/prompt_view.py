"""All that the model saw at one turn: foldable sections, with each line's source in the margin."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.cells import chop_cells
from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.panes.runs import own_lines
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
    """One line on screen. It is its section's heading if `source` is None.

    The rows of a wrapped line share its `number`, which so does not depend on the screen's width.
    """

    section: int
    number: int
    text: str
    source: PromptLine | None = None
    margin: str = ""
    right: str = ""
    # Whether the user has since changed this line or, for a heading, any line under it.
    is_edited: bool = False
    # Whether it stands for a stretch of the host's own text, which is left out.
    is_gap: bool = False
    # How many rows of the same line come before it.
    piece: int = 0

    @property
    def place(self) -> tuple[int, int]:
        return self.section, self.number


def _wrapped(text: str, width: int) -> list[str]:
    """Much quicker than rich's wrapping, which a prompt of a megabyte would stall."""
    text = visible(text).expandtabs(4)
    pieces = re.findall(rf".{{1,{max(width, 1)}}}(?: |$)|.{{{max(width, 1)}}}", text)
    if not text.isascii():
        pieces = [line for piece in pieces for line in chop_cells(piece.rstrip(), max(width, 2))]
    return pieces or [""]


def _tokens_text(tokens: int) -> str:
    return f"≈{count(tokens, 'token')}"


class PromptView(Picker[PromptRow]):
    """The user's own text and the newest message start unfolded. A search unfolds what matches.

    A host's own text starts folded, unless it has changed since the turn before.
    """

    def __init__(self) -> None:
        super().__init__(self._draw_row, lambda row: (row.place, row.piece), "prompt")
        self.prompt, self._query = TurnPrompt(), ""
        self.only_own = False
        self._chosen_folds: dict[int, bool] = {}
        # The sections in which the user asked to see the host's own text too.
        self._whole: set[int] = set()
        self._marks: Mapping[LineKey, str] = {}

    @property
    def _margin(self) -> int:
        return min(self.text_width // 4, _MOST_MARGIN)

    def take(self, prompt: TurnPrompt, query: str) -> None:
        self.prompt, self._query = prompt, query.lower()
        self.redraw()

    def redraw(self) -> None:
        """The cursor stays on its line, however the lines above it now wrap."""
        was = self.current
        self.show([*self._rows()])
        if was and was.piece and self.current and self.current.place != was.place:
            self.find(lambda row: row.place == was.place)

    def reveal_cursor(self) -> None:
        """A line with a mark beside it is what the user came to read, so all of it is shown."""
        row = self.current
        if row and row.source and row.right:
            below = self.items[self.cursor : self.cursor + self.size.height]
            height = sum(isinstance(each, PromptRow) and each.place == row.place for each in below)
            self.reveal(self.cursor, height)
            if height >= self.size.height:
                return
        super().reveal_cursor()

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
        self.redraw()
        self.find(lambda row: row.source and self._mark_of(row.source))

    def _mark_of(self, line: PromptLine) -> str:
        key = line_key(line.file, line.line, line.text)
        return self._marks.get(key, "") if line.text.strip() else ""

    def on_resize(self) -> None:
        self.redraw()

    def forget_folds(self) -> None:
        self._chosen_folds.clear()
        self._whole.clear()

    def toggle(self) -> None:
        """Fold or unfold the section that the cursor is in, or show the text behind a gap."""
        row = self.current
        if row and row.is_gap:
            self._whole.add(row.section)
            self.redraw()
            self.find(lambda other: other.section == row.section and other.number >= row.number)
        elif row:
            self._whole.discard(row.section)
            self._chosen_folds[row.section] = not self._is_open(row.section)
            self.redraw()
            self.find(lambda other: other.section == row.section)

    def toggle_all(self) -> None:
        every = range(_TOOLS, len(self.prompt.sections))
        self._chosen_folds = dict.fromkeys(every, not all(map(self._is_open, every)))
        self._whole = set(every)
        self.redraw()

    def _is_open(self, n: int) -> bool:
        if n in self._chosen_folds or not 0 <= n < len(self.prompt.sections):
            return self._chosen_folds.get(n, False)
        section, is_last = self.prompt.sections[n], n == len(self.prompt.sections) - 1
        if section.group == "tools":
            return False
        if self.only_own:
            return True
        # A long run's calls and results may quote the user's files too, and would fill pages.
        if own_lines.is_from_host(section) and not section.parts[0].call:
            if own_lines.has_own_text(section):
                return True
            if section.group == "system":
                return any(self._has_changed(section, line) for line in section.lines())
        return section.group == "system" or (is_last and section.tokens < _MOST_TOKENS_UNFOLDED)

    def _has_changed(self, section: Section, line: PromptLine) -> bool:
        """Whether a line of the system prompt was not in it at the turn before."""
        earlier = self.prompt.earlier
        return section.group == "system" and earlier is not None and line.text not in earlier

    def _rows(self) -> Iterator[PromptRow]:
        query = self._query
        listed = {
            n: section
            for n, section in enumerate(self.prompt.sections)
            if not self.only_own or own_lines.has_own_text(section)
        }
        tools = [section for section in listed.values() if section.group == "tools"]
        if tools and not query:
            sign, size = "−" if self._is_open(_TOOLS) else "+", sum(tool.tokens for tool in tools)
            heading = f"{sign} {count(len(tools), 'tool')}"
            lifetimes = [tool.cache_mark for tool in tools if tool.cache_mark]
            if lifetimes and not self._is_open(_TOOLS):
                heading += f" · {cache_mark_text(lifetimes[-1])}"
            is_edited = not self._is_open(_TOOLS) and any(map(has_edits, tools))
            yield PromptRow(_TOOLS, 0, heading, right=_tokens_text(size), is_edited=is_edited)
        for n, section in listed.items():
            if query:
                if any(query in part.text.lower() for part in section.parts):
                    yield from self._section_rows(n, section, True)
            elif section.group != "tools" or self._is_open(_TOOLS):
                yield from self._section_rows(n, section, self._is_open(n))
        notes = [f"Only the lines with {query!r} are shown."] if query else self.prompt.notes
        if self.only_own and self.prompt.sections and not listed:
            notes = ["No line of this prompt was traced to your files. y shows all of it.", *notes]
        for n, line in enumerate(x for note in notes for x in _wrapped(note, self.text_width - 1)):
            yield PromptRow(len(self.prompt.sections), n, line)

    def _section_rows(self, n: int, section: Section, is_open: bool) -> Iterator[PromptRow]:
        indent, first = "  " * (section.group == "tools"), section.parts[0]
        heading = f"{indent}{'−' if is_open else '+'} {section.title}"
        preview = (
            "" if is_open or first.call or first.is_definition else first_line(first.text[:300])
        )
        if first.is_definition and first.source:
            preview = PromptLine("", first.source, first.line).margin(self.prompt.shown)
        elif preview and section.group == "system" and own_lines.is_from_host(section):
            preview = f"{section.own}: {preview}"
        is_edited = has_edits(section) and (section.group == "tools" or not is_open)
        # The size is the whole section's, so it would mislead above only the user's lines.
        size = "" if self.only_own else _tokens_text(section.tokens)
        yield PromptRow(n, 0, heading, None, preview, size, is_edited)
        if is_open:
            number = 0
            for row in self._body_rows(n, section):
                number += not row.piece
                yield row._replace(number=number)

    def _shown_lines(self, n: int, section: Section) -> Iterable[list[PromptLine] | int]:
        """The stretches of an open section. A number counts the host's lines that are left out."""
        lines, is_own = section.lines(), own_lines.own_test(section)
        if self.only_own:
            own = (stretch for wanted, stretch in own_lines.stretches(lines, is_own) if wanted)
            lines = [line for stretch in own for line in stretch]
        if self._query or self.only_own:
            return [[line for line in lines if self._query in line.text.lower()]]
        if n in self._whole or section.group == "tools" or not own_lines.is_from_host(section):
            return [lines]

        def is_wanted(line: PromptLine) -> bool:
            return is_own(line) or self._has_changed(section, line) or bool(self._mark_of(line))

        if not any(map(is_wanted, lines)):
            return [lines]
        # What the user typed has no origin, and is never left out.
        return own_lines.shortened(lines, lambda line: is_wanted(line) or not line.origin)

    def _body_rows(self, n: int, section: Section) -> Iterator[PromptRow]:
        today = LinesToday(section)
        shown = list(self._shown_lines(n, section))
        has_margin = any(
            isinstance(stretch, int) or any(line.file or line.origin for line in stretch)
            for stretch in shown
        )
        for stretch in shown:
            if isinstance(stretch, int):
                text = f"… {count(stretch, 'line')} of its own text; Enter shows them"
                yield PromptRow(n, 0, text, PromptLine(""), section.own, is_gap=True)
            else:
                yield from self._line_rows(n, stretch, today, has_margin)

    def _line_rows(
        self, n: int, lines: Sequence[PromptLine], today: LinesToday, has_margin: bool
    ) -> Iterator[PromptRow]:
        width = max(self.text_width - (self._margin + 3 if has_margin else 2) - 1, 8)
        for line, margin in zip(lines, section_margins(lines, self.prompt.shown), strict=True):
            right = "changed" if self._has_changed(self.prompt.sections[n], line) else ""
            is_edited = today.of(line).is_edited
            if is_edited:
                right = _EDITED
            if mark := self._mark_of(line):
                right = f"{mark} · {right}" if right else mark
            for piece, text in enumerate(_wrapped(line.text, width - len(right))):
                lead = (margin or " ") * has_margin
                yield PromptRow(n, 0, text, line, lead, right, is_edited, piece=piece)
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
        if row.is_gap:
            colour = f"italic {styled.MUTED}"
        text, most = styled.line((row.text.rstrip(), colour)), self._margin
        text.highlight_words([self._query] if self._query else [], "reverse", case_sensitive=False)
        lead = styled.line("  ")
        if row.margin:
            margin = row.margin
            if len(margin) > most:
                # A path is known by its end, and a phrase by its start.
                margin = "…" + margin[1 - most :] if row.source.file else margin[: most - 1] + "…"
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
