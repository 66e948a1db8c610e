"""In the Runs pane, E exports the run, and P keeps a fix that was tried as a probe."""

import json
import shutil
import tomllib

import pytest

from shelfscope.analysis.edits.edited_turn import edited_turn
from shelfscope.app.controllers.trials import TrialRunner, Tried
from shelfscope.app.demo_model import support_model
from shelfscope.app.start import Start
from shelfscope.base.errors import AxError
from shelfscope.cli.run_lookup import scope_of
from shelfscope.prompts.prices import Prices
from shelfscope.sources.config_edits import add_turn_probe
from shelfscope.trials.cap.budget import Budget
from tests.app.driver import running
from tests.app.test_loop import FIXED, GUILTY, RULES, demo, open_the_bad_turn, use_provider
from tests.proxy.provider import scripted
from tests.runs.recorded import read
from tests.runs.test_remembered_sources import env


async def test_p_saves_the_recorded_turn_and_adds_its_probe(sample, tmp_path_factory):
    project = sample / "."
    async with demo(sample) as ui:
        await open_the_bad_turn(ui)
        await ui.press("P")
        await ui.sees("P keeps a fix")
        sample.edit(RULES, "Be brief", "Be short")
        await ui.sees("1 edit: T tries")
        await ui.press("T")
        await ui.sees("T tries again")
        await ui.press("P")
        await ui.sees("did not clearly change")
        assert not list(project.rglob("probes"))
        ui.app.clear_notifications()
        sample.edit(RULES, GUILTY, FIXED)
        await ui.sees("You have edited more")
        await ui.press("T")
        await ui.sees("P keeps it")
        await ui.press("P")
        await ui.sees("Saved the turn", "Added this probe to shelfscope.toml")
        await ui.press("escape")
        await ui.until(lambda: ui.state.snapshot.plan.turn_probes)
        await ui.press("P")
        await ui.sees("already has a probe")
    probes = tomllib.loads((sample / "shelfscope.toml").read_text())["probe"]
    (probe,) = [probe for probe in probes if "turn" in probe]
    assert (probe["expect"], probe["never"]) == ("create_replacement", ["cancel_order"])
    clone = shutil.copytree(project, tmp_path_factory.mktemp("other") / "clone", symlinks=True)
    file, turn = probe["turn"].split("@")
    (run,) = read(clone / file)
    edited = edited_turn(run, int(turn), env(clone), with_git=False)
    assert len(run.turns) == 1 and str(clone / RULES) in edited.files
    assert GUILTY in str(edited.recorded) and FIXED in str(edited.body)


def test_a_probe_starts_a_configuration_and_never_changes_a_broken_one(tmp_path):
    config, block = tmp_path / "shelfscope.toml", '[[probe]]\nturn = "a.jsonl@0"\n'
    assert add_turn_probe(str(config), "a.jsonl@0", block)
    assert config.read_text() == block
    for broken in ("[[probe", "probe = 3\n"):
        config.write_text(broken)
        with pytest.raises(AxError):
            add_turn_probe(str(config), "a.jsonl@0", block)
        assert config.read_text() == broken


async def test_a_turn_that_is_kept_as_a_probe_is_not_listed_as_a_run(sample, tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "probes").mkdir()
    for name in ("probes/kept.jsonl", "whole.jsonl"):
        shutil.copy(sample / "runs/support.jsonl", project / name)
        block = f'[[probe]]\nturn = "{name}@1"\nexpect = "lookup_order"\n'
        add_turn_probe(str(project / "shelfscope.toml"), f"{name}@1", block)
    listed = [str(project / "whole.jsonl")]
    assert list(scope_of([str(project)], None).files) == listed
    async with running(project) as ui:
        await ui.open_run("My mug")
        assert list(ui.app.pane.found.scope.files) == listed


async def test_e_exports_the_open_run(sample, tmp_path_factory, monkeypatch):
    here = tmp_path_factory.mktemp("here")
    monkeypatch.chdir(here)
    async with demo(sample) as ui:
        await open_the_bad_turn(ui)
        await ui.press("E")
        await ui.sees("Wrote 3 turns")
        (file,) = here.iterdir()
        assert [run.id for run in read(file)] == [ui.app.pane.found.run.id]


async def test_f_copies_the_command_for_a_record_without_the_body(sample):
    asked = {"role": "user", "content": "Hi"}
    answer = {"role": "assistant", "id": "m1", "content": [{"type": "text", "text": "Hello"}]}
    answer |= {"model": "claude-haiku-4-5", "usage": {"input_tokens": 5, "output_tokens": 1}}
    lines = [
        {"type": said["role"], "sessionId": "s1", "uuid": said["role"], "message": said}
        for said in (asked, answer)
    ]
    (sample / "runs/own.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    async with demo(sample) as ui:
        await ui.press("5")
        await ui.until(lambda: ui.app.pane.show_run(lambda run: run.file.endswith("own.jsonl")))
        await ui.sees("Hello")
        await ui.press("F")
        await ui.until(lambda: ui.app.clipboard.endswith("own.jsonl@0 -- COMMAND"))


async def test_the_demos_console_is_scripted_although_a_key_is_set(sample, monkeypatch):
    seen = []
    with scripted(support_model, seen) as url:
        use_provider(monkeypatch, url)
        async with demo(sample) as ui:
            tried = Tried("Find the open issues", Budget(Prices()), None)
            runner = TrialRunner(
                ui.app, Start((str(sample / "."),), None, demo=str(sample / "hosts"))
            )
            state = ui.app.state
            async with runner._subject(state, state.snapshot, tried):
                assert tried.trial.model == "a scripted model"
    assert seen == []
