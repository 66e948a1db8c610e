"""Makes a row for each version of each agent's prompt, from the records that hold prompts."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from shelfscope.analysis.listing.versions.agents import PromptedRun, by_agent
from shelfscope.analysis.listing.versions.cache import PromptCache
from shelfscope.analysis.listing.versions.changes import changes_between, changes_text, subject_of
from shelfscope.analysis.listing.versions.comparison import comparison, figures_of
from shelfscope.analysis.listing.versions.row import VersionRow
from shelfscope.analysis.listing.versions.searched import add_searched_sources
from shelfscope.analysis.listing.versions.wording import Wording, wordings_of
from shelfscope.base.text import count
from shelfscope.prompts.edits.remembered import RememberedFile
from shelfscope.prompts.prices import Prices
from shelfscope.runs.library.families import Families
from shelfscope.runs.summary import Summary


def agent_rows(
    runs: Sequence[Summary], families: Families, prices: Prices, folder: str, with_git: bool
) -> list[VersionRow]:
    """The rows of `runs`, which are oldest first. A run without a prompt is in none."""
    prompted, files = _read(runs, folder, with_git)
    rows: list[VersionRow] = []
    agents = by_agent(prompted)
    for name, own in zip(_names(agents), agents, strict=True):
        wordings = wordings_of(own, files[own[0].folder])
        rows += _rows_of_agent(name, own, wordings, families, prices)
    return rows


def _read(
    runs: Sequence[Summary], folder: str, with_git: bool
) -> tuple[list[PromptedRun], dict[str, list[RememberedFile]]]:
    """The runs whose prompt is recorded, and the versions of their sources in each folder."""
    records = PromptCache().prompts_in(run.group for run in runs)
    prompted = []
    files: dict[str, list[RememberedFile]] = defaultdict(list)
    for run in runs:
        if prompt := records[run.group].prompts.get(run.id):
            prompted.append(PromptedRun(run, prompt, run.workspace or folder))
    for own_folder, group in dict.fromkeys((each.folder, each.run.group) for each in prompted):
        files[own_folder] += records[group].files
    for similar in by_agent([each for each in prompted if not each.prompt.is_remembered]):
        files[similar[0].folder] += add_searched_sources(similar, with_git)
    return prompted, files


def _names(agents: Sequence[Sequence[PromptedRun]]) -> Iterator[str]:
    """A different name for each agent: its host or its program, and its folder if they differ."""
    has_many_folders = len({own[0].folder for own in agents}) > 1
    seen: Counter[str] = Counter()
    for run, prompt, folder in (own[0] for own in agents):
        name = run.agent if prompt.is_host else run.program or os.path.basename(run.file)
        if has_many_folders:
            name = f"{os.path.basename(folder)}: {name}"
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} (agent {seen[name]})"


def _rows_of_agent(
    name: str,
    runs: Sequence[PromptedRun],
    wordings: Sequence[Wording],
    families: Families,
    prices: Prices,
) -> Iterator[VersionRow]:
    identities = [wording.identity for wording in wordings]
    places: dict[frozenset[str], list[int]] = defaultdict(list)
    for place, identity in enumerate(identities):
        places[identity].append(place)
    figures = {
        identity: figures_of([runs[place].run for place in own], families, prices)
        for identity, own in places.items()
    }
    numbers = {identity: number for number, identity in enumerate(places, 1)}
    for identity, own in places.items():
        # The version before is the last one that a real run had, which may be one that came back.
        earlier = range(own[0] - 1, -1, -1)
        last = next((n for n in earlier if figures[identities[n]].runs), own[0] - 1)
        changes = changes_between(wordings[last], wordings[own[0]]) if last >= 0 else []
        before = figures[identities[last]] if last >= 0 else None
        notes = [comparison(figures[identity], before, subject_of(changes))]
        if last >= 0 and numbers[identities[last]] != numbers[identity] - 1:
            notes.append(f"It is compared with v{numbers[identities[last]]}.")
        if left_out := len(own) - figures[identity].runs:
            notes.append(
                f"The rates leave out {count(left_out, 'run')} of a replay, a stand-in or a fork."
            )
        if searched := sum(runs[place].prompt.is_inferred for place in own):
            notes.append(
                f"Inferred from the text: {count(searched, 'run')} recorded no file for the prompt."
            )
        summaries = [runs[place].run for place in reversed(own)]
        key = f"{name} v{numbers[identity]}"
        yield VersionRow(key, summaries, changes_text(changes), "\n".join(filter(None, notes)))
