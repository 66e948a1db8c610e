"""Every command, with its summary and its options, and the job that it serves."""

from typing import NamedTuple


class Command(NamedTuple):
    """`module` is the one in `commands/` whose function `name_command` does the work.

    `options` names its own, from `options_of`. `subject` is its first argument, if it has one.
    """

    module: str
    summary: str
    example: str
    options: str = ""
    subject: tuple[str, str] | None = None


_RUN = ("RUN", "a run's id, the start of one, or a file; RUN@N is its turn N")
_ASKING = "host ask model timeout"
_TRYING = "samples steps max-cost max-tokens"
COMMANDS = {
    "demo": Command("screen", "take a one-minute tour of the app, on a sample", "demo", "model"),
    "context": Command(
        "context",
        "print what a host such as Codex sends, and what each file costs",
        "context --host codex --ask",
        f"{_ASKING} max-tokens all json raw html no-redact",
    ),
    "why": Command(
        "why",
        "say what each host does with a skill, tool or file, and why",
        "why deploy",
        f"{_ASKING} everywhere json",
        ("NAME", "a skill, command, agent, tool, server, plugin, hook or file, by name or path"),
    ),
    "trim": Command(
        "trim",
        "plan what to cut from a host's context, with true savings",
        "trim --host claude-code",
        f"{_ASKING} everywhere all json",
    ),
    "hosts": Command(
        "hosts",
        "compare skills, files and servers across the hosts",
        "hosts",
        "context-window json",
    ),
    "render": Command(
        "catalog", "print the Catalog's text in the prompt, byte for byte", "render --mode chat"
    ),
    "tools": Command(
        "catalog",
        "print the Catalog's tool definitions, as JSON",
        "tools --dialect openai",
        "dialect",
    ),
    "list": Command(
        "listing", "list every skill and tool, and how much the model gets of it", "list", "json"
    ),
    "describe": Command(
        "describe",
        "search the Catalog, as the model would",
        "describe 'cut a release'",
        f"{_ASKING} json",
        ("ASKED", "a name, or words to search for"),
    ),
    "check": Command(
        "check",
        "find faults in skills, tools and settings; exit 1 on an error",
        "check --provider openai",
        f"{_ASKING} provider format json all strict exclude ignore "
        f"baseline write-baseline fix diff try fresh {_TRYING}",
    ),
    "diff": Command(
        "diff",
        "print what changed for the model",
        "diff --git main",
        f"git {_ASKING} exit-code format json html no-redact",
    ),
    "call": Command(
        "calls",
        "call one tool; a retry of the call acts only once",
        """call 'read {"path": "dev"}'""",
        "run seq unchecked json",
        ("LINE", "`name {json}`, a bare name, or a pasted tool_use or tool-call object"),
    ),
    "record": Command(
        "record",
        "run any agent, and record all that it sends to its model",
        "record -- python agent.py",
        "out no-redact port stand-in replay fork yes mask",
    ),
    "try": Command(
        "trials",
        "send a message to a real model, and count what it picks",
        "try 'ship it to staging' --model anthropic:claude-sonnet-4-5",
        "host model again edit with-edits without find-cause fresh "
        f"expect never says {_TRYING} timeout json",
        ("MESSAGE", "what a user would type"),
    ),
    "runs": Command(
        "runs",
        "list, search and group the runs of every agent",
        "runs --since 7d --failed",
        f"since until grep tool failed sort by all everywhere {_ASKING} usage delete json",
    ),
    "show": Command(
        "show",
        "print a run's verdict, cost and timeline, or a turn's prompt",
        "show 0198f6a2",
        "host everywhere turn all text raw json html export no-redact",
        ("RUN", f"{_RUN[1]} (default: the newest of any agent here)"),
    ),
    "replay": Command(
        "replay",
        "compare a run's calls with today's Catalog",
        "replay 0198f6a2 .",
        "host everywhere json",
        _RUN,
    ),
    "servers": Command(
        "servers",
        "list or connect MCP servers; read a resource or a prompt",
        "servers --server 'python server.py'",
        "host resource prompt json",
    ),
    "snapshot": Command(
        "calls",
        "print a live server's tools as a manifest",
        "snapshot time",
        "",
        ("LABEL", "the server's label"),
    ),
    "fetch-model": Command("catalog", "download the model of the hybrid ranking", "fetch-model"),
    "completion": Command(
        "completion",
        "print a script that completes commands and hosts",
        "completion zsh",
        "",
        ("SHELL", "bash, zsh or fish"),
    ),
    "serve": Command("calls", "serve the Catalog over MCP, on stdio", "serve --connect"),
}
APP = Command(
    "screen",
    "See what an agent's model is really told, and why its runs went as they did.",
    "",
    "host model version",
)
JOBS = {
    "see what my agent sends": ("record", "context"),
    "why did this run fail, or cost so much": ("show", "runs"),
    "why is my skill not used, and prove the fix": ("why", "try", "hosts"),
    "what can I cut": ("trim",),
    "what does this pull request change": ("diff", "check"),
    "develop an MCP server": ("servers", "call", "snapshot"),
    "give my agent 500 tools and safe retries": (
        "serve", "render", "tools", "list", "describe", "replay",
    ),
    "set up": ("demo", "completion", "fetch-model"),
}  # fmt: skip
