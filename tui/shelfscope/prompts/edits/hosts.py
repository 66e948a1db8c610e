"""What the hosts do to the files that they read: CLAUDE.md and its like, rules and skills."""

import re
from itertools import pairwise
from pathlib import PurePath

from shelfscope.prompts.edits.patterns import CannotApply

_NAMES = re.compile(r"(CLAUDE(\.local)?|AGENTS(\.override)?|GEMINI|SKILL)\.md")
_IMPORT_OR_COMMENT = re.compile(r"(?<!\S)@[\w~./][\w./-]*|<!--|-->")
_FILLED_IN_SKILLS = re.compile(r"\$ARGUMENTS\S*|\$\d|\$\{CLAUDE_\w+\}|!`[^`\n]*`")
# Claude Code cuts a skill's description at about this length.
_LONGEST_DESCRIPTION = 1500


def is_for_hosts(file: str) -> bool:
    """Whether hosts send this file as written, apart from imports, comments and outer space."""
    path = PurePath(file)
    return bool(_NAMES.fullmatch(path.name)) or (".claude", "rules") in pairwise(path.parts)


def is_skill(file: str) -> bool:
    return PurePath(file).name == "SKILL.md"


def check_host_syntax(file: str, old: str, new: str, is_body: bool) -> None:
    """Raise CannotApply if the host would not send the new text as it stands."""
    if is_body and _IMPORT_OR_COMMENT.findall(old) != _IMPORT_OR_COMMENT.findall(new):
        raise CannotApply("it has an import or a comment, which the host itself resolves")
    if (
        is_body
        and is_skill(file)
        and set(_FILLED_IN_SKILLS.findall(new)) - set(_FILLED_IN_SKILLS.findall(old))
    ):
        raise CannotApply("it adds an argument or a command, which the host itself fills in")
    if not is_body and len(new) > _LONGEST_DESCRIPTION:
        raise CannotApply("the description is so long that the host may cut it")
