"""The Tools, Describe and Console panes: their words, their keys, and what they do under a host."""

import json

import pytest

from shelfscope.app.controllers.trials import Tried
from shelfscope.app.panes.console.trial_rows import trial_rows
from shelfscope.app.panes.host_tools import definition_rows, tool_line, tool_list
from shelfscope.base.errors import AxError
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.prompts.prices import Prices
from shelfscope.sources.config_edits import append_block
from shelfscope.sources.entries import PartKind
from shelfscope.sources.plan import Probe
from shelfscope.trials.cap.budget import Budget
from shelfscope.trials.samples import Sample, Trial
from tests.app.driver import running

SMALL = (80, 24)


async def test_one_key_goes_through_every_dialect_with_its_providers_limits(sample):
    async with running(sample, SMALL) as ui:
        await ui.press("2")
        await ui.sees("tool_defs  the tools that are sent in full")
        shapes = []
        for provider in ("mcp", "anthropic", "openai", "openai-strict", "bedrock", "gemini"):
            await ui.press("end", "p", "C")
            await ui.sees(f"Against the limits of {provider} ")
            shapes.append(list(json.loads(ui.app.clipboard)[0])[-1])
        assert shapes == [
            *("inputSchema", "input_schema", "function"),
            *("parameters", "input_schema", "parametersJsonSchema"),
        ]


async def test_a_probe_is_saved_once_and_then_passes(sample):
    config = sample / "shelfscope.toml"
    before = config.read_text()
    async with running(sample) as ui:
        await ui.press("3", *"zzzz")
        await ui.sees("Nothing matches")
        assert "needs a hit" in ui.app.pane.why_not("probe", ())
        await ui.press("ctrl+u", *"undo deploy")
        await ui.settles()
        await ui.press("down")
        # Twice, before the file can have been read again.
        ui.app.pane.action_probe()
        ui.app.pane.action_probe()
        await ui.sees("▸ skill deploy")
        await ui.sees('✓ pass "undo deploy" → skill deploy')
        await ui.press("ctrl+s")
        await ui.sees("There is already a probe")
    added = '\n[[probe]]\nask = "undo deploy"\nexpect = "skill deploy"\nwithin = 3\n'
    assert config.read_text() == before + added


async def test_with_no_configuration_a_probe_is_copied_and_nothing_is_written(ws):
    ws.skill("sow", "Sows seeds in rows.")
    async with running(ws) as ui:
        await ui.press("3", *"seeds")
        await ui.settles()
        await ui.press("ctrl+s")
        await ui.sees("There is no shelfscope.toml here")
        assert 'expect = "skill sow"' in ui.app.clipboard
    assert not (ws / "shelfscope.toml").exists()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a = 1", b"a = 1\n\n[[probe]]\n"),
        (b"\xef\xbb\xbfa = 1\r\n", b"\xef\xbb\xbfa = 1\r\n\r\n[[probe]]\r\n"),
        (b"probe = []\n", None),
        ("a = 1".encode("utf-16"), None),
    ],
)
def test_a_block_is_added_in_the_files_own_style_or_not_at_all(tmp_path, before, after):
    config = tmp_path / "shelfscope.toml"
    config.write_bytes(before)
    if after:
        append_block(str(config), "[[probe]]\n")
    else:
        with pytest.raises(AxError, match="valid TOML"):
            append_block(str(config), "[[probe]]\n")
    assert config.read_bytes() == (after or before)


async def test_the_console_explains_a_claim_and_shows_granted_above_duplicate(sample):
    async with running(sample, SMALL) as ui:
        await ui.press("4", "ctrl+r")
        await ui.sees("makes a claim", "No call has been sent yet")
        assert "retry" not in ui.screen.split("\n")[-1]
        await ui.send('mail_send {"to": "a", "subject": "b"}')
        await ui.press("ctrl+r")
        await ui.answered(1)
        await ui.sees("call 0   mail_send  granted", "▸ call 0   mail_send  duplicate", "so far: 1")


async def test_a_long_refusal_leads_with_what_is_wrong(ws):
    properties = {f"arg{n}": {"type": "string"} for n in range(40)}
    schema = {"type": "object", "properties": properties, "required": ["arg39"]}
    ws.write("tools/kiln.json", [{"name": "fire", "description": "Fire.", "input_schema": schema}])
    async with running(ws, SMALL) as ui:
        await ui.press("4")
        for count in range(2):
            await ui.send("fire {}")
            await ui.sees(f"call {count}   fire  refused", "`arg39` is required", "it takes arg0")


@pytest.mark.parametrize(
    ("probe", "words", "is_green"),
    [
        (None, "sow 5/5", False),
        (Probe("m", "reap", 3, "", 1), "✗ its probe expects reap", False),
        (Probe("m", "", 3, "", 1, never=("sow",)), "✗ its probe forbids this", False),
        (Probe("m", "skill sow", 3, "", 1), "✓ as its probe expects", True),
    ],
)
def test_a_pick_is_green_only_if_a_probe_expects_it(probe, words, is_green):
    tried = Tried("m", Budget(Prices({})), None, Trial("x", [Sample("sow")] * 5), probe=probe)
    texts = [row.text for row in trial_rows(tried) if row]
    assert any(words in text.plain for text in texts)
    assert any("green" in str(span.style) for text in texts for span in text.spans) == is_green


def test_a_pick_whose_arguments_do_not_fit_says_why_and_is_not_green():
    sample = Sample("sow", "the arguments do not fit: $: 'row' is a required property")
    probe = Probe("m", "sow", 3, "", 1)
    tried = Tried("m", Budget(Prices({})), None, Trial("x", [sample]), probe=probe)
    texts = [row.text for row in trial_rows(tried) if row]
    assert texts[-1].plain.endswith("did not fit in 1 sample: `row` is required, and is missing")
    assert not any("green" in str(span.style) for text in texts for span in text.spans)


def test_a_hosts_tools_are_listed_largest_first_with_bars_to_scale():
    small, large = (Part(PartKind.TOOL, f"t{n}", None, "{" + " " * (n - 1)) for n in (50, 100))
    context = Context("codex", "Codex", None, Evidence.CAPTURED, parts=(small, large))
    assert tool_list(context)[1][1:] == [large, small]
    assert [tool_line(t, 100, 60).plain.count("━") for t in (large, small)] == [12, 6]


def test_a_hosts_tool_shows_its_description_in_paragraphs():
    text = json.dumps({"name": "fire", "description": "One.\n\nTwo.", "input_schema": {}})
    rows = definition_rows(Part(PartKind.TOOL, "fire", None, text))
    shown = "\n".join(row.plain for row in rows if row)
    assert "One.\n\nTwo." in shown and '"input_schema": {}' in shown and "\\n" not in shown


async def test_a_tried_message_is_held_against_its_probe_and_the_demo_starts_no_host(sample):
    async with running(sample, demo=str(sample / "hosts")) as ui:
        console = await ui.app.show_pane("console")
        console.send("Cut a release")
        await ui.sees("its probe expects", "tries it again")
        ui.app.controllers.hosts.set_host("codex")
        await ui.until(lambda: ui.state.is_ready)
        console.action_try_again()
        await ui.sees("the demo sends none to a host")
        assert console.tried[-1][1].before is None


async def test_under_a_host_tools_says_what_to_press_and_then_lists_them(ws, fake_host):
    ws.write(".mcp.json", {"mcpServers": {"kiln": {"command": "true"}}})
    async with running(ws, SMALL, host="claude-code") as ui:
        await ui.press("2")
        await ui.sees("Press a to ask Claude Code", "1 MCP server in your files", ".mcp.json:")
        assert ui.app.pane.exact_text(ui.state.snapshot) == ""
        await ui.press("a")
        await ui.sees("Ask Claude Code?")
        await ui.press("y")
        await ui.sees("with every request: about")
        assert ui.app.focused is ui.app.pane.picker


async def test_under_a_host_tools_says_why_it_could_not_be_asked(ws):
    async with running(ws, SMALL, host="codex") as ui:
        await ui.press("2", "a")
        await ui.until(lambda: "is not on PATH" in ui.app.pane.page.plain)


async def test_with_no_search_describe_has_no_input_and_its_keys_work(ws):
    async with running(ws, SMALL, host="codex") as ui:
        await ui.press("3")
        await ui.sees("Would Codex's model find your tool?")
        await ui.press("f3")
        await ui.sees("Gemini CLI has no tool search")
        await ui.press("2")
        await ui.sees("Press a to ask Gemini CLI")
        await ui.press("3", "4")
        await ui.sees("Try a message on Gemini CLI")
        ui.app.controllers.hosts.set_host(None)
        await ui.sees("Call a tool as the model would")
