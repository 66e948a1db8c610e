import json

from tests.app.driver import running
from tests.helpers import RUN, called, ledger, process


async def test_the_console_completes_sends_replays_repeats_and_resumes(sample):
    async with running(sample) as ui:
        await ui.press("4", *"mail_sen", "tab", *"x")
        console = ui.app.pane
        assert console.prompt.text == 'mail_send {"to": "x", "subject": ""}'
        await ui.press("enter")
        first = await ui.answered(0)
        await ui.sees(
            'mail_send{"subject":"","to":"x"}',
            str(first.key),
            "built-in tool `call`",
            "claims so far: 1",
        )
        await ui.press("ctrl+r")
        assert ((again := await ui.answered(1)).outcome, again.answer) == (
            "duplicate",
            first.answer,
        )
        await ui.press("ctrl+g")
        assert ((new := await ui.answered(2)).outcome, new.seq, new.repeats) == ("granted", 1, 0)
        await ui.press("ctrl+n", "up")
        await ui.until(lambda: "claims so far" not in ui.screen)
        assert (console.run != first.run, console.prompt.text) == (True, console.history[0].line)
        await ui.press("ctrl+o")
        await ui.sees("Resume a stored run")
        await ui.press("enter")
        await ui.sees("claims so far: 2", "next call number 2")
        count = len(console.history)
        await ui.press("ctrl+r")
        assert ((await ui.answered(count)).key, console.history[-1].attempt.outcome) == (
            new.key,
            "duplicate",
        )


async def test_bad_json_stays_in_the_input_with_the_cursor_at_the_column(sample):
    async with running(sample) as ui:
        await ui.press("4", *"status {", "ctrl+j", *" x}", "enter")
        await ui.sees("bad JSON at line 2, column 2")
        assert (ui.app.pane.prompt.text, ui.app.pane.prompt.cursor_location) == (
            "status {\n x}",
            (1, 1),
        )


async def test_a_server_starts_only_when_asked_and_its_calls_are_confirmed_and_cancellable(ws):
    ws.server(more="env = {TOKEN = 'hunter2-secret'}")
    async with running(ws) as ui:
        await ui.sees("not connected")
        await ui.press("c")
        await ui.sees("Connect t?", "wire_server.py", "TOKEN (values hidden)")
        assert not ui.app.controllers.servers.connections.servers
        await ui.press("y")
        await ui.sees("- t_act: Does act")
        await ui.select("t")
        await ui.sees("token is ‹hidden›")
        await ui.press("4")
        assert (await ui.send("t_rich_result")).outcome == "granted"
        for count, (key, outcome, acts) in enumerate([("n", "refused", 0), ("y", "granted", 1)], 1):
            await ui.press(*"t_act", "enter")
            await ui.sees("Really run t_act?")
            await ui.press(key)
            assert ((await ui.answered(count)).outcome, len(ws.acts)) == (outcome, acts)
        await ui.press("ctrl+r")
        assert ((await ui.answered(3)).outcome, len(ws.acts)) == ("duplicate", 1)
        ui.app.pane.prompt.text = 't_act {"until": "never"}'
        await ui.press("enter")
        await ui.sees("Really run")
        await ui.press("y")
        await ui.until(lambda: len(ws.acts) == 2)
        await ui.press("ctrl+t")
        assert (await ui.answered(4)).outcome == "unknown"
        await ui.sees("cancelled after it was sent")
        ws.edit("shelfscope.toml", "hunter2", "other")
        await ui.sees("not connected")


async def test_the_runs_pane_holds_a_run_against_each_save_filters_and_sends(sample):
    async with running(sample) as ui:
        await ui.press("5")
        await ui.sees("Release 2.4")
        await ui.press("end", "enter")
        await ui.sees("2 calls would fail today", "repeats call 4", "unanswered")
        sample.edit("tools/git.json", '"since"', '"after"')
        await ui.sees("3 calls would fail today")
        await ui.press("x")
        await ui.sees("of 8 steps")
        await ui.press("x", "u")
        await ui.sees("Never used", "Used 13")
        await ui.press("escape", "f", *"tool:deploy", "enter")
        await ui.sees("1 of 8 steps", "'environment' is a required")
        await ui.press("s")
        assert (
            await ui.until(lambda: ui.app.pane.name == "console" and ui.app.pane.prompt.text)
            == 'deploy_start {"env": "staging", "version": "2.4.0"}'
        )
        assert not ui.app.pane.history


async def test_growing_files_and_other_processes_calls_arrive_live_and_a_run_can_be_deleted(ws):
    events = [called(str(n), "describe", {"name": f"word{n}"}) for n in range(2)]
    async with running(ws) as ui:
        await ui.press("5")
        await ui.sees("No runs yet")
        for n in (1, 2):
            ws.write("run.jsonl", ledger(*events[:n], run=RUN.replace("0198", "0000")))
            await ui.sees(f"word{n - 1}")
        process("call", "nope", ws, "--run", RUN)
        pane = ui.app.pane
        await ui.until(lambda: len(pane.found.rows) == 2)
        assert "word1" in ui.screen
        await ui.press("escape", "home", "enter")
        await ui.until(lambda: pane.run_view.check_action("delete", ()))
        await ui.press("X", "y")
        await ui.until(lambda: len(pane.found.rows) == 1 and not pane.run_view.display)


async def test_with_a_damaged_store_the_rest_still_works(sample, store_path):
    store_path.parent.mkdir()
    store_path.write_text("not a database, at all" * 20)
    async with running(sample) as ui:
        await ui.press("4")
        assert (await ui.send("status")).error.code == "E_STORE"
        await ui.press("escape", "5")
        await ui.sees("1 problem", "Release 2.4")
        await ui.press("D")
        await ui.sees("damaged")


async def test_a_servers_question_its_errors_and_its_log_are_on_screen(ws):
    ws.server()
    async with running(ws) as ui:
        await ui.press("c", "y")
        await ui.sees("t_act")
        await ui.press("4", *'t_act {"ask": "Which cone?"}', "tab", "enter")
        await ui.sees("Really run")
        await ui.press("y")
        await ui.sees("Which cone?", '{"cone": 0}')
        await ui.press("enter")
        assert "'cone': 0" in (await ui.answered(0)).answer["content"][0]["text"]
        await ui.press(*"t_fail", "enter")
        await ui.sees("Really run")
        await ui.press("y")
        await ui.sees("t_fail  error")
        await ui.press("escape", "i")
        await ui.sees("Mind the heat.", "readOnlyHint")
        await ui.press("tab")
        await ui.sees("tools/call")


async def test_a_calls_progress_shows_as_text_until_it_ends(ws):
    ws.server()
    async with running(ws) as ui:
        await ui.press("c", "y")
        await ui.sees("t_act")
        await ui.press("4")
        args = {"progress": "[/firing]", "until": str(ws / "go")}
        ui.app.pane.prompt.text = f"t_act {json.dumps(args)}"
        await ui.press("enter")
        await ui.sees("Really run")
        await ui.press("y")
        await ui.sees("progress: 2 of 5 [/firing]")
        ws.write("go", "")
        await ui.answered(0)
        await ui.until(lambda: "progress: 2 of 5" not in ui.screen)


async def test_a_search_with_no_match_from_the_last_step_is_empty_and_claims_nothing(sample):
    async with running(sample, (80, 24)) as ui:
        await ui.open_run("Triage")
        await ui.sees("30 turns")
        await ui.press("end", "f", *"zzz")
        await ui.sees("0 of ")
        await ui.press("z", "enter", "n")
        await ui.sees("No step that matches the search")
