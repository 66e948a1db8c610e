"""The titles of runs: what the user asked for, without what the runs share."""

import json

import pytest

from shelfscope.analysis.listing.titles import titles_of
from shelfscope.runs.summary import summarise
from tests.analysis.listing.days import Session, write_days
from tests.runs.recorded import Tape, read

THINGS = "mug", "teapot", "vase", "bowl", "jug", "plate", "lamp", "tile", "planter", "butter dish"
WISHES = (
    "My {} arrived broken, can I get a refund?",
    "Where is the {} that I ordered?",
    "Do you sell the {} in blue?",
    "Please cancel the {}. I found a cheaper one.",
    "is the {} safe in a dishwasher",
)
ASKS = [wish.format(thing) for thing in THINGS for wish in WISHES]
NAMES = "Ada Byron", "Li", "José Núñez", "Sam O'Neil", "Kim", "Priya Rao", "Tom"
RULES = "You are helping a customer of the pottery shop. Be brief and kind, and never guess. "
TEMPLATES = {
    "sentences": RULES + "{ask}",
    "one sentence": "Please read the following ticket from a customer of ours and resolve it {ask}",
    "label": "Customer message: {ask}",
    "header": "[Support chat {n}, 2026-01-05 10:{n:02}] Customer {name} (id c{n}) writes: {ask}",
    "form": "Time: 10:{n:02}\nCustomer: {name}\nPlan: {plan}\nOrder: A-{n}\n\nMessage:\n{ask}",
    "no label": "Today is 2026-01-{n:02}. You are talking to {name}, on the {plan} plan.\n\n{ask}",
    "both sides": RULES + "\n\n{ask}\n\nAnswer in English, and sign as the shop.",
    "after": "{ask}\n\n" + RULES,
    "tags": "<customer><name>{name}</name><plan>{plan}</plan></customer>\n<ticket>{ask}</ticket>",
    "markdown": "# Ticket {n}\n\n## Customer\n{name}\n\n## Request\n{ask}\n\n## Rules\n" + RULES,
    "json": '{{"channel": "web", "customer": "{name}", "message": "{ask}", "id": {n}}}',
    "long": "".join(f"Rule {n} is about clay, and must be kept. " for n in range(400)) + "{ask}",
    "pipes": "channel=web | locale=en-GB | customer={name} | {ask}",
    "dash": "New support ticket from the web shop - {ask}",
    "chinese": "你是陶器店的客服。请简短地回答下面的问题。{ask}",
}


def filled(template, n):
    plan = ("free", "gold", "business")[n % 3]
    return template.format(ask=ASKS[n], n=n, name=NAMES[n % len(NAMES)], plan=plan)


def titles(folder, conversations):
    """The titles of recorded conversations, each of which is a list of the user's messages."""
    tape = Tape(folder)
    for n, (first, *later) in enumerate(conversations):
        chat = tape.chat(first).turn(f"Answer {n}.")
        for message in later:
            chat.say(message).turn("Done.")
    runs = [summarise(run, str(tape.path)) for run in read(tape.path)]
    found = titles_of(runs)
    return [found[run.identity] for run in runs]


@pytest.mark.parametrize("name", TEMPLATES)
def test_fifty_conversations_from_a_template_are_titled_by_their_requests(tmp_path, name):
    assert titles(tmp_path, [[filled(TEMPLATES[name], n)] for n in range(50)]) == ASKS


@pytest.mark.parametrize(
    "opening",
    ["Hi", RULES, "Session {n} started at 10:{n:02}.", "Hello, I am {name}.", "Customer: {name}"],
)
def test_a_first_message_that_asks_for_nothing_is_passed_over(tmp_path, opening):
    assert titles(tmp_path, [[filled(opening, n), ASKS[n]] for n in range(50)]) == ASKS


UNCAPITALISED = "山田 太郎", "li wei", "Anna van der Berg", "محمد بن علي", "김 민준", "de la cruz"


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Ticket from {} via the web form.", NAMES * 2 + UNCAPITALISED),
        ("Ticket from {} via the web form.", UNCAPITALISED),
        ("You are talking to {}.", NAMES * 2 + UNCAPITALISED),
    ],
)
def test_a_name_without_capitals_does_not_put_the_template_in_the_title(tmp_path, header, names):
    messages = [
        f"{header.format(names[n % len(names)])} Handle it according to our policy.\n\n{ask}"
        for n, ask in enumerate(ASKS)
    ]
    assert titles(tmp_path, [[message] for message in messages]) == ASKS


def test_requests_that_start_alike_are_not_taken_for_a_name(tmp_path):
    asks = [f"Can you help me with my broken {thing}?" for thing in THINGS[:5]]
    asks += [f"Can you help me find a {thing} today?" for thing in THINGS[5:]]
    header = "Ticket from {} via the web form. Handle it according to our policy.\n\n"
    messages = [header.format(NAMES[n % len(NAMES)]) + ask for n, ask in enumerate(asks)]
    assert titles(tmp_path, [[message] for message in messages]) == asks


def test_two_templates_and_plain_requests_of_one_agent_are_told_apart(tmp_path):
    templates = TEMPLATES["sentences"], TEMPLATES["header"], "{ask}"
    assert titles(tmp_path, [[filled(templates[n % 3], n)] for n in range(50)]) == ASKS


def test_a_request_that_most_runs_repeat_keeps_its_title(tmp_path):
    asks = [ASKS[0]] * 8 + ASKS[1:3]
    assert titles(tmp_path, [[RULES + ask] for ask in asks]) == asks


@pytest.mark.parametrize(
    "asks",
    [
        ASKS,
        ["Fix the failing test in kiln.py", "Fix the failing test in glaze.py"],
        [f"Where is order {n}?" for n in range(100, 110)],
        ["Run the tests"] * 5,
        [f"Order {n}" for n in range(10)],
    ],
)
def test_requests_with_no_template_stay_whole(tmp_path, asks):
    assert titles(tmp_path, [[ask, "Thanks!"] for ask in asks]) == asks


def command(name, arguments=""):
    return (
        f"<command-name>/{name}</command-name>\n<command-message>{name}</command-message>\n"
        f"<command-args>{arguments}</command-args>"
    )


CAVEAT = "<local-command-caveat>Caveat: these came from local commands.</local-command-caveat>"
OUTPUT = "<local-command-stdout>\x1b[1mContext Usage\x1b[22m 12k</local-command-stdout>"


@pytest.mark.parametrize(
    ("messages", "title"),
    [
        ([CAVEAT, command("clear"), OUTPUT, "Fix the timer"], "Fix the timer"),
        ([command("context"), OUTPUT, command("model", "opus"), "Fix it"], "Fix it"),
        ([command("clear"), OUTPUT], "(no request)"),
        ([command("clear"), command("review")], "the review command"),
        ([command("fix-issue", "123")], "fix-issue 123"),
        ([command("plan", "add a timer")], "add a timer"),
        (["<system-reminder>Be kind.</system-reminder>\nFix the **timer**"], "Fix the timer"),
        (["<ide_opened_file>a.py was opened</ide_opened_file>Explain this"], "Explain this"),
        (["<bash-input>ls</bash-input>", "[Request interrupted by user]", "Go on"], "Go on"),
        (["<br/>", '<task id="1">Fix the timer</task>'], "Fix the timer"),
        (["/etc/hosts is wrong"], "/etc/hosts is wrong"),
        (["Fix <Button> and List<String>"], "Fix <Button> and List<String>"),
    ],
)
def test_a_hosts_commands_and_wrappers_are_no_title(home, ws, cli, messages, title):
    session = Session(1, "2026-01-05T10:00")
    for message in messages:
        session.say(message)
    session.answer().save(home)
    assert [run["about"] for run in cli("runs", ws, "--everywhere", "--json").json] == [title]


def test_a_resumed_session_is_titled_by_its_own_request(home, ws, cli):
    write_days(home)
    found = [run["about"] for run in cli("runs", ws, "--everywhere", "--json").json]
    assert sorted(found) == [
        "(no request)",
        "Find the timer",
        "Fix the kiln's timer",
        "Now add a test",
        "Write the landing page",
        "the glazing command",
    ]


def test_many_sub_agents_do_not_hide_the_template_of_their_parents(home, ws, cli):
    for n in (1, 2):
        Session(n, "2026-01-05T10:00").say(RULES + ASKS[n]).answer().save(home)
        for thing in THINGS[:3]:
            helper = Session(n, "2026-01-05T10:05", agent=f"{thing}{n}")
            helper.say(f"Find {thing} {n}").answer().save(home)
    listed = cli("runs", ws, "--everywhere", "--json").json
    assert {run["about"] for run in listed if not run["parent"]} == set(ASKS[1:3])


def test_a_title_has_no_secret(tmp_path):
    key = "sk-ant-api03-" + "aB3x" * 20
    found = titles(tmp_path, [[f"Why is {key} refused?"], ["word " * 37 + key]])
    assert "aB3x" not in json.dumps(found)
    assert found[0].endswith("refused?")


def test_real_transcripts_are_titled_by_their_first_request(data, cli):
    for host in ("claude-code", "codex"):
        (run,) = cli("runs", data / "runs" / host / "recorded", "--json").json
        assert run["about"].startswith("add myapp directory")
        for run in cli("runs", data / "runs" / host, "--json").json:
            assert run["about"][:1] not in "</#"
