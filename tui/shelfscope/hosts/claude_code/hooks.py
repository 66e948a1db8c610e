"""Claude Code's hook events, and the hooks that skills declare."""

from collections.abc import Iterable

from shelfscope.base.files import line_at
from shelfscope.base.jsontext import record_of
from shelfscope.hosts.claude_code.front_matter import read_document
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.sources.entries import Cause, Entry, PartKind

EVENTS = (
    "PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch", "Notification",
    "UserPromptSubmit", "UserPromptExpansion", "SessionStart", "SessionEnd", "Stop", "StopFailure",
    "Interrupt", "SubagentStart", "SubagentStop", "PreCompact", "PostCompact", "PreModelSwitch",
    "PostModelSwitch", "PermissionRequest", "PermissionDenied", "Setup", "TeammateIdle",
    "TaskCreated", "TaskCompleted", "Elicitation", "ElicitationResult", "ConfigChange",
    "WorktreeCreate", "WorktreeRemove", "InstructionsLoaded", "CwdChanged", "FileChanged",
    "DirectoryAdded", "MessageDisplay", "PreSkillShellCommand",
)  # fmt: skip


def in_skills(host_env: HostEnvironment, entries: Iterable[Entry]) -> list[Entry]:
    """A row for each hook of a skill, a command or an agent. None of them runs at the start."""
    rows = []
    for entry in entries:
        document = host_env.cache.read(read_document, entry.file)
        for event in record_of(document.fields.get("hooks")) if document else ():
            text = host_env.text(entry.file)
            line = line_at(text, max(text.find(f"{event}:"), 0))
            cause = Cause(f"a {entry.kind}'s hooks apply only once it is used", line=line)
            if event == "SessionStart":
                reason = f"{cause.reason}, so this one does not run when the session starts"
                cause = Cause(
                    reason, "Move it to `hooks` in .claude/settings.json.", "bad-hook", line
                )
            elif event not in EVENTS:
                fix = "Use an event such as `PreToolUse` or `Stop`."
                cause = Cause(f"there is no event `{event}`", fix, "bad-hook", line)
            hook = Entry(f"{event} hook", PartKind.HOOK, entry.file, owner=entry.owner)
            rows.append(hook.left_out(cause))
    return rows
