"""The search for causes by itself, with a function in place of the model."""

from shelfscope.trials.causes.evidence import Tally
from shelfscope.trials.causes.search import Outcome, Search, Suspect
from shelfscope.trials.causes.suspects import suspects_among
from shelfscope.trials.variants.lines import Line, LineKind

LINES = [Suspect(0, "rules.md", n // 4, 40) for n in range(16)]


async def search(shows, suspects=LINES, may_invert=False):
    """The end of a search, and each removal that it sampled, with its series."""
    asked = []

    async def sampler(removed, series, numbers):
        asked.append((removed, series))
        return [shows(removed, series) for _ in numbers]

    return await Search(suspects, sampler, may_invert).run(), asked


async def test_a_removal_that_only_worked_on_the_first_samples_is_no_cause():
    progress, _ = await search(lambda removed, series: series > 0 or 5 not in removed)
    assert progress.outcome is Outcome.UNSTABLE and progress.causes == []


async def test_a_behaviour_that_any_removal_stops_has_no_guilty_line():
    progress, _ = await search(lambda removed, series: not removed)
    assert progress.outcome is Outcome.UNSTABLE and progress.causes == []


async def test_a_line_that_an_unlucky_sample_let_in_is_dropped():
    def shows(removed, series):
        is_unlucky = removed == frozenset(range(8))
        return is_unlucky or 5 not in removed

    progress, _ = await search(shows)
    assert progress.causes == [5]


async def test_whole_files_are_tried_before_their_lines():
    suspects = [Suspect(0, "short.md" if n < 3 else "long.md", 0, 40) for n in range(16)]
    _, asked = await search(lambda removed, series: 1 not in removed, suspects)
    removals = list(dict.fromkeys(removed for removed, _ in asked))
    assert removals[1:3] == [frozenset(range(16)), frozenset(range(3))]


async def test_an_undecided_sample_is_no_evidence_either_way():
    assert Tally().plus([True, None, False]) == Tally(hits=1, samples=2)

    def shows(removed, series):
        return None if series else 5 in removed

    progress, _ = await search(shows, may_invert=True)
    assert progress.is_inverted and progress.without.samples == 0
    assert progress.outcome is not Outcome.FOUND


def test_a_hosts_own_text_is_never_a_suspect():
    own = Line("CLAUDE.md", 3, "/system", 0, "Close damaged orders.", LineKind.SYSTEM)
    built_in = Line(None, None, "/system", 40, "You are a coding agent.", LineKind.SYSTEM)
    for is_host, expected in ((True, [own]), (False, [own, built_in])):
        assert [each.first for each in suspects_among([own, built_in], is_host)] == expected
