"""The question before a host is started."""

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.rows import Row
from shelfscope.app.screens.choice import Choice
from shelfscope.core.text import count
from shelfscope.hosts.prediction import what_starting_runs
from shelfscope.live.host import HostBuilt


def consent_question(host: HostBuilt, program: str, has_changed: bool) -> Choice:
    """It lists every hook and server that the start would run."""
    title, runs = host.context.title, what_starting_runs(host.seen)
    body: list[Row | Text] = [
        styled.line(
            f"This starts {program} against a stand-in on this machine, now and after each save. "
            "No model is called, and no token is spent."
        )
    ]
    if runs:
        body.append(styled.line((f"It also runs {count(len(runs), 'program')}, as you:", "bold")))
    else:
        body.append(styled.line("Its settings name no hook and no server."))
    for what, command, file in runs:
        body.append(
            styled.line(
                (f"{what}  ", "yellow"), command, styled.muted(f"  {host.host_env.shown(file)}")
            )
        )
    question = f"What {title} runs has changed. Ask it again?" if has_changed else f"Ask {title}?"
    return Choice.yes_or_no(question, body, "Ask it")
