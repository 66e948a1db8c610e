"""Applies the edits of today's files to a recorded request, and lists those that it cannot."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, product
from typing import NamedTuple

from shelfscope.base.findings import Unreadable
from shelfscope.base.jsontext import Record
from shelfscope.prompts.edits.appending import NO_PLACE, append
from shelfscope.prompts.edits.changes import (
    Hunk,
    Stretch,
    changed_tags,
    file_changes,
    hunks_of,
    stretches_of,
    tags_of,
)
from shelfscope.prompts.edits.docstrings import docstring_layout, examples_of
from shelfscope.prompts.edits.hosts import check_host_syntax, is_for_hosts, is_skill
from shelfscope.prompts.edits.locating import Locator, Place
from shelfscope.prompts.edits.matching import Match, matches_of
from shelfscope.prompts.edits.nodes import Literal, PieceKind, Texts, text_pieces
from shelfscope.prompts.edits.patterns import CannotApply, Pattern
from shelfscope.prompts.edits.remembered import RememberedFile, digest_of
from shelfscope.prompts.edits.rewriting import (
    NEW_VALUE,
    Edge,
    Layout,
    Rewrite,
    StretchEdit,
    as_it_is,
    dedented,
    rewrite,
)
from shelfscope.prompts.edits.scanning import nodes_of
from shelfscope.prompts.edits.targets import Target, rewritten

LOGIC = "it changes the program's logic or a template's, which only running it can show"
COMMENT = (
    "a comment of the template changed, so no edit to this text is applied. "
    "To try it without a line, delete the line instead of commenting it out"
)
NOT_SENT = "its old text was not found in this request"
_MARGIN = "white space at the edge of the text changed, and the program may or may not strip that"
_LIST = "the list has changed its length, and the request does not show how its items are joined"
_ESCAPES = "the request does not show how the JSON round this text writes what is not ASCII"
_DEDENT = re.compile(r"\b(dedent|cleandoc)\(")
_LONGEST_GLUE = 80


class Edit(NamedTuple):
    """One change to a source file, and whether the edited request has it."""

    file: str
    # Its first line in today's file, or in the old one if it only deletes text.
    line: int
    applied: bool
    # Why it was not applied.
    reason: str = ""


class EditedRequest(NamedTuple):
    """A request's body with the edits that could be applied, and a list of all the edits."""

    body: Record
    edits: list[Edit]


def apply_edits(
    body: Record, files: Sequence[RememberedFile], read: Callable[[str], str | None]
) -> EditedRequest:
    """Apply to `body` how each of its source files has changed. It runs no program.

    `read` gives today's text of a file, or None if it is gone, and may raise Unreadable.
    """
    locator = Locator(body, files)
    edits: list[Edit] = []
    texts: dict[str, str | None] = {}
    for file in files:
        try:
            texts[file.file] = read(file.file)
        except Unreadable as error:
            edits.append(Edit(file.file, error.line, False, error.message))
    program = "\n".join(text or "" for name, text in texts.items() if name.endswith(".py"))
    for file in (file for file in files if file.file in texts):
        today = texts[file.file]
        try:
            if today is None:
                edits.append(Edit(file.file, 1, False, "the file is gone"))
            elif digest_of(today) != file.digest:
                found = _FileEditor(file, today, locator, program).apply()
                edits += sorted(set(found), key=lambda edit: (edit.line, not edit.applied))
        except Unreadable as error:
            edits.append(Edit(file.file, error.line, False, error.message))
    return EditedRequest(rewritten(body, locator.targets), edits)


class _FileEditor:
    """Applies the changes of one file to the locator's targets."""

    def __init__(self, old: RememberedFile, today: str, locator: Locator, program: str) -> None:
        self._old = old
        self._today = today
        self._locator = locator
        self._is_for_hosts = is_for_hosts(old.file)
        self._program = program

    def _edit(self, line: int, reason: str = "") -> Edit:
        return Edit(self._old.file, line, not reason, reason)

    def apply(self) -> Iterator[Edit]:
        changes = file_changes(self._old.nodes, nodes_of(self._old.file, self._today))
        line_ends = [found.end() for found in re.finditer(r"\n|\Z", self._today)]
        for old, new in changes.pairs:
            for before, now in zip(old.items, new.items, strict=False):
                self._locator.today[id(before)] = now
                end = line_ends[min(now.line, len(line_ends)) - 1]
                self._locator.text_before[id(before)] = self._today[max(end - 8000, 0) : end]
        for line in changes.logic_lines:
            yield self._edit(line, LOGIC)
        for old, new in changes.pairs:
            if len(old.items) != len(new.items):
                yield from self._apply_to_list(old, new)
                continue
            for before, now in zip(old.items, new.items, strict=True):
                if before.pieces != now.pieces:
                    yield from self._apply_to_literal(before, now)

    def _apply_to_literal(self, old: Literal, new: Literal) -> Iterator[Edit]:
        if changed := changed_tags(old, new):
            logic = [tag for tag in changed if not tag.is_comment]
            yield (
                self._edit(logic[0].line, LOGIC) if logic else self._edit(changed[0].line, COMMENT)
            )
            return
        tags = [None, *(tag.text for tag in tags_of(new)), None]
        pairs = zip(stretches_of(old), stretches_of(new), strict=True)
        for number, (before, now) in enumerate(pairs):
            if before == now:
                continue
            place = Place(self._old.file, old, number)
            yield from self._apply_to_stretch(before, now, place, (tags[number], tags[number + 1]))

    def _apply_to_list(self, old: Texts, new: Texts) -> Iterator[Edit]:
        """A list whose length changed is one text, joined as its old items were."""
        glue = self._glue_of(old)

        def joined(texts: Texts) -> Stretch:
            between = (text_pieces(glue or "\n", item.line, False) for item in texts.items)
            items = [(*g, *item.pieces) for g, item in zip(between, texts.items, strict=True)]
            return (*texts.items[0].pieces, *chain.from_iterable(items[1:]))

        before, now = joined(old), joined(new)
        has_tags = any(piece.kind is PieceKind.TAG for piece in (*before, *now))
        pattern = Pattern.of(before)
        if glue is None or has_tags or not (pattern and matches_of(pattern, self._locator.targets)):
            yield from (self._edit(hunk.line, _LIST) for hunk in hunks_of(before, now))
            return
        place = Place(self._old.file, old.items[0], 0)
        yield from self._apply_to_stretch(before, now, place, (None, None))

    def _glue_of(self, texts: Texts) -> str | None:
        """What the request has between a list's first two items, unless that counts them."""
        patterns = [Pattern.of(item.pieces) for item in texts.items[:2]]
        first, second = [*patterns, None][:2]
        if not (first and second):
            return None
        for one in matches_of(first, self._locator.targets):
            for other in matches_of(second, [one.target]):
                between = one.target.text[one.extent[1] : other.extent[0]]
                glue = between.removeprefix(first.trail).removesuffix(second.lead)
                is_glue = 0 < len(between) <= _LONGEST_GLUE and not re.search(r"\d", between)
                if is_glue and one.spans[-1] and other.spans[0]:
                    return glue
        return None

    def _apply_to_stretch(
        self, old: Stretch, new: Stretch, place: Place, tags: tuple[str | None, str | None]
    ) -> Iterator[Edit]:
        """Apply all of a stretch's changes at once or, if only part of it was sent, one by one."""
        hunks = hunks_of(old, new)
        edges = self._edge(tags[0], "-%}", "~}}"), self._edge(tags[1], "{%-", "{{~")
        if is_skill(self._old.file) and self._is_body(place.literal):
            edges = edges[0], Edge.OUTER
        try:
            if not hunks:
                return
            if tags[0] and not _words(old) and _words(new):
                lacks_margin: bool | None = self._append(old, new, place)
            else:
                lacks_margin = self._rewrite(old, new, place, edges, is_whole=True)
        except CannotApply as error:
            if not (self._is_for_hosts and self._is_body(place.literal)):
                yield from (self._edit(hunk.line, str(error)) for hunk in hunks)
                return
            # A host takes each line by itself, so the other changes can still be made.
            lacks_margin = None
        if lacks_margin is None:
            yield from (self._apply_hunk(old, new, hunk, place, edges) for hunk in hunks)
            return
        has_new_words = _words(old) != _words(new)
        if has_new_words or not lacks_margin:
            yield from (self._edit(hunk.line) for hunk in hunks)
        if lacks_margin:
            yield self._edit(hunks[-1].line, _MARGIN)

    def _is_body(self, literal: Literal) -> bool:
        """Whether a literal is a document's text, and not a part of its front matter."""
        last = self._old.nodes[-1]
        return isinstance(last, Texts) and last.items[0] is literal

    def _append(self, old: Stretch, new: Stretch, place: Place) -> bool:
        """Add text after a template's block. The result is whether a margin was left out."""
        self._check_syntax(old, new, place, as_written=True)
        pattern = Pattern.of(new, as_written=True)
        if pattern is None or pattern.groups:
            raise CannotApply(NEW_VALUE)
        return _make([append(self._locator, place, pattern, self._program)])

    def _edge(self, tag: str | None, *stripping: str) -> Edge:
        if tag is None:
            return Edge.STRIPPED if self._is_for_hosts else Edge.OUTER
        return Edge.STRIPPED if any(mark in tag for mark in stripping) else Edge.INNER

    def _apply_hunk(
        self, old: Stretch, new: Stretch, hunk: Hunk, place: Place, edges: tuple[Edge, Edge]
    ) -> Edit:
        """Find one change by the lines around it, or else by its own old lines."""
        has_old_words = any((old[n].text or "?").strip() for n in hunk.old)
        contexts = list(product((True, False), repeat=2)) if has_old_words else [(True, True)]
        for with_before, with_after in contexts:
            start = _widened(old, hunk.old.start, -1, with_before)
            end = _widened(old, hunk.old.stop, 1, with_after)
            changed = new[hunk.new.start : hunk.new.stop]
            window = (*old[start : hunk.old.start], *changed, *old[hunk.old.stop : end])
            own_edges = (
                edges[0] if start == 0 else Edge.INNER,
                edges[1] if end == len(old) else Edge.INNER,
            )
            try:
                lacks_margin = self._rewrite(
                    old[start:end], window, place, own_edges, is_whole=False
                )
            except CannotApply as error:
                return self._edit(hunk.line, str(error))
            if lacks_margin is not None:
                return self._edit(hunk.line)
        return self._edit(hunk.line, NOT_SENT if has_old_words else NO_PLACE)

    def _rewrite(
        self, old: Stretch, new: Stretch, place: Place, edges: tuple[Edge, Edge], is_whole: bool
    ) -> bool | None:
        """Replace `old` wherever it was sent. Raises CannotApply.

        Unless it `is_whole`, `old` is a part of a stretch, and must stand only once.
        The result is None if it was not found, and else whether a margin's change was left out.
        """
        for as_written in (True, False):
            before = Pattern.of(old, as_written)
            find = self._locator.find_between_tags if is_whole else self._locator.find
            matches = find(before, place) if before else []
            if before is None or not matches:
                continue
            if not is_whole and len(matches) > 1:
                raise CannotApply("its old text stands in the request more than once")
            self._check_syntax(old, new, place, as_written)
            after = Pattern.of(new, as_written) or before
            rewrites = []
            for match in matches:
                layout = self._usual_layout(place.literal, after, match)
                edit = StretchEdit(before, after, edges, layout)
                rewrites.append((match.target, rewrite(edit, match, self._locator.landmarks)))
            return _make(rewrites)
        return None

    def _check_syntax(self, old: Stretch, new: Stretch, place: Place, as_written: bool) -> None:
        """Refuse new text that whatever reads the file might not send as it stands."""
        old_text, new_text = ("".join(p.text or "" for p in side) for side in (old, new))
        if self._is_for_hosts:
            check_host_syntax(self._old.file, old_text, new_text, self._is_body(place.literal))
            return
        has_shown_braces = as_written and "{" in old_text
        is_new_placeholder = any(
            piece.kind is PieceKind.PLACEHOLDER and "{" in (piece.text or "") for piece in new
        )
        if as_written and is_new_placeholder and not has_shown_braces:
            raise CannotApply("it adds what may be a template's variable, whose value is not known")
        is_formatted = any(
            piece.kind is PieceKind.PLACEHOLDER and re.match(r"\{(?!\{)", piece.text or "")
            for piece in new
        )
        if is_formatted and not as_written and _braces(old) != _braces(new):
            raise CannotApply("it adds a brace to a text that the program formats")

    def _usual_layout(self, literal: Literal, new: Pattern, match: Match) -> Layout | None:
        """What the program probably does to lines after the first, where the request shows none."""
        if self._is_for_hosts and not self._is_body(literal):
            return None
        if literal.is_docstring:
            now, code = self._locator.today[id(literal)], self._locator.text_before[id(literal)]
            examples = examples_of(self._old.literals(), self._locator.targets)
            return docstring_layout(now, code, self._program, match.target, examples)
        indent = new.lead.rpartition("\n")[2]
        if match.target.text.endswith(indent, 0, match.extent[0]):
            return as_it_is
        # The first line lost its indentation. `dedent` takes it from the others too, `strip` not.
        statement = self._locator.text_before[id(literal)].splitlines()[-2:]
        if _DEDENT.search("".join(statement)):
            return partial(dedented, len(indent))
        return None if _DEDENT.search(self._program) else as_it_is


def _make(rewrites: list[tuple[Target, Rewrite]]) -> bool:
    """Make all the replacements, or raise CannotApply. Tell whether a margin was left out."""
    for target, each in rewrites:
        if any(map(target.overlaps, each.replacements)):
            raise CannotApply("another edit changes the same text of the request")
        if target.escapes is None and not all(new.text.isascii() for new in each.replacements):
            raise CannotApply(_ESCAPES)
    for target, each in rewrites:
        target.replacements += each.replacements
    return any(each.lacks_margin for _, each in rewrites)


def _words(stretch: Stretch) -> list[str]:
    return [piece.key for piece in stretch if piece.text is None or piece.text.strip()]


def _braces(stretch: Stretch) -> int:
    text = "".join(piece.text or "" for piece in stretch if piece.kind is PieceKind.TEXT)
    return text.count("{") + text.count("}")


def _widened(stretch: Stretch, index: int, step: int, with_context: bool) -> int:
    """Move an index outwards to the edge of a line. `with_context`, first pass some words."""
    has_words = False
    while 0 <= index + step <= len(stretch):
        is_line_edge = index == 0 or (stretch[index - 1].text or "").endswith("\n")
        if is_line_edge and (has_words or not with_context):
            break
        passed = stretch[index if step > 0 else index - 1]
        has_words = has_words or passed.text is None or bool(passed.text.strip())
        index += step
    return index
