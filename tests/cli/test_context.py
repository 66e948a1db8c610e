import json

import pytest


def test_the_catalogs_context_is_its_tools_and_then_its_resident_segment(sample, cli):
    context = json.loads(cli("context", sample, "--json", "--mode", "review").out)
    definitions = [part for part in context["parts"] if part["text"].startswith("{")]
    text = [part["text"] for part in context["parts"][len(definitions) :]]
    tools = json.loads(cli("tools", sample, "--mode", "review").out)
    assert context["host"] == "catalog"
    assert [json.loads(part["text"]) for part in definitions] == tools
    assert "".join(text) == cli("render", sample, "--mode", "review").out
    assert context["bytes"] == sum(part["bytes"] for part in context["parts"])


def test_each_line_of_the_index_is_billed_to_its_file(ws, cli):
    ws.skill("sow", "Sows seeds. Use in spring.")
    context = json.loads(cli("context", ws, "--json").out)
    (part,) = [part for part in context["parts"] if part["source"]]
    assert (part["kind"], part["text"]) == ("skill", "- skill sow: Sows seeds\n")
    assert part["source"].endswith("sow/SKILL.md")
    (entry,) = [entry for entry in context["entries"] if entry["name"] == "sow"]
    assert (entry["status"], entry["shown"]) == ("cut", "Sows seeds")
    assert "1 skill" in cli("context", ws).out


def test_the_catalogs_context_has_a_token_limit_too(sample, cli):
    assert "over the limit of 10" in cli("context", sample, "--max-tokens", "10").err


@pytest.mark.parametrize(
    ("model", "ratio"),
    [
        ("claude-opus-4-7", 2.85),
        ("anthropic/claude-sonnet-5", 2.85),
        ("opus[1m]", 2.85),
        ("claude-opus-4-20250514", 4.2),
        ("us.anthropic.claude-sonnet-4-6-v1:0", 4.2),
        ("claude-3-7-sonnet-latest", 4.2),
        ("gpt-5", 4.5),
    ],
)
def test_the_estimate_follows_the_model(ws, cli, model, ratio):
    context = cli("context", ws, "--model", model, "--json").json
    assert context["tokens"] == round(context["bytes"] / ratio)
