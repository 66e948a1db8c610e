"""The data of the pages that show no run: one prompt's, and a diff's."""

from collections.abc import Callable, Iterator
from itertools import groupby

from shelfscope.analysis.changes.comparison import Comparison
from shelfscope.base.jsontext import Record
from shelfscope.html.prompts import PagePrompts
from shelfscope.html.steps import diff_block
from shelfscope.prompts.bill import bill
from shelfscope.prompts.blame.framing import with_lines
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.prompts.sections import Section, sections
from shelfscope.sources.entries import PartKind

_Shown = Callable[[str], str]


def context_data(context: Context, shown: _Shown, total: str) -> Record:
    """The data of one prompt's page. `total` is the line with its size and cost."""
    prompts = PagePrompts(shown)
    is_predicted = context.evidence is Evidence.PREDICTED and not context.is_catalog
    for section in sections(context):
        is_joined = is_predicted and section.group == "system"
        for each in _by_file(section, context, shown) if is_joined else [section]:
            prompts.add_section(each)
    prompts.add_prompt(list(range(len(prompts.sections))), [], context.notes)
    return {
        "title": f"{context.title}: {context.provenance}",
        "subtitle": total,
        "bill": [[shown(c.file) if c.file else c.title, c.tokens] for c in bill(context)],
        **prompts.to_json(),
        "entries": [
            [
                f"{entry.kind} {entry.name}",
                entry.status_word,
                f"{entry.cause.reason}. {entry.cause.fix}" if entry.cause.reason else "",
            ]
            for entry in context.entries
        ],
    }


def _by_file(section: Section, context: Context, shown: _Shown) -> Iterator[Section]:
    """A section for each file of instructions, and one for each listing.

    A prediction lacks the host's own text between its parts, so each part is given its own lines.
    """

    def title(part: Part) -> str:
        if part.kind is PartKind.INSTRUCTIONS and part.source:
            return shown(part.source)
        return f"{part.kind} text"

    for name, group in groupby(section.parts, title):
        parts = list(group)
        ended = [part._replace(text=part.text.removesuffix("\n") + "\n") for part in parts]
        tokens = context.token_counter()(parts)
        yield section._replace(title=name, tokens=tokens, parts=with_lines(ended))


def diff_data(comparison: Comparison, before: str, after: str) -> Record:
    """The data of a diff's page. `before` and `after` name its two sides."""
    return {
        "title": comparison.headline(),
        "subtitle": comparison.scope,
        "sides": {"before": before, "after": after},
        "diffs": [{"title": title, **diff_block(each)} for title, each in comparison.sections()],
    }
