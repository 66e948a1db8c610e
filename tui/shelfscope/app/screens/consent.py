"""The questions that are asked before a host or a server is started."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.text import Text

from shelfscope.app import styled
from shelfscope.app.rows import Row, field
from shelfscope.app.screens.choice import Choice
from shelfscope.base.text import count
from shelfscope.sources.plan import ServerSpec
from shelfscope.sources.servers.config_rows import as_written

if TYPE_CHECKING:
    from shelfscope.analysis.builders.host import HostBuilder


def host_consent(host: "HostBuilder", program: str, has_changed: bool) -> Choice:
    """Lists every hook and server that starting the host would run."""
    title = host.context.title
    what = styled.line(
        f"This starts {program} against a stand-in on this machine, now and after each save. "
        "No model is called, and no token is spent."
    )
    question = f"What {title} runs has changed. Ask it again?" if has_changed else f"Ask {title}?"
    return Choice.yes_or_no(question, [what, *started_programs(host)], "Ask it")


def started_programs(host: "HostBuilder") -> Iterator[Text]:
    """The hooks and servers that start with the host."""
    from shelfscope.hosts.prediction import what_starting_runs

    if runs := what_starting_runs(host.prediction):
        yield styled.line(
            (f"It also runs {count(len(runs), 'program')} with your permissions:", "bold")
        )
    else:
        yield styled.line("Its settings name no hook and no server.")
    for what, command, file in runs:
        source = styled.muted(f"  {host.host_env.shown(file)}")
        yield styled.line((f"{what}  ", "yellow"), command, source)


def server_consent(spec: ServerSpec, state: str | None) -> Choice:
    """Option 0 connects. If the server has a connection in some `state`, option 1 disconnects."""
    what = "This runs the program below with your permissions."
    if spec.url:
        what = "This contacts the address below."
        what += " It first runs a command with your permissions." * bool(spec.headers_helper)
    body = [Row(styled.line(what)), *launch_rows(spec)]
    if state:
        return Choice(f"{spec.label}: {state}", ["Connect again", "Disconnect"], body)
    return Choice.yes_or_no(f"Connect {spec.label}?", body, "Connect")


def launch_rows(spec: ServerSpec) -> Iterator[Row]:
    """The server's command or address, with the values of variables and headers hidden."""
    yield field("url" if spec.url else "runs", as_written(spec), 8)
    for name, pairs in (("env", spec.env), ("headers", spec.headers)):
        if pairs:
            yield field(name, ", ".join(key for key, _ in pairs) + " (values hidden)", 8)
