"""Writes a page: the template, its style and script, and the data."""

import base64
import hashlib
import json
import os
from importlib.resources import files
from string import Template

from shelfscope.analysis.runs.report import RunReport
from shelfscope.base.files import OutputKind, check_output, head_of, write_output
from shelfscope.base.jsontext import Record
from shelfscope.base.text import HIDDEN, count
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.html.redaction import redacted
from shelfscope.html.run_data import run_data
from shelfscope.html.steps import lay_out_arguments
from shelfscope.runs.library import RunLibrary, Scope


def _is_our_page(file: str) -> bool:
    """Every release's page has this policy and this title in its head."""
    head = head_of(file)
    marks = (b"content=\"default-src 'none';", b"<title>shelfscope</title>")
    return head.startswith(b"<!doctype html>") and all(mark in head for mark in marks)


PAGE = OutputKind("page", _is_our_page, mode=0o600)
# They are joined into one script in this order, and share their names. main.js draws the page.
_SCRIPTS = (
    "dom", "place", "align", "prompt_store", "changes", "trials", "overview", "chart", "timeline",
    "prompt", "search", "run_page", "main",
)  # fmt: skip


def _as_script_data(data: Record) -> str:
    """JSON that cannot end its element, with hidden characters spelled out for the reader."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    return HIDDEN.sub(lambda found: json.dumps(ascii(found[0])[1:-1])[1:-1], text)


def write_run_page(
    file: str, report: RunReport, host_env: HostEnvironment, is_redacted: bool = True
) -> str:
    """Writes a run's page, with its sub-agents, and gives the notice that `write_page` gives."""
    check_output(file, PAGE)
    library = RunLibrary(formats=registry.run_formats())
    agent_files = list(dict.fromkeys(agent.file for agent in report.sub_agents))
    library.update(Scope(files=agent_files), to_open=len(agent_files))
    data = run_data(report, library.open, host_env)
    return write_page(file, data, is_redacted, report.run.workspace)


def write_page(file: str, data: Record, is_redacted: bool, workspace: str | None = None) -> str:
    """Writes a page, and says where it is and what was redacted. Raises an AxError."""
    notice = "Nothing was redacted."
    if is_redacted:
        data, secrets, homes = redacted(data, os.path.expanduser("~"), workspace)
        notice = (
            f"Redacted {count(secrets, 'secret')} and {count(homes, 'mention')} of the home "
            "folder. A secret of an unknown form would be missed."
        )
    lay_out_arguments(data.get("steps", ()))
    own = files(__package__)
    script = "\n".join((own / "scripts" / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    page = Template((own / "page.html").read_text("utf-8")).substitute(
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=(own / "page.css").read_text("utf-8"),
        notice=notice,
        data=_as_script_data(data),
    )
    write_output(file, page.encode(), PAGE)
    return f"Wrote {file}. {notice}"
