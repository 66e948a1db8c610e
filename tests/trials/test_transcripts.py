"""A host may write a transcript for each sample of a trial. None of them is listed as a run."""

import pytest

from shelfscope.runs.library.twins import once_each
from shelfscope.runs.model import RECORDING
from shelfscope.runs.summary import Summary

BLANK = Summary(**dict.fromkeys(Summary._fields, ""))._replace(turns=1, first_tokens=0)


@pytest.mark.parametrize("sessions", ["one two", ""])
def test_only_the_users_own_transcript_is_listed_beside_the_trial(sessions):
    trial = BLANK._replace(
        id="trial",
        source=RECORDING,
        agent="a-host",
        session=sessions,
        started=0,
        trial_times=[2, 60],
    )
    transcripts = [
        BLANK._replace(id=name, source="a-host", started=started)
        for name, started in (("one", 0), ("two", 55), ("mine", 300))
    ]
    assert [run.id for run in once_each([trial, *transcripts])] == ["trial", "mine"]
