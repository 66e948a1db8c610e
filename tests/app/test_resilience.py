import pytest
from rich.cells import cell_len
from textual import events

from tests.app.driver import running
from tests.helpers import process, tool


def broken(*args, **options):
    raise RuntimeError("[/oops]")


@pytest.mark.parametrize(
    ("target", "keys"),
    [
        ("shelfscope.live.workspace.compare", ""),
        ("shelfscope.app.controllers.workspace.check", ""),
        ("shelfscope.live.run_follower.rows_of", "5"),
        ("shelfscope.catalog.catalog.CatalogView.look_up", "3 x"),
        ("shelfscope.calls.pipeline.Pipeline.call", "4 x enter"),
    ],
)
async def test_failed_work_shows_an_error_and_the_app_goes_on(sample, monkeypatch, target, keys):
    async with running(sample) as ui:
        with monkeypatch.context() as patch:
            patch.setattr(target, broken)
            sample.skill("skills/triage")
            await ui.press(*keys.split())
            await ui.sees("shelfscope failed to", "[/oops]")
        sample.skill("skills/api-review", "After the fault.")
        await ui.app.show_pane("resident")
        await ui.sees("- skill api-review: After the fault")


@pytest.mark.parametrize("back", ["0", "minus"])
async def test_a_restored_ceiling_follows_the_configuration_again(ws, back):
    ws.skill("a")
    async with running(ws) as ui:
        await ui.press("plus", back)
        ws.config("[catalog]\nceiling = 2000")
        await ui.sees("/ 2,000 B")


async def test_columns_line_up_beside_cjk_text(ws, cli):
    ws.write("tools.json", [tool("翻訳する"), tool("plain")])
    ws.config("[mode.work]\ncore = ['*']")
    listed = cli("list", ws).out.splitlines()[1:]
    assert len({cell_len(line.partition(str(ws))[0]) for line in listed if str(ws) in line}) == 1
    async with running(ws, (80, 40)) as ui:
        await ui.press("2", "home")
        await ui.sees("sent in")
        rows = [line for line in ui.screen.split("\n") if "·" in line and "●" in line]
        assert len(rows) == 2 and len({cell_len(row.partition("●")[0]) for row in rows}) == 1


def test_the_log_records_what_ran(sample, tmp_path):
    process("call", "status", sample, "--log", tmp_path / "debug.log")
    assert "'status' at position 0: granted" in (tmp_path / "debug.log").read_text()
    assert "cannot write the log" in process("render", sample, "--log", tmp_path / "no/log").err


async def test_a_crash_is_logged(ws, caplog):
    with pytest.raises(ZeroDivisionError):
        async with running(ws) as ui:
            ui.app.call_later(lambda: 1 / 0)
            await ui.until(lambda: "the app failed" in caplog.text)
    assert "ZeroDivisionError" in caplog.text


async def test_a_crash_prints_its_traceback_and_no_local_variable(ws, caplog, capfd):
    def crash(key="sk-" + "k" * 8):
        return len(key) / 0

    with pytest.raises(ZeroDivisionError):
        async with running(ws) as ui:
            ui.app.call_later(crash)
            await ui.until(lambda: "the app failed" in caplog.text)
    printed = capfd.readouterr().err
    assert "in crash" in printed and "ZeroDivisionError" in printed and "sk-kkk" not in printed


async def test_keys_that_are_still_queued_at_the_exit_are_dropped(ws):
    async with running(ws) as ui:
        pass
    await ui.app.on_event(events.Key("a", "a"))
    assert not ui.app.screen_stack and not ui.app.return_code


async def test_a_key_that_is_handled_while_the_app_exits_draws_nothing(ws, monkeypatch):
    async with running(ws) as ui:
        drawn = []
        monkeypatch.setattr(ui.app.pane, "draw", drawn.append)
        ui.app.pane.redraw()
        ui.app.exit()
        ui.app.pane.redraw()
        assert len(drawn) == 1
