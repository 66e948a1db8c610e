"""The files that a workspace may hold. Each one's reader is imported only if the file is there."""

CONFIG_FILE = "shelfscope.toml"
CITY_MARK = ".sprawling"
MCP_JSON = ".mcp.json"
# A project's files of servers, the strongest first, each with the program that reads it.
SERVER_FILES = {
    MCP_JSON: "claude-code",
    ".claude-plugin/plugin.json": "claude-code",
    ".codex/config.toml": "codex",
    ".gemini/settings.json": "gemini-cli",
    "opencode.jsonc": "opencode",
    "opencode.json": "opencode",
    ".cursor/mcp.json": "cursor",
    ".vscode/mcp.json": "vscode",
    ".github/mcp.json": "copilot-cli",
}
# Where people put servers for Claude Code, which does not look there.
MISPLACED_FILES = (
    ".claude/.mcp.json",
    ".claude/mcp.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
)
# The programs that declare servers, but are not hosts.
OTHER_PROGRAMS = ("claude-desktop", "copilot-cli", "cursor", "vscode")
