"""The files in which eight programs declare MCP servers, and how each program reads its own."""

import os
import re
import sys
from collections.abc import Iterator

from shelfscope.core.text import count
from shelfscope.sources.file_names import MCP_JSON, SERVER_FILES
from shelfscope.sources.findings import Finding, Severity
from shelfscope.sources.formats.settings_file import Config, read_config
from shelfscope.sources.servers.dialects import (
    COMMON_KEYS,
    DeclaredServers,
    Dialect,
    declared_in,
    first_wins,
)

_EDITORS_SYNTAX = r"\$\{(env:|input:|workspaceFolder|userHome)|(?<!\$)\{env:"


def _editors_variables(text: str, folder: str) -> str:
    """An editor asks its user for an `input`. Here it comes from a variable named after it."""

    def as_variable(found: re.Match[str]) -> str:
        return "${INPUT_" + re.sub(r"\W", "_", found[1]).upper() + "}"

    known = {
        "workspaceFolder": folder,
        "workspaceFolderBasename": os.path.basename(folder),
        "userHome": os.path.expanduser("~"),
        "pathSeparator": os.sep,
        "/": os.sep,
    }
    for name, value in known.items():
        text = text.replace(f"${{{name}}}", value)
    return re.sub(r"\$\{input:([^}]+)\}", as_variable, re.sub(r"\$\{env:(\w+)\}", r"${\1:-}", text))


def _opencodes_variables(text: str, folder: str) -> str:
    def from_file(found: re.Match[str]) -> str:
        return "${file:" + os.path.join(folder, os.path.expanduser(found[1])) + "}"

    return re.sub(r"\{file:([^}]+)\}", from_file, re.sub(r"\{env:(\w+)\}", r"${\1:-}", text))


def _same(*keys: str) -> dict[str, str]:
    return {key: key for key in keys}


_EDITORS_KEYS = COMMON_KEYS | _same("cwd", "disabled") | {"env_file": "envFile"}
CLAUDE_CODE = Dialect(
    "Claude Code", "mcpServers", COMMON_KEYS, url_needs_type=True, unexpanded=_EDITORS_SYNTAX
)
CLAUDE_DESKTOP = Dialect(
    "Claude Desktop", "mcpServers", _same("command", "args", "env"), unexpanded=r"\$\{"
)
CURSOR = Dialect("Cursor", "mcpServers", _EDITORS_KEYS, variables=_editors_variables)
VS_CODE = Dialect("VS Code", "servers", _EDITORS_KEYS, variables=_editors_variables)
COPILOT_CLI = Dialect(
    "Copilot CLI",
    "mcpServers",
    COMMON_KEYS | {"cwd": "cwd", "only": "tools"},
    unexpanded=_EDITORS_SYNTAX,
)
CODEX = Dialect(
    "Codex",
    "mcp_servers",
    _same("command", "args", "env", "cwd", "url", "enabled")
    | {"headers": "http_headers", "header_names": "env_http_headers", "env_names": "env_vars"}
    | {"bearer_name": "bearer_token_env_var", "only": "enabled_tools", "without": "disabled_tools"},
    unexpanded=r"\$\{",
)
GEMINI_CLI = Dialect(
    "Gemini CLI",
    "mcpServers",
    COMMON_KEYS
    | {"cwd": "cwd", "http_url": "httpUrl", "only": "includeTools", "without": "excludeTools"},
    variables=lambda text, _: re.sub(r"\$(\w+)", r"${\1}", text),
    unexpanded=_EDITORS_SYNTAX,
)
OPENCODE = Dialect(
    "OpenCode",
    "mcp",
    _same("type", "command", "cwd", "url", "headers", "enabled") | {"env": "environment"},
    url_needs_type=True,
    variables=_opencodes_variables,
    unexpanded=r"\$\{",
)

_OF_PROJECTS = {
    "claude-code": CLAUDE_CODE,
    "codex": CODEX,
    "gemini-cli": GEMINI_CLI,
    "opencode": OPENCODE,
    "cursor": CURSOR,
    "vscode": VS_CODE,
    "copilot-cli": COPILOT_CLI,
}
_BY_ENDING = {name: _OF_PROJECTS[program] for name, program in SERVER_FILES.items()} | {
    "claude_desktop_config.json": CLAUDE_DESKTOP,
    "mcp-config.json": COPILOT_CLI,
    "User/mcp.json": VS_CODE,
    ".claude.json": CLAUDE_CODE,
}
_BY_KEY = {"mcp_servers": CODEX, "mcp": OPENCODE, "servers": VS_CODE, "mcpServers": CURSOR}
_WITH_COMMENTS = (VS_CODE, CURSOR, GEMINI_CLI, OPENCODE)


def files_of(program: str, folder: str) -> list[str]:
    """The project's and the user's files of one of OTHER_PROGRAMS, the strongest first."""
    support = {"darwin": "~/Library/Application Support", "win32": os.environ.get("APPDATA", "~")}
    settings = support.get(sys.platform, os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    files = {
        "claude-desktop": [f"{settings}/Claude/claude_desktop_config.json"],
        "copilot-cli": [MCP_JSON, ".github/mcp.json", "~/.copilot/mcp-config.json"],
        "cursor": [".cursor/mcp.json", "~/.cursor/mcp.json"],
        "vscode": [".vscode/mcp.json", f"{settings}/Code/User/mcp.json", MCP_JSON],
    }
    return [os.path.join(folder, os.path.expanduser(file)) for file in files[program]]


def _ending(file: str) -> str | None:
    return next(
        (
            end
            for end in _BY_ENDING
            if file.replace(os.sep, "/").lower().endswith(f"/{end.lower()}")
        ),
        None,
    )


def dialect_of(file: str) -> Dialect | None:
    """Whose file this is, by its name or else by its keys. None if it declares no servers."""
    if ending := _ending(file):
        return _BY_ENDING[ending]
    if (
        not file.lower().endswith((".json", ".jsonc", ".toml"))
        or not os.path.isfile(file)
        or os.path.getsize(file) > 2**18
    ):
        return None
    config = read_config(file, comments=True)
    if isinstance(config.get("tools"), list):
        # A manifest may say which servers its tools came from.
        return None
    for key, dialect in _BY_KEY.items():
        if isinstance(config.get(key), dict) and file.lower().endswith(".toml") == (
            dialect is CODEX
        ):
            is_geminis = dialect is CURSOR and file.endswith("settings.json")
            return GEMINI_CLI if is_geminis else dialect
    return None


def in_plugin(config: Config, root: str, folder: str) -> DeclaredServers:
    """A Claude Code plugin's file may leave the wrapper out. `root` is the plugin's folder."""
    dialect = CLAUDE_CODE._replace(
        variables=lambda text, _: text.replace("${CLAUDE_PLUGIN_ROOT}", root)
    )
    is_bare = "mcpServers" not in config.values and not config.file.endswith("plugin.json")
    return declared_in(config, dialect, folder, () if is_bare else None)


def read_server_file(file: str, folder: str = "") -> DeclaredServers:
    """Never raises. `folder` is the project; by default, the one that the file's place implies."""
    dialect, ending = dialect_of(file) or CLAUDE_CODE, _ending(file) or ""
    folder = folder or os.path.normpath(file + "/.." * (1 + ending.count("/")))
    config = read_config(file, comments=dialect in _WITH_COMMENTS)
    if config.problem:
        return DeclaredServers(findings=(config.problem,))
    if dialect is CLAUDE_CODE:
        return _for_claude_code(config, folder)
    declared = declared_in(config, dialect, folder)
    if dialect is GEMINI_CLI:
        allowed, excluded = config.get("mcp", "allowed"), config.strings("mcp", "excluded")
        labels = {spec.label for spec in declared.servers}
        barred = {*excluded, *(labels - set(config.strings("mcp", "allowed")) if allowed else ())}
        off = "`mcp.allowed` or `mcp.excluded` bars it"
        return declared._replace(
            servers=tuple(s._replace(off=off) if s.label in barred else s for s in declared.servers)
        )
    return declared


def _for_claude_code(config: Config, folder: str) -> DeclaredServers:
    if (
        os.path.exists(os.path.join(folder, ".claude-plugin", "plugin.json"))
        or "${CLAUDE_PLUGIN_ROOT}" in config.text
    ):
        return in_plugin(config, folder, folder)
    # shelfscope can reach a server with no `type`, and takes `disabled`. Claude Code does neither.
    reachable = CLAUDE_CODE._replace(url_needs_type=False, keys=COMMON_KEYS | _same("disabled"))
    found: list[tuple[tuple[str, ...], str]] = [(("mcpServers",), folder)]
    if config.file.endswith(".claude.json"):
        projects = sorted(config.table("projects"), key=lambda path: path != os.getcwd())
        found = [
            *((("projects", path, "mcpServers"), path) for path in projects),
            (("mcpServers",), os.getcwd()),
        ]
    declared = first_wins(
        DeclaredServers(
            declared_in(config, reachable, at, path).servers,
            declared_in(config, CLAUDE_CODE, at, path).findings,
        )
        for path, at in found
    )
    if config.file.endswith(MCP_JSON):
        return declared._replace(findings=tuple(_in_mcp_json(config, declared)))
    return declared


def _in_mcp_json(config: Config, declared: DeclaredServers) -> Iterator[Finding]:
    """This file is the workspace's own too, so a server that cannot be used at all is an error."""
    if not isinstance(config.get("mcpServers"), dict) and not declared.findings:
        fix = 'Write {"mcpServers": {"<label>": {"command": "…"}}}.'
        yield Finding(
            Severity.WARNING, "bad-server", config.file, 1, "it has no `mcpServers` object", fix
        )
    unusable = {
        f"the server {spec.label!r} {spec.off.removeprefix('it ')}" for spec in declared.servers
    }
    for finding in declared.findings:
        yield finding._replace(severity=Severity.ERROR) if finding.message in unusable else finding
    for spec in declared.servers:
        if config.get("mcpServers", spec.label, "disabled") is True:
            message, fix = f"the server {spec.label!r} is disabled", "To use it, remove `disabled`."
            yield Finding(Severity.NOTE, "bad-server", spec.file, spec.line, message, fix)


def misplaced(file: str) -> DeclaredServers:
    """One of MISPLACED_FILES."""
    labels = list(read_config(file).table("mcpServers"))
    message = (
        f"Claude Code reads {MCP_JSON} at the project's root, so it does not load "
        f"{count(len(labels), 'server')}: {', '.join(labels)}"
    )
    fix = f"Move `mcpServers` up, into {MCP_JSON}."
    return DeclaredServers(
        findings=(Finding(Severity.WARNING, "bad-server", file, 1, message, fix),) * bool(labels)
    )
