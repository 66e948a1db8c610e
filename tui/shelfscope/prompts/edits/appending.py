"""Places new text after a template's block, where the old template had none to be found by."""

import re
from collections.abc import Iterator
from itertools import pairwise, product

from shelfscope.prompts.edits.changes import stretches_of
from shelfscope.prompts.edits.locating import Locator, Place
from shelfscope.prompts.edits.matching import Match
from shelfscope.prompts.edits.nodes import PieceKind
from shelfscope.prompts.edits.patterns import CannotApply, Pattern
from shelfscope.prompts.edits.rewriting import Rewrite
from shelfscope.prompts.edits.targets import Replacement, Target

NO_PLACE = "the request does not show where text at this place would go"
_OPENING = re.compile(r"\{% *(if|for)\b.*[^-]%\}", re.DOTALL)
_BRANCH = re.compile(r"\{% *(elif\b.*[^-]|else *)%\}", re.DOTALL)
_CLOSING = re.compile(r"\{% *end(if|for) *%\}")


def append(locator: Locator, place: Place, new: Pattern, program: str) -> tuple[Target, Rewrite]:
    """Put `new` at a place that had only white space. Raises CannotApply.

    `program` is the code of all the source files, which may set the template's options.
    """
    stretches = stretches_of(place.literal)
    old = Pattern.of(stretches[place.number])
    is_last = place.number == len(stretches) - 1
    number, before = _text_before(place, locator.tags_in(place.literal)[: place.number])
    matches = locator.find_between_tags(before, place._replace(number=number))
    is_whole_lines = new.text.startswith("\n") and (is_last or new.text.endswith("\n"))
    if not (old and matches and is_whole_lines and before.trail.endswith("\n")):
        raise CannotApply(NO_PLACE)
    target = matches[0].target
    if any(match.target is not target for match in matches):
        raise CannotApply(NO_PLACE)
    end = _end_of(matches[-1])
    rest = target.text[end : locator.landmarks.next_start(target, end)]
    trims = set(_shown_trimming(locator, place))
    if len(trims) != 1 or (matches[-1].spans[-1] is None and rest.strip()):
        raise CannotApply(NO_PLACE)
    trimmed = int(trims.pop())
    old_text, new_text = old.text, new.text
    if is_last and not re.search(r"keep_trailing_newline *= *True", program):
        old_text, new_text = old_text.removesuffix("\n"), new_text.removesuffix("\n")
    was, now = before.trail + old_text[trimmed:], before.trail + new_text[trimmed:]
    beyond = target.text[end:]
    # Only Jinja is known to drop a template's last line end, and only its options say if it does.
    is_end_known = beyond == was and "jinja2" in program
    if is_end_known if is_last else beyond.startswith(was):
        return target, Rewrite([Replacement(end, end + len(was), now)], lacks_margin=False)
    if not is_last:
        raise CannotApply(NO_PLACE)
    # Unless the program stripped the old white space, it is not known what becomes of the new.
    lacks_margin = beyond.startswith(before.trail)
    return target, Rewrite([Replacement(end, end, now.rstrip())], lacks_margin)


def _text_before(place: Place, tags: list[str]) -> tuple[int, Pattern]:
    """The last stretch that was sent before a place, which must be outside every block."""
    opened = sum(bool(re.match(r"\W+(if|for|block|macro|call|filter|raw)\b", t)) for t in tags)
    if opened != sum(bool(re.match(r"\W+end", tag)) for tag in tags):
        raise CannotApply(NO_PLACE)
    stretches = stretches_of(place.literal)
    for number in reversed(range(place.number)):
        if not any(kind.fullmatch(tags[number]) for kind in (_OPENING, _BRANCH, _CLOSING)):
            break
        if pattern := Pattern.of(stretches[number]):
            if pattern.body:
                return number, pattern
            break
        if any(
            p.kind is PieceKind.TEXT and " " in (p.text or "").strip() for p in stretches[number]
        ):
            break
    raise CannotApply(NO_PLACE)


def _end_of(match: Match) -> int:
    """Where a match ends. A value that closes it is taken to fill its line."""
    end = match.extent[1]
    if match.spans[-1] is None:
        end += len(match.target.text[end:].partition("\n")[0])
    return end


def _shown_trimming(locator: Locator, place: Place) -> Iterator[bool]:
    """For each tag between two texts that were sent: whether the line end after it was dropped."""
    sent = []
    for number, stretch in enumerate(stretches_of(place.literal)):
        if (pattern := Pattern.of(stretch)) and pattern.body:
            sent.append((number, pattern))
    for (number, one), (next_number, other) in pairwise(sent):
        tags = locator.tags_in(place.literal)[number:next_number]
        is_one_step = len(tags) == 1 or (len(tags) == 2 and _BRANCH.fullmatch(tags[1]))
        if not (is_one_step and one.trail.endswith("\n") and other.lead.startswith("\n")):
            continue
        if any("{%-" in tag or "-%}" in tag for tag in tags):
            continue
        firsts = locator.find_between_tags(one, place._replace(number=number))
        seconds = locator.find_between_tags(other, place._replace(number=next_number))
        for first, second in product(firsts[-1:], seconds[:1]):
            gap = re.match(r"\s*", first.target.text[_end_of(first) :])
            if gap and first.target is second.target:
                for trims in (False, True):
                    if gap[0] == one.trail + other.lead[trims:]:
                        yield trims
