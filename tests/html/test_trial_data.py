"""What a page makes of a trial's recording."""

import pytest

from shelfscope.prompts.response import ProviderError, Tokens, reply
from shelfscope.runs.exchange import TriedTurn
from shelfscope.runs.model import Answerer
from tests.html.test_other_pages_in_browser import newest_trial
from tests.html.test_page import SECRET, data_of
from tests.runs.recorded import Tape

BUSY = ProviderError(529, "overloaded_error", "Overloaded")


@pytest.fixture
def tape(ws):
    return Tape(ws, "trial.jsonl", Answerer.TRIAL)


def sample(tape, pick, is_changed=False, message="Go.", error=None):
    chat = tape.chat(message, f"Use {SECRET}." if is_changed else "Weigh it.")
    chat.turn("", [(pick, {})] if pick else [], error=error, tried=TriedTurn("abc", 3, is_changed))


def rates(page):
    (trial,) = data_of(page)["trials"]
    return [
        (request["samples"], {pick["name"]: pick["text"][:3] for pick in request["picks"]})
        for request in trial["requests"]
    ]


def test_a_retried_error_is_no_sample_and_the_edit_is_redacted(tape, page_of):
    sample(tape, None, is_changed=True, error=BUSY)
    sample(tape, "weigh", is_changed=True)
    sample(tape, None, is_changed=True)
    sample(tape, "weigh")
    page = page_of("show", tape.path)
    assert rates(page) == [
        (1, {"weigh": "1/1", "(no call)": "0/1"}),
        (2, {"weigh": "1/2", "(no call)": "1/2"}),
    ]
    assert SECRET not in page.read_text("utf-8")


def test_a_trial_that_changed_the_first_message_is_still_one_trial(tape, page_of):
    sample(tape, "weigh", is_changed=True, message="Weigh this pot.")
    sample(tape, "weigh")
    assert rates(page_of("show", tape.path)) == [(1, {"weigh": "1/1"})] * 2


def test_a_trial_with_only_errors_has_no_rates(tape, page_of):
    sample(tape, None, error=BUSY)
    assert data_of(page_of("show", tape.path))["trials"] == []


def test_a_cut_recording_gives_the_samples_that_are_whole(ws, tape, page_of):
    for _ in range(3):
        sample(tape, "weigh")
    file = ws / "trial.jsonl"
    file.write_bytes(file.read_bytes()[:-40])
    assert rates(page_of("show", file)) == [(2, {"weigh": "2/2"})]


@pytest.mark.parametrize(("cap", "undecided"), [(330, 1), (100_000, 0)])
def test_a_sample_that_the_cap_cut_off_is_undecided_as_in_try(
    shop, provider, page_of, cap, undecided
):
    answer = reply("", [("cancel_order", {"order": 41})], Tokens(200, 20))
    provider(lambda _: answer._replace(stop_reason="max_tokens"))
    done = shop.again("--model", "anthropic:claude-sonnet-4-5", "--max-tokens", cap, samples=1)
    assert ("lowered to keep under" in done.out + done.err) == bool(undecided), done
    (trial,) = data_of(page_of("show", newest_trial(shop)))["trials"]
    (request,) = trial["requests"]
    assert (len(request["undecided"]), len(request["picks"])) == (undecided, 1 - undecided)
