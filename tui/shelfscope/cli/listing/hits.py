"""The search of `runs --grep`, and how its hits are written."""

from collections.abc import Iterator, Mapping, Sequence

from shelfscope.analysis.listing.rows import agent_of, date_text, kind_of
from shelfscope.analysis.listing.search import RunHits, search_runs
from shelfscope.base.text import clip, count, one_line
from shelfscope.cli import output
from shelfscope.runs.library import RunLibrary
from shelfscope.runs.summary import Summary

_MOST_HITS_SHOWN = 5
_TITLE_LENGTH = 60


class RunSearch:
    """One search of a library's runs.

    `unread` counts the runs that could not be searched in full. Each is named on stderr.
    """

    def __init__(self, library: RunLibrary, text: str) -> None:
        self.unread = 0
        self._library = library
        self._names = library.names()
        self._text = text

    def hits_by_run(
        self, runs: Sequence[Summary]
    ) -> dict[tuple[str, str], list[dict[str, object]]]:
        """The hits as JSON, by the identity of each run that has any."""
        return {
            found.run.identity: [{"turn": hit.turn, "text": hit.text} for hit in found.hits]
            for found in self._with_hits(runs)
        }

    def write(self, runs: Sequence[Summary], titles: Mapping[tuple[str, str], str]) -> None:
        """Write each run that has hits as soon as it is found, and then the totals."""
        hits_of_each = []
        for found in self._with_hits(runs, _MOST_HITS_SHOWN):
            title = titles.get(found.run.identity, found.run.about)
            output.write(_run_text(found, self._name_of(found.run), title))
            hits_of_each.append(len(found.hits))
        searched = count(len(runs), "run")
        rest = f" {count(self.unread, 'run')} could not be read in full." if self.unread else ""
        if hits_of_each:
            total = f"{count(sum(hits_of_each), 'hit')} in {len(hits_of_each):,} of {searched}."
            output.say(f"{total}{rest} `shelfscope show RUN@N` shows turn N.")
        elif self.unread:
            output.say(f"No hit in what could be read of {searched}.{rest}")
        else:
            output.say(f"No hit in {searched}.")

    def _name_of(self, run: Summary) -> str:
        """A name that `show` takes. An id is not enough if several runs have it."""
        return self._names.get(run.identity, run.id)

    def _with_hits(
        self, runs: Sequence[Summary], most_lines: int | None = None
    ) -> Iterator[RunHits]:
        for found in search_runs(self._library, runs, self._text, most_lines=most_lines):
            if found.problem:
                self.unread += 1
                file = output.here(found.run.file)
                name = self._name_of(found.run)
                output.say(f"{file}: {name} was not searched in full: {found.problem}")
            if found.hits:
                yield found


def _run_text(found: RunHits, name: str, title: str) -> str:
    """A line for the run, and one for each of its first hits."""
    run = found.run
    kind = kind_of(run)
    if kind and run.parent:
        kind = f"{kind} of {run.parent}"
    cells = [name, date_text(run.started), agent_of(run), clip(title, _TITLE_LENGTH)]
    if kind:
        cells.append(f"({kind})")
    lines = [one_line("  ".join(filter(None, cells)))]
    for hit in found.hits[:_MOST_HITS_SHOWN]:
        place = "no turn" if hit.turn is None else f"turn {hit.turn}"
        lines.append(f"  {place:<8}  {hit.kind:<9}  {hit.text}")
    if len(found.hits) > _MOST_HITS_SHOWN:
        more = count(len(found.hits) - _MOST_HITS_SHOWN, "more hit")
        lines.append(f"  and {more}, which --json lists")
    return "\n".join(lines) + "\n\n"
