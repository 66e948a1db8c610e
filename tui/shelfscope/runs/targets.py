"""Which tool, skill or agent a call opens: its target."""

import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from shelfscope.base.jsontext import strings_of, text_of

_SKILL_FILE = re.compile(r"""([^/\\\s'"]+)[/\\]+SKILL\.md""")
_WRITING_TOOL = re.compile("write|edit|patch|replace", re.IGNORECASE)
_CD_COMMAND = re.compile(r"""\bcd\s+["']?(?:[^\s"']*[/\\])?([^/\\\s"']+)""")
_NON_READING_COMMAND = re.compile(r"\s*(ls|stat|test|\[|find|wc|touch|rm|mv|cp|ln|chmod|git)\s")

_EDITING_COMMAND = re.compile(
    r"\b(sed|perl|ruby)\b.*\s(-\w*i\b|-i|--in-place)|>\s*[\"']?[^\s\"']*SKILL\.md"
    r"|(^|[\s\"'])(tee|n?vim?|nano|emacs|code|ed|patch|(Set|Add)-Content|Out-File)\s"
)
_EDITING_SCRIPT = re.compile(r"apply_patch|\*\*\* \w+ File:|write_text|writeFile|\.write\(")


class TargetRules:
    """How one program's tools name their targets.

    `arguments` maps a glob of tool names to the arguments that may hold the target.
    `folder_arguments` are those that set a shell command's working folder.
    """

    def __init__(
        self, arguments: Mapping[str, Sequence[str]], folder_arguments: Sequence[str] = ()
    ) -> None:
        self.arguments, self.folder_arguments = dict(arguments), tuple(folder_arguments)
        self._arguments_of = lru_cache(maxsize=1024)(self._find_arguments)

    def __or__(self, other: "TargetRules") -> "TargetRules":
        return TargetRules(
            self.arguments | other.arguments, self.folder_arguments + other.folder_arguments
        )

    def _find_arguments(self, tool: str) -> list[str]:
        matching = (keys for glob, keys in self.arguments.items() if fnmatchcase(tool, glob))
        return [key for keys in matching for key in keys]

    def may_have_target(self, tool: str, args_json: bytes) -> bool:
        """If false, `target` would return None, so the arguments need not be decoded."""
        return bool(self._arguments_of(tool)) or args_json.find(b"SKILL.md") >= 0

    def target(self, tool: str, args: object) -> str | None:
        """The target that the arguments name, or else the skill whose SKILL.md the call reads."""
        if type(args) is not dict:
            return None
        for key in self._arguments_of(tool):
            if isinstance(args.get(key), str):
                return str(args[key])
        for value in args.values():
            text = " ".join(strings_of(value)) if type(value) is list else value
            if type(text) is str and "SKILL.md" in text and not _WRITING_TOOL.search(tool):
                folder = next((text_of(args[k]) for k in self.folder_arguments if k in args), "")
                return _skill_read_by(text, os.path.basename(folder.rstrip("/")))
        return None


CATALOG_TARGETS = TargetRules({"call": ["name"], "read": ["path"]})


def _skill_read_by(text: str, folder: str) -> str | None:
    """`text` is a path, or shell commands that start in a folder named `folder`."""
    if _EDITING_SCRIPT.search(text):
        return None
    for command in re.split(r"&&|[;|\n]", text):
        if entered := _CD_COMMAND.search(command):
            folder = entered[1]
        elif "SKILL.md" in command and _EDITING_COMMAND.search(command[:2000]):
            return None
        elif "SKILL.md" in command and not _NON_READING_COMMAND.match(command):
            named = [name for name in _SKILL_FILE.findall(command) if name != "."]
            return named[0] if named else folder or None
    return None
