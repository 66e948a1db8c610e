import asyncio
import contextlib

import pytest

from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.prices import Prices
from shelfscope.prompts.response import Tokens, reply
from shelfscope.proxy.addons.script import Script
from shelfscope.runs.model import Answerer
from shelfscope.runs.recordings.writer import RecordingWriter
from shelfscope.sources.file_cache import FileCache
from shelfscope.trials.cap.budget import Budget
from shelfscope.trials.samples import Judge, Trial
from shelfscope.trials.sender import Sender
from shelfscope.trials.variants.comparison import compare
from shelfscope.trials.variants.measuring import measure, open_session
from shelfscope.trials.variants.variant import recorded_variant, scripted_variant
from tests.runs.recorded import Tape, read


def echo(received):
    return reply(received.body["system"], [("weigh", {})], Tokens(10, 2))


@pytest.fixture
def run(tmp_path):
    tape = Tape(tmp_path)
    with tape.writer:
        tape.chat("Hello.").turn("Hi.")
    return read(tape.path)[0]


@pytest.fixture
def sender(tmp_path):
    with RecordingWriter(str(tmp_path), "try", Answerer.TRIAL, tmp_path / "t.jsonl") as writer:
        yield Sender(Budget(Prices()), writer, 60, 1, lambda notice: None)


def test_a_sample_of_a_series_is_taken_once(run, sender, provider, tmp_path):
    seen = provider(echo)
    host_env = HostEnvironment(str(tmp_path), FileCache())
    variant = recorded_variant(run, 0, host_env)

    async def sent_for(variant, samples, **options):
        seen.clear()
        async with contextlib.aclosing(open_session(sender)) as session:
            result = await measure(variant, Judge(expect="weigh"), session, samples, **options)
        return len(seen), result.rate

    async def check():
        nonlocal seen
        assert await sent_for(variant, 2, series=0) == (2, (2, 2))
        assert await sent_for(variant, 5, series=0) == (3, (5, 5))
        assert await sent_for(variant, 2, series=1) == (2, (2, 2))
        assert await sent_for(variant, 2) == await sent_for(variant, 2) == (2, (2, 2))
        changed = variant.with_body(variant.body | {"system": "Other."})
        enough = {"series": 0, "is_enough": lambda rate: rate.hits >= 3}
        assert await sent_for(changed, 9, **enough) == (3, (3, 3))
        seen = provider(echo)
        assert await sent_for(recorded_variant(run, 0, host_env), 1, series=0) == (1, (1, 1))

    asyncio.run(check())


def test_an_addon_answers_a_comparison_with_no_key_and_progress_is_reported(run, sender):
    recorded = scripted_variant(run, 0, "scripted")
    changed = recorded.with_body(recorded.body | {"system": "New."})
    before, after, progress = Trial(""), Trial(""), []

    def on_change():
        progress.append(len(before.samples) + len(after.samples))

    options = {"answerer": Script(echo), "on_change": on_change}
    asyncio.run(compare(recorded, changed, before, after, sender, 2, **options))
    assert [sample.said[0] for sample in before.samples] == ["You are a potter."] * 2
    assert [sample.said[0] for sample in after.samples] == ["New."] * 2
    assert len(progress) == progress[-1] == 4 and after.model == "anthropic:scripted"
