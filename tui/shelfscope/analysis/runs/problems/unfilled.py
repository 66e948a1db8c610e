"""The findings for placeholders that a run sent unfilled."""

import os
import re
from collections.abc import Iterator

from shelfscope.analysis.runs.problems.places import line_in_file
from shelfscope.base.findings import Finding, Severity, shown
from shelfscope.base.text import clip
from shelfscope.prompts.descriptions import descriptions_in
from shelfscope.prompts.placeholders import Placeholder, unfilled_placeholders
from shelfscope.prompts.request import BlockKind, Request
from shelfscope.prompts.wire.values import loaded
from shelfscope.runs.model import Run

# A template that was never rendered may have hundreds, all with one cause.
_MOST_FINDINGS = 10
_FIX = "Give the template this value, and check that it is rendered before it is sent."
# What a host adds to the user's messages starts with a tag or a heading.
_HOST_FRAMING = re.compile(r"\s*(<|# |Base directory for this skill|This session is being)")


class UnfilledPlaceholders:
    """One finding for each placeholder of a run, at the first request that has it."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._reported: set[str] = set()
        # Hashes of the texts that were checked.
        self._checked: set[int] = set()

    def is_any_new_in(self, text: str) -> bool:
        """Whether the text has a placeholder that is yet to be reported."""
        if len(self.findings) >= _MOST_FINDINGS:
            return False
        return any(each.text not in self._reported for each in unfilled_placeholders(text))

    def add(self, run: Run, turn: int, request: Request, is_host: bool, folder: str) -> None:
        """Check those texts of a turn's request that no earlier one had."""
        for pointer, text, placeholder in self._new_in(request, is_host):
            if placeholder.text in self._reported or len(self.findings) >= _MOST_FINDINGS:
                continue
            self._reported.add(placeholder.text)
            message = f"`{clip(placeholder.text, 80)}` was sent unfilled"
            if source := _source(placeholder, text, folder, run.file):
                message += f", from {source}"
            self.findings.append(
                Finding(
                    Severity.WARNING,
                    "placeholder",
                    run.file,
                    line_in_file(run, turn, pointer),
                    f"{message} (at {pointer})",
                    _FIX,
                    pointer,
                    (placeholder.text,),
                )
            )

    def _is_new(self, text: str) -> bool:
        is_new = hash(text) not in self._checked
        self._checked.add(hash(text))
        return is_new

    def _new_in(self, request: Request, is_host: bool) -> Iterator[tuple[str, str, Placeholder]]:
        """Each placeholder, after the pointer to its message and the text that has it."""
        for block in request.blocks:
            if block.kind is not BlockKind.TEXT or block.role not in ("system", "user"):
                continue
            if is_host and (block.role == "system" or _HOST_FRAMING.match(block.text)):
                continue
            if self._is_new(block.text):
                pointer = re.sub(r"(/\d+)/(content|parts).*", r"\1", block.pointer)
                for placeholder in unfilled_placeholders(block.text):
                    yield pointer, block.text, placeholder
        for tool in request.tools:
            if is_host or not self._is_new(tool.text):
                continue
            for pointer, text in descriptions_in(loaded(tool.text), tool.pointer):
                # A description often writes `{name}` for an argument.
                for placeholder in unfilled_placeholders(text):
                    if not placeholder.is_weak:
                        yield pointer, text, placeholder


def _source(placeholder: Placeholder, text: str, folder: str, run_file: str) -> str | None:
    """Looks in the project's folder, and then beside a run's file that is outside it."""
    from shelfscope.prompts.blame.placeholder_source import placeholder_source

    if source := placeholder_source(placeholder, text, folder):
        return source
    if shown(run_file, folder) != run_file:
        return None
    beside = os.path.dirname(run_file)
    source = placeholder_source(placeholder, text, beside)
    return source and os.path.join(beside, source)
