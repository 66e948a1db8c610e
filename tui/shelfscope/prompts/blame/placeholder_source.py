"""Finds the line of a template that an unfilled placeholder came from."""

from shelfscope.base.findings import shown
from shelfscope.prompts.blame.candidates import index_of
from shelfscope.prompts.blame.fragments import Fragment
from shelfscope.prompts.blame.source_files import WORD, opened
from shelfscope.prompts.placeholders import Placeholder

_MOST_FILES = 30
_SEARCHED_LENGTH = 100_000


def placeholder_source(placeholder: Placeholder, text: str, folder: str) -> str | None:
    """Such as "workflow.yaml:6". `text` is the whole message or prompt that has the placeholder."""
    sent_lines = {line.strip() for line in text.split("\n")} - {placeholder.line}
    searched = [placeholder.line, text[:_SEARCHED_LENGTH]]
    ranked = []
    for path in index_of(folder).search(searched, WORD.findall(placeholder.text), _MOST_FILES):
        file = opened(path, folder)
        other_lines = len(sent_lines & {fragment.text for fragment in file.fragments})
        for fragment in file.fragments:
            own = _letters_explained(fragment, placeholder)
            # A line that is only `{name}` could be in any file.
            if own is not None and (own or other_lines or not placeholder.is_weak):
                rank = (file.is_copy, -own, -other_lines)
                ranked.append((rank, shown(path, folder), fragment.line))
    if not ranked:
        return None
    _, name, line = min(ranked)
    return f"{name}:{line}"


def _letters_explained(fragment: Fragment, placeholder: Placeholder) -> int | None:
    """How much of the sent line is the fragment's own text. None if it cannot have made it."""
    pieces = [piece.strip() for piece in fragment.around_values or (fragment.text,)]
    if not all(piece in placeholder.line for piece in pieces):
        return None
    letters = sum(len(word) for piece in pieces for word in WORD.findall(piece))
    if placeholder.text in fragment.text:
        return letters
    # A value such as `[object Object]` stands where the template has a placeholder.
    is_value = placeholder.text.startswith(("[object", "<")) and "%" not in placeholder.text
    return letters if is_value and fragment.around_values and letters >= 6 else None
