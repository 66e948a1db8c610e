from shelfscope.prompts.response import Tokens, reply
from tests.app.driver import running
from tests.proxy.provider import KEY, scripted


async def test_a_message_needs_consent_and_shows_before_and_after(ws, monkeypatch):
    def answer(received):
        calls = [("read", {"path": "deploy"})] * ("Ship it" in received.request.blocks[0].text)
        return reply("[b]Thinking.", calls, Tokens(100, 5))

    ws.skill("deploy", "Rolls a build out.")
    seen = []
    async with running(ws) as ui:
        await ui.press("4", *"ship it", "enter")
        await ui.sees("no key is set")
        with scripted(answer, seen) as url:
            monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
            monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
            await ui.press("ctrl+y")
            await ui.sees("Send this message to a real model?", "127.0.0.1", "About $")
            await ui.press("n")
            await ui.sees("you declined")
            assert seen == []
            await ui.press("ctrl+y")
            await ui.sees("Send this message")
            await ui.press("y")
            await ui.sees("[b]Thinking.", "(no call) 5/5", "tries it again")
            ws.skill("deploy", "Ship it.")
            await ui.until(lambda: "Ship it" in ui.state.snapshot.view.render())
            await ui.press("escape", "1", "ctrl+y")
            await ui.sees("deploy 0/5 → 5/5")
        await ui.press("escape", "5")
        await ui.sees("ship it")
        assert [row.run.answered_by for row in ui.app.pane.found.rows] == ["trial", "trial"]
