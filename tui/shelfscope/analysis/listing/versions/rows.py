"""The rows of `runs --by prompt`: one for each version of each agent's prompt."""

import os

from shelfscope.analysis.listing.versions.row import VersionRow
from shelfscope.prompts.prices import Prices
from shelfscope.runs.library.families import Families
from shelfscope.runs.model import ANY_AGENT, Answerer

NO_PROMPT = "(prompt not recorded)"
TRIALS = "(trials)"


def version_rows(
    families: Families, prices: Prices, folder: str = os.curdir, with_git: bool = False
) -> list[VersionRow]:
    """Each agent's versions, oldest first, and then the runs that have none.

    Where a record remembers no sources, they are looked for in the run's folder, or else in
    `folder`, and also in git if `with_git` is true.
    """
    # A listing is newest first, also among the runs of a log that has no times.
    runs = list(reversed(families.top_level))
    runs.sort(key=lambda run: run.started)
    trials = [run for run in runs if run.answered_by == Answerer.TRIAL]
    runs = [run for run in runs if run.answered_by != Answerer.TRIAL]
    rows: list[VersionRow] = []
    if readable := [run for run in runs if run.source in ANY_AGENT]:
        # This brings in the readers of source files, which a listing of transcripts never needs.
        from shelfscope.analysis.listing.versions.agent_rows import agent_rows

        rows = agent_rows(readable, families, prices, os.path.abspath(folder), with_git)
    placed = {run.identity for row in rows for run in row.runs}
    if unknown := [run for run in reversed(runs) if run.identity not in placed]:
        note = "These records lack the prompt. `shelfscope record` keeps it."
        rows.append(VersionRow(NO_PROMPT, unknown, note=note))
    if trials:
        note = "A trial may send a prompt that was never in your files, so it is in no version."
        rows.append(VersionRow(TRIALS, trials[::-1], note=note))
    return rows
